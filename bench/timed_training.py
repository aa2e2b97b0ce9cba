"""Times the steps of `sidelight train` on noise, by when its log grows."""

import os
import random
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Timing:
    # The mean, without the first step.
    step_seconds: float
    # Of the largest process.
    peak_mib: float


def write_noise(file: Path, images: int, size: int) -> None:
    """A NumPy file of 8-bit colour images."""
    header = f"{{'descr': '|u1', 'fortran_order': False, 'shape': ({images}, {size}, {size}, 3), }}"
    pixels = random.Random(file.name).randbytes(images * size * size * 3)
    file.write_bytes(b"\x93NUMPY\x01\x00\x76\x00" + header.ljust(117).encode() + b"\n" + pixels)


def time_training(command: list[str], run: Path, steps: int) -> Timing:
    """The command must train into `run`, from the start."""
    process = subprocess.Popen([*command, "--stop-at", str(steps)], stdout=subprocess.DEVNULL)
    log = run / "metrics.jsonl"
    finished: list[float] = []
    while True:
        ended, status, usage = os.wait4(process.pid, os.WNOHANG)
        lines = log.read_bytes().count(b"\n") if log.exists() else 0
        finished += [time.perf_counter()] * (lines - len(finished))
        if ended:
            break
        time.sleep(0.02)
    if status != 0:
        sys.exit(f"{' '.join(command)} failed")
    return Timing((finished[-1] - finished[0]) / (steps - 1), usage.ru_maxrss / 1024)
