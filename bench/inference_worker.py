#!/usr/bin/env python3
"""One side of an inference row of speed.py: from JPEG files to features, a batch a call.

It talks as torch_worker.py does, and leaves its features in FOLDER/MODE.f32.
"""

import argparse
import json
import sys
import time
import zipfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sidelight_runs import memory_mib

SIDE = 224
MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255

Floats = NDArray[np.float32]
Embed = Callable[[list[Path]], Floats]


def sidelight_side(args: argparse.Namespace) -> Embed:
    """Through the Python package, so that each call pays all that a user's does."""
    with zipfile.ZipFile(args.wheel) as wheel:
        wheel.extractall(args.folder / "wheel")
    sys.path.insert(0, str(args.folder / "wheel"))
    options = {"device": "cpu", "threads": args.threads, "precision": args.precision, "progress": None}
    embed: Embed = (
        import_module("sidelight").Encoder(args.weights, set={"data.main.size": SIDE}, **options).embed
    )
    return embed


def torch_network(weights: str) -> Any:
    import timm
    import torch
    import transformers

    if weights.startswith("timm/"):
        return timm.create_model(f"hf_hub:{weights}", pretrained=True, num_classes=0).eval()

    class Pooled(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = transformers.AutoModel.from_pretrained(weights)
            # Once, so that no call resizes the positions.
            embeddings = self.model.embeddings
            tokens = torch.zeros(1, 1 + (SIDE // embeddings.patch_size) ** 2, self.model.config.hidden_size)
            positions = embeddings.interpolate_pos_encoding(tokens, SIDE, SIDE).detach()
            embeddings.interpolate_pos_encoding = lambda tokens, *_: positions.to(tokens.dtype)

        def forward(self, images: torch.Tensor) -> Any:
            return self.model(images).pooler_output

    return Pooled().eval()


def torch_runner(args: argparse.Namespace) -> Callable[[Floats], Floats]:
    import torch

    torch.set_num_threads(args.threads)
    dtype = torch.bfloat16 if args.precision == "bf16" else torch.float32
    network = torch_network(args.weights).to(dtype, memory_format=torch.channels_last)
    if args.mode == "compiled":
        network = torch.compile(network, dynamic=False, options={"freezing": True})

    def run(images: Floats) -> Floats:
        with torch.no_grad():
            features: Floats = network(torch.from_numpy(images).to(dtype)).float().numpy()
        return features

    return run


def export(args: argparse.Namespace) -> None:
    import torch

    example = torch.zeros(args.batch, 3, SIDE, SIDE)
    file = args.folder / "network.onnx"
    torch.onnx.export(torch_network(args.weights), (example,), file, input_names=["images"], verbose=False)


def onnxruntime_runner(args: argparse.Namespace) -> Callable[[Floats], Floats]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    # Spinning threads would take the cores from the decoders.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(args.folder / "network.onnx", options)
    return lambda images: session.run(None, {"images": np.ascontiguousarray(images)})[0]


def openvino_runner(args: argparse.Namespace) -> Callable[[Floats], Floats]:
    import openvino

    options = {"INFERENCE_NUM_THREADS": args.threads, "INFERENCE_PRECISION_HINT": args.precision}
    network = openvino.Core().compile_model(args.folder / "network.onnx", "CPU", options)
    return lambda images: network(np.ascontiguousarray(images))[0]


def peer_side(args: argparse.Namespace) -> Embed:
    from PIL import Image

    runners = {"onnxruntime": onnxruntime_runner, "openvino": openvino_runner}
    run = runners.get(args.mode, torch_runner)(args)
    decoders = ThreadPoolExecutor(args.threads)

    def decode(file: Path) -> Floats:
        with Image.open(file) as image:
            # As Sidelight does, this decodes a large file at a fraction of its size.
            image.draft("RGB", (SIDE, SIDE))
            pixels = np.asarray(image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR))
        return ((pixels - MEAN) / DEVIATION).astype(np.float32, copy=False)

    def embed(files: list[Path]) -> Floats:
        images = list((decoders.map if len(files) > 1 else map)(decode, files))
        return run(np.stack(images).transpose(0, 3, 1, 2))

    return embed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights")
    parser.add_argument("--mode", required=True, help="a side of speed.py, or `export` for the ONNX file")
    parser.add_argument("--precision", choices=("f32", "bf16"), default="f32")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--folder", type=Path, required=True, help="with the list of files, in files.json")
    parser.add_argument("--wheel", type=Path)
    args = parser.parse_args()
    if args.mode == "export":
        return export(args)

    files = [Path(file) for file in json.loads((args.folder / "files.json").read_text())]
    batches = [files[first : first + args.batch] for first in range(0, len(files), args.batch)]
    embed = sidelight_side(args) if args.mode == "sidelight" else peer_side(args)
    for _ in range(2):
        embed(batches[0])
    # Forgets the peak so far, which may be a compiler's.
    Path("/proc/self/clear_refs").write_text("5")
    print(json.dumps({"parameters": 0}), flush=True)
    for _ in sys.stdin:
        began = time.perf_counter()
        features = [embed(batch) for batch in batches]
        rate = len(files) / (time.perf_counter() - began)
        np.concatenate(features).tofile(args.folder / f"{args.mode}.f32")
        print(json.dumps({"images_per_s": rate, "peak_mib": memory_mib("self", "VmHWM")}), flush=True)


if __name__ == "__main__":
    main()
