from pathlib import Path

import numpy as np
import pytest
import trimesh

import flowvision as fv
from tests.viewpoints import CAMERA, SWEPT_WING, any_pose, fragments, swept_wing

EDGES = [("nose", "tail"), ("tail", "fin"), ("nose", "canopy")] + [
    (f"{side}.{first}", f"{side}.{second}")
    for side in ("left", "right")
    for first, second in (("root", "tip"), ("tip", "heel"), ("heel", "root"))
]


def read(text=SWEPT_WING, **saving):
    Path("plane.toml").write_text(text, **saving)
    return fv.read_articulated("plane.toml")


def test_the_sweep_of_wings_is_solved_with_the_viewpoint(random):
    model = read()
    for _ in range(10):
        pose, truth = any_pose(random), {"sweep": random.uniform(0, 70), "span": random.uniform(0.7, 1.2)}
        points = swept_wing(**truth)
        segments = pose.see(fragments(random, np.array([[points[a], points[b]] for a, b in EDGES])))
        for matches in [
            {"points": {name: pose.see(xyz) for name, xyz in points.items()}},
            {"lines": (EDGES, segments)},
        ]:
            found = fv.solve_viewpoint(CAMERA, **matches, model=model)
            assert found.parameters == pytest.approx(truth, abs=1e-4)
            assert max(pose.errors(found)) < 1e-6


def test_one_wing_places_the_hidden_other_despite_noise_and_a_wrong_match(random):
    model, pose, points = read(), any_pose(random), swept_wing(50, 0.9)
    seen = {name: pose.see(xyz, CAMERA, random, 0.2) for name, xyz in points.items() if "right" not in name}
    seen["canopy"] += 40
    found = fv.solve_viewpoint(CAMERA, seen, model=model, fixed={"span": 0.9})
    assert [name for name, kept in zip(seen, found.inliers, strict=True) if not kept] == ["canopy"]
    assert abs(found.parameters["sweep"] - 50) < 4 * found.deviations["sweep"] < 3
    assert "span" not in found.deviations
    hidden = found.project(model.points(["right.tip"], found.parameters))[0]
    assert hidden == pytest.approx(pose.see(points["right.tip"]), abs=2)


def test_limits_hold_and_an_unseen_parameter_is_named(random):
    model, pose = read(), any_pose(random)
    seen = {name: pose.see(xyz) for name, xyz in swept_wing(76, 0.9).items()}
    assert fv.solve_viewpoint(CAMERA, seen, model=model).parameters["sweep"] == 75
    with pytest.raises(fv.InputError, match="do not fix the parameter 'span'"):
        fv.solve_viewpoint(
            CAMERA, {k: v for k, v in seen.items() if "." not in k or "root" in k}, model=model
        )
    with pytest.raises(fv.InputError, match=r"say left\.tip or right\.tip"):
        model.points(["tip"])


ARMS = """version = 1
parameters = { shoulder = 0, elbow = 0, reach = 2, grip = 0 }
[parts.upper]
mesh = "meshes\\\\Upper arm.STL"
origin = [1, 0, 0]
joints = [{ stretch = "reach", axis = "x" }, { hinge = "shoulder", axis = "z" }]
[parts.lower]
parent = "upper"
origin = [3, 0, 0]
joints = [{ slide = "grip", axis = [2, 0, 0], factor = 0.5 }, { hinge = "elbow", axis = "-z" }]
points = { hand = [4, 0, 0] }
[parts.other_upper]
mirror = "upper"
across = "x"
[parts.other_lower]
mirror = "lower"
across = "x"
"""


def test_chains_of_joints_mirrors_and_meshes():
    Path("meshes").mkdir()
    trimesh.creation.box(bounds=[[1, -0.1, -0.1], [3, 0.1, 0.1]]).export("meshes/Upper arm.STL")
    model, values = read(ARMS), {"shoulder": 90, "elbow": 90, "reach": 3, "grip": 1}
    hands = model.points(["lower.hand", "other_lower.hand"], values)
    assert hands == pytest.approx(np.array([[2.5, 3, 0], [-2.5, 3, 0]]))
    mesh = trimesh.Trimesh(*model.mesh(values))
    assert mesh.bounds == pytest.approx(np.array([[-1.1, 0, -0.1], [1.1, 3, 0.1]]), abs=1e-6)
    assert mesh.volume == pytest.approx(2 * 3 * 0.2**2)


def test_a_file_from_windows():
    model = read(encoding="utf-8-sig", newline="\r\n")
    assert model.points(["left.tip"], {"sweep": 30})[0] == pytest.approx(swept_wing(30, 0.9)["left.tip"])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "", "begins with version = 1"),
        ("version = 1", "version = 2", "upgrade flowvision"),
        ("[parameters]", "[parameter]", "unknown key 'parameter'"),
        ("value = 0,", "", "'sweep': 'value' is missing"),
        ("value = 0,", "value = 80,", "not between its min and max"),
        ("span = 0.9", "span = 0", "length as drawn"),
        ("span = 0.9", 'span = "long"', "must be numbers"),
        ("span = 0.9", "span = 0.9\nflap = 0", "no joint uses the parameter 'flap'"),
        ('hinge = "sweep"', 'hinge = "swep"', "'left': unknown parameter 'swep'"),
        ('hinge = "sweep"', 'hinge = "sweep", slide = "span"', "one of hinge, slide, stretch"),
        ('axis = "z"', "axis = [0, 0, 0]", "no length"),
        ('parent = "body"', 'parent = "left"', "in a loop"),
        ('parent = "body"', "parent = [1]", "name in quotes"),
        ('parent = "body"', 'mesh = "wing.stl"', "wing.stl: cannot be read"),
        ('mirror = "left"', 'mirror = "lft"', "unknown earlier part 'lft'"),
        ('across = "y"', "", "'across' is missing"),
        ("[1.1, 0, 0]", "[1.1, 0]", "'nose' must have the shape"),
        ("[1.1, 0, 0]", "[1.1, 0, nan]", "finite"),
    ],
)
def test_faults_in_a_model_file(old, new, message):
    with pytest.raises(fv.InputError, match=f"^plane.toml: .*{message}"):
        read(SWEPT_WING.replace(old, new))
