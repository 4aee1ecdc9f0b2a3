"""Random changes to a sighting's crops. Its modalities move together, so they stay aligned."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageEnhance

from trispectra_models.intensity import Pixels
from trispectra_models.layout import Floats
from trispectra_models.modalities import Modality
from trispectra_training.recipes.schema import AugmentSettings

_GREY = (124, 116, 104)  # ImageNet's mean, which the network sees as zero.
_OUTLINE = (0, 0.12, 0.25, 0.6, 1), (0.35, 0.4, 0.7, 0.7, 0.55)
"""Shares of the height, and the share of the width that a person fills there."""


def augment(
    crops: dict[Modality, Pixels],
    settings: AugmentSettings,
    rng: np.random.Generator,
    others: Sequence[dict[Modality, Pixels]] = (),
) -> dict[Modality, Pixels]:
    """`others` lend their backgrounds."""
    height, width = next(iter(crops.values())).shape[:2]
    flip = rng.random() < settings.flip
    scale = 1 + rng.uniform(-settings.zoom, settings.zoom, 2)
    size = round(width * scale[0]), round(height * scale[1])
    shift = rng.uniform(-settings.shift, settings.shift, 2) * width
    corner = round((width - size[0]) / 2 + shift[0]), round((height - size[1]) / 2 + shift[1])
    changed = {}
    for modality, crop in crops.items():
        if rng.random() < settings.backdrop:
            alike = [each[modality] for each in others if modality in each] or [crop]
            crop = _with_backdrop(crop, alike[rng.integers(len(alike))])
        image = Image.fromarray(crop)
        if rng.random() < settings.blur:
            coarse = rng.uniform(0.2, 0.5)
            image = image.resize((round(width * coarse), round(height * coarse)))
        image = image.resize(size, Image.Resampling.BILINEAR)
        if flip:
            image = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        canvas = Image.new("RGB", (width, height), _GREY)
        canvas.paste(_relight(image, modality, settings, rng), corner)
        if rng.random() < settings.erase:
            canvas.paste(_GREY, _patch(width, height, rng))
        changed[modality] = np.asarray(canvas)
    return changed


def outside_person(height: int, width: int) -> Floats:
    """0 within the shape that a person usually fills, rising to 1 outside it."""
    reach = np.interp(np.linspace(0, 1, height), *_OUTLINE)[:, None]
    outside: Floats = ((np.abs(np.linspace(-1, 1, width)) - reach) * 6 + 0.3).clip(0, 1).astype("f")
    return outside


def _with_backdrop(crop: Pixels, other: Pixels) -> Pixels:
    """Fade into another crop's background, around the person."""
    height, width = crop.shape[:2]
    mask = Image.fromarray((255 * outside_person(height, width)).astype(np.uint8))
    # Rolled by half, the other crop's person lands at the edges, like a passer-by.
    behind = Image.fromarray(np.roll(other, width // 2, 1))
    return np.asarray(Image.composite(behind, Image.fromarray(crop), mask))


def _relight(
    image: Image.Image, modality: Modality, settings: AugmentSettings, rng: np.random.Generator
) -> Image.Image:
    if modality == "rgb" and rng.random() < settings.night:
        return _night(image, rng)
    if modality == "rgb" and settings.fade and rng.random() < settings.fade:
        image = ImageEnhance.Color(image).enhance(rng.uniform(0.35, 1))
    if rng.random() >= settings.tone:
        return image
    # Another camera's gamma, colour cast, contrast and black level.
    cast = rng.uniform(-0.15, 0.15, 3) * (modality == "rgb")
    curves = np.linspace(0, 1, 256) ** np.exp(rng.uniform(-0.4, 0.5) + cast)[:, None]
    curves = (curves - 0.45) * np.exp(rng.uniform(-0.3, 0.5)) + rng.uniform(0.35, 0.55)
    return image.point((255 * curves.clip(0, 1)).astype(int).ravel().tolist())


def _night(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """As a visible-light camera sees after dusk: dim, tinted by lamps, dazzled, noisy, smeared."""
    small = np.asarray(image.reduce(int(rng.integers(2, 5))), np.float32)
    light = small * rng.uniform(0.1, 0.6) * np.exp(rng.uniform(-0.2, 0.2, 3))
    light += rng.uniform(0, 12) + _glare(len(small), small.shape[1], rng)[..., None]
    light += rng.standard_normal((*small.shape[:2], 1)) * rng.uniform(1, 5)
    light += rng.standard_normal(small.shape) * rng.uniform(0.5, 2)
    gain = rng.uniform(1, 3) if rng.random() < 0.5 else 1
    dark = Image.fromarray((light * gain).clip(0, 255).astype(np.uint8))
    return dark.resize(image.size, Image.Resampling.BILINEAR)


def _glare(height: int, width: int, rng: np.random.Generator) -> Floats:
    """Lamps and headlights, of which half of the crops have none."""
    rows, columns = np.ogrid[:height, :width]
    glare = np.zeros((height, width), np.float32)
    for _ in range(rng.poisson(0.7)):
        row, column = rng.uniform(0, 0.6 * height), rng.uniform(0, width)
        squares = ((rows - row) ** 2 + (columns - column) ** 2) / width**2
        glare += rng.uniform(60, 300) / (1 + squares / rng.uniform(0.04, 0.2) ** 2) ** 2
    return glare


def _patch(width: int, height: int, rng: np.random.Generator) -> tuple[int, int, int, int]:
    area, aspect = rng.uniform(0.02, 0.3) * width * height, np.exp(rng.uniform(-1.2, 1.2))
    across = min(width, round((area / aspect) ** 0.5))
    down = min(height, round((area * aspect) ** 0.5))
    left, top = int(rng.integers(width - across + 1)), int(rng.integers(height - down + 1))
    return left, top, left + across, top + down
