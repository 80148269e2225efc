"""Which of several fits to the same matches cannot be told apart, such as a distant plane's two tilts."""

from __future__ import annotations

import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.viewpoint.equations import VALUES, ZOOM
from flowvision.vision.viewpoint.matches import Matches
from flowvision.vision.viewpoint.search import Fit

DECISIVE = math.log(100)  # A fit is ruled out if the best is a hundred times as likely.
LEAST_NOISE = 0.05  # Pixels. No measurement is trusted further, however well it happens to fit.
SAME = 0.02  # Radians, or as much in another unknown.


def equally_good(
    matches: Matches, fits: list[Fit], inliers: int, noise: float | None, start: Array | None
) -> list[Fit]:
    """The distinct fits that the matches do not rule out. First is the nearest to `start`, or the best."""
    if len(fits) < 2:
        return fits
    least, freedom = min(fit.cost for fit in fits), 2 * inliers - matches.unknowns
    limit = least + 2 * DECISIVE * (noise or LEAST_NOISE) ** 2
    if noise is None:
        # With the noise unknown, likelihood goes with a power of the sum of squares.
        limit = max(limit, least * math.exp(2 * DECISIVE / max(freedom, 1)))
    distinct: list[Fit] = []
    for fit in fits:
        if fit.cost <= limit and (fit.has_converged or fit.cost == least):
            twins = (i for i, each in enumerate(distinct) if _distance(matches, each.state, fit.state) < SAME)
            if (twin := next(twins, None)) is None:
                distinct.append(fit)
            elif fit.cost < distinct[twin].cost * (1 - 1e-6) - 1e-9:
                distinct[twin] = fit
    if start is not None:
        return sorted(distinct, key=lambda fit: _distance(matches, fit.state, start))
    # Lines have no ends, so a symmetric set of them can fit to the last digit in several ways.
    tied = least * (1 + 1e-6) + 1e-9
    return sorted(distinct, key=lambda fit: (max(fit.cost, tied), _overshoot(matches, fit.state)))


def _distance(matches: Matches, one: Array, other: Array) -> float:
    change = one - other
    change[3:ZOOM:4] /= max(math.hypot(*one[3:ZOOM:4]), matches.radius)
    change[ZOOM] /= one[ZOOM]
    if matches.names:
        change[VALUES:] = np.where(matches.is_angle, (change[VALUES:] + 180) % 360 - 180, change[VALUES:])
        change[VALUES:] /= matches.value_units
    return math.sqrt(change @ change)


def _overshoot(matches: Matches, state: Array) -> float:
    """How far the middles of the segments are from those of the model's lines, as drawn, in angle."""
    problem, pose, camera = matches.problem, state[:ZOOM].reshape(3, 4), matches.camera
    if problem.first_line == len(matches):
        return 0.0
    middles = problem.ends[problem.first_line :].mean(axis=1) @ pose[:, :3].T + pose[:, 3]
    seen = (problem.pixels[problem.first_line :].mean(axis=1) - complex(camera.cx, camera.cy)) / camera.focal
    rays = np.column_stack([seen.real, seen.imag, np.full(len(seen), state[ZOOM])])
    return -float(((rays * middles).sum(axis=1) / np.linalg.norm(middles, axis=1)).sum())
