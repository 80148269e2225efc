"""Geometric hashing (Deguchi 8.3.4): each basis in the scene votes for bases of the models."""

from __future__ import annotations

import cmath
import math
from typing import Annotated, Any

import numpy as np

from flowvision.engine.boxes import Box, Tile
from flowvision.engine.node import node, param
from flowvision.engine.patterns import Local
from flowvision.engine.tables import ANCHOR, BOUNDS, Table
from flowvision.engine.values import Array
from flowvision.vision.matching import keys
from flowvision.vision.matching.coarse import CAPTURE, MOST_DRIFT, EdgeMap, fit_coarsely, map_edges
from flowvision.vision.matching.features import Features
from flowvision.vision.matching.index import HashTable, ModelIndex, Shard
from flowvision.vision.matching.shapes import BASES, COARSE
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.solver import Pose, length, pose_equations
from flowvision.vision.maths.spatial import BoxIndex, find_touching, index_boxes
from flowvision.vision.pixels.pyramid import from_level

# A pose, anchored at the basis that proposed it. `shift` is the model's centre in the full-size image.
HYPOTHESIS = np.dtype(
    [
        *ANCHOR,
        *BOUNDS,
        ("view", "i4"),
        ("contrast", "i4"),
        ("shift", "c16"),
        ("turn", "c16"),
        ("swell", "f8"),
        ("support", "f8"),
    ]
)
# The strongest edge point in each cell of these sizes is a partner, or a basis.
PARTNER_CELL, BASIS_CELL = 3, 7
FEWEST_VOTES = 4
LEAST_TURNOUT = 0.2
BOX_SLACK = 1.1
BASELINES = keys.baseline_table()


class Hypotheses(Table):
    """Poses that passed the quick check. `support` is the share of the coarse outline that fits."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        shift, turn = self["shift"], self["turn"]
        pose = {"x": shift.real, "y": shift.imag, "angle": -np.angle(turn, deg=True), "scale": abs(turn)}
        return {"view": self["view"], **pose, "support": self["support"]}


def _voting_reach(index: ModelIndex) -> float:
    level_pixel = 1 << index.coarsest_level
    partners = (keys.FARTHEST + PARTNER_CELL + BASIS_CELL) * level_pixel
    return max(partners, 2 * BOX_SLACK * index.widest_radius + (MOST_DRIFT + 4 * CAPTURE) * level_pixel)


@node(split=Local(_voting_reach, shards="index"))
def hash_vote(
    features: Features,
    index: ModelIndex,
    *,
    min_support: Annotated[
        float, param("The share of a model's coarse outline that must fit", gt=0, le=1)
    ] = 0.5,
    tile: Tile,
) -> Hypotheses:
    """Propose poses of the models, at any angle and either contrast, by geometric hashing (Deguchi 8.3).

    An edge point and its normal form a basis. Each edge point around it looks up the model bases that
    have such a neighbour, and votes for them. Each model's winner gives a pose, which is kept if the
    model's coarse outline then fits the edges.
    """
    shard: Shard = index  # type: ignore[assignment]
    views, points, found = shard.library.views, shard.library.points, []
    for level, table in shard.tables.items():
        scene = map_edges(features.rows, level)
        found.append(Hypotheses(_vote(scene, level, table, views, points, tile.core, min_support, BASELINES)))
    hypotheses = Hypotheses.concatenate(found)
    return hypotheses.take(np.lexsort((hypotheses["view"], hypotheses.keys())))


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


@kernel
def _cast_votes(
    basis: Any, cells: tuple[Array, Array, int, int], table: HashTable, baselines: Array, ballots: Array
) -> None:
    partners, before, left, top = cells
    offsets, slots, reach, middle = table.offsets, table.slots, int(keys.FARTHEST), len(baselines) // 2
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
                baseline = baselines[y, x, 0] + reverse * (keys.TURN // 2)
                key = keys.first_key(
                    keys.angle_bin(basis.angle - baseline), keys.angle_bin(partners[partner].angle - baseline)
                )
                key += length_bin + keys.SCALE_SPREAD
                for slot in range(
                    np.uint64(offsets[np.uint64(key - table.spread)]),
                    np.uint64(offsets[np.uint64(key + table.spread + 1)]),
                ):
                    ballots[reverse, np.uint64(slots[slot] + length_bin)] += np.uint16(1)


@inlined
def _winner(ballots: Array, first: int, end: int) -> tuple[int, int]:
    """The most votes in a range of ballot boxes, and the first box that has them."""
    best = np.uint32(0)
    boxes = ballots[first:end]
    for box in range(len(boxes)):
        best = max(best, np.uint32(np.uint32(boxes[box]) << np.uint32(16)) | np.uint32(0xFFFF - box))
    return np.int64(best >> 16), 0xFFFF - np.int64(best & 0xFFFF)  # type: ignore[return-value]


@kernel
def _vote(
    scene: EdgeMap,
    level: int,
    table: HashTable,
    views: Array,
    points: Array,
    core: Box,
    min_support: float,
    baselines: Array,
) -> Array:
    cells, scales = _strongest_per_cell(scene, PARTNER_CELL), 2 * table.spread + 1
    ballots = np.zeros((2, table.first_bases[-1] * scales), np.uint16)
    found, count, equations = np.empty(64, HYPOTHESIS), 0, pose_equations()
    for basis in _strongest_per_cell(scene, BASIS_CELL)[0]:
        if not (core.left <= basis.x << level < core.right and core.top <= basis.y << level < core.bottom):
            continue
        ballots[:] = 0
        _cast_votes(basis, cells, table, baselines, ballots)
        if count + 2 * len(table.views) > len(found):
            found = np.concatenate((found, np.empty(len(found) + 2 * len(table.views), HYPOTHESIS)))
        for member in range(len(table.views)):
            view, first = views[table.views[member]], table.first_bases[member]
            for reverse in range(2):
                votes, box = _winner(ballots[reverse], first * scales, table.first_bases[member + 1] * scales)
                zoom = keys.SCALE_STEP ** (box % scales - table.spread)
                expected = table.partners[first + box // scales] * zoom / PARTNER_CELL
                if votes < FEWEST_VOTES + LEAST_TURNOUT * expected:
                    continue
                contrast, matched = 1 - 2 * reverse, points[view.spans[BASES, 0] + box // scales]
                turn = basis.normal * matched.normal.conjugate() * (contrast * view.scale * zoom * 0.5**level)
                outline = points[view.spans[COARSE, 0] : view.spans[COARSE, 1]]
                start = Pose(basis.place - turn * matched.place, turn, 0.0)
                support, pose = fit_coarsely(scene, outline, view, start, contrast, min_support, equations)
                if support >= min_support:
                    row = found[count]
                    row.ax, row.ay, row["view"] = basis.x << level, basis.y << level, table.views[member]
                    row.shift, row.turn = from_level(pose.shift, level), pose.turn * 2.0**level
                    row.swell = pose.swell * 2.0**level
                    row.contrast, row.support = contrast, support
                    set_bounds(row, view)
                    count += 1
    return found[:count]


@kernel
def set_bounds(row: Any, view: Any) -> None:
    """A square in which the model may still move a little."""
    radius = BOX_SLACK * view.radius * length(row.turn) + CAPTURE * 2**view.level
    row.left, row.right = math.floor(row.shift.real - radius), math.ceil(row.shift.real + radius) + 1
    row.top, row.bottom = math.floor(row.shift.imag - radius), math.ceil(row.shift.imag + radius) + 1


@node(halo=0)
def merge_hypotheses(hypotheses: Hypotheses, index: ModelIndex) -> Hypotheses:
    """Keep the best of the hypotheses that agree on a pose, up to the model's symmetry."""
    boxes = index_boxes(hypotheses, math.ceil(index.widest_radius) + 16)
    return hypotheses.where(_is_best(hypotheses.rows, boxes, index.library.views))


@kernel
def _is_best(hypotheses: Array, boxes: BoxIndex, views: Array) -> Array:
    is_best, found = np.ones(len(hypotheses), np.bool_), np.empty(len(hypotheses), np.int64)
    for index in range(len(hypotheses)):
        own = hypotheses[index]
        view = views[own["view"]]
        tolerance = 1.5 * 2**view.level
        for rival in find_touching(boxes, own.ax, own.ay, own.ax + 1, own.ay + 1, found):
            other = hypotheses[rival]
            if (
                other["view"] != own["view"]
                or other.contrast != own.contrast
                or (other.support, -rival) <= (own.support, -index)
            ):
                continue
            if length(other.shift - own.shift) < tolerance:
                ratio, sector = other.turn / own.turn, 2 * math.pi / view.turns
                twist = (cmath.phase(ratio) + sector / 2) % sector - sector / 2
                if math.hypot(twist, length(ratio) - 1) * view.radius * length(own.turn) < tolerance:
                    is_best[index] = False
                    break
    return is_best
