#!/usr/bin/env python3
"""Draws the manual's pictures, in a folder where docs/tutorial.md and docs/training.md have been followed.

The photographs are from BRACOL, by Esgario, Krohling and Ventura, under the MIT licence.
"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

PICTURES = Path(__file__).parents[1] / "docs/pictures"
CELL = (280, 140)
GAP = 6
CAPTION = 24
FONT = ImageFont.load_default(16)
# With five labels a class, from docs/measurements.md.
SCORES = {"DINOv2 alone": 63.0, "With healthy leaves": 79.9}

Captioned = tuple[str, Image.Image]


def save_grid(name: str, rows: list[list[Captioned]]) -> None:
    width, height = CELL[0] + GAP, CELL[1] + CAPTION + GAP
    sheet = Image.new("RGB", (len(rows[0]) * width + GAP, len(rows) * height), "white")
    for down, row in enumerate(rows):
        for across, (caption, image) in enumerate(row):
            left, top = GAP + across * width, down * height
            ImageDraw.Draw(sheet).text((left, top + 3), caption, "black", FONT)
            sheet.paste(image.resize(CELL, Image.Resampling.LANCZOS), (left, top + CAPTION))
    sheet.save(PICTURES / name, quality=88)


def score_bars() -> Image.Image:
    chart = Image.new("RGB", CELL, "white")
    pen = ImageDraw.Draw(chart)
    for at, ((name, score), colour) in enumerate(zip(SCORES.items(), ("#999999", "#3b6db3"), strict=True)):
        top, right = 10 + 66 * at, CELL[0] * score / 100
        pen.text((0, top), name, "black", FONT)
        pen.rectangle((0, top + 22, right, top + 50), colour)
        pen.text((right + 6, top + 27), f"{score}%", "black", FONT)
    return chart


def first_photographs(folder: Path, count: int) -> list[Image.Image]:
    return [Image.open(file) for file in sorted(folder.iterdir())[:count]]


def main() -> None:
    classes = sorted(Path("leaves/diseased").iterdir())
    diseased = [(f"Main: {folder.name}", first_photographs(folder, 1)[0]) for folder in classes]
    healthy = [("Side: healthy", image) for image in first_photographs(Path("leaves/healthy"), 4)]
    save_grid("main-and-side.jpg", [diseased, healthy])

    new = sorted(Path("leaves/new").iterdir())[:4]
    photographs: list[Captioned] = [(file.name, Image.open(file)) for file in new]
    maps: list[Captioned] = [("Its heat map", Image.open(f"maps/{file.stem}.png")) for file in new]
    save_grid("heat-maps.jpg", [photographs, maps])
    bars = ("Accuracy with five labels a class", score_bars())
    save_grid("result.jpg", [[("A diseased leaf", photographs[1][1]), maps[1], bars]])

    # The last two main rows and the first two side rows, of twelve.
    preview = np.array(Image.open("views.png").convert("RGB"))
    Image.fromarray(np.array_split(preview, 3)[1]).save(PICTURES / "views.jpg", quality=92)


if __name__ == "__main__":
    main()
