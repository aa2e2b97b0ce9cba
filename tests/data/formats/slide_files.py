"""Writes whole slides: those that must give OpenSlide's own pixels, and those that must be refused."""

import io
import struct
import sys

import numpy as np
import openslide
import pydicom
import tifffile
from cases import add, cases, folder, noise, save_cases, write
from PIL import Image

APERIO = "Aperio Image Library\n|AppMag = 20|MPP = 0.499"
JPEG_2000 = {"compression": 33005, "compressionargs": {"reversible": True, "codecformat": "j2k"}}
LEICA = """<?xml version="1.0"?><scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
<collection sizeX="160000" sizeY="100000"><barcode>MQ==</barcode><image>
<pixels sizeX="192" sizeY="128"><dimension sizeX="192" sizeY="128" r="0" ifd="0"/></pixels>
<view sizeX="96000" sizeY="64000" offsetX="20000" offsetY="10000"/>
<scanSettings><objectiveSettings><objective>20</objective></objectiveSettings>
<illuminationSettings><illuminationSource>brightfield</illuminationSource></illuminationSettings>
</scanSettings></image></collection></scn>"""

MIRAX = b"""[GENERAL], SLIDE_ID=id, IMAGENUMBER_X=2, IMAGENUMBER_Y=2, OBJECTIVE_MAGNIFICATION=20
[HIERARCHICAL], HIER_COUNT=1, NONHIER_COUNT=1, INDEXFILE=Index.dat, HIER_0_NAME=Slide zoom level
HIER_0_COUNT=1, HIER_0_VAL_0_SECTION=LEVEL, NONHIER_0_NAME=None, NONHIER_0_COUNT=1, NONHIER_0_VAL_0=None
[DATAFILE], FILE_COUNT=1, FILE_0=Data0000.dat
[LEVEL], IMAGE_CONCAT_FACTOR=0, OVERLAP_X=0, OVERLAP_Y=0, DIGITIZER_WIDTH=64, DIGITIZER_HEIGHT=64
MICROMETER_PER_PIXEL_X=0.25, MICROMETER_PER_PIXEL_Y=0.25, IMAGE_FORMAT=JPEG, IMAGE_FILL_COLOR_BGR=15790300
"""


def pyramid(name, description=APERIO, levels=(1, 4), shape=(200, 328, 3), **options):
    """Each level has its own noise, which tells them apart."""
    with tifffile.TiffWriter(folder / name) as writer:
        for step in levels:
            pixels = noise((shape[0] // step, shape[1] // step, 3))
            writer.write(
                pixels, **{"tile": (64, 64), "metadata": None, "description": description, **options}
            )
    return folder / name


def with_tags(file, name, **tags):
    copy = write(name, file.read_bytes())
    with tifffile.TiffFile(copy, mode="r+b") as opened:
        for tag, value in tags.items():
            opened.pages.first.tags[tag].overwrite(value)
    return copy


def jpeg(height, width, **options):
    stream = io.BytesIO()
    Image.fromarray(noise((height, width, 3))).save(stream, "JPEG", subsampling=0, **options)
    return stream.getvalue()


def hamamatsu_vms():
    write("part.jpg", jpeg(128, 192, restart_marker_blocks=4))
    write("map.jpg", jpeg(16, 32, restart_marker_blocks=2))
    keys = "NoLayers=1\nNoJpegColumns=1\nNoJpegRows=1\nImageFile=part.jpg\nMapFile=map.jpg\nSourceLens=20\n"
    return write("slide.vms", f"[Virtual Microscope Specimen]\n{keys}".encode())


def hamamatsu_ndpi():
    stream = jpeg(128, 192, restart_marker_blocks=4)
    longs = {256: 192, 257: 128, 259: 7, 262: 6, 273: 12, 277: 3, 278: 128, 279: len(stream), 65420: 1}
    entries = [struct.pack("<HHII", tag, 4, 1, value) for tag, value in longs.items()]
    entries += [struct.pack("<HHIf", 65421, 11, 1, 20), struct.pack("<HHIi", 65424, 9, 1, 0)]
    directory = struct.pack("<H", len(entries)) + b"".join(entries) + bytes(8 + 4 * len(entries))
    return write("slide.ndpi", b"II*\0" + struct.pack("<Q", 12 + len(stream)) + stream + directory)


def mirax():
    """Three of four tiles, on a coloured ground."""
    (folder / "mirax").mkdir()
    tiles = [jpeg(64, 64) for _ in range(3)]
    write("mirax/Data0000.dat", b"".join(tiles))
    write("mirax/Slidedat.ini", MIRAX.replace(b", ", b"\n"))
    numbers = [15, 0, 19, 0, 27, len(tiles), 0]
    for at, tile in enumerate(tiles):
        numbers += [at, sum(map(len, tiles[:at])), len(tile), 0]
    write("mirax/Index.dat", b"01.02id" + struct.pack(f"<{len(numbers)}i", *numbers))
    return write("mirax.mrxs", jpeg(8, 8))


def dicom_slide():
    (folder / "dicom").mkdir()
    data, measures, shared = pydicom.Dataset(), pydicom.Dataset(), pydicom.Dataset()
    measures.PixelSpacing = [0.0005, 0.0005]
    shared.PixelMeasuresSequence = [measures]
    data.SOPClassUID = pydicom.uid.VLWholeSlideMicroscopyImageStorage
    data.SeriesInstanceUID = "1.2.3"
    data.ImageType = ["ORIGINAL", "PRIMARY", "VOLUME", "NONE"]
    data.DimensionOrganizationType = "TILED_FULL"
    data.TotalPixelMatrixRows, data.TotalPixelMatrixColumns, data.TotalPixelMatrixFocalPlanes = 100, 128, 1
    data.SharedFunctionalGroupsSequence = [shared]
    data.set_pixel_data(noise((4, 64, 64, 3)), "RGB", 8)
    data.save_as(folder / "dicom/level0.dcm", enforce_file_format=True)
    return folder / "dicom/level0.dcm"


def on_ground(slide, corner, level, size):
    region = slide.read_region(corner, level, size)
    ground = Image.new("RGB", size, "#" + slide.properties.get("openslide.background-color", "FFFFFF"))
    ground.paste(region, mask=region)
    return np.asarray(ground)


def expect_as_openslide(file, micrometres, **fields):
    slide = openslide.OpenSlide(file)
    pixels = on_ground(slide, (0, 0), 0, slide.dimensions)
    raw = write(f"{len(cases)}.raw", pixels.tobytes())
    add(file, expected=str(raw), shape=(1, *pixels.shape), samples="u8", micrometres=micrometres, **fields)


def readable():
    expect_as_openslide(pyramid("lossless.svs", **JPEG_2000), 0.499)
    expect_as_openslide(pyramid("renamed.tif", **JPEG_2000), 0.499)
    expect_as_openslide(pyramid("jpeg.SVS", "Aperio\n|AppMag = 40", compression="jpeg"), 0.25)
    expect_as_openslide(
        pyramid("leica.scn", LEICA, [1], (128, 192), resolution=(2e4, 2e4), resolutionunit=3), 0.5
    )
    expect_as_openslide(hamamatsu_vms(), 0.5)
    expect_as_openslide(hamamatsu_ndpi(), 0.5)
    expect_as_openslide(mirax(), 0.25)
    expect_as_openslide(dicom_slide(), 0.5)

    with tifffile.TiffWriter(folder / "levels.ome.tif", ome=True) as writer:
        small = noise((50, 82, 3))
        sizes = {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.25}
        writer.write(noise((200, 328, 3)), tile=(64, 64), subifds=1, metadata=sizes)
        writer.write(small, tile=(64, 64), subfiletype=1)
    add(
        folder / "levels.ome.tif",
        region=[8, 16, 64, 96],
        least=[16, 24],
        micrometres=0.25,
        patch=small[2:18, 4:28].ravel().tolist(),
    )
    for file in folder / "lossless.svs", pyramid("plain.tif", None, subfiletype=0):
        slide = openslide.OpenSlide(file) if file.suffix == ".svs" else None
        for least, level, step in (16, 1, 4), (17, 0, 1):
            size = (96 // step, 64 // step)
            pixels = (
                on_ground(slide, (16, 8), level, size)
                if slide
                else tifffile.imread(file, key=level)[8 // step :, 16 // step :]
            )
            add(
                file,
                region=[8, 16, 64, 96],
                least=[least, least],
                patch=pixels[: size[1], : size[0]].ravel().tolist(),
            )

    for micrometres, options in [
        (0.5, {"resolution": (2e4, 2e4), "resolutionunit": "centimeter"}),
        (0.5, {"resolution": (50800, 50800), "resolutionunit": "inch"}),
        (0.25, {"resolution": (4, 4), "imagej": True, "metadata": {"unit": "micron"}}),
        (0.25, {"description": "Aperio\n|MPP = 0,25|Left = 1", "metadata": None}),
        (0, {"resolution": (72, 72), "resolutionunit": "inch"}),
        (0, {"resolution": (1200, 1200), "resolutionunit": "inch"}),
        (0, {"resolution": (5000, 5000), "resolutionunit": "none"}),
        (0, {"ome": True, "metadata": {"PhysicalSizeX": 352.8, "PhysicalSizeY": 352.8}}),
    ]:
        file = folder / f"{len(cases)}.tif"
        tifffile.imwrite(file, np.zeros((2, 2, 3), "u1"), **options)
        add(file, region=[0, 0, 1, 1], patch=[0, 0, 0], micrometres=micrometres)


def refused():
    whole = pyramid("whole.svs", levels=[1], **JPEG_2000)
    for file in whole, pyramid("jpeg.svs", levels=[1], compression="jpeg"), hamamatsu_ndpi(), dicom_slide():
        content = file.read_bytes()
        for share in 2, 40:
            (folder / f"{len(cases)}").mkdir()
            add(write(f"{len(cases)}/cut{file.suffix}", content[: len(content) // share]), reason="damaged")
    add(with_tags(whole, "wide.svs", ImageWidth=2**31, ImageLength=2**31), reason="")
    add(with_tags(whole, "large.svs", ImageWidth=60000, ImageLength=60000), reason="")
    add(with_tags(whole, "tiles.svs", TileWidth=60000, TileLength=60000), reason="limits")
    add(write("alone.mrxs", jpeg(8, 8)), reason="beside it are missing")
    add(write("empty.ndpi", b""), reason="empty")
    slide = mirax()
    write("mirax/Data0000.dat", b"\xff\xd8")
    add(slide, reason="damaged")
    slide = hamamatsu_vms()
    (folder / "part.jpg").unlink()
    add(slide, reason="part.jpg")


{"readable": readable, "refused": refused}[sys.argv[2]]()
save_cases()
