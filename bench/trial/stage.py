"""A stage's clock and its JSON file."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from commands import Commands

from trial.isolation import run_isolated, write_json

# For Python's start, the last write, and removing the runs.
RESERVED_SECONDS = 2
OUTPUT_KEPT = 4000


class Stage:
    def __init__(self, number: int, seconds: int, commands: Commands, file: Path, scratch: Path) -> None:
        self.began = time.monotonic()
        self.seconds, self.commands, self.file, self.scratch = seconds, commands, file, scratch
        self.parts: list[dict[str, Any]] = []
        self.record: dict[str, Any] = {
            "format": 1,
            "stage": number,
            "status": "running",
            "device": commands.device,
            "threads": commands.threads,
            "limit_seconds": seconds,
            "seconds": 0,
            "summary": {},
            "parts": self.parts,
        }
        self.summary: dict[str, Any] = self.record["summary"]
        self.save()

    def seconds_left(self) -> float:
        return self.began + self.seconds - RESERVED_SECONDS - time.monotonic()

    def save(self) -> None:
        self.record["seconds"] = round(time.monotonic() - self.began, 1)
        write_json(self.file, self.record)

    def skip(self, name: str, reason: str) -> None:
        self.parts.append({"name": name, "status": "not run", "message": reason})
        print(f"{name}: not run, {reason}", flush=True)
        self.save()

    def run(self, name: str, seconds: float, work: Callable[[], Any], progress: Path | None = None) -> Any:
        """The work's result, or None unless it succeeds in time. `progress` has its result so far as JSON."""
        if self.seconds_left() < 1:
            return self.skip(name, "no time was left")
        began = time.monotonic()
        log = self.scratch / f"part-{len(self.parts)}.log"
        part: dict[str, Any] = {"name": name, "status": "running"}
        self.parts.append(part)
        self.save()

        def copy_progress() -> None:
            with suppress(FileNotFoundError, ValueError):
                if progress and (so_far := json.loads(progress.read_bytes())) != part.get("result"):
                    part["result"] = so_far
                    self.save()

        try:
            allowed = min(seconds, self.seconds_left())
            part |= run_isolated(work, allowed, log, copy_progress)
            # Cut off by the stage's end, well before its own limit, it need not have hung.
            if part["status"] == "timed out" and allowed < seconds - 1:
                part["status"] = "cut short"
        except KeyboardInterrupt:
            part["status"] = "interrupted"
            raise
        finally:
            copy_progress()
            part["seconds"] = round(time.monotonic() - began, 1)
            # Also after a success, since a warning may tell of a fallback.
            part["output"] = log.read_bytes()[-OUTPUT_KEPT:].decode(errors="replace")
            self.save()
        print(f"{name}: {part['status']}, {part['seconds']} s", flush=True)
        if part["status"] != "ok":
            print(f"{part['output'][-OUTPUT_KEPT // 4 :]}{part['message']}\n", flush=True)
            return None
        return part["result"]

    def finish(self, is_interrupted: bool = False) -> None:
        statuses = {part["status"] for part in self.parts}
        if is_interrupted:
            self.record["status"] = "interrupted"
        elif statuses & {"failed", "timed out"}:
            self.record["status"] = "failed"
        else:
            self.record["status"] = "incomplete" if statuses & {"not run", "cut short"} else "ok"
        self.save()
        print(f"{self.file}: {self.record['status']}, {self.record['seconds']} s of {self.seconds}")
