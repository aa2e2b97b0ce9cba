"""What the scripts that write samples share. Each is run as: SCRIPT FOLDER KIND."""

import json
import struct
import sys
import zlib
from pathlib import Path

import numpy as np

folder = Path(sys.argv[1])
random = np.random.default_rng(1)
cases = []


def add(file, **fields):
    cases.append({"file": str(file), **fields})


def save_cases():
    (folder / "cases.json").write_text(json.dumps(cases))


def write(name, content):
    (folder / name).write_bytes(content)
    return folder / name


def noise(shape, dtype="u1"):
    """Over the whole range of an integer type."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return random.random(shape) < 0.5
    if dtype.kind == "f":
        return (1000 * random.standard_normal(shape)).astype(dtype)
    return np.frombuffer(random.bytes(int(np.prod(shape)) * dtype.itemsize), dtype).reshape(shape)


def png_chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def png(width, height, stream, extra=b""):
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + extra + png_chunk(b"IDAT", stream) + png_chunk(b"IEND", b"")


def deflated_zeros(mebibytes):
    """A zlib stream, made without compressing that much."""
    packer = zlib.compressobj(wbits=-15)
    piece = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    checksum = ((mebibytes << 20) % 65521) << 16 | 1
    return b"\x78\x9c" + piece * mebibytes + packer.flush() + struct.pack(">I", checksum)


def tiled_tiff(side, tile, stream, samples=1):
    """An 8-bit square whose tiles all share one Deflate stream."""
    count = (-(-side // tile)) ** 2
    offsets, lengths = (8, len(stream)) if count == 1 else (8 + len(stream), 8 + len(stream) + 4 * count)
    tags = {256: side, 257: side, 258: 8, 259: 8, 262: 1, 277: samples, 322: tile, 323: tile}
    entries = [struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items()]
    entries += [struct.pack("<HHII", 324, 4, count, offsets), struct.pack("<HHII", 325, 4, count, lengths)]
    body = stream + struct.pack("<I", 8) * count + struct.pack("<I", len(stream)) * count
    directory = struct.pack("<H", len(entries)) + b"".join(entries) + bytes(4)
    return b"II*\0" + struct.pack("<I", 8 + len(body)) + body + directory


def ome_xml(inside, channels=3):
    return (
        '<?xml version="1.0"?>'
        '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:1">'
        '<Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYZTC" Type="uint16" '
        f'SizeX="45" SizeY="37" SizeC="{channels}" SizeZ="1" SizeT="1">{inside}</Pixels></Image></OME>'
    )
