"""Finding point patterns, against scenes made from known matrices."""

import csv
from pathlib import Path

import numpy as np
import pytest
from skimage.draw import disk

import flowvision as fv
from tests.point_scenes import mapped, matrices, matrix, observed, pattern, random_pose, search
from tests.scenes import assert_same, computed

TRANSFORMS = ("translation", "rigid", "similarity", "affine", "projective")
FIXED = {"translation": ("angle", "scale"), "rigid": ("scale",)}
POSE = ("x", "y", "angle", "scale")


@pytest.fixture(scope="module")
def find():
    return fv.load("find_points")


@pytest.fixture
def models(random):
    return {name: pattern(random, 20) for name in "abcde"}


def poses(detections):
    return np.column_stack([detections[name] for name in POSE])


def grid(columns, rows, pitch=10.0):
    points = pitch * np.mgrid[:columns, :rows].reshape(2, -1).T
    return points - points.mean(axis=0)


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_exact_points_give_the_exact_matrix(find, models, transform, random):
    pose = random_pose(random, transform)
    scene = observed(random, mapped(models["c"], matrix(**pose)), noise=0)
    # The matrix starts from the centre of the model's box, wherever that is.
    moved = {name: points + np.array([1000, -70]) for name, points in models.items()}
    found = find.run(images=scene, models=moved, **search(transform))["detections"]
    assert found.model.values.tolist() == ["c"]
    assert matrices(found)[0] == pytest.approx(matrix(**pose), abs=1e-7)
    assert poses(found)[0] == pytest.approx([pose[name] for name in POSE], abs=1e-7)
    assert (found.matched, found.symmetry, found.mirrored) == (16, 1, False)
    assert found.residual < 1e-7


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_noisy_scenes_are_found_with_honest_errors(find, models, transform, random):
    truths = [random_pose(random, transform) for _ in range(30)]
    scenes = {
        n: observed(random, mapped(models["a"], matrix(**pose)), extra=30) for n, pose in enumerate(truths)
    }
    found = find.run(images=scenes, models=models, **search(transform))["detections"]
    assert set(found.model.values) == {"a"}
    assert len(set(found.image.values)) == found.sizes["row"] >= 29
    assert found.residual.mean() == pytest.approx(0.5 * np.sqrt(2), rel=0.2)
    for name in POSE:
        errors = found[name].values - [truths[int(number)][name] for number in found.image.values]
        if name in FIXED.get(transform, ()):
            assert not errors.any()
            assert not found[f"sigma_{name}"].any()
        else:
            assert 0.6 < np.sqrt(np.mean((errors / found[f"sigma_{name}"].values) ** 2)) < 1.6


def test_several_instances_and_their_matches(find, models, random):
    placed = [
        ("a", matrix(100, 100, 30, 0.8)),
        ("a", matrix(500, 150, -100, 1.5)),
        ("d", matrix(520, 200, 170)),
    ]
    scene = np.vstack([mapped(models[name], by) for name, by in placed]) + random.normal(0, 0.2, (60, 2))
    table = {"x": scene[:, 0], "y": scene[:, 1], "id": [f"p{row}" for row in range(60)]}
    bound = find.bind(images=table, models=models, scale="0.5:2")
    result = bound.run()
    found, matches = result["detections"], result["matches"]
    assert sorted(found.model.values) == ["a", "a", "d"]
    assert (np.diff(found.significance) <= 0.01).all()
    assert sorted(matches.scene_point.values) == list(range(60))
    assert (matches.model_point == matches.scene_point % 20).all()
    assert matches.scene_id.values.tolist() == [f"p{row}" for row in matches.scene_point.values]
    for number, instance in zip(matches.detection.values, matches.scene_point.values // 20, strict=True):
        assert matrices(found)[number] == pytest.approx(placed[instance][1], abs=0.2)
    assert sorted(bound.run(max_count=1)["detections"].model.values) == ["a", "d"]


@pytest.mark.parametrize(("factor", "offset"), [(1 / 500, 0), (1e-9, 0), (1, -1e6), (1e7, 1e12)])
def test_units_and_offsets_do_not_matter(find, models, factor, offset, random):
    scene = observed(random, mapped(models["b"], matrix(250, 200, 40, 1.2)))
    plain = find.run(images=scene, models=models, scale=(0.5, 2))["detections"]
    scaled = {name: points * factor + offset for name, points in models.items()}
    for given in ({"models": scaled}, {"models": models, "unit": factor}):
        found = find.run(images=scene * factor + offset, scale=(0.5, 2), **given)["detections"]
        assert (poses(found) - [offset, offset, 0, 0]) / [factor, factor, 1, 1] == pytest.approx(poses(plain))
        assert found.significance.values == pytest.approx(plain.significance.values, abs=1e-3)
    assert matrices(found)[0, :2, :2] / factor == pytest.approx(matrices(plain)[0, :2, :2])


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_mirror_images_only_on_request(find, models, transform, random):
    pose = random_pose(random, transform)
    by = matrix(**pose) @ np.diag([-1, 1, 1])
    bound = find.bind(images=mapped(models["e"], by), models=models, **search(transform))
    assert bound.run()["detections"].sizes["row"] == 0
    found = bound.run(mirror=True)["detections"]
    assert found.mirrored.values.tolist() == [True]
    assert matrices(found)[0] == pytest.approx(by, abs=1e-7)
    assert found.angle.item() == pytest.approx(pose["angle"])


@pytest.mark.parametrize(
    ("pose", "limits", "count"),
    [
        ({"angle": -175}, {"angle": "170:190"}, 1),
        ({"angle": 30}, {"angle": "-20:20"}, 0),
        ({"scale": 1.5}, {"scale": "0.8:1.2"}, 0),
        ({"scale": 2, "angle": 90}, {"transform": "translation", "scale": 2, "angle": 90}, 1),
        ({"slant": 45}, {"transform": "affine", "slant": 30}, 0),
        ({"slant": 45}, {"transform": "affine"}, 1),
    ],
)
def test_limits(find, models, pose, limits, count):
    scene = mapped(models["a"], matrix(0, 0, **pose))
    assert find.run(images=scene, models=models, **limits)["detections"].sizes["row"] == count


@pytest.mark.parametrize("transform", TRANSFORMS[1:])
@pytest.mark.parametrize(("order", "angle"), [(2, -80), (3, -20), (4, 10), (7, 100 - 720 / 7)])
def test_a_symmetric_pattern_is_found_once_at_its_least_angle(find, order, angle, transform, random):
    arms = np.array([100, 60 + 14j, 60 - 14j, 31, 85 + 25j, 85 - 25j])
    ring = np.outer(np.exp(2j * np.pi * np.arange(order) / order), arms).ravel()
    model = grid(7, 5) if order == 2 else np.column_stack([ring.real, ring.imag]).round(2)
    scene = observed(random, mapped(model, matrix(250, 250, 100)), missing=0.1, noise=0.1, extra=20)
    found = find.run(images=scene, models=model, transform=transform, mirror=True)["detections"]
    assert (found.symmetry.values.tolist(), found.mirrored.item()) == ([order], False)
    assert found.angle.item() == pytest.approx(angle, abs=0.3)


def test_a_scene_that_shows_part_of_a_large_model(find, random):
    chart = random.uniform(-1000, 1000, (5000, 2))
    seen = mapped(chart, matrix(300, -500, 25, 1.3))
    scene = observed(random, seen[((seen > 0) & (seen < 200)).all(axis=1)], noise=0.2, extra=10, side=200)
    found = find.run(images=scene, models=chart, scale=(1, 2))["detections"]
    origin = mapped((chart.min(axis=0) + chart.max(axis=0))[None] / 2, matrix(300, -500, 25, 1.3))
    assert poses(found)[:, :2] == pytest.approx(origin, abs=1)
    assert poses(found)[0, 2:] == pytest.approx([25, 1.3], rel=0.005)
    assert 0.7 < found.score < 0.95


def test_a_model_that_is_part_of_another_yields_to_it(find, models):
    both = {"whole": models["a"], "part": models["a"][:12]}
    assert find.run(images=both, models=both)["detections"].model.values.tolist() == ["whole", "part"]


def test_weights_find_a_pattern_among_many_fainter_points(find, models, random):
    scene = np.vstack([mapped(models["a"], matrix(150, 150, 70)), random.uniform(0, 300, (4000, 2))])
    weights = np.append(random.uniform(0.99, 2, 20), random.uniform(0, 1, 4000))
    found = find.run(images=np.column_stack([scene, weights]), models=models)["detections"]
    assert poses(found) == pytest.approx(np.array([[150, 150, 70, 1]]))


@pytest.mark.parametrize(("transform", "count"), list(zip(TRANSFORMS, (2, 3, 3, 4, 5), strict=True)))
def test_the_smallest_models_are_found_in_exact_scenes(find, transform, count, random):
    for _ in range(10):
        model, by = pattern(random, count), matrix(**random_pose(random, transform))
        found = find.run(images=mapped(model, by), models=model, **search(transform))["detections"]
        assert matrices(found) == pytest.approx(by[None], abs=1e-5)


def random_points(random, kind, count):
    if kind == "clusters":
        return (
            random.uniform(0, 300, (count // 4, 1, 2)) + random.normal(0, 10, (count // 4, 4, 2))
        ).reshape(-1, 2)
    return random.integers(0, 24, (count, 2)) if kind == "whole" else random.uniform(0, 300, (count, 2))


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_random_points_hold_few_accidents(find, transform, random):
    significances, count = [], 0
    for kind, points, in_scene in [("even", 7, 10), ("even", 8, 30), ("clusters", 8, 24), ("whole", 8, 30)]:
        models = [random_points(random, kind, points) for _ in range(10)]
        scenes = [random_points(random, kind, in_scene) for _ in range(30)]
        found = find.run(images=scenes, models=models, min_significance=0, workers=1, **search(transform))
        significances, count = np.append(significances, found["detections"].significance), count + len(scenes)
    for level in (0, 1, 2):
        assert (significances >= level).sum() <= count * 10.0**-level


@pytest.mark.parametrize("scene", [np.zeros((0, 2)), np.ones((1, 2)), np.ones((9, 2)), grid(30, 1)], ids=len)
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_degenerate_scenes_hold_nothing(find, models, scene, transform):
    result = find.run(images=scene, models=models, transform=transform)
    assert [table.sizes["row"] for table in result.values()] == [0, 0, 0]


def test_unusable_models_are_all_named(find, models):
    bad = {"line": grid(9, 1) @ [[1, 2], [0, 1]], "twice": np.tile(models["a"][:3], (2, 1))}
    with pytest.raises(fv.InputError, match=r"(?s)twice: it has 3 distinct.*at least 4.*line: .*one line"):
        find.run(images=models["a"], models=models | bad, transform="affine")
    assert find.run(images=bad["line"], models=bad)["detections"].model.values.tolist() == ["line"]


def test_contradictory_limits_are_refused(find, models):
    with pytest.raises(fv.GraphError, match="one scale; for a range, use the transform similarity"):
        find.run(images=models["a"], models=models, transform="rigid", scale="1:2")


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_the_same_bits_for_any_split_and_order(find, models, transform, random):
    placed = [
        mapped(models[name], matrix(**random_pose(random, transform, 300 * n)))
        for n, name in enumerate("eac")
    ]
    scene = np.vstack([observed(random, np.vstack(placed), extra=20), grid(12, 12) - 500])
    models["lattice"] = grid(4, 3)
    bound = find.bind(models=models, mirror=True, effort=0.001, **search(transform))
    whole = bound.run(images=scene, workers=1)
    assert {"a", "c", "e", "lattice"} >= set(whole["detections"].model.values) > {"lattice"}
    for shards in (2, 6):
        backwards = dict(reversed(models.items()))
        assert_same(whole, bound.run(images=scene, models=backwards, shards=shards, workers=2, tile=shards))
    assert_same(whole, bound.run(images=random.permutation(scene)), ignore=["scene_point"])


def test_bounds_on_work_are_reported_and_spare_other_models(find, models):
    scene = np.vstack([grid(25, 25), mapped(models["a"], matrix(900, 0, 20))])
    bound = find.bind(images=scene, models={"a": models["a"], "lattice": grid(5, 5)})
    assert bound.run()["overloads"].sizes["row"] == 0
    result = bound.run(effort=0.002)
    assert result["overloads"].model.values.tolist() == ["", "lattice"]
    assert "a" in result["detections"].model.values


def test_regions_of_an_image_as_the_scene(find, random):
    model = grid(5, 4, 40)[random.permutation(20)[:14]] + random.uniform(-12, 12, (14, 2))
    model -= (model.min(axis=0) + model.max(axis=0)) / 2
    image = np.zeros((300, 320), np.uint8)
    for x, y in mapped(model, matrix(160, 150, -35)):
        image[disk((y, x), 4)] = 200
    points = fv.table_points(fv.load("regions")(images=image)["regions"], weight="area")
    graph = fv.Graph(find(images=points, models={"holes": model}))
    result = graph.run()
    assert poses(result["detections"]) == pytest.approx(np.array([[160, 150, -35, 1]]), abs=0.15)
    assert sorted(map(int, result["matches"].scene_id.values)) == list(range(1, 15))
    assert_same(result, graph.run(tile=64, workers=2))


def test_files_on_the_command_line(cli, models):
    for folder in ("scenes", "patterns"):
        Path(folder).mkdir()
    for name, points in models.items():
        np.savetxt(f"patterns/{name}.csv", points, delimiter=",")
    np.savetxt("scenes/one.csv", mapped(models["b"], matrix(5, -7, 60, 1.5)), delimiter=";", header="x;y")
    Path("scenes/none.csv").write_text("x,y\n")
    Path("scenes/bad.csv").write_text("x,y\n1,two\n")
    output = cli("run", "find_points", "scenes", "--models", "patterns/", "--scale", "0.5:2", status=1)
    assert "scenes/bad.csv: line 2: y is 'two'" in output
    (row,) = csv.DictReader(Path("flowvision-out/detections.csv").read_text().splitlines())
    assert ",".join(row).startswith(
        "image,model,x,y,angle,scale,score,significance,h00,h01,h02,h10,h11,h12,h20,h21,mirrored,residual,"
        "sigma_x,sigma_y,sigma_angle,sigma_scale,symmetry"
    )
    assert (row["image"], row["model"]) == ("scenes/one.csv", "b")
    assert [float(row[name]) for name in POSE] == pytest.approx([5, -7, 60, 1.5])


def test_the_cache_follows_the_points_and_spares_the_search(find, models):
    def run(**given):
        return find.run(images="scene.csv", models=models, cache="cache", **given)

    np.savetxt("scene.csv", models["a"])
    first = run()
    assert_same(first, again := run())
    assert not computed(again)
    assert "votes" not in computed(run(min_score=0.9))
    np.savetxt("scene.csv", models["b"])
    assert run()["detections"].model.item() == "b"
    models["b"], models["c"] = models["c"], models["b"]
    assert run()["detections"].model.item() == "c"


def test_a_saved_matcher_and_a_cluster_give_the_same(find, models, cluster, random):
    scene = observed(random, mapped(models["d"], matrix(200, 300, 10)))
    bound = find.bind(models=models)
    result = bound.run(images=scene)
    assert result["detections"].model.item() == "d"
    bound.save("patterns.fv")
    assert_same(result, fv.load("patterns.fv").run(images=scene))
    assert_same(bound.run(images=scene, mirror=True), fv.load("patterns.fv").run(images=scene, mirror=True))
    assert_same(result, bound.run(images=scene, scheduler=cluster, shards=3))
