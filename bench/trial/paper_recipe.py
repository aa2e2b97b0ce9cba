"""Stage 4: the paper's CIFAR recipe, without and with side information, for as many epochs as fit."""

from functools import partial

from commands import Settings
from sidelight_runs import WORKLOADS

from trial.stage import Stage
from trial.training import fit_to_time, train

MANIFESTS = {"baseline": WORKLOADS / "paper-baseline.toml", "side": WORKLOADS / "paper.toml"}
WARMUP_EPOCHS = 10
LONGEST_WARMUP = 1 / 3
# A step of the recipe's 256 images takes a CPU seconds.
CPU_BATCH = 32


def run(stage: Stage) -> None:
    batch: Settings = {} if stage.commands.is_gpu else {"train.batch_size": CPU_BATCH}
    fit = fit_to_time(stage, MANIFESTS["side"], batch, len(MANIFESTS))
    if not fit:
        stage.skip("the runs", "their length could not be chosen")
        return
    # The manifest gives the warm-up as a share of its 1000 epochs.
    settings = {**fit.settings, "optimiser.warmup": min(LONGEST_WARMUP, WARMUP_EPOCHS / fit.epochs)}
    for index, (variant, manifest) in enumerate(MANIFESTS.items()):
        # If one hangs, the next still has its share.
        seconds = stage.seconds_left() / (len(MANIFESTS) - index)
        work = partial(train, stage.commands, manifest, stage.scratch / variant, settings)
        if found := stage.run(variant, seconds, work):
            stage.summary[variant] = found["eval"]
