#!/usr/bin/env python3
"""Sweeps the small recipe over five values of gamma and "auto", and prints the accuracies as a table.

Needs $SIDELIGHT_DATA. Exits with 1 if "auto" is too far behind the best value. Finished runs are reused.
"""

import argparse
import csv
import subprocess
import sys
from pathlib import Path

from sidelight_runs import PROGRAM, ROOT

MOST_POINTS_BEHIND = 2


def read_scores(table: Path) -> dict[str, tuple[float, float]]:
    """By gamma, the mean and deviation of the linear c_to_u accuracy in percent."""
    with table.open(newline="") as lines:
        return {
            row["regularizer.side_information.gamma"]: (
                100 * float(row["accuracy_mean"]),
                100 * float(row["accuracy_deviation"]),
            )
            for row in csv.DictReader(lines)
            if (row["evaluation"], row["classifier"]) == ("c_to_u", "linear")
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "runs" / "auto-gamma")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()

    print('| Method | Each γ | `"auto"` | Lead over the best γ |')
    print("|---|---|---|---|")
    misses = []
    for manifest in sorted((ROOT / "configs" / "auto-gamma").glob("*.toml")):
        out = args.out / manifest.stem
        command = [args.program, "sweep", manifest, "--out", out, "--threads", str(args.threads)]
        subprocess.run(command, check=True, stdout=sys.stderr)
        scores = read_scores(out / "sweep.csv")
        auto, deviation = scores.pop("auto")
        lead = auto - max(mean for mean, _ in scores.values())
        each = "; ".join(f"{gamma}: {mean:.1f} ± {spread:.1f}" for gamma, (mean, spread) in scores.items())
        print(f"| `{manifest.stem}` | {each} | {auto:.1f} ± {deviation:.1f} | {lead:+.1f} |", flush=True)
        if lead < -MOST_POINTS_BEHIND:
            misses.append(manifest.stem)
    if misses:
        sys.exit(f'"auto" is over {MOST_POINTS_BEHIND} points behind for {", ".join(misses)}')


if __name__ == "__main__":
    main()
