"""Infrared *simulated* from RGB, for data that has none. It is a rough stand-in for a sensor."""

import numpy as np
from PIL import Image

from trispectra_models.intensity import Pixels, as_three_channels, stretch
from trispectra_models.layout import Floats
from trispectra_models.modalities import Modality


def simulate(rgb: Pixels, modality: Modality, rng: np.random.Generator) -> Pixels:
    """Derive an `ni` or `ti` crop, with a sensor's response drawn from `rng`."""
    values = _near_infrared(rgb, rng) if modality == "ni" else _thermal(rgb, rng)
    return as_three_channels(stretch(values))


def _near_infrared(rgb: Pixels, rng: np.random.Generator) -> Floats:
    """Grey from a red-leaning mix of the channels, in which dark cloth may show bright."""
    mix = (rng.dirichlet([1.5, 0.7, 0.7]) / 255).astype(np.float32)
    grey: Floats = (rgb @ mix) ** np.float32(rng.uniform(0.5, 1.2))
    if rng.random() < 0.4:
        top, bottom = rng.uniform(0, 1.1, 2)
        lift = np.interp(np.linspace(0, 1, len(grey)), [0.45, 0.55], [top, bottom])
        dark = 1 - grey
        grey = grey + lift.astype(np.float32)[:, None] * dark * dark * dark
    return grey


def _thermal(rgb: Pixels, rng: np.random.Generator) -> Floats:
    """A warm body with warmer skin, without colour and with half the detail."""
    height, width = rgb.shape[:2]
    small = np.asarray(Image.fromarray(rgb).reduce(2), np.float32).transpose(2, 0, 1) / 255
    red, green, blue = small
    # The body is what differs from the background at both ends of its row.
    ends = small[..., :2].mean(-1, keepdims=True), small[..., -2:].mean(-1, keepdims=True)
    unlike = np.minimum(*(np.abs(small - end).sum(0) for end in ends))
    middle = (1.7 - 1.7 * np.abs(np.linspace(-1, 1, red.shape[1], dtype=np.float32))).clip(0, 1)
    body = np.tanh(unlike * rng.uniform(1, 3)) * middle
    skin = ((red - blue) * 8).clip(0, 1) * (1 - np.abs(red - green - 0.1) * 8).clip(0, 1)
    # Brightness in a random polarity keeps the edges while saying nothing of the cloth's shade.
    edges = rng.choice([-1, 1]) * rng.uniform(0.4, 0.9) * small.mean(0)
    heat = rng.uniform(0.2, 0.5) * body + 0.15 * middle + 0.35 * skin * middle + edges
    image = Image.fromarray(heat.astype(np.float32))
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))
