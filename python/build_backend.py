"""Lets pip install from a checkout or a git URL. `./run wheel` brings its own compiler and libraries."""

import os
import shutil
import subprocess
from pathlib import Path


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # pip isolates its builds through this variable, which would hide the build's own Python packages.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run(["./run", "wheel"], check=True, env=environment)
    (wheel,) = Path("build").glob("sidelight-*.whl")
    shutil.copy(wheel, wheel_directory)
    return wheel.name
