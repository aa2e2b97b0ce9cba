"""The `sidelight` command of the wheel. It stands outside the package, so that it starts without NumPy."""

import os
import signal
import sys


def main() -> None:
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "sidelight", "bin", "sidelight")
    os.execv(program, sys.argv)
