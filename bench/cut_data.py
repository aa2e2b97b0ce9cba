#!/usr/bin/env python3
"""Copies the first images of each class of CIFAR-10, CIFAR-100 and MNIST into a new folder of about 28 MB.

The copy has the layout of $SIDELIGHT_DATA, and each image stays in its split.
"""

import argparse
import gzip
import math
import os
import struct
import sys
import zlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

# The images of each class, in the training and test splits, that make this many megabytes together.
MEGABYTES = 28
CIFAR10, CIFAR100, MNIST = (550, 150), (16, 1), (600, 150)
CIFAR_PIXELS = 3 * 32 * 32
MNIST_PIXELS = 28 * 28


def first_of_each_class(labels: Iterable[int], count: int) -> list[int]:
    seen: Counter[int] = Counter()
    kept = []
    for index, label in enumerate(labels):
        seen[label] += 1
        if seen[label] <= count:
            kept.append(index)
    return kept


def split_records(file: Path, contents: bytes, size: int) -> list[bytes]:
    if not contents or len(contents) % size:
        sys.exit(f"error: {file} is cut short or in another format; each of its records takes {size} bytes")
    return [contents[start : start + size] for start in range(0, len(contents), size)]


def cut_cifar(files: list[Path], label_bytes: int, count: int) -> dict[Path, bytes]:
    """The files are one split, over which the kept images are spread again."""
    size = label_bytes + CIFAR_PIXELS
    records = [record for file in files for record in split_records(file, file.read_bytes(), size)]
    labels = (record[label_bytes - 1] for record in records)
    kept = [records[index] for index in first_of_each_class(labels, count)]
    ends = [len(kept) * index // len(files) for index in range(len(files) + 1)]
    return {file: b"".join(kept[ends[index] : ends[index + 1]]) for index, file in enumerate(files)}


def read_idx(file: Path, header_bytes: int, size: int) -> tuple[bytes, list[bytes]]:
    if file.exists():
        contents = file.read_bytes()
    else:
        file = file.with_suffix(".gz")
        try:
            contents = gzip.decompress(file.read_bytes())
        except (gzip.BadGzipFile, EOFError, zlib.error):
            sys.exit(f"error: {file} is a damaged gzip file")
    return contents[:header_bytes], split_records(file, contents[header_bytes:], size)


def cut_mnist(folder: Path, split: str, count: int) -> dict[Path, bytes]:
    labels_file, images_file = folder / f"{split}-labels-idx1-ubyte", folder / f"{split}-images-idx3-ubyte"
    labels, images = read_idx(labels_file, 8, 1), read_idx(images_file, 16, MNIST_PIXELS)
    if len(labels[1]) != len(images[1]):
        sys.exit(f"error: {images_file} has {len(images[1])} images, but there are {len(labels[1])} labels")
    kept = first_of_each_class(b"".join(labels[1]), count)
    return {
        file.with_suffix(".gz"): gzip.compress(
            header[:4] + struct.pack(">I", len(kept)) + header[8:] + b"".join(records[i] for i in kept),
            mtime=0,
        )
        for file, (header, records) in ((labels_file, labels), (images_file, images))
    }


def cut_sets(source: Path, scale: float) -> dict[Path, bytes]:
    """The new contents of each file."""
    ten, hundred = source / "cifar-10-batches-bin", source / "cifar-100-binary"
    cifar10, cifar100, mnist = (
        [math.ceil(scale * count) for count in counts] for counts in (CIFAR10, CIFAR100, MNIST)
    )
    return (
        cut_cifar([ten / f"data_batch_{batch}.bin" for batch in range(1, 6)], 1, cifar10[0])
        | cut_cifar([ten / "test_batch.bin"], 1, cifar10[1])
        | cut_cifar([hundred / "train.bin"], 2, cifar100[0])
        | cut_cifar([hundred / "test.bin"], 2, cifar100[1])
        | cut_mnist(source / "mnist", "train", mnist[0])
        | cut_mnist(source / "mnist", "t10k", mnist[1])
        | {file: file.read_bytes() for folder in (ten, hundred) for file in folder.glob("*.txt")}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="which must not exist, or be empty")
    parser.add_argument("--megabytes", type=float, default=MEGABYTES)
    args = parser.parse_args()
    if not 1 <= args.megabytes < math.inf:
        parser.error("--megabytes must be at least 1")
    source = os.environ.get("SIDELIGHT_DATA")
    if not source:
        parser.error("set SIDELIGHT_DATA to the folder with CIFAR-10, CIFAR-100 and MNIST")
    if args.folder.exists() and not (args.folder.is_dir() and not any(args.folder.iterdir())):
        parser.error(f"{args.folder} exists and is not an empty folder; choose another")

    try:
        files = cut_sets(Path(source), args.megabytes / MEGABYTES)
    except OSError as error:
        sys.exit(f"error: cannot read {error.filename}: {error.strerror}; `sidelight data get` fetches a set")
    try:
        for file, contents in files.items():
            copy = args.folder / file.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(contents)
    except OSError as error:
        sys.exit(f"error: cannot write in {args.folder}: {error.strerror}")
    print(f"Wrote {sum(map(len, files.values())) / 1e6:.1f} MB to {args.folder}")


if __name__ == "__main__":
    main()
