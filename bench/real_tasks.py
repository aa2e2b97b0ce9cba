#!/usr/bin/env python3
"""Measures the lens, or default training from pretrained weights, on coffee leaves or magnetic tiles.

Needs $SIDELIGHT_DATA and scikit-learn. Prints the accuracy with 5, 20 and all labels a class, and how far the
features have moved from their start. Features that an earlier call has left are reused.
"""

import argparse
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import few_labels
import numpy as np
from few_labels import Features, Task
from sidelight_runs import PROGRAM, ROOT, set_options

TRAINING: dict[str, object] = {"method.plugin": "barlow_twins", "regularizer.side_information": "{}"}


@dataclass
class Runs:
    task: Task
    weights: str
    folder: Path
    program: Path
    threads: int

    def sidelight(self, *words: object) -> None:
        command = [str(word) for word in (self.program, *words, "--threads", self.threads)]
        subprocess.run(command, check=True, stdout=sys.stderr)

    def table(self, name: str, images: list[Path]) -> Path:
        file = self.folder / f"{name}.csv"
        file.write_text("path\n" + "".join(f'"{image}"\n' for image in images))
        return file

    def features(self, name: str, words: list[str], main: list[Path]) -> Features:
        """Of all the task's images, from a run that has seen only `main` and the side images."""
        run, features = self.folder / name, self.folder / f"{name}-features.npy"
        if not features.exists():
            manifest = self.folder / f"{name}.toml"
            manifest.write_text(
                f'data.main.path = "{self.table(name + "-main", main).name}"\n'
                f"data.main.size = {list(self.task.size)}\n"
                f'data.side.path = "{self.table(name + "-side", self.task.side).name}"\n'
                f'encoder.weights = "{self.weights}"\n'
            )
            self.sidelight(words[0], manifest, "--out", run, *words[1:])
            self.sidelight("embed", run, self.table(name + "-all", self.task.main), "--out", features)
        loaded: Features = np.load(features)
        return loaded

    def on_all(self, name: str, words: list[str]) -> list[Features]:
        return [self.features(name, words, self.task.main)] * 3

    def on_each_fold(self, name: str, words: list[str]) -> list[Features]:
        return [
            self.features(f"{name}-fold-{fold}", words, [self.task.main[row] for row in fit])
            for fold, (fit, _) in enumerate(self.task.folds())
        ]


def print_row(title: str, task: Task, by_fold: list[Features], start: Features | None = None) -> None:
    cells = [" / ".join(f"{few_labels.probe(by_fold, task, labels):.1f}" for labels in (5, 20, None))]
    if start is not None:
        cells.append(
            f"moved {np.mean([np.linalg.norm(one - start) for one in by_fold]) / np.linalg.norm(start):.0%}"
        )
    print(f"{title:32}", *cells, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("lens", "no-harm", "gain"))
    parser.add_argument("task", choices=("leaves", "tiles"))
    parser.add_argument("--weights", default="facebook/dinov2-small")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--out", type=Path, default=ROOT / "runs" / "real-tasks")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()

    task = few_labels.leaves() if args.task == "leaves" else few_labels.tiles()
    runs = Runs(
        task, args.weights, args.out / args.task / Path(args.weights).name, args.program, args.threads
    )
    runs.folder.mkdir(parents=True, exist_ok=True)
    start = runs.on_all("start", ["train", "--stop-at=0", *set_options(TRAINING)])
    print_row("the weights as they came", task, start)
    if args.part == "lens":
        print_row("lens, closed form", task, runs.on_all("closed", ["eval", "--set=lens.finder=false"]))
    for seed in args.seeds:
        train = ["train", *set_options({**TRAINING, "seed": seed})]
        if args.part == "lens":
            fit_lens = ["eval", *set_options({"lens.finder": "true", "seed": seed})]
            print_row(
                f"lens with the finder, seed {seed}", task, runs.on_each_fold(f"finder-{seed}", fit_lens)
            )
        elif args.part == "no-harm":
            print_row(f"trained on all, seed {seed}", task, runs.on_all(f"trained-{seed}", train), start[0])
        else:
            print_row(
                f"trained by fold, seed {seed}", task, runs.on_each_fold(f"trained-{seed}", train), start[0]
            )


if __name__ == "__main__":
    main()
