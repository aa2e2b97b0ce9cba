"""The library as a guest in someone else's process."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import sidelight
import tiny

LONG = {"epochs": 150}


def test_ctrl_c_pauses_a_run_that_then_resumes_to_the_same_bits(tmp_path):
    def interrupt_once_it_trains():
        log = tmp_path / "paused/metrics.jsonl"
        while not log.exists() or log.stat().st_size == 0:
            time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGINT)

    # That thread can only run if training has released the GIL.
    threading.Thread(target=interrupt_once_it_trains, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        sidelight.train(tiny.manifest(**LONG), out=tmp_path / "paused", progress=None)
    paused = sidelight.Run(tmp_path / "paused")
    assert not paused.is_finished
    with pytest.raises(sidelight.InputError, match="unfinished"):
        paused.table()

    notes = []
    sidelight.train(tiny.manifest(**LONG), out=tmp_path / "paused", log=notes.append)
    assert any(note.startswith("Resuming") for note in notes) and paused.is_finished
    assert tiny.weights(paused) == tiny.weights(
        sidelight.train(tiny.manifest(**LONG), out=tmp_path / "whole")
    )


def test_two_runs_in_two_threads_keep_their_own_logs_stops_and_bits(tmp_path):
    stop = threading.Event()
    notes = {"first": [], "second": [], "stopped": []}

    def train(name, seed, **options):
        return sidelight.train(tiny.manifest(seed, **LONG), out=tmp_path / name, threads=seed + 1, **options)

    with ThreadPoolExecutor() as pool:
        stopped = pool.submit(
            train, "stopped", 0, log=notes["stopped"].append, stop=stop, progress=lambda *_: stop.set()
        )
        runs = [
            pool.submit(train, name, seed, log=notes[name].append)
            for seed, name in enumerate(["first", "second"])
        ]
    assert not stopped.result().is_finished
    for seed, run in enumerate(runs):
        assert tiny.weights(run.result()) == tiny.weights(train(f"alone {seed}", seed))
    for name, lines in notes.items():
        assert [line.split()[1] for line in lines if line.startswith("Training ")] == [str(tmp_path / name)]


def test_one_encoder_serves_several_threads(run):
    encoder = run.encoder()
    batches = [tiny.images(count, count)[0] for count in range(1, 25)]
    with ThreadPoolExecutor(4) as pool:
        for features, pixels in zip(pool.map(encoder.embed, batches), batches, strict=True):
            assert np.array_equal(features, run.embed(pixels))


def test_an_exception_in_a_callback_pauses_the_run_and_is_raised(tmp_path):
    with pytest.raises(ZeroDivisionError):
        sidelight.train(tiny.manifest(**LONG), out=tmp_path, progress=lambda *_: 1 / 0)
    assert not sidelight.Run(tmp_path).is_finished


def test_the_library_itself_prints_nothing_and_leaves_the_checks_unloaded(tmp_path, capfd):
    shares = []
    sidelight.train(
        tiny.manifest(),
        out=tmp_path,
        log=None,
        progress=lambda _, *share_and_end: shares.append(share_and_end),
    )
    assert capfd.readouterr() == ("", "")
    assert shares[0] == (1 / 9, False) and shares[-1] == (1, True)
    libraries = Path("/proc/self/maps").read_text()
    assert "libsidelight.so" in libraries and "verify.so" not in libraries


BESIDE_TORCH = """
import os, sys, {}, {}, tiny
torch.set_num_threads(1)
variables = os.popen("env").read()
layer = torch.nn.Conv2d(3, 4, 3)
before = layer(torch.ones(2, 3, 8, 8))
sidelight.train(tiny.manifest(), out=sys.argv[1], threads=2)
try:
    sidelight.train(tiny.manifest(), out=sys.argv[1] + " wrong", set={{"method.projector": [0]}})
    sys.exit("it was not refused")
except sidelight.InputError:
    pass
assert torch.equal(layer(torch.ones(2, 3, 8, 8)), before) and torch.get_num_threads() == 1
assert os.popen("env").read() == variables and torch.tensor(1e-40) * 1.5 > 0
"""


@pytest.mark.parametrize("order", [("torch", "sidelight"), ("sidelight", "torch")])
def test_it_works_beside_pytorch(order, tmp_path):
    subprocess.run(
        [sys.executable, "-B", "-c", BESIDE_TORCH.format(*order), tmp_path / "beside"],
        cwd=Path(__file__).parent,
        check=True,
    )
    alone = sidelight.train(tiny.manifest(), out=tmp_path / "alone", threads=2)
    assert tiny.weights(sidelight.Run(tmp_path / "beside")) == tiny.weights(alone)


def test_the_wheel_uses_its_own_libraries():
    package = Path(sidelight.__file__).parent
    for binary in [
        "bin/sidelight",
        "_native.abi3.so",
        "lib/sidelight/backends/cpu.so",
        "lib/sidelight/export/onnx.so",
    ]:
        listing = subprocess.run(
            ["ldd", package / binary], env={"PATH": os.defpath}, check=True, stdout=subprocess.PIPE, text=True
        ).stdout
        found = dict(line.split()[0:3:2] for line in listing.splitlines() if "=>" in line)
        outside = {name.split(".so")[0] for name, file in found.items() if not file.startswith(str(package))}
        assert outside <= {"libc", "libm", "libdl", "librt", "libpthread", "libresolv", "libutil", "libgcc_s"}
    assert sidelight.__version__ in tiny.command("--version")
