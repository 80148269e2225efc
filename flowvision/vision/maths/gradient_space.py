"""Planes under orthographic projection (Deguchi 5 and 6).

The plane z = p x + q y + c has the gradient (p, q), with x right, y down and z away from the viewer.
Angles are degrees, counter-clockwise on screen. Where an image allows several planes, all are returned.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array

NEGLIGIBLE = 1e-9


def numbers(values: ArrayLike, shape: tuple[int, ...], what: str) -> Array:
    """Finite floats of this shape. A size of -n means at least n."""
    sizes = " x ".join(f"{-size} or more" if size < 0 else str(size) for size in shape) or "one"
    problem = InputError(f"{what} must be {sizes} finite number{'s' * bool(shape)}")
    try:
        array = np.asarray(values, float)
    except (TypeError, ValueError):
        raise problem from None
    fits = (has >= -size if size < 0 else has == size for has, size in zip(array.shape, shape, strict=True))
    if array.ndim != len(shape) or not all(fits) or not np.isfinite(array).all():
        raise problem
    return array


def null_vector(equations: Array, problem: str) -> Array:
    """The unit vector that best solves `equations @ x = 0`. Raises `problem` if several do."""
    unknowns = equations.shape[1]
    padded = np.vstack([equations, np.zeros(unknowns)])
    _, strengths, vectors = np.linalg.svd(padded, full_matrices=False)
    if len(strengths) < unknowns or strengths[-2] <= NEGLIGIBLE * strengths[0]:
        raise InputError(problem)
    return np.array(vectors[-1])


def _heading(angles: ArrayLike) -> Array:
    radians = np.radians(angles)
    return np.stack([np.cos(radians), -np.sin(radians)], axis=-1)


def _angle(vector: Array) -> float:
    return math.degrees(math.atan2(0.0 - vector[1], vector[0]))


def normal_of_gradient(gradient: ArrayLike) -> Array:
    """The unit normal that faces the viewer."""
    p, q = numbers(gradient, (2,), "a gradient")
    return np.array(np.divide([p, q, -1], math.hypot(p, q, 1)))


def gradient_of_normal(normal: ArrayLike) -> Array:
    """The gradient of the planes with this normal, of either sign."""
    normal = numbers(normal, (3,), "a normal")
    if abs(normal[2]) <= NEGLIGIBLE * np.linalg.norm(normal):
        raise InputError("a plane that lies along the line of sight has no gradient; use its normal")
    return np.array(-normal[:2] / normal[2])


def slant_and_tilt(normal: ArrayLike) -> tuple[float, float]:
    """How far a plane is turned from facing the viewer, and the direction on screen in which it recedes.

    Takes the normal that faces the viewer, or a gradient.
    """
    normal = normal_of_gradient(normal) if np.shape(normal) == (2,) else numbers(normal, (3,), "a normal")
    if not normal.any():
        raise InputError("a normal cannot be zero")
    return math.degrees(math.atan2(math.hypot(*normal[:2]), -normal[2])), _angle(normal)


def gradient_of_slant(slant: float, tilt: float) -> Array:
    """The inverse of `slant_and_tilt`."""
    if not 0 <= slant < 90:
        raise InputError(f"a slant is at least 0 and under 90 degrees, not {slant}")
    return math.tan(math.radians(slant)) * _heading(numbers(tilt, (), "a tilt"))


def angle_on_plane(gradient: ArrayLike, first: float, second: float) -> float:
    """The true angle between two lines of a plane that have these directions in the image (Deguchi 6.13)."""
    headings = _heading(numbers([first, second], (2,), "the directions"))
    one, other = np.column_stack([headings, headings @ numbers(gradient, (2,), "a gradient")])
    return math.degrees(math.atan2(np.linalg.norm(np.cross(one, other)), one @ other))


def crease_direction(left: ArrayLike, right: ArrayLike) -> float:
    """Mackworth's constraint: two planes meet in a line at right angles to their gradients' difference.

    Looking along the direction returned, the crease is convex if the first plane is seen on the left,
    and concave if it is seen on the right.
    """
    p, q = numbers(left, (2,), "a gradient") - numbers(right, (2,), "a gradient")
    if math.hypot(p, q) < NEGLIGIBLE:
        raise InputError("planes with the same gradient do not meet")
    return _angle(np.array([-q, p]))


def gradient_from_creases(neighbours: ArrayLike, directions: ArrayLike) -> Array:
    """The gradient of a face, seen or hidden, that meets known faces along lines of these directions."""
    neighbours = numbers(neighbours, (-2, 2), "the neighbours' gradients")
    headings = _heading(numbers(directions, (len(neighbours),), "the directions"))
    gradient, _, rank, _ = np.linalg.lstsq(headings, (headings * neighbours).sum(axis=1), NEGLIGIBLE)
    if rank < 2:
        raise InputError("parallel creases do not fix a gradient; give two that cross")
    return np.array(gradient)


def skewed_symmetry_gradients(first: float, second: float, along: float = 0.0) -> Array:
    """The two planes (2, 2) on which axes with these image directions are at right angles (Kanade).

    All such gradients form a hyperbola, and `along` moves on it. At 0 the planes are the least slanted.
    """
    first, second, along = numbers([first, second, along], (3,), "the directions and `along`")
    opening = (second - first) % 180
    if min(opening, 180 - opening) < NEGLIGIBLE:
        raise InputError("the two axes of a skewed symmetry cannot be parallel")
    # The hyperbola's main axis halves the obtuse angle between the two.
    middle, half = first + opening / 2, math.radians(max(opening, 180 - opening) / 2)
    main, minor = _heading([middle, middle + 90] if opening >= 90 else [middle + 90, middle])
    reach = math.sqrt(max((along * math.sin(half)) ** 2 - math.cos(2 * half), 0)) / math.cos(half)
    return np.outer([1, -1], reach * main + along * minor)


def corner_gradients(directions: ArrayLike) -> Array:
    """The faces of a rectangular corner whose three edges leave it in these image directions.

    Each face is then a skewed symmetry, and Mackworth's constraint joins them (Deguchi 5.3). That leaves
    two solutions, in an array (2, 3, 2). Face i lies opposite edge i. In the first solution the first edge
    recedes, so a fork is a convex corner; the second is its mirror image in depth.
    """
    headings = _heading(numbers(directions, (3,), "the directions"))
    # Edges (heading, slope) are at right angles if the product of their slopes is minus this.
    cosines = (np.roll(headings, 1, axis=0) * np.roll(headings, 2, axis=0)).sum(axis=1)
    if cosines.prod() > -NEGLIGIBLE or abs(cosines).max() > 1 - NEGLIGIBLE:
        raise InputError("no rectangular corner has edges in these directions")
    slopes = math.sqrt(-cosines.prod()) / cosines * np.sign(cosines[0])
    gradients = -headings / slopes[:, None]  # Each edge is the normal of the face opposite.
    return np.array([gradients, -gradients])


def gradients_from_lengths(direction: float, seen: tuple[float, float], true: tuple[float, float]) -> Array:
    """The four planes (4, 2) that foreshorten a flat figure's length and height from `true` to `seen`.

    The length is that of a chord, which runs in `direction` in the image. The height is measured at right
    angles to the chord, in the image as on the figure. All four are in one unit (Deguchi 6.2.1).
    """
    lengths, full = numbers(seen, (2,), "the seen lengths"), numbers(true, (2,), "the true lengths")
    if not ((lengths > 0) & (lengths <= full * (1 + NEGLIGIBLE))).all():
        raise InputError("each seen length must be positive, and at most the true one")
    pitch, roll = np.arccos(np.minimum(lengths / full, 1))
    slopes = np.array([math.tan(pitch), math.tan(roll) / math.cos(pitch)])
    axes = _heading(numbers(direction, (), "the direction") + np.array([0, 90]))
    return np.array(np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]) * slopes @ axes)


def gradients_from_angles(seen: ArrayLike, true: ArrayLike) -> Array:
    """The two planes (2, 2) on which three or more lines with `true` directions show as `seen`.

    The true directions are measured on the plane, from any zero (Deguchi 6.2.2).
    """
    shown = _heading(numbers(seen, (-3,), "the seen directions"))
    actual = _heading(numbers(true, (len(shown),), "the true directions"))
    equations = np.hstack([-shown[:, 1:] * actual, shown[:, :1] * actual])
    return _foreshortening(null_vector(equations, "give three different directions").reshape(2, 2))


def gradients_from_figure(seen: ArrayLike, true: ArrayLike) -> Array:
    """The two planes (2, 2) on which a flat figure with the points `true` shows as `seen`, at any scale."""
    shown = numbers(seen, (-3, 2), "the seen points")
    actual = numbers(true, shown.shape, "the true points")
    mapping, *_ = np.linalg.lstsq(actual - actual.mean(axis=0), shown - shown.mean(axis=0), NEGLIGIBLE)
    return _foreshortening(mapping.T)


def _foreshortening(mapping: Array) -> Array:
    """A plane's image is shortened by the cosine of its slant, along its tilt."""
    axes, (longest, shortest), _ = np.linalg.svd(mapping)
    if shortest <= NEGLIGIBLE * longest:
        raise InputError("the figure or its image lies on one line, which fixes no plane")
    tilt = axes[:, 1] if tuple(axes[:, 1]) > (0, 0) else -axes[:, 1]
    return np.outer([1, -1], math.sqrt((longest / shortest) ** 2 - 1) * tilt)
