"""Boxes on a plain, with cast shadows, by casting rays: independent of how shadows are inferred."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.measure import points_in_poly


class Block(NamedTuple):
    """`centre` and `half` are complex numbers on the ground; `turn` has length 1."""

    centre: complex
    half: complex
    turn: complex
    height: float
    albedo: float


class Setting(NamedTuple):
    """Shadows fall along `ray`. The orthographic camera leans `tilt` radians from straight down."""

    ray: complex
    elevation: float
    tilt: float = 0.0

    def project(self, place, height):
        return place.real + 1j * (place.imag * np.cos(self.tilt) - height * np.sin(self.tilt))

    def shadow_step(self, height):
        """In the image, from a point at this height to its shadow on the ground."""
        return self.project(self.ray * height / np.tan(self.elevation), 0) - self.project(0j, height)


def _enter(block, places, heights, step, rise):
    """How far along each ray it enters the block (infinity if never), and the axis of that face."""
    local, way = (places - block.centre) / block.turn, step / block.turn
    slabs = [
        (local.real, way.real, -block.half.real, block.half.real),
        (local.imag, way.imag, -block.half.imag, block.half.imag),
        (heights, rise, 0, block.height),
    ]
    crossings = np.array(
        [[(low - at) / (pace or 1e-12), (high - at) / (pace or 1e-12)] for at, pace, low, high in slabs]
    )
    enters, leaves = crossings.min(axis=1), crossings.max(axis=1).min(axis=0)
    return np.where(leaves > np.maximum(enters.max(axis=0), 1e-2), enters.max(axis=0), np.inf), enters.argmax(
        axis=0
    )


def render(blocks, setting, shape, ground=0.55, noise=2.0, seed=0, fine=2):
    """`ground` is an albedo, or a function that gives it for places."""
    y, x = (np.indices(np.multiply(shape, fine)) + 0.5) / fine - 0.5
    top, step, rise = 1000.0, -1j * np.sin(setting.tilt), -np.cos(setting.tilt)
    origins = x + 1j * (y + top * np.sin(setting.tilt)) / np.cos(setting.tilt)
    sun, sun_rise = -setting.ray * np.cos(setting.elevation), np.sin(setting.elevation)
    depth, facing = np.full(x.shape, top / -rise), np.full(x.shape, sun_rise)
    albedo = np.zeros(x.shape) + (ground(origins + depth * step) if callable(ground) else ground)

    def near(block):
        reach = abs(block.half) + block.height * (1 + 1 / np.tan(setting.elevation)) + 2
        offset = x + 1j * y - setting.project(block.centre, 0)
        return np.nonzero(np.maximum(abs(offset.real), abs(offset.imag)) < reach)

    windows = list(map(near, blocks))
    for block, window in zip(blocks, windows, strict=True):
        distance, axis = _enter(block, origins[window], np.full(len(window[0]), top), step, rise)
        way, light, is_hit = step / block.turn, sun / block.turn, distance < depth[window]
        hit = tuple(index[is_hit] for index in window)
        faces = np.array([-np.sign(way.real) * light.real, -np.sign(way.imag) * light.imag, sun_rise])
        depth[hit], facing[hit], albedo[hit] = distance[is_hit], faces[axis[is_hit]], block.albedo
    places, heights = origins + depth * step, top + depth * rise
    for block, window in zip(blocks, windows, strict=True):
        facing[window] *= np.isinf(_enter(block, places[window], heights[window], sun, sun_rise)[0])
    grey = 255 * albedo * (0.3 + 0.7 * np.clip(facing / sun_rise, 0, 1.2))
    grey = ndimage.gaussian_filter(grey.reshape(shape[0], fine, shape[1], fine).mean(axis=(1, 3)), 0.7)
    return (grey + np.random.default_rng(seed).normal(0, noise, shape)).clip(0, 255).round().astype(np.uint8)


def random_scene(seed, tilt=0.0, rows=2, columns=3, pitch=200):
    """Blocks of any turn and shade, one in each square of a grid, under a light from anywhere."""
    random = np.random.default_rng(seed)
    setting = Setting(np.exp(2j * np.pi * random.random()), np.radians(random.uniform(35, 60)), tilt)
    blocks = []
    for row, column in np.ndindex(rows, columns):
        place = (
            pitch * complex(column + 0.5, row + 0.6) + complex(*random.uniform(-15, 15, 2)) - 15 * setting.ray
        )
        albedo = random.uniform(0.68, 0.95) if random.random() < 0.7 else random.uniform(0.3, 0.43)
        half, turn = complex(*random.uniform(16, 42, 2)), np.exp(2j * np.pi * random.random())
        blocks.append(Block(place, half, turn, random.uniform(14, 48), albedo))
    shape = int((rows + 0.2) * pitch * np.cos(tilt)), columns * pitch
    return blocks, setting, render(blocks, setting, shape, seed=seed)


def measured_heights(surfaces, blocks, setting):
    """For each block the height of the least surface that covers the middle of its top, or NaN, and whether
    that surface has the top's area within a tenth; and the number of other surfaces.

    In a leaning view, heights are known in proportion only, so the known geometry sets their unit.
    """
    tables = [table for _, table in surfaces.to_dataframe().groupby("surface")]
    outlines = [table[["x", "y"]].to_numpy() for table in tables]
    areas = [abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 for x, y in map(np.transpose, outlines)]
    heights, is_outlined, used = np.full(len(blocks), np.nan), np.zeros(len(blocks), bool), set()
    for number, block in enumerate(blocks):
        middle = setting.project(block.centre, block.height)
        covering = [
            each
            for each, outline in enumerate(outlines)
            if points_in_poly([(middle.real, middle.imag)], outline)[0]
        ]
        if covering:
            used.add(least := min(covering, key=areas.__getitem__))
            heights[number] = tables[least].height.iloc[0] / abs(setting.shadow_step(1.0))
            is_outlined[number] = (
                abs(areas[least] / (4 * block.half.real * block.half.imag * np.cos(setting.tilt)) - 1) < 0.1
            )
    return heights, is_outlined, len(tables) - len(used)
