"""Arrays of places in the plane, as pairs (..., 2) or as complex numbers x + iy."""

import numpy as np

from flowvision.engine.values import Array


def as_complex(pairs: Array) -> Array:
    return np.asarray(pairs[..., 0] + 1j * pairs[..., 1])


def as_pairs(places: Array) -> Array:
    return np.stack([places.real, places.imag], axis=-1)
