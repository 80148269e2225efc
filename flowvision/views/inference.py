"""The marks of vanishing directions, planes, line drawings, shadows and surfaces."""

from __future__ import annotations

from typing import Any

import numpy as np

from flowvision.engine.values import Array
from flowvision.views.columns import mark_curves
from flowvision.views.declared import marks_of
from flowvision.views.marks import BLUE, GREEN, GREY, PINK, UNCONFIRMED, WHITE, YELLOW, Marks, places_of
from flowvision.vision.inference.drawings.bodies import Bodies
from flowvision.vision.inference.drawings.drawing import Drawing
from flowvision.vision.inference.drawings.faces import Orientations
from flowvision.vision.inference.drawings.labelling import Labellings
from flowvision.vision.inference.drawings.primitives import Primitives
from flowvision.vision.inference.drawings.verdicts import Verdicts
from flowvision.vision.inference.planes.orientation import Planes
from flowvision.vision.inference.planes.vanishing import Directions
from flowvision.vision.inference.space.corners import Rays
from flowvision.vision.inference.space.relations import Relations
from flowvision.vision.inference.space.tables import ClassedCurves, Evidences, Shadows, Surfaces
from flowvision.vision.maths.places import as_complex

# The colour of each label, and its sign. An empty sign is an arrow.
LABELS = {"convex": (0, "+"), "concave": (2, "-"), "occluding": (1, ""), "shadow": (5, ""), "crack": (4, "c")}
CLASS_COLOURS = {"edge": GREEN, "marking": PINK, "shadow": BLUE}
SHOWN_PLANES = 3
HORIZON_REACH = 3000  # Screen pixels.


def _mark_tacks(marks: Marks, planes: Array, rows: Array, colour: Any, size: float) -> None:
    """A disc that lies on each plane, with its normal."""
    places, slants = places_of(planes)[rows], np.radians(planes["slant"][rows])
    turns, around = size * marks.unit * np.exp(-1j * np.radians(planes["tilt"][rows])), np.arange(33) / 16
    discs = np.outer(np.cos(slants), np.cos(np.pi * around)) + 1j * np.sin(np.pi * around)
    marks.paths(places[:, None] + turns[:, None] * discs, len(around), colour, 2, rows)
    marks.lines(places, places + 1.5 * turns * np.sin(slants), colour, 3, rows)


@marks_of.register
def _mark_directions(directions: Directions, marks: Marks) -> None:
    """Segments take the colour of their direction, and a ring marks its vanishing point."""
    owners, points = directions.owners[directions.owners >= 0], as_complex(directions.pixels)
    marks.paths(as_complex(directions.ends)[directions.owners >= 0], 2, owners, 2, owners)
    marks.rings(points, np.arange(len(points)), 12)
    marks.texts(points, np.arange(len(points)) + 1)


@marks_of.register
def _mark_planes(planes: Planes, marks: Marks) -> None:
    for number, (row, witnesses) in enumerate(
        zip(planes.rows[:SHOWN_PLANES], planes.witnesses, strict=False)
    ):
        marks.dots(witnesses @ np.array([1, 1j]), WHITE, 2, number)
        if across := complex(row["a"], row["b"]):
            centre, reach = complex(row["x"], row["y"]), HORIZON_REACH * marks.unit
            foot = centre - ((across.conjugate() * centre).real + row["c"]) / across.conjugate()
            if abs(foot - centre) < reach:
                marks.paths(foot + 1j * across / abs(across) * np.array([-reach, reach]), 2, WHITE, 1, None)
    _mark_tacks(marks, planes.rows, np.arange(len(planes.rows))[:SHOWN_PLANES], UNCONFIRMED, 36)


@marks_of.register
def _mark_drawing(drawing: Drawing, marks: Marks) -> None:
    marks.paths(drawing.ends[::2], 2, PINK, 1, None)
    marks.dots(places_of(drawing.columns()), WHITE, 3)


@marks_of.register
def _mark_labellings(labellings: Labellings, marks: Marks) -> None:
    """Each figure's first labelling. An arrow has the body, or the shade, on its right."""
    table = labellings.columns()
    for label, (colour, sign) in LABELS.items():
        rows = np.flatnonzero((table["labelling"] == 1) & (table["label"] == label))
        starts, ends = places_of(table, "x0", "y0")[rows], places_of(table, "x1", "y1")[rows]
        marks.lines(starts, ends, colour, 3, rows)
        if sign:
            marks.texts((starts + ends) / 2, [sign] * len(rows), colour, 24, rows)
        else:
            barbs = np.outer(np.sign(ends - starts), [-1 + 0.6j, 0, -1 - 0.6j]) * 10 * marks.unit
            marks.paths((starts + ends)[:, None] / 2 + barbs, 3, colour, 3, rows)


@marks_of.register
def _mark_verdicts(verdicts: Verdicts, marks: Marks) -> None:
    """What is at fault is red."""
    drawing = verdicts.labellings.drawing
    for row, figure in enumerate(verdicts.labellings.figures):
        marks.rings(drawing.points[list(figure.junctions)], UNCONFIRMED, 9, row)
        for face in filter(None, figure.faces):
            marks.paths(drawing.ends[drawing.outlines[face]], 2, UNCONFIRMED, 3, row)


@marks_of.register
def _mark_orientations(orientations: Orientations, marks: Marks) -> None:
    rows = np.flatnonzero(orientations.rows["labelling"] == 1)
    _mark_tacks(
        marks, orientations.rows, rows, np.where(orientations.rows["guessed"][rows], GREY, YELLOW), 14
    )


@marks_of.register
def _mark_bodies(bodies: Bodies, marks: Marks) -> None:
    """Each face's number, below its tack, in the colour of its body."""
    faces = bodies.columns()
    marks.texts(places_of(faces), faces["face"], faces["body"] - 1, lift=-26)


@marks_of.register
def _mark_primitives(primitives: Primitives, marks: Marks) -> None:
    """A little smaller than they are, so that the lines' labels still show."""
    for row, edges in enumerate(primitives.edges):
        marks.paths(edges + 0.08 * (edges.mean() - edges), 2, WHITE, 1, row)


@marks_of.register
def _mark_subjects(table: Evidences | Relations, marks: Marks) -> None:
    """Only a dot each, so as not to cover the curves that they are about."""
    marks.dots(places_of(table), GREY, 1.5)


@marks_of.register
def _mark_classes(curves: ClassedCurves, marks: Marks) -> None:
    for kind in np.unique(curves["kind"]).tolist():
        rows = np.flatnonzero(curves["kind"] == kind)
        mark_curves(
            marks, curves.take(rows), CLASS_COLOURS.get(kind, WHITE), 1 + (kind in CLASS_COLOURS), rows
        )


@marks_of.register
def _mark_rays(rays: Rays, marks: Marks) -> None:
    marks.lines(places_of(rays), places_of(rays, "to_x", "to_y"), YELLOW, 1)


@marks_of.register
def _mark_shadows(shadows: Shadows, marks: Marks) -> None:
    for x, y in (("x0", "y0"), ("x1", "y1")):
        marks.lines(places_of(shadows, x, y), places_of(shadows, f"shadow_{x}", f"shadow_{y}"), YELLOW, 1)


@marks_of.register
def _mark_surfaces(surfaces: Surfaces, marks: Marks) -> None:
    packed = surfaces.compact()
    corners = places_of(packed.items)
    marks.areas(corners, packed["count"])
    middles = np.add.reduceat(corners, packed["start"]) / packed["count"]
    marks.texts(middles, np.char.mod("%.1f", packed["height"]))
