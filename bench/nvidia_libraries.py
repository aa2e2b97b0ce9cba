"""Prints LD_LIBRARY_PATH, followed by the folders of the NVIDIA libraries that pip has installed."""

import os
import sys
from pathlib import Path


def library_path() -> str:
    installed = [str(found) for folder in sys.path for found in sorted(Path(folder).glob("nvidia/*/lib"))]
    return ":".join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *installed]))


if __name__ == "__main__":
    print(library_path())
