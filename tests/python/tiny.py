"""A task that trains in a moment: each class is brighter in another colour."""

import subprocess

import numpy as np

NAMES = np.array(["red", "green", "blue"])


def images(count, seed):
    labels = np.arange(count) % 3
    pixels = np.random.default_rng(seed).integers(0, 160, (count, 12, 12, 3), dtype=np.uint8)
    pixels[np.arange(count), :, :, labels] += 60
    return pixels, NAMES[labels]


def manifest(seed=0, **train):
    (main, main_labels), (test, test_labels) = images(48, 1), images(30, 2)
    return {
        "seed": seed,
        "data": {
            "main": {"images": main, "labels": main_labels},
            "test": {"images": test, "labels": test_labels},
        },
        "encoder": {"plugin": "resnet", "stages": [1], "width": 8, "stem": "cifar"},
        "method": {"plugin": "vicreg", "projector": [16]},
        "train": {"epochs": 3, "batch_size": 16, "precision": "f32", **train},
        "eval": {"colours": {"fit": "main", "score": "test"}},
    }


def command(*words):
    return subprocess.run(
        ["sidelight", *map(str, words)], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def weights(run):
    return (run.folder / "encoder.safetensors").read_bytes()
