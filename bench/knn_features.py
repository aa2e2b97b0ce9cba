#!/usr/bin/env python3
"""Writes the features and labels of speed.py's kNN row into a folder, as raw arrays."""

import argparse
from pathlib import Path

import numpy as np
from sidelight_runs import KNN_CLASSES, KNN_WIDTH


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder

    random = np.random.default_rng(0)
    # The classes overlap, so that a wrong neighbour or weight changes some predictions.
    centres = 0.1 * random.standard_normal((KNN_CLASSES, KNN_WIDTH), np.float32)
    for name, rows in (("bank", 50_000), ("queries", 10_000)):
        labels = random.integers(KNN_CLASSES, size=rows, dtype=np.int64)
        features = centres[labels] + random.standard_normal((rows, KNN_WIDTH), np.float32)
        features.tofile(folder / f"{name}.f32")
        if name == "bank":
            labels.tofile(folder / "labels.i64")


if __name__ == "__main__":
    main()
