"""Undoing the false colour that thermal cameras paint over intensity."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from trispectra_models.intensity import Pixels
from trispectra_models.modalities import Palette

# Evenly spaced stops, cold to hot. The first two were read off FLIR cameras' colour bars.
_STOPS = {
    "iron": "000010 27106b 45108f 620c9d 7a0ca4 960ea6 ac169c bc2293 c92e7a d43c64 de4950 e95d30 "
    "ee6818 f27908 f58804 f89602 faa600 fcb602 fec810 fed838 ffe670 fff2b0 fffff6",
    "rainbow-hc": "000000 3a103c 7c1078 cc08c8 9d10c8 6910b7 10109e 0469ac 049fd0 08c0b4 088f68 "
    "0c6820 427c08 80a008 ccd008 c09004 965408 821008 a51c20 c22830 d44a46 e68c90 ffffff",
    "rainbow": "0000ff 00ffff 00ff00 ffff00 ff0000",
    "jet": "000080 0000ff 0080ff 00ffff 80ff80 ffff00 ff8000 ff0000 800000",
    "hot": "0b0000 5e0000 b20000 ff0700 ff5b00 ffaf00 ffff04 ffff82 ffffff",
    "inferno": "000004 140b34 390963 5f136e 85216b a92e5e cb4149 e65d2f f78410 fcae12 f5db4c "
    "fcffa4",
    "magma": "000004 120d31 331067 59157e 7e2482 a3307e c83e73 e95462 fa7d5e fea973 fed395 fcfdbf",
    "plasma": "0d0887 3e049c 6300a7 8606a6 a62098 c03a83 d5546e e76f5a f68d45 fdae32 fcd225 f0f921",
    "viridis": "440154 482173 433e85 38588c 2d708e 25858e 1e9b8a 2ab07f 52c569 86d549 c2df23 "
    "fde725",
    "turbo": "30123b 4454c3 448ffe 20c7df 2aefa1 7dff56 c1f334 f1cb3a fe9029 ea4e0d be2102 7a0403",
    "grey": "000000 ffffff",
}
# RGB to brightness and two colour differences. JPEG keeps the first far better, so it counts most.
_LUMA_FIRST = np.array([[1.2, -0.17, 0.5], [2.35, -0.33, -0.42], [0.45, 0.5, -0.08]], np.float32)
_SAMPLES = 256
_FARTHEST = 40
"""The mean RGB distance past which no palette is believed. JPEG alone costs up to about 30."""


def thermal_levels(pixels: Pixels, palette: Palette) -> Pixels | None:
    """Each pixel's place along the palette; None where plain brightness is the best reading."""
    name = _recognise(pixels) if palette == "auto" else palette
    if name == "grey":
        return None
    cells = pixels >> 2
    return np.asarray(_lookup(name)[cells[..., 0], cells[..., 1], cells[..., 2]])


def _recognise(pixels: Pixels) -> str:
    flat = pixels.reshape(-1, 3)
    # A golden-ratio stride cannot fall into step with the rows and see one column only.
    sample = flat[(np.arange(_SAMPLES) * 0.618034 % 1 * len(flat)).astype(int)].astype(np.float32)
    if np.ptp(sample, axis=1).max() < 3:
        return "grey"
    errors = {
        name: np.sqrt(_squared_distances(sample, _colours(name)[::3]).min(1).clip(0)).mean()
        for name in _STOPS
    }
    best = min(errors, key=errors.__getitem__)
    return best if errors[best] <= _FARTHEST else "grey"


@cache
def _colours(name: str) -> NDArray[np.float32]:
    stops = np.frombuffer(bytes.fromhex(_STOPS[name]), np.uint8).reshape(-1, 3)
    places = np.linspace(0, len(stops) - 1, 256)
    channels = [np.interp(places, np.arange(len(stops)), channel) for channel in stops.T]
    return np.stack(channels, 1).astype(np.float32)


@cache
def _lookup(name: str) -> Pixels:
    """The nearest level for each cell of a 64 x 64 x 64 colour cube."""
    centres = np.moveaxis(np.indices((64, 64, 64), np.float32), 0, -1) * 4 + 1.5
    colours = _colours(name) @ _LUMA_FIRST
    planes = [_squared_distances(plane @ _LUMA_FIRST, colours).argmin(-1) for plane in centres]
    return np.stack(planes).astype(np.uint8)


def _squared_distances(
    pixels: NDArray[np.float32], colours: NDArray[np.float32]
) -> NDArray[np.float32]:
    lengths = np.square(pixels).sum(-1, keepdims=True) + np.square(colours).sum(-1)
    distances: NDArray[np.float32] = lengths - 2 * pixels @ colours.T
    return distances
