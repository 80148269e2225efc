"""Describing a model by its outline and its corners, as each view will show them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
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
from flowvision.vision.matching.description import FEWEST_POINTS, Describer
from flowvision.vision.matching.features import SIGMA
from flowvision.vision.matching.outline import (
    Original,
    original_of,
    render,
    trace,
)
from flowvision.vision.matching.selftest import Choice, choose
from flowvision.vision.matching.views import (
    Warp,
    plan_views,
)

SMALLEST_SIZE, LARGEST_SIZE = 5, 20_000
PLAIN_RIM = 0.25  # The variation along a plain ground's rim, against that of the whole template.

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
    if not (usable := list(_describe_views(views, original, pixel, origin_place))):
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
    zoom = min(1.0, 128 / math.sqrt(original.halvings[0].grey.size))
    places = trace(render(original, Warp(1 + 0j), zoom), SIGMA).points["place"].astype(complex)
    if len(places) < FEWEST_POINTS:
        raise InputError(
            "the template has no edges to match; crop it around the part, with a little background"
        )
    places -= places.mean()
    spread, elongation = (abs(places) ** 2).mean(), abs((places**2).mean())
    widest, narrowest = (spread + elongation) / 2, (spread - elongation) / 2
    return math.sqrt(6 * math.sqrt(max(narrowest, widest / 16) * widest))


def _describe_views(views: Array, original: Original, pixel: float, origin: complex) -> Iterator[Shape]:
    """Those that show enough. Slanted and mirrored views follow the self-test of the plain one nearest
    in scale."""
    choices: dict[float, Choice] = {}
    for at, is_plain in enumerate((views["warp"] == (1, 0)).all(axis=1)):
        describer = Describer(views[at : at + 1], original, pixel, origin)
        if not (described := describer.at(level := describer.usual_level())):
            continue
        if is_plain or not choices:
            choices[describer.scale] = choose(describer, described)
        choice = choices[min(choices, key=lambda scale: abs(scale - describer.scale))]
        if choice.change:
            described = describer.at(max(level + choice.change, 0)) or described
        described.views["edges_find"], described.views["groups_find"] = choice.by_edges, choice.by_groups
        yield Shape(np.empty(0, MODEL), [], *described)
