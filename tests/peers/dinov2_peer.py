"""Compares one step of the dinov2 method with the same in PyTorch: PROGRAM."""

import itertools
import json
from pathlib import Path

import numpy as np
import timm
import torch
import torch.nn.functional as F
from PIL import Image
from program import sidelight
from safetensors.torch import load_file

IMAGES, PATCHES, RATE = 3, 4, 0.05
scratch = Path.cwd()
pixels = np.random.default_rng(0).integers(0, 256, (IMAGES, 8, 8, 3), np.uint8)
(scratch / "images").mkdir()
for index, image in enumerate(pixels):
    Image.fromarray(image).save(scratch / "images" / f"{index}.png")
# Each view is the whole image, flipped in a way of its own.
(scratch / "dinov2.toml").write_text(f"""
    data.main = {{ path = "images", normalise = "none" }}
    encoder = {{ plugin = "vit", width = 8, depth = 2, heads = 2, patch = 4 }}
    method = {{ plugin = "dinov2", projector = [16, 16, 4], prototypes = 6, local_views = 1, mask = 0.25 }}
    train.epochs = 3

    [optimiser]
    name = "sgd"
    learning_rate = {RATE}
    momentum = 0.0
    weight_decay = 0.0
    warmup = 0.0
    schedule = "constant"
    groups.prototypes.frozen_epochs = 0

    [views]
    crop = "sides"
    crop_scale = [1.0, 1.0]
    jitter = 0.0
    grayscale = 0.0
    solarize = 0.0
    first.flip = 0.0
    second.flip = 1.0
    local = {{ size = 8, flip = 0.0, flip_vertical = 1.0 }}
""")


def states_at(step):
    sidelight("train", scratch / "dinov2.toml", "--out", scratch / "run", "--stop-at", str(step))
    return {
        name: tensor.double() for name, tensor in load_file(scratch / "run/checkpoint.safetensors").items()
    }


class Network(torch.nn.Module):
    def __init__(self, states, prefix):
        super().__init__()
        self.encoder = timm.models.VisionTransformer(8, 4, num_classes=0, embed_dim=8, depth=2, num_heads=2)
        linear, gelu = torch.nn.Linear, torch.nn.GELU()
        self.projector = torch.nn.Sequential(linear(8, 16), gelu, linear(16, 16), gelu, linear(16, 4))
        self.prototypes = linear(4, 6, bias=False)
        self.double().load_state_dict({name: states[prefix + name] for name in self.state_dict()})
        self.mask_token = torch.nn.Parameter(states["mask_token"].clone())

    def forward(self, images, is_masked=None):
        x = self.encoder.patch_embed(images)
        if is_masked is not None:
            x = torch.where(is_masked[..., None], self.mask_token, x)
        return self.encoder.norm(self.encoder.blocks(self.encoder._pos_embed(x)))

    def head(self, x):
        return F.linear(F.normalize(self.projector(x)), F.normalize(self.prototypes.weight))


def sinkhorn_knopp(logits):
    plan = (logits / 0.04).exp().T
    plan = plan / plan.sum()
    prototypes, samples = plan.shape
    for _ in range(3):
        plan = plan / plan.sum(1, keepdim=True) / prototypes
        plan = plan / plan.sum(0, keepdim=True) / samples
    return (plan * samples).T


def koleo(x):
    x = F.normalize(x)
    nearest = (x @ x.T).fill_diagonal_(-2).argmax(1)
    return -(x - x[nearest]).norm(dim=1).log().mean()


def terms(student, teacher, masked_patches):
    images = torch.from_numpy(pixels).permute(0, 3, 1, 2).double() / 255
    large, local = torch.cat([images, images.flip(3)]), images.flip(2)
    is_masked = (
        torch.cat([torch.zeros(IMAGES, PATCHES), F.one_hot(torch.tensor(masked_patches), PATCHES)]) > 0
    )
    with torch.no_grad():
        taught = teacher(large)
        first, second = sinkhorn_knopp(teacher.head(taught[:, 0])).chunk(2)
        patch_targets = sinkhorn_knopp(teacher.head(taught[:, 1:][is_masked]))
    tokens = student(large, is_masked)
    of_first, of_second = (student.head(tokens[:, 0]) / 0.1).chunk(2)
    of_local = student.head(student(local)[:, 0]) / 0.1
    pairs = [(of_first, second), (of_second, first), (of_local, first), (of_local, second)]
    of_patches = student.head(tokens[:, 1:][is_masked]) / 0.1
    return {
        "distillation": sum(F.cross_entropy(*pair) for pair in pairs) / len(pairs),
        "patches": F.cross_entropy(of_patches, patch_targets, reduction="sum") / len(large),
        "koleo": 0.1 * sum(koleo(view) for view in tokens[:, 0].chunk(2)),
    }


# After one step the teacher differs from the student.
before, after = states_at(1), states_at(2)
logged = json.loads((scratch / "run/metrics.jsonl").read_text().splitlines()[-1])
student, teacher = Network(before, ""), Network(before, "teacher.")
# The step drew one masked patch for each image, so one of these is the step's.
found = min(
    (terms(student, teacher, masked) for masked in itertools.product(range(PATCHES), repeat=IMAGES)),
    key=lambda own: sum(abs(term.item() - logged[name]) for name, term in own.items()),
)
for name, term in found.items():
    print(f"{name}: {logged[name]:.6f} against {term.item():.6f}")
    assert abs(term.item() - logged[name]) < 1e-4, name
sum(found.values()).backward()
worst = 0.0
for name, parameter in student.named_parameters():
    gradient = (before[name] - after[name]) / RATE
    # Beside the error of the gradient, each weight is rounded to float32.
    allowance = 1e-3 * parameter.grad.abs().max() + 2e-7 * before[name].abs().max() / RATE
    worst = max(worst, ((gradient - parameter.grad).abs().max() / allowance).item())
print(f"the worst gradient is at {worst:.2f} of its allowance")
assert worst < 1
