import os
from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._inputs import Images, Keys, image_source, overrides
from ._options import Call, Options, PathName


class Encoder:
    """An encoder that is loaded once, for any number of calls.

    `weights` is a model on the Hugging Face hub, a file or folder of weights, or a run's folder.
    For pretrained weights, `set` changes keys, as in `{"data.main.size": 448}`.
    """

    def __init__(self, weights: PathName, *, set: Keys | None = None, **options: Unpack[Options]) -> None:
        self._options = options
        self._native = _native.Encoder.named(Call(options), os.path.expanduser(weights), overrides(set))

    def embed(self, images: Images, *, set: Keys | None = None) -> NDArray[np.float32]:
        """Features as [N, width], with NaN for an image that cannot be read.

        `images` is a path, a list of paths or an array [N, H, W, C]. `set` has keys that describe them, as in
        `{"data.images.axes": "NCHW"}`.
        """
        return self._native.embed(Call(self._options), image_source(images, set))

    def names(self, images: Images, *, set: Keys | None = None) -> list[str]:
        """What each row of `embed` stands for, such as a file's path inside the folder."""
        return [
            os.fsdecode(name) for name in self._native.names(Call(self._options), image_source(images, set))
        ]
