"""The orientations of a drawing's faces, from Mackworth's constraint and skewed symmetry (Deguchi 5.3)."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.values import Array, Value
from flowvision.vision.inference.drawings.building import Layout, build
from flowvision.vision.inference.drawings.catalogue import BODY_LEFT, BODY_RIGHT, CONCAVE, CONVEX
from flowvision.vision.inference.drawings.drawing import BACKGROUND, STRAIGHT, Drawing, components
from flowvision.vision.inference.drawings.labelling import Labellings
from flowvision.vision.inference.planes.perspective import unit
from flowvision.vision.maths.camera import Camera, OptionalCamera
from flowvision.vision.maths.gradient_space import slant_and_tilt
from flowvision.vision.maths.places import as_complex, as_pairs

FACE = [
    *((name, "i8") for name in ("figure", "labelling", "face")),
    *((name, "f8") for name in ("x", "y", "nx", "ny", "nz", "slant", "tilt")),
    ("guessed", "?"),
]
# The degrees within which a face's sides count as parallel, without and with perspective.
PARALLEL = (8.0, 20.0)
# Weights on the cosine of a corner: of a skewed symmetry, and of any other, which only settles ties.
SYMMETRY, PREFERENCE = 50.0, 0.5
LEAST_FOLD, FOLD_WEIGHT, FLATNESS = 0.1, 30.0, 0.03
CERTAIN = math.radians(15)  # A normal that the symmetries fix less well than this is a guess.
STRAINED = 0.1  # The cosine beyond which a corner that should be square is not.
DEPTHS, GOOD_ENOUGH = (1.0, 3.0), 2.0
STEP = 1e-6
TRIALS = STEP * np.eye(4, 3, -1)[:, None]  # No step, and one along each axis.


@dataclass(frozen=True, eq=False)
class Orientations(Value):
    """A row per `figure`, `labelling` and `face`. See `orient_faces` for the columns."""

    rows: Array

    def columns(self) -> dict[str, Array]:
        return {name: self.rows[name] for name, _ in FACE}


@node
def orient_faces(
    labellings: Labellings,
    *,
    camera: OptionalCamera = None,
    limit: Annotated[int, param("Orient the faces of at most this many labellings of a figure", ge=1)] = 8,
) -> Orientations:
    """Recover the normal `nx, ny, nz`, `slant` and `tilt` of each face, for labellings that can be built.

    The lines leave a family of solids. Faces whose sides run in just two directions are taken to have right
    angles, and three such faces fix the solid. Where that does not settle a face, or cannot hold, `guessed`
    is true, and the corners are made as square as possible. Without a camera the view is orthographic.
    """
    drawing, rows = labellings.drawing, []
    for number, figure in enumerate(labellings.figures, 1):
        pixels = Layout.of(drawing, figure.lines)
        tolerance = (labellings.tolerance or drawing.precision) / pixels.size
        for answer, labels in enumerate(figure.labels[:limit], 1):
            if (planes := build(pixels, labels, tolerance).planes) is not None:
                fit = _Fit(drawing, figure.lines, labels, camera, tolerance)
                for face, normal, is_guess in fit.solve(planes):
                    place = drawing.inside(face) if face != BACKGROUND else fit.contact()
                    rows.append(
                        (
                            number,
                            answer,
                            face,
                            place.real,
                            place.imag,
                            *normal,
                            *slant_and_tilt(normal),
                            is_guess,
                        )
                    )
    return Orientations(np.array(rows, FACE))


class _Fit:
    """Least squares over the planes (faces, 3) of one labelling."""

    def __init__(
        self, drawing: Drawing, lines: Array, labels: Array, camera: Camera | None, tolerance: float
    ) -> None:
        self.drawing, self.lines, self.camera = drawing, lines, camera
        ends = drawing.ends[2 * lines]
        if camera:
            rays = camera.rays(as_pairs(ends))
            ends, sight_planes = as_complex(rays), np.cross(rays[:, 0], rays[:, 1])
        else:
            sight_planes = np.pad(as_pairs(1j * (ends[:, 1] - ends[:, 0])), ((0, 0), (0, 1)))
        self.layout = layout = Layout.of(drawing, lines, ends)
        is_crease = np.isin(labels, (CONVEX, CONCAVE))
        self.is_joint = ~np.isin(labels, (BODY_LEFT, BODY_RIGHT)) & layout.is_tested
        folds = layout.folds(labels)
        self.folds = folds[is_crease & layout.is_tested]
        joints = [
            layout.steps(0)[self.is_joint],
            layout.steps(1)[self.is_joint],
            folds[self.is_joint & ~is_crease],
        ]
        self.joints = np.vstack(joints) / tolerance
        # An occluding line is an edge only of the face in front.
        own = [
            *(2 * lines[is_crease | (labels == BODY_LEFT)]),
            *(2 * lines[is_crease | (labels == BODY_RIGHT)] + 1),
        ]
        corners = np.array(
            [
                (side, *each)
                for side, face in enumerate(layout.faces)
                for each in self._corners(face, set(own))
            ],
            int,
        ).reshape(-1, 4)
        self.corner_faces, self.is_symmetry = corners[:, 0], corners[:, 3] == 1
        self.weights = np.where(self.is_symmetry, SYMMETRY, PREFERENCE)
        # A face's edge is its normal crossed with that of the edge's plane of sight; these matrices do that.
        self.crossers = np.cross(sight_planes[np.searchsorted(lines, corners[:, 1:3] // 2), None], np.eye(3))

    def _corners(self, face: int, own: set[int]) -> list[tuple[int, int, bool]]:
        """Pairs of halves that may be at right angles on a face, and whether a skewed symmetry says so."""
        drawing = self.drawing
        halves = sorted(
            own.intersection(drawing.outlines[face]), key=lambda half: (-abs(drawing.chords[half]), half)
        )
        families: list[list[int]] = []
        for half in halves:
            sines = [abs(np.sign(drawing.chords[half] / drawing.chords[each[0]]).imag) for each in families]
            if sines and min(sines) < math.sin(math.radians(PARALLEL[bool(self.camera)])):
                families[int(np.argmin(sines))].append(half)
            else:
                families.append([half])
        if len(families) == 2 and len(halves) > 2:
            return [(one, other, True) for one, other in itertools.product(families[0][:2], families[1][:2])]
        turns = [(half, after) for half in halves if (after := int(drawing.following[half])) in own]
        return [(half, after, False) for half, after in turns if drawing.sector(after, half ^ 1) != STRAIGHT]

    def contact(self) -> complex:
        """A place where the figure touches the background."""
        touching = self.is_joint & (self.layout.faces[self.layout.sides] == BACKGROUND).any(axis=1)
        return complex(self.drawing.ends[2 * self.lines[touching][0]].mean())

    def normals(self, planes: Array) -> Array:
        """Under perspective, the inverse depth is 1 less the plane's value times the layout's size."""
        centre, size = (self.layout.centre, self.layout.size) if self.camera else (0j, 0.0)
        return unit(planes @ np.array([[1, 0, -centre.real], [0, 1, -centre.imag], [0, 0, size]]) - [0, 0, 1])

    def _cosines(self, planes: Array) -> Array:
        """For planes (..., faces, 3)."""
        edges = (self.crossers @ self.normals(planes)[..., self.corner_faces, None, :, None])[..., 0]
        products = edges @ edges.swapaxes(-1, -2)
        return np.array(
            self.weights * products[..., 0, 1] / np.sqrt(products[..., 0, 0] * products[..., 1, 1])
        )

    def _errors(self, flat: Array) -> Array:
        unfolded = FOLD_WEIGHT * np.minimum(self.folds @ flat - LEAST_FOLD, 0)
        return np.concatenate(
            [self._cosines(flat.reshape(-1, 3)), self.joints @ flat, unfolded, FLATNESS * flat]
        )

    def _slopes(self, flat: Array) -> Array:
        """A corner depends on one face, so three trial steps give every derivative."""
        planes, count = flat.reshape(-1, 3), len(self.corner_faces)
        corners, cosines = np.zeros((count, *planes.shape)), self._cosines(planes + TRIALS)
        corners[np.arange(count), self.corner_faces] = (cosines[1:] - cosines[0]).T / STEP
        unfolded = FOLD_WEIGHT * self.folds * (self.folds @ flat < LEAST_FOLD)[:, None]
        return np.vstack(
            [corners.reshape(count, len(flat)), self.joints, unfolded, FLATNESS * np.eye(len(flat))]
        )

    def _starts(self, built: Array, sets: Array) -> Iterator[Array]:
        """The cost has several minima, so solids of several depths and leanings are tried."""
        equations = np.vstack([self.folds, self.joints, FLATNESS * np.eye(built.size)])
        evenly_folded = np.linalg.lstsq(equations, 1.0 * (np.arange(len(equations)) < len(self.folds)))[0]
        for planes in (evenly_folded.reshape(-1, 3), built.copy()):
            for members in sets == np.unique(sets)[:, None]:
                planes[members] -= np.median(planes[members], axis=0)
                planes[members] /= np.median(np.hypot(*planes[members, :2].T)) or 1.0
            for depth in DEPTHS:
                yield depth * planes.ravel()

    def _doubts(self, flat: Array) -> Array:
        """The error, in radians, that the symmetries and joints alone leave in each normal."""
        slopes = np.vstack([self._slopes(flat)[: len(self.is_symmetry)][self.is_symmetry], self.joints])
        planes, faces = flat.reshape(-1, 3), np.arange(len(flat) // 3)
        covariance = np.linalg.inv(slopes.T @ slopes + 1e-4 * np.eye(len(flat)))
        blocks = covariance.reshape(len(faces), 3, len(faces), 3)[faces, :, faces]
        turns = np.stack([self.normals(planes + step) - self.normals(planes) for step in STEP * np.eye(3)], 2)
        return np.array(np.sqrt(abs((turns @ blocks * turns).sum(axis=(1, 2)))) / STEP)

    def solve(self, built: Array) -> list[tuple[int, Array, bool]]:
        """Each face, its normal, and whether that is a guess. `built` is any solid that fits the labels."""
        from scipy.optimize import least_squares

        sets, fits = components(len(built), self.layout.sides[self.is_joint].tolist()), []
        for start in self._starts(built, sets):
            fits.append(least_squares(self._errors, start, self._slopes, method="lm", max_nfev=60))
            if fits[-1].cost < GOOD_ENOUGH:
                break
        flat = min(fits, key=lambda fit: fit.cost).x
        planes = flat.reshape(-1, 3)
        is_strained = self.is_symmetry & (abs(self._cosines(planes)) > SYMMETRY * STRAINED)
        is_guess = (self._doubts(flat) > CERTAIN) | np.isin(sets, sets[self.corner_faces[is_strained]])
        return [
            (face, normal, is_guess[side])
            for side, (face, normal) in enumerate(zip(self.layout.faces, self.normals(planes), strict=True))
            if face != BACKGROUND or (sets == sets[side]).sum() > 1
        ]
