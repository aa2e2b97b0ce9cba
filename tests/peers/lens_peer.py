"""Compares the lens with its definition in PyTorch, and its export with `embed`: PROGRAM."""

import os
from pathlib import Path

os.environ["HF_HUB_OFFLINE"] = "1"

import numpy as np
import onnxruntime
import timm
import torch
import torch.nn.functional as F
from huggingface_hub import try_to_load_from_cache
from PIL import Image
from program import embed, sidelight, skip
from safetensors.torch import load_file
from transformers import AutoModel

DINO, RESNET = "facebook/dinov2-small", "timm/resnet18.a1_in1k"
HEIGHT, WIDTH = 70, 98
MEAN, STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
torch.set_grad_enabled(False)


def dino_parts(x):
    vit = AutoModel.from_pretrained(DINO).eval()
    blocks = vit(x, output_hidden_states=True).hidden_states
    levels = [vit.layernorm(blocks[depth]) for depth in (6, 9, 12)]
    return [levels[-1][:, 0], *(level[:, 1:] for level in levels)]


def resnet_parts(x):
    maps = timm.create_model("hf-hub:" + RESNET, pretrained=True, features_only=True).eval()(x)[2:]
    resized = [F.interpolate(one, maps[1].shape[2:], mode="bilinear") for one in maps]
    return [maps[-1].mean((2, 3)), *(one.flatten(2).mT for one in resized)]


def whiten(x, side, ridge):
    rows = side.reshape(-1, side.shape[-1])
    values, vectors = torch.linalg.eigh(torch.cov(rows.T))
    values = values.clamp(min=0)
    return (x - rows.mean(0)) @ (vectors / (values + ridge * values.mean()).sqrt() @ vectors.T)


def standardised(scores):
    return (scores - scores.mean(1, keepdim=True)) / scores.std(1, keepdim=True)


def through_lens(main, side, stored):
    """Only the finder's weights are taken from the stored lens."""
    levels = [whiten(own, other, 0.1) for own, other in zip(main[1:], side[1:], strict=True)]
    heat = sum(level.square().mean(-1) for level in levels)
    if "engine.lens.finder.hidden.weight" in stored:
        hidden, score = (
            [stored[f"engine.lens.finder.{layer}.{name}"] for name in ("weight", "bias")]
            for layer in ("hidden", "score")
        )
        found = F.linear(F.gelu(F.linear(torch.cat(levels, -1), *hidden)), *score)[..., 0]
        heat = standardised(heat) + standardised(found)
    weights = torch.softmax(standardised(heat), 1)[..., None]
    parts = [whiten(main[0], side[0], 1.0), *((weights * level).sum(1) for level in levels)]
    return torch.cat([F.normalize(part) for part in parts], 1).numpy()


def write_blobs(folder, count, random):
    """Returns the images as [count, 3, height, width], from 0 to 1."""
    Path(folder).mkdir()
    images = []
    for index in range(count):
        coarse = Image.fromarray(random.integers(0, 256, (6, 8, 3), dtype=np.uint8))
        images.append(coarse.resize((WIDTH, HEIGHT), Image.BICUBIC))
        images[-1].save(f"{folder}/{index:02}.png")
    return torch.from_numpy(np.stack(images)).permute(0, 3, 1, 2) / 255


def compare(name, got, want, tolerance):
    assert got.shape == want.shape, name
    error = (np.linalg.norm(got - want, axis=1) / np.linalg.norm(want, axis=1)).max()
    print(f"{error:.1e}  {name}", flush=True)
    assert error <= tolerance


for model in (DINO, RESNET):
    if not isinstance(try_to_load_from_cache(model, "model.safetensors"), str):
        skip(f"needs {model} in the Hugging Face cache: run tests/encoders/fetch_models.py")

random = np.random.default_rng(0)
# The side images take several batches, and do not fill the last.
main_images, side_images = write_blobs("main", 10, random), write_blobs("side", 43, random)
for model, parts_of in {DINO: dino_parts, RESNET: resnet_parts}.items():
    main, side = (
        parts_of((x - MEAN[:, None, None]) / STD[:, None, None]) for x in (main_images, side_images)
    )
    for finder in ("false", "true"):
        run = f"{parts_of.__name__}-{finder}"
        Path("lens.toml").write_text(f"""
            data.main = {{ path = "main", size = [{HEIGHT}, {WIDTH}] }}
            data.side.path = "side"
            encoder.weights = "{model}"
            lens.finder = {finder}
        """)
        sidelight("eval", "lens.toml", "--out", run)
        features, _ = embed(run, "main")
        compare(
            f"{run} by definition",
            features,
            through_lens(main, side, load_file(f"{run}/lens.safetensors")),
            1e-3,
        )
        sidelight("export", run, "--out", "model.onnx")
        exported = onnxruntime.InferenceSession("model.onnx").run(None, {"images": main_images.numpy()})[0]
        compare(f"{run} in ONNX Runtime", exported, features, 1e-4)
