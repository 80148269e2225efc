import itertools
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from skimage import data

import flowvision as fv
from benchmarks.boxes import Block, Setting, measured_heights, random_scene, render
from tests.scenes import assert_same, blobs, save
from tests.sketches import painted, regular, segments, sides, whole

SUN = Setting(np.exp(0.7j), np.radians(45))
SQUARE = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])


@pytest.fixture(scope="module")
def graph():
    return fv.load("infer_3d")


@pytest.fixture(scope="module")
def town():
    return random_scene(101, rows=2, columns=2)


def inferred(ends, side=600, **light):
    """The tables for traced lines, which have no contrast to go by."""
    lines, tile = segments(ends), whole(side)
    groups = fv.group.function(lines, min_junction_significance=0.0, tile=tile)
    light = fv.find_light.function(fv.pair_corners.function(lines, tile=tile), **light)
    tables = fv.infer_3d.function(lines, groups, light, tile=tile)._asdict()
    return {"light": light} | {name: pd.DataFrame(table.columns()) for name, table in tables.items()}


def at(table, place):
    """The rows of the curve whose middle is nearest."""
    misses = abs((table.x0 + table.x1 + 1j * (table.y0 + table.y1)) / 2 - place)
    assert misses.min() < 6
    return table[misses == misses.min()]


def box_and_shadow(centre, half, shadow_of):
    """The shadow falls past the square's third corner."""
    top = centre + half * SQUARE
    outline = [top[1], *shadow_of(top[1:]), top[3]]
    return [*sides(top), *sides(np.array(outline))[:-1]]


def test_heights_and_light_from_pixels(graph, town):
    blocks, setting, image = town
    result = graph.run(images=image, elevation=np.degrees(setting.elevation))
    assert result["light"].direction.item() == pytest.approx(
        np.degrees(-np.angle(setting.ray)) % 360, abs=0.5
    )
    heights, is_outlined, others = measured_heights(result["surfaces"], blocks, setting)
    np.testing.assert_allclose(
        heights / np.tan(setting.elevation), [each.height for each in blocks], rtol=0.02
    )
    assert (is_outlined.all(), others) == (True, 0)
    assert_same(result, graph.run(images=image, elevation=np.degrees(setting.elevation), tile=90))


def test_heights_are_in_proportion_in_a_leaning_view(graph):
    blocks, setting, image = random_scene(102, np.radians(25), rows=1)
    heights, _, _ = measured_heights(graph.run(images=image)["surfaces"], blocks, setting)
    np.testing.assert_allclose(heights, [each.height for each in blocks], rtol=0.05)


def test_a_shadow_on_a_roof_measures_from_that_roof(graph):
    blocks = [Block(120 + 110j, 75 + 65j, 1, 20, 0.75), Block(100 + 95j, 22 + 18j, np.exp(0.1j), 45, 0.95)]
    surfaces = graph.run(images=render(blocks, SUN, (240, 260)))["surfaces"]
    np.testing.assert_allclose(np.unique(surfaces.height), [20, 45], rtol=0.02)


def test_a_tank_is_measured_by_its_round_shadow(graph):
    disc = 90 + 80j + 40 * regular(120)
    shadow = [(disc + step * SUN.ray, 40) for step in range(31)]
    image = painted((190, 200), [*shadow, (disc, 220)], ground=140)
    surfaces = graph.run(images=image, direction=-np.degrees(0.7))["surfaces"]
    np.testing.assert_allclose(surfaces.z, 30, rtol=0.03)
    np.testing.assert_allclose(np.hypot(surfaces.x - 90, surfaces.y - 80), 40, atol=1)


def test_edges_markings_and_shadows_from_pixels(graph):
    top, step = 100 + 100j + 50 * SQUARE, 60 * SUN.ray
    shadow = np.array([top[1], *(top[1:] + step), top[3]])
    stripe = [(np.array([50 + 75j, 150 + 75j, 150 + 90j, 50 + 90j]), 175)]
    # Paint on the ground, which the shadow's edge crosses.
    road = [
        ([175 + 140j, 196 + 140j, 196 + 155j, 175 + 155j], 75),
        ([196 + 140j, 260 + 140j, 260 + 155j, 196 + 155j], 230),
    ]
    curves = graph.run(images=painted((240, 280), [(shadow, 40), (top, 235), *stripe, *road], 130))[
        "curves"
    ].to_dataframe()
    expected = {
        100 + 50j: "edge",
        100 + 150j: "edge",
        100 + 75j: "marking",
        150 + 189j: "shadow",
        218 + 140j: "marking",
    }
    assert {place: at(curves, place).kind.item() for place in expected} == expected


def test_a_sloping_roof():
    def shadow_of(corners):
        return corners + SUN.ray * (30 + 0.2 * (corners.real - 150))

    surfaces = inferred(box_and_shadow(200 + 200j, 50, shadow_of), direction=-np.degrees(0.7))["surfaces"]
    np.testing.assert_allclose(surfaces.z, 30 + 0.2 * (surfaces.x - 150), atol=0.1)
    assert surfaces.slope[0] == pytest.approx(np.degrees(np.arctan(0.2)), abs=0.1)


def test_the_rays_of_a_near_lamp_converge():
    lamp, lines = -60 - 40j, []
    for index, centre in enumerate([100 + 100j, 420 + 110j, 110 + 400j, 290 + 260j, 460 + 450j]):
        lines += box_and_shadow(
            centre,
            22 + 3 * index,
            lambda corners: lamp + (corners - lamp) * (1 + 30 / abs(corners[1] - lamp)),
        )
    result = inferred(lines)
    assert (result["light"].x, result["light"].y, result["light"].sense) == pytest.approx(
        (-60, -40, -1), abs=1
    )
    assert result["surfaces"].surface.nunique() == 5
    assert len(inferred(lines, away_from=(-60, -40))["shadows"]) == len(result["shadows"]) >= 8


def test_a_surface_needs_three_quarters_of_its_outline():
    lines = box_and_shadow(200 + 200j, 50, lambda corners: corners + 30 * SUN.ray)
    stub = (lines[0][1] - 40, lines[0][1])
    assert inferred([stub, *lines[1:]])["surfaces"].height.to_numpy() == pytest.approx(30, abs=0.1)
    result = inferred([*lines[1:3], *lines[4:]])
    assert result["surfaces"].empty
    np.testing.assert_allclose(result["shadows"][["height0", "height1"]], np.full((2, 2), 30), atol=0.1)


def test_the_weightier_evidence_wins():
    result = inferred(box_and_shadow(200 + 200j, 50, lambda corners: corners + 40 * SUN.ray))
    # The shadow of the upright edge ends in a fork with two edges, which makes it look like a third.
    curve, evidence = (at(result[name], 250 + 150j + 20 * SUN.ray) for name in ("curves", "evidence"))
    weights = evidence.groupby("kind").weight.sum()
    assert {"follows a ray", "in a fork"} <= set(evidence.reason)
    assert (curve.kind.item(), curve.weight.item(), curve.against.item()) == (
        "shadow",
        pytest.approx(weights["shadow"]),
        pytest.approx(weights["edge"]),
    )


def test_an_edge_that_is_hidden_makes_an_edge_of_what_hides_it():
    lines = box_and_shadow(200 + 200j, 50, lambda corners: corners + 30 * SUN.ray)
    lines[0] = (185 + 150j, 250 + 150j)
    lines[3] = (150 + 250j, 150 + 185j)
    result = inferred([*lines, (135 + 200j, 200 + 135j), (200 + 135j, 120 + 60j)], direction=-np.degrees(0.7))
    hider, hidden = at(result["curves"], 167 + 167j).iloc[0], at(result["curves"], 200 + 250j).iloc[0]
    assert (hider.kind, hider.layer, hidden.layer) == ("edge", 0, 1)
    assert "hides an edge" in set(at(result["evidence"], 167 + 167j).reason)
    assert Counter(result["relations"].query("inference == 4").relation) == {"behind": 2}


def test_overlapping_cards_are_put_in_order(graph):
    cards = [(80 + 70j + k * (45 + 30j) + 45 * SQUARE * np.exp(0.15j * k), 110 + 60 * k) for k in range(3)]
    curves = graph.run(images=painted((200, 250), cards, ground=40))["curves"].to_dataframe()
    far_sides = [(card[0] + card[3]) / 2 for card, _ in cards]
    assert [at(curves, place).layer.item() for place in far_sides] == [2, 1, 0]
    assert len(curves.groupby(["body_x", "body_y"])) == 3


def test_a_circular_depth_order_loses_its_slightest_step():
    corners = 300 + 300j + 80 * regular(3)
    # Each line ends on the next; the last falls well short of it.
    lines = [
        (a + (a - b) * 0.4, b + (a - b) / abs(a - b) * short)
        for (a, b), short in zip(sides(corners), (0, 0, 6), strict=True)
    ]
    result = inferred(lines)
    assert [at(result["curves"], sum(line) / 2).layer.item() for line in lines] == [2, 1, 0]
    assert (result["relations"].inference == 4).sum() == 2


@pytest.mark.parametrize(
    ("lines", "inference", "relation"),
    [
        ([(100, 160), (180, 290)], 1, "collinear"),
        ([(100, 160), (160, 190 + 80j)], 3, "meet"),
        ([(100, 200), (150, 170 + 60j)], 4, "no nearer"),
        ([(100, 200), (130 - 50j, 170 + 60j)], 5, "not both occluding"),
        ([(100, 200), (90 + 10j, 210 + 10j)], 6, "parallel"),
        (np.exp(0.25j * np.arange(4))[:, None] * [90, 200], 7, "parallel or meeting"),
        (100 + np.add.outer(20 * np.arange(5), [0, 80j]), 8, "coplanar and equally spaced"),
        (100 + np.add.outer(25 * np.arange(5), [0, 14]), 8, "equally spaced"),
        ([(100 + 30 * k, 100 + 30 * k + (50 + k**3) * 1j) for k in range(5)], 9, "collinear"),
    ],
)
def test_each_inference_from_its_group(lines, inference, relation):
    found = inferred(np.array(lines) + 200j)["relations"]
    assert relation in set(found.relation[found.inference == inference])


def test_arcs_of_one_circle_are_on_one_arc_in_space(graph):
    image = painted((180, 180), [(90 + 90j + 60 * regular(200), 200), ([80, 98, 98 + 180j, 80 + 180j], 60)])
    relations = graph.run(images=image)["relations"].to_dataframe()
    assert list(relations.relation[relations.inference == 2]) == ["on one arc"] * 2


def test_no_light_and_no_heights_without_shadows(graph):
    tiles = [(50 + 50j + 70 * complex(*place) + 20 * SQUARE, 200) for place in np.ndindex(3, 2)]
    inked = [(90 + 90j + half * SQUARE * np.exp(0.3j), grey) for half, grey in ((60, 20), (52, 150))]
    flat = blobs((300, 300)), painted((180, 250), tiles), painted((180, 180), inked, ground=200)
    for image in (*flat, data.checkerboard()):
        result = graph.run(images=image)
        assert result["light"].rays.item() == 0
        assert result["shadows"].sizes["row"] == result["surfaces"].sizes["row"] == 0


def test_one_light_at_most(graph):
    with pytest.raises(fv.GraphError, match="only one of"):
        graph.run(images=blobs((20, 20)), direction=10, towards=(5, 5))


def read_obj(path):
    """The corners of each face."""
    vertices, faces = [], []
    for kind, *words in map(str.split, Path(path).read_text().splitlines()):
        if kind == "v":
            vertices.append(tuple(map(float, words)))
        elif kind == "f":
            faces.append([vertices[int(word)] for word in words])
    return faces


def test_the_mesh_is_closed_and_has_the_blocks_volume(graph, town, cli):
    blocks, setting, image = town
    elevation = np.degrees(setting.elevation)
    cli("run", "infer_3d", save("town.png", image), "--elevation", elevation, "--out", "out", "--no-cache")
    surfaces = graph.run(images=image, elevation=elevation)["surfaces"]
    fv.write_mesh(surfaces, "town.obj")
    faces = read_obj("town.obj")
    assert faces == read_obj("out/surfaces/town.obj")
    edges = Counter((face[index - 1], face[index]) for face in faces for index in range(len(face)))
    assert all(count == edges[end, start] == 1 for (start, end), count in list(edges.items()))
    volume = (
        sum(np.linalg.det([face[0], *pair]) for face in faces for pair in itertools.pairwise(face[1:])) / 6
    )
    assert volume == pytest.approx(sum(4 * b.half.real * b.half.imag * b.height for b in blocks), rel=0.03)
    with pytest.raises(fv.InputError, match="written as OBJ"):
        fv.write_mesh(surfaces, "town.stl")
    with pytest.raises(fv.InputError, match="no column 'z'"):
        fv.write_mesh(surfaces.drop_vars("z"), "town.obj")
