#!/usr/bin/env python3
"""Measures students of DINOv2-S and its lens, with every default, on coffee leaves or magnetic tiles.

Needs $SIDELIGHT_DATA and scikit-learn. The lens and the student of each fold see none of its scored images.
Prints the accuracy with 5 labels a class, and paired differences. Features of an earlier call are reused.
"""

import argparse
import itertools
from pathlib import Path

import few_labels
import numpy as np
from few_labels import Features
from real_tasks import Runs
from sidelight_runs import PROGRAM, ROOT, set_options

TEACHER = "facebook/dinov2-small"
RESNET = "timm/resnet18.a1_in1k"


def through_new_lens(runs: Runs, name: str) -> Features:
    file = runs.folder / f"{name}-lensed.npy"
    if not file.exists():
        runs.sidelight("eval", runs.folder / name, "--set=lens.finder=true")
        runs.sidelight("embed", runs.folder / name, runs.folder / f"{name}-all.csv", "--out", file)
    features: Features = np.load(file)
    return features


def features_of_fold(runs: Runs, part: str, fold: int, steps: int | None) -> dict[str, Features]:
    main = [runs.task.main[row] for row in runs.task.folds()[fold][0]]
    teacher = f"lens-fold-{fold}"
    found = {"the lens": runs.features(teacher, ["eval", "--set=lens.finder=true"], main)}
    start: dict[str, object] = {
        "encoder.weights": RESNET if part == "resnet" else TEACHER,
        "data.side.ratio": 0,
    }
    untrained = ["train", "--stop-at=0", *set_options({**start, "method.plugin": "simclr"})]
    found["the start"] = runs.features(f"{part}-start", untrained, main)

    def student(name: str, more: dict[str, object]) -> Features:
        settings = {**start, "method.plugin": "distill", "teacher.weights": runs.folder / teacher, **more}
        if steps is not None:
            settings["train.steps"] = steps
        return runs.features(f"{name}-fold-{fold}", ["train", *set_options(settings)], main)

    if part == "resnet":
        found["taught without the lens"] = student("resnet-plain", {"teacher.lens": "false"})
    found["taught with the lens"] = student(part, {"lora": "{}"} if part == "lora" else {})
    if part == "lora":
        found["the same with a new lens"] = through_new_lens(runs, f"lora-fold-{fold}")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("resnet", "lora"))
    parser.add_argument("task", choices=("leaves", "tiles"))
    parser.add_argument("--folds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--steps", type=int, help="in place of the default length")
    parser.add_argument("--out", type=Path, default=ROOT / "runs" / "students")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()

    task = few_labels.leaves() if args.task == "leaves" else few_labels.tiles()
    runs = Runs(task, TEACHER, args.out.resolve() / args.task, args.program, args.threads)
    runs.folder.mkdir(parents=True, exist_ok=True)
    by_fold = {fold: features_of_fold(runs, args.part, fold, args.steps) for fold in args.folds}
    rates = {
        name: few_labels.hit_rates({fold: found[name] for fold, found in by_fold.items()}, task, 5, draws=40)
        for name in by_fold[args.folds[0]]
    }
    for name, own in rates.items():
        print(f"{name:26} {few_labels.with_interval(own, task)}")
    for earlier, later in itertools.combinations(rates, 2):
        print(f"{later} minus {earlier}: {few_labels.with_interval(rates[later] - rates[earlier], task)}")


if __name__ == "__main__":
    main()
