"""Describing a template by its outline, as it will look at each scale that is searched."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
import pydantic

from flowvision.engine.errors import InputError
from flowvision.engine.node import node, param
from flowvision.engine.rasters import Template
from flowvision.engine.tables import join_records
from flowvision.engine.values import Array, Value, read_only
from flowvision.vision.curves.chains import chains_of
from flowvision.vision.curves.edges import find_edge_points, point_columns
from flowvision.vision.matching import keys
from flowvision.vision.matching.features import SIGMA
from flowvision.vision.matching.probe import MATCH_SKEW, OUTLINE, READING, new_profile, probe
from flowvision.vision.matching.symmetry import asymmetry, centre_of_turning, one_sector, symmetry_order
from flowvision.vision.maths.jit import kernel
from flowvision.vision.pixels.pyramid import Level, grey_levels, pyramid

VOTING_SIZE = 24  # Pixels across a model at the level where it is voted for, give or take a factor of 1.4.
CHECKING_SIZE = 68
WIDEST_BAND = 1.5  # The ratio of scales that one view serves.
FAINTEST = 0.01
FEWEST_POINTS = 12
PADDING = 8
STRAIGHT_WORTH = 0.3
PROBE_SIGMA = 1.3  # About the smoothing of a probe.

# The sets of points that a view holds, and the most of each. Telltale points are those that show which
# way a nearly symmetric model is turned.
BASES, COARSE, FINE, EXACT, TELLTALE = range(5)
MOST_POINTS = (160, 48, 256, 512, 24)
# A model at a band of scales. It is voted for at `level` and checked at `fine_level`. `turns` is its order
# of symmetry at the first, and `symmetry` at the second. `origin` is the template's centre.
VIEW = np.dtype(
    [(name, "i8") for name in ("model", "level", "fine_level", "turns", "symmetry", "spread")]
    + [
        (name, "f8")
        for name in (
            "scale",
            "least_scale",
            "most_scale",
            "least_asked",
            "most_asked",
            "radius",
            "information",
            "size",
        )
    ]
    + [("origin", "c16"), ("spans", "i8", (len(MOST_POINTS), 2))]
)


def _parse_range(value: Any) -> Any:
    parts = value.split(":") if isinstance(value, str) else [value] if np.ndim(value) == 0 else list(value)
    if len(parts) not in (1, 2):
        raise ValueError("give one scale, or the least and the greatest, like 0.7:1.4")
    return parts[0], parts[-1]


def _check_range(scales: tuple[float, float]) -> tuple[float, float]:
    if not 0.05 <= scales[0] <= scales[1] <= 20:
        raise ValueError("give the least scale first, and keep both from 0.05 to 20")
    return scales


ScaleRange = Annotated[
    tuple[float, float],
    pydantic.BeforeValidator(_parse_range),
    pydantic.AfterValidator(_check_range),
    param("The sizes to search for, relative to the template: 0.7:1.4, or one number"),
]


@dataclass(frozen=True, eq=False)
class Shape(Value):
    """A model, ready to be indexed. For each of its `views`: the keys of its bases, and how many
    partners each basis has."""

    views: Array
    points: Array
    entries: list[Array]
    partners: list[Array]


class Outline(NamedTuple):
    """Points in contour order, in the template's coordinates, and the picture that they were found in."""

    points: Array
    picture: Level
    zoom: float
    weights: Array


@node
def describe_model(template: Template, *, scale: ScaleRange = (1.0, 1.0)) -> Shape:
    """Trace a template's clear edges, at the resolutions at which a scene will show them."""
    base = grey_levels(template)
    halvings = pyramid(base, max(int(math.log2(min(template.shape))) - 2, 0))
    zoom = min(1.0, 128 / math.sqrt(template.size))
    rough = _trace(halvings, zoom).points["place"] if base.grey.size else np.empty(0)
    if len(rough) < FEWEST_POINTS:
        raise InputError(
            "the template has no edges to match; crop it around the part, with a little background"
        )
    # Blank margins do not count; and a long, thin part must not shrink to a line.
    variances = np.linalg.eigvalsh(np.cov(rough.real, rough.imag))
    size = math.sqrt(6 * math.sqrt(max(variances[0], variances[1] / 16) * variances[1]))
    bands = max(math.ceil(math.log(scale[1] / scale[0], WIDEST_BAND)), 1)
    limits = np.geomspace(*scale, bands + 1).tolist()
    described = [_view(halvings, size, limits[band], limits[band + 1]) for band in range(bands)]
    views, points, entries, partners = zip(*described, strict=True)
    stacked = stack_views(views, points)
    stacked["least_asked"], stacked["most_asked"] = scale
    return Shape(stacked, join_records(points), list(entries), list(partners))


def stack_views(views: Any, points: Any) -> Array:
    """Several arrays of views as one, for when their `points` are put end to end."""
    stacked = np.concatenate(views)
    starts = np.cumsum([0, *map(len, points[:-1])])
    stacked["spans"] += np.repeat(starts, [len(each) for each in views])[:, None, None]
    return stacked


def _view(halvings: list[Level], size: float, least: float, most: float) -> tuple[Array, Array, Array, Array]:
    scale = math.sqrt(least * most)
    level = max(round(math.log2(size * scale / VOTING_SIZE)), 0)
    while len((coarse := _trace(halvings, scale / 2**level)).points) < 4 * FEWEST_POINTS and level:
        level -= 1
    fine_level = max(min(round(math.log2(size * scale / CHECKING_SIZE)), level - 1), 0)
    fine = _trace(halvings, scale / 2**fine_level, PROBE_SIGMA) if level else coarse
    exact = _trace(halvings, scale, PROBE_SIGMA) if fine_level else fine
    if min(len(coarse.points), len(fine.points)) < FEWEST_POINTS:
        raise InputError(
            f"the template has too few edges to match at scale {scale:.2g}; search larger scales"
        )

    centre = _centre(fine.points)
    turns = symmetry_order(_about(coarse.points, centre), 1 / coarse.zoom, 0.9)
    if turns > 1:
        centre += centre_of_turning(_about(fine.points, centre), turns, 1 / fine.zoom)
    voting, dense = _about(coarse.points, centre), _about(fine.points, centre)
    turns = symmetry_order(voting, 1 / coarse.zoom, 0.9)
    sector = one_sector(voting, turns, 1 / coarse.zoom)
    bases = sector[_spread_out(np.ones(len(sector)), min(max(len(sector) // 2, 4), MOST_POINTS[BASES]))]
    probed = [
        _about(_calibrated(fine, MOST_POINTS[FINE]), centre),
        _about(_calibrated(exact, MOST_POINTS[EXACT]), centre),
    ]
    if len(probed[0]) < FEWEST_POINTS:
        raise InputError("the template's edges are too faint or too fine to match")
    misses = asymmetry(probed[0], dense, turns, 1 / fine.zoom)
    telltale = probed[0][misses > 0][_spread_out(misses[misses > 0] ** 2, MOST_POINTS[TELLTALE])]
    sets = [bases, voting[_spread_out(coarse.weights, MOST_POINTS[COARSE])], *probed, telltale]
    ends = np.cumsum([len(each) for each in sets])
    height, width = halvings[0].grey.shape

    view = np.zeros(1, VIEW)
    view["level"], view["fine_level"], view["turns"] = level, fine_level, turns
    view["symmetry"] = symmetry_order(dense, 1 / fine.zoom, 0.995) if turns > 1 else 1
    view["spread"] = min(math.ceil(math.log(most / scale, keys.SCALE_STEP) - 0.3), keys.SCALE_SPREAD)
    view["scale"], view["least_scale"], view["most_scale"] = scale, least, most
    view["radius"] = max(abs(each["place"]).max(initial=0) for each in sets)
    view["size"] = size
    view["information"] = _information(dense) / fine.zoom
    view["origin"] = complex(width - 1, height - 1) / 2 - centre
    view["spans"] = np.stack([ends - [len(each) for each in sets], ends], axis=1)
    return view, join_records(sets), *keys.keys_of_model(bases, voting, coarse.zoom)


def _resample(halvings: list[Level], zoom: float) -> Level:
    """The template as a camera would see it at `zoom`, with its border continued for `PADDING` pixels."""
    from scipy import ndimage

    level = min(max(int(-math.log2(zoom)) - 1, 0), len(halvings) - 1)
    grey, step = halvings[level].grey.astype(np.float32), 1 / (zoom * 2**level)
    if step > 1:
        grey = ndimage.gaussian_filter(grey, 0.3 * math.sqrt(step**2 - 1), mode="nearest")
    shape = [math.ceil(side * zoom) + 2 * PADDING for side in halvings[0].grey.shape]
    offset = (0.5 - PADDING) * step - 0.5
    picture = ndimage.affine_transform(grey, [step, step], offset, shape, order=1, mode="nearest")
    return Level(read_only(picture), 0, 0)


def _trace(halvings: list[Level], zoom: float, sigma: float = SIGMA) -> Outline:
    """The contours that stand out: those that are neither short nor much fainter than the strongest."""
    picture = _resample(halvings, zoom)
    height, width = halvings[0].grey.shape
    found = find_edge_points(picture, sigma, FAINTEST)
    columns = point_columns(found)
    x, y = (columns["x"] - PADDING + 0.5) / zoom, (columns["y"] - PADDING + 0.5) / zoom
    keep = (x > 0) & (x < width) & (y > 0) & (y < height)
    contrasts = np.sort(columns["contrast"][keep])
    # Weighed by its square, a little clear outline counts for more than much faint grain.
    energy = np.cumsum(contrasts**2)
    strong = contrasts[np.searchsorted(energy, energy[-1] / 2)] if len(energy) else 0.0
    shortest = max(3, round(math.sqrt(height * width) * zoom / 20))
    chains = chains_of(
        read_only(found[keep & (columns["contrast"] > 0.2 * strong)]), 0.35 * float(strong), shortest
    )
    columns = chains.columns()
    points = np.zeros(len(columns["x"]), OUTLINE)
    points["place"] = (columns["x"] + 1j * columns["y"] - (PADDING - 0.5) * (1 + 1j)) / zoom - (0.5 + 0.5j)
    points["normal"], points["contour"] = np.exp(-1j * np.radians(columns["direction"])), columns["chain"]
    # Faint edges are the first to vary. Edges in a rare direction are what stops a model sliding.
    directions = (columns["direction"] % 180 / 15).astype(int) % 12
    counts = np.bincount(directions, minlength=12)
    commonness = (counts + np.roll(counts, 1) + np.roll(counts, -1))[directions] + len(points) / 8
    return Outline(
        points, picture, zoom, np.minimum(columns["contrast"] / (strong or 1), 0.7) / np.sqrt(commonness)
    )


def _centre(points: Array) -> complex:
    """The centroid of an outline. Points lie farther apart on a diagonal, so they weigh more there."""
    spacing = 1 / np.maximum(abs(points["normal"].real), abs(points["normal"].imag))
    return complex(np.average(points["place"].astype(np.complex128), weights=spacing))


def _information(points: Array) -> float:
    """The length of an outline, in which a straight stretch counts for less: those are common in images."""
    bends = abs(np.angle(np.roll(points["normal"], 2) * np.roll(points["normal"], -2).conj()))
    return float(np.minimum(STRAIGHT_WORTH + bends / math.radians(25), 1).sum())


def _about(points: Array, centre: complex) -> Array:
    moved = points.copy()
    moved["place"] -= centre
    return moved


def _spread_out(weights: Array, most: int) -> Array:
    """Up to `most` places in a list, evenly spread but denser where the weights are higher."""
    if not len(weights):
        return np.arange(0)
    ends = np.cumsum(weights)
    count = min(most, math.ceil(ends[-1] / np.quantile(weights, 0.8)))
    return np.unique(np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count))


def _calibrated(outline: Outline, most: int) -> Array:
    """Points moved to where a probe finds them in the template, so that its bias on curves and thin lines
    cancels in a scene. Points that it cannot find there would only count against a true match."""
    points = outline.points[_spread_out(outline.weights, most)]
    places = (points["place"] + (0.5 + 0.5j)) * outline.zoom + (PADDING - 0.5) * (1 + 1j)
    readings = _probe_all(
        outline.picture, places.astype(np.complex128), points["normal"].astype(np.complex128)
    )
    points["place"] += points["normal"] * readings["offset"] / outline.zoom
    points["strength"] = readings["strength"]
    is_found = (
        (readings["strength"] > 0) & (abs(readings["offset"]) < 1) & (readings["skew"] < 0.6 * MATCH_SKEW)
    )
    return points[is_found]


@kernel
def _probe_all(picture: Level, places: Array, normals: Array) -> Array:
    readings, profile = np.empty(len(places), READING), new_profile()
    window = 0, 0, picture.grey.shape[1], picture.grey.shape[0]
    for index in range(len(places)):
        probe(picture, window, places[index], normals[index], 2, profile, readings[index])
    return readings
