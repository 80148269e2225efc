"""What gets grouped. Segments, dots and the virtual features that groups give rise to share one form."""

from __future__ import annotations

import cmath
import math
from typing import Any

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.tables import ANCHOR, BOUNDS, Table
from flowvision.engine.values import Array
from flowvision.vision.curves.segments import Segments
from flowvision.vision.maths.jit import borrowing, inlined
from flowvision.vision.maths.solver import cross, dot, length

KINDS = np.array(["segments", "dots", "ends", "groups"])
SEGMENT, DOT, END, GROUP = range(len(KINDS))
# `outward` holds the unit tangents that leave the two `ends`. Only elements of one `family` are compared,
# and points that stand for closed outlines only if their `girth` is similar.
# The densities, per square pixel, are those of the ends and the length of the longer elements around.
ELEMENT = np.dtype(
    [*ANCHOR, *BOUNDS, ("ends", "c16", (2,)), ("outward", "c16", (2,)), ("middle", "c16"), ("centre", "c16")]
    + [(name, "f8") for name in ("length", "curvature", "contrast", "girth", "end_density", "length_density")]
    + [(name, "i4") for name in ("kind", "family", "row", "level")]
)


def longest_first(elements: Array) -> Array:
    return elements.take(np.argsort(-elements["length"], kind="stable"))


def from_segments(segments: Segments) -> Array:
    """Longest first; `row` says which segment each is."""
    elements = np.zeros(len(segments), ELEMENT)
    for name in (*dict(ANCHOR + BOUNDS), "length", "curvature", "contrast", "level"):
        elements[name] = segments[name]
    elements["ends"], elements["outward"] = segments.ends(), segments.tangents()
    elements["middle"] = segments.along(np.array([0.5]))[:, 0]
    elements["centre"], elements["row"] = segments["cx"] + 1j * segments["cy"], np.arange(len(segments))
    elements["ax"], elements["ay"] = segments["left"], segments["top"]
    return longest_first(elements)


def virtual_lines(starts: Array, ends: Array, kind: int = GROUP) -> Array:
    """Straight elements; points, where start and end are the same."""
    elements, steps = np.zeros(len(starts), ELEMENT), ends - starts
    elements["ends"][:, 0], elements["ends"][:, 1], elements["middle"] = starts, ends, starts + steps / 2
    elements["length"], elements["kind"], elements["row"] = abs(steps), kind, -1
    elements["centre"] = complex(np.nan, np.nan)
    elements["outward"] = (steps / np.maximum(elements["length"], 1e-300))[:, None] * np.array([-1, 1])
    for low, high, anchor, part in (("left", "right", "ax", np.real), ("top", "bottom", "ay", np.imag)):
        elements[low] = elements[anchor] = np.floor(np.minimum(part(starts), part(ends)))
        elements[high] = np.floor(np.maximum(part(starts), part(ends))) + 1
    return elements


def from_dots(dots: Table) -> tuple[Array, Array]:
    """Any table with `x` and `y` as elements, and their widths: 0 unless it has an `area`."""
    columns = dots.columns()
    if not {"x", "y"} <= columns.keys() or len(columns["x"]) != len(dots):
        raise InputError(f"dots need one x and y a row, which {type(dots).__name__} does not have")
    places = columns["x"] + 1j * columns["y"]
    elements = virtual_lines(places, places, DOT)
    elements["contrast"] = columns.get("contrast", 0.0)
    return elements, 2 * np.sqrt(columns.get("area", np.zeros(len(dots))) / np.pi)


@borrowing
def locate(element: Any, place: complex) -> tuple[float, float, complex]:
    """How far along an element's line or circle a place is, how far to its right, and its heading there.

    On a circle, what lies outside the arc counts from the nearer end.
    """
    if not element.curvature:
        offset, heading = place - element.ends[0], element.outward[1]
        return dot(offset, heading), cross(heading, offset), heading
    arm, turn = place - element.centre, math.copysign(1.0, element.curvature)
    from_middle = -cmath.phase(arm * (element.middle - element.centre).conjugate()) / element.curvature
    aside = turn * length(arm) - 1 / element.curvature
    return element.length / 2 + from_middle, aside, arm * complex(0, -turn / max(length(arm), 1e-9))


@inlined
def meeting(first: complex, first_way: complex, second: complex, second_way: complex) -> float:
    """How many steps of `first_way` lead from `first` to the other line."""
    return cross(second - first, second_way) / cross(first_way, second_way)
