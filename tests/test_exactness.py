"""Every ready graph gives the same bits however the work is split."""

import numpy as np
import pytest

import flowvision as fv
from flowvision.catalog import ready_graphs
from tests.scenes import PARTS, assert_same, blobs, fading_edge, photograph, spiral, template
from tests.shapes_to_classify import training_set

TILE = 40
MODELS = {name: template(part) for name, part in PARTS.items()}


def with_holes():
    image = blobs((90, 130), 1).astype(np.float32)
    image[30:45, 35:50] = image[79:81] = np.nan
    return image


def diagonal_corners():
    image = np.zeros((120, 120), np.uint8)
    image[30:40, 30:40] = image[40:50, 40:50] = image[70:80, 80:90] = image[80:90, 70:80] = 200
    return image


def loop_on_seam():
    y, x = np.mgrid[:100, :100]
    return (np.clip(25 - np.hypot(x - 39.5, y - 39.5), 0, 1) * 200).astype(np.uint8)


IMAGES = {
    "one pixel": lambda: np.full((1, 1), 9, np.uint8),
    "one row": lambda: blobs((1, 100)),
    "blank": lambda: np.full((90, 100), 77, np.uint8),
    "all invalid": lambda: np.full((50, 90), np.nan),
    "invalid pixels": with_holes,
    "thin remainder": lambda: blobs((2 * TILE + 1, 3 * TILE + 2), 2),
    "diagonal at a corner": diagonal_corners,
    "spiral": spiral,
    "loop on a seam": loop_on_seam,
    "weak edge": fading_edge,
    "noise": lambda: np.random.default_rng(3).integers(0, 256, (70, 90), np.uint8),
    "12 bits in 16": lambda: blobs((100, 90), 4).astype(np.uint16) * 16,
}


TESTED_APART = (
    "find_points",
    "traced",
    "traced_drawing",
    "traced_vanishing",
    "classify_table",
    "match_networks",
    "find3d",
    "recognize",
    "refine3d",
)
KNOWLEDGE = {
    "parse": {"grammars": "chromosomes", "tolerance": 3},
    "parse_layout": {"grammars": "houses"},
    "match_graph": {"models": "hammer", "min_score": 0.1},
}


def ready(name):
    if name.startswith("classify"):
        return fv.load(name).bind(train=training_set(2), features="all", model="shared", folds=0)
    if name == "cluster":
        return fv.load(name).bind(count=2)
    if name in KNOWLEDGE:
        return fv.load(name).bind(**KNOWLEDGE[name])
    return fv.load(name).bind(
        **({"models": MODELS, "scale": (0.5, 1.0)} if name in ("find2d", "align", "learn_ranking") else {})
    )


@pytest.fixture(
    scope="module",
    params=[name for name in ready_graphs() if name not in TESTED_APART],
)
def graph(request):
    return ready(request.param)


@pytest.mark.parametrize("kind", IMAGES)
def test_awkward_images(graph, kind):
    image, random = IMAGES[kind](), np.random.default_rng(len(kind))
    whole = graph.run(images=image, workers=1)
    for tile in (TILE, int(random.integers(17, 80))):
        split = {"tile": tile, "workers": int(random.integers(1, 4)), "shards": int(random.integers(1, 4))}
        assert_same(whole, graph.run(images=image, **split))


@pytest.mark.parametrize("name", ["regions", "labels", "edges", "lines"])
@pytest.mark.parametrize("tile", [1, 2, 3, 7])
def test_tiles_smaller_than_the_halo(name, tile):
    image = blobs((19, 23), tile, 1.5)
    assert_same(ready(name).run(images=image), ready(name).run(images=image, tile=tile))


@pytest.mark.parametrize(
    ("seed", "settings"),
    list(
        enumerate(
            [
                {},
                {"index.basis": "edges"},
                {"transform": "projective", "slant": 30},
                {"mirror": True, "border": "allow", "max_count": 1, "max_overlap": 0.5},
                {"ranked.max_per_cell": 1, "min_score": 0.3, "min_significance": -9},
            ]
        )
    ),
)
def test_find2d_with_any_tiles_shards_and_model_order(seed, settings):
    random = np.random.default_rng(seed)
    placed = [
        (
            part,
            *(np.array(centre) + random.uniform(-20, 20, 2)),
            random.uniform(-180, 180),
            random.uniform(0.55, 0.95),
            grey,
        )
        for part, centre, grey in zip(
            PARTS.values(), [(90, 90), (210, 80), (100, 200), (230, 210)], [250, 5, 240, 10], strict=True
        )
    ]
    scene = photograph((291, 323), placed, ground=blobs((291, 323), seed) * 0.4 + 70, seed=seed)
    graph = ready("find2d").bind(settings)
    whole = graph.run(images=scene, workers=1, shards=1)
    assert whole["overloads"].sizes["row"] if seed == 4 else whole["detections"].sizes["row"] == 4
    shuffled = {name: MODELS[name] for name in random.permutation(list(MODELS))}
    split = {"tile": int(random.integers(30, 200)), "workers": int(random.integers(1, 5)), "shards": seed + 1}
    assert_same(whole, graph.run(images=scene, models=shuffled, **split))
    window = {"images": scene, "window": (13, 7, 310, 280)}
    assert_same(graph.run(**window), graph.run(**window, **split))


@pytest.mark.parametrize("seed", range(3))
def test_points_arcs_and_groups(seed):
    points = fv.detect_edges(blobs((150, 170), seed, 4.0), sigma=0.6 + seed / 2)
    segments = fv.segment(fv.link_edges(points))
    graph = fv.Graph(
        {"points": points, "segments": segments, "groups": fv.group(segments, reach=12, min_significance=0)}
    )
    whole = graph.run()
    assert whole["groups"].sizes["row"] > 10
    assert_same(whole, graph.run(tile=23 + 14 * seed))


def test_a_cached_value_serves_any_tiling(graph, tmp_path):
    image = photograph((150, 170), [(PARTS["gear"], 80, 70, 10, 0.6, 220)])
    whole = graph.run(images=image)
    for tile in (50, 2048, 64):
        assert_same(whole, graph.run(images=image, tile=tile, cache=tmp_path))
    last = list(graph.blueprint.steps)[-1]
    for tile in (2048, 33):
        assert_same(whole, graph.run(images=image, tile=tile, cache=tmp_path, force=last))
