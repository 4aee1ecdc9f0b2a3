"""Infrared pixels as one grey scale, whatever the sensor's range or palette."""

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]

_TAIL = 0.01


def stretch(values: NDArray[np.float32]) -> Pixels:
    """Map the 1st to 99th percentile onto 0 to 255, which ignores gain, offset and dead pixels."""
    ordered = np.sort(values, axis=None)
    skip = max(2, int(_TAIL * ordered.size))
    low, high = float(ordered[skip]), float(ordered[-1 - skip])
    if high == low:
        low, high = float(ordered[2]), float(ordered[-3])
    gain = 255 / (high - low) if high - low > 1e-30 else 0
    # Scaling first keeps the difference of two extreme floats from overflowing.
    scaled = values.clip(low, high) * np.float64(gain) - low * gain
    return np.asarray(np.rint(scaled), np.uint8)


def as_three_channels(grey: Pixels) -> Pixels:
    return np.stack([grey] * 3, axis=-1)
