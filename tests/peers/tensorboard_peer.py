"""Compares what TensorBoard's own reader finds with metrics.jsonl: PROGRAM."""

import json
from pathlib import Path

import numpy as np
from program import TINY, train, write_noise
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

random = np.random.default_rng(0)
for index in range(64):
    write_noise(f"main/{index % 2}/{index}.png", [100 + 40 * (index % 2)] * 3, random)
manifest = (
    TINY
    + """
data = { main.path = "main", side.path = "main/0" }
regularizer.side_information = {}
eval.own.folds = 2
"""
)
train("run", manifest, "--stop-at", 3)
train("run", manifest)

logged = {}
for line in map(json.loads, Path("run/metrics.jsonl").read_text().splitlines()):
    for name in line.keys() - {"step", "epoch"}:
        logged.setdefault(name.replace(".", "/"), []).append((line["step"], line[name]))
assert {"loss", "gamma", "divergence", "monitor/knn", "monitor/rankme"} <= logged.keys()

events = EventAccumulator("run/tensorboard").Reload()
assert set(events.Tags()["scalars"]) == logged.keys()
for name, expected in logged.items():
    np.testing.assert_allclose(
        [(event.step, event.value) for event in events.Scalars(name)], expected, rtol=1e-6
    )
