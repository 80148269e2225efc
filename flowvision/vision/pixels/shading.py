"""The brightness of the ground under marks, on a grid of cells that is fixed in the image."""

from __future__ import annotations

from typing import Any

import numpy as np

from flowvision.engine.values import Array, read_only
from flowvision.vision.maths.jit import kernel
from flowvision.vision.pixels.pyramid import WHITE, Level, pyramid

HALVINGS = 2
CELL = 2**HALVINGS
DEEPEST_SHADE = 0.6
FLARE = 8  # Added to pixel and ground, so that the noise of a black ground is not divided into marks.


def _spread(cells: Array, radius: int, join: Any, margin: int | None = None) -> Array:
    """Join each cell with those in a square, by doubling, once the last cells are repeated `margin` times.

    Sums count the middle more often: 1, 2, 1.
    """
    margin = radius if margin is None else margin
    for _ in range(2):
        cells, width = cells.take(np.arange(-margin, len(cells) + margin), axis=0, mode="clip"), 1
        while step := min(width, 2 * radius + 1 - width):
            cells, width = join(cells[:-step], cells[step:]), width + step
        cells = cells.T
    return cells


def divide_by_ground(grey: Level, radius: int, wide_radius: int, is_bright: bool, ground_value: int) -> Array:
    """The ground is the closing of the cells' means by `radius` cells, smoothed. It looks past NaN.

    What is much darker than the closing by `wide_radius` is no stain or shade, but a thick mark.
    """
    cells, left, top = pyramid(grey, HALVINGS)[-1]
    black, sign = (WHITE, -1) if is_bright else (0, 1)
    if not cells.size:  # The image is thinner than a cell.
        cells = np.full(np.maximum(cells.shape, 1), np.nan, np.float32)
    cells = np.float32(black) + np.float32(sign) * cells
    ground = _spread(_spread(cells, radius, np.fmax), radius, np.fmin)
    # Closed beyond the border too, so that a steep fall of light towards it is left as it is.
    wide = _spread(_spread(cells, wide_radius, np.fmax, 2 * wide_radius), wide_radius, np.fmin, 0)
    ground = np.maximum(ground, np.float32(DEEPEST_SHADE) * wide)
    ground = _spread(np.fmin(ground, WHITE).clip(0), 1, np.add) / np.float32(16)
    gains = read_only(np.ascontiguousarray(np.float32(ground_value) / (ground + np.float32(FLARE))))
    return _scale(grey.grey, gains, grey.left - CELL * left, grey.top - CELL * top, black + FLARE, sign)


@kernel
def _scale(grey: Array, gains: Array, left: int, top: int, offset: int, sign: int) -> Array:
    """Multiply by the gains, interpolated between the cells' centres. `left`, `top` count from the first."""
    height, width = grey.shape
    scaled, fine = np.empty((height, width), np.uint8), np.empty(CELL * (gains.shape[1] + 4), np.float32)
    between = np.empty(gains.shape[1] + 5, np.float32)
    for y in range(height):
        above, phase = divmod(y + top - CELL // 2, CELL)
        upper, lower = (
            gains[min(max(above, 0), len(gains) - 1)],
            gains[min(max(above + 1, 0), len(gains) - 1)],
        )
        share = np.float32((phase + 0.5) / CELL)
        for x in range(len(upper)):
            between[x + 2] = upper[x] + share * (lower[x] - upper[x])
        between[0] = between[1] = between[2]
        between[-1] = between[-2] = between[-3] = between[-4]
        for x in range(len(between) - 1):
            for step in range(CELL):
                fine[CELL * x + step] = between[x] + np.float32((step + 0.5) / CELL) * (
                    between[x + 1] - between[x]
                )
        source, gain, row = grey[y], fine[left + 3 * CELL // 2 :], scaled[y]
        for x in range(width):
            value = (np.float32(offset) + np.float32(sign) * np.float32(source[x])) * gain[x] + np.float32(
                0.5
            )
            value = value if value > np.float32(0) else np.float32(0)
            row[x] = np.int32(value if value < np.float32(WHITE) else np.float32(WHITE))
    return scaled
