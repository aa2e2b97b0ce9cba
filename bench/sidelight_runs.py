"""Starts Sidelight runs for the scripts in this folder."""

import json
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = ROOT / "build" / "bin" / "sidelight"
SMALL_RECIPE = ROOT / "configs" / "cifar-small"
WORKLOADS = ROOT / "bench" / "workloads"

KNN_WIDTH = 512
KNN_CLASSES = 10

Evaluations = dict[str, Any]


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
