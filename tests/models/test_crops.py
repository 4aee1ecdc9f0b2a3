"""Files as cameras save them give the descriptor of the clean crop."""

import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from matplotlib import colormaps
from PIL import Image

from tests.figures import draw, encode
from trispectra_models.bundle import DEFAULT, Bundle
from trispectra_models.crops import Sensor, cut_crop, read_crop
from trispectra_models.embedder import Embedder
from trispectra_models.errors import UnusableCropError

SIZE = (128, 64)
RGB, NI, TI = (draw(1, modality) for modality in ("rgb", "ni", "ti"))
HEAT = np.asarray(TI, float)


@pytest.fixture(scope="module")
def likeness():
    embedder = Embedder.on_cpu(Bundle.open(DEFAULT))

    def cosine(modality, file, clean):
        files = file, encode(clean)
        size = embedder.bundle.manifest.size
        one, other = embedder.embed([{modality: [read_crop(f, modality, size)]} for f in files])
        return one.vector @ other.vector

    return cosine


def rotated(kind, orientation, turn):
    exif = Image.Exif()
    exif[274] = orientation
    return encode(RGB.transpose(turn), kind, exif=exif, quality=95, subsampling=0, lossless=True)


def tiff(values, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, values, **options)
    return file.getvalue()


def deep_colour_png(values):
    """Pillow cannot write three 16-bit channels."""
    rows = b"".join(b"\0" + row.repeat(3).astype(">u2").tobytes() for row in values)
    header = struct.pack(">2I5B", *values.shape[::-1], 16, 2, 0, 0, 0)
    chunks = [b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(each) - 4) + each + struct.pack(">I", zlib.crc32(each))
        for each in chunks
    )


def with_dead_pixels(values, *dead):
    spoilt = values.copy()
    spoilt[[9, 90][: len(dead)], 5] = dead
    return spoilt


# Full-resolution colour throughout, so that these test decoding and not what compression drops.
COLOUR = {
    "jpeg": lambda: encode(RGB, "JPEG", quality=95, subsampling=0),
    "progressive": lambda: encode(RGB, "JPEG", quality=95, subsampling=0, progressive=True),
    "cmyk": lambda: encode(RGB.convert("CMYK"), "JPEG", quality=95),
    "jpeg turned": lambda: rotated("JPEG", 6, Image.Transpose.ROTATE_90),
    "png turned": lambda: rotated("PNG", 3, Image.Transpose.ROTATE_180),
    "webp turned": lambda: rotated("WEBP", 8, Image.Transpose.ROTATE_270),
    "tiff turned": lambda: tiff(np.rot90(np.asarray(RGB)), extratags=[(274, "H", 1, 6)]),
    "palette": lambda: encode(RGB.quantize(256), transparency=bytes([255] * 255 + [0])),
    "alpha": lambda: encode(RGB.convert("RGBA")),
    "bmp": lambda: encode(RGB, "BMP"),
    "tiff": lambda: encode(RGB, "TIFF", compression="tiff_lzw"),
    "16-bit tiff": lambda: tiff(np.asarray(RGB, "u2") * 257),
}
COUNTS, CELSIUS = (HEAT * 1.3 + 6743).round().astype("u2"), (HEAT / 12 - 4).astype("f4")
THERMAL = {
    "three equal channels": lambda: encode(TI.convert("RGB"), "JPEG", quality=95),
    "grey and alpha": lambda: encode(TI.convert("LA")),
    "16-bit png": lambda: encode(Image.fromarray(COUNTS)),
    "16-bit colour png": lambda: deep_colour_png(COUNTS),
    "16-bit colour tiff": lambda: tiff(np.dstack([COUNTS] * 3), compression="zlib"),
    "dead counts": lambda: tiff(with_dead_pixels(COUNTS, 0, 65535)),
    "dead floats": lambda: tiff(with_dead_pixels(CELSIUS, np.nan, -3e38)),
    "signed": lambda: tiff((HEAT * 4 - 500).astype("i2")),
    "0 to 1": lambda: tiff((HEAT / 255).astype("f4")),
    **{
        f"{kind} {order} {compression}": lambda k=kind, o=order, c=compression: tiff(
            (CELSIUS if k[0] == "f" else COUNTS).astype(k), byteorder=o, compression=c
        )
        for kind in ("u2", "i2", "i4", "f4", "f8")
        for order in "<>"
        for compression in (None, "zlib")
    },
}


@pytest.mark.parametrize("name", COLOUR)
def test_colour_files(likeness, name):
    assert likeness("rgb", COLOUR[name](), RGB) > 0.97


@pytest.mark.parametrize("name", THERMAL)
def test_thermal_files(likeness, name):
    assert likeness("ti", THERMAL[name](), TI) > 0.98


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
@pytest.mark.parametrize("name", ["jet", "turbo", "hot", "inferno", "magma", "plasma", "viridis"])
def test_false_colour(likeness, name, kind):
    painted = Image.fromarray(colormaps[name](np.asarray(TI), bytes=True)[..., :3])
    file = encode(painted, kind, quality=95)
    error = read_crop(file, "ti", SIZE).astype(int) - read_crop(encode(TI), "ti", SIZE)
    assert np.abs(error).mean() < (4 if kind == "PNG" else 6)
    assert likeness("ti", file, TI) > (0.96 if kind == "PNG" else 0.95)


def test_a_declared_palette_is_not_second_guessed():
    file = encode(Image.fromarray(colormaps["jet"](np.asarray(TI), bytes=True)))
    found, declared, grey = (
        read_crop(file, "ti", SIZE, Sensor(palette=name)) for name in ("auto", "jet", "grey")
    )
    assert np.array_equal(found, declared)
    assert not np.array_equal(found, grey)


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_deep_near_infrared(likeness, bits):
    assert likeness("ni", encode(Image.fromarray(np.asarray(NI, "u2") << bits - 8)), NI) > 0.995


def test_a_box_keeps_a_deep_frames_depth():
    frame = np.full((300, 400), 60000, "u2")
    frame[100:228, 200:264] = COUNTS
    cut = cut_crop(tiff(frame), "ti", (200, 100, 64, 128))
    assert np.array_equal(read_crop(cut, "ti", SIZE), read_crop(tiff(COUNTS), "ti", SIZE))


@pytest.mark.parametrize(
    "file",
    [
        encode(Image.new("RGB", (64, 128), "red")),
        encode(Image.new("L", (64, 128), 255), "JPEG"),
        tiff(with_dead_pixels(np.full(SIZE, 7000, "u2"), 0, 65535)),
        tiff((7000 + np.indices(SIZE).sum(0) % 2).astype("u2")),
        tiff(np.full(SIZE, np.nan, "f4")),
        encode(RGB.resize((15, 128))),
    ],
    ids=["red", "white", "flat counts", "one count of noise", "nan", "narrow"],
)
def test_blank_and_tiny_crops_are_unusable(file):
    for modality in ("rgb", "ni", "ti"):
        with pytest.raises(UnusableCropError, match=f"^{modality}: the crop is"):
            read_crop(file, modality, SIZE)


def test_dead_pixels_do_not_make_a_blank_thermal_crop_usable():
    with pytest.raises(UnusableCropError, match="blank"):
        read_crop(tiff(with_dead_pixels(np.zeros(SIZE, "u1"), 255, 255)), "ti", SIZE)


def test_a_merely_dark_or_small_crop_is_usable():
    assert 0 < read_crop(encode(RGB.point(lambda level: level // 20)), "rgb", SIZE).max() < 13
    assert read_crop(encode(RGB.resize((16, 16))), "rgb", SIZE).shape == (*SIZE, 3)


@pytest.mark.parametrize(
    "options",
    [{"subsampling": 0}, {"subsampling": 1}, {"subsampling": 2}, {"progressive": True}],
    ids=str,
)
@pytest.mark.parametrize("size", [(64, 128), (37, 91), (17, 33)])
def test_a_plain_jpeg_has_the_very_pixels_that_pillow_reads(options, size):
    file = encode(RGB.resize(size), "JPEG", **options)
    assert np.array_equal(read_crop(file, "rgb", None), Image.open(io.BytesIO(file)))
