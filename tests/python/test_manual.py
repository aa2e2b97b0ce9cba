"""Follows the README and the manual word for word, in a mock checkout, on a few of the real leaves."""

import csv
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from huggingface_hub import try_to_load_from_cache

SOURCE = Path(__file__).parents[2]
BUILD = Path(sys.prefix).parents[2]
MODELS = ["facebook/dinov2-small", "timm/resnet18.a1_in1k"]
LEAVES = Path(os.environ.get("SIDELIGHT_DATA", "absent")) / "coffee_leaf"
LEAVES_A_CLASS = 14
STAND_INS = {
    # `./run test` is what runs this test. It builds the program and the wheel, and other tests run the demo.
    "run": 'case "$*" in build | demo | test | wheel) ;; *) exec sidelight "$@" ;; esac',
    # The tests' own environment has no such command, and another's would install the wheel there.
    "build/bin/pip": 'exec python -m pip "$@"',
}
PAGES = {
    "tutorial": ["runs/leaves/report.html", "predictions.csv", "maps/100.png", "features.npy", "leaves.onnx"],
    "side-images": ["runs/leaves/audit.png", "runs/cleaner/results.json"],
    "data": [],
    "evaluating": ["runs/severity/results.json", "next.csv", "runs/ranked/ranking.csv"],
    "training": ["views.png", "encoder.safetensors", "runs/compare/sweep.csv"],
    "foundation-models": ["runs/resnet/results.json", "runs/lens/lens.safetensors"],
    "python": ["runs/python/results.json", "runs/arrays/results.json"],
    "gpus-and-clusters": [],
    "performance": ["bench.json", "packed/main.pack"],
}


def publish_a_few_leaves(repository):
    """A repository like BRACOL's own, which `git clone` is then pointed at."""
    header, *rows = csv.reader((LEAVES / "dataset.csv").read_text().splitlines())
    dataset = repository / "classification/dataset"
    (dataset / "leaf").mkdir(parents=True)
    counts, kept = Counter(), [header]
    for row in rows:
        number, stress = int(row[0]), row[1]
        counts[stress] += 1
        is_new = number % 20 == 0 and number <= 300
        if is_new or counts[stress] <= LEAVES_A_CLASS:
            kept.append(row)
            shutil.copy(LEAVES / f"leaf/{number}.jpg", dataset / "leaf")
    (dataset / "dataset.csv").write_text("".join(",".join(row) + "\n" for row in kept))
    for words in "init", "add .", "-c user.name=test -c user.email=test@example.org commit -m leaves":
        subprocess.run(["git", *words.split()], cwd=repository, check=True, capture_output=True)


@pytest.fixture
def follow(tmp_path):
    if not LEAVES.is_dir():
        pytest.exit("skipped: SIDELIGHT_DATA does not hold coffee_leaf", returncode=77)
    if not all(try_to_load_from_cache(model, "model.safetensors") for model in MODELS):
        pytest.exit("skipped: tests/encoders/fetch_models.py has not fetched the models", returncode=77)
    publish_a_few_leaves(tmp_path / "published/lara2018")
    checkout = tmp_path / "checkout"
    (checkout / "build/bin").mkdir(parents=True)
    for folder in "configs", "bench":
        (checkout / folder).symlink_to(SOURCE / folder)
    for wheel in BUILD.glob("sidelight-*.whl"):
        (checkout / "build" / wheel.name).symlink_to(wheel)
    for name, line in STAND_INS.items():
        (checkout / name).write_text(f"#!/bin/sh\n{line}\n")
        (checkout / name).chmod(0o755)
    environment = {
        **os.environ,
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": f"url.file://{tmp_path}/published/.insteadOf",
        "GIT_CONFIG_VALUE_0": "https://github.com/esgario/",
        "HF_HUB_OFFLINE": "1",
        "PIP_NO_INDEX": "1",
        "SIDELIGHT_CACHE": str(tmp_path / "cache"),
        "SIDELIGHT_FEATURE_CACHE_MIB": "1024",
        # Another test runs beside this one.
        "OMP_NUM_THREADS": "1",
    }

    def follow_page(page, written):
        script = subprocess.check_output(
            ["awk", "-f", SOURCE / "tests/install/page_script.awk", page], text=True
        )
        assert "sidelight" in script
        subprocess.run(["bash", "-exc", script], cwd=checkout, env=environment, check=True)
        assert [file for file in written if not (checkout / file).is_file()] == []

    return follow_page


def test_the_readme(follow):
    written = ["runs/leaves/report.html", "maps/100.png", "runs/python/results.json", "leaves.onnx"]
    follow(SOURCE / "README.md", written)


def test_the_tutorial_and_the_pages_that_go_on_from_it(follow):
    for name, written in PAGES.items():
        follow(SOURCE / f"docs/{name}.md", written)
