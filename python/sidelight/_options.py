"""Where a call computes, and where its notes and progress go."""

import html
import operator
import os
import sys
import time
from collections.abc import Callable, Sequence
from threading import Event
from typing import Any, TypedDict

type PathName = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The keyword arguments that `train`, `Run` and `Encoder` all take."""

    device: str
    """One of "auto", "cpu", "cuda" and "reference"."""
    threads: int
    """By default, all the cores that the process may use."""
    precision: str
    """Either "f32", or "bf16" for faster and less exact features. Training follows `train.precision`."""
    plugins: PathName | Sequence[PathName]
    """Folders of plugins, beside the shipped ones and those in $SIDELIGHT_PLUGINS."""
    log: Callable[[str], object] | None
    """Gets each note and warning. By default they go to standard error; None drops them."""
    progress: Callable[[str, float, bool], object] | None
    """Gets a text, the share that is done, and whether this is the last call. None shows nothing."""
    stop: Event
    """Once it is set, training saves and returns an unfinished run, and other work raises Interrupted."""


class Call:
    """Options with their defaults filled in, for one call into the library."""

    def __init__(self, options: Options) -> None:
        for name in options.keys() - Options.__annotations__.keys():
            raise TypeError(
                f"there is no option '{name}'; the options are {', '.join(Options.__annotations__)}"
            )
        plugins = options.get("plugins", [])
        self.device = str(options.get("device", "auto"))
        self.precision = str(options.get("precision", "f32"))
        self.threads = operator.index(options["threads"]) if "threads" in options else None
        self.plugins = [
            os.path.expanduser(folder)
            for folder in ([plugins] if isinstance(plugins, str | os.PathLike) else plugins)
        ]
        self.log = options.get("log", print_note) or ignore
        self.progress = options.get("progress", ProgressDisplay()) or ignore
        self.stop = options.get("stop") or Event()


def ignore(*_: object) -> None:
    pass


def print_note(line: str) -> None:
    print("\r\033[K" * sys.stderr.isatty() + line, file=sys.stderr, flush=True)


class ProgressDisplay:
    """A bar in a notebook, one changing line on a terminal, and otherwise a line every ten seconds."""

    def __init__(self) -> None:
        self.notebook_output: Any = None
        self.printed_at = -float("inf")

    def __call__(self, text: str, share_done: float, is_last: bool) -> None:
        ipython = sys.modules.get("IPython")
        if ipython and hasattr(ipython.get_ipython(), "kernel"):
            bar = {
                "text/html": f'<progress value="{share_done:.3f}"></progress> {html.escape(text)}',
                "text/plain": text,
            }
            if self.notebook_output is None:
                self.notebook_output = ipython.display.display(bar, raw=True, display_id=True)
            else:
                self.notebook_output.update(bar, raw=True)
        elif sys.stderr.isatty():
            print(f"\r\033[K{text}", end="\n" * is_last, file=sys.stderr, flush=True)
        elif is_last or time.monotonic() - self.printed_at >= 10:
            self.printed_at = time.monotonic()
            print_note(text)
