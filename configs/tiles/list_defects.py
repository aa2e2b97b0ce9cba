"""Writes defects.csv in the folder of the magnetic tiles: python list_defects.py FOLDER.

The set does not say which photographs show the same tile. Its file names suggest that each tile was taken at
up to six exposures in a row, so a new tile is taken to start wherever the exposure does not rise.
"""

import csv
import sys
from pathlib import Path


def number_and_exposure(photograph: Path) -> tuple[int, int]:
    exposure, _, number = photograph.stem.split("_")
    return int(number), int(exposure.removeprefix("exp"))


def rows_of(root: Path, defect: str) -> list[list[str]]:
    rows, tile, last_exposure = [], 0, sys.maxsize
    for photograph in sorted((root / f"MT_{defect}" / "Imgs").glob("*.jpg"), key=number_and_exposure):
        _, exposure = number_and_exposure(photograph)
        tile += exposure <= last_exposure
        last_exposure = exposure
        rows.append([photograph.relative_to(root).as_posix(), defect.lower(), f"{defect.lower()}-{tile}"])
    return rows


def main(root: Path) -> None:
    rows = [
        row for defect in ("Blowhole", "Break", "Crack", "Fray", "Uneven") for row in rows_of(root, defect)
    ]
    if not rows:
        sys.exit(f"{root} has no photographs; give the folder that holds MT_Blowhole and the others")
    with (root / "defects.csv").open("x", newline="") as file:
        csv.writer(file).writerows([["path", "label", "tile"], *rows])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
