"""Runs the program, which is the first argument, in an empty working folder."""

import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

SOURCE = Path(__file__).resolve().parents[2]
PROGRAM = Path(sys.argv[1]).resolve()
scratch = tempfile.TemporaryDirectory(prefix="sidelight-test-")
os.chdir(scratch.name)

TINY = """
encoder = { plugin = "resnet", stages = [1, 1], width = 8, stem = "cifar" }
method = { plugin = "barlow_twins", projector = [16, 16] }
optimiser.name = "adamw"
train = { epochs = 2, batch_size = 16 }
"""


def sidelight(*words):
    done = subprocess.run([PROGRAM, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def train(run, manifest, *words):
    Path(f"{run}.toml").write_text(manifest)
    sidelight("train", f"{run}.toml", "--out", run, *words)


def embed(run, images):
    sidelight("embed", run, images, "--out", "features.npy")
    return np.load("features.npy"), read_table("features.csv")


def skip(reason):
    print("skipped:", reason)
    sys.exit(77)


def read_table(file):
    with open(file, newline="") as table:
        return list(csv.DictReader(table))


def read_evaluations(run):
    return json.loads(Path(run, "results.json").read_text())["eval"]


def write_noise(file, colour, random, side=8):
    """Noise around a colour that itself varies, so that classes overlap."""
    pixels = np.asarray(colour) + random.normal(0, 20, 3) + random.normal(0, 30, (side, side, 3))
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "PNG")
