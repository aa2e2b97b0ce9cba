"""Runs one stage of the trial on $SIDELIGHT_DEVICE, which is cuda by default, with $SIDELIGHT_DATA.

The stages are 1: gpu-check, 2: speed and profiles, 3: the small recipe, and 4: the paper's CIFAR recipe.
$SIDELIGHT_TRIAL_SECONDS replaces a stage's time limit. Exits with 1 if any part fails or times out.
"""

import argparse
import os
import signal
import sys
import tempfile
from pathlib import Path

from commands import Commands
from sidelight_runs import PROGRAM, find_nvidia_libraries
from trial import checks, paper_recipe, small_recipe, speeds
from trial.stage import Stage

# The limits, in seconds, add up to just under 20 minutes.
STAGES = {
    1: (checks.run, 300),
    2: (speeds.run, 450),
    3: (small_recipe.run, 180),
    4: (paper_recipe.run, 255),
}
LEAST_SECONDS, MOST_SECONDS = 5, 535


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpu_trial.sh", description=__doc__)
    parser.add_argument("stage", type=int, choices=STAGES)
    parser.add_argument("folder", type=Path, help="where stage-N.json is written")
    args = parser.parse_args()

    args.device = os.environ.get("SIDELIGHT_DEVICE") or "cuda"
    if args.device not in ("cuda", "cpu"):
        parser.error(f"SIDELIGHT_DEVICE is '{args.device}'; it can be cuda or cpu")
    seconds = os.environ.get("SIDELIGHT_TRIAL_SECONDS") or str(STAGES[args.stage][1])
    if not (seconds.isdecimal() and LEAST_SECONDS <= int(seconds) <= MOST_SECONDS):
        parser.error(f"SIDELIGHT_TRIAL_SECONDS is '{seconds}'; it can be {LEAST_SECONDS} to {MOST_SECONDS}")
    args.seconds = int(seconds)
    data = os.environ.get("SIDELIGHT_DATA", "")
    if args.stage > 1 and not os.path.isdir(data):
        parser.error(f"SIDELIGHT_DATA is '{data}'; set it to the folder with CIFAR-10, CIFAR-100 and MNIST")
    if not PROGRAM.exists():
        parser.error(f"there is no {PROGRAM}; run `./run build`, or use this script from an unpacked archive")

    args.file = args.folder / f"stage-{args.stage}.json"
    if os.path.lexists(args.file):
        parser.error(f"{args.file} exists; move it away, or choose another folder")
    try:
        args.folder.mkdir(parents=True, exist_ok=True)
        args.file.touch(exist_ok=False)
    except OSError as error:
        parser.error(f"cannot write {args.file}: {error.strerror}")
    return args


def main() -> None:
    args = parse_arguments()
    find_nvidia_libraries()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    commands = Commands(PROGRAM, args.device, len(os.sched_getaffinity(0)), echoes=True)
    with tempfile.TemporaryDirectory(prefix="sidelight-trial-", ignore_cleanup_errors=True) as scratch:
        # So that a stage starts cold, and that a part which is killed leaves nothing behind.
        os.environ["TMPDIR"] = os.environ["SIDELIGHT_CACHE"] = tempfile.tempdir = scratch
        stage = Stage(args.stage, args.seconds, commands, args.file, Path(scratch))
        try:
            STAGES[args.stage][0](stage)
            stage.finish()
        except KeyboardInterrupt:
            stage.finish(is_interrupted=True)
    sys.exit(0 if stage.record["status"] in ("ok", "incomplete") else 1)


if __name__ == "__main__":
    main()
