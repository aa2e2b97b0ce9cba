"""Trains the small recipe with digits on 5% of its side images, and audits them: PROGRAM [SEED]."""

import os
import sys
from pathlib import Path

import numpy as np
from program import SOURCE, embed, read_table, sidelight, skip, train
from sklearn.metrics import roc_auc_score

root = Path(os.environ.get("SIDELIGHT_DATA", "absent"))
if not all((root / folder).exists() for folder in ("cifar-10-batches-bin", "cifar-100-binary", "mnist")):
    skip("needs real data: set SIDELIGHT_DATA to a folder that holds CIFAR-10, CIFAR-100 and MNIST")

# The test split, so that no side image has a twin in the main set.
train(
    "run",
    f"""
    extends = "{SOURCE}/configs/cifar-small/side.toml"
    seed = {sys.argv[2] if len(sys.argv) > 2 else 0}
    regularizer.side_information.gamma = "auto"
    [data.side]
    dataset = "cifar10"
    split = "test"
    limit = 3000
    contamination = 0.05
    placement = "centre"
    """,
    "--threads=1",
)
sidelight("audit", "run")

# An image has a digit if and only if its features differ from the plain picture's.
features, rows = embed("run", "side")
has_digit = np.abs(features - embed("run", "cifar10:test")[0][: len(features)]).max(axis=1) > 1e-3
assert 0.04 < has_digit.mean() < 0.06

scores = {row["image"]: float(row["score"]) for row in read_table("run/audit.csv")}
auc = roc_auc_score(has_digit, [scores[row["name"]] for row in rows])
print(f"AUC {auc:.3f}, for {has_digit.sum()} of {len(rows)} side images")
assert auc >= 0.95
