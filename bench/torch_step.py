#!/usr/bin/env python3
"""One Barlow Twins step with side information in PyTorch: channels-last, float32, fused AdamW.

Prints one JSON line with images a second (an image counts once, with both of its views) and peak memory.
With --loader, views come from torchvision transforms in a DataLoader; without it they are ready in memory,
and only forward, backward and the optimiser are timed.
"""

import argparse
import json
import resource
import statistics
import time
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms
from torchvision.models.resnet import BasicBlock

# Width, blocks a stage, the stem's stride and the projector's width.
MODELS = {"resnet10-w16": (16, 1, 2, 256), "resnet18": (64, 2, 1, 2048)}


def build_network(width: int, blocks: int, stem_stride: int, embedding: int) -> nn.Module:
    layers: list[nn.Module] = [nn.Conv2d(3, width, 3, stem_stride, 1, bias=False)]
    layers += [nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
    channels = width
    for stage in range(4):
        for index in range(blocks):
            outputs = width << stage
            shortcut = None
            if stage > 0 and index == 0:
                shortcut = nn.Sequential(
                    nn.Conv2d(channels, outputs, 1, 2, bias=False), nn.BatchNorm2d(outputs)
                )
            layers.append(BasicBlock(channels, outputs, 1 if shortcut is None else 2, shortcut))
            channels = outputs
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    for inputs in (channels, embedding):
        layers += [nn.Linear(inputs, embedding), nn.BatchNorm1d(embedding), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(embedding, embedding))


def entropy(probabilities: Tensor) -> Tensor:
    return -(probabilities * (probabilities + 1e-12).log()).sum()


def divergence(z: Tensor) -> Tensor:
    main_rows = len(z) - len(z) // 8
    share = main_rows / len(z)
    probabilities = z.softmax(1)
    main, side = probabilities[:main_rows].mean(0), probabilities[main_rows:].mean(0)
    return entropy(share * main + (1 - share) * side) - share * entropy(main) - (1 - share) * entropy(side)


def loss_of(z1: Tensor, z2: Tensor) -> Tensor:
    standard1, standard2 = (functional.batch_norm(z, None, None, training=True) for z in (z1, z2))
    correlation = standard1.T @ standard2 / len(z1)
    diagonal = correlation.diagonal()
    redundancy = correlation.square().sum() - diagonal.square().sum()
    return 0.1 * ((diagonal - 1).square().sum() + 0.0051 * redundancy) - 10 * (
        divergence(z1) + divergence(z2)
    )


def view_transform(solarize: float) -> transforms.Compose:
    return transforms.Compose(
        [
            transforms.ToPILImage(),
            transforms.RandomResizedCrop(32, (0.08, 1), interpolation=transforms.InterpolationMode.BICUBIC),
            transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
            transforms.RandomGrayscale(0.2),
            transforms.RandomSolarize(128, solarize),
            transforms.RandomHorizontalFlip(),
            transforms.ToTensor(),
            transforms.Normalize([0.5] * 3, [0.25] * 3),
        ]
    )


class TwoViews(Dataset[list[Tensor]]):
    def __init__(self, length: int) -> None:
        self.length = length
        self.images = torch.randint(256, (1000, 32, 32, 3), dtype=torch.uint8).numpy()
        self.views = [view_transform(0), view_transform(0.2)]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> list[Tensor]:
        return [view(self.images[index % len(self.images)]) for view in self.views]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, default="resnet18")
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--steps", type=int, default=5)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--loader", action="store_true")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)

    network = build_network(*MODELS[args.model])
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), 1e-3, fused=True)

    def timed_step(views: list[Tensor]) -> float:
        began = time.perf_counter()
        optimiser.zero_grad()
        torch.autograd.backward(
            loss_of(*(network(view.to(memory_format=torch.channels_last)) for view in views))
        )
        optimiser.step()
        return time.perf_counter() - began

    ready = [
        torch.randn(args.batch, 3, 32, 32).contiguous(memory_format=torch.channels_last) for _ in range(2)
    ]
    for _ in range(2):
        timed_step(ready)

    batches: Iterable[list[Tensor]] = [ready] * args.steps
    if args.loader:
        batches = DataLoader(TwoViews(args.batch * args.steps), args.batch, num_workers=args.threads)
    began = time.perf_counter()
    times = [timed_step(views) for views in batches]
    seconds = (time.perf_counter() - began) / len(times) if args.loader else statistics.median(times)
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(json.dumps({"images_per_s": args.batch / seconds, "peak_mib": peak_mib}))


if __name__ == "__main__":
    main()
