"""Curves as polylines of complex numbers, x + iy, and the limits on how much of them a drawing may hold."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array

# Of a curve's own size, which is at most the template's: under a hundredth of a pixel.
FLATNESS = 1.5e-5
MOST_STEPS = 2**14
MOST_POINTS = 4_000_000
MOST_ELEMENTS = 200_000
DEEPEST_NESTING = 100


class Fill(NamedTuple):
    """An area that covers those before it with a `tone`, from 0 for the ground to 1."""

    rings: list[Array]
    is_even_odd: bool
    tone: float


@dataclass(frozen=True)
class Drawing:
    """`lines` are loose pieces of outline, in any order."""

    lines: list[Array]
    fills: list[Fill]
    y_points_up: bool


def too_intricate(what: str) -> InputError:
    return InputError(f"the drawing has too many {what}; save the part's outline in a file of its own")


class Allowance:
    """Counts work as it is done, since a few nested copies can describe billions of lines."""

    def __init__(self, what: str, limit: int) -> None:
        self.what, self.left = what, limit

    def spend(self, amount: int) -> None:
        self.left -= amount
        if self.left < 0:
            raise too_intricate(self.what)


def flatten(curve: Callable[[Array], Array], steps: int = 4) -> Array:
    """Points on a smooth curve, which maps numbers from 0 to 1 to places. `steps` must show every bend."""
    points = curve(np.linspace(0, 1, 2 * steps + 1))
    size = max(np.ptp(points.real), np.ptp(points.imag))
    sag = np.abs(points[1::2] - (points[:-1:2] + points[2::2]) / 2).max()
    if not sag > FLATNESS * size > 0:
        return points
    # The sag falls with the square of the step.
    needed = min(steps * np.sqrt(sag / (FLATNESS * size)), max(MOST_STEPS, 8 * steps))
    return curve(np.linspace(0, 1, 4 * int(needed / 4 + 1) + 1))


def segments_of(polylines: list[Array]) -> Array:
    """A row of start and end for each step."""
    steps = [np.stack([line[:-1], line[1:]], axis=1) for line in polylines]
    return np.concatenate([np.empty((0, 2), complex), *steps])
