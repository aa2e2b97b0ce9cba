"""Takes weights through `train --stop-at 0` and `embed`, and compares the features with a peer's."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision.transforms.functional import normalize, to_tensor

TOLERANCE = 1e-4
IMAGENET = ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])


class Comparison:
    def __init__(self, program, scratch):
        self.program = program
        self.scratch = Path(scratch)
        self.run = self.scratch / "run"
        self.differences = []
        torch.set_grad_enabled(False)

    def start_run(self, images, weights, options):
        folder = self.scratch / "images"
        for old in (folder, self.run):
            shutil.rmtree(old, ignore_errors=True)
        folder.mkdir()
        for index, image in enumerate(images):
            image.save(folder / f"{index}.png")
        manifest = self.scratch / "peer.toml"
        manifest.write_text(f"""
            data.main.path = "images"
            data.main.size = [{images[0].height}, {images[0].width}]
            data.main.channels = {len(images[0].getbands())}
            method = {{ plugin = "simclr", projector = [8] }}
            train.batch_size = 2
            [encoder]
            weights = "{weights}"
            {options}
        """)
        return self.sidelight("train", manifest, "--out", self.run, "--stop-at", "0")

    def sidelight(self, *words):
        return subprocess.run([self.program, *words], capture_output=True, text=True)

    def check_refused(self, images, weights, options, *phrases):
        done = self.start_run(images, weights, options)
        assert done.returncode == 2 and all(phrase in done.stderr for phrase in phrases), done.stderr

    def features(self, images, plugin, weights, options):
        started = self.start_run(images, weights, options)
        assert started.returncode == 0, started.stderr
        out = self.run / "features.npy"
        embedded = self.sidelight("embed", self.run, self.scratch / "images", "--out", out)
        assert embedded.returncode == 0, embedded.stderr
        assert f'plugin = "{plugin}"' in (self.run / "manifest.toml").read_text()
        return np.load(out)

    def check(self, name, images, plugin, weights, expected, options=""):
        """Relative to each image's largest expected feature."""
        got, want = self.features(images, plugin, weights, options), expected.flatten(1).numpy()
        assert got.shape == want.shape, (name, got.shape, want.shape)
        self.differences.append((np.abs(got - want).max(axis=1) / np.abs(want).max(axis=1)).max())
        print(f"{self.differences[-1]:.1e}  {name}", flush=True)

    def finish(self):
        assert self.differences and all(difference <= TOLERANCE for difference in self.differences)


def batch(images, mean, std):
    return normalize(torch.stack([to_tensor(image) for image in images]), mean, std)


def noise(height, width):
    pixels = np.random.default_rng(0).integers(0, 256, (2, height, width, 3), np.uint8)
    return [Image.fromarray(image) for image in pixels]


def shaken(network):
    """Constant starting values would hide a swap of two tensors, and small layer scales a whole block."""
    for tensor in network.state_dict().values():
        if tensor.is_floating_point():
            tensor += 0.2 * (torch.rand_like(tensor) - 0.5)
    return network.eval()
