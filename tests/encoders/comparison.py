"""Takes weights through `train --stop-at 0` and `embed`, and compares the features with a peer's."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import torch
from torchvision.transforms.functional import normalize, to_tensor

TOLERANCE = 1e-4


class Comparison:
    def __init__(self, program, scratch):
        self.program = program
        self.scratch = Path(scratch)
        self.run = self.scratch / "run"
        self.differences = []
        torch.set_grad_enabled(False)

    def features(self, images, plugin, weights, options):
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
        out = self.run / "features.npy"
        for words in (
            ["train", manifest, "--out", self.run, "--stop-at", "0"],
            ["embed", self.run, folder, "--out", out],
        ):
            done = subprocess.run([self.program, *words], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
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
