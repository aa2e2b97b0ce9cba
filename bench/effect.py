#!/usr/bin/env python3
"""Runs the small recipe's three variants over three seeds and prints their accuracies as a table.

Needs $SIDELIGHT_DATA. Exits with 1 if side information falls short of its targets. Finished runs are reused.
"""

import argparse
import sys
from pathlib import Path
from statistics import mean

from sidelight_runs import PROGRAM, ROOT, SMALL_RECIPE, Evaluations, Trainer

SEEDS = (0, 1, 2)
VARIANTS = ("baseline", "naive", "side")
COLUMNS = (("c_to_u", "linear"), ("c_to_u", "knn"), ("u_to_u", "linear"), ("u_to_u", "knn"))

# In percent, for the mean linear c_to_u accuracy of the `side` variant.
LEAST_ACCURACY = 36
LEAST_LEAD = {"baseline": 15, "untrained": 8}


def percentages(runs: list[Evaluations], evaluation: str, classifier: str) -> list[float]:
    return [100 * run[evaluation][classifier]["accuracy"] for run in runs]


def print_table(results: dict[str, list[Evaluations]]) -> None:
    print("| Variant | Linear C→U (each seed) | kNN C→U | Linear U→U | kNN U→U |")
    print("|---|---|---|---|---|")
    for variant, runs in results.items():
        cells = [f"{mean(percentages(runs, *column)):.1f}" for column in COLUMNS]
        cells[0] += " (" + ", ".join(f"{value:.1f}" for value in percentages(runs, *COLUMNS[0])) + ")"
        print(f"| {variant} | " + " | ".join(cells) + " |")


def find_misses(results: dict[str, list[Evaluations]]) -> list[str]:
    headline = {variant: mean(percentages(runs, *COLUMNS[0])) for variant, runs in results.items()}
    misses = [f"side is below {LEAST_ACCURACY}%"] if headline["side"] < LEAST_ACCURACY else []
    for other, lead in LEAST_LEAD.items():
        if headline["side"] - headline[other] < lead:
            misses.append(f"side leads {other} by less than {lead} points")
    return misses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "runs" / "cifar-small")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--precision", choices=("f32", "bf16"), default="f32")
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()

    train = Trainer(args.program, args.out / args.precision, args.threads)
    settings = {"train.precision": args.precision}
    trained = {
        variant: [
            train(SMALL_RECIPE / f"{variant}.toml", f"{variant}-{seed}", {**settings, "seed": seed})
            for seed in SEEDS
        ]
        for variant in VARIANTS
    }
    # The starting weights depend on the seed alone, so any variant gives the control.
    untrained = [{name: scores["untrained"] for name, scores in run.items()} for run in trained["baseline"]]
    results = {"untrained": untrained, **trained}
    print_table(results)
    if misses := find_misses(results):
        sys.exit("; ".join(misses))


if __name__ == "__main__":
    main()
