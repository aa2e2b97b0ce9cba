"""Stage 1: gpu-check."""

import math
from collections import Counter

from trial.stage import Stage

# Of the stage's time, for one check. gpu-check gives one at real size five times as long.
CHECK_SHARE = 0.1


def run(stage: Stage) -> None:
    file = stage.scratch / "gpu-check.json"
    check_seconds = math.ceil(CHECK_SHARE * stage.seconds)
    # A small check that starts at the last moment must still end within the stage.
    total_seconds = max(1, math.floor(stage.seconds_left()) - check_seconds - 2)
    options = ("--json", file, "--check-seconds", check_seconds, "--total-seconds", total_seconds)

    def check() -> None:
        stage.commands.run(stage.commands.words("gpu-check", None, {}, *options))

    stage.run("gpu-check", stage.seconds_left(), check, progress=file)
    if not (found := stage.parts[-1].get("result")):
        return
    counts = Counter(check["status"] for check in found["checks"])
    not_run = found["planned"] - counts["ok"] - counts["failed"]
    stage.summary |= {
        "hardware": found["hardware"],
        "ok": counts["ok"],
        "failed": [check["name"] for check in found["checks"] if check["status"] == "failed"],
        "not_run": not_run,
    }
    if not_run:
        stage.skip(f"{not_run} of the {found['planned']} checks", "no time was left")
