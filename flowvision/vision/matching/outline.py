"""Tracing a template as a camera would see it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.rasters import Template
from flowvision.engine.values import Array, read_only
from flowvision.vision.curves.chains import chains_of
from flowvision.vision.curves.edges import find_edge_points, position, squared_contrast
from flowvision.vision.matching.probe import (
    MATCH_SKEW,
    OUTLINE,
    READING,
    patch_at,
    probe,
    sample,
)
from flowvision.vision.matching.views import Warp
from flowvision.vision.maths.jit import borrowing, inlined, kernel
from flowvision.vision.maths.solver import cross, dot, length
from flowvision.vision.pixels.pyramid import Level, as_floats, grey_levels, pyramid

FAINTEST = 0.01
PADDING = 7
LONGEST_SPECK = 12  # Edge points.
# Lines and arcs are common in images, so an outline is worth most where its curvature changes.
STRAIGHT_WORTH, CORNER_WORTH, FULL_BEND = 0.22, 0.95, math.radians(19.5)
ARC_REACH = 7  # Edge points on either side that must bend alike for one to lie on an arc.
WIDEST_BREAK = 6.0  # Pixels that a contour may lose at a sharp corner.
HULL_SIDES = 16


class Original(NamedTuple):
    """A template's pyramid, and some places around all that is not blank in it, measured from its centre."""

    halvings: list[Level]
    content: Array
    is_ignored: Array  # For each pixel of the template.


class Picture(NamedTuple):
    """A warped template. Its centre lies at `middle`, and a pixel of the view spans `zoom` pixels."""

    pixels: Level
    middle: complex
    zoom: float
    to_template: Warp
    is_ignored: Array


class Outline(NamedTuple):
    """Points in contour order, measured from the template's centre in the view's pixels."""

    points: Array
    picture: Picture
    weights: Array


def original_of(template: Template) -> Original:
    base = as_floats(grey_levels(template))._replace(left=0, top=0)
    if (side := min(base.grey.shape)) < 3:
        raise InputError("the template has no edges to match: it has hardly any pixels")
    is_ignored = np.isnan(base.grey)
    if is_ignored.any():
        from scipy import ndimage

        # Continued outwards like the border, the pixels that count keep their edges at every level.
        nearest = ndimage.distance_transform_edt(is_ignored, return_distances=False, return_indices=True)
        base, is_ignored = (
            Level(read_only(base.grey[tuple(nearest)]), 0, 0),
            ndimage.maximum_filter(is_ignored, 3),
        )
    is_marked = base.grey != base.grey[0, 0]
    rows, width = np.flatnonzero(is_marked.any(axis=1)), is_marked.shape[1]
    ends = is_marked[rows].argmax(axis=1), width - 1 - is_marked[rows, ::-1].argmax(axis=1)
    content = np.ravel(ends + 1j * rows) - complex(width - 1, len(is_marked) - 1) / 2
    return Original(
        pyramid(base, max(int(math.log2(side)) - 2, 0)),
        content if len(rows) else np.zeros(1, complex),
        is_ignored,
    )


def render(original: Original, warp: Warp, zoom: float) -> Picture:
    """The template's content warped and zoomed, with a margin in which its border continues."""
    halvings, forth = original.halvings, warp.then(zoom)
    half_sides, back, content = (
        complex(*halvings[0].grey.shape[::-1]) / 2,
        forth.inverse,
        forth(original.content),
    )
    margin = PADDING + abs(forth.turn) + abs(forth.shear)
    left, top = content.real.min() - margin, content.imag.min() - margin
    grey = np.empty(
        (int(content.imag.max() + margin - top) + 2, int(content.real.max() + margin - left) + 2), np.float32
    )
    # At its own size and angle, a template keeps its pixels.
    corner = forth(0.5 + 0.5j - half_sides)
    middle = complex(math.ceil(corner.real - left), math.ceil(corner.imag - top)) - corner
    step = abs(back.turn) + abs(back.shear)
    level = min(max(int(math.log2(step)) - 1, 0), len(halvings) - 1)
    inner, first = back.then(0.5**level), (half_sides - back(middle)) * 0.5**level - (0.5 + 0.5j)
    taps = min(max(math.ceil(step / 2**level - 0.25), 1), 4)
    _resample(halvings[level].grey, complex(first), complex(inner(1)), complex(inner(1j)), taps, grey)
    return Picture(
        Level(read_only(grey), 0, 0),
        complex(middle),
        float(zoom),
        Warp(complex(back.turn), complex(back.shear)),
        original.is_ignored,
    )


@kernel
def _resample(source: Array, first: complex, across: complex, down: complex, taps: int, grey: Array) -> None:
    pixels, width = source.ravel(), source.shape[1]
    right, bottom = source.shape[1] - 1.001, source.shape[0] - 1.001
    grey[:] = 0
    for tap in range(taps * taps):
        start = first + across * ((tap % taps + 0.5) / taps - 0.5) + down * ((tap // taps + 0.5) / taps - 0.5)
        for y in range(grey.shape[0]):
            row = grey[y]
            for x in range(len(row)):
                place = start + down * y + across * x
                column, line = min(max(place.real, 0.0), right), min(max(place.imag, 0.0), bottom)
                row[x] += sample(pixels, width, column, line, 0, 0) * np.float32(1 / (taps * taps))


def clear_edges(picture: Picture, sigma: float) -> tuple[Array, float]:
    """The template's own edge points that are not much fainter than most, and the contrast of those."""
    found = find_edge_points(picture.pixels, sigma, FAINTEST)
    contrasts = _contrasts_inside(found, picture.middle, *picture.to_template, picture.is_ignored)
    ordered = np.sort(contrasts)
    # Weighed by its square, a little clear outline counts for more than much faint grain.
    energy = np.cumsum(ordered * ordered)
    strong = float(ordered[energy.searchsorted(energy[-1] / 2)]) if len(energy) else 0.0
    return read_only(found.take(np.flatnonzero(contrasts > 0.2 * strong))), strong


@inlined
def _counts(offset: complex, turn: complex, shear: complex, is_ignored: Array) -> bool:
    """Whether a place in a picture, measured from its middle, shows a pixel of the template that counts."""
    height, width = is_ignored.shape
    place = turn * offset + shear * offset.conjugate() + complex(width, height) * 0.5
    return (
        0 < place.real < width
        and 0 < place.imag < height
        and not is_ignored[int(place.imag), int(place.real)]
    )


@kernel
def _contrasts_inside(
    points: Array, middle: complex, turn: complex, shear: complex, is_ignored: Array
) -> Array:
    contrasts = np.zeros(len(points))
    for index in range(len(points)):
        if _counts(position(points[index]) - middle, turn, shear, is_ignored):
            contrasts[index] = math.sqrt(squared_contrast(points[index]))
    return contrasts


def trace(picture: Picture, sigma: float) -> Outline:
    """The contours that stand out: those that are neither short nor faint."""
    edges, strong = clear_edges(picture, sigma)
    area = picture.is_ignored.size
    back = picture.to_template
    shortest = min(
        max(3, round(math.sqrt(area / abs(abs(back.turn) ** 2 - abs(back.shear) ** 2)) / 20)), LONGEST_SPECK
    )
    chains = chains_of(edges, 0.35 * strong, shortest)
    assert chains.items is not None
    points, weights = _as_outline(chains.rows, chains.items, picture.middle, picture.zoom, strong)
    return Outline(points, picture, weights)


@kernel
def _as_outline(
    chains: Array, edges: Array, middle: complex, zoom: float, strong: float
) -> tuple[Array, Array]:
    points, weights = np.zeros(len(edges), OUTLINE), np.empty(len(edges))
    directions, counts = np.empty(len(edges), np.int64), np.zeros(12)
    bends = np.empty(len(edges))
    for number in range(len(chains)):
        start, count = chains[number].start, chains[number].count
        for index in range(start, start + count):
            edge, point = edges[index], points[index]
            contrast = math.sqrt(squared_contrast(edge))
            point.place, point.contour, point.figure = (position(edge) - middle) * (1 / zoom), number, number
            point.normal, weights[index] = (
                complex(edge.gx, edge.gy) * (1 / contrast),
                min(contrast / strong, 0.7),
            )
            directions[index] = math.floor(math.atan2(edge.gy, edge.gx) * (12 / math.pi)) % 12
            counts[directions[index]] += 1
        for index in range(start, start + count):
            before, after = points[max(index - 2, start)], points[min(index + 2, start + count - 1)]
            bends[index] = math.atan2(cross(before.normal, after.normal), dot(before.normal, after.normal))
        for index in range(start, start + count):
            way, bend = math.copysign(1, bends[index]), abs(bends[index])
            behind, ahead = (
                bends[max(index - ARC_REACH, start)],
                bends[min(index + ARC_REACH, start + count - 1)],
            )
            bend -= max(min(way * behind, way * ahead, bend), 0.0)
            points[index].worth = (STRAIGHT_WORTH + CORNER_WORTH * min(bend / FULL_BEND, 1.0)) / zoom
    # Faint edges are the first to vary. Edges in a rare direction are what stops a model sliding.
    for index in range(len(edges)):
        own = directions[index]
        weights[index] /= math.sqrt(counts[own - 1] + counts[own] + counts[(own + 1) % 12] + len(edges) / 8)
    return points, weights


def join_figures(outline: Outline) -> None:
    """Give each contour the `figure` of the one that starts nearest to its end."""
    starts = np.flatnonzero(np.diff(outline.points["contour"], prepend=-1))
    _join_figures(outline.points, starts, WIDEST_BREAK / outline.picture.zoom)


@kernel
def _join_figures(points: Array, starts: Array, widest: float) -> None:
    for start in starts:
        last, nearest, gap = points[start - 1], start - 1, widest
        for other in starts:
            if length(points[other].place - last.place) < gap:
                nearest, gap = other, length(points[other].place - last.place)
        joined, kept = last.figure, points[nearest].figure
        for point in points:
            if point.figure == joined:
                point.figure = kept


def spread_out(points: Array, weights: Array, most: int) -> Array:
    """Up to `most` points, evenly spread but denser where the weights are higher. Each takes over the
    worth of those left out before it."""
    usual = np.sort(weights)[int(0.8 * len(weights))] if len(weights) else 1.0
    return _spread_out(points, weights, min(most, math.ceil(weights.sum() / usual)))


@kernel
def _spread_out(points: Array, weights: Array, count: int) -> Array:
    chosen, taken = np.empty(count, OUTLINE), 0
    gap = weights.sum() / max(count, 1)
    due, passed, worth = gap / 2, 0.0, 0.0
    for index in range(len(points)):
        passed, worth = passed + weights[index], worth + points[index].worth
        if passed >= due and taken < count:
            chosen[taken] = points[index]
            chosen[taken].worth, taken, worth = worth, taken + 1, 0.0
            due += gap * (math.floor((passed - due) / gap) + 1)
    return chosen[:taken]


def _probed(points: Array, pixels: Level, middle: complex, zoom: float) -> Array:
    sites, readings = np.empty((len(points), 2), complex), np.empty(len(points), READING)
    sites[:, 0], sites[:, 1] = middle + zoom * points["place"].astype(complex), points["normal"]
    probe(pixels, (0, 0, pixels.grey.shape[1], pixels.grey.shape[0]), sites, 2, readings, 1)
    return readings


def calibrated(outline: Outline, most: int) -> Array:
    """Points moved to where a probe finds them in the template, so that its bias on curves and thin lines
    cancels in a scene. Points that it cannot find there would only count against a true match."""
    points, picture = spread_out(outline.points, outline.weights, most), outline.picture
    return _calibrate(points, _probed(points, picture.pixels, picture.middle, picture.zoom), picture.zoom)


@kernel
def _calibrate(points: Array, readings: Array, zoom: float) -> Array:
    count = 0
    for index in range(len(points)):
        point, reading = points[index], readings[index]
        if reading.strength > 0 and abs(reading.offset) < 1 and reading.skew < 0.7 * MATCH_SKEW:
            point.place += point.normal * (reading.offset / zoom)
            point.strength, points[count] = reading.strength, point
            count += 1
        elif index + 1 < len(points):
            points[index + 1].worth += point.worth
    return points[:count]


def measure_drift(points: Array, picture: Picture) -> None:
    """Blur moves the edges of corners and thin parts. Knowing how lets a fit allow for a scene's blur."""
    grey = picture.pixels.grey
    for _ in range(2):
        grey = grey[:-2] + grey[2:] + 2 * grey[1:-1]
        grey = grey[:, :-2] + grey[:, 2:] + 2 * grey[:, 1:-1]
    points["drift"] = _probed(points, Level(read_only(grey), 0, 0), picture.middle - (2 + 2j), picture.zoom)[
        "offset"
    ]


@kernel
def hull_of(places: Array) -> Array:
    """How far some places reach in each of `HULL_SIDES` directions."""
    hull = np.full(HULL_SIDES, -np.inf)
    for side in range(HULL_SIDES):
        for place in places:
            hull[side] = max(hull[side], dot(HULL_NORMALS[side], place))
    return hull


HULL_NORMALS = np.exp(2j * np.pi * np.arange(HULL_SIDES) / HULL_SIDES)


@borrowing
def is_in_hull(hull: Array, place: complex, margin: float) -> bool:
    for side in range(HULL_SIDES):  # noqa: SIM110
        if dot(HULL_NORMALS[side], place) > hull[side] - margin:
            return False
    return True


@kernel
def inner_points(outline: Array, picture: Picture, most: int) -> Array:
    """Places spread over an outline's hull. Where the template is flat, `strength` is that of its usual
    edge."""
    pixels, middle, zoom, back, is_ignored = picture
    places, usual, radius = np.empty(len(outline), np.complex128), 0.0, 0.0
    for index in range(len(outline)):
        places[index], usual = outline[index].place, usual + outline[index].strength / len(outline)
        radius = max(radius, length(places[index]))
    hull, inner, count = hull_of(places), np.zeros(most, OUTLINE), 0
    window = 0, 0, pixels.grey.shape[1], pixels.grey.shape[0]
    # A sequence that covers a square evenly wherever it stops.
    for number in range(8 * most):
        place = radius * complex(2 * (number * 0.7548776662 % 1) - 1, 2 * (number * 0.5698402910 % 1) - 1)
        if count < most and is_in_hull(hull, place, 1.5 / zoom):
            grey, steepest = patch_at(pixels, window, middle + zoom * place)
            for aside in (2 + 0j, -2 + 0j, 2j, -2j):
                steepest = max(steepest, patch_at(pixels, window, middle + zoom * place + aside)[1])
            inner[count].place, inner[count].grey, inner[count].strength = (
                place,
                grey,
                usual * (steepest < 0.25 * usual),
            )
            count += grey == grey and _counts(zoom * place, back.turn, back.shear, is_ignored)
    return inner[:count]
