"""Random changes to a sighting's crops. Its modalities move together, so they stay aligned."""

import numpy as np
from PIL import Image

from trispectra_models.intensity import Pixels
from trispectra_models.modalities import Modality
from trispectra_training.recipes.schema import AugmentSettings

_GREY = (124, 116, 104)  # ImageNet's mean, which the network sees as zero.


def augment(
    crops: dict[Modality, Pixels], settings: AugmentSettings, rng: np.random.Generator
) -> dict[Modality, Pixels]:
    height, width = next(iter(crops.values())).shape[:2]
    flip = rng.random() < settings.flip
    scale = 1 + rng.uniform(-settings.zoom, settings.zoom, 2)
    size = round(width * scale[0]), round(height * scale[1])
    shift = rng.uniform(-settings.shift, settings.shift, 2) * width
    corner = round((width - size[0]) / 2 + shift[0]), round((height - size[1]) / 2 + shift[1])
    changed = {}
    for modality, crop in crops.items():
        image = Image.fromarray(crop).resize(size, Image.Resampling.BILINEAR)
        if flip:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        canvas = Image.new("RGB", (width, height), _GREY)
        canvas.paste(_relight(image, modality, settings, rng), corner)
        if rng.random() < settings.erase:
            canvas.paste(_GREY, _patch(width, height, rng))
        changed[modality] = np.asarray(canvas)
    return changed


def _relight(
    image: Image.Image, modality: Modality, settings: AugmentSettings, rng: np.random.Generator
) -> Image.Image:
    if modality != "rgb":
        return image
    if rng.random() < settings.night:
        return _night(image, rng)
    if not settings.colour:
        return image
    gain, saturation, haze, *cast = rng.uniform(-settings.colour, settings.colour, 6)
    mix = (1 + saturation) * np.eye(3) - saturation / 3
    mix *= ((1 + gain) * (1 - haze / 2) * (1 + np.array(cast) / 4))[:, None]
    return image.convert("RGB", tuple(np.column_stack([mix, np.full(3, 64 * haze)]).flat))


def _night(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Dark, noisy and smeared, as a visible-light camera is after dusk."""
    small = np.asarray(image.reduce(2), np.float32) * rng.uniform(0.15, 0.6)
    small += rng.standard_normal(small.shape, np.float32) * rng.uniform(1, 4)
    dark = Image.fromarray(small.clip(0, 255).astype(np.uint8))
    return dark.resize(image.size, Image.Resampling.BILINEAR)


def _patch(width: int, height: int, rng: np.random.Generator) -> tuple[int, int, int, int]:
    area, aspect = rng.uniform(0.02, 0.3) * width * height, np.exp(rng.uniform(-1.2, 1.2))
    across = min(width, round((area / aspect) ** 0.5))
    down = min(height, round((area * aspect) ** 0.5))
    left, top = int(rng.integers(width - across + 1)), int(rng.integers(height - down + 1))
    return left, top, left + across, top + down
