"""Voting by pairs of oriented edge points, which suits any shape but costs time for each model.

The first point and its normal are the basis (Deguchi 8.2). The key holds the angles of both normals to the
line between the points, and the log of its length, which a change of scale merely shifts.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.values import Array
from flowvision.vision.matching.coarse import TURN, EdgeMap, angle_of, fit_coarsely
from flowvision.vision.matching.hashing import Buckets, entries_under, fill_buckets, winner
from flowvision.vision.matching.hypotheses import HYPOTHESIS, agree, pose_of, record, with_room
from flowvision.vision.matching.views import BASES, COARSE, PARTNERS, points_of
from flowvision.vision.maths.jit import borrowing, inlined, kernel
from flowvision.vision.maths.pose import PROJECTIVE, similar_pose, zoomed
from flowvision.vision.maths.solver import length

ANGLE_BINS = 24
NEAREST, FARTHEST = 4.0, 22.0  # Pixels between the two points, at the level of the vote.
SCALE_STEP = 1.11
LENGTH_BINS = math.ceil(math.log(FARTHEST / NEAREST, SCALE_STEP))
SCALE_SPREAD = 2  # A view answers for up to this many scale steps on either side of its own.
# A model's pairs may be longer or shorter than a scene's by the spread.
STORED_BINS = LENGTH_BINS + 2 * SCALE_SPREAD
KEYS = ANGLE_BINS * ANGLE_BINS * STORED_BINS
ANGLE_SLACK = 4  # What noise does to an angle, and in pixels to a length. Models are entered with this play.
LENGTH_SLACK = 0.5
# The strongest edge point in each cell of these sizes is a partner, or a basis.
PARTNER_CELL, BASIS_CELL = 3, 7
BLOCK = 5 * BASIS_CELL
SETTLED_SUPPORT, ROUGHLY = 0.7, 2.5
EDGE_REACH = FARTHEST + PARTNER_CELL + BASIS_CELL
VOTE = 8  # In a ballot box.
FEWEST_VOTES = 4
LEAST_TURNOUT = 0.2


class EdgeTable(NamedTuple):
    """The views that edge points vote for at one level. Their bases are numbered through, from `first_bases`.

    Adding the length bin of the scene's pair to an entry gives the ballot box of that basis at the scale
    that the pair implies. A box that has fewer votes to expect gets a head start; else the middle of a
    repeating pattern would always beat its edge.
    """

    views: Array
    first_bases: Array
    expected: Array
    head_starts: Array
    buckets: Buckets
    spread: int


@inlined
def angle_bin(angle: int) -> int:
    return (angle & (TURN - 1)) * ANGLE_BINS // TURN


@inlined
def length_bin(distance: float) -> int:
    return math.floor(math.log(distance / NEAREST) / math.log(SCALE_STEP))


@inlined
def first_key(basis_bin: int, partner_bin: int) -> int:
    """The keys of one pair of angles follow this one, by length."""
    return (basis_bin * ANGLE_BINS + partner_bin) * STORED_BINS


def _baseline_table() -> Array:
    """Angle and length bin of each offset in half pixels, so that a vote needs no trigonometry."""
    steps = np.arange(-2 * FARTHEST, 2 * FARTHEST + 1) / 2
    offsets = steps + 1j * steps[:, None]
    bins = np.log(np.maximum(abs(offsets), 1) / NEAREST) // math.log(SCALE_STEP)
    bins[(abs(offsets) < NEAREST) | (abs(offsets) >= FARTHEST)] = -1
    return np.stack([np.round(np.angle(offsets) * TURN / (2 * np.pi)), bins], axis=-1).astype(np.int16)


BASELINES = _baseline_table()


@kernel
def _keys_of_view(bases: Array, partners: Array, zoom: float) -> tuple[Array, Array]:
    """Every key under which each basis is entered, once, as `key * len(bases) + basis`; and how many
    partners each basis has within reach."""
    entries, count = np.empty(len(bases) * min(len(partners) * 12, KEYS), np.int32), 0
    in_reach, entered = np.zeros(len(bases), np.int64), np.full(KEYS, -1, np.int32)
    normals = np.array([angle_of(partner.normal) for partner in partners])
    for number in range(len(bases)):
        basis_normal = angle_of(bases[number].normal)
        for partner in range(len(partners)):
            offset = (partners[partner].place - bases[number].place) * zoom
            distance, baseline = length(offset), angle_of(offset)
            if distance <= 2 * LENGTH_SLACK:
                continue
            in_reach[number] += NEAREST <= distance < FARTHEST
            shortest = max(length_bin(distance - LENGTH_SLACK) + SCALE_SPREAD, 0)
            longest = min(length_bin(distance + LENGTH_SLACK) + SCALE_SPREAD, STORED_BINS - 1, shortest + 2)
            for basis_play in (-ANGLE_SLACK, ANGLE_SLACK):
                for partner_play in (-ANGLE_SLACK, ANGLE_SLACK):
                    basis_bin = angle_bin(basis_normal - baseline + basis_play)
                    first = first_key(basis_bin, angle_bin(normals[partner] - baseline + partner_play))
                    for key in range(first + shortest, first + longest + 1):
                        if entered[key] != number:
                            entered[key], entries[count] = number, key * len(bases) + number
                            count += 1
    return entries[:count].copy(), in_reach


def edge_table(views: Array, points: Array, members: Array) -> EdgeTable:
    """For some of a library's views, which share a level."""
    widest = math.log((views["most_scale"] / views["scale"]).max(), SCALE_STEP)
    spread = min(math.ceil(widest - 0.3), SCALE_SPREAD)
    keys, slots, partners, first_bases = [], [], [], [0]
    for view in views[members]:
        bases, others = (points[slice(*view["spans"][which])] for which in (BASES, PARTNERS))
        entries, in_reach = _keys_of_view(bases, others, view["scale"] / 2 ** view["level"])
        key, basis = np.divmod(entries, np.int32(len(bases)))
        keys.append(key)
        slots.append((first_bases[-1] + basis) * (2 * spread + 1) + spread + SCALE_SPREAD - key % STORED_BINS)
        partners.append(in_reach)
        first_bases.append(first_bases[-1] + len(bases))
    buckets = fill_buckets(np.concatenate(keys), np.concatenate(slots), KEYS)
    expected = (
        np.outer(np.concatenate(partners), SCALE_STEP ** np.arange(-spread, spread + 1)).ravel()
        / PARTNER_CELL
    )
    # Each view's own greatest, so that no shard's other views have a say in the rounding.
    boxes = np.array(first_bases) * (2 * spread + 1)
    greatest = np.repeat(np.maximum.reduceat(expected, boxes[:-1]), np.diff(boxes))
    head_starts = (VOTE * LEAST_TURNOUT * (greatest - expected)).astype(np.uint16)
    return EdgeTable(members, np.array(first_bases), expected, head_starts, buckets, spread)


@kernel
def _strongest_per_cell(scene: EdgeMap, size: int) -> tuple[Array, Array, int, int]:
    """The winners in the raster order of their cells, how many precede each cell, and the first cell."""
    left, top = scene.left // size, scene.top // size
    rows, columns = scene.nearest.shape[0] // size + 2, scene.nearest.shape[1] // size + 2
    winners = np.full((rows, columns + 1), -1, np.int32)
    for index in range(len(scene.edges)):
        edge = scene.edges[index]
        row, column = edge.y // size - top, edge.x // size - left
        if winners[row, column] < 0 or edge.power > scene.edges[winners[row, column]].power:
            winners[row, column] = index
    chosen, count = np.empty_like(scene.edges), 0
    for row in range(rows):
        for column in range(columns + 1):
            winner, winners[row, column] = winners[row, column], count
            if winner >= 0:
                chosen[count] = scene.edges[winner]
                count += 1
    return chosen[:count], winners, left, top


@borrowing
def _cast_votes(
    basis: Any, cells: tuple[Array, Array, int, int], table: EdgeTable, baselines: Array, ballots: Array
) -> None:
    partners, before, left, top = cells
    offsets, slots, reach, middle = (
        table.buckets.offsets,
        table.buckets.entries,
        int(FARTHEST),
        len(baselines) // 2,
    )
    first_column = max((basis.x - reach) // PARTNER_CELL - left, 0)
    end_column = min((basis.x + reach) // PARTNER_CELL + 1 - left, before.shape[1] - 1)
    first_row = max((basis.y - reach) // PARTNER_CELL - top, 0)
    for row in range(first_row, min((basis.y + reach) // PARTNER_CELL + 1 - top, len(before))):
        for partner in range(np.uint64(before[row, first_column]), np.uint64(before[row, end_column])):
            offset = partners[partner].place - basis.place
            x, y = (
                np.uint64(math.floor(2 * offset.real + 0.5) + middle),
                np.uint64(math.floor(2 * offset.imag + 0.5) + middle),
            )
            if max(x, y) >= np.uint64(len(baselines)) or baselines[y, x, 1] < 0:
                continue
            length_bin = baselines[y, x, 1]
            for reverse in range(2):
                baseline = baselines[y, x, 0] + reverse * (TURN // 2)
                key = first_key(
                    angle_bin(basis.angle - baseline), angle_bin(partners[partner].angle - baseline)
                )
                key += length_bin + SCALE_SPREAD
                first, end = entries_under(offsets, key - table.spread, key + table.spread)
                for slot in range(first, end):
                    ballots[reverse, np.uint64(slots[slot] + length_bin)] += np.uint16(VOTE)


@kernel
def vote_by_edges(
    scene: EdgeMap,
    table: EdgeTable,
    views: Array,
    points: Array,
    core: Box,
    min_support: float,
    baselines: Array,
) -> Array:
    """`HYPOTHESIS` rows from the bases in and near `core`: for each, at most one per view and contrast."""
    cells, scales, level = _strongest_per_cell(scene, PARTNER_CELL), 2 * table.spread + 1, scene.level
    ballots = np.zeros((2, table.first_bases[-1] * scales), np.uint16)
    found, count, room = np.empty(64, HYPOTHESIS), 0, np.zeros(PROJECTIVE * (PROJECTIVE + 1))
    # The last good pose in each block, which further bases there need not fit again. Blocks are fixed in the
    # image and taken whole, so that no tiling matters.
    head_starts = table.head_starts
    first_block, side = scene.left // BLOCK, BLOCK << level
    settled = np.zeros((scene.nearest.shape[1] // BLOCK + 2, len(table.views), 2), np.int64)
    for basis in _strongest_per_cell(scene, BASIS_CELL)[0]:
        x, y, left, top = basis.x << level, basis.y << level, basis.x // BLOCK * side, basis.y // BLOCK * side
        if not (core.left - side < left < core.right and core.top - side < top < core.bottom):
            continue
        for box in range(len(head_starts)):
            ballots[0, box] = ballots[1, box] = head_starts[box]
        _cast_votes(basis, cells, table, baselines, ballots)
        found = with_room(found, count + 2 * len(table.views))
        for member in range(len(table.views)):
            view, first = views[table.views[member]], table.first_bases[member]
            for reverse in range(2):
                votes, box = winner(ballots[reverse], first * scales, table.first_bases[member + 1] * scales)
                zoom = SCALE_STEP ** (box % scales - table.spread)
                expected, votes = (
                    table.expected[first * scales + box],
                    (votes - head_starts[first * scales + box]) // VOTE,
                )
                if votes < FEWEST_VOTES + LEAST_TURNOUT * expected:
                    continue
                contrast, matched = 1 - 2 * reverse, points_of(view, points, BASES)[box // scales]
                turn = basis.normal * matched.normal.conjugate() * (contrast * view.scale * zoom * 0.5**level)
                start = similar_pose(basis.place - turn * matched.place, turn)
                block = basis.x // BLOCK - first_block
                last = settled[block, member, reverse]
                if last:
                    known = found[last - 1]
                    if known.ay >= top and agree(zoomed(start, 2.0**level), pose_of(known), view, ROUGHLY):
                        known.bases += 1
                        continue
                fit = fit_coarsely(
                    scene, points_of(view, points, COARSE), view, start, contrast, min_support, room
                )
                if fit.support:
                    record(
                        found[count],
                        x,
                        y,
                        table.views[member],
                        view,
                        level,
                        fit,
                        contrast,
                        votes / max(expected, votes),
                    )
                    count += 1
                    if fit.support >= SETTLED_SUPPORT:
                        settled[block, member, reverse] = count
    return found[:count]
