#!/usr/bin/env python3
"""PyTorch's side of one row of speed.py.

Warms up and prints a JSON line with the number of trained parameters. Then, for each line on standard input,
times the work and prints a JSON line with images a second and the host's peak memory.
It is idle in between.
"""

import argparse
import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sidelight_runs import KNN_CLASSES, KNN_WIDTH, memory_mib
from torch import Tensor
from torch.nn import functional

MODES = ("eager", "compiled", "cuda-graphs")


def compiled(function: Callable[..., Any], mode: str) -> Callable[..., Tensor]:
    if mode == "eager":
        return function
    options = "reduce-overhead" if mode == "cuda-graphs" else None
    return torch.compile(function, fullgraph=True, dynamic=False, mode=options)


class Training:
    def __init__(self, args: argparse.Namespace) -> None:
        # Here, so that torchvision does not count towards the kNN row's memory.
        from torch_loading import RECIPES, make_loader
        from torch_methods import METHODS

        self.device = torch.device(args.device)
        self.is_bf16 = args.precision == "bf16"
        self.uses_graphs = args.mode == "cuda-graphs"
        self.images = args.batch * args.steps
        self.method = METHODS[args.row](lambda function: compiled(function, args.mode))
        self.method.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimiser = self.method.make_optimiser()
        self.parameters = sum(tensor.numel() for tensor in self.method.parameters() if tensor.requires_grad)

        is_gpu = self.device.type == "cuda"
        ready = self.place(torch.randn(shape) for shape in self.method.view_shapes(args.batch))
        # A GPU first tunes its convolutions and records its graphs.
        self.train([ready] * (10 if is_gpu else 1))
        self.batches: Iterable[list[Tensor]] = [ready] * args.steps
        if args.row in RECIPES:
            self.batches = make_loader(args.row, args.batch, args.steps, args.threads, pins=is_gpu)
            # Starts the workers, and lets them finish what they fetch ahead.
            self.train([next(iter(self.batches))])
            time.sleep(1)

    def place(self, views: Iterable[Tensor]) -> list[Tensor]:
        moved = (view.to(self.device, non_blocking=True) for view in views)
        return [view.contiguous(memory_format=torch.channels_last) for view in moved]

    def train(self, batches: Iterable[list[Tensor]]) -> None:
        for views in batches:
            if self.uses_graphs:
                torch.compiler.cudagraph_mark_step_begin()  # type: ignore[no-untyped-call]
            with torch.autocast(self.device.type, torch.bfloat16, enabled=self.is_bf16):
                loss = self.method(self.place(views))
            loss.backward()
            self.method.update(self.optimiser)
            self.method.zero_grad()
        # Reading the loss also waits for a GPU.
        if not math.isfinite(loss.item()):
            sys.exit("PyTorch's loss is not finite")

    def run(self) -> None:
        self.train(self.batches)


def vote(queries: Tensor, bank: Tensor, labels: Tensor, scratch: Tensor) -> Tensor:
    torch.mm(functional.normalize(queries), bank.T, out=scratch)
    similarities, nearest = scratch.topk(200, sorted=False)
    scores = queries.new_zeros(len(queries), KNN_CLASSES)
    return scores.scatter_add_(1, labels[nearest], (similarities / 0.5).exp()).argmax(1)


class Knn:
    """Reads the features that speed.py wrote, and writes its predictions beside them."""

    CHUNK = 500
    parameters = 0

    def __init__(self, args: argparse.Namespace) -> None:
        self.folder: Path = args.folder
        self.bank, self.queries = (
            torch.from_numpy(np.fromfile(self.folder / name, np.float32)).view(-1, KNN_WIDTH).to(args.device)
            for name in ("bank.f32", "queries.f32")
        )
        self.labels = torch.from_numpy(np.fromfile(self.folder / "labels.i64", np.int64)).to(args.device)
        self.images = len(self.queries)
        self.vote = compiled(vote, args.mode)
        self.predict(self.queries[: self.CHUNK])

    def predict(self, queries: Tensor) -> Tensor:
        bank = functional.normalize(self.bank)
        # One buffer for all chunks is much faster than a fresh one for each.
        scratch = bank.new_empty(self.CHUNK, len(bank))
        votes = [
            self.vote(chunk, bank, self.labels, scratch).cpu() for chunk in torch.split(queries, self.CHUNK)
        ]
        return torch.cat(votes)

    def run(self) -> None:
        self.predict(self.queries).numpy().tofile(self.folder / "torch.i64")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row")
    parser.add_argument("--mode", choices=MODES, default="eager")
    parser.add_argument("--precision", choices=("f32", "bf16"), default="f32")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--steps", type=int, default=1)
    parser.add_argument("--folder", type=Path, help="of the kNN row's features")
    args = parser.parse_args()

    # A pool of compiler processes would still be starting up while another side is timed.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
    torch.manual_seed(0)
    torch.set_num_threads(args.threads)
    torch.backends.cudnn.benchmark = True
    # Sidelight's float32 is true float32.
    torch.backends.cudnn.allow_tf32 = args.precision != "f32"

    work = Knn(args) if args.row == "knn" else Training(args)
    if args.device == "cpu":
        # Forgets the peak so far, which may be the compiler's.
        Path("/proc/self/clear_refs").write_text("5")
    print(json.dumps({"parameters": work.parameters}), flush=True)
    for _ in sys.stdin:
        began = time.perf_counter()
        work.run()
        rate = work.images / (time.perf_counter() - began)
        print(json.dumps({"images_per_s": rate, "peak_mib": memory_mib("self", "VmHWM")}), flush=True)


if __name__ == "__main__":
    main()
