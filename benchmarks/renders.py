"""Pictures of meshes at known poses, by a depth buffer that shares no code with the product."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

FINE = 3  # Samples per pixel, each way.
CAMERA = {"fx": 700.0, "fy": 700.0, "cx": 319.5, "cy": 239.5}


def rasterise(mesh, rotation, shift, camera, depth):
    """Lowers `depth` where the mesh is nearer, and returns the face there, else -1."""
    points = (mesh[0] @ np.transpose(rotation) + shift)[mesh[1]]
    xs = (points[..., 0] / points[..., 2] * camera["fx"] + camera["cx"] + 0.5) * FINE - 0.5
    ys = (points[..., 1] / points[..., 2] * camera["fy"] + camera["cy"] + 0.5) * FINE - 0.5
    faces = np.full(depth.shape, -1, np.int32)
    for face, (x, y, z) in enumerate(zip(xs, ys, points[..., 2], strict=True)):
        area = (x[1] - x[0]) * (y[2] - y[0]) - (x[2] - x[0]) * (y[1] - y[0])
        left, right = np.clip([np.ceil(x.min()), np.ceil(x.max())], 0, depth.shape[1]).astype(int)
        top, bottom = np.clip([np.ceil(y.min()), np.ceil(y.max())], 0, depth.shape[0]).astype(int)
        if abs(area) < 1e-9 or left == right or top == bottom:
            continue
        across, down = np.arange(left, right) - x[0], np.arange(top, bottom)[:, None] - y[0]
        second = (across * (y[2] - y[0]) - down * (x[2] - x[0])) / area
        third = (down * (x[1] - x[0]) - across * (y[1] - y[0])) / area
        nearness = (1 - second - third) / z[0] + second / z[1] + third / z[2]
        window = np.s_[top:bottom, left:right]
        wins = (second >= 0) & (third >= 0) & (second + third <= 1) & (nearness * depth[window] > 1)
        depth[window][wins], faces[window][wins] = 1 / nearness[wins], face
    return faces


def render(
    placed, background, camera=CAMERA, random=None, noise=1.5, blur=0.5, light=(-0.4, -0.6, -0.7), fill=0.1
):
    """`placed` holds (mesh, rotation, shift, albedo). Returns the picture, and the share of each that shows.

    Without `fill`, all faces that are turned from the light look alike.
    """
    random = random or np.random.default_rng(0)
    canvas = np.kron(np.asarray(background, np.float32), np.ones((FINE, FINE), np.float32))
    depth, owner, areas = np.full(canvas.shape, 1e30), np.full(canvas.shape, -1, np.int8), []
    for number, (mesh, rotation, shift, albedo) in enumerate(placed):
        own = np.full(canvas.shape, 1e30)
        faces = rasterise(mesh, rotation, shift, camera, own)
        corners = (mesh[0] @ np.transpose(rotation) + shift)[mesh[1]]
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        normals *= -np.sign((normals * corners[:, 0]).sum(axis=1, keepdims=True))
        lit = normals @ light / np.linalg.norm(light) / (np.linalg.norm(normals, axis=1) + 1e-30)
        wins = own < depth
        canvas[wins] = 255 * albedo * (0.35 + 0.55 * lit.clip(0) + fill * lit)[faces[wins]]
        depth[wins], owner[wins] = own[wins], number
        areas.append(max((faces >= 0).sum(), 1))
    picture = canvas.reshape(len(canvas) // FINE, FINE, -1, FINE).mean(axis=(1, 3))
    picture = ndimage.gaussian_filter(picture, blur) + random.normal(0, noise, picture.shape)
    shown = [(owner == number).sum() / area for number, area in enumerate(areas)]
    return picture.round().clip(0, 255).astype(np.uint8), shown


def random_pose(random, pixel, distance, camera=CAMERA):
    ray = np.array([(pixel[0] - camera["cx"]) / camera["fx"], (pixel[1] - camera["cy"]) / camera["fy"], 1])
    return Rotation.from_quat(random.normal(size=4)).as_matrix(), ray * distance
