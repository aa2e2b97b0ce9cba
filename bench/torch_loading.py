"""Barlow Twins' two views of 32-pixel images, from torchvision's transforms in a DataLoader."""

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, RandomSampler
from torchvision import transforms

# The images in the main and side sets, the smallest crop, and the probability of a flip.
RECIPES = {"small": (15_000, 0.7, 0.0), "paper": (100_000, 0.08, 0.5)}


def view_transform(smallest_crop: float, flip: float, solarize: float) -> transforms.Compose:
    bicubic = transforms.InterpolationMode.BICUBIC
    return transforms.Compose(
        [
            transforms.RandomResizedCrop(32, (smallest_crop, 1), interpolation=bicubic),
            *([transforms.RandomHorizontalFlip(flip)] if flip else []),
            transforms.RandomApply([transforms.ColorJitter(0.4, 0.4, 0.2, 0.1)], 0.8),
            transforms.RandomGrayscale(0.2),
            *([transforms.RandomSolarize(128, solarize)] if solarize else []),
            transforms.ToTensor(),
            transforms.Normalize([0.5] * 3, [0.25] * 3, inplace=True),
        ]
    )


class TwoViews(Dataset[list[Tensor]]):
    """Random pixels, held in memory as torchvision holds CIFAR."""

    def __init__(self, count: int, smallest_crop: float, flip: float) -> None:
        self.images = torch.randint(256, (count, 32, 32, 3), dtype=torch.uint8).numpy()
        self.views = [view_transform(smallest_crop, flip, solarize) for solarize in (0, 0.2)]

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> list[Tensor]:
        image = transforms.functional.to_pil_image(self.images[index])
        return [view(image) for view in self.views]


def make_loader(recipe: str, batch: int, steps: int, workers: int, pins: bool) -> DataLoader[list[Tensor]]:
    """Each pass gives `steps` batches, after which the workers are idle."""
    images = TwoViews(*RECIPES[recipe])
    return DataLoader(
        images,
        batch,
        sampler=RandomSampler(images, num_samples=batch * steps),
        num_workers=workers,
        persistent_workers=workers > 0,
        pin_memory=pins,
    )
