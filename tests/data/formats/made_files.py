"""Makes BMP, DICOM and NIfTI files, for the scripts that expect them to be read or refused."""

import io
import struct

import nibabel
import numpy as np
import pydicom
from PIL import Image
from pydicom import encaps, uid


def by_pillow(image, kind, **options):
    stream = io.BytesIO()
    (image if isinstance(image, Image.Image) else Image.fromarray(image)).save(stream, kind, **options)
    return stream.getvalue()


def bmp(width, height, bits, pixels, compression=0, table=b"", header=40):
    """`table` is the palette or the masks."""
    if header == 12:
        info = struct.pack("<IHHHH", 12, width, height, 1, bits)
    else:
        info = struct.pack("<IiiHHI", header, width, height, 1, bits, compression).ljust(40, b"\0")
    start = (info + table).ljust(header, b"\0")
    return b"BM" + struct.pack("<III", 14 + len(start) + len(pixels), 0, 14 + len(start)) + start + pixels


def item(**attributes):
    data = pydicom.Dataset()
    data.update(attributes)
    return data


def dicom(pixels, model="MONOCHROME2", bits=None, **attributes):
    data = item(SOPClassUID=uid.SecondaryCaptureImageStorage, SOPInstanceUID="1.2.3", Modality="OT")
    data.set_pixel_data(pixels, model, bits or 8 * pixels.itemsize, generate_instance_uid=False)
    data.update(attributes)
    return data


def with_frames(data, syntax, frames, **options):
    data.file_meta.TransferSyntaxUID = syntax
    data.PixelData = encaps.encapsulate(frames, **options)
    data["PixelData"].VR = "OB"
    data["PixelData"].is_undefined_length = True
    return data


def dicom_bytes(data, syntax=None):
    if syntax and syntax.is_compressed:
        data.compress(syntax, generate_instance_uid=False)
    elif syntax:
        data.file_meta.TransferSyntaxUID = syntax
    stream = io.BytesIO()
    pydicom.dcmwrite(stream, data, enforce_file_format=True)
    return stream.getvalue()


def nifti(voxels, affine=None, version=nibabel.Nifti1Image, order="<", scale=None):
    header = version.header_class(endianness=order)
    volume = version(voxels, np.eye(4) if affine is None else affine, header, dtype=voxels.dtype)
    if scale:
        volume.header.set_slope_inter(*scale)
    return volume
