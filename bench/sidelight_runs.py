"""Starts Sidelight runs for the scripts in this folder."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = ROOT / "build" / "bin" / "sidelight"
SMALL_RECIPE = ROOT / "configs" / "cifar-small"


def train_command(program: Path, manifest: Path, out: Path, settings: dict[str, object]) -> list[str]:
    command = [str(program), "train", str(manifest), "--out", str(out), "--threads", "2"]
    for key, value in settings.items():
        command += ["--set", f"{key}={value}"]
    return command
