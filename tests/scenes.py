"""Pictures whose geometry is known, and ways to compare results."""

import numpy as np
from PIL import Image
from scipy import ndimage

import flowvision as fv
from datasets.make_demo import bracket, coverage, gear, spanner, washer
from flowvision.testing import assert_same as assert_same

PARTS = {part.__name__: part for part in (bracket, gear, spanner, washer)}


def nut(z):
    return (np.max([(z * np.exp(1j * np.pi * k / 3)).real for k in range(6)], axis=0) < 59) & (abs(z) > 24)


def seen_through(part, matrix):
    """A part under a 3 x 3 matrix."""
    inverse = np.linalg.inv(matrix)

    def warped(z):
        x, y, w = (row[0] * z.real + row[1] * z.imag + row[2] for row in inverse)
        return part((x + 1j * y) / w) & (w > 0)

    return warped


def random_part(seed):
    """Three bars and a disc, overlapping."""
    random = np.random.default_rng([seed, 5])
    centres = random.uniform(-22, 22, (4, 2)) @ [1, 1j]
    turns, sides = np.exp(1j * random.uniform(0, 7, 3)), random.uniform([25, 8], [45, 18], (3, 2))

    def part(z):
        inside = abs(z - centres[3]) < 24
        for centre, turn, (length, width) in zip(centres, turns, sides, strict=False):
            own = (z - centre) * turn
            inside |= (abs(own.real) < length) & (abs(own.imag) < width)
        return inside

    return part


def detections(scene, models, settings=None, **given):
    found = fv.load("find2d").run(settings, images=scene, models=models, **given)["detections"]
    return list(found.to_dataframe().sort_values("x").itertuples())


def template(part):
    return (255 * coverage(part, (161, 161), 80, 80)).round().astype(np.uint8)


def photograph(shape, placed, ground=70, noise=2.0, seed=0):
    """Parts as (part, x, y, angle, scale, grey), later ones on top, with blur and noise."""
    scene = np.full(shape, 0.0) + ground
    for part, *pose, grey in placed:
        scene += (grey - scene) * coverage(part, shape, *pose)
    scene = ndimage.gaussian_filter(scene, 0.8) + np.random.default_rng(seed).normal(0, noise, shape)
    return scene.clip(0, 255).round().astype(np.uint8)


def blobs(shape, seed=0, sigma=3.0):
    smooth = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)
    return (128 + 45 * smooth / (smooth.std() or 1)).clip(0, 255).astype(np.uint8)


def spiral(side=120, pitch=12):
    """One arm that passes through every tile."""
    y, x = np.mgrid[:side, :side] - side / 2 + 0.3
    phase = np.hypot(x, y) / pitch * 2 * np.pi - np.arctan2(y, x)
    return (128 + 100 * np.tanh(3 * np.sin(phase))).astype(np.uint8)


def fading_edge(width=200):
    """A weak horizontal edge that is strong only at its left end."""
    image = np.full((40, width), 100.0)
    image[20:] += 11 + 30 * np.exp(-np.arange(width) / 6)
    return image.round().astype(np.uint8)


def save(path, pixels, **options):
    Image.fromarray(pixels).save(path, **options)
    return str(path)


def computed(result):
    """The pieces that each node computed, leaving out those that computed none."""
    return {node.name: node.computed for node in result.nodes if node.computed}
