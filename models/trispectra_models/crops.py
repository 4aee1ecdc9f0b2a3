"""A file's bytes to the network's input. Training and serving both come through here."""

import io
import zlib
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from trispectra_models.boxes import Box, BoxFormat, edges_of
from trispectra_models.errors import UnusableCropError
from trispectra_models.images import load_image
from trispectra_models.intensity import Pixels, as_three_channels, stretch
from trispectra_models.modalities import Modality, Palette, Polarity
from trispectra_models.palettes import thermal_levels
from trispectra_models.trimming import MIN_SIDE, trim

_POWERS = np.arange(256)[:, None] ** np.array([1, 2])


class Sensor(NamedTuple):
    """What a thermal crop's pixels cannot say about themselves."""

    polarity: Polarity = "white-hot"
    palette: Palette = "auto"


_USUAL = Sensor()


def cut_crop(frame: bytes, modality: Modality, box: Box, box_format: BoxFormat = "pixels") -> bytes:
    """Cut a box out of a frame, as a lossless file that holds nothing else of the frame."""
    part = partial(edges_of, box, box_format, field=f"{modality}_box")
    return lossless(load_image(frame, modality, part))


def cut_image(
    image: Image.Image, modality: Modality, box: Box, box_format: BoxFormat = "pixels"
) -> Image.Image:
    return image.crop(edges_of(box, box_format, image.size, f"{modality}_box"))


def lossless(crop: Image.Image) -> bytes:
    file = io.BytesIO()
    crop.info.clear()
    # On photographs, run lengths are as quick as the lowest level, and smaller by a third.
    crop.save(file, "TIFF" if crop.mode == "F" else "PNG", compress_type=zlib.Z_RLE)
    return file.getvalue()


def read_crop(
    data: bytes, modality: Modality, size: tuple[int, int] | None, sensor: Sensor = _USUAL
) -> Pixels:
    """Decode, trim, check and resize one crop to uint8 [height, width, 3].

    With no `size` the whole picture is kept, so that a box drawn on it fits the file.
    """
    if size:
        return as_input(load_crop(data, modality), modality, size, sensor)
    image = load_image(data, modality)
    if image.mode == "RGBA":
        image = image.convert("RGB")
    elif image.mode == "F" and (kept := trim(image, infrared=True)).size != image.size:
        # What would be trimmed must not decide the stretch.
        shown = np.asarray(kept)
        image = Image.fromarray(np.asarray(image).clip(np.nanmin(shown), np.nanmax(shown)))
    return as_input(image, modality, None, sensor)


def load_crop(data: bytes, modality: Modality) -> Image.Image:
    return trim(load_image(data, modality), infrared=modality != "rgb")


def as_input(
    image: Image.Image, modality: Modality, size: tuple[int, int] | None, sensor: Sensor
) -> Pixels:
    if min(image.size) < MIN_SIDE:
        cause = f"the crop is {image.width}x{image.height}; each side needs {MIN_SIDE} px or more"
        raise UnusableCropError(modality, cause, code="crop_too_small")
    if image.mode == "F":
        image = _from_deep(image)
    varies = _varies(image)
    if modality != "rgb":
        image = _intensity(image, sensor if modality == "ti" else Sensor(palette="grey"))
        varies = varies and _varies(image)  # Dead pixels alone are not a picture.
    if not varies:
        cause = "the crop is blank: it varies by less than one grey level"
        raise UnusableCropError(modality, cause, code="blank_crop")
    pixels = np.asarray(image.resize(size[::-1], Image.Resampling.BILINEAR) if size else image)
    return pixels if pixels.ndim == 3 else as_three_channels(pixels)


def _from_deep(image: Image.Image) -> Image.Image:
    """Counts and temperatures have no fixed range, and readings that failed may not be finite."""
    values = np.asarray(image)
    finite = np.isfinite(values)
    if not finite.all():
        values = np.where(finite, values, np.median(values[finite]) if finite.any() else 0)
    if np.array_equal(values, values.round()) and values.std(dtype=float) < 1:
        return Image.new("L", image.size)  # Stretching would turn a count of noise into a picture.
    return Image.fromarray(stretch(values))


def _intensity(image: Image.Image, sensor: Sensor) -> Image.Image:
    levels = thermal_levels(np.asarray(image), sensor.palette) if image.mode == "RGB" else None
    grey = (np.asarray(image.convert("L")) if levels is None else levels).astype(np.float32)
    return Image.fromarray(stretch(255 - grey if sensor.polarity == "black-hot" else grey))


def _varies(image: Image.Image) -> bool:
    """Whether any channel has a standard deviation of one level or more."""
    counts, pixels = image.histogram(), image.width * image.height
    for start in range(0, len(counts), 256):
        total, squares = (np.array(counts[start : start + 256]) @ _POWERS).tolist()
        if squares * pixels - total**2 >= pixels**2:
            return True
    return False
