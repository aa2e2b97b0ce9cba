"""Exports trained encoders, and compares their features in other tools with those of `embed`: PROGRAM."""

import functools
import json
import os
import re
from pathlib import Path

import numpy as np
import onnxruntime
import safetensors
import timm
import torch
import torchvision
from PIL import Image
from program import PROGRAM, embed, read_table, sidelight, train, write_noise
from safetensors.torch import load_file
from torchvision.transforms.functional import normalize

SIDE = 32
random = np.random.default_rng(0)
torch.set_grad_enabled(False)


def compare(name, got, want):
    """Relative to each image's largest value."""
    assert got.shape == want.shape, name
    error = (np.abs(got - want).max(axis=1) / np.abs(want).max(axis=1)).max()
    print(f"{error:.1e}  {name}", flush=True)
    assert error <= 1e-4


def load_batch(folder):
    files = sorted(Path(folder).glob("*/*"))
    if folder == "pictures":
        return np.stack([np.asarray(Image.open(file), np.float32) / 255 for file in files]).transpose(
            0, 3, 1, 2
        )
    return np.stack([np.load(file) for file in files]).astype(np.float32).transpose(0, 3, 1, 2)


def run_onnx(batch):
    """In batches of sizes that the export has not traced."""
    session = onnxruntime.InferenceSession("model.onnx")
    parts = [session.run(None, {"images": part}) for part in (batch[:1], batch[1:])]
    return [np.concatenate(outputs) for outputs in zip(*parts, strict=True)]


def vit_of_the_manual():
    """Runs the manual's own lines."""
    manual = (Path(__file__).parents[2] / "docs/reference/export.md").read_text()
    lines = re.search(r"```python\n(with safetensors.*?)```", manual, re.S)[1]
    names = {module.__name__: module for module in (functools, json, safetensors, timm, torch)}
    exec(lines.replace("encoder.safetensors", "model.safetensors"), names)
    return names["network"]


def run_torch(network, batch):
    network = network or vit_of_the_manual()
    network.load_state_dict(load_file("model.safetensors"), strict=True)
    with safetensors.safe_open("model.safetensors", "pt") as file:
        about = {key: json.loads(text) for key, text in file.metadata().items() if key != "format"}
    if "low" in about:
        batch = batch.clip(*(np.float32(about[key])[:, None, None] for key in ("low", "high")))
    return network.eval()(normalize(torch.from_numpy(batch), about["mean"], about["std"])).numpy()


def check(run, folder, encoder, networks, more=""):
    manifest = f"""
        data.main.path = "{folder}"
        encoder = {{ {encoder} }}
        method = {{ plugin = "simclr", projector = [8] }}
        optimiser.name = "adamw"
        train = {{ epochs = 2, batch_size = 6 }}
        eval.own = {{ score = "main", overlap = "any", bootstrap = 0 }}
        {more}
    """
    train(run, manifest)
    features, _ = embed(run, folder)
    batch = load_batch(folder)
    sidelight("export", run, "--out", "model.safetensors")
    for library, network in networks.items():
        compare(f"{run} in {library}", run_torch(network, batch), features)
    sidelight("export", run, "--out", "model.onnx")
    compare(f"{run} in ONNX Runtime", *run_onnx(batch), features)


def check_classifier(run, folder):
    sidelight("export", run, "--out", "model.onnx", "--classifier", "own")
    sidelight("predict", run, folder, "--out", "predictions.csv")
    expected = np.array([[float(row["p_0"]), float(row["p_1"])] for row in read_table("predictions.csv")])
    features, probabilities = run_onnx(load_batch(folder))
    compare(f"{run}'s classifier in ONNX Runtime", probabilities, expected)
    return features


def torchvision_resnet(name, channels):
    network = torchvision.models.get_model(name)
    network.conv1 = torch.nn.Conv2d(channels, 64, 7, 2, 3, bias=False)
    network.fc = torch.nn.Identity()
    return network


class AttentionPool(torch.nn.Module):
    """tests/plugins/attention_pool.cpp"""

    def __init__(self):
        super().__init__()
        self.queries = torch.nn.Parameter(torch.zeros(1, 2, 8))
        self.keys = torch.nn.Linear(3, 8)
        self.values = torch.nn.Linear(3, 8)

    def forward(self, images):
        pixels = images.flatten(2).transpose(1, 2)
        parts = self.queries.expand(len(pixels), -1, -1), self.keys(pixels), self.values(pixels)
        by_head = [part.unflatten(2, (2, 4)).transpose(1, 2) for part in parts]
        mask = pixels[:, None, None, :, 0] > 0
        pooled = torch.nn.functional.scaled_dot_product_attention(*by_head, mask)
        return pooled.transpose(1, 2).flatten(1) + 1


for index in range(12):
    write_noise(f"pictures/{index % 2}/{index:02}.png", [100 + 40 * (index % 2)] * 3, random, SIDE)
    Path(f"bands/{index % 2}").mkdir(parents=True, exist_ok=True)
    bands = random.integers(0, 500, (SIDE, SIDE, 13)) * np.arange(1, 14) + 300 * (index % 2)
    np.save(f"bands/{index % 2}/{index:02}.npy", bands.astype(np.uint16))

os.environ["SIDELIGHT_PLUGINS"] = str(PROGRAM.parents[1] / "lib/sidelight/test_plugins")
check("attention-pool", "pictures", 'plugin = "attention_pool"', {"PyTorch": AttentionPool()})

for folder, channels in {"pictures": 3, "bands": 13}.items():
    common = {"num_classes": 0, "in_chans": channels}
    resnets = {
        "timm": timm.create_model("resnet18", **common),
        "torchvision": torchvision_resnet("resnet18", channels),
    }
    check(f"resnet18-{channels}", folder, 'plugin = "resnet"', resnets)
    vit = timm.create_model("vit_tiny_patch16_224", img_size=SIDE, patch_size=8, depth=3, **common)
    check(f"vit-{channels}", folder, 'plugin = "vit", size = "tiny", patch = 8, depth = 3', {"timm": vit})
    check_classifier(f"vit-{channels}", folder)

check(
    "resnet50",
    "pictures",
    'plugin = "resnet", depth = 50',
    {"torchvision": torchvision_resnet("resnet50", 3)},
)
convnext = timm.create_model("convnext_tiny", num_classes=0, depths=[1, 1, 1, 1], dims=[8, 16, 24, 32])
stages = 'plugin = "convnext", stages = [1, 1, 1, 1], widths = [8, 16, 24, 32], layer_scale = 0.5'
check("convnext", "pictures", stages, {"timm": convnext})
small_vit = 'plugin = "vit", width = 16, depth = 1, heads = 2, patch = 8, grid = [3, 5], registers = 2'
check("vit-on-another-grid", "bands", small_vit, {"timm": None}, 'data.main.normalise = "percentile"')
like_dinov2 = small_vit + ", leading_positions = 1, layer_scale = 0.5, epsilon = 1e-3"
check("vit-with-registers-without-positions", "pictures", like_dinov2, {"timm": None})
pooled = timm.create_model(
    "vit_tiny_patch16_224",
    img_size=SIDE,
    patch_size=8,
    depth=1,
    in_chans=13,
    num_classes=0,
    global_pool="avg",
    fc_norm=False,
)
check(
    "vit-pooled",
    "bands",
    'plugin = "vit", size = "tiny", patch = 8, depth = 1, pool = "mean"',
    {"timm": pooled},
)

small = timm.create_model("resnet10t", num_classes=0, stem_type="", avg_down=False)
small.conv1, small.maxpool = torch.nn.Conv2d(3, 64, 3, 2, 1, bias=False), torch.nn.Identity()
check("finetuned", "pictures", 'plugin = "resnet", depth = 10, stem = "small"', {"timm": small})
frozen, _ = embed("finetuned", "pictures")
sidelight("eval", "finetuned", "--set", "eval.own.finetune.epochs=2")
tuned = check_classifier("finetuned", "pictures")
assert np.abs(tuned - frozen).max() > 1e-2
sidelight("export", "finetuned", "--out", "model.safetensors", "--classifier", "own")
compare("the fine-tuned encoder in timm", run_torch(small, load_batch("pictures")), tuned)
