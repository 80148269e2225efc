"""What an eye sees of a wireframe: points along its creases, boundaries and silhouettes (Lowe 7.2).

Everything is in the model's coordinates, in which it fits the unit sphere.
"""

from __future__ import annotations

import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, inlined, kernel
from flowvision.vision.maths.viewpoint import Vector, inner, outer, plus, scaled, unit, vector
from flowvision.vision.solids.wireframe import CREASE, OPEN, Wireframe

# `weight` is how likely the edge is to show: 1 against the background, and less within the model, whose
# faces may look alike. `outward` points off the face at an edge that hides what is behind it; else it is 0.
SAMPLE = np.dtype(
    [*((name, "f8", 3) for name in ("point", "tangent", "outward")), ("weight", "f8"), ("edge", "i8")]
)
MOST_SAMPLES = 6000
INNER_WEIGHT = 0.5
SIDESTEP = 0.015
CELLS = 24
CLEARANCE = 2e-3  # A face hides only what lies farther behind it than this.


@kernel
def look(wire: Wireframe, eye: Vector, spacing: float) -> Array:
    """The visible `SAMPLE`s, which lie about `spacing` apart as the eye sees them at the model's centre."""
    samples = np.empty(MOST_SAMPLES, SAMPLE)
    while True:
        count = _sample_edges(wire, eye, spacing, samples)
        if count < MOST_SAMPLES:
            break
        spacing *= 2
    # A second point, just off the edge and far behind it, shows whether the background is there.
    points, size = np.empty((2 * count, 3)), count
    for index in range(count):
        sample = samples[index]
        for axis in range(3):
            points[index, axis] = sample.point[axis]
            points[size, axis] = eye[axis] + 9 * (
                sample.point[axis] + SIDESTEP * sample.outward[axis] - eye[axis]
            )
        size += sample.weight == 1
    is_hidden, kept, size = hidden(wire, eye, points[:size]), 0, count
    for index in range(count):
        samples[kept] = samples[index]
        if samples[kept].weight == 1:
            samples[kept].weight, size = INNER_WEIGHT if is_hidden[size] else 1.0, size + 1
        kept += not is_hidden[index]
    return samples[:kept]


@borrowing
def _sample_edges(wire: Wireframe, eye: Vector, spacing: float, samples: Array) -> int:
    vertices, count, owed = wire.vertices, 0, 0.5
    distance = math.sqrt(inner(eye, eye))
    for number in range(len(wire.edges)):
        edge, bend = wire.edges[number], wire.bends[number]
        start = vector(vertices[edge[0]])
        along, ray = plus(vector(vertices[edge[1]]), start, -1.0), plus(start, eye, -1.0)
        across = outer(along, ray)
        side = inner(across, plus(vector(vertices[edge[2]]), start, -1.0))
        is_outline = (
            edge[3] == OPEN or side * inner(across, plus(vector(vertices[edge[3]]), start, -1.0)) >= 0
        )
        if not is_outline and bend < CREASE:
            continue
        ray = plus(ray, along, 0.5)
        steps = math.sqrt(inner(across, across)) * distance / inner(ray, ray) / spacing
        tangent, outward = unit(along), scaled(unit(across), -math.copysign(1.0 * is_outline, side))
        while owed < steps and count < len(samples):
            sample, point = samples[count], plus(start, along, owed / steps)
            for axis in range(3):
                sample.point[axis], sample.tangent[axis] = point[axis], tangent[axis]
                sample.outward[axis] = outward[axis]
            sample.weight = 1.0 if is_outline else INNER_WEIGHT * min(bend / (math.pi / 3), 1.0)
            sample.edge, count, owed = number, count + 1, owed + 1
        owed -= steps
    return count


@inlined
def _seen_at(axes: tuple[Vector, Vector, Vector], eye: Vector, point: Vector) -> Vector:
    """The place in cells, and the nearness, which varies linearly across a face's image."""
    ray = plus(point, eye, -1.0)
    nearness = 1 / inner(ray, axes[2])
    return inner(ray, axes[0]) * nearness + CELLS / 2, inner(ray, axes[1]) * nearness + CELLS / 2, nearness


@inlined
def _cell(place: float) -> int:
    return int(min(max(place, 0.0), CELLS - 1))


@kernel
def hidden(wire: Wireframe, eye: Vector, points: Array) -> Array:
    """Whether a face lies before each point. Points are sorted into cells, and each face visits its own."""
    forward = unit(scaled(eye, -1.0))
    right = unit(outer(forward, (1.0, 0.0, 0.0) if abs(forward[0]) < 0.6 else (0.0, 1.0, 0.0)))
    zoom = CELLS / 2 * math.sqrt(max(inner(eye, eye) - 1, 0.01))
    axes = scaled(right, zoom), scaled(outer(forward, right), zoom), forward
    corners = np.empty((len(wire.vertices), 3))
    for index in range(len(corners)):
        corners[index, 0], corners[index, 1], corners[index, 2] = _seen_at(
            axes, eye, vector(wire.vertices[index])
        )
    starts, cells = np.zeros(CELLS * CELLS + 2, np.int64), np.empty(len(points), np.int64)
    for index in range(len(points)):
        x, y, _ = _seen_at(axes, eye, vector(points[index]))
        cells[index] = _cell(y) * CELLS + _cell(x)
        starts[cells[index] + 2] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    places = np.empty((3, len(points)))
    for index in range(len(points)):
        slot = cells[index] = starts[cells[index] + 1]
        x, y, nearness = _seen_at(axes, eye, vector(points[index]))
        starts[_cell(y) * CELLS + _cell(x) + 1] += 1
        places[0, slot], places[1, slot], places[2, slot] = x, y, 1 / (1 / nearness - CLEARANCE)
    is_covered, is_hidden = np.zeros(len(points), np.bool_), np.empty(len(points), np.bool_)
    _cover(corners, wire.faces, starts, places, is_covered)
    for index in range(len(points)):
        is_hidden[index] = is_covered[cells[index]]
    return is_hidden


@borrowing
def _cover(corners: Array, faces: Array, starts: Array, places: Array, is_covered: Array) -> None:
    for face in faces:
        a, b, c = vector(corners[face[0]]), vector(corners[face[1]]), vector(corners[face[2]])
        ab, ac = plus(b, a, -1.0), plus(c, a, -1.0)
        area = ab[0] * ac[1] - ab[1] * ac[0]
        if abs(area) < 1e-9:
            continue
        scale = 1 / area
        left, right = _cell(min(a[0], b[0], c[0])), _cell(max(a[0], b[0], c[0]))
        for row in range(_cell(min(a[1], b[1], c[1])), _cell(max(a[1], b[1], c[1])) + 1):
            first, end = np.uint64(starts[row * CELLS + left]), np.uint64(starts[row * CELLS + right + 1])
            for slot in range(first, end):
                x, y = places[0, slot] - a[0], places[1, slot] - a[1]
                to_b, to_c = (x * ac[1] - y * ac[0]) * scale, (y * ab[0] - x * ab[1]) * scale
                is_inside = (to_b >= -1e-9) & (to_c >= -1e-9) & (to_b + to_c <= 1 + 1e-9)
                is_covered[slot] |= is_inside & (a[2] + to_b * ab[2] + to_c * ac[2] > places[2, slot])
