"""Point patterns, and scenes that hold them under a known matrix."""

import numpy as np

SIDE = 200.0


def pattern(random, count=16):
    """Random points whose bounding box is centred on 0."""
    points = random.uniform(0, SIDE, (count, 2))
    return points - (points.min(axis=0) + points.max(axis=0)) / 2


def rotation(degrees):
    """Counter-clockwise on a screen whose y points down."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, sin], [-sin, cos]])


def matrix(x, y, angle=0.0, scale=1.0, slant=0.0, axis=0.0, tilt=(0.0, 0.0)):
    """The map that has this place, angle and scale at the origin."""
    squeeze = np.sqrt(np.cos(np.radians(slant)))
    linear = scale * rotation(angle + axis) @ np.diag([squeeze, 1 / squeeze]) @ rotation(-axis)
    local = np.block([[linear, np.zeros((2, 1))], [np.array([*tilt, 1.0])]])
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]]) @ local


def random_pose(random, transform, x=250.0, y=250.0):
    pose = {"x": x + random.uniform(-50, 50), "y": y + random.uniform(-50, 50), "angle": 0.0, "scale": 1.0}
    if transform != "translation":
        pose["angle"] = random.uniform(-179, 179)
    if transform not in ("translation", "rigid"):
        pose["scale"] = random.uniform(0.7, 1.4)
    if transform in ("affine", "projective"):
        pose |= {"slant": random.uniform(0, 50), "axis": random.uniform(0, 180)}
    if transform == "projective":
        pose["tilt"] = random.uniform(-0.3, 0.3, 2) / SIDE
    return pose


def search(transform):
    """The parameters that cover `random_pose`."""
    return {"transform": transform, "scale": 1 if transform in ("translation", "rigid") else (0.5, 2)}


def mapped(points, by):
    homogeneous = np.column_stack([points, np.ones(len(points))]) @ by.T
    return homogeneous[:, :2] / homogeneous[:, 2:]


def observed(random, points, missing=0.2, noise=0.5, extra=60, side=500.0):
    """Some of the points, with noise, among others and in another order."""
    kept = random.permutation(points)[round(missing * len(points)) :]
    seen = np.vstack([kept + random.normal(0, noise, kept.shape), random.uniform(0, side, (extra, 2))])
    return random.permutation(seen)


def matrices(detections):
    """The 3 x 3 matrix of each row."""
    columns = [detections[f"h{place // 3}{place % 3}"].values for place in range(8)]
    return np.stack([*columns, np.ones_like(columns[0])], axis=1).reshape(-1, 3, 3)
