"""Small pictures of known classes."""

import numpy as np

SIDES = {"triangle": 3, "square": 4, "disc": 40}


def polygon(sides, radius, turn=0.0, size=32):
    y, x = np.mgrid[:size, :size] - (size - 1) / 2
    sector = 2 * np.pi / sides
    reach = np.hypot(x, y) * np.cos((np.arctan2(y, x) + turn) % sector - sector / 2) / np.cos(sector / 2)
    return (np.clip(radius - reach + 0.5, 0, 1) * 200 + 20).astype(np.uint8)


def training_set(count=6, seed=0):
    random = np.random.default_rng(seed)
    return {
        name: [polygon(sides, random.uniform(8, 14), random.uniform(0, 7)) for _ in range(count)]
        for name, sides in SIDES.items()
    }


def sheet(count=4, seed=1):
    """A row of each class, and the names of the rows."""
    shapes = training_set(count, seed)
    return np.block(list(shapes.values())), np.array(list(shapes))
