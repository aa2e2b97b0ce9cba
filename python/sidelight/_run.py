import html
import json
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._encoder import Encoder
from ._inputs import Images, Keys, image_source, manifest_source, overrides, take_images
from ._options import Call, Options, PathName


class ScoreRow(TypedDict):
    evaluation: str
    classifier: str
    metric: str
    value: float
    low: float
    high: float


def score_rows(evaluation: str, scores: dict[str, Any], prefix: str = "") -> Iterator[ScoreRow]:
    for name, fields in scores.items():
        if name in ("untrained", "plain", "lens"):
            yield from score_rows(evaluation, fields, f"{name}.")
        elif isinstance(fields, dict) and name != "details":
            for metric, value in fields.items():
                if isinstance(value, float):
                    ends = fields.get("interval", {}).get(metric, [None, None])
                    low, high = (math.nan if end is None else end for end in ends)
                    yield ScoreRow(
                        evaluation=evaluation,
                        classifier=prefix + name,
                        metric=metric,
                        value=value,
                        low=low,
                        high=high,
                    )


class Run:
    """A run's folder. Each call reads what the folder holds at that time."""

    def __init__(self, folder: PathName, **options: Unpack[Options]) -> None:
        Call(options)  # Refuses a misspelt option now.
        self.folder = Path(folder).expanduser().absolute()
        self._options = options
        self._native = _native.Run(self.folder)
        self._native.need_run()

    @property
    def is_finished(self) -> bool:
        return self._native.is_finished()

    @property
    def results(self) -> dict[str, Any]:
        """results.json."""
        results: dict[str, Any] = json.loads(self._native.results_json())
        return results

    def table(self) -> list[ScoreRow]:
        """A row for each score, for `pandas.DataFrame`. `low` and `high` are its 95% interval, or NaN."""
        return [row for name, scores in self.results["eval"].items() for row in score_rows(name, scores)]

    @property
    def classes(self) -> list[str]:
        """The columns of `predict`."""
        return self.classes_of("")

    def classes_of(self, classifier: str) -> list[str]:
        """The same for the classifier of that evaluation."""
        return self._native.classes(classifier)

    def encoder(self) -> Encoder:
        """The run's encoder, loaded once for many calls."""
        return Encoder(self.folder, **self._options)

    def embed(self, images: Images, *, set: Keys | None = None) -> NDArray[np.float32]:
        """As `Encoder.embed`."""
        return self.encoder().embed(images, set=set)

    def names(self, images: Images, *, set: Keys | None = None) -> list[str]:
        """As `Encoder.names`."""
        return self.encoder().names(images, set=set)

    def predict(
        self, images: Images, *, classifier: str = "", set: Keys | None = None
    ) -> NDArray[np.float32]:
        """Probabilities as [N, classes], or a regression's [N, 1]. `classifier` names an evaluation."""
        return self._with_classifier(classifier).predict(Call(self._options), image_source(images, set))

    def unlike_side(self, images: Images, *, set: Keys | None = None) -> NDArray[np.float32]:
        """An anomaly score for each image, which is higher the less it is like the side images."""
        return self.encoder()._native.unlike_side(Call(self._options), image_source(images, set))[:, 0]

    def explain(
        self, images: Images, class_name: str | None = None, *, classifier: str = "", set: Keys | None = None
    ) -> list[NDArray[np.float32]]:
        """A map for each image at its own size: the lens's heat, or the evidence for that class."""
        encoder = self.encoder()._native if class_name is None else self._with_classifier(classifier)
        return encoder.explain(Call(self._options), image_source(images, set), class_name)

    def outlines(
        self, images: Images, *, classifier: str = "", set: Keys | None = None
    ) -> list[NDArray[np.bool_]]:
        """A mask for each image, from an evaluation with `outlines`."""
        return [logits > 0 for logits in self.explain(images, "outline", classifier=classifier, set=set)]

    def suggest(self, images: Images, count: int, *, seed: int = 0, set: Keys | None = None) -> list[int]:
        """The indices of the images to label next."""
        return self.encoder()._native.suggest(Call(self._options), image_source(images, set), count, seed)

    def _with_classifier(self, classifier: str) -> _native.Encoder:
        return _native.Encoder.with_classifier(Call(self._options), self._native, classifier)

    def export(self, out: PathName, *, classifier: str = "") -> None:
        """Writes the encoder as .safetensors or .onnx, with that evaluation's classifier if one is named."""
        _native.export(Call(self._options), self._native, classifier, Path(out).expanduser())

    def __repr__(self) -> str:
        title = f"Run({str(self.folder)!r})"
        return f"{title}\n{self._native.summary().text()}" if self.is_finished else f"{title}, unfinished"

    def _repr_html_(self) -> str | None:
        if not self.is_finished:
            return None
        summary = self._native.summary()
        verdicts = [
            f"<p><b>{html.escape(one.headline)}.</b> {html.escape(one.detail)}</p>"
            for one in summary.verdicts
        ]
        return "".join(verdicts) + f"<pre>{html.escape(summary.table)}</pre>"


def fit(
    images: Images,
    *,
    out: PathName,
    side: Images | None = None,
    labels: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    weights: PathName = _native.usual_weights,
    set: Keys | None = None,
    **options: Unpack[Options],
) -> Run:
    """A frozen encoder, the lens and a classifier, with no manifest.

    `images` is a folder of classes or a table, or an array or list of paths with `labels` and `groups`.
    """
    if not isinstance(images, str | os.PathLike):
        main = _native.ImageSource(
            "", [], take_images({"images": images, "labels": labels, "groups": groups}, "data.main")
        )
    elif labels is None and groups is None:
        main = image_source(images, None)
    else:
        raise _native.InputError(
            "labels and groups are for an array or a list of paths; a folder or table has its own"
        )
    nuisance = image_source("" if side is None else side, None)
    _native.fit(
        Call(options), main, nuisance, os.path.expanduser(weights), overrides(set), Path(out).expanduser()
    )
    options.pop("stop", None)
    return Run(out, **options)


def train(
    manifest: PathName | Keys,
    out: PathName,
    *,
    set: Keys | None = None,
    stop_at: int | None = None,
    **options: Unpack[Options],
) -> Run:
    """Trains, then evaluates. The same call resumes a run that Ctrl-C, `stop` or `stop_at` has paused.

    `manifest` is a TOML file, or a dict as that would parse. In a dict, a set's `images` may be an array
    [N, H, W, C] or a list of paths, with `labels` and `groups` beside it. `set` overrides keys.
    """
    _native.train(Call(options), manifest_source(manifest, set), Path(out).expanduser(), stop_at)
    # It is for this call alone: once set, it would stop each `embed` too.
    options.pop("stop", None)
    return Run(out, **options)
