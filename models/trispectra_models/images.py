"""Image files to pixels, upright and at the depth at which they were saved."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageFile, ImageOps, TiffImagePlugin, UnidentifiedImageError

from trispectra_models.errors import InputError

MAX_PIXELS = 25_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF")

# Pillow can unpack 64-bit temperatures, which are NumPy's default, but has no TIFF entry for them.
for _order, _raw in ((b"II", "F;64F"), (b"MM", "F;64BF")):
    TiffImagePlugin.OPEN_INFO.setdefault((_order, 1, (3,), 1, (64,), ()), ("F", _raw))


def open_image(data: bytes, field: str) -> ImageFile.ImageFile:
    """Read the header alone, which is enough to refuse an image for its format or size."""
    if not data:
        raise InputError(field, "the file is empty", code="empty_image")
    with _refusing(field):
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
    return image


def extension(data: bytes, field: str) -> str:
    return str(open_image(data, field).format).lower().replace("mpo", "jpeg")


def load_image(data: bytes, field: str, *, deep_grey: bool) -> Image.Image:
    """Decode to mode RGB, L or, past 8 bits, F. `deep_grey` asks for F from 16-bit colour too."""
    image = open_image(data, field)
    with _refusing(field):
        raw = _raw_mode(image)
        if deep_grey and raw.startswith("RGB") and ";16" in raw:
            # Pillow keeps only the high bytes of 16-bit colour. Swapping the order gives the low.
            low = open_image(data, field)
            _set_raw_mode(low, raw[:-1] + ("L" if raw.endswith("B") else "B"))
            high_bytes, low_bytes = (np.asarray(_upright(each))[..., :3] for each in (image, low))
            return Image.fromarray(high_bytes.mean(2, "f") * 256 + low_bytes.mean(2, "f"))
        if image.tile and image.tile[0].codec_name == "libtiff" and image.mode in ("I", "F"):
            _set_raw_mode(image, raw.replace("B", "N"))  # libtiff has swapped the bytes already.
        return plain_image(_upright(image))


def plain_image(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        return Image.fromarray(np.asarray(image, np.float32))
    if image.mode == "P":
        image = image.convert("RGBA")
    return image if image.mode in ("RGB", "L") else image.convert("RGB")


def _upright(image: Image.Image) -> Image.Image:
    ImageOps.exif_transpose(image, in_place=True)
    return image


def _raw_mode(image: ImageFile.ImageFile) -> str:
    args = image.tile[0].args if image.tile else ""
    return str(args[0] if isinstance(args, tuple) else args)


def _set_raw_mode(image: ImageFile.ImageFile, raw: str) -> None:
    image.tile = [
        tile._replace(args=(raw, *tile.args[1:]) if isinstance(tile.args, tuple) else raw)
        for tile in image.tile
    ]


@contextmanager
def _refusing(field: str) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        cause = "the file is not a JPEG, PNG, BMP, WebP or TIFF image, or is cut off in its header"
        raise InputError(field, cause, code="not_an_image") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        cause = f"the image is too large: the limit is {MAX_PIXELS:,} pixels"
        raise InputError(field, cause, code="too_large") from None
    except Exception:  # Pillow's decoders raise errors of many types on damaged files.
        raise InputError(field, "the image is cut short or damaged", code="damaged_image") from None
