"""Writes files of each variant, or lists the real samples, with what other libraries read from them."""

import itertools
import sys
import zipfile
import zlib
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import h5py
import imagecodecs
import numpy as np
import tifffile
from cases import (
    add,
    cases,
    deflated_zeros,
    folder,
    noise,
    ome_xml,
    png,
    png_chunk,
    save_cases,
    tiled_tiff,
    write,
)
from PIL import Image, ImageOps

HEIGHT, WIDTH = 37, 45
TYPES = ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8"]


def new_file(*words):
    return folder / "-".join(map(str, [len(cases), *words])).replace("/", "")


def expect(file, values, layout, **fields):
    """`layout` names the axes of `values`."""
    for axis in "NC":
        if axis not in layout:
            values, layout = values[None], axis + layout
    values = values.transpose([layout.index(axis) for axis in "NHWC"])
    kind = values.dtype.str[1:]
    samples, dtype = {"b1": ("u8", "u1"), "u1": ("u8", "u1"), "u2": ("u16", "u2")}.get(kind, ("f32", "f4"))
    raw = write(f"{len(cases)}.raw", values.astype(dtype).tobytes())
    add(file, expected=str(raw), shape=values.shape, samples=samples, **fields)


def expect_as_pillow(file, **fields):
    with open(file, "rb") as stream:
        image = ImageOps.exif_transpose(Image.open(stream))
    if image.mode == "I;16":
        expect(file, np.asarray(image), "HW", **fields)
    elif image.mode in ("1", "L", "LA"):
        expect(file, np.asarray(image.convert("L")), "HW", **fields)
    else:
        expect(file, np.asarray(image.convert("RGB")), "HWC", **fields)


def expect_as_tifffile(file, layout, **fields):
    expect(file, tifffile.imread(file), layout, **fields)


def expect_mask(file, values, above):
    add(file, above=above, mask=(255 * (values > above)).ravel().tolist())


def expect_numbers(file, values, **fields):
    add(file, shape=values.shape, numbers=values.astype("f8").ravel().tolist(), **fields)


def picture(mode, height=HEIGHT, width=WIDTH):
    if mode == "I;16":
        return Image.fromarray(noise((height, width), "u2"))
    if mode == "CMYK":
        return Image.frombytes(mode, (width, height), noise((height, width, 4)).tobytes())
    image = Image.fromarray(noise((height, width, 4)))
    return image.convert("RGB").convert(mode) if mode == "P" else image.convert(mode)


def saved(image, kind, **options):
    file = new_file(image.mode, kind, *(value for key, value in options.items() if key != "exif"))
    image.save(file, kind, **options)
    return file


def turned(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


def pictures():
    for mode in ["1", "L", "LA", "P", "RGB", "RGBA", "I;16"]:
        expect_as_pillow(saved(picture(mode), "PNG"))
    deep = write("deep.png", imagecodecs.png_encode(noise((HEIGHT, WIDTH, 4), "u2")))
    expect(deep, imagecodecs.png_decode(deep.read_bytes())[..., :3], "HWC")
    expect_as_pillow(saved(picture("RGB", 300, 400), "PNG"))
    texts = png_chunk(b"zTXt", b"note\0\0" + deflated_zeros(7)) * 500
    expect(write("texts.png", png(1, 1, zlib.compress(b"\0\7"), texts)), np.full((1, 1), 7, "u1"), "HW")

    sizes = [(HEIGHT, WIDTH), (96, 131), (3, 2)]
    for mode, subsampling, progressive, size in itertools.product(
        ["L", "RGB", "CMYK"], [0, 1, 2], [False, True], sizes
    ):
        file = saved(picture(mode, *size), "JPEG", subsampling=subsampling, progressive=progressive)
        expect_as_pillow(file, tolerance=1)
    expect_as_pillow(saved(picture("RGB", 400, 500), "JPEG", quality=98, restart_marker_rows=1), tolerance=1)
    picture("RGB").save(folder / "profile.jpg", icc_profile=bytes(200_000))
    expect_as_pillow(folder / "profile.jpg", tolerance=1)
    fillers = [
        b"\x55" * 24,
        b"\xde\xad\xbe\xef" * 50_000,
        (noise(300) % 255).tobytes(),
        b"a camera's own words",
    ]
    codings = [{}, {"subsampling": 0, "optimize": True}, {"progressive": True}, {"restart_marker_rows": 1}]
    for mode, filler, coding in itertools.product(["L", "RGB", "CMYK"], fillers, codings):
        file = saved(picture(mode), "JPEG", **coding)
        file.write_bytes(file.read_bytes()[:-2] + filler + b"\xff\xd9")
        expect_as_pillow(file, tolerance=1)
    for orientation in range(1, 9):
        expect_as_pillow(saved(picture("I;16"), "PNG", exif=turned(orientation)))
        expect_as_pillow(saved(picture("RGB"), "JPEG", exif=turned(orientation)), tolerance=1)


def tiff(values, **options):
    file = new_file(values.dtype, *(str(value)[:12] for value in options.values()), ".tif")
    tifffile.imwrite(file, values, **{"photometric": "minisblack", **options})
    return file


def tiff_grid():
    blocks = [{"rowsperstrip": 5}, {"tile": (16, 32)}]
    compressions = itertools.cycle([None, "zlib", "lzw", "packbits", "zstd", "lzma", "zlib"])
    for dtype, layout, block, order in itertools.product(TYPES, ["HW", "HWC", "CHW"], blocks, "<>"):
        shape = [{"H": HEIGHT, "W": WIDTH, "C": 13}[axis] for axis in layout]
        compression = next(compressions)
        file = tiff(
            noise(shape, dtype),
            planarconfig={"HW": None, "HWC": "contig", "CHW": "separate"}[layout],
            byteorder=order,
            bigtiff=len(cases) % 5 == 0,
            compression=compression,
            predictor=compression in ("zlib", "lzw") and dtype not in ("u8", "i8"),
            metadata=None,
            **block,
        )
        expect_as_tifffile(file, layout)
    expect_as_tifffile(tiff(noise((300, 200), "u2"), rowsperstrip=300), "HW")

    # This slide has 10,000 million pixels.
    tile = noise((1024, 1024))
    slide = write("slide.tif", tiled_tiff(100_000, 1024, zlib.compress(tile.tobytes(), 1)))
    patch = np.roll(tile, (32, 32), (0, 1))[:64, :64]
    add(slide, region=[90 * 1024 - 32, 80 * 1024 - 32, 64, 64], patch=patch.ravel().tolist())

    # A region does not touch the damaged tile.
    values = noise((64, 64))
    file = tiff(values, tile=(32, 32), compression="zlib")
    file.write_bytes(file.read_bytes()[:-100])
    add(file, region=[0, 0, 64, 32], patch=values[:, :32].ravel().tolist())


def tiff_colours():
    for mode in ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "I;16"]:
        for compression in ["raw", "tiff_lzw"]:
            expect_as_pillow(saved(picture(mode), "TIFF", compression=compression))
    expect_as_pillow(saved(picture("1"), "TIFF", compression="group4"))
    expect_as_pillow(saved(picture("RGB"), "TIFF", compression="jpeg"), tolerance=1)
    for block in [{"rowsperstrip": 16}, {"tile": (16, 32)}]:
        file = tiff(noise((HEIGHT, WIDTH, 3)), photometric="rgb", compression="jpeg", **block)
        expect_as_tifffile(file, "HWC", tolerance=1)
        for dtype in ["u1", "?"]:
            expect_as_pillow(tiff(noise((HEIGHT, WIDTH), dtype), photometric="miniswhite", **block))
    expect_as_pillow(tiff(noise((HEIGHT, WIDTH)) >> 4, bitspersample=4))
    expect_as_pillow(tiff(noise((4, HEIGHT, WIDTH)), photometric="rgb", planarconfig="separate"))
    expect_as_tifffile(tiff(noise((HEIGHT, WIDTH, 4)), photometric="rgb", extrasamples=[0]), "HWC")
    expect_as_tifffile(tiff(noise((HEIGHT, WIDTH, 4), "u2"), photometric="rgb"), "HWC")
    for orientation in range(1, 9):
        expect_as_pillow(
            tiff(noise((HEIGHT, WIDTH, 3)), photometric="rgb", extratags=[(274, 3, 1, orientation)])
        )

    labels = noise((5, 7), "u4") >> 12
    for dtype in ["u4", "i4"]:
        expect_mask(tiff(labels.astype(dtype)), labels, 500_000)
    flags = noise((5, 7), "?")
    expect_mask(tiff(flags, photometric="miniswhite"), flags, 0)
    indexed = picture("P", 5, 7)
    expect_mask(saved(indexed, "TIFF"), np.asarray(indexed), 100)
    for colours in [1, 3]:
        layer = np.dstack([0 * flags] * colours + [255 * flags]).astype("u1")
        expect_mask(saved(Image.fromarray(layer), "TIFF"), flags, 0)


def tiff_samples():
    for bits, block, order in itertools.product(
        [9, 10, 12, 14], [{"rowsperstrip": 5}, {"tile": (16, 32)}], "<>"
    ):
        for layout, shape in {"HW": (HEIGHT, WIDTH), "HWC": (HEIGHT, WIDTH, 3)}.items():
            values = noise(shape, "u2") >> (16 - bits)
            colours = "rgb" if layout == "HWC" else "minisblack"
            file = tiff(values, bitspersample=bits, byteorder=order, photometric=colours, **block)
            expect_as_tifffile(file, layout)
    values = noise((HEIGHT, WIDTH)) >> 2
    expect(tiff(values, bitspersample=6), np.round(values / 63 * 255).astype("u1"), "HW")

    for dtype, top in {"u2": 65535, "i2": -1, "f4": 1}.items():
        values = noise((HEIGHT, WIDTH), dtype)
        expect(tiff(values, photometric="miniswhite"), top - values, "HW")

    for dtype, nodata in [("u1", None), ("u2", 65535), ("i2", -9999), ("f4", None), ("f8", -9999)]:
        tiles = iter([noise((16, 16), dtype), None, noise((16, 16), dtype), None])
        file = new_file("sparse", dtype)
        tags = [(42113, "s", 0, str(nodata))] if nodata else []
        tifffile.imwrite(
            file, tiles, shape=(30, 30), dtype=dtype, tile=(16, 16), compression="zlib", extratags=tags
        )
        values = tifffile.imread(file)
        expect(file, values if dtype[0] == "u" else np.where(values == nodata, np.nan, values), "HW")


def tiff_stacks():
    values = noise((19, HEIGHT, WIDTH), "u2")
    names = [f"marker <{i}> é" for i in range(19)]
    file = folder / "pyramid.ome.tif"
    with tifffile.TiffWriter(file, bigtiff=True) as writer:
        options = {"tile": (16, 16), "compression": "zlib"}
        writer.write(values, subifds=1, metadata={"axes": "CYX", "Channel": {"Name": names}}, **options)
        writer.write(values[:, ::2, ::2], subfiletype=1, **options)
        writer.write(noise((8, 8, 3)), photometric="rgb", metadata={"Name": "thumbnail"})
    expect_as_tifffile(file, "CHW", names=names)
    expect_as_tifffile(tiff(noise((HEIGHT, WIDTH, 3)), photometric="rgb", ome=True), "HWC")
    shuffled = "".join(
        f'<TiffData IFD="{page}" FirstC="{channel}"/>' for channel, page in enumerate([2, 0, 1])
    )
    expect(tiff(values[:3], description=ome_xml(shuffled), metadata=None), values[[2, 0, 1]], "CHW")

    expect_as_tifffile(tiff(values), "CHW")
    expect(tiff(values[None]), values, "CHW")
    for axes in ["CYX", "ZYX"]:
        expect_as_tifffile(tiff(values, imagej=True, metadata={"axes": axes}), "CHW")
    for axes in ["CHW", "NHW"]:
        expect_as_tifffile(tiff(values, metadata=None), axes, axes=axes)
    with tifffile.TiffWriter(folder / "levels.tif") as writer:
        for step in [1, 2, 4]:
            writer.write(values[0, ::step, ::step], metadata=None)
    expect(folder / "levels.tif", values[0], "HW")


def numpy_files():
    versions = itertools.cycle([(1, 0), (2, 0), (3, 0)])
    for dtype, order, memory in itertools.product([*TYPES, "?"], "<>", "CF"):
        for layout, shape in {"HW": (9, 11), "NHWC": (2, 9, 11, 3), "NCHW": (3, 5, 9, 11)}.items():
            file = new_file(dtype, memory, layout)
            with open(file, "wb") as stream:
                np.lib.format.write_array(stream, noise(shape, order + dtype).copy(memory), next(versions))
            expect(file, np.load(file), layout)
        expect_numbers(file, np.load(file), arrays=[""])

    arrays = {"train_images": noise((6, 28, 28)), "rgb": noise((6, 28, 28, 3)), "labels": noise((6, 1), "i2")}
    for save, zip64_from in itertools.product([np.savez, np.savez_compressed], [zipfile.ZIP64_LIMIT, 1]):
        file = new_file(save.__name__, zip64_from, ".npz")
        with mock.patch("zipfile.ZIP64_LIMIT", zip64_from):
            save(file, **arrays)
        expect(file, np.load(file)["train_images"], "NHW", array="train_images")
        expect(file, np.load(file)["rgb"], "NHWC", array="rgb")
        expect_numbers(file, np.load(file)["labels"], array="labels", arrays=sorted(arrays))

    # Too large to be inflated into memory.
    large = np.zeros((70, 1024, 1024), "u1")
    large[-1, -4:, -4:] = noise((4, 4))
    np.savez_compressed(folder / "large.npz", large)
    add(folder / "large.npz", item=69, region=[1020, 1020, 4, 4], patch=large[-1, -4:, -4:].ravel().tolist())

    # Sparse, and longer than 32 bits can count.
    sparse = np.lib.format.open_memmap(folder / "sparse.npy", "w+", "u1", (5000, 1024, 1024))
    sparse[-1, -1, -2:] = [5, 6]
    sparse.flush()
    add(folder / "sparse.npy", item=4999, region=[1023, 1022, 1, 2], patch=[5, 6])


def hdf5_files():
    storages = [
        {},
        {"chunks": (1, 13, 16, 16), "compression": "gzip"},
        {"chunks": (2, 5, 7, 9), "compression": "gzip", "shuffle": True},
        {"chunks": (2, 5, 7, 9), "compression": "gzip", "fletcher32": True},
        {"chunks": (2, 5, 7, 9)},
        {"chunks": (1, 13, 16, 16), "compression": "lzf"},
        {"chunks": (2, 5, 7, 9), "compression": "lzf", "shuffle": True, "fletcher32": True},
    ]
    for dtype, storage in itertools.product(
        ["u1", "<u2", ">u2", "i1", ">i4", "f2", ">f4", "f8", "?"], storages
    ):
        file = new_file(dtype, *storage, ".h5")
        # LZF leaves a chunk of noise as it is.
        values = noise((3, 13, 16, 16), dtype)[:, [0] * 13]
        values[2] = noise((13, 16, 16), dtype)
        with h5py.File(file, "w") as archive:
            archive.create_dataset("sentinel2", data=values, **storage)
            archive.create_dataset(
                "more/labels", data=noise((5, 2), dtype), chunks=(2, 1), compression="gzip"
            )
            archive["scalar"] = 2.5
        with h5py.File(file) as archive:
            expect(file, archive["sentinel2"][:], "NCHW", array="sentinel2")
            names = ["more/labels", "scalar", "sentinel2"]
            expect_numbers(file, archive["more/labels"][:], array="/more/labels", arrays=names)
    expect_numbers(file, np.array(2.5), array="scalar", arrays=names)


def real_samples(root):
    for file in sorted(Path(root).rglob("*")):
        if file.suffix in (".png", ".jpg"):
            expect_as_pillow(file, tolerance=int(file.suffix == ".jpg"))
        elif file.suffix in (".tif", ".tiff"):
            with tifffile.TiffFile(file) as opened:
                channels = ElementTree.fromstring(opened.ome_metadata or "<none/>").findall(".//{*}Channel")
                layout = opened.series[0].axes.translate(str.maketrans("YXS", "HWC"))
            expect_as_tifffile(file, layout, names=[channel.get("Name") for channel in channels])
        elif file.suffix == ".npz":
            archive = np.load(file)
            for name, values in archive.items():
                if name.endswith("images"):
                    expect(file, values, "NHWC"[: values.ndim], array=name)
                else:
                    expect_numbers(file, values, array=name, arrays=sorted(archive))


kinds = {
    "pictures": [pictures],
    "tiff": [tiff_grid, tiff_colours, tiff_samples, tiff_stacks],
    "arrays": [numpy_files, hdf5_files],
}
if __name__ == "__main__":
    for make in kinds.get(sys.argv[2], [lambda: real_samples(sys.argv[2])]):
        make()
    save_cases()
