"""As readable_files.py, for BMP, WebP, GIF, JPEG 2000, DICOM and NIfTI."""

import gzip
import io
import itertools
import struct
import sys

import imagecodecs
import nibabel
import numpy as np
import pydicom
from cases import noise, save_cases
from made_files import bmp, by_pillow, dicom, dicom_bytes, item, nifti, with_frames
from PIL import Image, ImageSequence
from pydicom import uid
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi_lut
from readable_files import expect, expect_as_pillow, expect_mask, new_file

HEIGHT, WIDTH = 13, 18
SIDES = (HEIGHT, WIDTH)


def saved(content, *words):
    file = new_file(*words)
    file.write_bytes(content)
    return file


def picture(mode):
    if mode == "P":
        image = Image.fromarray(noise(SIDES) % 200).convert("P")
        image.putpalette(noise(600).tobytes())
        return image
    return Image.fromarray(noise((*SIDES, 4))).convert(mode)


def expect_in_colour(file, **fields):
    frames = [np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(Image.open(file))]
    expect(file, np.stack(frames[:1] if fields else frames), "NHWC", **fields)


def bmp_files():
    for mode in ["1", "L", "P", "RGB", "RGBA"]:
        expect_as_pillow(saved(by_pillow(picture(mode), "BMP"), mode, ".bmp"))
    indexed = picture("P")
    expect_mask(saved(by_pillow(indexed, "BMP"), "mask.bmp"), np.asarray(indexed), 99)
    for bits, header, height in itertools.product([1, 4, 8, 16, 24, 32], [12, 40, 124], [HEIGHT, -HEIGHT]):
        if header > 12 or height > 0:
            rows = noise((HEIGHT, (WIDTH * bits + 31) // 32 * 4)).tobytes()
            palette = noise((1 << bits, 3 if header == 12 else 4)).tobytes() if bits <= 8 else b""
            start = bmp(WIDTH, height, bits, b"", header=header)[14:] + palette
            file = saved(b"BM" + struct.pack("<III", 0, 0, 14 + len(start)) + start + rows, bits, header)
            expect_as_pillow(file)
    for bits, header, masks in [(16, 40, (0xF800, 0x7E0, 0x1F)), (32, 108, (0xFF << 24, 0xFF << 16, 0xFF00))]:
        rows = noise((HEIGHT, WIDTH * bits // 8)).tobytes()
        expect_as_pillow(
            saved(bmp(WIDTH, HEIGHT, bits, rows, 3, struct.pack("<III", *masks), header), "masked")
        )
    for bits in [8, 4]:
        # A run, six pixels that are spelt out, a jump, and a run to the row's end.
        spelt = noise(6 if bits == 8 else 4).tobytes()
        row = b"\x05\x9c\0\x06" + spelt + b"\0\x02\x03\0\x04\x27\0\0"
        palette = noise((1 << bits, 4)).tobytes()
        expect_as_pillow(saved(bmp(WIDTH, HEIGHT, bits, row * HEIGHT + b"\0\1", 8 // bits, palette), "runs"))


def moving_square():
    frames = [picture("P")]
    for step in range(3):
        frames.append(frames[-1].copy())
        frames[-1].paste(step, (3 * step, 2, 3 * step + 5, 9))
    return frames


def gif_and_webp_files():
    for mode, interlace in itertools.product(["1", "L", "P", "RGB"], [False, True]):
        image = picture(mode).resize((WIDTH, 21))
        expect_in_colour(saved(by_pillow(image, "GIF", interlace=interlace), mode, ".gif"))
    indexed = picture("P")
    file = saved(by_pillow(indexed, "GIF", transparency=7, optimize=False), "mask.gif")
    expect_in_colour(file)
    expect_mask(file, np.asarray(indexed), 99)
    first, *others = moving_square()
    kinds = [("GIF", {"disposal": disposal}) for disposal in range(4)] + [("WEBP", {"lossless": True})]
    for kind, options in kinds:
        file = saved(by_pillow(first, kind, save_all=True, append_images=others, **options), "moving", kind)
        expect_in_colour(file)
        expect_in_colour(file, axes="HW")
    for mode, lossless in itertools.product(["L", "RGB", "RGBA"], [False, True]):
        expect_as_pillow(saved(by_pillow(picture(mode), "WEBP", lossless=lossless), mode, ".webp"))
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        expect_as_pillow(saved(by_pillow(picture("RGB"), "WEBP", exif=exif), "turned.webp"))


def jpeg_2000_files():
    for mode, is_bare in itertools.product(["L", "LA", "RGB", "RGBA"], [False, True]):
        expect_as_pillow(saved(by_pillow(picture(mode), "JPEG2000", no_jp2=is_bare), mode, ".jp2"))
    expect_as_pillow(saved(by_pillow(picture("CMYK"), "JPEG2000"), "inks.jp2"))
    expect_as_pillow(saved(by_pillow(picture("YCbCr"), "JPEG2000"), "ycc.jp2"), tolerance=1)
    expect_as_pillow(saved(by_pillow(noise(SIDES, "u2"), "JPEG2000"), "deep.jp2"))
    variants = [
        {"irreversible": True, "mct": 1},
        {"signed": True},
        {"tile_size": (8, 8), "num_resolutions": 2},
        {"tile_size": (16, 16), "offset": (3, 5), "tile_offset": (1, 2), "num_resolutions": 2},
    ]
    for options in variants:
        content = by_pillow(picture("RGB"), "JPEG2000", **options)
        values = imagecodecs.jpeg2k_decode(content)
        expect(
            saved(content, *options), (values.astype("i2") + 128 * ("signed" in options)).astype("u1"), "HWC"
        )
    for values, bits in [
        (noise((*SIDES, 3), "u2") >> 4, 12),
        (noise((*SIDES, 6), "u2"), 16),
        (noise((*SIDES, 1), "i2"), 16),
    ]:
        content = imagecodecs.jpeg2k_encode(values, level=0, bitspersample=bits, planar=False)
        expect(saved(content, "bands.jp2"), values, "HWC")


def masks_in_alpha():
    painted = noise(SIDES) > 99
    layer = np.full((*SIDES, 4), 255, "u1")
    layer[..., 3] *= painted
    masks = struct.pack("<IIII", 0xFF0000, 0xFF00, 0xFF, 0xFF << 24)
    for content in [
        bmp(WIDTH, -HEIGHT, 32, layer.tobytes(), 3, masks, 124),
        by_pillow(layer, "WEBP", lossless=True, exact=True),
        by_pillow(layer, "JPEG2000"),
        by_pillow(layer[..., 2:], "JPEG2000", no_jp2=True),
    ]:
        expect_mask(saved(content, "layer"), painted, 0)


def expect_as_pydicom(content, *words, change=lambda values, data: values, **fields):
    data = pydicom.dcmread(io.BytesIO(content), force=True)
    values = change(data.pixel_array, data)
    layout = "N" * (data.get("NumberOfFrames", 1) > 1) + "HW"
    expect(saved(content, *words, ".dcm"), values, layout + "C" * (values.ndim - len(layout)), **fields)


def dicom_syntaxes():
    syntaxes = [
        uid.ImplicitVRLittleEndian,
        uid.ExplicitVRLittleEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.RLELossless,
        uid.JPEGLSLossless,
        uid.JPEG2000Lossless,
    ]
    # The encoder of JPEG 2000 needs this size.
    sides = (33, 35)
    for syntax, frames in itertools.product(syntaxes, [(), (3,)]):
        for kind, bits, model in [
            ("u1", 8, "MONOCHROME2"),
            ("u2", 12, "MONOCHROME2"),
            ("i2", 12, "MONOCHROME2"),
            ("u1", 8, "RGB"),
        ]:
            values = noise((*frames, *sides, *[3] * (model == "RGB")), kind)
            values = values // 4 >> (8 * values.itemsize - bits) << (2 if kind != "u1" else 0)
            expect_as_pydicom(dicom_bytes(dicom(values, model, bits), syntax), syntax.keyword, kind, model)
    grey = noise((2, *SIDES), "u2") >> 4
    big = dicom(grey, bits=12, PixelData=grey.astype(">u2").tobytes())
    expect_as_pydicom(dicom_bytes(big, uid.ExplicitVRBigEndian), "big-endian")
    content = dicom_bytes(dicom(grey, bits=12), uid.ImplicitVRLittleEndian)
    expect(saved(content[content.index(b"\x08\0\x16\0") :], "headless"), grey, "NHW")
    expect(saved(b"II*\0" + content[4:], "tiff-preamble"), grey, "NHW")
    for bits, fragments in [(12, 1), (16, 3)]:
        streams = [imagecodecs.jpeg8_encode(frame, lossless=True, bitspersample=bits) for frame in grey]
        data = with_frames(
            dicom(grey, bits=bits), uid.JPEGLosslessSV1, streams, fragments_per_frame=fragments, has_bot=False
        )
        expect(saved(dicom_bytes(data), "lossless-jpeg"), grey, "NHW")
    stream = imagecodecs.jpeg8_encode(grey[0], level=90, bitspersample=12)
    data = with_frames(dicom(grey[0], bits=12), uid.JPEGExtended12Bit, [stream])
    expect(saved(dicom_bytes(data), "deep-jpeg"), imagecodecs.jpeg8_decode(stream), "HW")
    for mode, model in [("L", "MONOCHROME2"), ("RGB", "YBR_FULL_422")]:
        streams = [by_pillow(picture(mode), "JPEG", subsampling=1) for _ in range(2)]
        values = np.stack([np.asarray(Image.open(io.BytesIO(stream))) for stream in streams])
        data = with_frames(
            dicom(values, "RGB" if mode == "RGB" else model, PhotometricInterpretation=model),
            uid.JPEGBaseline8Bit,
            streams,
        )
        expect(saved(dicom_bytes(data), "baseline", mode), values, "NHWC"[: values.ndim], tolerance=2)


def dicom_meanings():
    def expect_both_ways(data, *words, **fields):
        for syntax in [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian]:
            expect_as_pydicom(dicom_bytes(data, syntax), *words, **fields)

    grey = noise(SIDES, "u2") >> 4
    scaled = {"RescaleSlope": 0.5, "RescaleIntercept": -1024}
    expect_both_ways(dicom(grey, bits=12, **scaled), "rescaled", change=apply_modality_lut)
    expect_both_ways(dicom(noise(SIDES), **scaled), "small", change=apply_modality_lut)
    expect_both_ways(dicom(noise(SIDES), RescaleSlope=1, RescaleIntercept=0), "picture")
    table = item(LUTDescriptor=[3000, 100, 16])
    table.add_new("LUTData", "OW", noise(3000, "u2").tobytes())
    data = dicom(grey, bits=12, ModalityLUTSequence=[table])
    expect_both_ways(data, "table", change=lambda values, data: apply_modality_lut(values, data).astype("f4"))
    expect_both_ways(dicom(noise(SIDES), "MONOCHROME1"), "inverted", change=lambda values, _: 255 - values)
    expect_both_ways(dicom(grey, "MONOCHROME1", 12), "inverted", change=lambda values, _: 4095 - values)
    data = dicom(noise(SIDES, "i2") >> 4, "MONOCHROME1", 12, **scaled)
    expect_both_ways(data, "inverted", change=lambda values, data: apply_modality_lut(~values, data))
    for kind in ["u2", "i2"]:
        expect_both_ways(dicom(noise(SIDES, kind), BitsStored=10, HighBit=9), "overlaid", kind)
    data = dicom(noise(SIDES), BitsAllocated=32, FloatPixelData=noise(SIDES, "f4").tobytes())
    del data.PixelData, data.BitsStored, data.HighBit, data.PixelRepresentation
    expect_both_ways(data, "floats")
    packed = pydicom.pixels.pack_bits(noise((3, *SIDES)) % 2)
    expect_both_ways(
        dicom(noise((3, *SIDES)), BitsAllocated=1, BitsStored=1, HighBit=0, PixelData=packed), "bits"
    )

    frames = noise((3, *SIDES), "u2")
    groups = [
        item(PixelValueTransformationSequence=[item(RescaleSlope=n + 1, RescaleIntercept=-n)])
        for n in range(3)
    ]
    steps = np.arange(3.0)[:, None, None]
    data = dicom(frames, PerFrameFunctionalGroupsSequence=groups)
    expect_both_ways(data, "enhanced", change=lambda values, _: values * (steps + 1) - steps)
    data = dicom(
        frames, SharedFunctionalGroupsSequence=groups[2:], PerFrameFunctionalGroupsSequence=[item()] * 3
    )
    expect_both_ways(data, "shared", change=lambda values, _: values * 3.0 - 2)

    colour = noise((2, *SIDES, 3))
    expect_both_ways(dicom(colour, "RGB", PlanarConfiguration=1), "planar")
    expect_both_ways(dicom(colour, "YBR_FULL"), "ycc", tolerance=1)
    halved = {"PhotometricInterpretation": "YBR_FULL_422", "PixelData": noise((2, *SIDES, 2)).tobytes()}
    expect_both_ways(dicom(colour, "YBR_FULL", **halved), "halved", tolerance=1)
    data = dicom(noise(SIDES), "PALETTE COLOR")
    for name in ["Red", "Green", "Blue"]:
        data.add_new(name + "PaletteColorLookupTableDescriptor", "US", [200, 20, 16])
        data.add_new(name + "PaletteColorLookupTableData", "OW", noise(200, "u2").tobytes())
    expect_both_ways(
        data, "palette", change=lambda values, data: (apply_color_lut(values, data) >> 8).astype("u1")
    )

    def windowed(values, data):
        # The library's output spans what the file could store.
        ends = apply_modality_lut(np.array([0, 4095]), data) if "WindowCenter" in data else [0, 65535]
        shade = (apply_voi_lut(apply_modality_lut(values, data), data) - ends[0]) / (ends[1] - ends[0])
        return np.round(
            255 * (1 - shade if data.PhotometricInterpretation == "MONOCHROME1" else shade)
        ).astype("u1")

    for model, function in itertools.product(["MONOCHROME1", "MONOCHROME2"], ["LINEAR", "SIGMOID"]):
        data = dicom(
            grey, model, 12, WindowCenter=[-200, 0], WindowWidth=[900, 5], VOILUTFunction=function, **scaled
        )
        expect_both_ways(data, "window", function, change=windowed, window=[0, 0], tolerance=1)
    expect_both_ways(dicom(grey, bits=12, VOILUTSequence=[table]), "curve", change=windowed, window=[0, 0])
    chosen = np.round(255 * np.clip((grey / 2 - 1024 + 160) / 400, 0, 1)).astype("u1")
    expect(
        saved(dicom_bytes(dicom(grey, bits=12, **scaled)), "chosen"),
        chosen,
        "HW",
        window=[40, 400],
        tolerance=1,
    )


def expect_as_nibabel(volume, *words, layout="WHN", towards="LPS", **fields):
    """The slices are those of the volume once its axes point that way."""
    for ending, pack in [(".nii", bytes), (".nii.gz", gzip.compress)]:
        file = saved(pack(volume.to_bytes()), *words, ending)
        loaded = nibabel.load(file)
        turn = nibabel.orientations.ornt_transform(
            nibabel.io_orientation(loaded.affine), nibabel.orientations.axcodes2ornt(towards)
        )
        values = nibabel.apply_orientation(np.asarray(loaded.dataobj), turn)
        if values.dtype.names:
            values = np.stack([values[name] for name in "RGB"], -1)
        if fields.get("axes") == "NHW":
            values = values.reshape(*values.shape[:2], -1, order="F")
        expect(file, values, layout, **fields)


def nifti_files():
    shape = (7, 6, 5)
    kinds = ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f4", "f8"]
    for kind, (version, order) in zip(
        kinds, itertools.cycle(itertools.product([nibabel.Nifti1Image, nibabel.Nifti2Image], "<>"))
    ):
        expect_as_nibabel(nifti(noise(shape, kind), version=version, order=order), kind)
    for version in [nibabel.Nifti1Image, nibabel.Nifti2Image]:
        expect_as_nibabel(
            nifti(noise(shape, "u2"), version=version, order=">", scale=(0.25, -1024)), "scaled"
        )
    tilt = nibabel.eulerangles.euler2mat(0.2, -0.1, 0.15)
    for number, (axes, signs) in enumerate(
        itertools.product(itertools.permutations(range(3)), [(1, 1, 1), (-1, 1, -1), (1, -1, 1)])
    ):
        affine = nibabel.affines.from_matvec(tilt @ (np.eye(3)[:, axes] * signs * [1, 1.2, 1.5]))
        volume = nifti(
            noise(shape, "i2"), affine, [nibabel.Nifti1Image, nibabel.Nifti2Image][number // 2 % 2]
        )
        if number % 2:
            volume.set_qform(affine, 1)
            volume.set_sform(None, 0)
        expect_as_nibabel(volume, "turned")
    expect_as_nibabel(nibabel.Nifti1Image(noise(shape), None), "unplaced")
    expect_as_nibabel(nifti(noise((3, 9, 8)), np.diag([5, 1, 1, 1])), "sagittal", layout="NWH", towards="RPI")
    expect_as_nibabel(nifti(noise((9, 1, 8))), "coronal", layout="WNH", towards="LAI")
    expect_as_nibabel(nifti(noise((*shape, 4), "f4")), "contrasts", layout="WHNC")
    expect_as_nibabel(nifti(noise((*shape, 20), "u2")), "series", layout="WHNC", axes="NCHW")
    expect_as_nibabel(nifti(noise((*shape, 20), "u2")), "series", axes="NHW")
    colours = noise((*shape, 3)).view([(name, "u1") for name in "RGB"])[..., 0]
    expect_as_nibabel(nifti(colours), "colours", layout="WHNC")


kinds = {
    "pictures": [bmp_files, gif_and_webp_files, jpeg_2000_files, masks_in_alpha],
    "dicom": [dicom_syntaxes, dicom_meanings],
    "nifti": [nifti_files],
}
for make in kinds[sys.argv[2]]:
    make()
save_cases()
