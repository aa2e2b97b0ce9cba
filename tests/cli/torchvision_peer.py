"""Checks a run's encoder and features.npy against torchvision: RUN IMAGES ARCHITECTURE."""

import csv
import json
import sys
from pathlib import Path

import numpy as np
import torch
import torchvision
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file
from torchvision.transforms.functional import normalize, to_tensor

run, images, architecture = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]

network = torchvision.models.get_model(architecture)
network.fc = torch.nn.Identity()
network.load_state_dict(load_file(run / "encoder.safetensors"), strict=True)
with safe_open(run / "encoder.safetensors", "pt") as encoder:
    mean, std = (json.loads(encoder.metadata()[key]) for key in ("mean", "std"))

with (run / "features.csv").open() as table:
    batch = torch.stack([to_tensor(Image.open(images / row["name"])) for row in csv.DictReader(table)])
with torch.no_grad():
    expected = network.eval()(normalize(batch, mean, std)).numpy()

features = np.load(run / "features.npy")
assert features.dtype == np.float32
np.testing.assert_allclose(features, expected, rtol=0, atol=1e-4 * np.abs(expected).max())
