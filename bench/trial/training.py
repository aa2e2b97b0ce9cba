"""Trains a recipe at the size and length that fit a stage's time."""

import json
import math
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from commands import Commands, Settings, last_match

from trial.stage import Stage

# Of the stage's time, for each of the two measurements.
MEASURING_SHARE = 0.4
# Of the time that is left, for the runs. The rest is for the error of the estimate.
PLANNED_SHARE = 0.85
# The sets are cut until a run's time lasts for this many epochs. The evaluation costs about two.
LEAST_EPOCHS = 8
LEAST_STEPS_AN_EPOCH = 4
# Of a run's time, for the rehearsal's steps.
REHEARSAL_SHARE = 0.05


@dataclass
class Fit:
    settings: Settings
    epochs: int
    # With side images, whose epochs have the most steps.
    steps: int
    run_seconds: float


def accuracies(scores: dict[str, Any]) -> dict[str, float]:
    return {classifier: scores[classifier]["accuracy"] for classifier in ("linear", "knn")}


def results_of(run: Path) -> dict[str, Any]:
    """The recipes score on CIFAR-10's test split, with MNIST's test digits."""
    results = json.loads((run / "results.json").read_text())
    scores = {
        name: {"images": found["images"], **accuracies(found), "untrained": accuracies(found["untrained"])}
        for name, found in results["eval"].items()
    }
    return {"steps": results["steps"], "images_per_s": results["images_per_s"], "eval": scores}


def train(commands: Commands, manifest: Path, run: Path, settings: Settings) -> dict[str, Any]:
    """Or resumes, to the end."""
    commands.run(commands.words("train", manifest, settings, "--out", run))
    return results_of(run)


def choose_sets(commands: Commands, manifest: Path, settings: Settings, seconds: float) -> dict[str, Any]:
    """Times a step, and limits the sets if a run of that many seconds would get too few epochs."""
    steps = 20 if commands.is_gpu else 3
    figures, _ = commands.bench(manifest, settings, "--only-steps", "--steps", steps)
    step_seconds, batch = median(figures["step_seconds"]), figures["batch_size"]
    most = batch * max(LEAST_STEPS_AN_EPOCH, math.floor(seconds / step_seconds / LEAST_EPOCHS))
    images = commands.check(manifest, settings).images
    return {
        **{key: figures[key] for key in ("hardware", "precision", "batch_size")},
        "step_seconds": step_seconds,
        "images_at_hand": images,
        # Side images cost no time by their number.
        "images": {name: count if name == "side" else min(count, most) for name, count in images.items()},
    }


def rehearse(stage: Stage, manifest: Path, settings: Settings, steps: int) -> dict[str, Any]:
    """Times a short run's steps, now with loading, and what it spends on starting and on evaluation."""
    commands = stage.commands
    summary = commands.check(manifest, settings)
    epochs, steps_an_epoch = summary.epochs_and_their_steps()
    settings = {**settings, "train.steps": min(steps, epochs * steps_an_epoch), "monitor.epochs": 0}
    if commands.is_gpu:
        # Only the first run checks its calls.
        commands.run(
            commands.words("train", manifest, settings, "--out", stage.scratch / "first", "--stop-at", 1)
        )
    began = time.monotonic()
    run = stage.scratch / "rehearsal"
    output, _ = commands.run(commands.words("train", manifest, settings, "--out", run))
    results = results_of(run)
    # The first step can take a GPU as long as hundreds of others. The half undoes any rounding down.
    first_rate = int(last_match(r"step 1/\d+ .* (\d+) images/s", output)[0]) + 0.5
    later_seconds = summary.batch * (results["steps"] / results["images_per_s"] - 1 / first_rate)
    step_seconds = later_seconds / (results["steps"] - 1)
    return {
        "step_seconds": step_seconds,
        "other_seconds": time.monotonic() - began - results["steps"] * step_seconds,
        "recipe_epochs": epochs,
        "steps_an_epoch": steps_an_epoch,
    }


def fit_to_time(stage: Stage, manifest: Path, settings: Settings, runs: int) -> Fit | None:
    """For that many runs like the manifest's, which has side images. None if a measurement failed."""
    limit, run_seconds = MEASURING_SHARE * stage.seconds, stage.seconds / (runs + 1)
    sets = stage.run("step", limit, partial(choose_sets, stage.commands, manifest, settings, run_seconds))
    if not sets:
        return None
    stage.summary |= {key: sets[key] for key in ("hardware", "precision", "batch_size", "images")}
    limits = {f"data.{name}.limit": count for name, count in sets["images"].items() if name != "side"}
    settings = {**settings, **limits}

    steps = max(LEAST_STEPS_AN_EPOCH, round(REHEARSAL_SHARE * run_seconds / sets["step_seconds"]))
    costs = stage.run("rehearsal", limit, partial(rehearse, stage, manifest, settings, steps))
    if not costs:
        return None
    epoch_seconds = costs["steps_an_epoch"] * costs["step_seconds"]
    for_training = PLANNED_SHARE * stage.seconds_left() / runs - costs["other_seconds"]
    # Even if starting and scoring take all of the time, this much more still fits in the margin.
    for_training = max(for_training, (1 - PLANNED_SHARE) * costs["other_seconds"])
    epochs = max(1, min(costs["recipe_epochs"], math.floor(for_training / epoch_seconds)))
    stage.summary |= {"epochs": epochs, "recipe_epochs": costs["recipe_epochs"]}
    # The monitor's looks at the encoder would take time that was not measured.
    return Fit(
        {**settings, "train.epochs": epochs, "monitor.epochs": 0},
        epochs,
        steps=epochs * costs["steps_an_epoch"],
        run_seconds=epochs * epoch_seconds + costs["other_seconds"],
    )
