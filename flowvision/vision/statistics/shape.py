"""Measures of an object's shape, taken from its runs."""

from __future__ import annotations

import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, kernel
from flowvision.vision.statistics.names import MEASURES

STEPS_DOWN_A_SIDE = 10


@kernel
def moments(runs: Array) -> tuple[float, float, float, float, float, float]:
    """The area, the centroid from the first pixel, and the central second moments per pixel."""
    area = x = y = xx = xy = yy = 0.0
    for run in runs:
        count, dx, dy = run.right - run.left, (run.left + run.right - 1) / 2 - runs[0].left, run.y - runs[0].y
        area, x, y = area + count, x + count * dx, y + count * dy
        xx, xy, yy = (
            xx + count * (dx * dx + (count * count - 1) / 12),
            xy + count * dx * dy,
            yy + count * dy * dy,
        )
    x, y = x / area, y / area
    return area, x, y, xx / area - x * x, xy / area - x * y, yy / area - y * y


@borrowing
def _perimeter_and_euler_number(runs: Array, area: float) -> tuple[float, int]:
    """Crofton's formula counts where lines in four directions enter the object."""
    upright = slanted = touching = above = 0
    for index in range(len(runs)):
        run = runs[index]
        while runs[above].y < run.y - 1 or (runs[above].y < run.y and runs[above].right < run.left):
            above += 1
        other = above
        while runs[other].y < run.y and runs[other].left <= run.right:
            left, right = runs[other].left, runs[other].right
            upright += max(min(right, run.right) - max(left, run.left), 0)
            for shift in (-1, 1):
                slanted += max(min(right + shift, run.right) - max(left + shift, run.left), 0)
            touching, other = touching + 1, other + 1
    entries = len(runs) + area - upright + (2 * area - slanted) / math.sqrt(2)
    return entries * math.pi / 4, len(runs) - touching


@borrowing
def _area_within_side(side: Array, corners: Array) -> float:
    """The integral down the rows of the convex hull's side. `side` is negative on the left."""
    count = 0
    for y in range(len(side) + 1):
        x = max(side[max(y - 1, 0)], side[min(y, len(side) - 1)])
        if x == -math.inf:
            continue
        while count > 1:
            x0, y0, x1, y1 = (
                corners[count - 2, 0],
                corners[count - 2, 1],
                corners[count - 1, 0],
                corners[count - 1, 1],
            )
            if (x1 - x0) * (y - y0) > (x - x0) * (y1 - y0):
                break
            count -= 1
        corners[count, 0], corners[count, 1] = x, y
        count += 1
    area = 0.0
    for at in range(1, count):
        area += (corners[at, 0] + corners[at - 1, 0]) * (corners[at, 1] - corners[at - 1, 1]) / 2
    return area


@borrowing
def _straightness(side: Array) -> float:
    """The height over the length of a side (Deguchi 2.1), in steps too long to feel the pixels' stairs.

    The first and last step are left out: they run along the top and bottom.
    """
    first = last = -1
    length = 0.0
    for step in range(1, STEPS_DOWN_A_SIDE):
        y = int(step * (len(side) - 1) / STEPS_DOWN_A_SIDE + 0.5)
        if side[y] > -math.inf:
            length += math.sqrt((side[y] - side[last]) ** 2 + (y - last) ** 2) if last >= 0 else 0.0
            first, last = first if first >= 0 else y, y
    return (last - first) / length if length else 1.0


@borrowing
def _top_bottom_ratio(lefts: Array, rights: Array) -> float:
    """The greatest width in the lower two fifths over that in the upper (Deguchi 2.3)."""
    top = bottom = 1.0
    for y in range((2 * len(lefts) + 4) // 5):
        top, bottom = max(top, lefts[y] + rights[y]), max(bottom, lefts[-1 - y] + rights[-1 - y])
    return bottom / top


@borrowing
def _lobes(runs: Array, x: float, y: float, lobes: Array) -> None:
    """How much of the moment of inertia repeats 3, 4, 5 and 6 times around the centroid."""
    inertia, third, fourth, fifth, sixth = 1e-9, 0j, 0j, 0j, 0j
    for run in runs:
        for column in range(run.left, run.right):
            dx, dy = column - runs[0].left - x, run.y - runs[0].y - y
            squared = dx * dx + dy * dy
            reciprocal = 1 / math.sqrt(squared + 1e-9)
            turn = complex(dx * reciprocal, dy * reciprocal)
            thrice = complex(dx, dy) * complex(dx, dy) * turn
            inertia, third, fourth = inertia + squared, third + thrice, fourth + thrice * turn
            fifth, sixth = fifth + thrice * turn * turn, sixth + thrice * turn * turn * turn
    lobes[0], lobes[1] = abs(third) / inertia, abs(fourth) / inertia
    lobes[2], lobes[3] = abs(fifth) / inertia, abs(sixth) / inertia


@kernel
def measure_shapes(objects: Array, all_runs: Array) -> Array:
    """A row of `MEASURES` for each object."""
    measures = np.empty((len(objects), len(MEASURES)))
    for index in range(len(objects)):
        one, row = objects[index], measures[index]
        runs, height, width = (
            all_runs[one.start : one.start + one.count],
            one.bottom - one.top,
            one.right - one.left,
        )
        area, x, y, xx, xy, yy = moments(runs)
        perimeter, euler_number = _perimeter_and_euler_number(runs, area)
        lefts, rights, corners = np.empty(height), np.empty(height), np.empty((height + 1, 2))
        for line in range(height):
            lefts[line] = rights[line] = -math.inf
        for run in runs:
            lefts[run.y - one.top] = max(lefts[run.y - one.top], float(one.left - run.left))
            rights[run.y - one.top] = run.right - one.left
        hull = _area_within_side(lefts, corners) + _area_within_side(rights, corners)
        mean, difference = (xx + yy) / 2, math.sqrt((xx - yy) ** 2 / 4 + xy * xy)
        row[0], row[1] = area, perimeter
        row[2], row[3] = 4 * math.sqrt(mean + difference), 4 * math.sqrt(max(mean - difference, 0.0))
        mean += 1 / 12  # A pixel's own moment gives a thin line a width.
        row[4], row[5] = 4 * math.pi * area / perimeter**2, area / hull
        row[6], row[7] = (
            math.sqrt((mean - difference) / (mean + difference)),
            math.log(4 * math.pi * mean / area),
        )
        row[8] = euler_number
        _lobes(runs, x, y, row[9:13])
        row[13], row[14] = width / (width + height), area / width / height
        row[15], row[16] = _straightness(lefts), _top_bottom_ratio(lefts, rights)
    return measures
