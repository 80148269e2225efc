"""Random machined parts, in millimetres, and cluttered scenes of them."""

import numpy as np
from manifold3d import CrossSection, Manifold
from PIL import Image
from scipy.spatial.transform import Rotation
from skimage import color, data

from benchmarks.poses import Case
from benchmarks.renders import CAMERA, random_pose, render

PHOTOGRAPHS = (
    "astronaut",
    "brick",
    "camera",
    "chelsea",
    "coffee",
    "coins",
    "grass",
    "gravel",
    "moon",
    "rocket",
)


def _rod(radius, height, random, at=(0, 0, 0), facets=None):
    return Manifold.cylinder(height, radius, radius, facets or int(random.choice([24, 48, 96]))).translate(at)


def _block(size, at=(0, 0, 0)):
    return Manifold.cube(tuple(size)).translate(tuple(at))


def bracket(random):
    long, wide, high, wall = random.uniform([70, 35, 30, 8], [110, 65, 60, 15])
    part = _block((long, wide, wall)) + _block((wall, wide * random.uniform(0.5, 0.8), high))
    part -= _rod(5, 99, random, (long - 14, wide * 0.3, -1)) + _rod(
        4, 99, random, (long * 0.5, wide * 0.65, -1)
    )
    return part - _rod(5, 99, random).rotate((0, 90, 0)).translate((-1, wide * 0.25, high * 0.7)), []


def bearing(random):
    long, wide, wall, radius = random.uniform([80, 30, 8, 15], [110, 45, 14, 22])
    boss = (
        _rod(radius, wide * 0.7, random).rotate((-90, 0, 0)).translate((long * 0.42, 0, wall + radius * 0.7))
    )
    bore = (
        _rod(radius * 0.6, 99, random).rotate((-90, 0, 0)).translate((long * 0.42, -1, wall + radius * 0.7))
    )
    part = _block((long, wide, wall)) + (boss - _block((200, 200, 50), (-50, -50, -50))) - bore
    return part - _rod(4, 99, random, (9, wide / 2, -1)) - _rod(4, 99, random, (long - 10, wide / 2, -1)), []


def wedge(random):
    """No two of its sides are square to each other."""
    angles = np.sort(np.linspace(0, 2 * np.pi, 6, endpoint=False) + random.uniform(-0.35, 0.35, 6))
    outline = random.uniform(25, 55, (6, 1)) * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    return CrossSection([outline]).extrude(random.uniform(20, 40), scale_top=(0.6, 0.6)), []


def slotted(random):
    long, wide, high = random.uniform([70, 45, 25], [95, 65, 40])
    part = _block((long, wide, high)) - _block((long * 0.25, 99, 99), (long * 0.2, -1, high * 0.45))
    part -= _block((99, 99, 99)).rotate((0, 0, -random.uniform(25, 60))).translate((long - 18, wide, -1))
    return part - _rod(7, 99, random, (long * 0.68, wide * 0.35, -1)), []


def flange(random):
    radius, thick, hub, holes = *random.uniform([36, 7, 18], [48, 13, 35]), int(random.choice([3, 4, 6]))
    part = _rod(radius, thick, random, facets=96) + _rod(radius * 0.45, thick + hub, random, facets=48)
    for angle in np.arange(holes) * 2 * np.pi / holes:
        part -= _rod(4.5, 99, random, (radius * 0.74 * np.cos(angle), radius * 0.74 * np.sin(angle), -1), 24)
    return part - _rod(radius * 0.25, 99, random, (0, 0, -1), 48), _spins(holes)


def shaft(random):
    radii, lengths = (
        np.sort(random.uniform(10, 28, 3))[[1, 2, 0]] + np.array([0, 5, -2]),
        random.uniform(15, 38, 3),
    )
    steps = [
        _rod(r, n, random, (0, 0, z), 120)
        for r, n, z in zip(radii, lengths, np.cumsum(lengths) - lengths, strict=True)
    ]
    return steps[0] + steps[1] + steps[2], _spins(120)


def _spins(order):
    return [Rotation.from_rotvec([0, 0, 2 * np.pi * step / order]).as_matrix() for step in range(1, order)]


def _mesh(solid, is_round):
    mesh = solid.to_mesh()
    vertices = np.array(mesh.vert_properties[:, :3], float)
    centre = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    return vertices - centre * [not is_round, not is_round, 1], np.array(mesh.tri_verts, np.int64)


def backdrop(random):
    photograph = getattr(data, random.choice(PHOTOGRAPHS))()
    grey = color.rgb2gray(photograph) * 255 if photograph.ndim == 3 else photograph
    turned = np.rot90(grey, random.integers(4))[:, :: random.choice([-1, 1])]
    return np.array(Image.fromarray(turned.astype(np.uint8)).resize((640, 480), Image.BICUBIC))


def _case(folder, random, solids, scenes, places):
    """`solids` have their symmetries. `places` gives the pixels and the range of distances of one scene."""
    models, truth = {name: _mesh(solid, bool(turns)) for name, (solid, turns) in solids.items()}, {}
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(scenes):
        pixels, distances = places(random)
        names = random.choice(list(models), len(pixels)).tolist()
        poses = [random_pose(random, pixel, random.uniform(*distances)) for pixel in pixels]
        placed = [
            (models[name], *pose, random.uniform(0.55, 1)) for name, pose in zip(names, poses, strict=True)
        ]
        light, fill = (*random.uniform(-1, 1, 2), -0.6), random.choice([0, 0, 0.1])
        background, noise, blur = backdrop(random), random.uniform(1, 3), random.uniform(0.3, 0.9)
        picture, shown = render(placed, background, CAMERA, random, noise, blur, light, fill)
        Image.fromarray(picture).save(path := folder / f"{number:02}.png")
        truth[path] = [
            {"model": name, "R": rotation, "t": shift, "visible": share, "ignore": share < 0.7}
            for name, (rotation, shift), share in zip(names, poses, shown, strict=True)
        ]
    return Case(models, CAMERA, truth, {name: turns for name, (_, turns) in solids.items()})


def _three_apart(random):
    pixels = random.uniform([90, 90], [550, 390], (3, 2))
    while np.linalg.norm(pixels - np.roll(pixels, 1, axis=0), axis=1).min() < 110:
        pixels = random.uniform([90, 90], [550, 390], (3, 2))
    return pixels, (360, 580)


def fresh_case(folder, seed, scenes=40):
    """Six parts, and scenes of three each like those of `rendered3d`."""
    random = np.random.default_rng(seed)
    solids = {make.__name__: make(random) for make in (bracket, bearing, wedge, slotted, flange, shaft)}
    return _case(folder, random, solids, scenes, _three_apart)


def crowded_case(folder):
    random, grid = np.random.default_rng(0), 110 + 85 * np.argwhere(np.ones((6, 4)))
    solids = {make.__name__: make(random) for make in (bracket, slotted, flange)}
    return _case(folder, random, solids, 6, lambda _: (grid + random.uniform(-8, 8, grid.shape), (850, 1050)))


def gear_case(folder):
    random, solids = np.random.default_rng(0), {}
    for teeth, depth in (16, 9), (40, 4.5):
        angles = (np.arange(teeth)[:, None] + [0, 0.2, 0.5, 0.7]).ravel() * 2 * np.pi / teeth
        outline = (
            np.tile([45 - depth, 45, 45, 45 - depth], teeth)[:, None] * np.c_[np.cos(angles), np.sin(angles)]
        )
        gear = CrossSection([outline]).extrude(12) + _rod(14, 24, random) - _rod(7, 99, random, (0, 0, -5))
        solids[f"gear{teeth}"] = gear, _spins(teeth)
    return _case(folder, random, solids, 8, _three_apart)


def fine_mesh():
    boss, bore = _rod(18, 50, None, (28, 25, 0), 720), _rod(10, 99, None, (28, 25, -9), 720)
    return _mesh((_block((90, 55, 20)) + boss - bore).refine(8), False)
