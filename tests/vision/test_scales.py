"""Curves at several scales, and across gaps."""

import numpy as np
import pytest

import flowvision as fv
from flowvision.vision.curves.edges import POINT, SUBPIXEL
from flowvision.vision.curves.stretches import line_evidence
from flowvision.vision.curves.tracing import CHAIN
from flowvision.vision.maths.significance import log_chance_of_fit
from tests.scenes import assert_same
from tests.sketches import painted, regular, segments, whole


def curves_in(shape, *polygons, **parameters):
    return fv.load("curves").run(images=painted(shape, polygons), **parameters)["curves"].to_dataframe()


def test_a_zigzag_along_an_arc_is_both():
    zigzag = 220 + 230j - 1j * np.exp(1j * np.linspace(-0.9, 0.9, 21)) * (200 + 6 * (-1) ** np.arange(21))
    found = curves_in((200, 440), ([*zigzag, 220 + 180j], 200))
    teeth, (arc,) = found[found.length < 30], found[found.level == 1].itertuples()
    assert len(teeth) == 20
    np.testing.assert_allclose(teeth.length, abs(np.diff(zigzag)), atol=4)
    assert (arc.cx, arc.cy, 1 / abs(arc.curvature)) == pytest.approx((220, 230, 200), abs=12)
    assert arc.length == pytest.approx(360, rel=0.05)


@pytest.mark.parametrize(
    ("corners", "radius"),
    [
        (16 * regular(6, 0.2), 14.6),
        (40 * regular(6, 0.2), 36.5),
        (regular(40) * (52 + 5 * (-1) ** np.arange(40)), 52),
        (regular(24) * (55 + 10 * (-1) ** np.arange(24)), 54),
    ],
    ids=["small hexagon", "hexagon", "small teeth", "large teeth"],
)
def test_a_round_polygon_is_its_sides_and_a_circle(corners, radius):
    found = curves_in((150, 150), (75 + 75j + corners, 200))
    (circle,), parts = (
        found[found.level == found.level.max()].itertuples(),
        found[found.level < found.level.max()],
    )
    assert (circle.cx, circle.cy, 1 / circle.curvature) == pytest.approx((75, 75, radius), abs=1)
    assert len(parts) == len(corners)
    starts = (parts.x0 + 1j * parts.y0).to_numpy() - 75 - 75j
    assert abs(starts[:, None] - corners).min(axis=1).max() < 3


@pytest.mark.parametrize(("radius", "corners", "curves"), [(15, 4, 4), (50, 4, 4), (50, 200, 1)])
def test_a_square_or_a_circle_has_one_scale(radius, corners, curves):
    found = curves_in((150, 150), (75 + 75j + radius * regular(corners, 0.3), 200))
    assert list(found.level) == [0] * curves


@pytest.mark.parametrize("step", [1.0, 2**0.5], ids=["beside", "diagonal"])
def test_nothing_from_a_random_walk(random, step):
    walks = 500 + 500j + np.cumsum(step * np.exp(2j * np.pi * random.random((200, 500))), axis=1)
    points, rows = np.zeros(walks.size, POINT), np.zeros(len(walks), CHAIN)
    for axis, places in (("x", walks.real.ravel()), ("y", walks.imag.ravel())):
        points[f"a{axis}"], points[f"d{axis}"] = np.rint(places), (places - np.rint(places)) / SUBPIXEL
    rows["start"], rows["count"] = 500 * np.arange(200), 500
    found = fv.segment.function(fv.Chains(rows, points), scales="all")
    assert len(found) <= 200 * 10**-1.3


def test_the_table_of_evidence_follows_the_formula(random):
    for span, deviation in random.uniform((4, 0.5), (80, 4), (500, 2)):
        exact = -log_chance_of_fit(span, deviation, 2.0, 2)
        assert line_evidence(span, deviation, 2.0) == pytest.approx(exact, rel=0.03, abs=0.15)


def test_an_occluded_disc_is_one_circle():
    bar = ([80, 95, 95 + 180j, 80 + 180j], 60)
    arcs = curves_in((180, 180), (90 + 90j + 60 * regular(200), 200), bar).query("curvature != 0")
    assert len(arcs) == 1
    assert (arcs.cx.item(), arcs.cy.item(), 1 / arcs.curvature.item()) == pytest.approx((90, 90, 60), abs=0.3)
    assert arcs.length.item() == pytest.approx(2 * np.pi * 60 - 15, abs=5)


def merged(ends, contrast=0.0, **parameters):
    return fv.merge_segments.function(segments(ends, contrast), tile=whole(500), **parameters)


def test_dashes_join_into_a_line_or_an_arc():
    steps = np.arange(10)[:, None] * 20 + [0, 12]
    line = merged(20 + 30j + steps * np.exp(0.4j))
    np.testing.assert_allclose(line.ends(), [[20 + 30j, 20 + 30j + 192 * np.exp(0.4j)]], atol=1e-6)
    arc = merged(250 + 250j + 100 * np.exp(1j * steps / 100))
    assert (arc["cx"].item(), arc["cy"].item(), arc["length"].item()) == pytest.approx(
        (250, 250, 192), abs=0.5
    )


@pytest.mark.parametrize(
    ("other", "count"),
    [((70, 120), 1), ((120, 70), 2), ((70 + 4j, 120 + 4j), 2), ((70, 120 + 25j), 2), ((90, 140), 2)],
    ids=["in line", "bright on the other side", "a step aside", "a bend", "too far"],
)
def test_what_joins(other, count):
    assert len(merged(np.array([(10, 60), other]) + 50j, contrast=0.3)) == count


def test_a_cell_border_does_not_show():
    bar = ([100, 112, 112 + 120j, 100 + 120j], 60)
    shapes = [
        (100 + 60j + 45 * regular(200), 200),
        bar,
        (230 + 60j + regular(24) * (40 + 9 * (-1) ** np.arange(24)), 200),
    ]
    scene, graph = painted((120, 320), shapes, noise=0), fv.load("curves")
    expected = graph.run(images=scene)["curves"].to_dataframe()
    for shift in (2048 - 106, 2048 - 230):
        wide = np.pad(scene, ((0, 0), (shift, 0)), "edge")
        found = graph.run(images=wide)
        assert_same(found, graph.run(images=wide, tile=700))
        np.testing.assert_allclose(np.sort(found["curves"].length), np.sort(expected.length), atol=1e-6)


def test_dots_are_small_round_and_closed():
    spots = [(20.3 + 20.6j + 2 * regular(30), 220), (50 + 20j + 5 * regular(30), 0)]
    others = [(90 + 20j + 12 * regular(30), 220), ([120 + 10j, 122 + 10j, 122 + 23j, 120 + 23j], 220)]
    dots = fv.find_dots(fv.link_edges(fv.detect_edges(painted((40, 140), spots + others)))).compute()
    np.testing.assert_allclose(np.c_[dots.x, dots.y], [[50, 20], [20.3, 20.6]], atol=0.25)
    assert dots.area[0] == pytest.approx(np.pi * 25, rel=0.1)
