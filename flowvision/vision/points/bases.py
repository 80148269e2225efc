"""Bases, their voters and their keys: the same for models and scenes (Deguchi 8.3.2).

A basis is a point with up to three of its neighbours. The other neighbours that lie in a window of its frame
are its voters; farther out, noise in the basis would move their coordinates too much. A key holds the bins
of two voters, since one alone would share its bin with a fixed part of any library.

`slack` widens what a scene accepts, so that noise does not put a model's choice out of bounds.
"""

import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.invariants import (
    PlaneMap,
    affine_frame,
    depth_at,
    map_point,
    projective_frame,
    similarity_frame,
)
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.solver import cross, dot
from flowvision.vision.points.limits import Limits
from flowvision.vision.points.neighbours import NOBODY

LARGEST_BASIS = 4
# The least area of the parallelogram on two arms of a basis, as a share of the longer arm's square.
LEAST_WIDTH = 0.1
# The least ratio between the triangles at the corners of a quadrilateral.
LEAST_EVENNESS = 0.3
# Keeps the round coordinates of regular patterns off the borders of the bins.
BIN_OFFSET = 0.382
# The cut of the polar angle lies along no direction that a regular pattern is likely to have.
POLAR_TURN = complex(math.cos(0.35), math.sin(0.35))


@kernel
def room_for_bases(neighbours: int, size: int) -> Array:
    return np.zeros((neighbours ** (size - 1), LARGEST_BASIS), np.int32)


@kernel
def list_bases(places: Array, around: Array, size: int, slack: float, bases: Array) -> int:
    """Fill `bases` with those of a neighbourhood, each in the order of its frame's points, and count them."""
    origin, count, end = places[around[0]], 0, int(np.count_nonzero(around != NOBODY))
    if size <= 2:
        count = 1 if size == 1 else end - 1
        for basis in range(count):
            bases[basis, 0], bases[basis, 1] = around[0], around[basis + size - 1]
        return count
    for first in around[1:end]:
        for second in around[1:end]:
            arm_x, arm_y = places[first] - origin, places[second] - origin
            area = cross(arm_x, arm_y)
            if area * (1 + 6 * slack) <= LEAST_WIDTH * max(dot(arm_x, arm_x), dot(arm_y, arm_y)):
                continue
            for last in around[1 : end if size == 4 else 2]:
                if size == 4:
                    diagonal = places[last] - origin
                    at_x, at_y = cross(arm_x, diagonal), cross(diagonal, arm_y)
                    corners = area, at_x, at_y, at_x + at_y - area
                    if min(corners) * (1 + 3 * slack) < LEAST_EVENNESS * max(corners):
                        continue
                bases[count, 0], bases[count, 1] = around[0], first
                bases[count, 2], bases[count, 3] = second, last
                count += 1
    return count


@inlined
def frame_of(places: Array, basis: Array, size: int, unit: complex) -> PlaneMap:
    """A basis of one point has `unit` for its x axis."""
    origin = places[basis[0]]
    if size <= 2:
        return similarity_frame(origin, origin + unit if size == 1 else places[basis[1]])
    if size == 3:
        return affine_frame(origin, places[basis[1]], places[basis[2]])
    return projective_frame(origin, places[basis[1]], places[basis[2]], places[basis[3]])


@inlined
def model_frame(places: Array, basis: Array, limits: Limits) -> PlaneMap:
    """Under translation, its unit is what the one allowed angle and scale turn into the scene's 1."""
    return frame_of(places, basis, limits.basis_size, limits.heading.conjugate() * (1 / limits.least_scale))


@inlined
def is_in_basis(point: int, basis: Array, size: int) -> bool:
    found = False
    for member in range(size):
        found |= basis[member] == point
    return found


@kernel
def place_voters(
    places: Array, around: Array, basis: Array, size: int, to_frame: PlaneMap, slack: float, voters: Array
) -> int:
    """Fill `voters` with the invariant coordinates of those of a basis, and count them."""
    count = 0
    for rank in range(1, len(around)):
        point = around[rank]
        if point == NOBODY or is_in_basis(point, basis, size) or depth_at(to_frame, places[point]) <= 0:
            continue
        voter = map_point(to_frame, places[point])
        if size == 1:
            # Log-polar bins serve small and large models alike.
            voter *= POLAR_TURN
            voter, extent = complex(math.log(dot(voter, voter)) / 2, math.atan2(voter.imag, voter.real)), 0.0
        elif size == 2:
            extent = dot(voter, voter)
        else:
            centred = voter if size == 3 else voter - (0.5 + 0.5j)
            extent = max(abs(centred.real), abs(centred.imag))
        voters[count] = voter
        count += extent <= 1 + slack
    return count


@inlined
def bin_along(coordinate: float, bin_size: float) -> int:
    return math.floor(coordinate / bin_size + BIN_OFFSET)


@inlined
def bin_code(column: int, row: int) -> np.uint32:
    """Bits that look random, so that the sum of two bins' codes is a key for the pair, in either order."""
    code = np.uint64(column * 0x9E3779B1 + (row << 32) + 1) * np.uint64(0xBF58476D1CE4E5B9)
    code = (code ^ (code >> np.uint64(31))) * np.uint64(0x94D049BB133111EB)
    return np.uint32(code >> np.uint64(32))
