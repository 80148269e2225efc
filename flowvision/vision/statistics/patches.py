"""Descriptors of an object on a grid of fixed size: its outline's directions, and its grey values."""

from __future__ import annotations

import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, kernel
from flowvision.vision.statistics.names import DIRECTIONS, INTENSITY, PATCH_SIDE, ZONES
from flowvision.vision.statistics.shape import moments

GRID = 24
DEVIATIONS = 4.6  # Across the grid. A bar is 3.5 long.

_ZONE_CENTRES = (np.arange(ZONES) + 0.5) * GRID / ZONES
ZONE_WEIGHTS = np.exp(-(((np.arange(GRID)[:, None] + 0.5 - _ZONE_CENTRES) / (0.45 * GRID / ZONES)) ** 2) / 2)


@borrowing
def _cover(runs: Array, canvas: Array) -> None:
    """The share of each cell that the object covers, when centred, righted and scaled by its moments."""
    _, x, y, xx, xy, yy = moments(runs)
    xx, yy = xx + 1 / 12, yy + 1 / 12
    slant = min(max(xy / yy, -1.0), 1.0)
    wide, tall = math.sqrt(xx - 2 * slant * xy + slant * slant * yy), math.sqrt(yy)
    # A narrow object is widened only part of the way, so that a stroke does not become a block.
    longer, middle = max(wide, tall), len(canvas) / 2
    scale_x = GRID / DEVIATIONS / (wide**0.75 * longer**0.25)
    scale_y = GRID / DEVIATIONS / (tall**0.75 * longer**0.25)
    for run in runs:
        dy = run.y - runs[0].y - y
        top, left = (
            middle + (dy - 0.5) * scale_y,
            middle + (run.left - runs[0].left - x - 0.5 - slant * dy) * scale_x,
        )
        bottom, right = top + scale_y, left + (run.right - run.left) * scale_x
        for row in range(max(int(top), 0), min(int(bottom + 1), len(canvas))):
            height = min(bottom, row + 1.0) - max(top, float(row))
            for column in range(max(int(left), 0), min(int(right + 1), len(canvas))):
                canvas[row, column] += height * (min(right, column + 1.0) - max(left, float(column)))


@borrowing
def _add_directions(canvas: Array, y: int, zones: Array) -> None:
    """One row's gradients, each parted between the nearest axis and the nearest diagonal."""
    above, level, below = canvas[y], canvas[y + 1], canvas[y + 2]
    for x in range(GRID):
        falling, rising = below[x + 2] - above[x], above[x + 2] - below[x]
        dx, dy = (
            falling + rising + 2 * (level[x + 2] - level[x]),
            falling - rising + 2 * (below[x + 1] - above[x + 1]),
        )
        if dx or dy:
            axis = int(dx < 0) if abs(dx) > abs(dy) else 2 + int(dy < 0)
            diagonal = 4 + int(dx < 0) + 2 * int(dy < 0)
            for zone in range(ZONES):
                zones[axis * ZONES + zone] += ZONE_WEIGHTS[x, zone] * abs(abs(dx) - abs(dy))
                zones[diagonal * ZONES + zone] += ZONE_WEIGHTS[x, zone] * min(abs(dx), abs(dy)) * math.sqrt(2)


@kernel
def describe_outlines(objects: Array, runs: Array) -> Array:
    """How much outline faces each way in each zone, as a unit vector of square roots."""
    descriptors = np.zeros((len(objects), ZONES * ZONES * DIRECTIONS))
    for index in range(len(objects)):
        canvas, descriptor, total = np.zeros((GRID + 2, GRID + 2)), descriptors[index], 1e-9
        rows = np.zeros((GRID, DIRECTIONS * ZONES))
        _cover(runs[objects[index].start : objects[index].start + objects[index].count], canvas)
        for y in range(GRID):
            _add_directions(canvas, y, rows[y])
            for zone in range(ZONES):
                band, row, weight = descriptor[zone * DIRECTIONS * ZONES :], rows[y], ZONE_WEIGHTS[y, zone]
                for at in range(DIRECTIONS * ZONES):
                    band[at] += weight * row[at]
        for amount in descriptor:
            total += amount
        for at in range(len(descriptor)):
            descriptor[at] = math.sqrt(descriptor[at] / total)
    return descriptors


@kernel
def describe_patches(objects: Array, grey: Array, left: int, top: int) -> Array:
    """Each object's box averaged to `PATCH_SIDE` squared, with a mean of 0 and a length of 1."""
    patches = np.zeros((len(objects), PATCH_SIDE**2))
    for index in range(len(objects)):
        one, patch, total, squares = objects[index], patches[index], 0.0, 0.0
        width, height, first = one.right - one.left, one.bottom - one.top, grey[one.ay - top, one.ax - left]
        for cell in range(len(patch)):
            # In units that make both the pixels' and the cells' sides whole.
            x0, y0, covered = cell % PATCH_SIDE * width, cell // PATCH_SIDE * height, 0
            for y in range(y0 // PATCH_SIDE, (y0 + height - 1) // PATCH_SIDE + 1):
                tall = min(y0 + height, (y + 1) * PATCH_SIDE) - max(y0, y * PATCH_SIDE)
                for x in range(x0 // PATCH_SIDE, (x0 + width - 1) // PATCH_SIDE + 1):
                    value = grey[one.top - top + y, one.left - left + x]
                    if value == value:
                        share = tall * (min(x0 + width, (x + 1) * PATCH_SIDE) - max(x0, x * PATCH_SIDE))
                        patch[cell] += share * float(value - first)
                        covered += share
            patch[cell] /= max(covered, 1)
            total += patch[cell]
        for cell in range(len(patch)):
            patch[cell] -= total / len(patch)
            squares += patch[cell] ** 2
        for cell in range(len(patch) if squares else 0):
            patch[cell] /= math.sqrt(squares)
    return patches


@kernel
def measure_intensities(objects: Array, runs: Array, grey: Array, left: int, top: int) -> Array:
    """A row of `INTENSITY` for each object. Roughness is the mean step to the next pixel of its box."""
    measures = np.empty((len(objects), len(INTENSITY)))
    for index in range(len(objects)):
        one, row = objects[index], measures[index]
        first = least = most = float(grey[one.ay - top, one.ax - left])
        total = squares = across = down = 0.0
        for run in runs[one.start : one.start + one.count]:
            line, below = grey[run.y - top], grey[min(run.y + 1, one.bottom - 1) - top]
            for x in range(run.left - left, run.right - left):
                value, beside = float(line[x]), line[min(x + 1, one.right - left - 1)]
                total, squares = total + (value - first), squares + (value - first) ** 2
                least, most = min(least, value), max(most, value)
                across += abs(beside - value) if beside == beside else 0.0
                down += abs(below[x] - value) if below[x] == below[x] else 0.0
        row[0], row[1], row[2] = first + total / one.area, least, most
        row[3] = math.sqrt(max(squares / one.area - (total / one.area) ** 2, 0.0))
        row[4], row[5] = across / one.area, down / one.area
    return measures
