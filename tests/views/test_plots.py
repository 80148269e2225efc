from dataclasses import dataclass

import numpy as np
import pytest
from matplotlib.figure import Figure

import flowvision as fv
from flowvision.catalog import ready_graphs
from flowvision.views.declared import chart_of, marks_of
from tests.scenes import gear, photograph, template

CENTRE = 150 + 90j
SCENE = photograph((200, 260), [(gear, 150, 90, 0, 1, 220)])


@pytest.fixture
def axes():
    return Figure((4, 3), dpi=60).subplots()


def places(axes):
    parts = [
        each.get_offsets() if hasattr(each, "get_sizes") and len(each.get_sizes()) else path.vertices
        for each in axes.collections
        for path in each.get_paths()
    ]
    return np.concatenate(parts) @ [1, 1j]


def lazy_tables():
    chains = fv.link_edges(points := fv.detect_edges(SCENE))
    found = fv.load("find2d")(images=SCENE, models=template(gear))["detections"]
    return [points, chains, fv.segment(chains), fv.measure_regions(fv.threshold(SCENE, 150)), found]


@pytest.mark.parametrize("number", range(5))
@pytest.mark.parametrize("is_lazy", [True, False])
def test_tables_lie_on_the_image(axes, number, is_lazy):
    value = lazy_tables()[number]
    assert (value.plot(axes, tile=100) if is_lazy else fv.plot(value.compute(), SCENE, axes)) is axes
    assert abs(places(axes) - CENTRE).max() < 100
    assert abs(places(axes).mean() - CENTRE) < 35
    assert axes.images[0].get_extent() == [-0.5, 259.5, 199.5, -0.5]
    assert axes.get_ylim() == (199.5, -0.5)


def test_a_mask_is_tinted_where_it_is_true(axes):
    mask = fv.threshold(SCENE, 150)
    for plot in (mask.plot, lambda axes: fv.plot(mask.compute(), SCENE, axes)):
        np.testing.assert_array_equal(plot(axes).images[-1].get_array()[..., 3] > 0, SCENE > 150)


def test_a_level_stands_on_its_histogram(axes):
    level = fv.otsu(fv.histogram(SCENE))
    outline, line = (each.get_segments()[0] for each in level.plot(axes).collections[1:])
    assert outline[:, 1].max() == np.bincount(SCENE.ravel()).max()
    assert line[0, 0] == float(level.compute())


def needs_only_pictures(name):
    inputs = fv.load(name).blueprint.inputs
    return {key: each.kind for key, each in inputs.items()} in (
        {"images": fv.Image},
        {"images": fv.Image, "models": fv.Template},
    )


@pytest.mark.parametrize("name", [name for name in ready_graphs() if needs_only_pictures(name)])
def test_every_output_of_the_ready_graphs_plots(axes, name):
    graph = fv.load(name)
    graph = graph.bind(
        images=SCENE, **({"models": template(gear)} if "models" in graph.blueprint.inputs else {})
    )
    for output, computed in graph.run(cache="cache").items():
        graph.plot(output, axes, cache="cache")
        count = len(axes.get_children())
        fv.plot(computed, ax=axes)
        assert len(axes.get_children()) > count
    axes.figure.draw_without_rendering()


class Wires(fv.Table):
    pass


@dataclass(frozen=True)
class Profile(fv.Value):
    means: np.ndarray


@fv.node
def wires(image: fv.Image) -> Wires:
    return Wires.at([5.0], [6.0], length=[3.0])


@fv.node
def profile(image: fv.Image) -> Profile:
    return Profile(image.mean(axis=0))


def test_a_users_types_have_a_default_and_one_declaration(axes):
    assert places(wires(SCENE).plot(axes)).tolist() == [5 + 6j]
    assert profile(np.eye(4)).plot(axes).tables[0][1, 0].get_text().get_text() == "0.25"
    marks_of.register(Wires, lambda table, marks: marks.lines(table["x"], table["x"] + table["length"]))
    chart_of.register(Profile, lambda value, axes: axes.plot(value.means))
    axes.clear()
    assert places(wires(SCENE).plot(axes)).tolist() == [5, 8]
    assert profile(np.eye(4)).plot(axes).lines[0].get_ydata().tolist() == [0.25] * 4


def test_a_plot_is_of_one_image(axes):
    graph = fv.load("regions").bind(images=[SCENE, SCENE + 1])
    with pytest.raises(fv.GraphError, match="one image"):
        graph.plot("regions", axes)
    with pytest.raises(fv.GraphError, match="several images"):
        fv.plot(graph.run()["regions"], ax=axes)
    with pytest.raises(fv.GraphError, match="no place in the image"):
        fv.plot(fv.histogram(SCENE).compute(), SCENE, axes)
