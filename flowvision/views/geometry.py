"""Overlays of vanishing directions, planes and line drawings."""

from __future__ import annotations

import cmath
import functools
import math

import numpy as np
from PIL import ImageFont

from flowvision.engine.values import Array, Value
from flowvision.views.overlay import PALETTE, UNCONFIRMED, Overlay
from flowvision.vision.inference.drawings.bodies import Bodies
from flowvision.vision.inference.drawings.drawing import Drawing
from flowvision.vision.inference.drawings.faces import Orientations
from flowvision.vision.inference.drawings.labelling import Labellings
from flowvision.vision.inference.drawings.primitives import Primitives
from flowvision.vision.inference.drawings.verdicts import Verdicts
from flowvision.vision.inference.planes.joining import as_complex
from flowvision.vision.inference.planes.orientation import Planes
from flowvision.vision.inference.planes.vanishing import Directions

# The colour of each label, and its sign. An empty sign is an arrow.
MARKS = {"convex": (0, "+"), "concave": (2, "-"), "occluding": (1, ""), "shadow": (5, ""), "crack": (4, "c")}
SHOWN_PLANES = 3


@functools.singledispatch
def draw_value(value: Value, overlay: Overlay) -> None:
    """Most small values have no place in the image, and draw nothing."""


def _path(overlay: Overlay, points: Array, colour: int | str, width: int = 2) -> None:
    overlay.line(points.real, points.imag, colour, width)


def _text(overlay: Overlay, place: complex, text: str, colour: str = "white", size: int = 14) -> None:
    x, y = overlay.at(place.real, place.imag)
    overlay.pen.text((x, y), text, colour, _font(size), "mm", stroke_width=2, stroke_fill="black")


_font = functools.cache(ImageFont.load_default)


def _ring(overlay: Overlay, place: complex, radius: float, colour: int | str) -> None:
    _path(overlay, place + radius / overlay.zoom * np.exp(2j * np.pi * np.linspace(0, 1, 25)), colour, 3)


def _tack(overlay: Overlay, place: complex, slant: float, tilt: float, colour: str, size: float) -> None:
    """A disc that lies on the plane, with its normal."""
    turn, around = cmath.rect(size / overlay.zoom, -math.radians(tilt)), np.linspace(0, 2 * np.pi, 33)
    _path(
        overlay, place + turn * (math.cos(math.radians(slant)) * np.cos(around) + 1j * np.sin(around)), colour
    )
    _path(overlay, place + turn * np.array([0, 1.5 * math.sin(math.radians(slant))]), colour, 3)


@draw_value.register
def _draw_directions(directions: Directions, overlay: Overlay) -> None:
    """Segments take the colour of their direction, and a ring marks its vanishing point."""
    for ends, owner in zip(as_complex(directions.ends), directions.owners.tolist(), strict=True):
        if owner >= 0:
            _path(overlay, ends, owner)
    frame = overlay.image.frame
    for number, point in enumerate(as_complex(directions.pixels)):
        if frame.left <= point.real < frame.right and frame.top <= point.imag < frame.bottom:
            _ring(overlay, point, 12, number)
            _text(overlay, point, str(number + 1))


@draw_value.register
def _draw_planes(planes: Planes, overlay: Overlay) -> None:
    frame = overlay.image.frame
    centre, reach = complex(frame.left + frame.right, frame.top + frame.bottom) / 2, sum(frame.shape)
    for row, witnesses in zip(planes.rows[:SHOWN_PLANES], planes.witnesses, strict=False):
        for place in np.reshape(overlay.at(*witnesses.T), (-1, 2)).tolist():
            overlay.pen.circle(place, 2, "white", "black")
        _tack(overlay, complex(row["x"], row["y"]), row["slant"], row["tilt"], UNCONFIRMED, 36)
        across = complex(row["a"], row["b"])
        if abs(beside := (across.conjugate() * centre).real + row["c"]) < reach * abs(across):
            foot = centre - beside / across.conjugate()
            _path(overlay, foot + 1j * across / abs(across) * np.array([-reach, reach]), "white", 1)


@draw_value.register
def _draw_drawing(drawing: Drawing, overlay: Overlay) -> None:
    for ends in drawing.ends[::2]:
        _path(overlay, ends, PALETTE[3], 1)
    for point in drawing.points:
        overlay.pen.circle(overlay.at(point.real, point.imag), 3, "white", "black")


@draw_value.register
def _draw_labellings(labellings: Labellings, overlay: Overlay) -> None:
    """Each figure's first labelling. An arrow has the body, or the shade, on its right."""
    table = labellings.columns()
    for row in np.flatnonzero(table["labelling"] == 1):
        ends = np.array([complex(table[f"x{end}"][row], table[f"y{end}"][row]) for end in (0, 1)])
        colour, sign = MARKS[table["label"][row]]
        _path(overlay, ends, colour, 3)
        if sign:
            _text(overlay, ends.mean(), sign, PALETTE[colour], 24)
        else:
            barbs = np.array([-1 + 0.6j, 0, -1 - 0.6j]) * np.sign(ends[1] - ends[0]) * 10 / overlay.zoom
            _path(overlay, ends.mean() + barbs, colour, 3)


@draw_value.register
def _draw_verdicts(verdicts: Verdicts, overlay: Overlay) -> None:
    """What is at fault is red."""
    drawing = verdicts.labellings.drawing
    for figure in verdicts.labellings.figures:
        for junction in figure.junctions:
            _ring(overlay, drawing.points[junction], 9, UNCONFIRMED)
        for face in filter(None, figure.faces):
            _path(overlay, drawing.ends[drawing.outlines[face]].ravel(), UNCONFIRMED, 3)


@draw_value.register
def _draw_orientations(orientations: Orientations, overlay: Overlay) -> None:
    for row in orientations.rows[orientations.rows["labelling"] == 1]:
        colour = "#909090" if row["guessed"] else PALETTE[4]
        _tack(overlay, complex(row["x"], row["y"]), row["slant"], row["tilt"], colour, 14)


@draw_value.register
def _draw_bodies(bodies: Bodies, overlay: Overlay) -> None:
    """Each face's number, in the colour of its body."""
    for face, body in enumerate(bodies.bodies.tolist()[1:], 1):
        below_its_tack = bodies.drawing.inside(face) + 26j / overlay.zoom
        _text(overlay, below_its_tack, str(face), PALETTE[(body - 1) % len(PALETTE)])


@draw_value.register
def _draw_primitives(primitives: Primitives, overlay: Overlay) -> None:
    """A little smaller than they are, so that the lines' labels still show."""
    for edges in primitives.edges:
        for ends in edges + 0.08 * (edges.mean() - edges):
            _path(overlay, ends, "white", 1)
