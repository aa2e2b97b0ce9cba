#!/usr/bin/env python3
"""Prints what each chunk of SpliCER's embedding has learned, in runs of configs/splicer-small.

Needs $SIDELIGHT_DATA, safetensors and scikit-learn. A score is the accuracy of a logistic regression on the
chunk alone, in percent, as the mean of the runs.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import numpy as np
from few_labels import Features
from safetensors.numpy import load_file
from sidelight_runs import PROGRAM
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

CHUNKS = ("Red", "Green", "Blue", "The digit's band", "The whole image")
SETS = {"Faint": ("main", "digit_test"), "Loud": ("picture_train", "picture_test")}


def project(features: Features, run: Path) -> Features:
    """Through the run's projector: three linear layers, with batch norm and ReLU between them."""
    states = load_file(run / "checkpoint.safetensors")
    for layer in (0, 3, 6):
        features = features @ states[f"projector.{layer}.weight"].T + states[f"projector.{layer}.bias"]
        if layer < 6:
            mean, variance, gain, shift = (
                states[f"projector.{layer + 1}.{name}"]
                for name in ("running_mean", "running_var", "weight", "bias")
            )
            features = np.maximum((features - mean) / np.sqrt(variance + 1e-5) * gain + shift, 0)
    return features


def chunks_and_labels(program: Path, run: Path, images: str) -> tuple[list[Features], list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "features.npy")
        subprocess.run([program, "embed", run, images, "--out", file], check=True, stdout=sys.stderr)
        embedding = project(np.load(file), run)
        with file.with_suffix(".csv").open(newline="") as lines:
            labels = [row["label"] for row in csv.DictReader(lines)]
    widths = tomllib.loads((run / "manifest.toml").read_text())["method"]["chunks"]
    return np.split(embedding, np.cumsum(widths)[:-1], axis=1), labels


def accuracies(program: Path, run: Path, sets: tuple[str, str]) -> list[float]:
    (fit, fit_labels), (score, score_labels) = (chunks_and_labels(program, run, name) for name in sets)
    probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=300))
    return [
        100 * probe.fit(seen, fit_labels).score(unseen, score_labels)
        for seen, unseen in zip(fit, score, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    args = parser.parse_args()
    print("| Chunk |", " | ".join(CHUNKS), "|")
    print("|---" * (1 + len(CHUNKS)) + "|")
    for title, sets in SETS.items():
        means = np.mean([accuracies(args.program, run, sets) for run in args.runs], axis=0)
        print(f"| {title} |", " | ".join(f"{mean:.1f}" for mean in means), "|")


if __name__ == "__main__":
    main()
