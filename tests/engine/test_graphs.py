"""Declaring nodes and building graphs, in Python and in TOML."""

from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import pytest

import flowvision as fv
from flowvision.catalog import ready_graphs
from tests.scenes import assert_same, blobs, computed, gear, photograph, save, template


class Unreadable:
    shape, dtype = (50, 50), np.dtype(np.uint8)

    def __getitem__(self, window):
        pytest.fail("a pixel was read")


def load(nodes, outputs='["out"]', head="version = 1", name="graph.toml"):
    Path(name).write_text(f'{head}\noutputs = {outputs}\n[inputs]\nimages = "Image"\n[nodes]\n{nodes}\n')
    return fv.load(name)


def test_building_and_planning_read_nothing():
    lines = fv.segment(fv.link_edges(fv.detect_edges(Unreadable())))
    assert repr(lines) == "<lazy Segments from segment>"
    assert [node.to_run for node in fv.Graph({"lines": lines}).plan(tile=25).nodes] == [4, 4, 4]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (
            lambda image: fv.otsu(fv.detect_edges(image)),
            "otsu: 'histogram' needs Histogram, but detect_edges gives EdgePoints",
        ),
        (
            lambda image: fv.detect_edges(image, sigmma=2),
            "unknown port or parameter 'sigmma'; did you mean 'sigma'",
        ),
        (lambda image: fv.detect_edges(image, sigma=-1), "'sigma' cannot be -1: it should be greater"),
        (lambda image: fv.detect_edges(image, sigma=np.nan), "'sigma' cannot be nan"),
        (lambda image: fv.detect_edges(image, 2), "give parameters by name"),
        (lambda image: fv.threshold(image), "'level' is missing"),
        (lambda image: fv.threshold(image, 3, polarity="light"), "'bright' or 'dark'"),
        (lambda image: fv.histogram("a.png"), "'image' needs Image"),
        (lambda image: fv.histogram(image).compute(tile=0), "tile must be a whole number"),
        (lambda image: fv.histogram(image).compute(tiles=9), "did you mean 'tile'"),
        (lambda image: fv.histogram(image).compute(force="histgram"), "did you mean 'histogram'"),
        (lambda image: fv.load("find2d").run(images=image), "needs its input 'models'"),
        (lambda image: fv.load("find2d").bind(scale=(2, 1)), "least scale first"),
        (lambda image: fv.load("lines").run({"lines.arc": 1}, images=image), "did you mean 'arcs'"),
        (lambda image: fv.load("line"), "did you mean 'lines'"),
    ],
)
def test_mistakes_in_python(build, message):
    with pytest.raises(fv.GraphError, match=message):
        build(Unreadable())


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        (
            'out = { op = "histgram", image = "images" }',
            "node 'out': unknown op 'histgram'; did you mean 'histogram'",
        ),
        ('out = { op = "histogram", image = "imags" }', "did you mean 'images'"),
        (
            'out = { op = "otsu", histogram = "images" }',
            r"node 'out' \(otsu\).*needs Histogram, but the input 'images' gives Image",
        ),
        (
            'out = { op = "threshold", image = "images", level = "a" }\n'
            'a = { op = "otsu", histogram = "out" }',
            "cycle, (out|a) -> ",
        ),
        (
            'out = { op = "histogram", image = "images" }\nspare = { op = "otsu" }',
            "node 'spare'.*'histogram' is missing",
        ),
        ('out = { image = "images" }', "needs either an op or a graph"),
        ('out = { graph = "graph.toml", images = "images" }', "includes itself"),
        ('out = { graph = "edges" }', "needs its input 'images'"),
        ('out = { graph = "labels", images = "images" }', "out.labels"),
        ('other = { op = "histogram", image = "images" }', "outputs: unknown input or node 'out'"),
        ("out = {", "cannot read it as TOML.*line 6"),
    ],
)
def test_mistakes_in_toml(nodes, message):
    with pytest.raises(fv.GraphError, match=message):
        load(nodes)


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ("version = 2", "upgrade flowvision"),
        ("", "'version'"),
        ("version = 1\ndescripton = ''", "did you mean"),
    ],
)
def test_the_head_of_a_graph_file(head, message):
    with pytest.raises(fv.GraphError, match=message):
        load('out = { op = "histogram", image = "images" }', head=head)


def test_a_graph_file_saved_on_windows():
    Path("windows.toml").write_bytes(
        b"\xef\xbb\xbf" + ready_graphs()["lines"].read_bytes().replace(b"\n", b"\r\n")
    )
    assert_same(
        fv.load("windows.toml").run(images=blobs((60, 60))), fv.load("lines").run(images=blobs((60, 60)))
    )


def test_python_and_toml_build_the_same_graph_and_share_the_cache(tmp_path):
    image = blobs((80, 80))
    chains = fv.link_edges(fv.detect_edges(image, sigma=1.5, low=0.045), high=0.05, min_points=10)
    lines = fv.segment(chains, arcs=False)
    built = fv.Graph({"lines": lines}).run(cache=tmp_path)
    loaded = fv.load("lines").run(images=image, sigma=1.5, cache=tmp_path)
    assert_same(built, loaded)
    assert computed(loaded) == {}


def test_graphs_include_graphs_and_save():
    image = blobs((80, 80))
    chains = fv.load("edges")(images=fv.placeholder("images"), sigma=2)["edges"]
    graph = fv.Graph({"arcs": fv.segment(chains).named("cut")}, {"least": "cut.min_length"}, "Arcs")
    graph.save("inner.toml")
    outer = load('inner = { graph = "inner.toml", images = "images", least = 3 }', '{ arcs = "inner.arcs" }')
    expected = {"arcs": fv.segment(fv.link_edges(fv.detect_edges(image, sigma=2)), min_length=9).compute()}
    assert_same(expected, fv.load("inner.toml").run(images=image, least=9))
    assert_same(expected, outer.run({"inner.least": 9}, images=image))


@pytest.mark.parametrize("name", ready_graphs())
def test_ready_graphs_survive_saving(name):
    original = fv.load(name)
    original.save("copy.toml")
    copy = fv.load("copy.toml").blueprint
    assert (copy.steps, copy.outputs, copy.parameters) == (
        original.blueprint.steps,
        original.blueprint.outputs,
        original.blueprint.parameters,
    )


class Bounds(NamedTuple):
    low: float
    high: float


@fv.node
def quartiles(
    image: fv.Image, *, share: Annotated[float, fv.param("From each end", gt=0, lt=0.5)] = 0.25
) -> Bounds:
    return Bounds(*np.quantile(image, [share, 1 - share]))


def test_a_node_with_several_outputs():
    image = blobs((40, 40))
    mask = fv.threshold(image, quartiles(image).high)
    fv.Graph({"mask": mask}).save("two.toml")
    assert 'level = "quartiles.high"' in Path("two.toml").read_text()
    loaded = fv.load("two.toml", plugins=[quartiles])
    found = loaded.run(dict.fromkeys(loaded.blueprint.inputs, image))["mask"]
    np.testing.assert_array_equal(found, image > np.quantile(image, 0.75))


def test_wrong_declarations():
    def bare(image, *, amount: float = 1.0) -> fv.Image: ...

    def small(image: fv.Image) -> float: ...

    def blur(image: fv.Image, *, sigma: float = 1.0) -> fv.Image: ...

    with pytest.raises(fv.GraphError, match="annotate the type of 'image'"):
        fv.node(bare)
    with pytest.raises(fv.GraphError, match="returns rasters or tables"):
        fv.node(halo=1)(small)
    with pytest.raises(fv.GraphError, match="did you mean 'sigma'"):
        fv.node(halo=lambda sigm: 1)(blur)


def test_a_model_set_in_python():
    index = fv.index_models(fv.describe_model(fv.read_models({"cog": template(gear)}))).compute()
    assert (index.model.item(), index.symmetry.item()) == ("cog", 9)


def test_a_bound_graph_keeps_its_index_until_what_made_it_changes():
    scene = photograph((200, 200), [(gear, 100, 100, 0, 1, 220)])
    find = fv.load("find2d").bind(models=save("gear.png", template(gear)))
    assert "shapes" in computed(find.run(images=scene))
    assert "shapes" not in computed(find.run(images=scene, min_score=0.7))
    assert find.run(images=scene, scale=0.7)["detections"].sizes["row"] == 0
    assert find.run(images=scene)["detections"].sizes["row"] == 1
