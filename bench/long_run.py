#!/usr/bin/env python3
"""Trains the small recipe for ten times its usual length, and prints the resident memory in each tenth.

Needs $SIDELIGHT_DATA. Exits with 1 if memory grows after the first tenth. Other work does not disturb it.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sidelight_runs import PROGRAM, SMALL_RECIPE, memory_mib, train_command

MOST_GROWTH = 1.02


def watch(process: subprocess.Popen[bytes], log: Path) -> list[tuple[int, float]]:
    """The steps done and the MiB resident, five times a second."""
    samples = []
    steps = offset = 0
    while process.poll() is None:
        resident = memory_mib(process.pid, "VmRSS")
        if log.exists():
            with log.open("rb") as file:
                file.seek(offset)
                steps += file.read().count(b"\n")
                offset = file.tell()
        samples.append((steps, resident))
        time.sleep(0.2)
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--precision", choices=("f32", "bf16"), default="f32")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--program", type=Path, default=PROGRAM)
    args = parser.parse_args()

    settings = {"train.epochs": args.epochs, "train.precision": args.precision}
    with tempfile.TemporaryDirectory() as scratch:
        command = train_command(
            args.program, SMALL_RECIPE / "side.toml", Path(scratch), settings, args.threads
        )
        process = subprocess.Popen([*command, "--device", "cpu"], stdout=sys.stderr)
        samples = watch(process, Path(scratch) / "metrics.jsonl")
    if process.returncode != 0:
        sys.exit("training failed")

    # Leaves out the start, before the first step, and the evaluation, after the last.
    total = samples[-1][0]
    tenths = [
        max(resident for step, resident in samples if 0 < step < total and 10 * step // total == tenth)
        for tenth in range(10)
    ]
    print(f"Most MiB resident in each tenth of {total} steps: " + ", ".join(f"{mib:.1f}" for mib in tenths))
    if max(tenths) > MOST_GROWTH * tenths[0]:
        sys.exit(f"memory grew by {max(tenths) / tenths[0] - 1:.1%}")


if __name__ == "__main__":
    main()
