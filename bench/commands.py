"""Runs Sidelight's commands on one device, and reads their figures."""

import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpu_memory import GpuMemoryRise
from sidelight_runs import set_options

Settings = dict[str, object]


def last_match(pattern: str, text: str) -> tuple[str, ...]:
    matches = list(re.finditer(pattern, text))
    if not matches:
        sys.exit(f"found no '{pattern}' in:\n{text}")
    return matches[-1].groups()


class Summary:
    """What `sidelight check` says about a manifest. Without the data, it has no counts and no epochs."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.parameters = int(last_match(r"parameters +(\d+)", text)[0])
        self.batch = sum(map(int, last_match(r"(\d+) main and (\d+) side rows", text)))
        (self.precision,) = last_match(r"planned on \w+ in (\w+)", text)
        self.images = {name: int(count) for name, count in re.findall(r"data\.(\w+) +(\d+) images", text)}

    def epochs_and_their_steps(self) -> tuple[int, int]:
        epochs, steps = last_match(r"\((\d+) epochs? of (\d+)\)", self.text)
        return int(epochs), int(steps)


@dataclass
class Commands:
    program: Path
    device: str
    threads: int
    # Whether what they print is passed on as it comes.
    echoes: bool = False

    @property
    def is_gpu(self) -> bool:
        return self.device == "cuda"

    def words(self, name: str, subject: Path | None, settings: Settings, *options: object) -> list[str]:
        words = [self.program, name, *([subject] if subject else []), *options, *set_options(settings)]
        return [*map(str, words), "--device", self.device, "--threads", str(self.threads)]

    def run(self, command: list[str]) -> tuple[str, float]:
        """What the command printed, and its peak memory on the device in MiB."""
        output = ""
        with GpuMemoryRise() if self.is_gpu else nullcontext() as on_gpu:
            process = subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
            )
            for line in process.stdout or ():
                output += line
                if self.echoes:
                    print(line, end="", file=sys.stderr, flush=True)
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            failure = f"{' '.join(command)} ended with status {os.waitstatus_to_exitcode(status)}"
            sys.exit(failure if self.echoes else f"{failure}:\n{output}")
        return output, on_gpu.mib if on_gpu else usage.ru_maxrss / 1024

    def check(self, manifest: Path, settings: Settings) -> Summary:
        return Summary(self.run(self.words("check", manifest, settings))[0])

    def bench(self, manifest: Path | None, settings: Settings, *options: object) -> tuple[Any, float]:
        """The contents of its JSON file, and its peak memory."""
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch) / "bench.json"
            _, peak_mib = self.run(self.words("bench", manifest, settings, *options, "--out", file))
            return json.loads(file.read_text()), peak_mib
