"""What a fit says of its unknowns and of each match."""

from __future__ import annotations

import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.viewpoint.equations import VALUE_STEPS, ZOOM_STEP, linearise
from flowvision.vision.viewpoint.matches import Matches
from flowvision.vision.viewpoint.search import Fit

UNFIXED = 1e-3  # Pixels. The matches do not fix a change of a radian, or as much, that moves them less.


class Evidence:
    """`spread` is the covariance of the free unknowns, in their `units`, under noise of one pixel."""

    def __init__(self, matches: Matches, fit: Fit, is_inlier: Array) -> None:
        self.matches, self.fit, self.is_inlier = matches, fit, is_inlier
        count, is_free = len(matches), matches.problem.is_free
        rows = np.empty((2 * count, len(is_free) + 1))
        linearise(matches.problem, fit.state, np.arange(count), False, rows)
        distance = max(math.hypot(*fit.state[3:12:4]), matches.radius)
        self.units = np.concatenate([[1, 1, 1, distance, distance, distance, 1], matches.value_units])[
            is_free
        ]
        self._slopes, self._errors = rows[:, :-1][:, is_free] * self.units, rows[:, -1].reshape(count, 2)
        self.squares = (self._errors**2).sum(axis=1)
        fitted = self._slopes[is_inlier.repeat(2)]
        self.freedom = len(fitted) - matches.unknowns
        self._strengths, self._directions = np.linalg.eigh(fitted.T @ fitted)
        self._root = self._directions / np.sqrt(np.maximum(self._strengths, UNFIXED**2))
        self.spread = self._root @ self._root.T

    def disagreements(self) -> Array:
        """For each match, how much the sum of squares is greater with it than without it.

        This sees an outlier that has pulled the fit onto itself, and forgives a good match for lying where
        the others predict poorly.
        """
        levers = (self._slopes @ self._root).reshape(len(self.matches), 2, -1)
        leverage = levers @ levers.transpose(0, 2, 1)
        (xx, xy), (_, yy) = (leverage.T * np.where(self.is_inlier, -1, 1)) + np.eye(2)[..., None] * (1 + 1e-6)
        x, y = self._errors.T
        return np.asarray((yy * x * x - 2 * xy * x * y + xx * y * y) / (xx * yy - xy * xy))

    def unfixed(self) -> str | None:
        """What could change without moving the matches, in words."""
        if self._strengths[0] > max(UNFIXED**2, 1e-14 * self._strengths[-1]):
            return None
        shares = np.zeros(len(self.matches.problem.is_free))
        shares[self.matches.problem.is_free] = abs(self._directions[:, 0])
        loose = [
            name for name, share in zip(self.matches.names, shares[VALUE_STEPS:], strict=True) if share > 0.05
        ]
        if loose:
            return (
                f"the parameter {' and '.join(map(repr, loose))}; match more of the model, or hold "
                "a value with `fixed`. Without a known length or a ground, size cannot be told from distance"
            )
        if shares[ZOOM_STEP] > 0.05:
            return LOOSE_FOCAL
        return LOOSE_POSE


LOOSE_FOCAL = "the focal length, which takes depth: match points at several distances, or a plane at a slant"
LOOSE_POSE = (
    "the pose; points must not be collinear or repeated, "
    "and lines must not all be parallel or meet in one point"
)
