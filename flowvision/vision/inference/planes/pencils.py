"""How well segments converge on directions in space, and the directions that suit them best.

A segment's error is the sine of its angle to the line from its middle to the vanishing point. That stays
finite, and means the same, wherever the point lies.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.solver import robust_weight

END_ERROR = 0.8  # Pixels by which the end of a segment may miss its line.
LOOSEST = math.radians(10.0)
# The shares of all segments that a direction may claim; its evidence is the mean over these guesses.
SHARES = np.array([0.02, 0.1, 0.4])
REFINEMENTS = 6
FOCAL_PRIOR = 1.0  # Damps a focal length that the directions say nothing about.
X, Y, ACROSS_X, ACROSS_Y, OFFSET, PRECISION, GAIN = range(7)


@dataclass(frozen=True)
class Lines:
    """Segments on the plane z = 1, as one row of `fields` per quantity and one column per segment."""

    fields: Array

    @classmethod
    def of(cls, ends: Array, focal: float, angle_error: float) -> Lines:
        """From complex ends (n, 2) on the plane z = 1. `angle_error` is allowed to a line of any length."""
        middles, chords = ends.mean(axis=1), ends[:, 1] - ends[:, 0]
        x, y, along_x, along_y = (
            middles.real,
            middles.imag,
            chords.real / abs(chords),
            chords.imag / abs(chords),
        )
        tolerance = np.minimum(np.hypot(2 * END_ERROR / (focal * abs(chords)), angle_error), LOOSEST)
        gain = np.log(LOOSEST * 1.5 / tolerance)
        return cls(np.array([x, y, -along_y, along_x, along_y * x - along_x * y, 1 / tolerance, gain]))

    def __len__(self) -> int:
        return int(self.fields.shape[1])

    def where(self, keep: Array) -> Lines:
        return Lines(self.fields.compress(keep, axis=1))

    @property
    def normals(self) -> Array:
        """Of the planes through the camera and each segment. A segment's direction lies in its plane."""
        return self.fields[ACROSS_X : OFFSET + 1].T

    def support(self, hypotheses: Array) -> Array:
        """A quick score for each set of directions in an array (hypotheses, directions, 3)."""
        return _support(self.fields, np.ascontiguousarray(hypotheses))

    def fits(self, directions: Array) -> Array:
        """From 0 to 1, by direction and segment. A segment counts only for its best direction."""
        return _assign(self.fields, np.ascontiguousarray(directions))[0]

    def evidence(self, fit: Array, defining: int) -> float:
        """Minus the log of a bound on the chance that segments at random angles fit a direction so well.

        It is a likelihood ratio whose mean under that null is 1, so Markov's inequality is the bound. The
        `defining` best segments fit by construction, and are left out.
        """
        fitting = fit > 0
        # Tukey's weight averages 16 / 15 over twice the tolerance, out of half a turn.
        surprise = np.sort(fit[fitting] * self.fields[PRECISION, fitting])[::-1][defining:] * (
            15 * math.pi / 16
        )
        misses = len(fit) - np.count_nonzero(fitting)
        logs = np.log10(1 + np.outer(SHARES, surprise - 1)).sum(axis=1) + misses * np.log10(1 - SHARES)
        return float(logs.max() - math.log10(len(SHARES)))

    def refine(self, directions: Array) -> Array:
        """Each direction on its own, by reweighted least squares."""
        for _ in range(REFINEMENTS):
            scatter = _assign(self.fields, np.ascontiguousarray(directions))[1]
            # The small pull towards the present direction settles what one segment leaves open.
            scatter -= directions[:, :, None] * directions[:, None, :]
            directions = np.linalg.eigh(scatter)[1][:, :, 0]
        return directions

    def refine_frame(
        self, axes: Array, zoom: float, is_zoom_free: bool, used: int = 3
    ) -> tuple[Array, float, float]:
        """Three axes at right angles, for a focal length `zoom` times that of these lines' camera.

        Only the first `used` axes have lines. Also returns the zoom,
        and its relative uncertainty if every line erred by its whole tolerance.
        """
        for _ in range(REFINEMENTS):
            stretch = np.array([zoom, zoom, 1.0])
            directions = axes * stretch
            scatter = _assign(self.fields, directions)[1]
            scatter[used:] = 0
            # How each direction moves with a turn about each axis, and with the log of the zoom.
            moves = np.empty((3, 4, 3))
            moves[:, :3] = TURNS @ directions
            moves[:, 3] = directions * [is_zoom_free, is_zoom_free, 0]
            weighted = moves @ scatter
            curvature = (weighted @ moves.transpose(0, 2, 1)).sum(axis=0) + np.diag([1, 1, 1, FOCAL_PRIOR])
            step = np.linalg.solve(curvature, -(weighted @ directions[:, :, None]).sum(axis=0))[:, 0]
            left, _, right = np.linalg.svd(axes + (step[:3] @ TURNS) @ axes)
            axes, zoom = left @ right, zoom * math.exp(min(max(step[3], -0.2), 0.2))
        return axes, zoom, math.sqrt(np.linalg.inv(curvature)[3, 3])


# TURNS[k, j] @ axes is the cross product of axis j with axis k, up to the frame's handedness.
TURNS = np.cross(np.eye(3)[None, :], np.eye(3)[:, None])


@inlined
def _squared_error(fields: Array, line: int, x: float, y: float, z: float) -> tuple[float, float]:
    """In tolerances, and the factor that makes it so from the squared algebraic error."""
    reach_x, reach_y = x - z * fields[X, line], y - z * fields[Y, line]
    aside = fields[ACROSS_X, line] * reach_x + fields[ACROSS_Y, line] * reach_y
    scale = fields[PRECISION, line] ** 2 / (reach_x * reach_x + reach_y * reach_y + 1e-12)
    return aside * aside * scale, scale


@kernel
def _support(fields: Array, hypotheses: Array) -> Array:
    scores, best = np.zeros(len(hypotheses)), np.empty(fields.shape[1])
    for hypothesis in range(len(hypotheses)):
        for line in range(len(best)):
            best[line] = 1.0
        for axis in range(hypotheses.shape[1]):
            direction = hypotheses[hypothesis, axis]
            x, y, z = direction[0], direction[1], direction[2]
            for line in range(len(best)):
                error = _squared_error(fields, line, x, y, z)[0]
                best[line] = error if error < best[line] else best[line]
        total = 0.0
        for line in range(len(best)):
            total += fields[GAIN, line] * (1 - best[line])
        scores[hypothesis] = total
    return scores


@kernel
def _assign(fields: Array, directions: Array) -> tuple[Array, Array]:
    """The fits, and for each direction d the matrix S for which d S d is its weighted squared error."""
    fits, scatter = np.zeros((len(directions), fields.shape[1])), np.zeros((len(directions), 3, 3))
    for line in range(fields.shape[1]):
        owner, least, owner_scale = -1, 1.0, 0.0
        for axis in range(len(directions)):
            error, scale = _squared_error(
                fields, line, directions[axis, 0], directions[axis, 1], directions[axis, 2]
            )
            if error < least:
                owner, least, owner_scale = axis, error, scale
        if owner >= 0:
            fits[owner, line] = robust_weight(math.sqrt(least), 1.0)
            weight = fits[owner, line] * owner_scale
            for row in range(3):
                for column in range(3):
                    scatter[owner, row, column] += (
                        weight * fields[ACROSS_X + row, line] * fields[ACROSS_X + column, line]
                    )
    return fits, scatter
