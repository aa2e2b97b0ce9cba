"""Sidelight's encoders and heads in PyTorch."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.resnet import BasicBlock, Bottleneck

# torch.compile, or the identity.
Compiler = Callable[[Callable[..., Any]], Callable[..., Tensor]]

STAGES = {10: (1, 1, 1, 1), 18: (2, 2, 2, 2), 50: (3, 4, 6, 3)}
# The kernel's size and stride.
STEMS = {"standard": (7, 2), "cifar": (3, 1), "small": (3, 2)}


def call(module: nn.Module, x: Tensor) -> Tensor:
    """Compiling this serves all modules of one structure with one graph."""
    y: Tensor = module(x)
    return y


def resnet(depth: int, stem: str, channels: int = 3, width: int = 64) -> nn.Module:
    kernel, stride = STEMS[stem]
    layers: list[nn.Module] = [nn.Conv2d(channels, width, kernel, stride, kernel // 2, bias=False)]
    layers += [nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
    if stem == "standard":
        layers.append(nn.MaxPool2d(3, 2, 1))
    block = Bottleneck if depth == 50 else BasicBlock
    channels = width
    for stage, blocks in enumerate(STAGES[depth]):
        outputs = (width << stage) * block.expansion
        for index in range(blocks):
            stride = 2 if stage > 0 and index == 0 else 1
            shortcut = None
            if stride != 1 or channels != outputs:
                shortcut = nn.Sequential(
                    nn.Conv2d(channels, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)
                )
            layers.append(block(channels, width << stage, stride, shortcut))
            channels = outputs
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())


def projector(inputs: int, widths: Sequence[int], is_transformer_head: bool = False) -> nn.Module:
    layers: list[nn.Module] = []
    for width in widths[:-1]:
        activation = nn.GELU() if is_transformer_head else nn.ReLU(inplace=True)
        layers += [nn.Linear(inputs, width), nn.BatchNorm1d(width), activation]
        inputs = width
    return nn.Sequential(*layers, nn.Linear(inputs, widths[-1]))


class TransformerBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm1 = nn.LayerNorm(width, 1e-6)
        self.qkv = nn.Linear(width, 3 * width)
        self.proj = nn.Linear(width, width)
        self.norm2 = nn.LayerNorm(width, 1e-6)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(self, x: Tensor) -> Tensor:
        qkv = self.qkv(self.norm1(x)).unflatten(2, (3, self.heads, -1))
        query, key, value = (part.transpose(1, 2) for part in qkv.unbind(2))
        attended = functional.scaled_dot_product_attention(query, key, value)
        x = x + self.proj(attended.transpose(1, 2).flatten(2))
        return x + call(self.mlp, self.norm2(x))


class SmallVit(nn.Module):
    """ViT-S/16. Its blocks are compiled one by one, as PyTorch advises for repeated layers."""

    WIDTH = 384
    GRID = 14

    def __init__(self, compiler: Compiler) -> None:
        super().__init__()
        self.embed = nn.Conv2d(3, self.WIDTH, 16, 16)
        self.class_token = nn.Parameter(0.02 * torch.randn(1, 1, self.WIDTH))
        self.positions = nn.Parameter(0.02 * torch.randn(1, 1 + self.GRID**2, self.WIDTH))
        self.blocks = nn.ModuleList(TransformerBlock(self.WIDTH, 6) for _ in range(12))
        self.norm = nn.LayerNorm(self.WIDTH, 1e-6)
        self.run_block = compiler(call)

    def patch_positions(self, grid: int) -> Tensor:
        positions = self.positions[:, 1:]
        if grid == self.GRID:
            return positions
        image = torch.unflatten(positions, 1, (self.GRID, self.GRID)).permute(0, 3, 1, 2)
        resized: Tensor = functional.interpolate(image, grid, mode="bicubic")
        return resized.flatten(2).transpose(1, 2)

    def forward(self, images: Tensor, keep: Tensor | None = None) -> Tensor:
        grid = self.embed(images)
        patches = grid.flatten(2).transpose(1, 2) + self.patch_positions(grid.shape[2])
        if keep is not None:
            patches = patches[:, keep]
        leading = self.class_token + self.positions[:, :1]
        x = torch.cat([leading.expand(len(images), -1, -1), patches], 1)
        for block in self.blocks:
            x = self.run_block(block, x)
        return call(self.norm, x[:, 0])
