#!/usr/bin/env python3
"""Runs each method's short manifests and prints their linear probe accuracies as tables.

Needs $SIDELIGHT_DATA. Exits with 1 if a method does not learn. Finished runs are reused.
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import mean

from sidelight_runs import PROGRAM, ROOT, Evaluations, Trainer

CONFIGS = ROOT / "configs"
# In points, over both controls.
LEAST_LEAD = 3
# Reconstruction does not aim at linearly separable features.
ONLY_REPORTED = {"mae"}
NO_SIDE_ROWS: dict[str, object] = {"data.side.ratio": 0, "regularizer.side_information.gamma": 0}


def linear(scores: Evaluations) -> float:
    return float(100 * scores["linear"]["accuracy"])


def print_row(*cells: str | float) -> None:
    texts = [cell if isinstance(cell, str) else f"{cell:.1f}" for cell in cells]
    print("| " + " | ".join(texts) + " |", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|" + "---|" * len(titles))


def learning_table(train: Trainer) -> None:
    print_header("Method", "Trained", "Untrained", "Learning rate 0", "Lead")
    misses = []
    for manifest in sorted((CONFIGS / "methods").glob("*.toml")):
        name = manifest.stem
        scores = train(manifest, f"learning/{name}", {})["test"]
        still = train(manifest, f"learning/{name}-still", {"optimiser.learning_rate": 0})["test"]
        controls = (linear(scores["untrained"]), linear(still))
        lead = linear(scores) - max(controls)
        print_row(f"`{name}`", linear(scores), *controls, lead)
        if lead < LEAST_LEAD and name not in ONLY_REPORTED:
            misses.append(name)
    if misses:
        sys.exit(f"less than {LEAST_LEAD} points above a control: {', '.join(misses)}")


def side_table(train: Trainer) -> None:
    print_header("Method", "C→U untrained", "without", "with", "U→U untrained", "without", "with")
    for manifest in sorted((CONFIGS / "methods-side").glob("*.toml")):
        side = train(manifest, f"side/{manifest.stem}", {})
        alone = train(manifest, f"side/{manifest.stem}-alone", NO_SIDE_ROWS)
        cells = [
            linear(scores)
            for task in ("c_to_u", "u_to_u")
            for scores in (side[task]["untrained"], alone[task], side[task])
        ]
        print_row(f"`{manifest.stem}`", *cells)


def auto_table(train: Trainer) -> None:
    print_header("Method", "Untrained", "The manifest's γ", '`"auto"`')
    for manifest in sorted((CONFIGS / "methods-side").glob("*.toml")):
        name = manifest.stem
        if not (CONFIGS / "auto-gamma" / manifest.name).exists():
            fixed = train(manifest, f"side/{name}", {})["c_to_u"]
            auto = train(manifest, f"side/{name}-auto", {"regularizer.side_information.gamma": "auto"})
            print_row(f"`{name}`", linear(fixed["untrained"]), linear(fixed), linear(auto["c_to_u"]))


def print_seeds_row(title: str, runs: list[Evaluations]) -> None:
    pictures = [linear(run["mnist"]) for run in runs]
    each_seed = ", ".join(f"{value:.1f}" for value in pictures)
    others = [mean(linear(run[task]) for run in runs) for task in ("cifar", "none")]
    print_row(title, f"{mean(pictures):.1f} ({each_seed})", *others)


def components_table(train: Trainer) -> None:
    print_header("Method", "Digits shuffled (each seed)", "Pictures shuffled", "Neither")
    for name in ("splicer", "sigma_je", "baseline"):
        manifest = CONFIGS / "mnist-cifar-small" / f"{name}.toml"
        runs = [train(manifest, f"components/{name}-{seed}", {"seed": seed}) for seed in range(3)]
        print_seeds_row(name, runs)
    # The starting weights depend on the seed alone, so any method gives the control.
    print_seeds_row(
        "untrained", [{task: scores["untrained"] for task, scores in run.items()} for run in runs]
    )


TABLES: dict[str, Callable[[Trainer], None]] = {
    "learning": learning_table,
    "side": side_table,
    "auto": auto_table,
    "components": components_table,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--out", type=Path, default=ROOT / "runs" / "methods")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    TABLES[args.table](Trainer(args.program, args.out, args.threads))


if __name__ == "__main__":
    main()
