"""Traced curves as the start of a graph."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import flowvision as fv
from tests.scenes import assert_same
from tests.sketches import painted, regular

# A roof, and its shadow 30 to the right and 40 down.
ROOF = [(100, 100), (200, 100), (200, 180), (100, 180), (100, 100)]
SHADOW = [(200, 100), (230, 140), (230, 220), (130, 220), (100, 180)]
TABLE = "curve,x,y\n" + "".join(
    f"{name},{x},{y}\n" for name, curve in (("roof", ROOF), ("shadow", SHADOW)) for x, y in curve
)
LINES = "x0;y0;x1;y1\n" + "".join(
    "{};{};{};{}\n".format(*curve[index], *curve[index + 1]) for curve in (ROOF, SHADOW) for index in range(4)
)
SVG = """<?xml version="1.0"?>
<svg xmlns="http://www.w3.org/2000/svg" width="80mm" height="80mm" viewBox="0 0 300 300">
  <image href="photo.jpg" width="300" height="300"/>
  <rect x="100" y="100" width="100" height="80" fill="grey"/>
  <g transform="translate(100 100)"><path d="M100 0 l30 40 v80 h-100 L0 80" stroke="red"/></g>
</svg>"""


@pytest.fixture(scope="module")
def graph():
    return fv.load("traced")


def written(name, text):
    Path(name).write_text(text)
    return name


@pytest.mark.parametrize(
    "given",
    [
        lambda: written("a.csv", TABLE),
        lambda: written("a.csv", LINES),
        lambda: written("a.svg", SVG),
        lambda: [np.array(ROOF), np.array(SHADOW)],
        lambda: pd.read_csv(written("a.csv", TABLE)),
    ],
    ids=["points", "lines", "svg", "arrays", "data frame"],
)
def test_a_height_from_each_form(graph, given):
    result = graph.run(images=given())
    assert result["light"].direction.item() == pytest.approx(360 - np.degrees(np.arctan2(40, 30)), abs=0.1)
    surface = result["surfaces"].to_dataframe()
    assert set(zip(surface.x.round(), surface.y.round(), strict=True)) == set(ROOF)
    np.testing.assert_allclose(surface.z, 50, atol=0.1)
    assert result["classes"].to_dataframe().kind.value_counts().to_dict() == {"edge": 4, "shadow": 4}


def test_any_place_scale_and_tile(graph, tmp_path):
    curves = [(np.array(curve) - 150) / 100 for curve in (ROOF, SHADOW)]
    whole = graph.run(images=curves, scale=200)
    np.testing.assert_allclose(whole["surfaces"].z, 100, atol=0.1)
    assert whole["surfaces"].x.min() == pytest.approx(-100, abs=0.1)
    for _ in range(2):
        assert_same(whole, graph.run(images=curves, scale=200, tile=70, cache=tmp_path))


def test_lone_points_and_small_circles_are_dots(graph):
    circles = "".join(f'<circle cx="{20 * k}" cy="{7 * k}" r="3"/>' for k in range(1, 7))
    svg = written("dots.svg", f'<svg xmlns="http://www.w3.org/2000/svg">{circles}</svg>')
    for given in (svg, [[(20 * k, 7 * k)] for k in range(1, 7)]):
        groups = graph.run(images=given)["groups"].to_dataframe()
        assert groups.query("relation == 'equal_spacing'")[["members", "of"]].to_numpy().tolist() == [
            [6, "dots"]
        ]


def test_the_edges_of_one_run_are_the_curves_of_another(cli):
    fv.load("edges").write(
        "first", images=painted((100, 100), [(50 + 50j + 40 * regular(5), 200)]), report=False
    )
    cli("run", "traced", "first/edges.csv", "--out", "second", "--no-cache")
    assert list(pd.read_csv("second/groups.csv").query("relation == 'closure'").members) == [5]


@pytest.mark.parametrize("text", ['<svg xmlns="http://www.w3.org/2000/svg"/>', "curve,x,y\n"])
def test_no_curves(graph, text):
    result = graph.run(images=written("empty.svg", text))
    assert result["curves"].sizes["row"] == result["groups"].sizes["row"] == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,10,20\n1,30,40\n1,50,70\n", "first line that names"),
        ("x,y\n10,20\n30,40\n", "columns curve, x, y"),
        ("curve,x,y\n1,10,20\n2,30,40\n1,50,70\n", "curve '1' must follow"),
        ("curve,x,y\n1,10,20\n,30,40\n", "fill in the empty cells"),
        ("curve,x,y\n1,10,20\n1,abc,40\n", "line 3"),
        ("curve,x,y\n1,0.1,0.2\n1,0.9,0.7\n", "raise scale"),
        ("curve,x,y\n1,500000,20\n1,500100,40\n", "lower scale"),
        ("<svg><path", "not a valid SVG"),
    ],
)
def test_bad_files(graph, text, message):
    with pytest.raises(fv.InputError, match=message):
        graph.run(images=written("bad.csv", text))


@pytest.mark.parametrize(
    ("curves", "message"),
    [([np.zeros((4, 3))], "shape"), ([[(0, 0), (np.nan, 5)]], "finite"), ([[(0, 1j)]], "real")],
)
def test_bad_arrays(graph, curves, message):
    with pytest.raises(fv.InputError, match=message):
        graph.run(images=curves)
