"""Runs a function in a process group of its own, so that no hang or crash reaches its caller."""

import json
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

POLL_SECONDS = 0.05


class Failure(Exception):
    """Work has failed, but has figures all the same."""

    def __init__(self, message: str, result: Any) -> None:
        super().__init__(message)
        self.result = result


def write_json(file: Path, value: object) -> None:
    """A reader finds either the old contents or the new."""
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    draft.write_text(json.dumps(value, indent=1) + "\n")
    draft.replace(file)


def work_and_exit(work: Callable[[], Any], log: Path, outcome: Path) -> NoReturn:
    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        output = os.open(log, os.O_WRONLY | os.O_APPEND)
        os.dup2(output, 1)
        os.dup2(output, 2)
        try:
            found = {"status": "ok", "result": work()}
        except Failure as failure:
            found = {"status": "failed", "message": str(failure), "result": failure.result}
        except SystemExit as stop:
            found = {"status": "failed", "message": str(stop)}
        except Exception as error:
            traceback.print_exc()
            found = {"status": "failed", "message": repr(error)}
        sys.stdout.flush()
        sys.stderr.flush()
        write_json(outcome, found)
    finally:
        os._exit(0)


def run_isolated(
    work: Callable[[], Any], seconds: float, log: Path, while_waiting: Callable[[], None]
) -> dict[str, Any]:
    """Gives `status`, and a `result` or a `message` or both. All that the work prints goes to the log."""
    deadline = time.monotonic() + seconds
    outcome = log.with_suffix(".json")
    log.touch()
    child = os.fork()
    if child == 0:
        work_and_exit(work, log, outcome)
    try:
        while not os.waitpid(child, os.WNOHANG)[0]:
            if time.monotonic() >= deadline:
                return {"status": "timed out", "message": f"it was killed after {seconds:.0f} s"}
            while_waiting()
            time.sleep(POLL_SECONDS)
    finally:
        # Without waiting, because a process that is stuck in a GPU's driver may never end.
        with suppress(ProcessLookupError):
            os.killpg(child, signal.SIGKILL)
    if not outcome.exists():
        return {"status": "failed", "message": "its process died"}
    return dict(json.loads(outcome.read_text()))
