"""Stage 3: the small recipe over three seeds, with a kill and a resume."""

import json
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import mean
from typing import Any

from commands import Commands, Settings
from effect import SEEDS, VARIANTS
from sidelight_runs import SMALL_RECIPE

from trial.isolation import Failure
from trial.stage import Stage
from trial.training import Fit, fit_to_time, train

SIDE = SMALL_RECIPE / "side.toml"
# A run that takes this many times its estimate, and these seconds more, counts as hung.
PATIENCE, MORE_SECONDS = 2, 20


def read_checkpoint(run: Path) -> tuple[int, dict[str, bytes]]:
    """Its step, and the bits of each tensor."""
    contents = (run / "checkpoint.safetensors").read_bytes()
    start = 8 + int.from_bytes(contents[:8], "little")
    header = json.loads(contents[8:start])
    step = int(header.pop("__metadata__")["step"])
    data = contents[start:]
    return step, {name: data[slice(*entry["data_offsets"])] for name, entry in header.items()}


def logged_steps(run: Path) -> int:
    log = run / "metrics.jsonl"
    return log.read_bytes().count(b"\n") if log.exists() else 0


def kill_and_resume(commands: Commands, run: Path, unbroken: Path, fit: Fit) -> dict[str, Any]:
    interval = max(1, fit.steps // 3)
    settings: Settings = {**fit.settings, "seed": SEEDS[0], "train.checkpoint_steps": interval}
    process = subprocess.Popen(commands.words("train", SIDE, settings, "--out", run))
    # Between two checkpoints, so that some steps are lost and done again.
    while process.poll() is None and logged_steps(run) <= 1.25 * interval:
        time.sleep(0.002)
    process.kill()
    if process.wait() != -signal.SIGKILL:
        sys.exit(f"the run ended with status {process.returncode} before it could be killed")
    killed_at, resumed_from = logged_steps(run), read_checkpoint(run)[0]
    if not 0 < resumed_from < fit.steps:
        sys.exit(f"the kill left a checkpoint of step {resumed_from} of {fit.steps}, which tests no resume")

    result = {"killed_at_step": killed_at, "resumed_from_step": resumed_from}
    result |= train(commands, SIDE, run, settings)
    ours, theirs = read_checkpoint(run)[1], read_checkpoint(unbroken)[1]
    differing = sorted(name for name in ours | theirs if ours.get(name) != theirs.get(name))
    found = {**result, "same_bits": not differing, "tensors": len(theirs), "differing_tensors": differing}
    if differing:
        raise Failure(f"{len(differing)} of {len(theirs)} tensors differ from the unbroken run's", found)
    return found


def run(stage: Stage) -> None:
    # With side information first, so that the resume is tested even if time runs out.
    runs = [(variant, seed) for seed in SEEDS for variant in reversed(VARIANTS)]
    fit = fit_to_time(stage, SIDE, {}, len(runs) + 1)
    if not fit:
        stage.skip("the runs", "their length could not be chosen")
        return
    seconds = PATIENCE * fit.run_seconds + MORE_SECONDS
    scores: dict[str, list[float]] = {variant: [] for variant in VARIANTS}
    for variant, seed in runs:
        folder = stage.scratch / f"{variant}-{seed}"
        manifest, settings = SMALL_RECIPE / f"{variant}.toml", {**fit.settings, "seed": seed}
        found = stage.run(folder.name, seconds, partial(train, stage.commands, manifest, folder, settings))
        if found:
            scores[variant].append(found["eval"]["c_to_u"]["linear"])
            stage.summary.setdefault("linear_c_to_u", {})[variant] = {
                "mean": mean(scores[variant]),
                "seeds": scores[variant],
            }
        if (manifest, seed) != (SIDE, SEEDS[0]):
            continue
        if found:
            work = partial(kill_and_resume, stage.commands, stage.scratch / "killed", folder, fit)
            stage.run("kill and resume", seconds, work)
        else:
            stage.skip("kill and resume", "there is no unbroken run to compare with")
        stage.summary["same_bits"] = stage.parts[-1].get("result", {}).get("same_bits")
