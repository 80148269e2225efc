"""Curves that were traced, as the start of a graph in place of pixels."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.documents import Document
from flowvision.engine.errors import InputError
from flowvision.engine.node import node, param
from flowvision.engine.patterns.whole import ONE_PIECE, Whole
from flowvision.engine.values import Array
from flowvision.vision.curves.chains import Chains
from flowvision.vision.curves.edges import POINT, SUBPIXEL
from flowvision.vision.curves.tracing import CHAIN, NONE

if TYPE_CHECKING:
    from flowvision.engine.blueprint import Step
    from flowvision.engine.task import Task

# The names that a column may have for each role. A table has a row for each point, or for each line.
ROLES = {"x": ("x", "x0"), "y": ("y", "y0"), "x1": ("x1",), "y1": ("y1",), "id": ("curve", "chain", "id")}
LAYOUTS = "the columns curve, x, y with a row for each point, or x0, y0, x1, y1 with a row for each line"
MARGIN = 48  # Pixels of blank around the curves, over which their density is measured too.
CLOSING = 1.5  # Pixels between the ends of a closed curve.
FARTHEST = 100_000
MOST_POINTS = 20_000_000


def curve_roles(names: Iterable[Any]) -> dict[str, Any]:
    """The column for each role that has one. Case does not count, nor a unit in brackets."""
    plain = {re.sub(r"[(\[].*", "", str(name)).strip().lower(): name for name in names}
    found = {role: [plain[each] for each in choices if each in plain] for role, choices in ROLES.items()}
    return {role: columns[0] for role, columns in found.items() if columns}


@dataclass(frozen=True, eq=False)
class Traced(Document):
    """Polylines, one after the other: `places` are x + iy, and each curve has so many `counts` of them."""

    places: Array
    counts: Array

    @classmethod
    def is_one(cls, given: Any) -> bool:
        if isinstance(given, list | tuple):
            return bool(given) and isinstance(given[0], np.ndarray | list | tuple)
        return super().is_one(given) or (hasattr(given, "keys") and "x" in curve_roles(given.keys()))

    @classmethod
    def of(cls, given: Any) -> Self:
        """From a list of (N, 2) arrays, an array of them, or a table."""
        if isinstance(given, cls):
            return given
        if hasattr(given, "keys"):
            return cls._of_table(given)
        curves = [_numbers(curve) for curve in ([given] if getattr(given, "ndim", 0) == 2 else given)]
        for number, curve in enumerate(curves):
            if curve.ndim != 2 or curve.shape[1] != 2 or not len(curve):
                raise InputError(f"a curve has the shape (N, 2), but curve {number} has {curve.shape}")
        places = np.concatenate([np.empty((0, 2)), *curves]) @ np.array([1, 1j])
        return cls(places, np.array([len(curve) for curve in curves], np.int64))

    @classmethod
    def _of_table(cls, table: Any) -> Self:
        roles = curve_roles(table.keys())
        if {"x", "y"} <= roles.keys() and not len(table[roles["x"]]):
            return cls.of([])
        if {"x", "y", "x1", "y1"} <= roles.keys():
            ends = np.stack([_numbers(table[roles[role]]) for role in ("x", "y", "x1", "y1")], axis=1)
            return cls(ends.view(complex).ravel(), np.full(len(ends), 2))
        if roles.keys() != {"x", "y", "id"}:
            raise InputError(f"curves need {LAYOUTS}; these have {', '.join(map(str, table.keys()))}")
        names = np.asarray(table[roles["id"]]).astype(str)
        firsts = np.flatnonzero(np.r_[True, names[1:] != names[:-1]])
        distinct, runs = np.unique(names[firsts], return_counts=True)
        if (runs > 1).any():
            raise InputError(f"the rows of curve '{distinct[runs.argmax()]}' must follow one another")
        if "" in distinct:
            raise InputError(f"every row needs its {roles['id']}; fill in the empty cells")
        return cls(
            _numbers(table[roles["x"]]) + 1j * _numbers(table[roles["y"]]), np.diff(np.r_[firsts, len(names)])
        )


def _numbers(values: Any) -> Array:
    try:
        numbers = np.asarray(values).astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"the coordinates of curves must be real numbers, not {values!r:.60}") from None
    if not np.isfinite(numbers).all():
        raise InputError("the coordinates of curves must be finite; split a curve where a point is missing")
    return numbers


class _Framing(Whole):
    """There is no image, so later nodes take the box around the chains for it."""

    def _compute(self, step: Step, task: Task, _: None) -> tuple[Any, Box | None]:
        summary = super()._compute(step, task, None)[0]
        return summary, task.fetch(step.name, ONE_PIECE)[0].extent().grow(MARGIN)


@node(split=_Framing())
def follow_curves(
    traced: Traced,
    *,
    scale: Annotated[float, param("Pixels for one unit of the curves; results are in pixels", gt=0)] = 1.0,
) -> Chains:
    """Make chains of traced curves, with a point at every pixel of their length.

    They have no contrast, and so no brighter side. Later nodes take them to be right to half a pixel.
    """
    curves = np.split(traced.places * scale, np.cumsum(traced.counts))[:-1]
    if abs(traced.places * scale).max(initial=0) > FARTHEST:
        raise InputError(f"the curves lie over {FARTHEST} pixels from the origin; move them, or lower scale")
    distances = [np.r_[0, np.cumsum(abs(np.diff(curve)))] for curve in curves]
    if sum(each[-1] for each in distances) > MOST_POINTS:
        raise InputError(f"the curves are over {MOST_POINTS} pixels long in all; lower scale")
    if len(curves) and 0 < max(np.ptp(traced.places.real), np.ptp(traced.places.imag)) * scale < 10:
        raise InputError("all the curves fit in ten pixels; raise scale, the pixels for one of their units")
    rows, paths = np.zeros(len(curves), CHAIN), [np.empty(0, complex)]
    for row, curve, along in zip(rows, curves, distances, strict=True):
        row["closed"] = abs(curve[-1] - curve[0]) <= CLOSING < along[-1] / 3
        path = np.interp(np.linspace(0, along[-1], int(np.ceil(along[-1])) + 1), along, curve)
        paths.append(path[:-1] if row["closed"] and abs(curve[-1] - curve[0]) < 0.5 else path)
        row["count"] = len(paths[-1])
    places = np.concatenate(paths)
    points, starts = np.zeros(len(places), POINT), np.cumsum(rows["count"]) - rows["count"]
    for axis, low, high, values in (("x", "left", "right", places.real), ("y", "top", "bottom", places.imag)):
        points[f"a{axis}"] = pixels = np.rint(values)
        points[f"d{axis}"] = np.rint((values - pixels) / SUBPIXEL)
        rows[low], rows[high] = np.minimum.reduceat(pixels, starts), np.maximum.reduceat(pixels, starts) + 1
        rows[f"a{axis}"], rows[f"next_{axis}"] = pixels[starts], NONE
    rows["start"] = starts
    return Chains(rows, points)
