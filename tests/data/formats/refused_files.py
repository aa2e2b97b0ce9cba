"""Writes files that must be refused, each with words that the reason must hold."""

import io
import struct
import sys
import zipfile
import zlib

import h5py
import imagecodecs
import numpy as np
import tifffile
from cases import add, deflated_zeros, folder, noise, ome_xml, png, save_cases, tiled_tiff, write
from PIL import Image


def refuse(name, content, reason, **fields):
    add(write(name, content), reason=reason, **fields)


def made_by(save, *arguments, **options):
    stream = io.BytesIO()
    save(stream, *arguments, **options)
    return stream.getvalue()


def tiff(values, **options):
    return made_by(tifffile.imwrite, values, **{"photometric": "minisblack", **options})


def sparse_tiff(side, tile=16):
    """Only its first tile is written."""
    tiles = iter([noise((tile, tile))] + [None] * ((side // tile) ** 2 - 1))
    return tiff(tiles, shape=(side, side), dtype="u1", tile=(tile, tile), compression="zlib")


def jpeg_claiming(side, **options):
    content = made_by(Image.new("RGB", (16, 16)).save, "JPEG", subsampling=0, **options)
    place = content.index(b"\xff\xc2" if options else b"\xff\xc0") + 5
    return content[:place] + struct.pack(">HH", side, side) + content[place + 4 :]


def npy_header(shape):
    return made_by(
        np.lib.format.write_array_header_1_0, {"descr": "|u1", "fortran_order": False, "shape": shape}
    )


def npz_with_long_list():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for index in range(1100):
            member = zipfile.ZipInfo(f"{index}.npy")
            member.comment = b"x" * 65000
            archive.writestr(member, b"")
    return stream.getvalue()


def npz_bomb(shape, claimed):
    header = npy_header(shape)
    packer = zlib.compressobj(wbits=-15)
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(
            "a.npy", packer.compress(header) + packer.flush(zlib.Z_FULL_FLUSH) + deflated_zeros(2048)[2:-4]
        )
        archive.filelist[0].compress_type = zipfile.ZIP_DEFLATED
        archive.filelist[0].file_size = len(header) + claimed
    return stream.getvalue()


def hdf5(*arguments, chunk=None, **options):
    stream = io.BytesIO()
    with h5py.File(stream, "w") as archive:
        array = archive.create_dataset("a", *arguments, **options)
        if chunk:
            array.id.write_direct_chunk((0,) * array.ndim, chunk)
    return stream.getvalue()


def bombs():
    zeros = deflated_zeros(2048)
    refuse("absurd.png", png(2_000_000_000, 2_000_000_000, zeros[:99]), "the limits are")
    refuse("bomb.png", png(45_000, 45_000, zeros), "the limits are")
    refuse("surplus.png", png(8, 8, zeros), "far more data")
    refuse("hollow.png", png(12_000, 12_000, zeros[:99]), "damaged PNG")
    refuse("absurd.jpg", jpeg_claiming(60_000), "the limits are")
    refuse("bytes.jpg", jpeg_claiming(12_000), "256 MiB")
    refuse("hollow.jpg", jpeg_claiming(9400), "damaged JPEG")
    refuse("hollow-progressive.jpg", jpeg_claiming(9400, progressive=True), "damaged JPEG")

    refuse("absurd.tif", tiled_tiff(2_000_000_000, 2_000_000_000, zeros[:99]), "smaller tiles")
    refuse("bomb.tif", tiled_tiff(100_000, 1024, deflated_zeros(1)), "the limits are")
    refuse("tile.tif", tiled_tiff(16, 46_336, zeros), "smaller tiles")
    refuse("surplus.tif", tiled_tiff(16, 16, zeros), "far more data")
    refuse("hollow.tif", tiled_tiff(12_000, 12_000, zeros[:99]), "damaged TIFF")
    refuse("sparse.tif", sparse_tiff(65_536, 1024), "the limits are")
    refuse("bands.tif", tiled_tiff(16, 16, zeros[:99], samples=60_000), "60000 channels")
    refuse("pages.tif", tiff(noise((10_001, 2, 2))), "more than 10000 pages")
    refuse(
        "planes.tif", tiff(noise((9, 9)), description=ome_xml("", 2_000_000_000), metadata=None), "lacks some"
    )

    refuse("absurd.npy", npy_header((2**62, 2**62)), "cannot be right")
    refuse("hollow.npy", npy_header((10**6, 1000, 1000)), "cut short")
    refuse("header.npy", b"\x93NUMPY\2\0\xff\xff\xff\xff" + bytes(99), "damaged NumPy header")
    refuse("bomb.npz", npz_bomb((2048, 1024, 1024), 2048 << 20), "would expand")
    refuse("absurd.npz", npz_bomb((2**30, 2**15, 2**15), 2**60), "would expand")
    refuse("surplus.npz", npz_bomb((8, 8), 64), "checksum")
    refuse("list.npz", npz_with_long_list(), "over 64 MiB")
    refuse("rows.npz", npz_bomb((200_000_000, 1, 1), 200_000_000), "50 million")

    gzip = {"dtype": "u1", "compression": "gzip"}
    refuse("absurd.h5", hdf5((2**40, 2**10, 2**10), chunks=(1, 8, 8), **gzip), "cannot be right")
    refuse("hollow.h5", hdf5((10**6, 13, 64, 64), "u2"), "would expand")
    refuse(
        "bomb.h5", hdf5((2048, 1024, 1024), chunks=(2048, 1024, 1024), chunk=zeros, **gzip), "would expand"
    )
    refuse(
        "chunk.h5",
        hdf5((8, 8), maxshape=(None, None), chunks=(2**15, 2**16), chunk=zeros, **gzip),
        "smaller tiles",
    )
    refuse("surplus.h5", hdf5((2048, 2048), chunks=(2048, 2048), chunk=zeros, **gzip), "does not inflate")


def tiff_faults():
    grey = noise((37, 45), "u2")
    stack = noise((3, 37, 45), "u2")
    for compression in [None, "zlib", "lzw", "jpeg"]:
        refuse(
            f"cut-{compression}.tif", tiff(noise((64, 64)), compression=compression)[:-500], "damaged TIFF"
        )
    broken = tiff(noise((64, 64)), compression="jpeg")
    refuse("early-end.tif", broken[:-500] + b"\xff\xd9" + broken[-498:], "damaged TIFF")
    refuse("cut-pages.tif", tiff(stack)[:-200], "damaged TIFF")
    refuse("header.tif", b"II*\0\xff\xff\0\0", "damaged TIFF")
    refuse("wavelet.tif", tiff(grey, compression="jpeg2000"), "JPEG 2000")
    refuse("cut-twelve.tif", tiff(grey >> 4, bitspersample=12)[:-99], "damaged TIFF")
    refuse("nodata.tif", tiff(grey, extratags=[(42113, "s", 0, "cloud")]), "nodata value that is no number")
    # Tiles whose places have been cut off, or were never listed, are not blank ones.
    tiles = tiled_tiff(64, 16, zlib.compress(bytes(256)))
    for name, entry in {"cut": (324, 4, 16, len(tiles) - 8), "short": (324, 4, 1, 8)}.items():
        place = tiles.rindex(struct.pack("<HH", 324, 4))
        refuse(
            f"{name}-list.tif",
            tiles[:place] + struct.pack("<HHII", *entry) + tiles[place + 12 :],
            "damaged TIFF",
        )
    refuse("cut-sparse.tif", sparse_tiff(32)[:-99], "damaged TIFF")
    refuse("complex.tif", tiff(grey.astype("c8")), "64-bit samples")
    refuse("lab.tif", tiff(noise((8, 8, 3)), photometric="cielab"), "photometric tag 8")
    for name, value in {"infinite": -np.inf, "huge": 1e300}.items():
        refuse(f"{name}.tif", tiff(np.full((4, 4), value)), "infinite or too large")
    refuse("pages.tif", tiff(stack, metadata=None), "set `axes")
    refuse("rows.tif", tiff(noise((64, 64, 13), "u2")), "bands last")
    refuse("hyperstack.tif", tiff(noise((2, 3, 8, 8)), imagej=True), "[3, 2] pages")
    refuse("one-page.tif", tiff(stack, imagej=True, truncate=True), "description lists 3")
    refuse("focus.tif", tiff(stack, ome=True, metadata={"axes": "ZYX"}), "3 focal planes")
    elsewhere = '<TiffData PlaneCount="3"><UUID FileName="other.tif">urn:uuid:2</UUID></TiffData>'
    refuse("elsewhere.tif", tiff(stack, description=ome_xml(elsewhere), metadata=None), "lacks some")
    refuse("xml.tif", tiff(stack, description=ome_xml("<open>"), metadata=None), "damaged OME description")
    with tifffile.TiffWriter(folder / "series.ome.tif") as writer:
        writer.write(grey)
        writer.write(grey)
    add(folder / "series.ome.tif", reason="2 series")


def jpeg_faults():
    whole = made_by(Image.fromarray(noise((64, 64, 3))).save, "JPEG")
    refuse("cut-and-filled.jpg", whole[:-900] + b"\x55" * 4000 + whole[-2:], "damaged JPEG")
    refuse("filled-without-end.jpg", whole[:-2] + b"\x55" * 40, "cut short")
    refuse("doubled.jpg", whole[:-500] + whole[-1500:], "damaged JPEG")
    scans = made_by(Image.fromarray(noise((64, 64, 3))).save, "JPEG", progressive=True)
    place = scans.rindex(b"\xff\xc4")
    refuse("between-scans.jpg", scans[:place] + b"\x55" * 40 + scans[place:], "damaged JPEG")


def array_faults():
    grey = noise((37, 45), "u2")
    refuse("cut.npy", made_by(np.save, grey)[:-1], "cut short")
    refuse("named.npy", made_by(np.save, grey), "has no array 'a'", array="a")
    refuse("infinite.npy", made_by(np.save, np.full((4, 4), np.inf, "f2")), "infinite")
    for number, dtype in enumerate(["O", "c8", "U3", "u1,u2"]):
        refuse(f"type-{number}.npy", made_by(np.save, np.zeros((4, 4), dtype)), "NumPy type")
    pair = made_by(np.savez_compressed, a=grey, b=grey)
    refuse("cut.npz", pair[:-30], "cut short")
    refuse("several.npz", pair, "several arrays; give one of these as the set's `array`: a, b")
    refuse("absent.npz", pair, "no array 'c'", array="c")
    refuse("altered.npz", pair[:999] + b"??" + pair[1001:], "damaged .npz", array="a")
    refuse("nothing.npz", made_by(np.savez), "no arrays")

    refuse("cut.h5", hdf5(data=grey)[:-99], "truncated")
    lzf = {"dtype": "u1", "chunks": (64, 64), "compression": "lzf"}
    stream = imagecodecs.lzf_encode(bytes(range(64)) * 64)
    refuse("cut-lzf.h5", hdf5((64, 64), chunk=stream[:-5], **lzf), "does not inflate")
    refuse("long-lzf.h5", hdf5((64, 64), chunk=stream * 2, **lzf), "does not inflate")
    refuse("sum-lzf.h5", hdf5((64, 64), chunk=stream + b"1234", fletcher32=True, **lzf), "checksum")
    refuse("scaled-lzf.h5", hdf5(data=grey, compression="lzf", scaleoffset=0), "combines LZF")
    refuse("text.h5", hdf5(data=np.zeros((4, 4), "S3")), "plain numbers")
    refuse("unwritten.h5", hdf5((8, 8), "u1"), "never written")
    refuse("unwritten-chunks.h5", hdf5((8, 8), "u1", chunks=(4, 4)), "never written")
    refuse("external.h5", hdf5((8, 8), "u1", external=str(write("outside", bytes(64)))), "other files")
    with h5py.File(folder / "link.h5", "w") as archive:
        archive["own"] = grey
        archive["link"] = h5py.ExternalLink(write("target.h5", hdf5(data=grey)), "a")
    add(folder / "link.h5", array="link", reason="no array 'link'")


for make in {"bombs": [bombs], "faults": [tiff_faults, jpeg_faults, array_faults]}[sys.argv[2]]:
    make()
save_cases()
