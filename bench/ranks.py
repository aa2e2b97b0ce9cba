#!/usr/bin/env python3
"""Trains CIFAR ResNet-18 on one rank and on two, of one thread each. Exits with 1 if two gain under 1.7.

It also times two unconnected runs of half the batch side by side. The slower is about the best that two
ranks could do on these cores.
"""

import argparse
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from sidelight_runs import PROGRAM, WORKLOADS, train_command
from timed_training import time_training, write_noise

LEAST_GAIN = 1.7
BATCH = 256
# In a container one is often root, and the network is not needed.
MPI_OPTIONS = ["--allow-run-as-root", "--mca", "pml", "ob1", "--mca", "btl", "self,sm", "-n", "2"]


def step_seconds(program: Path, folder: Path, batch: int, launcher: list[str]) -> float:
    settings: dict[str, object] = {f"data.{name}.path": folder / f"{name}.npy" for name in ("main", "side")}
    settings["train.batch_size"] = batch
    run = Path(tempfile.mkdtemp(dir=folder))
    command = train_command(program, WORKLOADS / "resnet18.toml", run, settings, threads=1)
    return time_training([*launcher, *command, "--device", "cpu"], run, 2).step_seconds


def describe(ratios: list[float]) -> str:
    return f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--program", type=Path, default=PROGRAM)
    args = parser.parse_args()
    mpirun = [str(args.program.with_name("mpirun")), *MPI_OPTIONS]

    gains = []
    ceilings = []
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(2) as pool:
        folder = Path(scratch)
        for name in ("main", "side"):
            write_noise(folder / f"{name}.npy", 4 * BATCH, 32)
        for _ in range(args.rounds):
            one = step_seconds(args.program, folder, BATCH, [])
            two = step_seconds(args.program, folder, BATCH, mpirun)
            halves = [pool.submit(step_seconds, args.program, folder, BATCH // 2, []) for _ in range(2)]
            apart = max(half.result() for half in halves)
            print(f"A step takes {one:.2f} s on one rank, {two:.2f} s on two, and {apart:.2f} s unconnected")
            gains.append(one / two)
            ceilings.append(one / apart)
    print(f"Two ranks gain {describe(gains)}, and two unconnected runs {describe(ceilings)}")
    if median(gains) < LEAST_GAIN:
        sys.exit(f"that is under {LEAST_GAIN}")


if __name__ == "__main__":
    main()
