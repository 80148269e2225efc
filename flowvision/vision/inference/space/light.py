"""The direction of the illumination in the image, or the point at which its rays converge (Lowe 5.1)."""

from __future__ import annotations

import cmath
import itertools
import math
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from flowvision.engine.errors import GraphError
from flowvision.engine.node import node, param
from flowvision.engine.values import Array, Value, as_columns
from flowvision.vision.inference.space.corners import Rays
from flowvision.vision.maths.significance import log_chance_of_hits, significance

MOST_RAYS = 600
MOST_CROSSINGS = 24  # Points of convergence are sought among the crossings of so many of the best rays.
MISS = 1.0  # Pixels by which a ray may miss its shadow,
AIM = math.radians(1.5)  # and its angle beside that.
CONVERGENCE_GAIN = 1.3  # A point has one more freedom than a direction, and must explain this much more.
FEWEST_TO_CONVERGE = 4
ONE_SIDED = 0.3
UNRIVALLED = 0.55  # The share of all weight that a light needs if it has few rays.
BOTH_WAYS = 0.7  # Rays with this share of a light's weight that run against it show a pattern, such as tiles.


@dataclass(frozen=True, eq=False)
class Light(Value):
    """Shadows fall in `direction`, in degrees, or if the rays converge, towards (`sense` 1) or away from
    (-1) the point `x`, `y`. All are NaN if no light was found. So many `rays` agree, with this
    `significance`; their shadows typically have this `contrast`."""

    direction: float = math.nan
    x: float = math.nan
    y: float = math.nan
    sense: int = 0
    rays: int = 0
    significance: float = math.nan
    contrast: float = 0.0

    @property
    def is_known(self) -> bool:
        return bool(self.sense) or not math.isnan(self.direction)

    def ray_at(self, places: Array) -> Array:
        """Unit vectors from these places towards their shadows."""
        if not self.sense:
            return np.full(places.shape, cmath.rect(1, -math.radians(self.direction)))
        offsets = complex(self.x, self.y) - places
        return self.sense * offsets / np.maximum(abs(offsets), 1e-9)

    def columns(self) -> dict[str, Array]:
        return as_columns(vars(self))


@node
def find_light(
    rays: Rays,
    *,
    direction: Annotated[float | None, param("Where shadows fall, in degrees, if you know")] = None,
    towards: Annotated[tuple[float, float] | None, param("The point X:Y that shadows point at")] = None,
    away_from: Annotated[tuple[float, float] | None, param("The point X:Y of a lamp in view")] = None,
    min_significance: Annotated[float, param("Find no light that is likelier to be an accident")] = 1.3,
) -> Light:
    """Find the direction, or the point of convergence, that most virtual lines between corners agree on.

    `significance` is -log10 of the number of such agreements that the image would hold by accident.
    """
    if [direction, towards, away_from].count(None) < 2:
        raise GraphError("give only one of direction, towards and away_from")
    votes = _Votes(rays.take(np.argsort(-rays["significance"], kind="stable")[:MOST_RAYS]))
    if direction is not None:
        return votes.described(Light(direction=direction % 360))
    if point := towards or away_from:
        return votes.described(Light(x=point[0], y=point[1], sense=1 if towards else -1))
    if not len(rays):
        return Light()
    light = votes.best([_parallel_to(step) for step in votes.steps])
    if len(votes.steps) >= FEWEST_TO_CONVERGE:
        pairs = itertools.combinations(range(min(len(votes.steps), MOST_CROSSINGS)), 2)
        point_light = votes.best([votes.crossing(np.array(pair)) for pair in pairs])
        is_better = votes.score(point_light) > CONVERGENCE_GAIN * votes.score(light)
        steps = votes.steps[votes.agreeing(point_light)]
        # A frame's corners point away from its middle, as if a lamp hung above that.
        if is_better and len(steps) >= FEWEST_TO_CONVERGE and abs(np.mean(steps / abs(steps))) > ONE_SIDED:
            light = point_light
    if votes.score(_reversed(light)) > BOTH_WAYS * votes.score(light):
        return Light()
    light = votes.described(light)
    return light if light.significance >= min_significance else Light()


def _reversed(light: Light) -> Light:
    return replace(light, direction=(light.direction + 180) % 360, sense=-light.sense)


def _parallel_to(step: complex) -> Light:
    return Light(direction=math.degrees(-cmath.phase(step)) % 360)


class _Votes:
    """Rays, best first."""

    def __init__(self, rays: Rays) -> None:
        self.starts, self.strengths = rays["x"] + 1j * rays["y"], rays["significance"]
        self.steps = rays["to_x"] + 1j * rays["to_y"] - self.starts
        self.contrasts, self.is_whole = rays["contrast"], rays["is_whole"]
        self.tolerances = AIM + MISS / abs(self.steps)
        self.shadows = np.unique(self.starts + self.steps, return_inverse=True)[1]
        # The foot of a wall may pass for its shadow, but is fainter.
        self.weights = self.strengths * np.where(self.contrasts > 0, self.contrasts, 1.0)

    def agreeing(self, light: Light) -> Array:
        """A shadow has one caster, so counts once."""
        rays = np.flatnonzero(abs(np.angle(self.steps * light.ray_at(self.starts).conj())) < self.tolerances)
        return rays[np.unique(self.shadows[rays], return_index=True)[1]]

    def score(self, light: Light) -> float:
        return float(self.weights[self.agreeing(light)].sum())

    def best(self, lights: list[Light]) -> Light:
        """The light with the highest score, fitted to the rays that agree with it."""
        light = max(lights, key=self.score)
        for _ in range(2):
            if len(agreeing := self.agreeing(light)) > bool(light.sense):
                steps = self.steps[agreeing]
                light = self.crossing(agreeing) if light.sense else _parallel_to((steps * abs(steps)).sum())
        return light

    def crossing(self, rays: Array) -> Light:
        """The point nearest to these rays' lines; the longer, the surer."""
        starts, steps = self.starts[rays], self.steps[rays]
        (x, y), _, rank, _ = np.linalg.lstsq(
            np.c_[steps.imag, -steps.real], (steps * starts.conj()).imag, 1e-6
        )
        if rank < 2:
            return _parallel_to(steps[0])
        return Light(
            x=float(x), y=float(y), sense=1 if ((complex(x, y) - starts[0]) / steps[0]).real > 0 else -1
        )

    def described(self, light: Light) -> Light:
        """With its support. One striking pair of corners may do, or many slight ones that agree."""
        agreeing, count, free = self.agreeing(light), len(self.steps), 1 + bool(light.sense)
        if len(agreeing) < free:
            return light
        chance = float(self.tolerances.mean()) / math.pi
        together = log_chance_of_hits(float(len(agreeing) - free), float(count - free), chance)
        # Inked outlines and frames make striking pairs too, but in all directions.
        everything = self.weights[np.unique(self.shadows, return_index=True)[1]].sum()
        is_confirmed = len(agreeing) > free or self.is_whole[agreeing].any()
        is_unrivalled = is_confirmed and self.score(light) > UNRIVALLED * everything
        alone = -float(self.strengths[agreeing].max()) if is_unrivalled else 0.0
        strength = max(significance(together, 2.0 * count**free), significance(alone, 2.0 * count))
        contrast = float(np.median(self.contrasts[agreeing]))
        return replace(light, rays=len(agreeing), significance=strength, contrast=contrast)
