"""Files that state their nodata value, bands or bits give the results of their plain twins: PROGRAM."""

import json
import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from program import PROGRAM, SOURCE, sidelight
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

random = np.random.default_rng(0)
MODEL = """
encoder = { plugin = "resnet", stages = [1], width = 8, stem = "cifar" }
method = { plugin = "vicreg", projector = [8] }
train.batch_size = 2
"""


def attempt(*words):
    done = subprocess.run([PROGRAM, *map(str, words), "--threads=1"], capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def start(run, main, *words, refusal=None):
    """Returns what was printed. `refusal` has the words that the error must hold."""
    Path(f"{run}.toml").write_text(f"{MODEL}[data.main]\n{main}")
    status, output = attempt("train", f"{run}.toml", "--out", f"runs/{run}", "--stop-at=0", *words)
    assert status == (2 if refusal else 0), output
    assert all(word in output for word in refusal or []), output
    return output


def features(run, images, *words):
    sidelight("embed", f"runs/{run}", images, "--out", "f.npy", "--threads=1", *words)
    return np.load("f.npy")


def refusal_of(run, images):
    status, output = attempt("embed", f"runs/{run}", images, "--out", "f.npy")
    assert status == 2 and images in output, output
    return output


def statistic(run, name):
    with safe_open(f"runs/{run}/encoder.safetensors", "np") as file:
        return np.array(json.loads(file.metadata()[name]))


def same(got, want, within=1e-5):
    assert got.shape == want.shape and np.abs(got - want).max() <= within * np.abs(want).max(), (got, want)


def differ(first, second):
    assert np.abs(first - second).max() > 1e-3 * np.abs(second).max()


def place(name):
    Path(name).parent.mkdir(exist_ok=True)
    return name


def tiff(name, pixels, **options):
    tifffile.imwrite(place(name), pixels, **{"photometric": "minisblack", "metadata": None, **options})


def geotiff(name, pixels, nodata=None, names=(), **options):
    tags = [(33550, "d", 3, (10, 10, 0))] + [(42113, "s", 0, str(nodata))] * (nodata is not None)
    items = [
        f'<Item name="DESCRIPTION" sample="{i}" role="description">{n}</Item>' for i, n in enumerate(names)
    ]
    tags += [(42112, "s", 0, f"<GDALMetadata>{''.join(items)}</GDALMetadata>")] * bool(names)
    tiff(name, pixels, planarconfig="contig", extratags=tags, **options)


def png(name, pixels, bits=None):
    Image.fromarray(pixels).save(place(name))
    if bits:
        content, chunk = Path(name).read_bytes(), b"sBIT" + bytes([bits])
        Path(name).write_bytes(
            content[:33] + b"\0\0\0\1" + chunk + struct.pack(">I", zlib.crc32(chunk)) + content[33:]
        )


def missing_values():
    tiles = random.integers(1000, 3000, (4, 16, 24, 2)).astype("f8")
    tiles[0, :8] = tiles[1, 3:9, 5:20, 1] = tiles[3] = np.nan
    marks = {"i2": -9999, "u2": 65535, "i4": -(2**31), "f4": "-3.40282e+38", "f8": np.finfo("f8").min}
    for dtype, nodata in marks.items():
        for at, tile in enumerate(np.nan_to_num(tiles, nan=np.finfo("f4").min if dtype == "f4" else nodata)):
            geotiff(f"{dtype}/{at}.tif", tile.astype(dtype), nodata)
    np.save("nan.npy", tiles)

    start("holes", 'path = "u2"')
    same(statistic("holes", "mean"), np.nanmean(tiles, (0, 1, 2)))
    same(statistic("holes", "std"), np.nanstd(tiles, (0, 1, 2)))
    sidelight("data", "pack", "holes.toml", "--out", "packs")
    start("packed", 'path = "packs/main.pack"\nnormalise = "percentile"')
    same(statistic("packed", "low"), np.nanpercentile(tiles, 5, (0, 1, 2)))
    same(features("holes", "packs/main.pack"), features("holes", "main"))
    # Each hole is flat, at its tile's mean. The empty tile has the mean of the others.
    means = np.nanmean(tiles[:3], (1, 2), keepdims=True)
    np.save("filled.npy", np.where(np.isnan(tiles), [*means, means.mean(0)], tiles).round())
    for images in ["main", "i2", "nan.npy"]:
        same(features("holes", images), features("holes", "filled.npy"))

    for resize in ["stretch", "pad", "crop"]:
        start(resize, f'path = "i2"\nsize = 8\nresize = "{resize}"')
        same(statistic(resize, "mean"), np.nanmean(tiles, (0, 1, 2)), 0.03)
        for images in marks if resize == "pad" else ["nan.npy"]:
            same(features(resize, images), features(resize, "main"))

    # A colour that has 0 in one channel is not missing.
    picture = random.integers(1, 255, (16, 16, 3)).astype("u1")
    picture[8:, :, 0] = 0
    for name, nodata in [("mosaic/0.tif", 0), ("mosaic/1.tif", 255)]:
        picture[:4] = nodata
        geotiff(name, picture, nodata, photometric="rgb")
    start("mosaic", 'path = "mosaic"')
    same(statistic("mosaic", "mean"), picture[4:].mean((0, 1)) / 255)
    same(*features("mosaic", "main"))


def alpha_and_names():
    tiles = random.integers(20, 230, (3, 16, 16, 4)).astype("u1")
    mosaics = tiles.copy()
    mosaics[..., 3] = [0] * 5 + [128] + [255] * 10
    for at in range(3):
        geotiff(f"aerial/{at}.tif", tiles[at], photometric="rgb", extrasamples=[2])
        geotiff(f"bands/{at}.tif", tiles[at], names=["red", "green", "blue", "near &amp;amp; far"])
        geotiff(f"drone/{at}.tif", mosaics[at], photometric="rgb", extrasamples=[2])
        geotiff(f"deep/{at}.tif", mosaics[at, ..., [0, 1, 2, 0, 3]].T.astype("f4"), extrasamples=[0, 0, 0, 2])
        tiff(f"soft/{at}.tif", tiles[at], photometric="rgb", extrasamples=[2])
        png(f"rgb/{at}.png", tiles[at, ..., :3])

    assert "so it is a band" in start("aerial", 'path = "aerial"')
    same(statistic("aerial", "mean"), tiles.mean((0, 1, 2)))
    for images in ["bands", "soft"]:
        same(features("aerial", images), features("aerial", "main"))
    assert "alpha" in refusal_of("aerial", "drone")
    start("drone", 'path = "drone"')
    for images in ["main", "aerial"]:
        same(features("drone", images), features("drone", "rgb"))
    assert 'alpha = "band"' in start("soft", 'path = "soft"')
    start("deep", 'path = "deep"')
    start("told", 'path = "drone"\nalpha = "band"')
    assert [len(statistic(run, "mean")) for run in ["soft", "deep", "told"]] == [3, 4, 4]

    start("named", 'path = "bands"\nchannels = ["near & far", "red"]')
    geotiff("turned.tif", tiles[0, ..., ::-1], names=["Near &amp;amp; far", "blue", "green", "red"])
    same(features("named", "turned.tif"), features("named", "main")[:1])


def depths():
    scans = random.integers(0, 256, (3, 16, 16)).astype("u1")
    twelve = np.round(scans[0] / 255 * 4095).astype("u2")
    for folder in ["eight", "stated", "silent"]:
        png(f"{folder}/0.png", scans[0])
        png(f"{folder}/1.png", scans[1 if folder == "eight" else 0])
    png("stated/low.png", twelve, 12)
    png("stated/high.png", np.round(scans[0] * 257.0).astype("u2"), 12)
    tiff("stated/packed.tif", twelve, bitspersample=12)
    tiff("stated/negative.tif", 4095 - twelve, bitspersample=12, photometric="miniswhite")
    tiff("stated/ten.tif", np.round(scans[0] / 255 * 1023).astype("u2"), extratags=[(281, "H", 1, 1023)])
    tiff("stated/ome.tif", twelve, ome=True, metadata={"SignificantBits": 12})
    start("stated", 'path = "stated"')
    want = features("stated", "eight")
    same(features("stated", "main"), want[[0] * 8])

    png("silent/deep.png", twelve)
    start("silent", 'path = "silent"', refusal=["deep.png", "12 bits", "data.main.white = 4095"])
    start("white", 'path = "silent"\nwhite = 4095')
    same(features("white", "silent"), features("white", "eight")[[0] * 3])
    assert "data.images.white" in refusal_of("stated", "silent/deep.png")
    # A dark picture that was widened to 16 bits is what it seems.
    png("silent/deep.png", (scans[0] // 8).astype("u2") * 257)
    start("dark", 'path = "silent"')

    for name, values in {"unit": scans[:2] / 255, "whole": scans[:2].astype("i8")}.items():
        np.save(f"{name}.npy", values[..., None])
        same(features("stated", f"{name}.npy"), want)
    np.save("bytes.npy", scans[:2, ..., None] + 0.25)
    assert "data.images.white = 255" in refusal_of("stated", "bytes.npy")
    same(features("stated", "bytes.npy", "--set=data.images.white=255"), want)
    np.save("standard.npy", scans[:2, ..., None] / 128 - 1)
    assert "without any normalisation" in refusal_of("stated", "standard.npy")


def sparse_markers():
    cells = random.integers(100, 4000, (4, 16, 16, 4)).astype("f4")
    is_lit = random.random((4, 16, 16)) < 0.03
    cells[..., 1] *= is_lit
    cells[..., 2] = np.where(is_lit, cells[..., 2] + 1000, cells[..., 2] % 10)
    cells[0, 0, 0, 3] = 1e7
    np.save("cells.npy", cells)
    start("cells", 'path = "cells.npy"\nnormalise = "percentile"')
    want = np.percentile(cells, 95, (0, 1, 2))
    want[1:3] = np.percentile(cells[is_lit][:, 1:3], 95, 0)
    same(statistic("cells", "high"), want)


def statistics_of_weights():
    tensors = load_file("runs/cells/encoder.safetensors")
    mean, std = np.array([2000, 60, 100, 9000]), np.array([1100, 400, 500, 90000])
    own = {"mean": mean.tolist(), "std": std.tolist()}
    processor = {"image_mean": own["mean"], "image_std": own["std"], "do_rescale": False}
    for name, file, config in [
        ("timm", "config.json", {"pretrained_cfg": own}),
        ("transformers", "preprocessor_config.json", processor),
        ("unit", "config.json", {"mean": (mean / 1e4).tolist(), "std": (std / 1e4).tolist()}),
    ]:
        save_file(tensors, place(f"{name}/model.safetensors"))
        Path(name, file).write_text(json.dumps(config))
        output = start(name, 'path = "cells.npy"', f"--set=encoder.weights={name}")
        assert ("another unit" in output) == (name == "unit"), output
        same(statistic(name, "mean"), mean / (1e4 if name == "unit" else 1))


def runs_of_the_first_release():
    """They took nodata for data, and must go on doing so."""
    shutil.copytree(SOURCE / "tests/fixtures/format-1/run", "runs/old")
    picture = tifffile.imread("mosaic/1.tif")
    png("mosaic.png", picture)
    same(features("old", "mosaic/1.tif"), features("old", "mosaic.png"))
    differ(features("mosaic", "mosaic/1.tif"), features("mosaic", "mosaic.png"))


for test in missing_values, alpha_and_names, depths, sparse_markers, statistics_of_weights:
    test()
runs_of_the_first_release()
