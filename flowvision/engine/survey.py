"""What one pass over a raster tells of its values. The surveys of overlapping tiles merge exactly."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from flowvision.engine.values import Array, Value

Range = tuple[float, float]
WIDENING = 257  # A byte times this fills 16 bits.
BAND_ROWS = 64
AROUND_Y, AROUND_X = np.array([(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x]).T[..., None]


@dataclass(frozen=True, eq=False)
class Survey(Value):
    """`extremes` are the least and greatest valid pixel, or (inf, -inf) if there is none.

    `supported` are the least and greatest value that a pixel and two of its neighbours all reach. The
    thinnest line does that; a hot or dead pixel does not. `is_widened` marks bytes stored in 16 bits.
    """

    extremes: Range
    supported: Range
    is_widened: bool

    @classmethod
    def of(cls, pixels: Array, valid: Array | None) -> Survey:
        pixels = pixels.view(np.uint8) if pixels.dtype == bool else pixels
        if not pixels.size or (valid is not None and not valid.any()):
            return cls((np.inf, -np.inf), (np.inf, -np.inf), pixels.dtype == np.uint16)
        high, supported_high = _peaks(pixels, valid, is_upward=True)
        low, supported_low = _peaks(pixels, valid, is_upward=False)
        holds_bytes = pixels.dtype == np.uint16 and all(
            is_widened(band).all() for band in _bands(pixels if valid is None else pixels * valid)
        )
        return cls((float(low), float(high)), (float(supported_low), float(supported_high)), holds_bytes)

    def merge(self, other: Survey) -> Survey:
        extremes, supported = _hull(self.extremes, other.extremes), _hull(self.supported, other.supported)
        return Survey(extremes, supported, self.is_widened and other.is_widened)

    def without_outliers(self, tolerance: float = 0.5) -> Range:
        """The extremes, but for lone pixels that lie beyond the rest by this share of the rest's span."""
        (low, high), (least, most) = self.extremes, self.supported
        if (reach := tolerance * (most - least)) <= 0:
            return low, high
        return low if low >= least - reach else least, high if high <= most + reach else most


def is_widened(values: Any) -> Any:
    """Which 16-bit values are one byte, twice."""
    return values >> 8 == values & 0xFF


def _bands(pixels: Array) -> list[Array]:
    """What NumPy makes of a few rows stays in the processor's cache."""
    return np.split(pixels, range(BAND_ROWS, len(pixels), BAND_ROWS))


def _hull(one: Range, other: Range) -> Range:
    return min(one[0], other[0]), max(one[1], other[1])


def _peaks(pixels: Array, valid: Array | None, is_upward: bool) -> Array:
    """The greatest value and the greatest supported one; or the least.

    Only pixels that could change the answer are looked at, and only those are turned over to find the least.
    """
    is_float = pixels.dtype.kind == "f"
    turn = np.positive if is_upward else np.negative if is_float else np.invert
    floor = pixels.dtype.type(-np.inf if is_float else np.iinfo(pixels.dtype).min)
    if valid is not None:
        pixels = np.where(valid, pixels, turn(floor))
    height, width = pixels.shape

    def best_of(y: Array, x: Array) -> Any:
        near_y, near_x = y + AROUND_Y, x + AROUND_X
        is_inside = (near_y >= 0) & (near_y < height) & (near_x >= 0) & (near_x < width)
        around = np.where(is_inside, turn(pixels[near_y * is_inside, near_x * is_inside]), floor)
        return np.minimum(turn(pixels[y, x]), np.sort(around, axis=0)[-2]).max(initial=floor)

    row_peaks = pixels.max(axis=1) if is_upward else turn(pixels.min(axis=1))
    rows = np.argsort(row_peaks)[::-1]
    best = best_of(rows[:BAND_ROWS], turn(pixels[rows[:BAND_ROWS]]).argmax(axis=1))
    for first in range(0, height, BAND_ROWS):
        band = rows[first : first + BAND_ROWS]
        if row_peaks[band[0]] <= best:
            break
        y, x = np.divmod(np.flatnonzero(turn(pixels[band]) > best), width)
        best = max(best, best_of(band[y], x))
    return np.asarray(turn(np.array([row_peaks[rows[0]], best], pixels.dtype)))
