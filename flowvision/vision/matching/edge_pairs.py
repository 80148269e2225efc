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
from flowvision.vision.matching.hypotheses import HYPOTHESIS, agree, pose_of, record, with_room
from flowvision.vision.matching.tally import AT_ONCE, FIELDS, set_column, tally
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
MOST_PARTNERS = 255
# A ballot box is ranked by its votes and head start, in eighths of a vote, and then by being early.
VOTE, BOX_BITS = 8, 16
LAST_BOX = 2**BOX_BITS - 1
FEWEST_VOTES = 4
LEAST_TURNOUT = 0.2


class EdgeTable(NamedTuple):
    """The views that edge points vote for at one level. Their bases are numbered through, from `first_bases`.

    `entered[key, reverse]` has a bit for each basis. So the keys around a scene's pair hold its vote for
    each basis at each scale, from the largest down. Such a ballot box gets a head start if it has fewer
    votes to expect; else the middle of a repeating pattern would always beat its edge.
    """

    views: Array
    first_bases: Array
    expected: Array
    head_starts: Array
    entered: Array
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
def _enter_view(bases: Array, partners: Array, zoom: float, first_basis: int, entered: Array) -> Array:
    """Enter each basis under the keys of its partners, and count those within reach."""
    in_reach = np.zeros(len(bases), np.int64)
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
                    for reverse in range(2):
                        seen = baseline + reverse * (TURN // 2)
                        basis_bin = angle_bin(basis_normal - seen + basis_play)
                        first = first_key(basis_bin, angle_bin(normals[partner] - seen + partner_play))
                        for key in range(first + shortest, first + longest + 1):
                            set_column(entered[key, reverse], first_basis + number)
    return in_reach


def edge_table(views: Array, points: Array, members: Array) -> EdgeTable:
    """For some of a library's views, which share a level."""
    widest = math.log((views["most_scale"] / views["scale"]).max(), SCALE_STEP)
    spread = min(math.ceil(widest - 0.3), SCALE_SPREAD)
    first_bases = np.cumsum([0, *np.diff(views["spans"][members, BASES])[:, 0]])
    # The keys beyond the last stay empty, and stand in for absent partners.
    entered = np.zeros((KEYS + 2 * spread + 1, 2, -(-first_bases[-1] // 64)), np.uint64)
    steps, expected, head_starts = np.arange(spread, -spread - 1, -1)[:, None], [], []
    for view, first in zip(views[members], first_bases, strict=False):
        bases, others = (points[slice(*view["spans"][which])] for which in (BASES, PARTNERS))
        in_reach = _enter_view(bases, others, view["scale"] / 2 ** view["level"], first, entered)
        expected.append(own := in_reach * SCALE_STEP**steps / PARTNER_CELL)
        boxes = np.arange(len(bases)) * len(steps) + spread + steps
        head_starts.append(
            (VOTE * LEAST_TURNOUT * (own.max() - own)).astype(int) << BOX_BITS | LAST_BOX - boxes
        )
    return EdgeTable(
        members, first_bases, np.hstack(expected), np.hstack(head_starts).astype(np.uint32), entered, spread
    )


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
def _look_around(
    basis: Any, cells: tuple[Array, Array, int, int], table: EdgeTable, baselines: Array, starts: Array
) -> int:
    """Fill `starts` with where the keys of each partner begin in the table's words, and count them."""
    partners, before, left, top = cells
    reach, middle, per_key, count = int(FARTHEST), len(baselines) // 2, table.entered[0].size, np.uint64(0)
    first_column = max((basis.x - reach) // PARTNER_CELL - left, 0)
    end_column = min((basis.x + reach) // PARTNER_CELL + 1 - left, before.shape[1] - 1)
    first_row = max((basis.y - reach) // PARTNER_CELL - top, 0)
    for row in range(first_row, min((basis.y + reach) // PARTNER_CELL + 1 - top, len(before))):
        for partner in range(np.uint64(before[row, first_column]), np.uint64(before[row, end_column])):
            offset = partners[partner].place - basis.place
            x = min(np.uint64(math.floor(2 * offset.real + 0.5) + middle), np.uint64(2 * middle))
            y = min(np.uint64(math.floor(2 * offset.imag + 0.5) + middle), np.uint64(2 * middle))
            baseline, length_bin = baselines[y, x, 0], baselines[y, x, 1]
            key = first_key(angle_bin(basis.angle - baseline), angle_bin(partners[partner].angle - baseline))
            starts[count] = (key + length_bin + SCALE_SPREAD - table.spread) * per_key
            count += np.uint64(length_bin >= 0)
    for spare in range(AT_ONCE):
        starts[np.int64(count) + spare] = KEYS * per_key
    return (np.int64(count) + AT_ONCE - 1) // AT_ONCE * AT_ONCE  # type: ignore[return-value]


@inlined
def _best_box(ballots: Array, head_starts: Array, reverse: int, first: Any, end: Any) -> tuple[int, int]:
    """The basis, counted from `first`, and the row of the box that ranks highest."""
    best, scales = np.uint32(0), len(ballots)
    for row in range(scales):
        for basis in range(np.uint64(first), np.uint64(end)):
            votes = np.uint32(np.uint32(ballots[row, reverse, basis]) * np.uint32(VOTE << BOX_BITS))
            best = max(best, np.uint32(votes + head_starts[row, basis]))
    box = LAST_BOX - np.int64(best & LAST_BOX)
    return box // scales, scales - 1 - box % scales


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
    bits, starts = table.entered.ravel(), np.empty(MOST_PARTNERS + AT_ONCE, np.int64)
    fields = np.zeros((FIELDS, scales * table.entered[0].size), np.uint64)
    counts = np.empty(8 * fields.shape[1], np.uint64)
    ballots = counts.view(np.uint8).reshape(scales, 2, -1)
    found, count, room = np.empty(64, HYPOTHESIS), 0, np.zeros(PROJECTIVE * (PROJECTIVE + 1))
    # The last good pose in each block, which further bases there need not fit again. Blocks are fixed in the
    # image and taken whole, so that no tiling matters.
    first_block, side = scene.left // BLOCK, BLOCK << level
    settled = np.zeros((scene.nearest.shape[1] // BLOCK + 2, len(table.views), 2), np.int64)
    for basis in _strongest_per_cell(scene, BASIS_CELL)[0]:
        x, y, left, top = basis.x << level, basis.y << level, basis.x // BLOCK * side, basis.y // BLOCK * side
        if not (core.left - side < left < core.right and core.top - side < top < core.bottom):
            continue
        tally(bits, starts[: _look_around(basis, cells, table, baselines, starts)], fields, counts)
        found = with_room(found, count + 2 * len(table.views))
        for member in range(len(table.views)):
            view, first = views[table.views[member]], table.first_bases[member]
            for reverse in range(2):
                best, row = _best_box(
                    ballots, table.head_starts, reverse, first, table.first_bases[member + 1]
                )
                expected, votes = table.expected[row, first + best], ballots[row, reverse, first + best]
                if votes < FEWEST_VOTES + LEAST_TURNOUT * expected:
                    continue
                contrast, matched = 1 - 2 * reverse, points_of(view, points, BASES)[best]
                zoom = SCALE_STEP ** (table.spread - row)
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
