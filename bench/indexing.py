"""Measures how the time and memory of indexing a folder grow with its files.

Makes folders of hard links to one small image, and runs `sidelight check` on each. Memory is the peak above
that of a folder of a few files. The folders are in the system's cache, so the times leave out the disk.
"""

import argparse
import os
import struct
import subprocess
import tempfile
import time
import zlib
from pathlib import Path

from sidelight_runs import PROGRAM

CLASSES = 10
FILES_IN_A_FOLDER = 10_000
FEWEST_FILES = 100
MANIFEST = """
data.main.path = "images"
encoder = { plugin = "resnet", depth = 10, width = 8 }
method = { plugin = "barlow_twins", projector = [16, 16] }
train.batch_size = 8
"""


def grey_png(side: int) -> bytes:
    def chunk(content: bytes) -> bytes:
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    pixels = chunk(b"IDAT" + zlib.compress(bytes(side * (side + 1))))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND")


def add_files(images: Path, numbers: range) -> None:
    """Each folder has an original of its own, because a file system limits the links to one file."""
    for number in numbers:
        video, frame = divmod(number, FILES_IN_A_FOLDER)
        folder = images / f"class_{video % CLASSES}" / f"video_{video:04}"
        original = folder / "frame_0000000.png"
        if frame == 0:
            folder.mkdir(parents=True)
            original.write_bytes(grey_png(32))
        else:
            os.link(original, folder / f"frame_{frame:07}.png")


def measure(program: Path, manifest: Path) -> tuple[float, int]:
    """The seconds and the peak bytes of one check."""
    start = time.perf_counter()
    with subprocess.Popen([program, "check", manifest], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit("sidelight check failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--files", type=int, nargs="+", default=[10**4, 10**5, 10**6])
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        manifest = Path(scratch) / "indexing.toml"
        manifest.write_text(MANIFEST)
        made = 0
        least_bytes = 0
        print("| Files | Seconds | Peak MiB | Bytes a file |\n|---|---|---|---|")
        for files in sorted({FEWEST_FILES, *arguments.files}):
            add_files(manifest.parent / "images", range(made, files))
            made = files
            runs = [measure(arguments.program, manifest) for _ in range(3)]
            seconds = min(seconds for seconds, _ in runs)
            peak = max(peak for _, peak in runs)
            least_bytes = least_bytes or peak
            each = f"{(peak - least_bytes) / files:.0f}" if files > FEWEST_FILES else ""
            print(f"| {files:,} | {seconds:.2f} | {peak / 2**20:.1f} | {each} |", flush=True)


if __name__ == "__main__":
    main()
