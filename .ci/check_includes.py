"""Compiles alone each source of the unity batches that standard input lists: BUILD."""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def commands_of(unit: dict[str, str]) -> list[list[str]]:
    sources = re.findall(r'^#include "(/.*\.cpp)"$', Path(unit["file"]).read_text(), re.MULTILINE)
    words = shlex.split(unit["command"])
    options = [*words[: words.index("-o")], "-fsyntax-only"]
    return [[*options, source] for source in sources] if len(sources) > 1 else []


def main(build: Path, batches: set[str]) -> None:
    units = json.loads((build / "compile_commands.json").read_text())
    commands = [command for unit in units if unit["file"] in batches for command in commands_of(unit)]
    # A source that several targets share is compiled once. The tests would double the time.
    tests = Path("tests").resolve()
    by_source = {command[-1]: command for command in commands if not Path(command[-1]).is_relative_to(tests)}
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        statuses = list(pool.map(lambda command: subprocess.call(command, cwd=build), by_source.values()))
    if failed := [source for source, status in zip(by_source, statuses, strict=True) if status != 0]:
        sys.exit(
            "These compile only in their unity batch; give each its own #includes:\n" + "\n".join(failed)
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), set(sys.stdin.read().splitlines()))
