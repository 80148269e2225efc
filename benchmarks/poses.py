"""Finding solids: `find3d` on its defaults, scored by the rules of the data's README."""

import functools
import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

import flowvision as fv
from benchmarks.common import ed_seconds, grey, seconds, show
from flowvision.io.meshes import read_mesh

HELD_OUT_SEED = 2027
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


class Tally(NamedTuple):
    wanted: int
    false: int
    best_right: int
    errors: list
    eds: list


def search(case, is_centred=False):
    """`is_centred` moves the principal point to the middle of each image."""
    wanted = false = best_right = 0
    found, eds, find = [], [], fv.load("find3d").bind(models=case.models, camera=case.camera)
    for path, instances in case.scenes.items():
        image = grey(path)
        centre = {"cx": (image.shape[1] - 1) / 2, "cy": (image.shape[0] - 1) / 2} if is_centred else {}
        find = find.bind(camera=case.camera | centre) if centre else find
        run = functools.partial(find.run, images=image, workers=1)
        paired = pair(case, instances, run()["poses"])
        found += [error for _, instance, error in paired if instance and not instance.get("ignore")]
        wanted += sum(not instance.get("ignore") for instance in instances)
        false += sum(instance is None for _, instance, _ in paired)
        best_right += bool(paired and paired[0][1])
        if image.shape == (480, 640) and len(eds) < 20:
            eds.append(seconds(run, 1) / ed_seconds(image) / len(case.models))
    return Tally(wanted, false, best_right, found, eds)


def report(what, tally, target=""):
    figure = f"{len(tally.errors)} of {tally.wanted}, {tally.false} false"
    if tally.errors:
        _, angle, shift = np.median(tally.errors, axis=0)
        figure += f"; median error {shift:.3%}, {angle:.2f}°"
    if tally.eds:
        figure += f"; {np.median(tally.eds):.1f} ED per model, at most {max(tally.eds):.1f}"
    show(what, figure, target=target)


def index_seconds(mesh):
    return seconds(lambda: fv.describe_solid.function(fv.Mesh.of(mesh)), 1)


def shared(data):
    for name in OBJECTS:
        report(name, search(object_case(data, name)), "28 of all 32, 2 false")
    castle = search(object_case(data, "castle_rendered"))
    report(f"castle: the best pose is right in {castle.best_right}", castle, "12")
    rendered = rendered_case(data)
    report("rendered3d", search(rendered), "51, 3 false, 0.1%, 0.2°, 20 ED")
    empty = {path: [] for path in sorted(Path(data, "rendered2d/empty").glob("*.png"))}
    report(f"{len(empty)} empty images", search(rendered._replace(scenes=empty), True), "none")
    show("slowest index", f"{max(map(index_seconds, rendered.models.values())):.2f} s", target="5 s")


def smaller(case, folder):
    """The same scenes at half the size."""
    for path in case.scenes:
        Image.open(path).convert("L").resize((320, 240), Image.BICUBIC).save(folder / path.name)
    camera = {"fx": case.camera["fx"] / 2, "fy": case.camera["fy"] / 2, "cx": 159.5, "cy": 119.5}
    return case._replace(
        camera=camera, scenes={folder / path.name: each for path, each in case.scenes.items()}
    )


def hard(data):
    from benchmarks.machined import crowded_case, fine_mesh, gear_case

    with tempfile.TemporaryDirectory() as folder:
        report("rendered3d at half size", search(smaller(rendered_case(data), Path(folder))))
        report("24 small parts to a scene", search(crowded_case(Path(folder))))
        report("gears of 16 and 40 teeth", search(gear_case(Path(folder))))
    mesh = fine_mesh()
    show(f"index of {len(mesh[1]):,} triangles", f"{index_seconds(mesh):.1f} s", target="5 s")


def fresh(data):
    from benchmarks.machined import fresh_case

    with tempfile.TemporaryDirectory() as folder:
        report("six new parts in 40 new scenes", search(fresh_case(Path(folder), HELD_OUT_SEED)))
    urban = {path: [] for path in sorted(Path(data, "urban").glob("*.jpg"))}
    report(f"{len(urban)} photographs of buildings", search(rendered_case(data)._replace(scenes=urban)))
