"""Writes noise in the layouts of CIFAR-10, CIFAR-100 and MNIST: FOLDER."""

import random
import struct
import sys
from pathlib import Path

IMAGES = 300


def write(file: Path, contents: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(contents)


def main(folder: Path) -> None:
    noise = random.Random(0).randbytes
    for name in [*(f"data_batch_{batch}" for batch in range(1, 6)), "test_batch"]:
        records = (bytes([index % 10]) + noise(3 * 32 * 32) for index in range(IMAGES))
        write(folder / "cifar-10-batches-bin" / f"{name}.bin", b"".join(records))
    for name in ("train", "test"):
        records = (bytes([0, index % 100]) + noise(3 * 32 * 32) for index in range(IMAGES))
        write(folder / "cifar-100-binary" / f"{name}.bin", b"".join(records))
    for name in ("train", "t10k"):
        labels, images = bytes(index % 10 for index in range(IMAGES)), noise(IMAGES * 28 * 28)
        write(folder / "mnist" / f"{name}-labels-idx1-ubyte", struct.pack(">2I", 2049, IMAGES) + labels)
        write(
            folder / "mnist" / f"{name}-images-idx3-ubyte", struct.pack(">4I", 2051, IMAGES, 28, 28) + images
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
