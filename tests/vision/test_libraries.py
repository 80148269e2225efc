"""Many models: the index, ranking, and the bounds on work."""

from dataclasses import replace

import numpy as np
import pytest
from skimage import data

import flowvision as fv
from datasets.make_demo import coverage
from flowvision.engine.blueprint import Ref
from flowvision.vision.matching import tally, words
from flowvision.vision.matching.coarse import TURN, angle_of
from flowvision.vision.matching.hashing import fill_buckets
from tests.scenes import assert_same, bracket, detections, photograph, random_part, template

PARTS = {f"part{seed:02}": random_part(seed) for seed in range(40)}
GROUNDS = data.camera, data.gravel, data.brick, data.grass


@pytest.fixture(scope="module")
def models():
    return {name: (255 * coverage(part, (141, 141), 70, 70)).astype(np.uint8) for name, part in PARTS.items()}


@pytest.fixture(scope="module")
def find(models):
    blueprint = fv.load("find2d").blueprint
    listing = replace(blueprint, outputs=blueprint.outputs | {"ranked": Ref("ranked")})
    return fv.Graph(listing).bind(models=models, scale=(0.75, 1.1))


@pytest.fixture(scope="module")
def scenes():
    """Each with the names of its parts, from the left."""
    random, made = np.random.default_rng(0), []
    for ground in GROUNDS * 2:
        names, top = random.choice(list(PARTS), 3).tolist(), random.integers(300)
        placed = [
            (PARTS[name], 85 + 160 * n, 90, random.uniform(0, 360), random.uniform(0.8, 1.05), 250)
            for n, name in enumerate(names)
        ]
        made.append((photograph((180, 490), placed, ground()[top : top + 180, :490] * 0.7), names))
    return made


def names_in(result):
    return result["detections"].sortby("x").model.values.tolist()


def test_each_part_is_told_from_the_rest_of_the_library(find, scenes):
    for scene, names in scenes:
        result = find.run(images=scene)
        assert names_in(result) == names
        assert result["overloads"].sizes["row"] == 0


def test_shards_and_tiles_change_nothing(find, scenes):
    assert_same(find.run(images=scenes[1][0], shards=1), find.run(images=scenes[1][0], shards=7, tile=100))


def test_no_accidents_in_a_library(find, random):
    images = [ground() for ground in GROUNDS] + [data.text(), random.integers(0, 256, (300, 300), np.uint8)]
    assert find.run(images=images)["detections"].sizes["row"] == 0


def test_learned_statistics_save_verifications_and_keep_the_detections(find, models, scenes, tmp_path):
    learner = fv.load("learn_ranking").bind(
        images=[scene for scene, _ in scenes[:4]], models=models, scale=(0.75, 1.1)
    )
    statistics = learner.run()["statistics"]
    assert statistics.verified[statistics.evidence == "polarity"].sum() == 12
    learner.write(tmp_path, report=False, tile=200)
    ranked = find.bind({"ranked.max_work": 50}, statistics=tmp_path / "statistics.csv")
    before = after = 0
    for scene, names in scenes[4:]:
        result = ranked.run(images=scene)
        assert names_in(result) == names
        assert_same(result, ranked.run(images=scene, statistics=statistics, tile=120))
        before, after = (
            before + find.run(images=scene)["ranked"].sizes["row"],
            after + result["ranked"].sizes["row"],
        )
    assert after < 0.7 * before
    ranked.save(tmp_path / "ranked.toml")
    assert (
        fv.load(tmp_path / "ranked.toml").blueprint.steps["ranked"].values
        == ranked.blueprint.steps["ranked"].values
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "needs the columns"),
        ("", "no rows"),
        ("version,evidence,value,verified,rejected\n1,LEAD,a,1,1\n", "no evidence"),
        ("version,evidence,value,verified,rejected\n2,model,a,1,1\n", "format version 2"),
        ("version,evidence,value,verified,rejected\n1,model,a,-1,1\n", "greater than or equal to 0"),
    ],
)
def test_bad_statistics(text, message, tmp_path):
    (tmp_path / "statistics.csv").write_text(text)
    with pytest.raises(fv.GraphError, match=message):
        fv.load("find2d").bind(statistics=tmp_path / "statistics.csv")


def test_a_dense_texture_reaches_the_bound_and_says_so():
    y, x = np.mgrid[:128, :128]
    board = ((x // 5 + y // 5) % 2 * 200).astype(np.uint8)
    graph = fv.load("find2d").bind({"ranked.max_per_cell": 20}, models=board[:30, :30], scale=(0.8, 1.2))
    result = graph.run(images=board)
    overloads = result["overloads"]
    assert sorted(zip(overloads.x0.values, overloads.y0.values, strict=True)) == [
        (0, 0),
        (0, 64),
        (64, 0),
        (64, 64),
    ]
    assert (overloads.skipped > 0).all()
    assert_same(result, graph.run(images=board, tile=50))


def test_the_widest_range_of_scales():
    scene = photograph((200, 300), [(bracket, 60, 100, 10, 0.4, 220), (bracket, 200, 100, 80, 1.1, 220)])
    found = detections(scene, template(bracket), scale=(0.05, 20))
    assert [each.scale for each in found] == pytest.approx([0.4, 1.1], rel=0.02)


def test_a_look_up_equals_brute_force(random):
    centre = np.array([250, 3, 60, 127, 40])
    stored = (centre + random.integers(-20, 21, (4000, 5))) % 256
    families = random.integers(0, words.FAMILIES, len(stored))
    packed = np.array(
        [words.word_of(family, tuple(row)) for family, row in zip(families, stored, strict=True)]
    )
    offsets, order = fill_buckets(words.keys_of(packed), np.arange(len(packed)), words.KEYS)
    matches = np.empty(len(packed) + 1, np.uint32)
    for sought in (centre + random.integers(-12, 13, (20, 5))) % 256:
        count = words.look_up(offsets, packed[order], words.word_of(1, tuple(sought)), matches)
        is_near = (abs((stored - sought + 128) % 256 - 128) <= words.PLAY).all(axis=1) & (families == 1)
        assert is_near.any()
        assert sorted(order[matches[:count]]) == np.flatnonzero(is_near).tolist()


@pytest.mark.parametrize("count", [0, 3, 48, 255])
def test_a_tally_equals_a_sum(count, random):
    is_set = random.random((40, 130)) < np.linspace(0, 1, 130)
    bits, chosen = np.zeros((40, 3), np.uint64), random.integers(0, 40, count)
    for row, column in np.argwhere(is_set):
        tally.set_column(bits[row], column)
    fields, counts = np.zeros((tally.FIELDS, 3), np.uint64), np.empty(24, np.uint64)
    tally.tally(bits.ravel(), 3 * chosen, fields, counts)
    assert counts.view(np.uint8)[:130].tolist() == is_set[chosen].sum(axis=0).tolist()
    assert not fields.any()


def test_the_quick_angle(random):
    for angle in random.uniform(0, TURN, 200):
        error = angle_of(3 * np.exp(2j * np.pi * angle / TURN)) - angle
        assert abs((error + TURN / 2) % TURN - TURN / 2) < 0.7
