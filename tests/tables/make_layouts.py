"""Writes small files in published layouts into a folder. A pixel's value tells its band and image."""

import json
import sys
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import tifffile

EUROSAT_BANDS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 80]
MMEARTH_BANDS = [1, 2, 3, 4, 5, 6, 7, 80, 8, 9, 10, 11, 12]


def planes(values: list[int], height: int, width: int) -> np.ndarray:
    return np.tile(np.array(values, dtype=np.uint16)[:, None, None], (1, height, width))


def write_satellites(root: Path) -> None:
    folder = root / "mmearth"
    folder.mkdir()
    with h5py.File(folder / "data_1M_v001_64.h5", "w") as file:
        tiles = np.stack([planes(MMEARTH_BANDS, 16, 16) + 1000 * tile for tile in range(5)])
        file.create_dataset("sentinel2", data=tiles, chunks=(1, 13, 16, 16), compression="gzip")
        file["sentinel1"] = np.zeros((5, 8, 16, 16), dtype=np.float32)
    (folder / "data_1M_v001_64_splits.json").write_text(
        json.dumps({"train": [4, 0, 2], "val": [1], "test": []})
    )

    forest = root / "eurosat" / "EuroSAT_MS" / "Forest"
    forest.mkdir(parents=True)
    for name in ["Forest_1", "Jakarta_1", *(f"Forest_{number}" for number in range(2, 6))]:
        tile = planes(EUROSAT_BANDS, 16, 16).transpose(1, 2, 0)
        tifffile.imwrite(forest / f"{name}.tif", tile, photometric="minisblack", planarconfig="contig")


def write_orion(root: Path) -> None:
    folder = root / "orion" / "CRC01"
    folder.mkdir(parents=True)
    slide = planes([0, 1000, 2000], 100, 200)
    slide[:, 40, 150] += 7
    storage: dict[str, Any] = {"tile": (32, 32), "compression": "zlib", "photometric": "minisblack"}
    with tifffile.TiffWriter(folder / "P37_S29-zlib.ome.tiff", bigtiff=True) as writer:
        writer.write(slide, subifds=1, metadata={"axes": "CYX"}, **storage)
        writer.write(slide[:, ::2, ::2], subfiletype=1, **storage)
    for other in ["P37_S29-CRC01-mask.ome.tif", "18459-registered.ome.tif"]:
        (folder / other).touch()
    (folder / "P37_S29-CRC01.csv").write_text(
        "CellID,Hoechst,CD3e,Pan-CK,X_centroid,Y_centroid\n8,1,900,1,150.2,39.8\n3,1,1,900,10,10\n"
    )
    (folder.parent / "markers.csv").write_bytes(b"Hoechst\r\nCD3e\r\nPan-CK")


def write_medmnist(root: Path) -> None:
    images = np.zeros((3, 28, 28), dtype=np.uint8)
    for name, labels in [("pneumoniamnist_64", np.array([[1], [0], [1]])), ("chestmnist", np.eye(3, 14))]:
        np.savez_compressed(
            root / f"{name}.npz",
            train_images=images,
            train_labels=labels.astype(np.uint8),
            test_images=images[:2],
            test_labels=labels[1:].astype(np.uint8),
        )


if __name__ == "__main__":
    for write in [write_satellites, write_orion, write_medmnist]:
        write(Path(sys.argv[1]))
