"""Turns dicts, arrays and lists of paths into what the library takes."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._native import GivenImages, ImageSource, InputError, ManifestSource
from ._options import PathName

type Images = PathName | Iterable[PathName] | ArrayLike
type Keys = Mapping[str, Any]


def as_toml(value: object, key: str) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, str | os.PathLike):
        # JSON's strings are TOML's, but for this one character.
        text = os.fsdecode(value).encode(errors="replace").decode()
        if text != os.fsdecode(value):
            raise InputError(f"{key} is {text}, which a manifest cannot hold; rename it in UTF-8")
        return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
    if isinstance(value, bool | int | float):
        return repr(value).lower()
    if isinstance(value, Mapping):
        return "{" + ", ".join(assignments(value, key + ".")) + "}"
    if isinstance(value, list | tuple | range):
        return "[" + ", ".join(as_toml(item, key) for item in value) + "]"
    raise InputError(
        f"{key} cannot be {type(value).__name__}; give a text, a number, a bool, a list or a dict"
    )


def assignments(table: Keys, prefix: str = "") -> list[str]:
    return [
        f"{as_toml(str(key), prefix)} = {as_toml(value, f'{prefix}{key}')}" for key, value in table.items()
    ]


def overrides(keys: Keys | None) -> list[str]:
    return [f"{key}={as_toml(value, key)}" for key, value in (keys or {}).items()]


def as_texts(values: ArrayLike, key: str) -> list[str]:
    """Labels or groups. A missing value becomes the empty text."""
    column = np.asarray(values, dtype=object)
    if column.ndim == 0 or column.size != len(column) or column.size == 0:
        raise InputError(f"{key} has the shape {column.shape}; give one value for each image")
    texts = []
    for value in column.ravel().tolist():
        is_missing = value is None or not isinstance(value, str) and str(value) in ("nan", "<NA>", "NaT")
        is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
        text = (
            value.decode(errors="backslashreplace")
            if isinstance(value, bytes)
            else str(int(value) if is_whole else value)
        )
        texts.append("" if is_missing else text)
    return texts


def given_images(images: Any, key: str) -> GivenImages:
    if isinstance(images, Iterable) and not hasattr(images, "__array__"):
        images = list(images)
    try:
        pixels = np.asarray(images)
    except ValueError as reason:
        raise InputError(
            f"{key} holds images of different shapes; give them one shape, or give their files"
        ) from reason
    if pixels.ndim == 1 and all(isinstance(item, str | os.PathLike) for item in pixels):
        return GivenImages([os.path.expanduser(item) for item in pixels])
    if pixels.dtype.kind not in "uif" or pixels.itemsize > 8 or pixels.ndim < 2:
        raise InputError(
            f"{key} is an array of {pixels.dtype} {pixels.shape}; give numbers as [N, H, W, C], or paths"
        )
    return GivenImages(np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("=")), pixels.dtype.kind)


def image_source(images: Images, keys: Keys | None) -> ImageSource:
    if isinstance(images, str | os.PathLike):
        return ImageSource(os.path.expanduser(images), overrides(keys), None)
    return ImageSource("", overrides(keys), given_images(images, "images"))


def take_images(table: dict[str, Any], key: str) -> GivenImages:
    """Removes the keys that hold data from a set's table."""
    for other in table.keys() & {"path", "dataset"}:
        raise InputError(f"{key}.{other} cannot stand beside images from memory; keep one of the two")
    given = given_images(table.pop("images"), f"{key}.images")
    for name in table.keys() & {"labels", "groups"}:
        if (values := table.pop(name)) is not None:
            setattr(given, name, as_texts(values, f"{key}.{name}"))
    return given


def manifest_source(manifest: PathName | Keys, keys: Keys | None) -> ManifestSource:
    if isinstance(manifest, str | os.PathLike):
        return ManifestSource(os.path.expanduser(manifest), overrides(keys), "", {})
    if not isinstance(manifest, Mapping):
        raise InputError(f"a manifest cannot be {type(manifest).__name__}; give a path or a dict")
    images = {}
    if isinstance(manifest.get("data"), Mapping):
        sets = dict(manifest["data"])
        for name, table in sets.items():
            # One path there is the folder of a table's images.
            if isinstance(table, Mapping) and not isinstance(table.get("images", ""), str | os.PathLike):
                sets[name] = dict(table)
                images[name] = take_images(sets[name], f"data.{name}")
        manifest = {**manifest, "data": sets}
    return ManifestSource("", overrides(keys), "\n".join(assignments(manifest)), images)
