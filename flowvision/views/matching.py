"""The marks of features, hypotheses and overloads."""

from __future__ import annotations

import numpy as np

from flowvision.views.columns import mark_poses
from flowvision.views.declared import marks_of
from flowvision.views.marks import UNCONFIRMED, Marks, places_of
from flowvision.vision.matching.features import Features
from flowvision.vision.matching.hypotheses import Hypotheses
from flowvision.vision.matching.ranking import Overloads


@marks_of.register
def _mark_features(features: Features, marks: Marks) -> None:
    """A colour for each kind."""
    marks.dots(places_of(features.columns()), features["kind"], 1.5)


@marks_of.register
def _mark_hypotheses(hypotheses: Hypotheses, marks: Marks) -> None:
    """A circle of about the model's size, in a colour for each view."""
    radii = (hypotheses["right"] - hypotheses["left"]) * 0.4
    circles = hypotheses["shift"][:, None] + np.outer(radii, np.exp(2j * np.pi * np.arange(25) / 24))
    marks.paths(circles, 25, hypotheses["view"], 1)
    mark_poses(marks, hypotheses.columns(), radii)


@marks_of.register
def _mark_overloads(overloads: Overloads, marks: Marks) -> None:
    marks.boxes(places_of(overloads, "x0", "y0"), places_of(overloads, "x1", "y1"), UNCONFIRMED, 2)
