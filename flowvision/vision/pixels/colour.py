"""One gradient from those of red, green and blue."""

import numpy as np

from flowvision.engine.sources import LUMA
from flowvision.engine.values import Array

BRIGHTNESS = np.array(LUMA, np.float32) / np.float32(sum(LUMA))
# Orders colours of one brightness. Its zero lies clear of the differences between primaries.
WARMTH = np.array([0.8, -0.5, -0.3], np.float32)
LEAST_BRIGHTNESS_SHARE = np.float32(0.15)


def colour_gradient(across: Array, down: Array) -> tuple[Array, Array]:
    """The direction in which the colour changes fastest (Di Zenzo), from gradients with channels first.

    Its length is the channels' root mean square, so a grey edge keeps its contrast. It points to the
    brighter side, or to the redder one where the two are about as bright.
    """
    third = np.full(3, 1 / 3, np.float32)
    xx, xy, yy = (_mix(product, third) for product in (across * across, across * down, down * down))
    power = (xx + yy + np.sqrt((xx - yy) ** 2 + 4 * xy * xy)) / 2
    # Of the two forms of the eigenvector, the longer one is the accurate one.
    x, y = np.where(xx >= yy, power - yy, xy), np.where(xx >= yy, xy, power - xx)
    length = np.maximum(np.sqrt(x * x + y * y), np.float32(1e-20))
    x, y, strength = x / length, y / length, np.sqrt(power)
    change = across * x + down * y
    brighter = _mix(change, BRIGHTNESS)
    side = np.where(abs(brighter) >= LEAST_BRIGHTNESS_SHARE * strength, brighter, _mix(change, WARMTH))
    signed = np.copysign(strength, side)
    return x * signed, y * signed


def _mix(channels: Array, weights: Array) -> Array:
    """In a fixed order, which a matrix product would not keep for every tile."""
    mixed: Array = channels[0] * weights[0] + channels[1] * weights[1] + channels[2] * weights[2]
    return mixed
