"""The marks of any table, from the names of its columns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from flowvision.engine.tables import spans
from flowvision.engine.values import Array
from flowvision.views.marks import BLUE, GREEN, ORANGE, UNCONFIRMED, Colour, Marks, Rows, places_of

ARC_STEP = 0.15  # Radians.
MOST_LABELS = 1000
MANY_DOTS = 2000


def mark_curves(marks: Marks, curves: Any, colour: Colour = 0, width: float = 2, rows: Rows = "each") -> None:
    """Rows with ends, `curvature`, `length`, `cx` and `cy`: arcs and lines."""
    starts, ends = places_of(curves, "x0", "y0"), places_of(curves, "x1", "y1")
    sweeps = np.nan_to_num(-curves["curvature"] * curves["length"]).clip(-2 * np.pi, 2 * np.pi)
    counts = 2 + (abs(sweeps) / ARC_STEP).astype(int)
    owners = np.repeat(np.arange(len(counts)), counts)
    along = spans(np.zeros_like(counts), counts) / (counts - 1)[owners]
    places = starts[owners] + along * (ends - starts)[owners]
    bent = np.flatnonzero(counts[owners] > 2)
    centres = places_of(curves, "cx", "cy")[owners[bent]]
    places[bent] = centres + (starts[owners[bent]] - centres) * np.exp(
        1j * along[bent] * sweeps[owners[bent]]
    )
    marks.paths(places, counts, colour, width, rows)


def mark_bounds(marks: Marks, columns: Any, colour: Colour, rows: Rows = "each") -> None:
    low, high = places_of(columns, "left", "top"), places_of(columns, "right", "bottom")
    marks.boxes(low - (0.5 + 0.5j), high - (0.5 + 0.5j), colour, 1, rows)


def mark_poses(marks: Marks, columns: Any, arms: Any, names: Any = None) -> None:
    """An arm from each origin along the model's x axis, and a caption."""
    places = places_of(columns)
    marks.lines(places, places + arms * np.exp(-1j * np.radians(columns["angle"])), ORANGE)
    if names is not None:
        caption(marks, places, names, columns["score"])


def caption(marks: Marks, places: Array, names: Array, scores: Array) -> None:
    pairs = zip(names[:MOST_LABELS].tolist(), scores.tolist(), strict=False)
    marks.texts(places[:MOST_LABELS], [f"{name} {score:.2f}" for name, score in pairs], lift=12)


def mark_columns(marks: Marks, columns: Mapping[str, Array]) -> None:
    """Lines for `x0, y0, x1, y1`, boxes for `left, top, right, bottom`, and dots for `x, y`."""
    numeric = {name for name, column in columns.items() if column.dtype.kind in "biuf" and column.ndim == 1}
    numbers = np.arange(len(next(iter(columns.values()), ())))
    verdicts = [columns[name] for name in ("supported", "confirmed") if name in numeric]
    colours = np.where(verdicts[0], GREEN, UNCONFIRMED) if verdicts else None
    if {"x0", "y0", "x1", "y1", "curvature", "length", "cx", "cy"} <= numeric:
        mark_curves(marks, columns, numbers if colours is None else colours)
    elif {"x0", "y0", "x1", "y1"} <= numeric:
        ends = places_of(columns, "x0", "y0"), places_of(columns, "x1", "y1")
        marks.lines(*ends, numbers if colours is None else colours)
    elif {"x", "y", "chain"} <= numeric:
        firsts = np.flatnonzero(np.diff(columns["chain"], prepend=-1))
        marks.paths(
            places_of(columns), np.diff(firsts, append=len(numbers)), numbers[: len(firsts)], 1, firsts
        )
    elif {"x", "y", "angle", "score"} <= numeric:
        marks.rings(places_of(columns), ORANGE)
        mark_poses(marks, columns, 24 * marks.unit, columns.get("model"))
    elif {"left", "top", "right", "bottom"} <= numeric:
        mark_bounds(marks, columns, numbers if colours is None else colours)
        if "label" in columns and columns["label"].dtype.kind == "U":
            tops = (columns["left"] + columns["right"] - 1) / 2 + 1j * columns["top"]
            marks.texts(tops[:MOST_LABELS], columns["label"][:MOST_LABELS], lift=9)
    elif {"x", "y"} <= numeric:
        radius = 1 if len(numbers) > MANY_DOTS else 2.5
        marks.dots(places_of(columns), GREEN if colours is None else colours, radius)
        if "model" in columns and "score" in numeric:
            caption(marks, places_of(columns), columns["model"], columns["score"])
    elif {"value", "count"} <= numeric and columns.keys() <= {"image", "value", "count"}:
        _mark_counts(marks, columns["value"], columns["count"])


def _mark_counts(marks: Marks, values: Array, counts: Array) -> None:
    """A histogram, in at most 256 steps."""
    firsts = np.arange(0, len(values), max(-(-len(values) // 256), 1))
    half = (values[1] - values[0]) / 2 if len(values) > 1 else 0.5
    edges = np.r_[values[firsts] - half, values[-1:] + half]
    heights = np.r_[0, np.repeat(np.add.reduceat(counts, firsts), 2), 0]
    marks.on_axes("value", "count")
    marks.areas(np.repeat(edges, 2) + 1j * heights, [len(heights)], BLUE, None)
    marks.paths(np.repeat(edges, 2) + 1j * heights, [len(heights)], BLUE, 1, None)
