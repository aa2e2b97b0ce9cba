"""Starts Sidelight runs for the scripts in this folder."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nvidia_libraries import library_path

ROOT = Path(__file__).resolve().parent.parent
# An archive or an installed tree has this folder in share/sidelight.
IS_INSTALLED = ROOT.parts[-2:] == ("share", "sidelight") and not (ROOT / "run").exists()
PROGRAM = (ROOT.parent.parent if IS_INSTALLED else ROOT / "build") / "bin" / "sidelight"
SMALL_RECIPE = ROOT / "configs" / "cifar-small"
WORKLOADS = ROOT / "bench" / "workloads"

KNN_WIDTH = 512
KNN_CLASSES = 10

Evaluations = dict[str, Any]


def find_nvidia_libraries() -> None:
    """As the archive's launcher does. A program in a checkout knows where its own are."""
    if IS_INSTALLED and (folders := library_path()):
        os.environ["LD_LIBRARY_PATH"] = folders


def memory_mib(process: int | str, field: str) -> float:
    """A field of /proc/PID/status, such as VmRSS, or 0 once the process has ended."""
    found = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def set_options(settings: dict[str, object]) -> list[str]:
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


def train_command(
    program: Path, manifest: Path, out: Path, settings: dict[str, object], threads: int = 2
) -> list[str]:
    command = [str(program), "train", str(manifest), "--out", str(out), "--threads", str(threads)]
    return command + set_options(settings)


@dataclass
class Trainer:
    """Trains a manifest into a subfolder, unless that run is finished, and returns its evaluations."""

    program: Path
    folder: Path
    threads: int = 2

    def __call__(self, manifest: Path, run: str, settings: dict[str, object]) -> Evaluations:
        out = self.folder / run
        subprocess.run(
            train_command(self.program, manifest, out, settings, self.threads), check=True, stdout=sys.stderr
        )
        evaluations: Evaluations = json.loads((out / "results.json").read_text())["eval"]
        return evaluations
