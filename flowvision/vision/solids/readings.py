"""Reading the image's edge points across a model's predicted edges, and fitting the pose to them."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.curves.edges import find_edge_points, position, squared_contrast
from flowvision.vision.maths.jit import borrowing, inlined, kernel, trailing_zeros
from flowvision.vision.maths.lens import distortion_slopes, pixel_of
from flowvision.vision.maths.solver import add_equation, cross, dot, length, robust_weight
from flowvision.vision.maths.viewpoint import vector
from flowvision.vision.pixels.pyramid import Level
from flowvision.vision.solids.poses import advance, match_terms, seen
from flowvision.vision.solids.sight import INNER_WEIGHT

SIGMA = 0.8
FAINTEST, CLEAR = 0.011, 0.03  # Contrasts: an edge counts from the first, and fully from the second.
WIDEST_SINE = math.sin(math.radians(28))
BLIND = 6  # Pixels. Edge points so near a window's border depend on the window.
CROWDED = 2.4  # Pixels between parallel edges that blur into one.
# A predicted point, in a level's pixels, and the nearest edge point along its normal: its `offset`, and its
# `quality`, which is 0 if there is none. An offset moves the place `scale` times as far along `pull`.
# `company` counts the predicted edges that crowd it.
READING = np.dtype(
    [(name, "c16") for name in ("pixel", "normal", "pull")]
    + [(name, "f8") for name in ("scale", "offset", "quality", "contrast", "company")]
    + [("is_seen", "i8")]
)


class Scene(NamedTuple):
    """One level of the image. `numbers` holds 1 more than each pixel's place in `points`, and -1 if invalid.

    `lens` projects into this level. Nothing is read outside `box`.
    """

    numbers: Array
    points: Array
    left: int
    top: int
    lens: Array
    box: tuple[int, int, int, int]


def scene_of(level: Level, number: int, lens: Array) -> Scene:
    points, numbers = find_edge_points(level, SIGMA, FAINTEST), np.zeros(level.grey.shape, np.int32)
    numbers[points["ay"] - level.top, points["ax"] - level.left] = np.arange(1, len(points) + 1)
    if level.grey.dtype.kind == "f":
        numbers[np.isnan(level.grey)] = -1
    lens = lens.copy()
    lens[:2] /= 2**number
    lens[2:4] = (lens[2:4] + 0.5) / 2**number - 0.5
    return Scene(numbers, points, level.left, level.top, lens, (0, 0, 0, 0))


@kernel
def confined(scene: Scene, level: int, row: Any) -> Scene:
    """What a pose reads must not depend on the other poses that share its window."""
    height, width = scene.numbers.shape
    left, top = max(row.left >> level, scene.left), max(row.top >> level, scene.top)
    right, bottom = min(row.right >> level, scene.left + width), min(row.bottom >> level, scene.top + height)
    return Scene(scene.numbers, scene.points, scene.left, scene.top, scene.lens, (left, top, right, bottom))


@inlined
def times(way: complex, factor: float) -> complex:
    """Numba's own product would first make the factor complex."""
    return complex(way.real * factor, way.imag * factor)


@borrowing
def predict(scene: Scene, samples: Array, pose: Array, readings: Array) -> None:
    (left, top, right, bottom), lens, is_distorted = scene.box, scene.lens, False
    for index in range(4, len(lens)):
        is_distorted |= lens[index] != 0
    for index in range(len(samples)):
        sample, reading = samples[index], readings[index]
        place, way = seen(pose, vector(sample.point), vector(sample.tangent))
        way, (first, second) = times(way, 1 / (length(way) + 1e-20)), (1 + 0j, 0j)
        if is_distorted:
            first, second = distortion_slopes(lens, place)
            pixel = pixel_of(lens, place)
        else:
            pixel = complex(lens[0] * place.real + lens[2], lens[1] * place.imag + lens[3])
        onwards = first * way + second * way.conjugate()
        onwards = complex(-lens[1] * onwards.imag, lens[0] * onwards.real)
        stretch, area = length(onwards) + 1e-30, lens[0] * lens[1] * (dot(first, first) - dot(second, second))
        reading.pixel, reading.normal = pixel, times(onwards, 1 / stretch)
        reading.pull, reading.scale = complex(-way.imag, way.real), stretch / area
        reading.is_seen = left + 1 <= pixel.real < right - 2 and top + 1 <= pixel.imag < bottom - 2
        if reading.is_seen:
            reading.is_seen = (
                scene.numbers[int(pixel.imag + 0.5) - scene.top, int(pixel.real + 0.5) - scene.left] >= 0
            )


@inlined
def _number_at(scene: Scene, start: complex, step: complex, count: int) -> int:
    """The edge point so many steps on, or beside them: a diagonal step would slip through a diagonal edge."""
    left, top, right, bottom = scene.box
    x, last_x = int(start.real + count * step.real), int(start.real + (count - 1) * step.real)
    y, last_y = int(start.imag + count * step.imag), int(start.imag + (count - 1) * step.imag)
    column = np.uint64(min(max(x, left), right - 1) - scene.left)
    number = scene.numbers[np.uint64(min(max(y, top), bottom - 1) - scene.top), column]
    beside = scene.numbers[np.uint64(min(max(last_y, top), bottom - 1) - scene.top), column]
    return int(number + beside * ((number == 0) & (x != last_x) & (count > 0)))


@inlined
def nearest_edge(scene: Scene, pixel: complex, normal: complex, reach: float) -> tuple[float, float, float]:
    """The offset along `normal` of the best edge point within `reach`, its quality and its contrast."""
    left, top, right, bottom = scene.box
    if not (left <= pixel.real < right and top <= pixel.imag < bottom):
        return 0.0, 0.0, 0.0
    longer = max(abs(normal.real), abs(normal.imag), 1e-9)
    step, steps = times(normal, 1 / longer), min(int(reach * longer + 1.0), 31)
    # The hits are first marked without a branch, since no processor could guess where they lie.
    start, hits = pixel + complex(0.5, 0.5) - times(step, float(steps)), np.uint64(0)
    for count in range(2 * steps + 1):
        hits |= np.uint64(_number_at(scene, start, step, count) > 0) << np.uint64(count)
    best, offset, quality, contrast = 0.0, 0.0, 0.0, 0.0
    while hits:
        point = scene.points[np.uint64(_number_at(scene, start, step, trailing_zeros(hits)) - 1)]
        hits &= hits - np.uint64(1)
        gradient, squared = complex(point.gx, point.gy), squared_contrast(point)
        distance, strength = dot(position(point) - pixel, normal), math.sqrt(squared)
        askew = cross(normal, gradient) ** 2 / (squared * WIDEST_SINE**2)
        good = max(1 - askew**2, 0.0) * min(0.4 + (strength - FAINTEST) * (0.6 / (CLEAR - FAINTEST)), 1.0)
        appeal = good * (1 - (distance / reach) ** 2) * (0.6 + min(strength, 0.1) * 4)
        if appeal > best:
            best, offset, quality, contrast = appeal, distance, good, dot(gradient, normal)
    return offset, quality, contrast


@borrowing
def read(scene: Scene, samples: Array, pose: Array, reach: float, readings: Array) -> None:
    predict(scene, samples, pose, readings)
    for reading in readings[: len(samples)]:
        reading.offset = reading.quality = reading.contrast = 0.0
        if reading.is_seen:
            reading.offset, reading.quality, reading.contrast = nearest_edge(
                scene, reading.pixel, reading.normal, reach
            )


@kernel
def count_company(readings: Array, spacing: float) -> None:
    """How many other predicted edges run within `CROWDED` of each."""
    columns = np.empty((4, len(readings)), np.float32)
    for index in range(len(readings)):
        pixel, normal = readings[index].pixel - readings[0].pixel, readings[index].normal
        columns[0, index], columns[1, index], columns[2, index], columns[3, index] = (
            pixel.real,
            pixel.imag,
            normal.real,
            normal.imag,
        )
    xs, ys, nxs, nys, half = columns[0], columns[1], columns[2], columns[3], np.float32(0.49 * spacing)
    for index in range(len(readings)):
        x, y, nx, ny, count = xs[index], ys[index], nxs[index], nys[index], np.int32(0)
        for other in range(len(xs)):
            dx, dy = xs[other] - x, ys[other] - y
            is_near = (abs(dx * nx + dy * ny) < np.float32(CROWDED)) & (abs(dx * ny - dy * nx) < half)
            count += np.int32(is_near & (abs(nx * nxs[other] + ny * nys[other]) > np.float32(0.9)))
        readings[index].company = max(count - 1, 0)


@inlined
def say_of(reading: Any, limit: float) -> float:
    """A reading's weight in a fit. Crowded edges shift each other, and faint ones are noisy."""
    clearness = min(abs(reading.contrast) / 0.08, 1.0)
    return robust_weight(reading.offset, limit) * reading.quality * clearness / (1 + 6 * reading.company)  # type: ignore[no-any-return]


@borrowing
def gather_equations(samples: Array, readings: Array, pose: Array, limit: float, equations: Array) -> None:
    for index in range(len(samples)):
        reading = readings[index]
        if reading.quality:
            # A blunt or rounded edge shows where the light puts it.
            sharpness = min(samples[index].weight / INNER_WEIGHT, 1.0) ** 4
            point, say = vector(samples[index].point), sharpness * say_of(reading, limit)
            add_equation(
                equations, match_terms(pose, point, reading.pull, reading.offset * reading.scale), say
            )


@borrowing
def fit(
    scene: Scene,
    samples: Array,
    pose: Array,
    limits: tuple[float, float, float],
    readings: Array,
    equations: Array,
) -> bool:
    """Three Newton steps, each on the edges within its limit. False if the pose has left the view."""
    for limit in limits:
        read(scene, samples, pose, limit, readings)
        gather_equations(samples, readings, pose, limit, equations)
        if not advance(pose, equations, 0.01):
            return False
    return True
