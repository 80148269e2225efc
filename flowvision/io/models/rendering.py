"""A drawing as a template: white on black, with its bounding box centred."""

from __future__ import annotations

import math

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.rasters import Template
from flowvision.engine.values import Array
from flowvision.io.models.curves import Drawing, segments_of
from flowvision.io.models.linework import resolve_lines
from flowvision.io.models.painting import Coat, paint

LONGER_SIDE = 512
MARGIN = 24
LINE_WIDTH = 2.0


def within(drawing: Drawing, box: tuple[float, float, float, float]) -> Drawing:
    """The pieces that lie wholly in a box."""

    def kept(pieces: list[Array]) -> list[Array]:
        return [
            piece
            for piece in pieces
            if box[0] <= piece.real.min() <= piece.real.max() <= box[2]
            and box[1] <= piece.imag.min() <= piece.imag.max() <= box[3]
        ]

    fills = [fill._replace(rings=rings) for fill in drawing.fills if (rings := kept(fill.rings))]
    if not (lines := kept(drawing.lines)) and not fills:
        raise InputError("no piece of the drawing lies wholly in its box")
    return Drawing(lines, fills, drawing.y_points_up)


def render(drawing: Drawing) -> Template:
    """Its settings say where it lies in the drawing's coordinates."""
    lines = [line for line in drawing.lines if (line != line[0]).any()]
    # A shape in the ground's colour shows only where it covers another, so it does not widen the box.
    shown = [*lines, *(ring for fill in drawing.fills if fill.tone for ring in fill.rings)]
    if not shown:
        raise InputError("the drawing has no outline; text, dimensions, dashed and hidden lines do not count")
    points = np.concatenate(shown)
    low, high = complex(points.real.min(), points.imag.min()), complex(points.real.max(), points.imag.max())
    step, centre = max((high - low).real, (high - low).imag) / LONGER_SIDE, (low + high) / 2
    if not (np.isfinite(points).all() and 1e-100 < step < 1e100):
        raise InputError("the drawing has coordinates that are infinite or not numbers")
    height, width = (
        math.ceil(side / step - 1e-6) + 2 * MARGIN for side in ((high - low).imag, (high - low).real)
    )

    def placed(piece: Array) -> Array:
        offsets = (piece - centre) / step
        return (offsets.conj() if drawing.y_points_up else offsets) + complex(width - 1, height - 1) / 2

    fills = [fill._replace(rings=list(map(placed, fill.rings))) for fill in drawing.fills]
    coats = [Coat(segments_of(fill.rings), fill.is_even_odd, fill.tone) for fill in fills]
    if lines:
        rings = [ring for fill in fills for ring in fill.rings]
        boundary, curves = resolve_lines(list(map(placed, lines)), rings)
        coats += [Coat(boundary, True, None), Coat(_widened(curves), False, None)]
    pixels = np.rint(255 * paint(coats, (height, width))).astype(np.uint8)
    steps = [step, -step if drawing.y_points_up else step]
    return Template(pixels, settings={"unit_steps": steps, "unit_centre": [centre.real, centre.imag]})


def _widened(segments: Array) -> Array:
    """The edges of a rectangle around each segment, all turning the same way."""
    start, end = segments.T
    along = np.sign(end - start) * LINE_WIDTH / 2
    corners = [
        start + along * (-1 - 1j),
        end + along * (1 - 1j),
        end + along * (1 + 1j),
        start + along * (1j - 1),
    ]
    return np.stack([corners, np.roll(corners, -1, axis=0)], axis=-1).reshape(-1, 2)
