"""Finding solids: `find3d` on its defaults, scored by the rules of the data's README."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

import flowvision as fv
from flowvision.io.meshes import read_mesh

OBJECTS = ("cube", "teabox", "teabox_turntable", "lego_square", "metal_bracket")


class Case(NamedTuple):
    """`scenes` maps each image to its instances; `symmetries` each model to 4 x 4 transforms."""

    models: dict
    camera: dict
    scenes: dict
    symmetries: dict
    tolerance: float = 5.0


def object_case(data, name):
    folder = Path(data, "objects3d", name)
    truth = json.loads((folder / "truth.json").read_text())
    scenes = {
        folder / image: [each | {"model": name} for each in poses] for image, poses in truth["scenes"].items()
    }
    models, symmetries = {name: read_mesh(folder / "model.obj")}, {name: truth["symmetries"]}
    return Case(models, truth["camera"], scenes, symmetries, max(5, 2 * truth["label_error_px"]))


def rendered_case(data):
    folder = Path(data, "rendered3d")
    truth = json.loads((folder / "truth.json").read_text())
    models = {path.stem: read_mesh(path) for path in sorted((folder / "models").iterdir())}
    scenes = {folder / image: poses for image, poses in truth["scenes"].items()}
    return Case(models, truth["camera"], scenes, truth["symmetries"])


def errors(case, instance, rotation, shift):
    """The mean distance between projected vertices, the angle in degrees, and the shift over the distance."""
    camera, vertices = fv.Camera.of(case.camera), np.unique(case.models[instance["model"]][0], axis=0)
    found, results = vertices @ rotation.T + shift, []
    if found[:, 2].min() <= 0:
        return np.inf, np.inf, np.inf
    for symmetry in [np.eye(3), *case.symmetries.get(instance["model"], ())]:
        symmetry = np.array(symmetry)
        true_rotation = np.array(instance["R"]) @ symmetry[:3, :3]
        true_shift = np.array(instance["t"]) + (
            np.array(instance["R"]) @ symmetry[:3, 3] if len(symmetry) == 4 else 0
        )
        true = vertices @ true_rotation.T + true_shift
        results.append(
            (
                np.linalg.norm(camera.project(found) - camera.project(true), axis=1).mean(),
                np.degrees(Rotation.from_matrix(rotation @ true_rotation.T).magnitude()),
                np.linalg.norm(shift - true_shift) / np.linalg.norm(true_shift),
            )
        )
    return min(results)


def pair(case, instances, poses):
    """For each pose, best score first: its row, and the instance and errors that it pairs with, if any."""
    free, paired = list(instances), []
    for row in np.argsort(-poses["score"].values, kind="stable"):
        motion = np.array([poses[axis].values[row] for axis in ("rx", "ry", "rz", "tx", "ty", "tz")])
        rotation = Rotation.from_rotvec(motion[:3]).as_matrix()
        own = [each for each in free if each["model"] == poses["model"].values[row]]
        near = min(
            ((errors(case, each, rotation, motion[3:]), n) for n, each in enumerate(own)), default=None
        )
        if near and near[0][0] <= case.tolerance:
            free = [each for each in free if each is not own[near[1]]]
            paired.append((row, own[near[1]], near[0]))
        else:
            paired.append((row, None, near and near[0]))
    return paired
