#!/usr/bin/env python3
"""Trains ResNet-50 with and without a memory limit, and prints what the limit saves and costs.

Exits with 1 if the weights differ in any bit, or if it misses 0.4 of the memory in 1.4 times the time.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median

from sidelight_runs import PROGRAM, WORKLOADS, train_command
from timed_training import Timing, time_training, write_noise

MOST_MEMORY = 0.4
MOST_TIME = 1.4
# What the process holds beside the step, which the limit does not count.
OTHER_MIB = 160


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--program", type=Path, default=PROGRAM)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        images = Path(scratch) / "images.npy"
        write_noise(images, 128, 224)
        encoders = set()

        def train(name: str, limit: str) -> Timing:
            run = Path(scratch) / name
            settings: dict[str, object] = {"data.main.path": images, "train.memory_limit": limit}
            command = train_command(args.program, WORKLOADS / "resnet50-large-batch.toml", run, settings)
            timing = time_training([*command, "--device", "cpu"], run, 2)
            encoders.add((run / "encoder.safetensors").read_bytes())
            print(f"Limit {limit}: {timing.step_seconds:.1f} s a step, {timing.peak_mib:.0f} MiB at the peak")
            return timing

        times = []
        memories = []
        for index in range(args.rounds):
            usual = train(f"usual-{index}", "auto")
            limited = train(f"limited-{index}", f"{MOST_MEMORY * usual.peak_mib - OTHER_MIB:.0f} MiB")
            times.append(limited.step_seconds / usual.step_seconds)
            memories.append(limited.peak_mib / usual.peak_mib)

    print(f"{max(memories):.3f} of the memory in {median(times):.2f} times the time", end=" ")
    print(f"({min(times):.2f} to {max(times):.2f})")
    if len(encoders) != 1:
        sys.exit("the weights differ")
    if max(memories) > MOST_MEMORY or median(times) > MOST_TIME:
        sys.exit(f"that misses {MOST_MEMORY} and {MOST_TIME}")


if __name__ == "__main__":
    main()
