"""The two real tasks, and the probe that scores any features on them with few labels."""

import csv
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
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


def hit_rates(
    by_fold: dict[int, Features], task: Task, per_class: int | None, draws: int
) -> NDArray[np.float64]:
    """For each image, the share of the draws of labels that class it right. NaN outside those folds."""
    random, labels = np.random.default_rng(0), task.labels
    rates = np.full(len(labels), np.nan)
    for fold, features in by_fold.items():
        fit, score = task.folds()[fold]
        x = features / np.linalg.norm(features, axis=1, keepdims=True)
        x = (x - x.mean(0)) / (x.std(0) + 1e-12)
        hits = []
        for _ in range(draws if per_class else 1):
            rows = np.concatenate(
                [random.permutation(fit[labels[fit] == c])[:per_class] for c in np.unique(labels)]
            )
            model = LogisticRegression(max_iter=300, class_weight="balanced").fit(x[rows], labels[rows])
            hits.append(model.predict(x[score]) == labels[score])
        rates[score] = np.mean(hits, axis=0)
    return rates


def mean_per_class(values: NDArray[np.float64], labels: Rows) -> float:
    return 100 * float(np.mean([values[labels == c].mean() for c in np.unique(labels)]))


def probe(by_fold: list[Features], task: Task, per_class: int | None) -> float:
    """Mean per-class accuracy in percent, over the folds and six draws of the labels in each."""
    rates = hit_rates(dict(enumerate(by_fold)), task, per_class, draws=6)
    return float(np.mean([mean_per_class(rates[score], task.labels[score]) for _, score in task.folds()]))


def with_interval(values: NDArray[np.float64], task: Task) -> str:
    """The mean per class of hit rates, or of their differences, with a 95% interval over whole groups."""
    scored = np.flatnonzero(np.isfinite(values))
    groups = [scored[task.groups[scored] == group] for group in np.unique(task.groups[scored])]
    random, means = np.random.default_rng(0), []
    for _ in range(2000):
        rows = np.concatenate([groups[index] for index in random.integers(len(groups), size=len(groups))])
        means.append(mean_per_class(values[rows], task.labels[rows]))
    low, high = np.percentile(means, [2.5, 97.5])
    return f"{mean_per_class(values[scored], task.labels[scored]):.1f} ({low:.1f} to {high:.1f})"
