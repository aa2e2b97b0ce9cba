"""As refused_files.py, for BMP, WebP, GIF, JPEG 2000, DICOM and NIfTI."""

import gzip
import struct
import zlib

import imagecodecs
import numpy as np
from cases import add, deflated_zeros, noise, save_cases, write
from made_files import bmp, by_pillow, dicom, dicom_bytes, item, nifti, with_frames
from pydicom import encaps, uid
from pydicom.dataset import FileMetaDataset


def refuse(name, content, reason, **fields):
    add(write(name, content), reason=reason, **fields)


def patched(content, place, form, *numbers):
    return content[:place] + struct.pack(form, *numbers) + content[place + struct.calcsize(form) :]


def cut_files():
    colour = noise((40, 48, 3))
    grey = noise((40, 48), "u2") >> 6
    whole = {kind: by_pillow(colour, kind) for kind in ["BMP", "WEBP", "GIF", "JPEG2000"]}
    whole["runs"] = bmp(40, 90, 8, b"\x28\x07\0\0" * 90 + b"\0\1", 1, bytes(8))
    whole["tiles"] = by_pillow(colour, "JPEG2000", no_jp2=True, tile_size=(32, 32))
    whole["nii"] = nifti(noise((9, 9, 9), "i2")).to_bytes()
    whole["nii.gz"] = gzip.compress(whole["nii"])
    for syntax in [
        uid.ImplicitVRLittleEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.RLELossless,
        uid.JPEGLSLossless,
        uid.JPEG2000Lossless,
    ]:
        whole[syntax.keyword] = dicom_bytes(dicom(grey), syntax)
    for kind, content in whole.items():
        for length in [len(content) // 3, len(content) - 9]:
            refuse(f"cut-{length}.{kind}", content[:length], "cut short")
    refuse("tile-lost.j2k", whole["tiles"][: whole["tiles"].rindex(b"\xff\x90\0\x0a")], "cut short")
    plain = whole["ImplicitVRLittleEndian"]
    refuse("pixels-lost.dcm", plain[: plain.index(b"\xe0\x7f\x10\0")], "cut short")
    refuse("size-lost.dcm", plain[: plain.index(b"\x28\0\x02\0")], "cut short")
    refuse("altered.nii.gz", patched(whole["nii.gz"], len(whole["nii.gz"]) - 8, "<I", 0), "damaged")

    # Sound containers around frames that are not.
    runs = dicom(grey)
    runs.compress(uid.RLELossless)
    frame = next(encaps.generate_frames(runs.PixelData, number_of_frames=1))
    refuse("short-runs.dcm", dicom_bytes(with_frames(runs, uid.RLELossless, [frame[:-200]])), "damaged DICOM")
    jpeg = by_pillow(colour[..., 0], "JPEG")
    for name, stream, reason in [
        ("short", jpeg[:-300], "cut short"),
        ("closed", jpeg[:-300] + b"\xff\xd9", "remature end"),
        ("small", by_pillow(colour[:20, :, 0], "JPEG"), "not the size"),
    ]:
        refuse(
            f"{name}-jpeg.dcm",
            dicom_bytes(with_frames(dicom(colour[..., 0]), uid.JPEGBaseline8Bit, [stream])),
            reason,
        )
    refuse(
        "frame-lost.dcm",
        dicom_bytes(with_frames(dicom(colour[..., 0], NumberOfFrames=2), uid.JPEGBaseline8Bit, [jpeg])),
        "frames",
    )


def oversized_files():
    small = noise((16, 16))
    refuse("huge.bmp", bmp(60000, 60000, 24, bytes(99)), "limits")
    refuse("lowest.bmp", bmp(2**31 - 1, -(2**31), 8, bytes(99), 1), "limits")
    refuse("empty-inside.bmp", bmp(9000, 9000, 24, bytes(99)), "cut short")
    refuse("huge.gif", patched(by_pillow(small, "GIF"), 6, "<HH", 65535, 65535), "limits")
    frame = b",\0\0\0\0\1\0\1\0\0\2\2D\1\0"
    refuse(
        "long.gif", b"GIF89a" + struct.pack("<HH", 4000, 4000) + bytes(3) + frame * 1000 + b";", "1000 frames"
    )
    refuse("huge.webp", patched(by_pillow(small, "WEBP"), 26, "<HH", 16383, 16383), "limits")
    stream = imagecodecs.jpeg2k_encode(small, codecformat="j2k")
    refuse("huge.j2k", patched(stream, 8, ">II", 2**31 - 1, 2**31 - 1), "limits")
    refuse("tiles.j2k", patched(patched(stream, 8, ">II", 9000, 9000), 24, ">II", 1, 1), "too many tiles")
    refuse("huge.dcm", dicom_bytes(dicom(small, Rows=65535, Columns=65535)), "limits")
    refuse("long.dcm", dicom_bytes(dicom(small, NumberOfFrames=2**31 - 1)), "cut short")
    plain = dicom_bytes(dicom(small), uid.ImplicitVRLittleEndian)
    refuse(
        "nested.dcm",
        plain + b"\xe1\x7f\x10\x10\xff\xff\xff\xff\xfe\xff\0\xe0\xff\xff\xff\xff" * 100_000,
        "nested",
    )
    deflated = dicom_bytes(dicom(small), uid.DeflatedExplicitVRLittleEndian)
    packer = zlib.compressobj(wbits=-15)
    start = packer.compress(b"\xe0\x7f\x10\0OB\0\0" + struct.pack("<I", 512 << 20)) + packer.flush(
        zlib.Z_FULL_FLUSH
    )
    meta = deflated[: 144 + struct.unpack_from("<I", deflated, 140)[0]]
    refuse("bomb.dcm", meta + start + deflated_zeros(512)[2:-4], "far more data")
    volume = nifti(noise((4, 4, 4))).to_bytes()
    refuse("huge.nii", patched(volume, 42, "<HH", 32767, 32767), "limits")
    refuse("bomb.nii.gz", gzip.compress(patched(volume, 42, "<HHH", 2000, 2000, 2000)), "would expand")
    refuse("surplus.nii.gz", gzip.compress(volume) + gzip.compress(bytes(1 << 20)) * 2000, "far longer")
    refuse("absurd.nii", patched(volume, 40, "<8H", 7, *[32767] * 7), "cannot be right")


def unsupported_files():
    grey = noise((8, 8), "u2")
    refuse("holds-png.bmp", bmp(8, 8, 0, by_pillow(grey, "PNG"), 5), "compression 5")
    refuse("film.dcm", dicom_bytes(with_frames(dicom(grey), uid.MPEG4HP41, [bytes(99)])), "MPEG-4")
    refuse("inks.dcm", dicom_bytes(dicom(noise((8, 8, 3)), "RGB", PhotometricInterpretation="HSV")), "HSV")
    refuse("flat.dcm", dicom_bytes(dicom(grey, RescaleSlope=0, RescaleIntercept=0)), "slope is 0")
    refuse("plain.dcm", dicom_bytes(dicom(grey)), "states no window", window=[0, 0])
    report = item(SOPClassUID=uid.BasicTextSRStorage, SOPInstanceUID="1.2.3")
    report.file_meta = FileMetaDataset()
    refuse("report.dcm", dicom_bytes(report, uid.ExplicitVRLittleEndian), "holds no image")
    refuse("series.nii", nifti(noise((4, 4, 4, 20))).to_bytes(), "series of 20 volumes")
    refuse("complex.nii", nifti(np.zeros((4, 4, 4), "c8")).to_bytes(), "data type 32")
    refuse("pair.nii", nifti(noise((4, 4, 4))).to_bytes().replace(b"n+1", b"ni1"), "one .nii file")


cut_files()
oversized_files()
unsupported_files()
save_cases()
