"""Matches with known poses, for the solver's tests and benchmarks."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

import flowvision as fv

CAMERA = fv.Camera(800, 780, 325, 235)
WIDE = fv.Camera(520, 490, 310, 250, (-0.27, 0.09, 0.002, -0.003, 0.01))


class Pose(NamedTuple):
    R: np.ndarray
    t: np.ndarray

    def see(self, points, camera=CAMERA, random=None, noise=0.0):
        pixels = camera.project(points @ self.R.T + self.t)
        return pixels + random.normal(0, noise, pixels.shape) if noise else pixels

    def errors(self, found):
        """In radians, and as a share of the distance."""
        angle = Rotation.from_matrix(found.R @ self.R.T).magnitude()
        return angle, np.linalg.norm(found.t - self.t) / np.linalg.norm(self.t)

    def off(self, random, degrees=30, share=0.2):
        turn, shift = (axis / np.linalg.norm(axis) for axis in random.normal(size=(2, 3)))
        turned = Rotation.from_rotvec(np.radians(degrees) * turn).as_matrix() @ self.R
        return Pose(turned, self.t + share * np.linalg.norm(self.t) * shift)


def any_pose(random, distance=(5, 10)):
    """Of a model that is about 2 across."""
    place = np.array([*random.uniform(-0.15, 0.15, 2), 1]) * random.uniform(*distance)
    return Pose(Rotation.from_quat(random.normal(size=4)).as_matrix(), place)


def slanted_pose(random, slant, distance=(5, 10)):
    """Of the plane z = 0."""
    angles = [random.uniform(0, 360), random.uniform(*slant), random.uniform(0, 360)]
    return Pose(Rotation.from_euler("zxz", angles, degrees=True).as_matrix(), any_pose(random, distance).t)


def cloud(random, count, flat=False):
    return random.uniform(-1, 1, (count, 3)) * [1, 1, not flat]


def fragments(random, lines):
    """Some stretch of each line, either way round."""
    shares = random.permuted(random.uniform([0, 0.6], [0.4, 1], (len(lines), 2)), axis=1)
    return lines[:, :1] + shares[..., None] * (lines[:, 1:] - lines[:, :1])


def spoil(random, pixels, count):
    """The first `count` matches become random ones. Also returns which are still right."""
    spoilt = pixels.copy()
    spoilt[:count] = random.uniform(
        pixels.reshape(-1, 2).min(0), pixels.reshape(-1, 2).max(0), spoilt[:count].shape
    )
    return spoilt, np.arange(len(pixels)) >= count


SWEPT_WING = """version = 1

[parameters]
sweep = { value = 0, min = -10, max = 75 }
span = 0.9

[parts.body.points]
nose = [1.1, 0, 0]
tail = [-1, 0, 0]
fin = [-1, 0, 0.45]
canopy = [0.6, 0, 0.15]

[parts.left]
parent = "body"
origin = [0.1, 0.2, 0]
joints = [{ stretch = "span", axis = "y" }, { hinge = "sweep", axis = "z" }]
points = { root = [0.25, 0.2, 0], tip = [0.15, 1.1, 0], heel = [-0.05, 1.1, 0] }

[parts.right]
mirror = "left"
across = "y"
"""


def swept_wing(sweep, span):
    """The points of SWEPT_WING by name, worked out by hand."""
    points = {"nose": [1.1, 0, 0], "tail": [-1, 0, 0], "fin": [-1, 0, 0.45], "canopy": [0.6, 0, 0.15]}
    for name, arm in {"root": 0.15, "tip": 0.05 + span * 1j, "heel": -0.15 + span * 1j}.items():
        place = 0.1 + 0.2j + arm * np.exp(1j * np.radians(sweep))
        points |= {f"left.{name}": [place.real, place.imag, 0], f"right.{name}": [place.real, -place.imag, 0]}
    return {name: np.array(point, float) for name, point in points.items()}
