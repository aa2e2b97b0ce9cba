#!/usr/bin/env python3
"""Trains on the demo's images with default settings, and prints the linear probe's accuracy as table rows.

`methods` compares each method with and without the regularizer, `readme` is the README's first manifest, and
`paper` shrinks the papers' Barlow Twins manifest. Exits with 1 at a missed target. Finished runs are reused.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from sidelight_runs import PROGRAM, ROOT, Evaluations, Trainer

# The least accuracy with the regularizer, which must also add 10 points. The other methods are only reported.
TARGETS = {"barlow_twins": 75} | dict.fromkeys(
    ("vicreg", "simclr", "byol", "corinfomax", "moco", "dino", "msn"), 55
)
SMALL_RESNET = 'encoder = { plugin = "resnet", depth = 10, width = 16 }\n'
TINY_VIT = 'encoder = { plugin = "vit", width = 32, depth = 2, heads = 2 }\n'
# The default heads of these would take many times as long as the encoder.
SMALL_HEADS = {"mae": ", decoder_width = 32, decoder_heads = 2, decoder_depth = 1"} | dict.fromkeys(
    ("paired", "trident", "sigma_je", "splicer"), ", projector = [384, 384, 384]"
)


def accuracies(evaluations: Evaluations) -> tuple[float, float]:
    """Untrained and trained, by the first evaluation."""
    scores = next(iter(evaluations.values()))
    return 100 * scores["untrained"]["linear"]["accuracy"], 100 * scores["linear"]["accuracy"]


def compare_method(train: Trainer, method: str, settings: dict[str, object]) -> bool:
    common = (
        f'method = {{ plugin = "{method}"{SMALL_HEADS.get(method, "")} }}\n'
        f"{TINY_VIT if method in ('mae', 'dinov2') else SMALL_RESNET}"
        'data = { main.path = "images/main", side.path = "images/side", test.path = "images/test" }\n'
        'train.epochs = 30\neval.shapes.score = "test"\n'
    )
    scores = {}
    for variant, more in {"without": "", "with": "[regularizer.side_information]\n"}.items():
        manifest = train.folder / f"{method}-{variant}.toml"
        manifest.write_text(common + more)
        untrained, scores[variant] = accuracies(
            train(manifest, f"{manifest.stem}-{settings['seed']}", settings)
        )
    print(f"| `{method}` | {untrained:.1f} | {scores['without']:.1f} | {scores['with']:.1f} |", flush=True)
    return method not in TARGETS or scores["with"] >= max(TARGETS[method], scores["without"] + 10)


def train_readme(train: Trainer, settings: dict[str, object]) -> bool:
    manifest = train.folder / "readme.toml"
    manifest.write_text(re.findall(r"```toml\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[0])
    paths = {f"data.{name}.path": train.folder / "images" / name for name in ("main", "side", "test")}
    untrained, trained = accuracies(
        train(manifest, f"readme-{settings['seed']}", {**settings, **paths, "data.main.size": 32})
    )
    print(f"| The README's manifest | {untrained:.1f} | {trained:.1f} |", flush=True)
    return trained >= 75


def train_paper(train: Trainer, softmax_input: str, settings: dict[str, object]) -> float:
    manifest = train.folder / "paper.toml"
    manifest.write_text(f"""
        extends = "{ROOT}/configs/cifar/barlow-twins.toml"
        row = "gamma-1280"
        encoder = {{ depth = 10, width = 16, stem = "small" }}
        method.projector = [256, 256, 256]
        train.epochs = 30
        optimiser.warmup = 0.333  # the paper's 10 epochs

        [data]
        main.path = "images/main"
        side.path = "images/side"
        u_train.path = "images/main"
        u_test.path = "images/test"

        [eval]
        c_to_u.linear.protocol = "logistic"
        u_to_u.linear.protocol = "logistic"
    """)
    settings = {**settings, "regularizer.side_information.softmax_input": softmax_input}
    untrained, trained = accuracies(train(manifest, f"paper-{softmax_input}-{settings['seed']}", settings))
    print(f"| The papers' manifest, {softmax_input} | {untrained:.1f} | {trained:.1f} |", flush=True)
    return trained


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("methods", "readme", "paper"))
    parser.add_argument("--methods", nargs="+", default=[*TARGETS, "supervised", "sepclr", *SMALL_HEADS])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=ROOT / "runs" / "defaults")
    parser.add_argument("--program", type=Path, default=PROGRAM)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()

    if not (args.out / "images").exists():
        subprocess.run([args.program, "demo", "--out", args.out], check=True, stdout=sys.stderr)
    train = Trainer(args.program, args.out, args.threads)
    settings: dict[str, object] = {"seed": args.seed}
    if args.part == "methods":
        misses = [method for method in args.methods if not compare_method(train, method, settings)]
    elif args.part == "readme":
        misses = [] if train_readme(train, settings) else ["the README's manifest"]
    else:
        train_paper(train, "raw", settings)
        misses = [] if train_paper(train, "standardised", settings) >= 75 else ["the papers' manifest"]
    if misses:
        sys.exit("short of the target: " + ", ".join(misses))


if __name__ == "__main__":
    main()
