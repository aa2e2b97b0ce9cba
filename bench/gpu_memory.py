"""Measures how much GPU memory other processes take, through the NVIDIA driver's management library."""

import ctypes
import math
import threading
from functools import cache

POLL_SECONDS = 0.02


class MemoryInfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_ulonglong) for name in ("total", "free", "used")]


@cache
def management_library() -> ctypes.CDLL | None:
    try:
        library = ctypes.CDLL("libnvidia-ml.so.1")
    except OSError:
        return None
    return library if library.nvmlInit_v2() == 0 else None


def used_mib() -> float:
    """On all GPUs together, since a container hides which process holds what. NaN if it is unknown."""
    library, count = management_library(), ctypes.c_uint()
    if not library or library.nvmlDeviceGetCount_v2(ctypes.byref(count)) != 0:
        return math.nan
    used = []
    for index in range(count.value):
        gpu, memory = ctypes.c_void_p(), MemoryInfo()
        # A scheduler may deny access to the GPUs of other jobs.
        if (
            library.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(gpu)) == 0
            and library.nvmlDeviceGetMemoryInfo(gpu, ctypes.byref(memory)) == 0
        ):
            used.append(memory.used / 2**20)
    return sum(used) if used else math.nan


class GpuMemoryRise:
    """After a `with` block, `mib` is the most by which the memory in use rose during it."""

    def __enter__(self) -> "GpuMemoryRise":
        self.before = used_mib()
        self.mib = math.nan
        self.is_over = threading.Event()
        self.watcher = threading.Thread(target=self.watch)
        self.watcher.start()
        return self

    def watch(self) -> None:
        most = self.before
        while not self.is_over.wait(POLL_SECONDS):
            most = max(most, used_mib())
        self.mib = max(most, used_mib()) - self.before

    def __exit__(self, *_: object) -> None:
        self.is_over.set()
        self.watcher.join()
