#!/usr/bin/env python3
"""Prints what the side-information term adds to a ResNet-18 step. Exits with 1 if that is 1% or more.

Whole steps vary by more than that, so this sums the times of the calls that only the step with the term has.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from sidelight_runs import PROGRAM, WORKLOADS, set_options


def profile(manifest: str, args: argparse.Namespace) -> tuple[Counter[str], dict[str, float]]:
    """The launches and the seconds of each distinct call in a step."""
    with tempfile.TemporaryDirectory() as scratch:
        figures = Path(scratch) / "bench.json"
        command = [args.program, "bench", WORKLOADS / manifest, "--device", args.device, "--threads", "2"]
        command += ["--steps", "1", "--out", figures, *set_options({"train.precision": args.precision})]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        calls = json.loads(figures.read_text())["calls"]
    launches: Counter[str] = Counter()
    seconds: dict[str, float] = defaultdict(float)
    for call in calls:
        launches[call["description"]] += call["launches"]
        seconds[call["description"]] += call["seconds"]
    return launches, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--precision", choices=("f32", "bf16"), default="f32")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    args = parser.parse_args()

    launches, seconds = profile("resnet18.toml", args)
    added = launches - profile("resnet18-naive.toml", args)[0]
    if not added:
        sys.exit("the two manifests have the same step")
    cost = sum(count * seconds[call] / launches[call] for call, count in added.items())
    rest = sum(seconds.values()) - cost
    print(f"The term adds {added.total()} launches and {1000 * cost:.2f} ms", end=" ")
    print(f"to a step of {1000 * rest:.0f} ms: {cost / rest:.2%}")
    if cost / rest >= 0.01:
        sys.exit("that is not under 1%")


if __name__ == "__main__":
    main()
