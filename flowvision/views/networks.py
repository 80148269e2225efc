"""The marks of parts, and of the networks matched with them."""

from __future__ import annotations

import numpy as np

from flowvision.views.columns import MOST_LABELS, mark_bounds
from flowvision.views.declared import marks_of
from flowvision.views.marks import GREEN, ORANGE, YELLOW, Marks, places_of
from flowvision.vision.networks.matches import Matches, Pairs
from flowvision.vision.networks.parts import Parts
from flowvision.vision.networks.shapes import SHAPES


@marks_of.register
def _mark_parts(parts: Parts, marks: Marks) -> None:
    """Outlines, in a colour for each shape."""
    colours = np.array([SHAPES.index(each) for each in parts["shape"]], int)
    marks.paths(places_of(parts.compact().items), parts["count"], colours, 1)


@marks_of.register
def _mark_matches(matches: Matches, marks: Marks) -> None:
    """A box, which is orange unless the match is proved best."""
    columns = matches.columns()
    mark_bounds(marks, columns, np.where(columns["proved"], GREEN, ORANGE))
    tops = (columns["left"] + columns["right"] - 1) / 2 + 1j * columns["top"]
    captions = [f"{name} {score:.2f}" for name, score in zip(columns["model"], columns["score"], strict=True)]
    marks.texts(tops[:MOST_LABELS], captions[:MOST_LABELS], lift=9)


@marks_of.register
def _mark_pairs(pairs: Pairs, marks: Marks) -> None:
    columns = pairs.columns()
    marks.texts(places_of(columns)[:MOST_LABELS], columns["node"][:MOST_LABELS], YELLOW, 11)
