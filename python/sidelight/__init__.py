"""Self-supervised learning on images, with side information."""

from ._encoder import Encoder
from ._native import Diverged, Error, InputError, Interrupted
from ._native import version as __version__
from ._options import Options
from ._run import Run, ScoreRow, fit, train

__all__ = [
    "Diverged",
    "Encoder",
    "Error",
    "InputError",
    "Interrupted",
    "Options",
    "Run",
    "ScoreRow",
    "__version__",
    "fit",
    "train",
]
