"""Describing a model by its outline and its corners, as each view will show them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.node import node
from flowvision.engine.rasters import Template
from flowvision.engine.tables import join_records
from flowvision.engine.values import Array, Value
from flowvision.vision.matching import controls
from flowvision.vision.matching.controls import ModelSettings
from flowvision.vision.matching.features import SIGMA
from flowvision.vision.matching.landmarks import landmarks_of
from flowvision.vision.matching.outline import (
    Original,
    Outline,
    calibrated,
    inner_points,
    measure_drift,
    original_of,
    render,
    spread_out,
    trace,
)
from flowvision.vision.matching.symmetry import asymmetry, centre_of_turning, one_sector, symmetry_order
from flowvision.vision.matching.views import (
    BASES,
    COARSE,
    EXACT,
    FINE,
    INNER,
    MOST_POINTS,
    PARTNERS,
    SPARSE,
    TELLTALE,
    Warp,
    plan_views,
)

VOTING_SIZE = 24  # Pixels across a model at the level where edge points vote, give or take a factor of 1.4.
CHECKING_SIZE = 68
SMALLEST_SIZE, LARGEST_SIZE = 6, 20_000
MOST_ENLARGEMENT = 2.5  # A template holds no detail that would repay polishing at a finer level.
FEWEST_POINTS, AMPLE_POINTS = 8, 48
PLAIN_RIM = 0.25  # The variation along a plain ground's rim, against that of the whole template.
LENS_SIGMA = 1.05  # At full size, a lens adds its blur to that of the edge finder.
PROBE_SIGMA = 1.3  # About the smoothing of a probe.

# What holds for all views of a model. `extent` is the template's box in the model's pixels, measured from
# its origin. A limit that the model leaves to the graph is NaN.
MODEL = np.dtype(
    [("symmetry", "i8"), ("min_score", "f8"), ("max_count", "f8"), ("extent", "f8", 4), ("region", "f8", 4)]
)


@dataclass(frozen=True, eq=False)
class Shape(Value):
    """One model ready to be indexed, or several end to end. Each of the `views` has spans of `points` and
    of `landmarks`. A label is empty where the model's name stands."""

    models: Array
    labels: list[str]
    views: Array
    points: Array
    landmarks: Array

    @classmethod
    def join(cls, shapes: Sequence[Shape]) -> Shape:
        views, landmarks = (
            join_records([getattr(each, name) for each in shapes]) for name in ("views", "landmarks")
        )
        counts = [len(shape.views) for shape in shapes]
        for field, part in (("model", "models"), ("spans", "points"), ("corners", "landmarks")):
            starts = np.cumsum([0, *(len(getattr(shape, part)) for shape in shapes[:-1])])
            views[field].T[...] += np.repeat(starts, counts)
        landmarks["view"] = np.repeat(np.arange(len(views)), np.diff(views["corners"])[:, 0])
        models, points = (
            join_records([getattr(each, name) for each in shapes]) for name in ("models", "points")
        )
        return cls(models, [label for shape in shapes for label in shape.labels], views, points, landmarks)


@node
def describe_model(
    template: Template,
    *,
    transform: controls.Transform = "similarity",
    scale: controls.Scales = (1.0, 1.0),
    angle: controls.Angles = (-180.0, 180.0),
    slant: controls.Slant = 50.0,
    polarity: controls.Polarity = "either",
    mirror: controls.Mirror = False,
    border: controls.Border = "penalise",
    origin: controls.Origin = None,
    pixels_per_unit: controls.PixelsPerUnit = 1.0,
) -> Shape:
    """Trace a template's clear edges and corners, at the resolutions at which a scene will show them.

    A model's own settings come before these parameters.
    """
    given: dict[str, Any] = {name: value for name, value in locals().items() if name != "template"}
    own = ModelSettings(**getattr(template, "settings", {})).model_dump(exclude_none=True)
    given["origin"] = origin and tuple(place + own["padding"] for place in origin)
    asked = ModelSettings.model_construct(**given | own)
    views = plan_views(asked)
    original = original_of(template)
    pixel, origin_place = _placement(asked, template.shape)
    size = _size(original) * pixel
    if not (
        views := views[
            (views["most_scale"] * size >= SMALLEST_SIZE) & (views["least_scale"] * size <= LARGEST_SIZE)
        ]
    ).size:
        across = f"{size * (asked.scale or scale)[1]:.3g} pixels across"
        raise InputError(
            f"it would be about {across}, but needs {SMALLEST_SIZE} to {LARGEST_SIZE}; check the scale"
        )
    views["size"], views["pictorial"] = size, _is_pictorial(original.halvings[0].grey)
    described = [
        _describe_view(views[at : at + 1], original, pixel, origin_place) for at in range(len(views))
    ]
    if not (usable := [each for each in described if each]):
        raise InputError("the template's edges are too few, too faint or too fine to match at these scales")
    shape = Shape.join(usable)

    model = np.zeros(1, MODEL)
    half_sides, upright = (
        complex(*template.shape[::-1]) * pixel / 2,
        abs(shape.views["warp"]).min(axis=1) == 0,
    )
    model["extent"] = np.array([-half_sides - origin_place, half_sides - origin_place]).view(float)
    model["symmetry"] = min(shape.views["symmetry"][upright], default=1)
    for limit in ("min_score", "max_count", "region"):
        model[limit] = getattr(asked, limit) or np.nan
    return Shape(model, [asked.label or ""], shape.views, shape.points, shape.landmarks)


def _is_pictorial(grey: Array) -> bool:
    rim = np.concatenate([grey[0], grey[-1], grey[:, 0], grey[:, -1]])
    return bool(rim.std() > PLAIN_RIM * grey.std())


def _placement(asked: ModelSettings, shape: tuple[int, ...]) -> tuple[float, complex]:
    """The model's pixels to one of its template, and its origin from the template's centre in those."""
    steps, centre = (
        asked.unit_steps or (1.0, 1.0),
        asked.unit_centre or ((shape[1] - 1) / 2, (shape[0] - 1) / 2),
    )
    pixel = abs(steps[0]) * (asked.pixels_per_unit or 1.0) if asked.unit_steps else 1.0
    return pixel, pixel * complex(*(np.subtract(asked.origin or centre, centre) / steps))


def _size(original: Original) -> float:
    """About the width of the outline: blank margins do not count, and a thin part must not shrink to a
    line."""
    zoom = min(1.0, 96 / math.sqrt(original.halvings[0].grey.size))
    places = trace(render(original, Warp(1 + 0j), zoom), SIGMA).points["place"].astype(complex)
    if len(places) < FEWEST_POINTS:
        raise InputError(
            "the template has no edges to match; crop it around the part, with a little background"
        )
    places -= places.mean()
    spread, elongation = (abs(places) ** 2).mean(), abs((places**2).mean())
    widest, narrowest = (spread + elongation) / 2, (spread - elongation) / 2
    return math.sqrt(6 * math.sqrt(max(narrowest, widest / 16) * widest))


def _describe_view(views: Array, original: Original, pixel: float, origin: complex) -> Shape | None:
    """Fill in one planned view. None if too little of the model shows in it."""
    view = views[0]
    scale, size, slanted = float(view["scale"]), float(view["size"]), Warp(*view["warp"].tolist())
    warp = slanted.then(pixel)

    def traced(level: int, sigma: float) -> Outline:
        return trace(render(original, warp, scale / 2**level), sigma)

    level = max(round(math.log2(size * scale / VOTING_SIZE)), 0)
    while len((coarse := traced(level, SIGMA if level else LENS_SIGMA)).points) < AMPLE_POINTS and level:
        if scale * pixel / 2**level > 8 * MOST_ENLARGEMENT:
            return None
        level -= 1
    fine_level = max(min(round(math.log2(size * scale / CHECKING_SIZE)), level - 1), 0)
    exact_level = min(max(math.ceil(math.log2(scale * pixel / MOST_ENLARGEMENT)), 0), fine_level)
    fine = traced(fine_level, PROBE_SIGMA) if level else coarse
    exact = traced(exact_level, PROBE_SIGMA) if exact_level < fine_level else fine
    sets = {FINE: calibrated(fine, MOST_POINTS[FINE]), EXACT: calibrated(exact, MOST_POINTS[EXACT])}
    if min(len(coarse.points), len(sets[FINE])) < FEWEST_POINTS:
        return None
    measure_drift(sets[EXACT], exact.picture)
    picture = fine.picture
    sets[INNER] = inner_points(sets[FINE], picture.pixels, picture.middle, picture.zoom, MOST_POINTS[INNER])
    landmarks, view["steadiness"], view["ampleness"] = landmarks_of(
        original, warp, picture, math.log(view["most_scale"] / scale)
    )

    centre, coarse_pixel, fine_pixel = _centre(fine.points), 2**level / scale, 2**fine_level / scale
    for points in (coarse.points, *([fine.points] if level else []), landmarks, *sets.values()):
        points["place"] -= centre
    if (turns := symmetry_order(coarse.points, coarse_pixel, 0.9)) > 1:
        centre += (nudge := centre_of_turning(fine.points, turns, fine_pixel))
        for points in (coarse.points, *([fine.points] if level else []), landmarks, *sets.values()):
            points["place"] -= nudge
        turns = symmetry_order(coarse.points, coarse_pixel, 0.9)
    sector = one_sector(coarse.points, turns, coarse_pixel)
    sets[BASES] = spread_out(
        sector, np.ones(len(sector)), min(max(len(sector) // 2, AMPLE_POINTS // turns, 4), MOST_POINTS[BASES])
    )
    sets[PARTNERS] = coarse.points[:: len(coarse.points) // MOST_POINTS[PARTNERS] + 1].copy()
    sets[COARSE] = spread_out(coarse.points, coarse.weights, MOST_POINTS[COARSE])
    sets[SPARSE] = spread_out(sets[FINE], np.ones(len(sets[FINE])), MOST_POINTS[SPARSE])
    misses = asymmetry(sets[FINE], fine.points, turns, fine_pixel)
    sets[TELLTALE] = spread_out(sets[FINE][misses > 0], misses[misses > 0] ** 2, MOST_POINTS[TELLTALE])

    points, ends = (
        join_records([sets[each] for each in sorted(sets)]),
        np.cumsum([0, *(len(sets[each]) for each in sorted(sets))]),
    )
    view["level"], view["fine_level"], view["exact_level"], view["turns"] = (
        level,
        fine_level,
        exact_level,
        turns,
    )
    view["check_level"] = fine_level + 1
    view["symmetry"] = symmetry_order(fine.points, fine_pixel, 0.995) if turns > 1 else 1
    view["radius"], view["perimeter"] = abs(points["place"]).max(), _spacings(fine.points).sum() * fine_pixel
    view["origin"] = slanted(origin) - centre
    view["spans"][:, 0], view["spans"][:, 1], view["corners"] = ends[:-1], ends[1:], (0, len(landmarks))
    return Shape(np.empty(0, MODEL), [], views, points, landmarks)


def _spacings(points: Array) -> Array:
    """Edge points lie farther apart on a diagonal."""
    spacings: Array = 1 / np.maximum(abs(points["normal"].real), abs(points["normal"].imag))
    return spacings


def _centre(points: Array) -> complex:
    spacings = _spacings(points)
    return complex(points["place"].astype(np.complex128) @ spacings / spacings.sum())
