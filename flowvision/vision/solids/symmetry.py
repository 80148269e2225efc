"""The rotations that leave a solid as it was, found from its shape and not from its triangles."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.solids.mesh import doubled_normals
from flowvision.vision.solids.wireframe import Wireframe, creases_of

TOLERANCE = 0.012  # Of the model's radius.
ALIKE = 0.03  # Moments of inertia that differ by less leave their axes undecided.
HIGHEST_ORDER = 120
SPINS = 48
SURFACE_POINTS = 12_000
NEARLY = 0.6  # A turn that keeps this share of the shape is worth trying on a pose that fits.


class _Shape:
    """Dense points on the surface and on the creases, and fewer of each to try a rotation on."""

    def __init__(self, wire: Wireframe) -> None:
        from scipy.spatial import KDTree

        random = np.random.default_rng(0)
        normals = doubled_normals(wire.vertices, wire.faces)
        areas = np.linalg.norm(normals, axis=1)
        shares = (np.arange(SURFACE_POINTS) + 0.5) / SURFACE_POINTS
        chosen = np.searchsorted(np.cumsum(areas), shares * areas.sum())
        mix = random.dirichlet(np.ones(3), len(chosen))
        self.surface = (wire.vertices[wire.faces[chosen]] * mix[..., None]).sum(axis=1)
        self.normals, self.gap = normals[chosen] / areas[chosen, None], math.sqrt(areas.sum() / len(chosen))
        ends = wire.vertices[creases_of(wire)[:, :2]]
        lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
        stations = np.arange(0, lengths.sum(), max(TOLERANCE / 3, lengths.sum() / 200_000))
        edge = np.searchsorted(np.cumsum(lengths), stations, side="right")
        back = ((np.cumsum(lengths)[edge] - stations) / lengths[edge])[:, None]
        creases = ends[edge, 0] * back + ends[edge, 1] * (1 - back)
        self.trees = KDTree(self.surface), KDTree(creases)
        self.tried = random.permutation(self.surface)[:1500], random.permutation(creases)[:3000]

    def errors(self, rotations: Array, count: int | None = None) -> Array:
        """How far each of `count` points on the surface, and as many on creases, lands from its kind."""
        surface, creases = (points[:count] @ rotations.transpose(0, 2, 1) for points in self.tried)
        gaps, near = self.trees[0].query(surface, k=6)
        heights = abs(((surface[..., None, :] - self.surface[near]) * self.normals[near]).sum(axis=-1))
        off_surface = np.maximum(heights, gaps - 2.5 * self.gap).min(axis=-1)
        off_crease = self.trees[1].query(creases, distance_upper_bound=0.1)[0].clip(max=0.1)
        return np.concatenate([off_surface, off_crease], axis=1)

    def keeps(self, rotation: Array) -> bool:
        # The corners of narrow faces may have no point near them, so a few strays on the surface pass.
        if (self.errors(rotation[None], 40) > TOLERANCE).sum() > 1:
            return False
        strays = self.errors(rotation[None])[0] > TOLERANCE
        return bool(strays[: len(self.tried[0])].mean() < 0.004 and not strays[len(self.tried[0]) :].any())

    def nearly_keeps(self, rotation: Array) -> bool:
        return bool((self.errors(rotation[None], 200) < 6 * TOLERANCE).mean() > NEARLY)


def about(axes: Array, angles: Array | float) -> Array:
    from scipy.spatial.transform import Rotation

    return Rotation.from_rotvec(axes * np.asarray(angles)[..., None]).as_matrix()  # type: ignore[no-any-return]


def symmetries_of(wire: Wireframe) -> tuple[Array, Array, Array]:
    """The rotations that keep the shape, the identity first; those that nearly do; and the axis of a body of
    revolution, else zeros. Turns about that axis are not listed."""
    shape, corners = _Shape(wire), wire.vertices[wire.faces]
    areas, sums = np.linalg.norm(doubled_normals(wire.vertices, wire.faces), axis=1), corners.sum(axis=1)
    inertia = np.einsum("f,fci,fcj->ij", areas, corners, corners) + np.einsum(
        "f,fi,fj->ij", areas, sums, sums
    )
    moments, axes = np.linalg.eigh(inertia)
    axes, is_alike = axes.T, np.diff(moments) < ALIKE * moments[2]
    axis, tried = np.zeros(3), [*about(axes, math.pi)]
    if is_alike.all():
        tried += _matching_corners(wire.vertices)
    for main in range(3):
        if is_alike.all() or (main != 1 and is_alike[1 - main // 2]):
            if all(map(shape.keeps, about(axes[main], np.array([0.7, 1.9])))):
                axis, tried = axes[main], [about(axes[main - 1], math.pi)]
                break
            tried += _around(shape, axes[main], axes[main - 1])
    found = [np.eye(3)]
    for rotation in tried:
        if _is_new(rotation, found) and shape.keeps(rotation):
            found = _closed([*found, rotation])
    near = list(found)
    for rotation in [] if axis.any() else _turns_worth_trying(shape, axes):
        if all(_is_new(rotation @ each, near) for each in found) and shape.nearly_keeps(rotation):
            near.append(rotation)
    return np.array(found), np.array(near[len(found) :]).reshape(-1, 3, 3), axis


def _turns_worth_trying(shape: _Shape, axes: Array) -> Iterator[Array]:
    """Quarter turns; and every small turn of a shape that is round but for details, such as a flange."""
    for axis in axes:
        is_round = all(map(shape.nearly_keeps, about(axis, np.array([0.7, 1.9]))))
        steps = SPINS if is_round else 4
        yield from about(axis, 2 * math.pi * np.arange(1, steps) / steps)


def _is_new(rotation: Array, known: list[Array]) -> bool:
    return bool(abs(np.array(known) - rotation).max(axis=(1, 2)).min() > 0.02)


def _closed(rotations: list[Array]) -> list[Array]:
    generators = rotations[1:]
    for rotation in rotations:
        for product in (rotation @ generator for generator in generators):
            if len(rotations) < 2 * HIGHEST_ORDER and _is_new(product, rotations):
                rotations.append(product)
    return rotations


def _around(shape: _Shape, axis: Array, across: Array) -> Iterator[Array]:
    """The smallest turn about an axis that keeps the shape, and the likeliest half turn across it."""
    turns = about(axis, 2 * math.pi / np.arange(HIGHEST_ORDER, 1, -1))
    for turn in turns[(shape.errors(turns, 30) > TOLERANCE).sum(axis=1) < 2]:
        # A turn that is one tooth in a hundred off passes, but its powers do not.
        if all(shape.keeps(np.linalg.matrix_power(turn, power)) for power in (1, 2, 3, 5, 7, 13)):
            yield turn
            break
    best = 0.0
    for angles, count in (np.arange(0, math.pi, 0.02), 40), (np.linspace(-0.02, 0.02, 21), 200):
        flips = about(about(axis, best + angles) @ across, math.pi)
        choice = (shape.errors(flips, count) ** 2).sum(axis=1).argmin()
        best += angles[choice]
    yield flips[choice]


def _matching_corners(vertices: Array) -> Iterator[Array]:
    """For a shape with no leading axis: what takes two of its outermost corners to any two like them."""
    radii = np.linalg.norm(vertices, axis=1)
    outer = vertices[radii > radii.max() - TOLERANCE]
    if len(outer) > HIGHEST_ORDER:
        return
    partner = outer[np.linalg.norm(np.cross(outer, outer[0]), axis=1).argmax()]

    def frame(one: Array, other: Array) -> Array:
        axes = np.array([one, np.cross(one, other), np.cross(one, np.cross(one, other))])
        return axes / np.linalg.norm(axes, axis=1, keepdims=True)  # type: ignore[no-any-return]

    if np.linalg.norm(np.cross(partner, outer[0])) > 0.1:
        for one, other in np.argwhere(abs(outer @ outer.T - outer[0] @ partner) < TOLERANCE):
            yield frame(outer[one], outer[other]).T @ frame(outer[0], partner)
