#!/usr/bin/env python3
"""Times the way from JPEG frames to MSN's eight views, in Sidelight and in torchvision, on two cores.

Run it with a Python that has torchvision, after `./run test` has built loader_bench, on an idle machine.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import torch
from PIL import Image
from sidelight_runs import PROGRAM
from torchvision import datasets, transforms

THREADS = 2
BATCH = 32
FRAMES = 384
FRAME_SIZE = (1350, 1080)
SOURCE_SIDE = 256

MANIFEST = f"""
data.main = {{ path = "frames", size = {SOURCE_SIDE} }}
encoder.plugin = "vit"
method.plugin = "msn"
views.size = 224
views.source_scale = 1
train = {{ batch_size = {BATCH}, cache_mib = 0 }}
"""


def write_frames(folder: Path) -> float:
    """Shapes at several scales under sensor noise. Returns the mean KiB, which decide the decoding time."""
    random = np.random.default_rng(0)
    folder.mkdir(parents=True)
    for index in range(FRAMES):
        if index % 16 == 0:
            frame = 128 + random.normal(0, 3, (FRAME_SIZE[1], FRAME_SIZE[0], 1))
            for side, strength in ((8, 0.5), (40, 0.2), (200, 0.1)):
                layer = Image.fromarray(random.integers(0, 256, (side, side, 3), dtype=np.uint8))
                frame = frame + strength * (
                    np.asarray(layer.resize(FRAME_SIZE, Image.Resampling.BICUBIC)) - 128.0
                )
            pixels = frame.clip(0, 255).astype(np.uint8)
        Image.fromarray(np.roll(pixels, 37 * index, axis=1)).save(folder / f"{index}.jpg", quality=90)
    return sum(file.stat().st_size for file in folder.iterdir()) / FRAMES / 1024


def view(size: int, scale: tuple[float, float]) -> transforms.Compose:
    return transforms.Compose(
        [
            transforms.RandomResizedCrop(size, scale, interpolation=transforms.InterpolationMode.BICUBIC),
            transforms.RandomHorizontalFlip(),
            transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.4, 0.1)], p=0.8),
            transforms.RandomGrayscale(0.2),
            transforms.ToTensor(),
            transforms.Normalize([0.5] * 3, [0.25] * 3),
        ]
    )


class MsnViews:
    def __init__(self) -> None:
        self.views = [view(224, (0.5, 1.0))] * 2 + [view(96, (0.1, 0.5))] * 6

    def __call__(self, frame: Image.Image) -> list[torch.Tensor]:
        source = frame.resize((SOURCE_SIDE, SOURCE_SIDE), Image.Resampling.BILINEAR)
        return [augment(source) for augment in self.views]


def torchvision_rate(frames: Path) -> float:
    """Of a second pass, so that starting the workers does not count."""
    loader = torch.utils.data.DataLoader(
        datasets.ImageFolder(frames, MsnViews()),
        BATCH,
        shuffle=True,
        num_workers=THREADS,
        persistent_workers=True,
    )
    for _ in range(2):
        began = time.perf_counter()
        images = sum(len(labels) for _, labels in loader)
    return images / (time.perf_counter() - began)


def sidelight_rate(manifest: Path, passes: int) -> float:
    steps = passes * FRAMES // BATCH
    return float(
        subprocess.check_output([PROGRAM.with_name("loader_bench"), manifest, str(steps), str(THREADS)])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    torch.set_num_threads(1)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        print(f"Frames of {write_frames(folder / 'frames' / 'all'):.0f} KiB")
        manifest = folder / "files.toml"
        manifest.write_text(MANIFEST)
        subprocess.run(
            [PROGRAM, "data", "pack", manifest, "--out", folder / "packed"], check=True, capture_output=True
        )

        rates: dict[str, list[float]] = {
            "torchvision": [],
            "Sidelight, from files": [],
            "Sidelight, from a pack": [],
        }
        for _ in range(args.rounds):
            rates["torchvision"].append(torchvision_rate(folder / "frames"))
            rates["Sidelight, from files"].append(sidelight_rate(manifest, 4))
            rates["Sidelight, from a pack"].append(sidelight_rate(folder / "packed" / "manifest.toml", 12))

    print("| Loader | Images/s | Ratio |\n|---|---|---|")
    for name, ours in rates.items():
        ratios = [a / b for a, b in zip(ours, rates["torchvision"], strict=True)]
        print(
            f"| {name} | {median(ours):.0f} | {median(ratios):.1f} ({min(ratios):.1f} to {max(ratios):.1f}) |"
        )


if __name__ == "__main__":
    main()
