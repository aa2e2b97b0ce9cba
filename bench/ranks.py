#!/usr/bin/env python3
"""Trains CIFAR ResNet-18 on one rank and on two, of one thread each. Exits with 1 if two gain under 1.7."""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median

from sidelight_runs import PROGRAM, WORKLOADS, train_command
from timed_training import time_training, write_noise

LEAST_GAIN = 1.7


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--program", type=Path, default=PROGRAM)
    args = parser.parse_args()
    # In a container, one is often root.
    launchers = {1: [], 2: [str(args.program.with_name("mpirun")), "--allow-run-as-root", "-n", "2"]}

    gains = []
    with tempfile.TemporaryDirectory() as scratch:
        settings: dict[str, object] = {}
        for name in ("main", "side"):
            settings[f"data.{name}.path"] = images = Path(scratch) / f"{name}.npy"
            write_noise(images, 1024, 32)
        for index in range(args.rounds):
            seconds = {}
            for ranks, launcher in launchers.items():
                run = Path(scratch) / f"{index}-{ranks}"
                command = train_command(args.program, WORKLOADS / "resnet18.toml", run, settings, threads=1)
                seconds[ranks] = time_training([*launcher, *command, "--device", "cpu"], run, 2).step_seconds
            gains.append(seconds[1] / seconds[2])
            print(f"A step takes {seconds[1]:.2f} s on one rank and {seconds[2]:.2f} s on two")
    print(f"Two ranks are {median(gains):.2f} times as fast ({min(gains):.2f} to {max(gains):.2f})")
    if median(gains) < LEAST_GAIN:
        sys.exit(f"that is under {LEAST_GAIN}")


if __name__ == "__main__":
    main()
