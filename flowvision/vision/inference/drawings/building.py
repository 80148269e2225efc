"""Whether a labelled drawing can be built from flat faces (Deguchi 5.2).

Each face is a plane, depth = p x + q y + c. Where two meet, their depths agree along the line, which
implies Mackworth's constraint on their gradients; the label gives the sign of the fold. Where one hides
another, it is the nearer. All this is linear in p, q and c, so a linear program decides it. It holds under
perspective too, where minus the inverse depth is linear in the same way.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.values import Array
from flowvision.vision.inference.drawings.catalogue import BODY_LEFT, BODY_RIGHT, CONCAVE, CONVEX
from flowvision.vision.inference.drawings.drawing import BACKGROUND, Drawing
from flowvision.vision.inference.drawings.labelling import Figure, Labellings, is_cut


@dataclass(frozen=True)
class Layout:
    """A figure's lines about its `centre`, in units of its `size`. `sides` (n, 2) index into `faces`."""

    ends: Array
    sides: Array
    faces: Array
    centre: complex
    size: float
    is_tested: Array

    @classmethod
    def of(cls, drawing: Drawing, lines: Array, ends: Array | None = None) -> Layout:
        ends = drawing.ends[2 * lines] if ends is None else ends
        centre, sides = ends.mean(), drawing.faces.reshape(-1, 2)[lines]
        size, (faces, numbers) = abs(ends - centre).max(), np.unique(sides, return_inverse=True)
        is_tested = (sides != BACKGROUND).all(axis=1) | (not is_cut(drawing, lines))
        return cls((ends - centre) / size, numbers.reshape(-1, 2), faces, centre, size, is_tested)

    def differences(self, vectors: Array, offset: float) -> Array:
        """For each line, the row that gives (p, q, c) . (x, y, offset) on its left less on its right."""
        rows, lines = np.zeros((len(vectors), len(self.faces), 3)), np.arange(len(vectors))
        terms = np.stack([vectors.real, vectors.imag, np.full(len(vectors), offset)], axis=1)
        rows[lines, self.sides[:, 0]] += terms
        rows[lines, self.sides[:, 1]] -= terms
        return np.array(rows.reshape(len(vectors), -1) * self.is_tested[:, None])

    def steps(self, share: float) -> Array:
        """How much deeper the left face is than the right, at this share of the way along each line."""
        return self.differences(self.ends @ [1 - share, share], 1.0)

    def folds(self, labels: Array) -> Array:
        """How sharply the faces fold at each line: positive if they do as the label says."""
        leftward = -1j * np.sign(self.ends[:, 1] - self.ends[:, 0])
        return self.differences(np.where(labels == CONCAVE, -leftward, leftward), 0.0)


class Built(NamedTuple):
    """Planes (faces, 3) that show as the drawing, or else the faces that cannot all be flat."""

    planes: Array | None
    at_fault: list[int]


def build(layout: Layout, labels: Array, tolerance: float) -> Built:
    """`tolerance` is how far from the ends of its line a crease may run, in the layout's unit."""
    from scipy.optimize import linprog

    is_crease = np.isin(labels, (CONVEX, CONCAVE)) & layout.is_tested
    is_step = np.isin(labels, (BODY_RIGHT, BODY_LEFT)) & layout.is_tested
    is_flat = ~is_crease & ~is_step
    folds, behind = layout.folds(labels), np.where(labels == BODY_RIGHT, 1, -1)[:, None]
    # Faces may touch where an occluding line ends, so their depths are compared a little way in.
    blocks = [(folds, is_crease, 1), *((behind * layout.steps(share), is_step, 1) for share in (0.2, 0.8))]
    for sign in (1, -1):
        blocks.append((sign * folds, is_flat, 0))
        for share in (0, 1):
            slack = tolerance * folds * is_crease[:, None]
            blocks.append((slack + sign * layout.steps(share), ~is_step, 0))
    # Every row must be at least 0, and some at least a margin. Depth has no scale, so that is 0 or its cap.
    rows = np.vstack([np.insert(-block[used], 0, margin, axis=1) for block, used, margin in blocks])
    cost, bounds = -np.eye(rows.shape[1])[0], [(0, 1)] + [(None, None)] * (rows.shape[1] - 1)
    result = linprog(cost, rows, np.zeros(len(rows)), bounds=bounds, method="highs-ds")
    if not result.success:
        return Built(None, layout.faces.tolist())
    if result.x[0] > 0.5:
        return Built(result.x[1:].reshape(-1, 3), [])
    # The rows with a multiplier add up to a contradiction.
    lines = np.concatenate([np.flatnonzero(used) for _, used, _ in blocks])
    blamed = lines[abs(result.ineqlin.marginals) > 1e-9]
    return Built(None, np.unique(layout.faces[layout.sides[blamed]]).tolist())


@node
def keep_buildable(
    labellings: Labellings,
    *,
    tolerance: Annotated[
        float | None, param("How far a junction may be misplaced, in pixels; by default as measured", gt=0)
    ] = None,
) -> Labellings:
    """Keep the labellings that flat faces can make, by the gradient-space test."""
    drawing = labellings.drawing
    tolerance = tolerance or drawing.precision
    return Labellings(
        drawing, [_buildable(drawing, figure, tolerance) for figure in labellings.figures], tolerance
    )


def _buildable(drawing: Drawing, figure: Figure, tolerance: float) -> Figure:
    layout = Layout.of(drawing, figure.lines)
    results = [build(layout, labels, tolerance / layout.size) for labels in figure.labels]
    is_built = np.array([result.planes is not None for result in results], bool)
    at_fault = results[0].at_fault if results and not is_built.any() else figure.faces
    return replace(figure, labels=figure.labels[is_built], faces=at_fault, rejected=int((~is_built).sum()))
