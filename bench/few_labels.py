"""The two real tasks, and the probe that scores any features on them with few labels."""

import csv
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedGroupKFold

Features = NDArray[np.float32]
Rows = NDArray[np.int64]


@dataclass
class Task:
    main: list[Path]
    labels: Rows
    groups: Rows
    side: list[Path]
    size: tuple[int, int]

    def folds(self) -> list[tuple[Rows, Rows]]:
        """The rows to fit and the rows to score, for three folds of whole groups."""
        splitter = StratifiedGroupKFold(3, shuffle=True, random_state=0)
        return list(splitter.split(self.labels, self.labels, self.groups))


def read_rows(table: str) -> tuple[Path, list[dict[str, str]]]:
    file = Path(os.environ["SIDELIGHT_DATA"], table).resolve()
    with file.open(newline="") as lines:
        return file.parent, list(csv.DictReader(lines))


def numbered(values: list[str]) -> Rows:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values])


def leaves() -> Task:
    root, rows = read_rows("coffee_leaf/dataset.csv")
    stress = np.array([int(row["predominant_stress"]) for row in rows])
    ids = np.array([int(row["id"]) for row in rows])
    is_main = (stress >= 1) & (stress <= 4)
    main, side = (
        [root / f"leaf/{number}.jpg" for number in ids[chosen]] for chosen in (is_main, stress == 0)
    )
    return Task(main, stress[is_main], ids[is_main], side, (140, 280))


def tiles() -> Task:
    root, rows = read_rows("magnetic_tile/defects.csv")
    labels, groups = (numbered([row[column] for row in rows]) for column in ("label", "tile"))
    side = sorted(root.glob("MT_Free/Imgs/*.jpg"))
    return Task([root / row["path"] for row in rows], labels, groups, side, (196, 196))


def probe(by_fold: list[Features], task: Task, per_class: int | None) -> float:
    """Mean per-class accuracy in percent, over the folds and six draws of the labels in each."""
    random, labels, scores = np.random.default_rng(0), task.labels, []
    for features, (fit, score) in zip(by_fold, task.folds(), strict=True):
        x = features / np.linalg.norm(features, axis=1, keepdims=True)
        x = (x - x.mean(0)) / (x.std(0) + 1e-12)
        for _ in range(6 if per_class else 1):
            rows = np.concatenate(
                [random.permutation(fit[labels[fit] == c])[:per_class] for c in np.unique(labels)]
            )
            model = LogisticRegression(max_iter=300, class_weight="balanced").fit(x[rows], labels[rows])
            scores.append(balanced_accuracy_score(labels[score], model.predict(x[score])))
    return 100 * float(np.mean(scores))
