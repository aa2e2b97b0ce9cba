#!/usr/bin/env python3
"""Times Sidelight and PyTorch in turn on two threads, and prints the medians and their ratios as a table.

Run it with a Python that has torchvision, with $SIDELIGHT_DATA set and nothing else running.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from sidelight_runs import PROGRAM, ROOT, SMALL_RECIPE, train_command


@dataclass
class Work:
    name: str
    manifest: Path
    steps: int
    torch_arguments: str


@dataclass
class Measurement:
    images_per_s: float
    peak_mib: float
    first_step_s: float = 0


WORKS = (
    Work(
        "Small recipe, with loading",
        SMALL_RECIPE / "side.toml",
        200,
        "--model resnet10-w16 --batch 128 --steps 40 --loader",
    ),
    Work(
        "CIFAR ResNet-18, batch 256",
        ROOT / "bench" / "workloads" / "resnet18.toml",
        5,
        "--model resnet18 --batch 256 --steps 3",
    ),
)


def measure_sidelight(work: Work) -> Measurement:
    """The rate is over all steps, the first included, with augmentation."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [*train_command(PROGRAM, work.manifest, Path(scratch), {}), "--stop-at", str(work.steps)]
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        lines = [(time.perf_counter() - began, line) for line in process.stdout or ()]
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit("".join(line for _, line in lines))
    rates = [
        (moment, float(found[1])) for moment, line in lines if (found := re.search(r"(\d+) images/s", line))
    ]
    return Measurement(rates[-1][1], usage.ru_maxrss / 1024, first_step_s=rates[0][0])


def measure_torch(work: Work, script: Path) -> Measurement:
    result = json.loads(subprocess.check_output([sys.executable, script, *work.torch_arguments.split()]))
    return Measurement(result["images_per_s"], result["peak_mib"])


def table_row(work: Work, ours: list[Measurement], theirs: list[Measurement]) -> str:
    ratios = [a.images_per_s / b.images_per_s for a, b in zip(ours, theirs, strict=True)]
    rates = [median(run.images_per_s for run in runs) for runs in (ours, theirs)]
    peaks = [median(run.peak_mib for run in runs) for runs in (ours, theirs)]
    cells = [
        work.name,
        f"{rates[0]:.0f} / {rates[1]:.0f}",
        f"{median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f})",
        f"{peaks[0]:.0f} / {peaks[1]:.0f}",
        f"{peaks[0] / peaks[1]:.2f}",
        f"{median(run.first_step_s for run in ours):.1f} s",
    ]
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--torch-script", type=Path, default=ROOT / "bench" / "torch_step.py")
    args = parser.parse_args()

    print("| Work | Images/s, Sidelight / PyTorch | Ratio | Peak MiB | Ratio | First step done after |")
    print("|---|---|---|---|---|---|")
    for work in WORKS:
        ours, theirs = [], []
        for _ in range(args.rounds):
            ours.append(measure_sidelight(work))
            theirs.append(measure_torch(work, args.torch_script))
        print(table_row(work, ours, theirs), flush=True)


if __name__ == "__main__":
    main()
