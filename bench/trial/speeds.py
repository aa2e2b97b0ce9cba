"""Stage 2: each row of speed.py, with a profile of its ops, beside PyTorch."""

import math
import os
from argparse import Namespace
from contextlib import closing
from functools import partial
from importlib import metadata
from importlib.util import find_spec
from typing import Any

import speed
from commands import Settings

from trial.stage import Stage

# Of the stage's time, for one part.
PART_SHARE = 0.15
COMPILING_SHARE = 0.3
# Compiling may not reach the last ones, so those that matter most are first.
ROWS = sorted(speed.ROWS, key=lambda name: name not in speed.DEFAULT_ROWS["cuda"])
SIZES = {
    "cuda": ["--steps", "50", "--loading-steps", "200"],
    "cpu": ["--steps", "1", "--loading-steps", "10", "--batch", "8"],
}


def torch_version() -> str | None:
    try:
        return metadata.version("torch")
    except metadata.PackageNotFoundError:
        return None


def figures_of(found: speed.Measurement) -> dict[str, Any]:
    peak_mib = None if math.isnan(found.peak_mib) else round(found.peak_mib)
    return {"images_per_s": found.images_per_s, "peak_mib": peak_mib}


def time_sidelight(stage: Stage, name: str, args: Namespace) -> dict[str, Any]:
    ours = speed.sidelight_side(name, "auto", stage.scratch, args)
    figures = figures_of(ours.measure())
    if isinstance(ours, speed.Knn):
        return {**figures, "precision": "f32"}
    return {**figures, "precision": ours.summary.precision, "batch_size": ours.batch, "steps": ours.steps}


def profile(stage: Stage, name: str, args: Namespace) -> Any:
    """The kNN row has no manifest, but the typical calls include its search."""
    manifest = speed.ROWS[name].manifest
    settings: Settings = speed.settings_of("auto", args) if manifest else {"train.precision": "f32"}
    # With one step no errors are measured, which take a CPU too long.
    return stage.commands.bench(manifest, settings, "--steps", min(args.steps, 10))[0]


def time_torch(stage: Stage, name: str, mode: str, precision: str, args: Namespace) -> dict[str, Any]:
    # Nothing else is being timed while it compiles.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", str(args.threads))
    # This only describes the work, which then does not depend on our backend for the GPU.
    ours = speed.sidelight_side(name, "f32", stage.scratch, Namespace(**{**vars(args), "device": "cpu"}))
    with closing(speed.TorchWorker(name, precision, mode, ours, args)) as worker:
        found = worker.measure()
    if isinstance(ours, speed.Knn) and (ours.folder / "sidelight.i64").exists():
        ours.remark(found.images_per_s)
    return {**figures_of(found), "precision": precision}


def run(stage: Stage) -> None:
    device, seconds = stage.commands.device, PART_SHARE * stage.seconds
    args = speed.parse_arguments(
        ["--device", device, "--threads", str(stage.commands.threads), "--verbose", *SIZES[device]]
    )
    rows: dict[str, dict[str, Any]] = {name: {} for name in ROWS}
    stage.summary |= {"pytorch": torch_version(), "rows": rows}

    for name in ROWS:
        if name == "knn" and not find_spec("numpy"):
            stage.skip("knn: sidelight", "NumPy, which makes the features, is not installed")
        else:
            work = partial(time_sidelight, stage, name, args)
            rows[name]["sidelight"] = stage.run(f"{name}: sidelight", seconds, work)
    for name in ROWS:
        if figures := stage.run(f"{name}: profile", seconds, partial(profile, stage, name, args)):
            stage.summary["hardware"] = figures["hardware"]

    if not stage.summary["pytorch"]:
        stage.skip("PyTorch", "it is not installed")
        return
    used = {row["sidelight"]["precision"] for name, row in rows.items() if name != "knn" and row["sidelight"]}
    usual = used.pop() if used else "bf16" if stage.commands.is_gpu else "f32"
    for mode, share in (("eager", PART_SHARE), ("compiled", COMPILING_SHARE)):
        for name in ROWS:
            work = partial(time_torch, stage, name, mode, "f32" if name == "knn" else usual, args)
            rows[name][mode] = stage.run(f"{name}: {mode}", share * stage.seconds, work)
