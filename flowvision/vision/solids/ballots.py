"""A scene's strokes, filed by place and direction at many scales, to vote on poses."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numba
import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.tables import Table
from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, inlined, kernel, on_stack, trailing_zeros
from flowvision.vision.maths.lens import places_of
from flowvision.vision.solids.describe import PROBES

FINEST, LEVELS = 2.83, 16  # The side of a cell in pixels, which grows by the root of 2 with each level.
SIDES = FINEST * math.sqrt(2) ** np.arange(LEVELS)
CELLS_PER_RADIUS = 14
WIDEST = 50  # Cells across a model, with room for perspective.
REACH = 1.25  # Cells.
DIRECTIONS = 16
SPREAD = math.radians(9)
BATCH = 16
AROUND = 7  # Cells each way, within which strokes of one direction make each other's votes worth less.
FULL_VOTE = 15
_CHANCES = np.arange(256).clip(1, (2 * AROUND + 1) ** 2) / (2 * AROUND + 1) ** 2
WORTH = np.round(FULL_VOTE * np.clip(np.log(_CHANCES) / math.log(0.33), 0, 1)).astype(np.uint64)
VOTER = np.dtype([("middle", "c16"), ("way", "c16"), ("half", "f8"), ("worth", "f8"), ("remoteness", "f8")])


class Ballots(NamedTuple):
    """Places are those of a camera without distortion, times `focal`, less `origin`.

    Each level's `grids` row has its first cell, its columns and its rows. A cell holds four bits for each of
    the `directions`: the worth of a stroke's vote, if one passes near. `starts` index those `members`.
    """

    voters: Array
    focal: float
    origin: complex
    grids: Array
    directions: Array
    starts: Array
    members: Array


def file_strokes(strokes: Table, lens: Array, focal: float, core: Box) -> Ballots:
    """The poses to be polled touch the `core`, so strokes far from it are filed only for large ones."""
    focal /= strokes["scale"][0]
    ends, worths = (
        places_of(lens, strokes["points"][:, :2].flatten()).reshape(-1, 2) * focal,
        strokes["worth"],
    )
    origin = complex(ends.real.min(), ends.imag.min()) - complex(16, 16)
    voters = np.empty(len(ends), VOTER)
    voters["middle"], voters["worth"] = ends.mean(axis=1) - origin, worths
    voters["half"] = np.maximum(abs(ends[:, 1] - ends[:, 0]) / 2, 1e-9)
    voters["way"] = (ends[:, 1] - ends[:, 0]) / (2 * voters["half"])
    left, top, right, bottom = strokes.bounds()
    gaps = np.max([core.left - right, left - core.right, core.top - bottom, top - core.bottom], axis=0)
    voters["remoteness"] = gaps / strokes["scale"]
    columns, rows = ((np.ptp(axis) + 32) // SIDES + 1 for axis in (ends.real, ends.imag))
    # Each level ends in an empty cell, for all that lies outside.
    firsts = np.cumsum([0, *(columns * rows + 1)]).astype(np.int64)
    grids = np.stack([firsts[:-1], columns, rows], axis=1).astype(np.int64)
    directions, starts = np.zeros(firsts[-1], np.uint64), np.zeros(firsts[-1] + 2, np.int32)
    members = _file(voters, grids, directions, starts)
    for first, width, height in grids:
        _weigh(directions[first : first + width * height].reshape(height, width))
    return Ballots(voters, focal, origin, grids, directions, starts, members)


@inlined
def _direction(x: np.float32, y: np.float32) -> np.int32:
    """One of `DIRECTIONS` over half a turn. The steps are uneven, which spares an arc tangent."""
    lean = (x if y >= 0 else -x) / (abs(x) + abs(y) + np.float32(1e-20))
    return np.int32((np.float32(1) - lean) * np.float32(DIRECTIONS / 2)) & np.int32(DIRECTIONS - 1)


@kernel
def _file(voters: Array, grids: Array, directions: Array, starts: Array) -> Array:
    members, spread = np.empty(0, np.int32), complex(math.cos(SPREAD), math.sin(SPREAD))
    for is_filling in (False, True):
        for number in range(len(voters)):
            voter, bits = voters[number], np.uint64(0)
            for way in (voter.way * spread, voter.way, voter.way * spread.conjugate()):
                bits |= np.uint64(1) << np.uint64(4 * _direction(np.float32(way.real), np.float32(way.imag)))
            is_steep = abs(voter.way.imag) > abs(voter.way.real)
            for level in range(LEVELS):
                side = SIDES[level]
                if voter.worth < 1.5 * side + 2:
                    break
                if voter.remoteness > WIDEST * side:
                    continue
                # Cells are walked along the stroke's main axis, u, and across it, v.
                middle, way, half = voter.middle * (1 / side), voter.way, voter.half / side + 0.5
                first, along, across, step, stride = (
                    grids[level, 0],
                    grids[level, 1],
                    grids[level, 2],
                    1,
                    grids[level, 1],
                )
                if is_steep:
                    middle, way = complex(middle.imag, middle.real), complex(way.imag, way.real)
                    along, across, step, stride = across, along, stride, step
                slope, width, extent = way.imag / way.real, REACH / abs(way.real), half * abs(way.real)
                for u in range(max(int(middle.real - extent), 0), min(int(middle.real + extent) + 1, along)):
                    centre = middle.imag + (u + 0.5 - middle.real) * slope
                    for v in range(max(int(centre - width + 0.5), 0), min(int(centre + width + 0.5), across)):
                        cell = first + u * step + v * stride
                        if is_filling:
                            members[starts[cell + 1]] = number
                            starts[cell + 1] += 1
                        else:
                            starts[cell + 2] += 1
                            directions[cell] |= bits
        if not is_filling:
            for cell in range(len(directions)):
                starts[cell + 2] += starts[cell + 1]
            members = np.empty(starts[-1], np.int32)
    return members


@kernel
def _weigh(cells: Array) -> None:
    """Turn each direction's bit into the worth of its vote. Counts are kept a byte each, in two words."""
    height, width = cells.shape
    marks, lanes, four = cells.copy(), np.uint64(0x0101010101010101), np.uint64(4)
    even, odd = np.zeros(width + 2 * AROUND + 1, np.uint64), np.zeros(width + 2 * AROUND + 1, np.uint64)
    for y in range(-AROUND, height):
        for x in range(width):
            entering = marks[y + AROUND, x] if y + AROUND < height else np.uint64(0)
            leaving = marks[y - AROUND - 1, x] if y > AROUND else np.uint64(0)
            even[x + AROUND + 1] += (entering & lanes) - (leaving & lanes)
            odd[x + AROUND + 1] += ((entering >> four) & lanes) - ((leaving >> four) & lanes)
        evens, odds = even[: 2 * AROUND + 1].sum(), odd[: 2 * AROUND + 1].sum()
        for x in range(width * (y >= 0)):
            evens, odds = evens + even[x + 2 * AROUND + 1] - even[x], odds + odd[x + 2 * AROUND + 1] - odd[x]
            left, worths = marks[y, x], np.uint64(0)
            while left:
                place = np.uint64(trailing_zeros(left))
                count = ((odds if place & four else evens) >> (place & ~four)) & np.uint64(255)
                left, worths = left & (left - np.uint64(1)), worths | WORTH[count] << place
            cells[y, x] = worths


@inlined
def level_for(ballots: Ballots, pose: Array) -> tuple[int, float]:
    """The level that suits the model's size in the image, and the side of its cells."""
    wanted, level, side = ballots.focal / pose[2, 3] / CELLS_PER_RADIUS * 0.84, 0, FINEST
    while side < wanted and level < LEVELS - 1:
        level, side = level + 1, side * math.sqrt(2)
    return level, side


@borrowing
def count_votes(ballots: Ballots, probes: Array, pose: Array, least: float) -> float:
    """The share of a view's probes that have a stroke along them; 0 once it is unlikely to reach `least`."""
    level, side = level_for(ballots, pose)
    first, size = (
        ballots.grids[level, 0],
        (np.int32(ballots.grids[level, 1]), np.int32(ballots.grids[level, 2])),
    )
    return _count(
        ballots.directions[first:],
        size,
        ballots.focal / side,
        ballots.origin * (1 / side),
        probes,
        pose,
        least,
    )


@kernel
def _count(
    directions: Array,
    size: tuple[Any, Any],
    scale: float,
    origin: complex,
    probes: Array,
    pose: Array,
    least: float,
) -> float:
    zoom, left, top, (columns, rows) = (
        np.float32(scale),
        np.float32(origin.real),
        np.float32(origin.imag),
        size,
    )
    m = numba.carray(on_stack(12, np.float32), (3, 4))
    for row in range(3):
        for entry in range(4):
            m[row, entry] = pose[row, entry]
    cells, bins = (
        numba.carray(on_stack(BATCH, np.int32), BATCH),
        numba.carray(on_stack(BATCH, np.int32), BATCH),
    )
    votes = np.uint64(0)
    for batch in range(PROBES // BATCH):
        for index in range(BATCH):
            at = np.uint64(batch * BATCH + index)
            px, py, pz, tx, ty, tz = (
                probes[0, at],
                probes[1, at],
                probes[2, at],
                probes[3, at],
                probes[4, at],
                probes[5, at],
            )
            nearness = np.float32(1) / (m[2, 0] * px + m[2, 1] * py + m[2, 2] * pz + m[2, 3])
            x = (m[0, 0] * px + m[0, 1] * py + m[0, 2] * pz + m[0, 3]) * nearness
            y = (m[1, 0] * px + m[1, 1] * py + m[1, 2] * pz + m[1, 3]) * nearness
            away = m[2, 0] * tx + m[2, 1] * ty + m[2, 2] * tz
            bins[index] = _direction(
                m[0, 0] * tx + m[0, 1] * ty + m[0, 2] * tz - x * away,
                m[1, 0] * tx + m[1, 1] * ty + m[1, 2] * tz - y * away,
            )
            x, y = x * zoom - left, y * zoom - top
            is_inside = (x >= 0) & (x < np.float32(columns)) & (y >= 0) & (y < np.float32(rows))
            cells[index] = np.int32(y) * columns + np.int32(x) if is_inside else rows * columns
        for index in range(BATCH):
            votes += (directions[np.uint32(cells[index])] >> np.uint64(4 * bins[index])) & np.uint64(
                FULL_VOTE
            )
        if votes < (least - 0.06 * (PROBES // BATCH - 1 - batch)) * FULL_VOTE * BATCH * (batch + 1):
            return 0.0
    return float(votes / (FULL_VOTE * PROBES))
