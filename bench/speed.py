#!/usr/bin/env python3
"""Times Sidelight and its peers in turn on the same work, and prints the medians and their ratios as a table.

Run it with a Python that has torchvision, with $SIDELIGHT_DATA set and nothing else running. The inference
rows also need `./run wheel`, timm, transformers, onnxscript, onnxruntime and openvino.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from array import array
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from commands import Commands, Settings, last_match
from gpu_memory import GpuMemoryRise, used_mib
from sidelight_runs import PROGRAM, ROOT, WORKLOADS, find_nvidia_libraries

BENCH = ROOT / "bench"
# After the first round, a PyTorch mode below this share of the best one's rate is not timed again.
CLEARLY_SLOWER = 0.85
# Rounding can swap the last neighbour, and with it a close vote.
MOST_DIFFERING_LABELS = 5
# As a share of their norm. Pillow resizes a little differently, and bf16 rounds on both sides.
MOST_FEATURE_GAP = 0.15


@dataclass
class Row:
    title: str
    # None for kNN.
    manifest: Path | None
    # With loading: the epochs that Sidelight trains in a round, and the steps that PyTorch does.
    loading: tuple[int, int] | None = None


ROWS = {
    "small": Row("Small recipe, with loading", WORKLOADS / "small.toml", (1, 30)),
    "resnet18": Row("CIFAR ResNet-18, Barlow Twins, batch 256", WORKLOADS / "resnet18.toml"),
    "resnet50": Row("ResNet-50 at 224 px, VICReg, batch 32", WORKLOADS / "resnet50.toml"),
    "vit": Row("ViT-S/16, MSN with side information, batch 32", WORKLOADS / "vit.toml"),
    "splicer": Row("SpliCER, 19 channels at 64 px, batch 64", WORKLOADS / "splicer.toml"),
    "knn": Row("kNN, 50,000 × 10,000 × 512", None),
    "paper": Row(
        "CIFAR ResNet-18, the paper's run, with loading",
        WORKLOADS / "paper.toml",
        (5, 200),
    ),
}


@dataclass
class InferenceRow:
    title: str
    weights: str
    batch: int


INFERENCE_ROWS = {
    f"embed-{name}-{batch}": InferenceRow(f"{title}, JPEG files to features, batch {batch}", weights, batch)
    for name, title, weights in (
        ("dinov2", "DINOv2-S", "facebook/dinov2-small"),
        ("resnet50", "ResNet-50", "timm/resnet50.a1_in1k"),
    )
    for batch in (1, 32)
}
INFERENCE_MODES = ["eager", "compiled", "onnxruntime", "openvino"]
INFERENCE_FILES = 64
DEFAULT_ROWS = {
    "cpu": [name for name in ROWS | INFERENCE_ROWS if name != "paper"],
    "cuda": ["resnet18", "paper"],
}
MODES = {"cpu": ["eager", "compiled"], "cuda": ["eager", "compiled", "cuda-graphs"]}
COLUMNS = (
    "Work",
    "Precision",
    "Images/s, Sidelight / PyTorch",
    "Faster mode",
    "Speed ratio",
    "Peak MiB, Sidelight / PyTorch",
    "Memory ratio",
)


@dataclass
class Measurement:
    images_per_s: float
    # On the device that computes. NaN if a GPU's driver does not tell.
    peak_mib: float


def commands_of(args: argparse.Namespace) -> Commands:
    return Commands(args.program, args.device, args.threads, echoes=args.verbose)


def settings_of(precision: str, args: argparse.Namespace) -> Settings:
    return {"train.precision": precision, **({"train.batch_size": args.batch} if args.batch else {})}


class Training:
    """Sidelight's side of a training row."""

    def __init__(self, row: Row, manifest: Path, precision: str, args: argparse.Namespace) -> None:
        self.row, self.manifest, self.commands = row, manifest, commands_of(args)
        self.settings = settings_of(precision, args)
        self.summary = self.commands.check(manifest, self.settings)
        self.parameters, self.batch = self.summary.parameters, self.summary.batch
        self.steps = torch_steps = args.steps
        if row.loading:
            self.steps = args.loading_steps or row.loading[0] * self.summary.epochs_and_their_steps()[1]
            torch_steps = args.loading_steps or row.loading[1]
        self.torch_options = ["--batch", str(self.batch), "--steps", str(torch_steps)]

    def measure(self) -> Measurement:
        if self.row.loading:
            with tempfile.TemporaryDirectory() as scratch:
                options = ("--out", scratch, "--stop-at", self.steps)
                output, peak_mib = self.commands.run(
                    self.commands.words("train", self.manifest, self.settings, *options)
                )
            return Measurement(float(last_match(r"(\d+) images/s", output)[0]), peak_mib)
        figures, peak_mib = self.commands.bench(
            self.manifest, self.settings, "--only-steps", "--steps", self.steps
        )
        # The mean, as PyTorch's figure is.
        seconds = figures["step_seconds"]
        return Measurement(self.batch * len(seconds) / sum(seconds), peak_mib)

    def remark(self, images_per_s: float) -> str:
        if not self.row.loading or not self.commands.is_gpu:
            return ""
        epochs, steps = self.summary.epochs_and_their_steps()
        return f"; {epochs} epochs would take {epochs * steps * self.batch / images_per_s / 60:.1f} min"


class Knn:
    """Sidelight's side of the kNN row."""

    parameters = 0

    def __init__(self, folder: Path, args: argparse.Namespace) -> None:
        self.folder, self.commands = folder, commands_of(args)
        self.command = [str(args.program.with_name("knn_bench")), str(folder), args.device, str(args.threads)]
        self.torch_options = ["--folder", str(folder)]
        # In a process of its own, because a child's peak memory starts at its parent's.
        self.commands.run([sys.executable, str(BENCH / "knn_features.py"), str(folder)])

    def measure(self) -> Measurement:
        output, peak_mib = self.commands.run(self.command)
        return Measurement(float(output), peak_mib)

    def remark(self, images_per_s: float) -> str:
        ours, theirs = (
            array("q", (self.folder / f"{side}.i64").read_bytes()) for side in ("sidelight", "torch")
        )
        differing = sum(a != b for a, b in zip(ours, theirs, strict=True))
        if differing > MOST_DIFFERING_LABELS:
            sys.exit(f"Sidelight and PyTorch predict different labels for {differing} queries")
        return f"; {differing} labels differ" if differing else ""


def sidelight_side(name: str, precision: str, folder: Path, args: argparse.Namespace) -> Training | Knn:
    """The kNN row keeps its features and predictions in the folder."""
    row = ROWS[name]
    return Training(row, row.manifest, precision, args) if row.manifest else Knn(folder, args)


class Worker:
    """A warm process of torch_worker.py or inference_worker.py."""

    def __init__(
        self, command: list[str], is_gpu: bool = False, environment: dict[str, str] | None = None
    ) -> None:
        self.is_gpu = is_gpu
        before_mib = used_mib()
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        )
        self.parameters = self.answer()["parameters"]
        self.held_on_gpu_mib = used_mib() - before_mib

    def answer(self) -> dict[str, float]:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            sys.exit(f"{self.process.args!r} ended with status {self.process.wait()}")
        # OpenMP's threads spin for 0.2 s before they sleep.
        time.sleep(0.3)
        figures: dict[str, float] = json.loads(line)
        return figures

    def measure(self) -> Measurement:
        with GpuMemoryRise() if self.is_gpu else nullcontext() as on_gpu:
            print(file=self.process.stdin, flush=True)
            found = Measurement(**self.answer())
        if on_gpu:
            self.held_on_gpu_mib += on_gpu.mib
            found.peak_mib = self.held_on_gpu_mib
        return found

    def close(self) -> None:
        if self.process.returncode is None:
            self.process.communicate()


class TorchWorker(Worker):
    """It does the same work as `ours`."""

    def __init__(
        self, name: str, precision: str, mode: str, ours: Training | Knn, args: argparse.Namespace
    ) -> None:
        command = [sys.executable, str(BENCH / "torch_worker.py"), name, "--precision", precision]
        command += ["--mode", mode, "--device", args.device, "--threads", str(args.threads)]
        # Spinning threads would take the cores from the loader's workers.
        environment = {**os.environ, "KMP_BLOCKTIME": "0"} if ROWS[name].loading else None
        super().__init__(command + ours.torch_options, args.device == "cuda", environment)
        if self.parameters != ours.parameters:
            self.close()
            sys.exit(f"PyTorch trains {self.parameters} parameters, but Sidelight {ours.parameters}")


class Inference(Worker):
    """Sidelight's side of an inference row, which also starts the peers."""

    def __init__(self, row: InferenceRow, precision: str, folder: Path, args: argparse.Namespace) -> None:
        self.folder, self.commands = folder, commands_of(args)
        files = sorted(args.images.resolve().rglob("*.jpg"))[:INFERENCE_FILES]
        wheels = sorted(args.program.parent.parent.glob("sidelight-*.whl"))
        if len(files) < INFERENCE_FILES or not wheels:
            sys.exit(f"inference rows need `./run wheel`, and --images with {INFERENCE_FILES} .jpg files")
        (folder / "files.json").write_text(json.dumps([str(file) for file in files]))
        self.command = [
            sys.executable,
            str(BENCH / "inference_worker.py"),
            row.weights,
            "--folder",
            str(folder),
        ]
        self.command += ["--precision", precision, "--threads", str(args.threads), "--batch", str(row.batch)]
        # ONNX Runtime has no bf16 on a CPU.
        self.modes = [
            mode
            for mode in args.modes or INFERENCE_MODES
            if mode in INFERENCE_MODES and (mode, precision) != ("onnxruntime", "bf16")
        ]
        if {"onnxruntime", "openvino"} & set(self.modes):
            self.commands.run([*self.command, "--mode", "export"])
        super().__init__([*self.command, "--mode", "sidelight", "--wheel", str(wheels[-1])])

    def peer(self, mode: str) -> Worker:
        return Worker([*self.command, "--mode", mode])

    def remark(self, images_per_s: float) -> str:
        ours = array("f", (self.folder / "sidelight.f32").read_bytes())
        for mode in self.modes:
            theirs = array("f", (self.folder / f"{mode}.f32").read_bytes())
            if not (gap := math.dist(ours, theirs) / math.hypot(*theirs)) <= MOST_FEATURE_GAP:
                sys.exit(f"the features of Sidelight and {mode} differ by {gap:.0%}")
        return ""


def take_turns(
    ours: Training | Knn | Inference, workers: dict[str, Worker], rounds: int
) -> dict[str, list[Measurement]]:
    sides: dict[str, Training | Knn | Worker] = {"sidelight": ours, **workers}
    results: dict[str, list[Measurement]] = {name: [] for name in sides}
    for index in range(rounds):
        for name, side in sides.items():
            found = side.measure()
            results[name].append(found)
            print(f"  {name}: {found.images_per_s:.4g} images/s, {found.peak_mib:.0f} MiB", file=sys.stderr)
        if index == 0:
            best = max(results[mode][0].images_per_s for mode in workers)
            for mode, worker in workers.items():
                if results[mode][0].images_per_s < CLEARLY_SLOWER * best:
                    worker.close()
                    del sides[mode]
    return results


def format_rate(rate: float) -> str:
    return f"{rate:.0f}" if rate >= 100 else f"{rate:#.3g}"


def compare(name: str, precision: str, args: argparse.Namespace) -> list[str]:
    """The cells of one row."""
    row = INFERENCE_ROWS.get(name) or ROWS[name]
    print(f"{time.strftime('%X')} {row.title}, {precision}", file=sys.stderr)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        ours: Training | Knn | Inference
        if isinstance(row, InferenceRow):
            ours = stack.enter_context(closing(Inference(row, precision, folder, args)))
            workers = {mode: stack.enter_context(closing(ours.peer(mode))) for mode in ours.modes}
        else:
            ours = sidelight_side(name, precision, folder, args)
            workers = {
                mode: stack.enter_context(closing(TorchWorker(name, precision, mode, ours, args)))
                for mode in args.modes or MODES[args.device]
                if mode in MODES["cuda"]
            }
        results = take_turns(ours, workers, args.rounds)
        rates = {side: median(found.images_per_s for found in runs) for side, runs in results.items()}
        title = (
            row.title + ours.remark(rates["sidelight"]) + (f" (at batch {args.batch})" if args.batch else "")
        )

    peaks = {side: max(found.peak_mib for found in runs) or math.nan for side, runs in results.items()}
    faster = max((mode for mode in workers if len(results[mode]) == args.rounds), key=rates.__getitem__)
    leaner = min(workers, key=peaks.__getitem__)
    ratios = [
        a.images_per_s / b.images_per_s for a, b in zip(results["sidelight"], results[faster], strict=True)
    ]
    memory = f"{peaks['sidelight'] / peaks[faster]:.2f}"
    if leaner != faster:
        memory += f" ({peaks['sidelight'] / peaks[leaner]:.2f} of {leaner})"
    return [
        title,
        precision,
        f"{format_rate(rates['sidelight'])} / {format_rate(rates[faster])}",
        faster,
        f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
        f"{peaks['sidelight']:.0f} / {peaks[faster]:.0f}",
        memory,
    ]


def default_precisions(args: argparse.Namespace) -> list[str]:
    if args.device == "cuda":
        return [commands_of(args).check(WORKLOADS / "small.toml", {}).precision]
    flags = Path("/proc/cpuinfo").read_text().split()
    return ["f32", "bf16"] if {"avx512_bf16", "amx_bf16"} & set(flags) else ["f32"]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=[*ROWS, *INFERENCE_ROWS])
    parser.add_argument("--precisions", nargs="+", choices=("f32", "bf16"))
    parser.add_argument(
        "--modes", nargs="+", choices=sorted({*MODES["cuda"], *INFERENCE_MODES}), help="the peers'"
    )
    images = Path(os.environ.get("SIDELIGHT_DATA", "")) / "kvasir_seg" / "train" / "images"
    parser.add_argument("--images", type=Path, default=images, help="the inference rows' JPEG files")
    parser.add_argument("--device", choices=MODES, default="cpu")
    parser.add_argument("--threads", type=positive, help="default: 2, or with a GPU all cores")
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--steps", type=positive, help="in a round without loading; default: 1, on a GPU 100")
    parser.add_argument("--loading-steps", type=positive, help="in a round with loading; default: each row's")
    parser.add_argument("--batch", type=positive, help="in place of each manifest's, for a quick trial")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--out", type=Path, default=Path("runs/speed.md"), help="each row is appended")
    parser.add_argument("--verbose", action="store_true", help="show what Sidelight prints")
    args = parser.parse_args(words)
    args.steps = args.steps or (100 if args.device == "cuda" else 1)
    args.threads = args.threads or (len(os.sched_getaffinity(0)) if args.device == "cuda" else 2)
    return args


def main() -> None:
    args = parse_arguments(sys.argv[1:])
    find_nvidia_libraries()
    args.out.parent.mkdir(parents=True, exist_ok=True)

    def report(text: str) -> None:
        print(text, flush=True)
        with args.out.open("a") as file:
            print(text, file=file)

    report("\n| " + " | ".join(COLUMNS) + " |\n" + "|---" * len(COLUMNS) + "|")
    for precision in args.precisions or default_precisions(args):
        for name in args.rows or DEFAULT_ROWS[args.device]:
            # Evaluation is always in float32.
            if name != "knn" or precision == "f32":
                report("| " + " | ".join(compare(name, precision, args)) + " |")


if __name__ == "__main__":
    main()
