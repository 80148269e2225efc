"""Solids in pictures from an independent renderer, at known poses."""

import json

import numpy as np
import pytest
import trimesh
from click.testing import CliRunner
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation
from skimage import data

import flowvision as fv
from benchmarks.renders import render
from flowvision.cli import main
from flowvision.vision.solids.sight import hidden
from flowvision.vision.solids.wireframe import CREASE, straight_lines

CAMERA = {"fx": 520.0, "fy": 520.0, "cx": 199.5, "cy": 149.5}
AXES = ["rx", "ry", "rz", "tx", "ty", "tz"]


def joined(*parts):
    mesh = trimesh.util.concatenate(parts)
    return np.array(mesh.vertices), np.array(mesh.faces)


def prism(outline, height):
    """The outline must be seen whole from its first corner."""
    count = len(outline)
    fan = np.array([(0, n, n + 1) for n in range(1, count - 1)])
    ring, onwards = np.arange(count), np.roll(np.arange(count), -1)
    walls = np.c_[ring, onwards, onwards + count], np.c_[ring, onwards + count, ring + count]
    vertices = np.array([(x, y, z) for z in (0, height) for x, y in outline], float)
    return vertices, np.concatenate([fan, fan + count, *walls])


STEP = prism([(-30, -25), (45, -25), (45, -5), (0, -5), (-10, 30), (-30, 30)], 35)
BOX = joined(trimesh.creation.box([70, 45, 28]))
PROFILE = [(0, -35), (26, -35), (26, -10), (15, -10), (15, 15), (8, 15), (8, 35), (0, 35)]
SHAFT = joined(trimesh.creation.revolve(PROFILE, sections=60))
MODELS = {"step": STEP, "box": BOX, "shaft": SHAFT}


def pose(angles, shift):
    return Rotation.from_euler("xyz", angles, degrees=True).as_matrix(), np.array(shift, float)


POSES = {
    "step": pose([35, -30, 20], [-75, -30, 360]),
    "box": pose([-40, 30, 25], [85, -45, 400]),
    "shaft": pose([60, 25, 0], [25, 55, 350]),
}


def picture(names=tuple(POSES), background=None, poses=POSES):
    background = np.full((300, 400), 45) if background is None else background
    return render([(MODELS[name], *poses[name], 0.95) for name in names], background, CAMERA)[0]


@pytest.fixture(scope="module")
def cluttered():
    return picture(background=data.astronaut()[100:400, 50:450, 1] // 2)


@pytest.fixture(scope="module")
def find():
    return fv.load("find3d").bind(models=MODELS, camera=CAMERA)


def motion(poses, name):
    (row,) = np.flatnonzero(poses["model"] == name)
    return np.array([poses[axis].values[row] for axis in AXES])


def misplacement(poses, name, truth=None):
    """The farthest that a posed vertex lies from a true one, over the distance. Symmetries do not matter."""
    found, (rotation, shift), vertices = motion(poses, name), truth or POSES[name], MODELS[name][0]
    vertices = np.array([[0, 0, -35], [0, 0, 35]]) if name == "shaft" else vertices
    placed = Rotation.from_rotvec(found[:3]).apply(vertices) + found[3:]
    gaps = np.linalg.norm(placed[:, None] - (vertices @ rotation.T + shift), axis=2)
    return gaps.min(axis=1).max() / np.linalg.norm(shift)


def test_each_solid_is_found_once_in_clutter(find, cluttered):
    result = find.run(images=cluttered)
    poses = result["poses"]
    assert sorted(poses["model"].values) == sorted(POSES)
    assert max(misplacement(poses, name) for name in POSES) < 0.004
    assert dict(zip(poses["model"].values, poses["symmetry"].values, strict=True)) == {
        "step": 1,
        "box": 4,
        "shaft": 0,
    }
    assert (poses["residual"] < 0.4).all()
    assert result["edges"]["confirmed"].mean() > 0.5


def test_the_covariance_describes_the_error(find):
    rotation, shift = POSES["step"]
    poses = find.run(images=picture(["step"]))["poses"]
    error = motion(poses, "step") - [*Rotation.from_matrix(rotation).as_rotvec(), *shift]
    covariance = np.array([[poses[f"cov{min(a, b)}{max(a, b)}"].item() for a in range(6)] for b in range(6)])
    assert 0.3 < error @ np.linalg.solve(covariance, error) < 100


@pytest.mark.parametrize("name", ["brick", "coins", "camera"])
def test_photographs_without_the_solids_hold_none(find, name):
    photograph = np.array(Image.fromarray(getattr(data, name)()).resize((400, 300)))
    assert not find.run(images=photograph)["poses"].sizes["row"]


@pytest.mark.parametrize("shape", [(300, 400), (1, 1)])
def test_a_blank_image_holds_none(shape):
    camera = CAMERA | {"width": shape[1], "height": shape[0]}
    for graph in ("find3d", "recognize"):
        assert (
            not fv.load(graph)
            .run(images=np.zeros(shape, np.uint8), models=BOX, camera=camera)["poses"]
            .sizes["row"]
        )


@pytest.mark.parametrize("graph", ["find3d", "recognize"])
def test_tiles_workers_shards_and_the_cache_change_nothing(graph, cluttered):
    bound = fv.load(graph).bind(models=MODELS, camera=CAMERA)
    fv.testing.assert_exact(bound, images=cluttered, tiles=[130])
    whole, sharded = (bound.run(images=cluttered, shards=count)["poses"] for count in (1, 3))
    assert whole.identical(sharded)


def test_a_solid_across_the_border_of_the_search_cells_is_found_once():
    image = np.full((300, 1300), 45, np.uint8)
    image[:, 930:1300] = picture(["step"])[:, :370]
    camera = CAMERA | {"cx": CAMERA["cx"] + 930}
    poses = fv.load("find3d").run(images=image, models={"step": STEP}, camera=camera, tile=512)["poses"]
    assert misplacement(poses, "step") < 0.003


def test_a_large_solid_with_soft_edges_is_found():
    enlarged = Image.fromarray(picture(["step"])[20:200, :200]).resize((1200, 1080), Image.BICUBIC)
    image = (enlarged + np.random.default_rng(0).normal(0, 2, (1080, 1200))).clip(0, 255).astype(np.uint8)
    camera = fv.Camera(3120, 3120, 6 * 200 - 0.5, 6 * 130 - 0.5, width=1200, height=1080)
    poses = fv.load("find3d").run(images=image, models={"step": STEP}, camera=camera)["poses"]
    assert misplacement(poses, "step") < 0.003


def test_a_plain_cylinder_is_found_but_not_in_a_disc():
    cylinder = joined(trimesh.creation.cylinder(25, 60, sections=72))
    rotation, shift = pose([50, 20, 0], [-50, 0, 350])
    rows, columns = np.mgrid[:300, :400]
    background = np.where(np.hypot(columns - 300, 1.2 * (rows - 150)) < 50, 200, 45)
    image, _ = render([(cylinder, rotation, shift, 0.95)], background, CAMERA)
    poses = fv.load("find3d").run(images=image, models={"pin": cylinder}, camera=CAMERA)["poses"]
    assert poses.sizes["row"] == 1
    assert motion(poses, "pin")[3:] == pytest.approx(shift, abs=1)


def test_a_distorting_lens_is_allowed_for():
    rows, columns = np.mgrid[:300, :400]
    seen = ((columns - CAMERA["cx"]) + 1j * (rows - CAMERA["cy"])) / CAMERA["fx"]
    ideal = seen
    for _ in range(20):
        ideal = seen / (1 - 0.4 * abs(ideal) ** 2)
    places = ideal.imag * CAMERA["fy"] + CAMERA["cy"], ideal.real * CAMERA["fx"] + CAMERA["cx"]
    image = ndimage.map_coordinates(picture(["step"]), places, mode="nearest")
    camera = CAMERA | {"distortion": [-0.4, 0, 0, 0]}
    poses = fv.load("find3d").run(images=image, models={"step": STEP}, camera=camera)["poses"]
    assert misplacement(poses, "step") < 0.003


def test_the_unit_only_scales_the_translation(find):
    image = picture(["step"])
    metres = fv.load("find3d").run(images=image, models={"step": (STEP[0] / 1000, STEP[1])}, camera=CAMERA)
    expected = motion(find.run(images=image)["poses"], "step") / [1, 1, 1, 1000, 1000, 1000]
    assert motion(metres["poses"], "step") == pytest.approx(expected, abs=1e-3)


def test_limits_on_distance_and_viewpoint(find, cluttered):
    def names(**limits):
        return set(find.run(images=cluttered, **limits)["poses"]["model"].values)

    assert names(distance="400:500") == {"box"}
    eye = -POSES["step"][0].T @ POSES["step"][1]
    assert "step" in names(facing=tuple(eye), within=20)
    assert "step" not in names(facing=tuple(-eye), within=60)
    for limits, words in [({"facing": "1:0:0"}, "within"), ({"distance": "0.3:0.6"}, "in its unit")]:
        with pytest.raises(fv.FlowvisionError, match=words):
            names(**limits)


def test_a_pose_that_a_hidden_detail_decides_is_ambiguous():
    pin = trimesh.creation.box([8, 8, 4], trimesh.transformations.translation_matrix([15, 5, 16]))
    model = joined(trimesh.creation.box([70, 45, 28]), pin)
    image, _ = render([(model, *pose([-35, 25, 25], [0, 0, 350]), 0.95)], np.full((300, 400), 45), CAMERA)
    result = fv.load("find3d").run(images=image, models=model, camera=CAMERA)
    assert result["poses"]["ambiguous"].values.tolist() == [True]
    assert result["alternatives"].sizes["row"] >= 1


def test_refinement_from_a_rough_pose(cluttered):
    rotation, shift = POSES["step"]
    turned = Rotation.from_rotvec([0.15, -0.1, 0.1]) * Rotation.from_matrix(rotation)
    start = ("step", *turned.as_rotvec(), *(shift * 1.07 + [8, -6, 0]))
    refine = fv.load("refine3d").bind(models=MODELS, camera=CAMERA)
    poses = refine.run(images=cluttered, start=":".join(map(str, start)))["poses"]
    assert misplacement(poses, "step") < 0.003
    assert misplacement(refine.run(images=cluttered, start=poses)["poses"], "step") < 0.003
    for bad, words in [
        (None, "start"),
        ("1:2:3", "rx:ry"),
        ("stop:0:0:0:0:0:9", "step"),
        ("step:0:0:0:0:0:-99", "behind"),
    ]:
        with pytest.raises(fv.FlowvisionError, match=words):
            refine.run(images=cluttered, **({"start": bad} if bad else {}))


def test_starts_are_read_as_spreadsheets_save_them(tmp_path):
    (tmp_path / "start.csv").write_text("Model;rx;ry;rz;tx;ty;tz\r\n007;0,5;0;0;1;2;300,5\r\n", "utf-16")
    graph = fv.load("refine3d").bind(start=tmp_path / "start.csv")
    assert graph.blueprint.steps["votes"].values["start"] == (("007", 0.5, 0, 0, 1, 2, 300.5),)
    with pytest.raises(fv.FlowvisionError, match="absent"):
        graph.bind(start=tmp_path / "absent.csv")


def test_a_block_is_less_significant_among_lines_that_run_its_way(find):
    turned = {"box": pose([-35, 0, 0], [0, 0, 400])}
    alone = picture(["box"], poses=turned)
    top, bottom = np.flatnonzero((alone > 70).any(axis=1))[[0, -1]]
    left, right = np.flatnonzero((alone > 70).any(axis=0))[[0, -1]]
    wall = alone.copy()
    for offset in range(10, 60, 7):
        wall[top - offset - 3 : top - offset] = wall[bottom + offset : bottom + offset + 3] = 150
    wall[:, : left - 20] = wall[:, right + 20 :] = 45
    apart, among = (find.run(images=image, min_significance=0)["poses"] for image in (alone, wall))
    assert among["significance"].max() < apart["significance"].max() - 2


def test_the_models_command_describes_meshes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trimesh.Trimesh(*BOX).export("box.stl")
    trimesh.creation.icosphere(2).export("ball.obj")
    for paths in "box.stl ball.obj", ".":
        result = CliRunner().invoke(main, f"models {paths} --out ../{tmp_path.name}-shown")
        assert result.exit_code == 1
        assert "nothing fixes its pose" in result.output
        assert "70 x 45 x 28 4 12" in " ".join(result.output.split())
    assert np.array(Image.open(f"../{tmp_path.name}-shown/outlines/box.png"))[:640].any()


def test_the_camera_is_needed_and_must_suit_the_image(cluttered):
    with pytest.raises(fv.FlowvisionError, match="camera"):
        fv.load("find3d").run(images=cluttered, models=MODELS)
    with pytest.raises(fv.FlowvisionError, match="640 x 480"):
        fv.load("find3d").run(images=cluttered, models=MODELS, camera=CAMERA | {"width": 640, "height": 480})


def test_recognize_runs_every_stage_from_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(picture(["step"])).save("shot.png")
    trimesh.Trimesh(*STEP).export("step.stl")
    (tmp_path / "camera.json").write_text(json.dumps(CAMERA))
    command = "run recognize shot.png --models step.stl --camera camera.json --out"
    assert CliRunner().invoke(main, f"{command} found").exit_code == 0
    header, row = (tmp_path / "found/poses.csv").read_text().replace('"', "").splitlines()
    assert header.startswith("image,model,rx,ry,rz,tx,ty,tz,score,significance")
    assert np.array(row.split(",")[5:8], float) == pytest.approx(POSES["step"][1], abs=1)
    stages = {"histogram", "threshold", "link_edges", "segment", "group", "infer_3d", "hash_vote", "verify"}
    assert stages <= {node["op"] for node in json.loads((tmp_path / "found/run.json").read_text())["nodes"]}
    again = f"{command.replace('recognize', 'refine3d')} again --start found/poses.csv"
    assert CliRunner().invoke(main, again).exit_code == 0
    assert len((tmp_path / "again/poses.csv").read_text().splitlines()) == 2
    assert CliRunner().invoke(main, f"{command} missed --min-score 1").exit_code == 0
    assert any(b"below min_score 1" in path.read_bytes() for path in (tmp_path / "missed").rglob("*.*"))


def test_the_backdrop_loses_its_edges_and_the_solid_keeps_its_own():
    grain = ndimage.gaussian_filter(np.random.default_rng(1).normal(0, 10, (300, 400)), 1)
    image = fv.read(picture(["box"], 120 + grain))
    low, high = fv.backdrop_levels(fv.histogram(image))
    points = fv.detect_edges(image, low=0.015)
    masks = fv.threshold(image, high), fv.threshold(image, low, polarity="dark")
    before, after = points.compute(), fv.mask_edges(points, *masks).compute()
    assert (after["x"] < 200).sum() < 0.1 * (before["x"] < 200).sum()
    assert (after["contrast"] > 0.1).sum() >= 0.99 * (before["contrast"] > 0.1).sum() > 100


@pytest.mark.parametrize(
    ("mesh", "order"),
    [
        (trimesh.creation.box([1, 1, 1]), 24),
        (trimesh.creation.box([1, 1, 2]), 8),
        (trimesh.creation.cylinder(1, 3, sections=6), 12),
        (trimesh.creation.cone(1, 3, sections=5), 5),
        (trimesh.creation.cylinder(1, 3, sections=64), 0),
    ],
)
def test_symmetries_are_found_in_any_frame(mesh, order):
    vertices = Rotation.from_rotvec([0.3, -0.5, 0.9]).apply(np.array(mesh.vertices)) + 7
    assert fv.describe_solid.function(fv.Mesh.of((vertices, mesh.faces))).symmetry == order


@pytest.mark.parametrize("teeth", [24, 36])
def test_a_gear_has_two_symmetries_for_each_tooth(teeth):
    angles = 2 * np.pi * (np.arange(teeth)[:, None] + [0, 0.2, 0.4, 0.6]).ravel() / teeth
    outline = np.tile([36, 40, 40, 36], teeth)[:, None] * np.c_[np.cos(angles), np.sin(angles)]
    faces = [(0, n + 1, (n + 1) % len(outline) + 1) for n in range(len(outline))]
    gear = trimesh.creation.extrude_triangulation(np.r_[[[0, 0]], outline], faces, 12)
    gear = trimesh.util.concatenate(
        [gear, trimesh.creation.cylinder(9, segment=[[0, 0, -8], [0, 0, 20]], sections=144)]
    )
    assert fv.describe_solid.function(fv.Mesh.of(gear)).symmetry == 2 * teeth


def test_narrow_fillets_count_as_creases():
    ball = trimesh.creation.uv_sphere(2, count=[9, 8]).vertices
    rounded = trimesh.convex.convex_hull((BOX[0][:, None] + ball).reshape(-1, 3))
    solid = fv.describe_solid.function(fv.Mesh.of(rounded))
    lines = straight_lines(solid.wire)[:12]
    lengths = np.linalg.norm(lines["end"] - lines["start"], axis=1) * solid.radius
    assert lengths == pytest.approx(np.repeat([70, 45, 28], 4), abs=1)
    assert solid.wire.bends.max() == CREASE


def test_hidden_points_agree_with_brute_force():
    wire, random = fv.describe_solid.function(fv.Mesh.of(STEP)).wire, np.random.default_rng(0)
    eye, points = np.array([2.0, 3.0, -2.5]), random.uniform(-0.55, 0.55, (500, 3))
    a, b, c = wire.vertices[wire.faces].transpose(1, 0, 2)
    systems = np.stack(np.broadcast_arrays(b - a, c - a, (eye - points)[:, None]), axis=-1)
    u, v, share = np.linalg.solve(systems, (eye - a)[None, ..., None])[..., 0].transpose(2, 0, 1)
    nearest = np.where((u >= 0) & (v >= 0) & (u + v <= 1), share, np.inf).min(axis=1)
    is_clear = abs(nearest - 1) > 0.002
    assert 50 < (nearest < 1).sum() < 450
    assert (hidden(wire, tuple(eye), points) == (nearest < 1))[is_clear].all()
