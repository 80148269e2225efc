"""Draws the demo's pictures: python datasets/make_demo.py

The parts are drawn here. They lie on scikit-image's `gravel` photograph, which is CC0, from CC0 Textures.
"""

import json
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import data

FOLDER = Path(__file__).parent / "demo"
SIDE = 161


def gear(z):
    teeth = 62 + 8 * np.clip(2.5 * np.cos(9 * np.angle(z)), -1, 1)
    return (abs(z) < teeth) & (abs(z) > 24)


def spanner(z):
    head, jaw = abs(z - 45) < 29, (z.real > 40) & (abs(z.imag) < 12)
    handle, eye = (abs(z.real + 10) < 45) & (abs(z.imag) < 11), abs(z + 55) < 19
    return (head | handle | eye) & ~jaw & (abs(z + 55) > 9)


def bracket(z):
    plate = (abs(z.real) < 62) & (abs(z.imag) < 52) & ~((z.real > -18) & (z.imag < 10))
    return plate & (abs(z - (-40 - 30j)) > 10) & (abs(z - (38 + 31j)) > 10) & (z.imag - z.real < 92)


def washer(z):
    return (abs(z) < 62) & (abs(z) > 24)


# Part, x, y, angle, scale, grey. The washers are no model: they hide and resemble the others.
PLACED = [
    (gear, 130, 130, 12, 1.15, 225),
    (spanner, 370, 110, -25, 1.25, 215),
    (bracket, 640, 140, 140, 1.0, 25),
    (gear, 400, 330, -7, 0.8, 20),
    (spanner, 140, 400, 70, 1.0, 30),
    (bracket, 600, 440, 20, 1.2, 230),
    (washer, 665, 385, 0, 0.8, 150),
    (spanner, 365, 410, 170, 1.1, 235),
    (washer, 250, 270, 0, 0.7, 220),
]


def coverage(part, shape, x, y, angle=0, scale=1.0):
    rows, columns = (np.mgrid[: 4 * shape[0], : 4 * shape[1]] - 1.5) / 4
    inside = part((columns - x + 1j * (rows - y)) * np.exp(1j * np.radians(angle)) / scale)
    return inside.reshape(shape[0], 4, shape[1], 4).mean(axis=(1, 3))


def main():
    (FOLDER / "models").mkdir(parents=True, exist_ok=True)
    for part in (gear, spanner, bracket):
        template = 255 * coverage(part, (SIDE, SIDE), SIDE // 2, SIDE // 2)
        Image.fromarray(template.round().astype(np.uint8)).save(FOLDER / f"models/{part.__name__}.png")
    scene = np.array(Image.fromarray(data.gravel()).resize((800, 800)), float)[:600] * 0.5 + 60
    for part, *pose, grey in PLACED:
        scene += (grey - scene) * coverage(part, scene.shape, *pose)
    scene = ndimage.gaussian_filter(scene, 0.8) * np.linspace(1.05, 0.7, 800)
    scene += np.random.default_rng(0).normal(0, 2, scene.shape)
    Image.fromarray(scene.clip(0, 255).astype(np.uint8)).save(FOLDER / "scene.jpg", quality=85)
    truth = [[part.__name__, *pose] for part, *pose, _ in PLACED if part is not washer]
    (FOLDER / "truth.json").write_text(json.dumps(truth) + "\n")


if __name__ == "__main__":
    main()
