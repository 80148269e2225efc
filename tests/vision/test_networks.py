"""Semantic networks: searches against brute force and NetworkX, and things found from pixels."""

import csv
import re
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import shapely
from PIL import Image

import flowvision as fv
from tests.figures import hammer, hammer_scene, render, sheet, strays
from tests.scenes import assert_same
from tests.small_networks import disagreements, random_case

METHODS = ["depth", "breadth", "best", "cliques"]


def test_every_method_equals_brute_force(random):
    for _ in range(150):
        assert not disagreements(*random_case(random))


@pytest.mark.parametrize("seed", range(8))
def test_the_largest_cliques_are_those_of_the_modular_product(seed):
    model, scene = nx.gnp_random_graph(5, 0.5, seed), nx.gnp_random_graph(6, 0.5, seed + 100)
    product = nx.relabel_nodes(nx.modular_product(model, scene), lambda pair: tuple(map(str, pair)))
    assert nx.utils.edges_equal(fv.association_graph(model, scene, induced=True).edges, product.edges)
    cliques = list(map(frozenset, nx.find_cliques(product)))
    largest = {each for each in cliques if len(each) == max(map(len, cliques))}
    found = fv.largest_cliques(model, scene, induced=True, most=1000)
    assert len(found) == len(largest)
    assert {frozenset(each.pairs.items()) for each in found} == largest
    assert len(fv.largest_cliques(model, scene, induced=True, most=1)) == 1


@pytest.mark.parametrize("method", METHODS)
def test_a_search_keeps_to_its_limit_and_says_so(method):
    model, scene = nx.cycle_graph(5), nx.grid_2d_graph(3, 3)
    whole = fv.best_matching(model, scene, method=method)
    assert (len(whole.pairs), whole.proved) == (4, True)  # A grid has no odd cycle.
    assert fv.best_matching(model, scene, method=method, limit=whole.steps) == whole
    cut = fv.best_matching(model, scene, method=method, limit=whole.steps - 1)
    assert (cut.proved, cut.steps) == (False, whole.steps - 1)
    assert cut.pairs


def test_the_orders_differ_as_their_names_say():
    model, scene = nx.path_graph(6), nx.complete_graph(8)
    sizes = [len(fv.best_matching(model, scene, method=each, limit=50).pairs) for each in METHODS[:3]]
    assert sizes == [6, 2, 6]


def test_weights_choose_between_partial_matchings():
    scene = fv.Network({1: {"kind": "a"}, 2: {"kind": "b"}})
    for weight, kept in ((0.5, "b"), (2, "a")):
        model = fv.Network({"a": {"kind": "a", "weight": weight}, "b": {"kind": "b"}}, ["a on b"])
        assert list(fv.best_matching(model, scene).pairs) == [kept]


@pytest.mark.parametrize("hidden", ["handle", "head", "claw", "face"])
def test_a_hammer_is_found_with_one_part_hidden(hidden, random):
    picture = render(list(hammer().values()), random, noise=0)[0]
    for style, way in [
        ("greys", "absent"),
        ("silhouette", "absent"),
        ("gaps", "absent"),
        ("greys", "covered"),
    ]:
        image, centres = hammer_scene(random, hidden, way, style, others=3)
        for model in ("hammer", picture):
            result = fv.load("match_graph").run(images=image, models=model)
            assert result["matches"]["proved"].values.tolist() == [True]
            pairs = result["pairs"].to_dataframe()
            for name, (x, y) in centres.items():
                nearest = pairs.node[np.hypot(pairs.x - x, pairs.y - y) < 8]
                assert nearest.item() == name if isinstance(model, str) else len(nearest) == 1
            if way == "absent" and isinstance(model, str):
                assert result["matches"]["missing"].item() == hidden


def test_accidental_matches_are_no_more_than_their_significance_predicts(random):
    kinds = {name: {"kind": name} for name in "abc"}
    graph = fv.load("match_networks").bind(models=fv.Network(kinds, ["a on b", "b by c"]), max_missing=0)

    def scene(arcs, planted=()):
        nodes = {n: {"kind": "abcde"[n % 5]} for n in range(40)}
        dealt = [(a, random.choice(["on", "by"]), b) for a, b in random.integers(0, 40, (arcs, 2)) if a != b]
        return fv.Network(nodes, [*dealt, *planted])

    scenes = {str(n): scene(random.integers(10, 80)) for n in range(150)}
    found = graph.run(images=scenes)["matches"]["significance"].values
    assert len(found) > 10
    for level in (-1, -0.5, 0, 0.5):
        assert (found >= level).sum() <= len(scenes) * 10**-level
    # 8 x 8 x 8 choices of partners, two arcs that each join one pair of 40 x 39, and three sizes of match.
    alone = scene(0, [(0, "on", 1), (1, "by", 2)])
    assert 10 ** -graph.run(images=alone)["matches"]["significance"].item() == pytest.approx(
        3 * 8**3 / 1560**2
    )
    assert not graph.run(images=alone, min_significance=3.5)["matches"].sizes["row"]


def test_measured_arcs_match_as_the_same_arcs_from_a_file_do(random):
    Image.fromarray(hammer_scene(random, others=3)[0]).save("scene.png")
    model, seen = fv.read_network("hammer"), []

    @fv.node
    def keep(network: fv.Network) -> int:
        seen.append(network)
        return 0

    keep(fv.load("parts")(images="scene.png")["network"]).compute()
    seen[0].save("scene.toml")
    assert list(seen[0].arcs) == fv.read_network("scene.toml").arcs
    found = fv.best_matching(model, seen[0])
    assert (len(found.pairs), found) == (4, fv.best_matching(model, fv.read_network("scene.toml")))


def test_toml_is_not_saved_under_a_name_that_would_be_read_as_graphml():
    with pytest.raises(fv.InputError, match="saved as TOML"):
        fv.read_network("hammer").save("hammer.graphml")
    assert not Path("hammer.graphml").exists()


def test_stray_shapes_are_no_hammer(random):
    result = fv.load("match_graph").run(images=render(strays(20, random), random)[0], models="hammer")
    assert (result["parts"].sizes["row"], result["matches"].sizes["row"]) == (20, 0)
    assert result["searches"]["proved"].item()


@pytest.mark.parametrize("method", METHODS)
def test_the_command_finds_each_instance_of_each_model(cli, random, method):
    mallet = [(shapely.box(-7, 14, 7, 130), 200), (shapely.box(-24, -14, 24, 14), 200)]
    whole = list(hammer().values())
    Path("tools").mkdir()
    Image.fromarray(render(mallet, random)[0]).save("tools/mallet.png")
    fv.network_of_picture(render(whole, random)[0]).save("tools/hammer.toml")
    tools = [
        render(each, random, 0.9, angle)[0] for each, angle in ((whole, 30), (mallet, 100), (whole, 250))
    ]
    Image.fromarray(sheet(tools)[0]).save("bench.png")
    cli("run", "match_graph", "bench.png", "--models", "tools", "--method", method, "--out", "out")
    rows = sorted(
        csv.DictReader(Path("out/matches.csv").read_text().splitlines()), key=lambda row: float(row["x"])
    )
    assert [(row["model"], float(row["score"])) for row in rows] == [
        ("hammer", 1),
        ("mallet", 1),
        ("hammer", 1),
    ]


def test_tiles_and_the_cache_change_nothing(random, tmp_path):
    graph = fv.load("match_graph").bind(images=hammer_scene(random, "face", others=4)[0], models="hammer")
    whole = graph.run()
    assert whole["matches"].sizes["row"] == 1
    assert_same(whole, graph.run(tile=45, workers=2, cache=tmp_path))
    assert_same(whole, graph.run(cache=tmp_path, force="found"))


def test_a_cut_out_is_a_model(random):
    grey = render(list(hammer((200,) * 4).values()), random, noise=0)[0]
    Image.fromarray(np.stack([0 * grey, 255 * (grey > 115).astype(np.uint8)], axis=2)).save("cut.png")
    assert fv.load("match_graph").run(images=grey, models="cut.png")["matches"]["nodes"].item() == 4
    assert len(fv.read_network("cut.png").nodes) == 4


def test_parts_are_named_and_measured(random):
    shapes = {
        "triangle": shapely.Polygon([(0, 0), (60, 0), (20, 40)]),
        "rectangle": shapely.box(0, 0, 80, 20),
        "quadrilateral": shapely.Polygon([(0, 0), (80, 0), (55, 40), (25, 40)]),
        "ellipse": shapely.Point(0, 0).buffer(20),
        "blob": shapely.Point(0, 0).buffer(40) - shapely.Point(0, 25).buffer(35),
    }
    for name, shape in shapes.items():
        image, (placed,) = render([(shape, 200)], random, angle=-25)
        part = fv.load("parts").run(images=image)["parts"].to_dataframe().squeeze()
        assert part["shape"] == name
        assert (part.x, part.y) == pytest.approx(placed.centroid.coords[0], abs=1)
        assert (part.area, part.grey) == pytest.approx((shape.area, 200), rel=0.06)
        if name == "rectangle":
            assert (part.angle, part.elongation, part.length) == pytest.approx((25, 4, 80), rel=0.03)


def test_a_network_of_groups_finds_a_triangle(random):
    drawn = [(shapely.Polygon([(0, 0), (90, 0), (40, 80)]), 200), (shapely.box(150, 0, 230, 80), 200)]
    image, placed = render(drawn, random, noise=2, margin=40)
    model = fv.Network({name: {"shape": "line"} for name in "abc"}, ["a L b", "b L c", "c L a"])
    network = fv.relate_groups(fv.load("groups")(images=image)["groups"])
    found = fv.match_networks(network, fv.pool_networks(model, of="groups"), max_missing=0).matches.compute()
    assert (found["x"].item(), found["y"].item()) == pytest.approx(placed[0].centroid.coords[0], abs=3)


def test_networks_are_read_from_toml_and_graphml(cli):
    scene = nx.Graph([("p", "q", {"relation": "joins"}), ("q", "r", {"relation": "joins"})])
    nx.set_node_attributes(scene, {"p": 1, "q": 5, "r": 9}, "size")
    nx.write_graphml(scene, "scene.graphml")
    text = (
        'arcs = ["big joins mid"]\r\n[nodes]\r\nbig = { size = { min = 8 } }\r\nmid = { size = [4, 5] }\r\n'
    )
    Path("pair.toml").write_bytes(text.encode("utf-8-sig"))
    cli("run", "match_networks", "scene.graphml", "--models", "pair.toml", "--out", "out")
    rows = csv.DictReader(Path("out/pairs.csv").read_text().splitlines())
    assert {row["node"]: row["part"] for row in rows} == {"big": "r", "mid": "q"}
    fv.read_network("scene.graphml").save("scene.toml")
    assert vars(fv.read_network("scene.toml")) == vars(fv.Network.of(scene))
    assert fv.read_network("scene.toml").to_networkx().number_of_edges() == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[nodes]\na = {", "at end of document"),
        ("[nodes]\na = {}\nb = ]\n", "line 3"),
        ("version = 2\nlinks = []", "upgrade flowvision"),
        ("[nodes]\na = {}\narcs = []", "put arcs above"),
        ("", "[nodes] is missing"),
        ("[nodes]", "at least one node"),
        ("arcs = ['a on c']\n[nodes]\na = {}\nb = {}", "unknown node 'c'"),
        ("arcs = ['a tuches b']\n[nodes]\na = {}\nb = {}", "did you mean 'touches'"),
        ("[nodes]\na = { shape = 'triangel' }", "did you mean 'triangle'"),
        ("[nodes]\na = { colour = 'red' }", "unknown property 'colour'"),
        ("[nodes]\na = { area = 40 }", "give it a range"),
        ("[nodes]\na = { area = { min = 4, max = 3 } }", "is no range"),
        ("[nodes]\na = { optional = true }", "nodes may be marked required"),
        ("[nodes]\na = { weight = -1 }", "weight must be a number above 0"),
    ],
)
def test_a_bad_model_is_named_with_its_fault(text, message):
    Path("mine.toml").write_text(text)
    with pytest.raises(fv.FlowvisionError, match=f"mine.*{re.escape(message)}"):
        fv.load("match_graph").run(images=np.zeros((9, 9)), models="mine.toml")
