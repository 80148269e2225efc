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
FEWEST_CELLS, MOST_CELLS = 24, 256  # Each way. A cell should be about as large as a face.
CLEARANCE = 2e-3  # A face hides only what lies farther behind it than this.


@kernel
def look(wire: Wireframe, eye: Vector, spacing: float, others: Array) -> tuple[Array, Array]:
    """The visible `SAMPLE`s, which lie about `spacing` apart as the eye sees them at the model's centre.

    Also whether each of the `others` is `hidden`, since a pass over the faces costs more than its points.
    """
    samples = np.empty(MOST_SAMPLES, SAMPLE)
    while True:
        count = _sample_edges(wire, eye, spacing, samples)
        if count < MOST_SAMPLES:
            break
        spacing *= 2
    # A second point, just off the edge and far behind it, shows whether the background is there.
    points, size = np.empty((2 * count + len(others), 3)), count
    for index in range(count):
        sample = samples[index]
        for axis in range(3):
            points[index, axis] = sample.point[axis]
            points[size, axis] = eye[axis] + 9 * (
                sample.point[axis] + SIDESTEP * sample.outward[axis] - eye[axis]
            )
        size += sample.weight == 1
    for index in range(len(others)):
        points[size + index, 0], points[size + index, 1], points[size + index, 2] = vector(others[index])
    is_hidden, kept, size = hidden(wire, eye, points[: size + len(others)]), 0, count
    for index in range(count):
        samples[kept] = samples[index]
        if samples[kept].weight == 1:
            samples[kept].weight, size = INNER_WEIGHT if is_hidden[size] else 1.0, size + 1
        kept += not is_hidden[index]
    return samples[:kept], is_hidden[size:]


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
    """The place, from 0 to 1 across the model, and the nearness, which is linear across a face's image."""
    ray = plus(point, eye, -1.0)
    nearness = 1 / inner(ray, axes[2])
    return inner(ray, axes[0]) * nearness + 0.5, inner(ray, axes[1]) * nearness + 0.5, nearness


@inlined
def _cell(place: float, side: int) -> int:
    return int(min(max(place * side, 0.0), side - 1))


@kernel
def hidden(wire: Wireframe, eye: Vector, points: Array) -> Array:
    """Whether a face lies before each point. Points are sorted into cells, and each face visits its own."""
    forward = unit(scaled(eye, -1.0))
    right = unit(outer(forward, (1.0, 0.0, 0.0) if abs(forward[0]) < 0.6 else (0.0, 1.0, 0.0)))
    zoom = math.sqrt(max(inner(eye, eye) - 1, 0.01)) / 2
    axes = scaled(right, zoom), scaled(outer(forward, right), zoom), forward
    side = min(max(int(math.sqrt(len(wire.faces)) / 2), FEWEST_CELLS), MOST_CELLS)
    corners, corner_cells = np.empty((len(wire.vertices), 3)), np.empty((len(wire.vertices), 2), np.uint8)
    for index in range(len(corners)):
        x, y, nearness = _seen_at(axes, eye, vector(wire.vertices[index]))
        corners[index, 0], corners[index, 1], corners[index, 2] = x, y, nearness
        corner_cells[index, 0], corner_cells[index, 1] = _cell(x, side), _cell(y, side)
    starts, cells = np.zeros(side * side + 2, np.uint32), np.empty(len(points), np.int64)
    for index in range(len(points)):
        x, y, _ = _seen_at(axes, eye, vector(points[index]))
        cells[index] = _cell(y, side) * side + _cell(x, side)
        starts[cells[index] + 2] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    places, slots = np.empty((3, len(points))), np.empty(len(points), np.int64)
    for index in range(len(points)):
        slot = slots[index] = starts[cells[index] + 1]
        starts[cells[index] + 1] += 1
        x, y, nearness = _seen_at(axes, eye, vector(points[index]))
        places[0, slot], places[1, slot], places[2, slot] = x, y, 1 / (1 / nearness - CLEARANCE)
    is_covered, is_hidden = np.zeros(len(points), np.bool_), np.empty(len(points), np.bool_)
    _cover(wire.faces, corners, corner_cells, side, starts, places, is_covered)
    for index in range(len(points)):
        is_hidden[index] = is_covered[slots[index]]
    return is_hidden


@borrowing
def _cover(
    faces: Array, corners: Array, cells: Array, side: int, starts: Array, places: Array, is_covered: Array
) -> None:
    for face in faces:
        one, two, three = np.uint32(face[0]), np.uint32(face[1]), np.uint32(face[2])
        xs, ys = (
            (cells[one, 0], cells[two, 0], cells[three, 0]),
            (cells[one, 1], cells[two, 1], cells[three, 1]),
        )
        for row in range(min(ys), max(ys) + 1):
            first, end = starts[np.uint32(row * side + min(xs))], starts[np.uint32(row * side + max(xs) + 1)]
            if first == end:
                continue
            a = vector(corners[one])
            ab, ac = plus(vector(corners[two]), a, -1.0), plus(vector(corners[three]), a, -1.0)
            area = ab[0] * ac[1] - ab[1] * ac[0]
            if abs(area) < 1e-12:
                break
            scale = 1 / area
            for slot in range(np.uint64(first), np.uint64(end)):
                x, y = places[0, slot] - a[0], places[1, slot] - a[1]
                to_b, to_c = (x * ac[1] - y * ac[0]) * scale, (y * ab[0] - x * ab[1]) * scale
                is_inside = (to_b >= -1e-9) & (to_c >= -1e-9) & (to_b + to_c <= 1 + 1e-9)
                is_covered[slot] |= is_inside & (a[2] + to_b * ab[2] + to_c * ac[2] > places[2, slot])
