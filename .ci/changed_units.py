"""Prints the translation units that hold or include a file which differs from a commit: BUILD COMMIT."""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@cache
def real_path(build: Path, name: str) -> Path:
    """The layers' headers are reached through links."""
    return (build / name).resolve()


def files_of_objects(build: Path) -> dict[Path, set[Path]]:
    """What the compiler has read for each object file."""
    files = {}
    for record in output_of("ninja", "-C", str(build), "-t", "deps").strip().split("\n\n"):
        heading, *names = record.splitlines()
        target = heading.partition(": #deps")[0]
        files[real_path(build, target)] = {real_path(build, name.strip()) for name in names}
    return files


def main(build: Path, base: str) -> None:
    names = output_of("git", "diff", "--name-only", "-z", base)
    names += output_of("git", "ls-files", "--others", "--exclude-standard", "-z")
    changed = {Path(name).resolve() for name in names.split("\0") if name}
    are_checks_new = Path(".clang-tidy").resolve() in changed
    files = files_of_objects(build)
    units = {
        unit["file"]
        for unit in json.loads((build / "compile_commands.json").read_text())
        if are_checks_new or files[real_path(build, unit["output"])] & changed
    }
    for unit in sorted(units):
        print(unit)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2])
