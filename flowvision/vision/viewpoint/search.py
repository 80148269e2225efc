"""All the viewpoints that fit a set of matches, from a given start or from none."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import kernel
from flowvision.vision.viewpoint.equations import (
    UNSEEN,
    VALUE_STEPS,
    VALUES,
    ZOOM,
    ZOOM_STEP,
    Problem,
    linearise,
)
from flowvision.vision.viewpoint.matches import Matches
from flowvision.vision.viewpoint.newton import NEAR, refine
from flowvision.vision.viewpoint.starts import SPREAD, rigid_starts

GUESSES = 8  # For the focal length, and for each parameter.
FOCAL_RANGE = (1.0, 30.0)  # Times the distance of the farthest match from the principal point.
PROMISING = 200  # A start whose sum of squares is so many times the best start's is not followed.


class Fit(NamedTuple):
    state: Array
    cost: float
    iterations: int
    has_converged: bool


@kernel
def _promising(problem: Problem, states: Array, chosen: Array) -> Array:
    rows, costs = np.empty((2 * len(chosen), len(problem.is_free) + 1)), np.empty(len(states))
    least, count = UNSEEN**2, 0
    for index in range(len(states)):
        costs[index] = linearise(problem, states[index], chosen, False, rows)
        least = min(least, costs[index])
    for index in range(len(states)):
        if costs[index] < min(PROMISING * least + len(chosen) * NEAR**2, UNSEEN**2):
            for entry in range(states.shape[1]):
                states[count, entry] = states[index, entry]
            count += 1
    return states[:count]


class Search:
    """`first` is a state: the start if `has_start`, and otherwise only a guess of the zoom and parameters."""

    def __init__(
        self, matches: Matches, first: Array, has_start: bool, is_global: bool, most_steps: int
    ) -> None:
        self.matches, self.problem, self.first = matches, matches.problem, first
        self.start, self.is_global, self.most_steps = first if has_start else None, is_global, most_steps
        self.shape_unknowns = int(self.problem.is_free[ZOOM_STEP:].sum())

    @functools.cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng(0)

    def polish(self, state: Array, chosen: Array, is_far: bool = False) -> Fit:
        return Fit(*refine(self.problem, state, chosen, is_far, self.most_steps))

    def fits(self, chosen: Array, guesses: Sequence[Array] | Array) -> list[Fit]:
        """The start's fit comes first. None has a match behind the camera, but several may be the same."""
        found = [] if self.start is None else [self.polish(self.start, chosen, is_far=True)]
        for guess in guesses if self.is_global else ():
            if self.matches.ground:
                starts = np.tile(guess, (len(self._standing), 1))
                starts[:, :ZOOM] = self._standing
            else:
                starts = _promising(self.problem, rigid_starts(self.problem, guess, chosen, SPREAD), chosen)
            found += [self.polish(start, chosen, is_far=bool(self.matches.ground)) for start in starts]
        return [fit for fit in found if fit.cost < UNSEEN**2]

    def all_fits(self, chosen: Array) -> list[Fit]:
        more = self.guesses(GUESSES * self.shape_unknowns) if self.shape_unknowns else ()
        return self.fits(chosen, [self.first, *more])

    def guesses(self, count: int) -> Array:
        """States whose free zoom and parameters are spread evenly over what is likely."""
        states, is_free = np.tile(self.first, (count, 1)), self.problem.is_free
        if not self.shape_unknowns:
            return states
        ranks = self.random.random((count, 1 + len(self.problem.limits))).argsort(axis=0)
        shares = (ranks + self.random.random(ranks.shape)) / count
        if is_free[ZOOM_STEP]:
            camera = self.matches.camera
            reach = abs(self.problem.pixels - complex(camera.cx, camera.cy)).max() / camera.focal
            states[:, ZOOM] = reach * FOCAL_RANGE[0] * (FOCAL_RANGE[1] / FOCAL_RANGE[0]) ** shares[:, 0]
        values, span = self.first[VALUES:], np.where(self.matches.is_angle, 180, self.matches.radius)
        low, high = self.problem.limits.T
        low, high = (
            np.where(low > -math.inf, low, values - span),
            np.where(high < math.inf, high, values + span),
        )
        states[:, VALUES:] = np.where(is_free[VALUE_STEPS:], low + shares[:, 1:] * (high - low), values)
        return states

    @functools.cached_property
    def _standing(self) -> Array:
        """Poses on the ground, facing all round. The first rough step finds the place, which is linear."""
        ground, centre = self.matches.ground, self.matches.centre
        assert ground
        ahead = np.array([0, 0, 100 * self.matches.radius])
        return np.array([ground.stand(rotation, centre, ahead).ravel() for rotation in ground.headings()])
