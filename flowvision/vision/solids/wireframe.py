"""The edges of a mesh that an image can show, and the straight lines and circles among them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from flowvision.engine.values import Array, read_only
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.spatial import connect
from flowvision.vision.maths.viewpoint import inner, plus, vector
from flowvision.vision.solids.mesh import sides_of

CREASE = math.radians(32)  # A cylinder of twelve facets still counts as round.
FLAT = math.radians(0.02)
OPEN = -1
ROUNDING = 1e-5
WIDEST_FILLET = 0.16  # Of the model's radius.
STRAIGHT = math.cos(math.radians(1))
LEAST_SWEEP = math.radians(100)
LINE = np.dtype([("start", "f8", 3), ("end", "f8", 3)])
CIRCLE = np.dtype([("centre", "f8", 3), ("axis", "f8", 3), ("radius", "f8"), ("sweep", "f8")])


class Wireframe(NamedTuple):
    """An edge is its two ends and the far corners of its two faces, the second `OPEN` at a boundary.

    `bends` is the angle between those faces. The creases come first, in order along their curves.
    """

    vertices: Array
    faces: Array
    edges: Array
    bends: Array


def wireframe_of(vertices: Array, faces: Array) -> Wireframe:
    sides, counts, corners = sides_of(faces)
    first, far = np.cumsum(counts) - counts, faces.ravel()[corners]
    second = np.where(counts > 1, far[np.minimum(first + 1, len(far) - 1)], OPEN)
    edges = np.column_stack([sides, far[first], second]).astype(np.int32)
    is_open = counts == 1
    edges[is_open] = _mend_cracks(vertices, edges[is_open])
    start = vertices[edges[:, :1]]
    normals = np.cross(vertices[edges[:, 1:2]] - start, vertices[edges[:, 2:]] - start)
    sines = np.linalg.norm(np.cross(normals[:, 0], normals[:, 1]), axis=1)
    bends = np.arctan2(sines, -(normals[:, 0] * normals[:, 1]).sum(axis=1))
    # The lie of a sliver is mostly the rounding of its corners.
    lengths = np.linalg.norm(vertices[edges[:, 1]] - start[:, 0], axis=1)
    bends -= ROUNDING * lengths / np.linalg.norm(normals, axis=2).min(axis=1).clip(min=1e-30)
    bends[(edges[:, 3] == OPEN) | (counts > 2)] = math.pi / 2
    _sharpen_fillets(vertices, edges, bends)
    creases = np.flatnonzero(bends >= CREASE)
    along = creases[[edge for curve in _curves(edges[creases]) for edge, _ in curve]]
    order = np.concatenate([along, np.flatnonzero((bends > FLAT) & (bends < CREASE))])
    return Wireframe(*map(read_only, (vertices, faces, edges[order], bends[order])))


def _sharpen_fillets(vertices: Array, edges: Array, bends: Array) -> None:
    """A narrow fillet looks like a crease, so the middle one of its edges becomes the faintest of creases."""
    from scipy.spatial import KDTree

    soft = np.flatnonzero((bends > 20 * FLAT) & (bends < CREASE))
    if not len(soft):
        return
    ends = vertices[edges[soft, :2]]
    middles, steps = ends.mean(axis=1), ends[:, 1] - ends[:, 0]
    squares = (steps**2).sum(axis=1)
    _, near = KDTree(middles).query(middles, k=9, distance_upper_bound=WIDEST_FILLET / 2)
    one, other = np.argwhere(near < len(soft))[:, 0], near[near < len(soft)]
    is_parallel = (steps[one] * steps[other]).sum(axis=1) ** 2 > 0.99 * squares[one] * squares[other]
    is_abreast = abs((steps[one] * (middles[other] - middles[one])).sum(axis=1)) < 0.2 * squares[one]
    _, strip = connect(len(soft), np.stack([one, other], axis=1)[is_parallel & is_abreast])
    sizes, totals = np.bincount(strip), np.bincount(strip, bends[soft])
    centres = np.stack([np.bincount(strip, axis) for axis in middles.T], axis=1) / sizes[:, None]
    # Of two edges that are as near the middle, all strips along one fillet should choose the same.
    offsets = np.linalg.norm(middles - centres[strip] + 1e-4 * np.array([3, 5, 7]), axis=1)
    order, firsts = np.lexsort((offsets, strip)), np.cumsum(sizes) - sizes
    is_narrow = offsets[order[firsts + sizes - 1]] < WIDEST_FILLET / 2
    is_fillet = is_narrow & (totals > 1.3 * CREASE) & (totals < 0.8 * math.pi)
    bends[soft[order[firsts[is_fillet]]]] = CREASE


def _mend_cracks(vertices: Array, edges: Array) -> Array:
    """Where faces meet without sharing vertices, each open edge takes the face of the one that it lies on."""
    from scipy.spatial import KDTree

    if len(edges):
        ends = vertices[edges[:, :2]]
        middles, halves = ends.mean(axis=1), np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) / 2
        near = KDTree(middles).query_ball_point(middles, halves * 1.001)
        hosts = np.repeat(np.arange(len(edges)), list(map(len, near)))
        _share_faces(vertices, edges, hosts, np.concatenate(near).astype(np.int64))
    return edges


@kernel
def _share_faces(vertices: Array, edges: Array, hosts: Array, guests: Array) -> None:
    covered = np.zeros(len(edges))
    wings = np.full(len(edges), OPEN, np.int32)
    for pair in range(len(hosts)):
        host, guest = hosts[pair], guests[pair]
        start = vector(vertices[edges[host, 0]])
        along = plus(vector(vertices[edges[host, 1]]), start, -1.0)
        low, high, aside = 1.0, 0.0, 0.0
        for end in range(2):
            arm = plus(vector(vertices[edges[guest, end]]), start, -1.0)
            share = inner(arm, along) / inner(along, along)
            off = plus(arm, along, -share)
            low, high, aside = min(low, share), max(high, share), max(aside, inner(off, off))
        if host != guest and aside < 1e-8:
            covered[host] += min(high, 1.0) - max(low, 0.0)
            covered[guest] += 1.0
            wings[host], wings[guest] = edges[guest, 2], edges[host, 2]
    for edge in range(len(edges)):
        if covered[edge] > 0.5:
            edges[edge, 3] = wings[edge]


def _curves(edges: Array) -> Iterator[list[tuple[int, int]]]:
    """Runs of edges between forks, each edge with the vertex that the run enters it by."""
    ends = edges[:, :2].tolist()
    meeting: dict[int, list[int]] = {}
    for edge, pair in enumerate(ends):
        for vertex in pair:
            meeting.setdefault(vertex, []).append(edge)
    is_taken = [False] * len(ends)
    for origin in sorted(meeting, key=lambda vertex: len(meeting[vertex]) == 2):
        for edge in meeting[origin]:
            curve, vertex = [], origin
            while not is_taken[edge]:
                is_taken[edge] = True
                curve.append((edge, vertex))
                vertex = sum(ends[edge]) - vertex
                if len(meeting[vertex]) == 2:
                    edge = sum(meeting[vertex]) - edge
            if curve:
                yield curve


def creases_of(wire: Wireframe) -> Array:
    return wire.edges[wire.bends >= CREASE]


def straight_lines(wire: Wireframe) -> Array:
    """Creases that continue each other, joined; the longest first."""
    creases = creases_of(wire)
    ends = wire.vertices[creases[:, :2]]
    directions = ends[:, 1] - ends[:, 0]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    order = np.argsort(creases[:, :2].ravel(), kind="stable")
    at, edge = creases[:, :2].ravel()[order], order // 2
    pairs = np.concatenate([np.stack([edge[:-n], edge[n:]], axis=1)[at[:-n] == at[n:]] for n in range(1, 6)])
    count, line = connect(len(creases), pairs[abs(directions[pairs].prod(axis=1).sum(axis=1)) > STRAIGHT])
    lines = []
    for members in np.split(np.argsort(line, kind="stable"), np.cumsum(np.bincount(line))[:-1])[:count]:
        points = ends[members].reshape(-1, 3)
        along = points @ directions[members[0]]
        start, end = points[along.argmin()], points[along.argmax()]
        # The steps of a very finely divided curve are each straight enough, but do not add up to a line.
        if np.linalg.norm(np.cross(points - start, end - start), axis=1).max() < 0.01 * np.ptp(along) ** 2:
            lines.append((start, end))
    found = np.array(lines, LINE)
    return found.take(np.argsort(-np.linalg.norm(found["end"] - found["start"], axis=1), kind="stable"))


def circles(wire: Wireframe) -> Array:
    """The circles on which creases lie for at least `LEAST_SWEEP`, the most prominent first."""
    creases, arcs = creases_of(wire), []
    for curve in _curves(creases):
        last, entered = curve[-1]
        path = wire.vertices[[*(vertex for _, vertex in curve), creases[last, :2].sum() - entered]]
        arcs += [circle for run in _even_runs(path) if (circle := _circle_through(run))]
    found: list[np.void] = []
    for arc in np.array(arcs, CIRCLE):
        for known in found:
            apart = np.linalg.norm(known["centre"] - arc["centre"]) + abs(known["radius"] - arc["radius"])
            if apart < 0.01 and abs(known["axis"] @ arc["axis"]) > 0.999:
                known["sweep"] += arc["sweep"]
                break
        else:
            found.append(arc)
    rows = np.array([circle for circle in found if circle["sweep"] >= LEAST_SWEEP], CIRCLE)
    return rows.take(np.argsort(-rows["radius"] * rows["sweep"], kind="stable"))


def _even_runs(path: Array) -> list[Array]:
    """A path is cut at its corners, and where a long straight step meets the short ones of an arc."""
    steps = np.diff(path, axis=0)
    lengths = np.linalg.norm(steps, axis=1)
    turns = (steps[1:] * steps[:-1]).sum(axis=1) / (lengths[1:] * lengths[:-1])
    cuts = np.flatnonzero((turns < math.cos(CREASE)) | (abs(np.log(lengths[1:] / lengths[:-1])) > 1)) + 1
    bounds = [0, *cuts, len(steps)]
    return [path[start : stop + 1] for start, stop in itertools.pairwise(bounds) if stop - start > 2]


def _circle_through(points: Array) -> tuple[Array, Array, float, float] | None:
    mean = points.mean(axis=0)
    axes = np.linalg.svd(points - mean, full_matrices=False)[2]
    local = (points - mean) @ axes.T
    solution = np.linalg.lstsq(np.c_[2 * local[:, :2], np.ones(len(local))], (local[:, :2] ** 2).sum(axis=1))[
        0
    ]
    radii = np.linalg.norm(local[:, :2] - solution[:2], axis=1)
    radius = float(radii.mean())
    if radius > 2 or max(np.ptp(radii), np.ptp(local[:, 2])) > 0.01 * radius:
        return None
    sweep = float(np.linalg.norm(np.diff(points, axis=0), axis=1).sum() / radius)
    return mean + solution[:2] @ axes[:2], axes[2], radius, sweep
