import numpy as np
import pandas as pd
import pytest

import flowvision as fv
from flowvision.vision.grouping.found import RELATIONS
from tests.scenes import assert_same
from tests.sketches import painted, regular, segments, sides, whole


def groups_of(ends=(), dots=None, side=400, **parameters):
    dots = dots if dots is None or isinstance(dots, fv.Table) else fv.Table.at(np.real(dots), np.imag(dots))
    return pd.DataFrame(fv.group.function(segments(ends), dots, tile=whole(side), **parameters).columns())


def groups_in(shape, *polygons):
    return fv.load("groups").run(images=painted(shape, polygons))["groups"].to_dataframe()


def only(found, relation, **columns):
    found = found[found.relation == relation]
    for name, value in columns.items():
        found = found[found[name] == value]
    assert len(found) == 1, found
    return found.iloc[0]


def random_segments(random, count, side):
    middles = random.uniform(0, side, count) + 1j * random.uniform(0, side, count)
    halves = random.uniform(5, 25, count) * np.exp(2j * np.pi * random.random(count))
    return np.c_[middles - halves, middles + halves]


def random_dots(random, count, side):
    return random.uniform(0, side, count) + 1j * random.uniform(0, side, count)


@pytest.mark.parametrize(
    ("other", "relations"),
    [
        ((161 + 101j, 170 + 190j), ["proximity", "L"]),
        ((175 + 100j, 290 + 100.5j), ["proximity", "collinearity"]),
        ((60 + 106j, 200 + 106.5j), ["parallelism"]),
        ((162 + 50j, 162 + 150j), ["T"]),
        ((120 + 50j, 140 + 150j), ["X"]),
        ((200 + 150j, 300 + 250j), []),
    ],
)
def test_each_relation_of_two(other, relations):
    found = groups_of([(100 + 100j, 160 + 100j), other])
    assert list(found.relation) == relations
    assert list(found.b_x1) == [other[1].real] * len(relations)


@pytest.mark.parametrize(
    ("angles", "relation"),
    [
        ((0, 70), "L"),
        ((10, 130, 250), "Y"),
        ((0, 40, 90), "Y"),
        ((0, 70, 180), "T"),
        ((0, 70, 180, 250), "X"),
    ],
)
def test_arms_that_stop_short_meet_where_they_point(angles, relation):
    arms = (
        200
        + 190j
        + np.exp(1j * np.radians(angles))[:, None] * np.c_[[2] * len(angles), 60 + np.arange(len(angles))]
    )
    junction = only(groups_of(arms), relation)
    assert (junction.x, junction.y, junction.members) == pytest.approx((200, 190, len(angles)), abs=0.05)
    assert relation != "T" or junction.a_y1 > 240  # The stem comes first.


def test_arcs_continue_each_other_and_lie_side_by_side():
    ring = [(100 + 100j + 70 * regular(200), 200), (100 + 100j + 55 * regular(200), 60)]
    found = groups_in((200, 200), *ring, ([92, 108, 108 + 200j, 92 + 200j], 60))
    assert (found.relation == "curvilinearity").sum() >= 4
    arcs = found[(found.relation == "parallelism") & (abs(found.a_y0 - found.a_y1) > 90)]
    np.testing.assert_allclose(np.hypot(arcs.x - 100, arcs.y - 100), [55, 55], atol=0.5)


def test_lines_converge():
    rays = 30 + 50j + np.exp(1j * np.array([0.1, 0.3, 0.6, 0.8, 1.1]))[:, None] * [90, 200]
    fan = only(groups_of(rays), "convergence")
    assert (fan.x, fan.y, fan.members) == pytest.approx((30, 50, 5))


@pytest.mark.parametrize(
    ("places", "members"),
    [(20 * np.arange(7), 7), (400 * np.arange(1, 9) / np.arange(10, 18), 8), ([0, 11, 40, 58, 100, 107], 0)],
    ids=["even", "railway ties", "uneven"],
)
def test_parallel_lines_are_equally_spaced(places, members):
    found = groups_of(50 + 100j + np.add.outer(places, [0, 80j]))
    assert found.query("relation == 'equal_spacing' and of == 'segments'").members.sum() == members


def test_dashes_make_a_virtual_line_that_is_parallel_to_a_real_one():
    dashes = 50 + 100j + np.add.outer(25 * np.arange(8), [0, 14])
    found = groups_of([*dashes, (40 + 150j, 260 + 150j)])
    assert only(found, "virtual_line").members == only(found, "equal_spacing").members == 8
    assert only(found, "parallelism", of="groups").b_y0 == 150


def test_the_ends_of_lines_make_a_virtual_line(random):
    tips = 60 + 100j + np.array([0, 25, 65, 85, 130, 160]) * np.exp(0.3j)
    lines = np.c_[tips, tips + random.uniform(40, 120, 6) * np.exp(1j * random.uniform(1.6, 2.1, 6))]
    row = only(groups_of(lines), "virtual_line", of="ends", members=6)
    assert {complex(row.a_x0, row.a_y0), complex(row.b_x0, row.b_y0)} == {tips[0], tips[-1]}


@pytest.mark.parametrize(
    ("dots", "relation"),
    [
        (100 + 100j + np.arange(8) * (17 + 6j), "equal_spacing"),
        (100 + 100j + np.array([0, 1, 2.6, 3.4, 5, 6.1, 7.9, 9]) * (13 + 5j), "virtual_line"),
        (200 + 200j + 70 * np.exp(0.27j * np.arange(10)), "curvilinearity"),
        (np.array([200 + 200j, 201 + 200j]), "proximity"),
    ],
)
def test_dots_among_others(random, dots, relation):
    found = groups_of(dots=np.r_[dots, random_dots(random, 100, 400)])
    best = found[found.relation == relation].nlargest(1, "significance").iloc[0]
    assert len(dots) <= best.members <= len(dots) + 2
    assert abs(complex(best.x, best.y) - dots).min() < 1e-9
    assert best.of == "dots"


def test_a_peak_of_large_dots_sets_the_small_ones_apart(random):
    """Lowe's figure 3-5."""
    dots = np.r_[30 + 60j + np.array([0, 1, 2.2, 3.1]) * (55 + 30j), random_dots(random, 300, 250)]

    def rows(small_area):
        table = fv.Table.at(dots.real, dots.imag, area=np.r_[[small_area] * 4, [60.0] * 300])
        found = groups_of(dots=table, side=250)
        assert only(found, "size_peak").members >= 300
        return found.query("relation == 'virtual_line' and members == 4 and (a_x0 == 30 or b_x0 == 30)")

    assert (len(rows(60.0)), len(rows(8.0))) == (0, 1)


def test_a_peak_of_orientation(random):
    aligned = random_dots(random, 25, 200)[:, None] + np.array([0, 20]) * np.exp(0.7j)
    peak = only(groups_of([*aligned, *random_segments(random, 60, 230)]), "orientation_peak")
    assert 25 <= peak.members <= 34


def test_closure_bridges_a_gap_but_not_a_missing_side():
    corners = 200 + 200j + 80 * regular(5) * [1, 0.8, 1.1, 0.9, 1.2]
    first, *others = sides(corners)
    broken = [(first[0], first @ [0.6, 0.4]), (first @ [0.45, 0.55], first[1]), *others]
    assert only(groups_of(broken), "closure").members == 6
    assert "closure" not in set(groups_of(others).relation)


def test_a_sheared_symmetric_outline_gives_its_axis_and_chords():
    half = np.array([15 - 60j, 50 - 20j, 25 + 10j, 40 + 70j])
    outline = np.r_[half, -half.conj()[::-1]]
    across, axis = np.exp(0.5j), 0.8 * np.exp(1.4j)
    found = only(
        groups_of(sides(200 + 200j + outline.real * across + outline.imag * axis)), "skewed_symmetry"
    )
    for role, way in (("a", axis), ("b", across)):
        step = complex(found[f"{role}_x1"] - found[f"{role}_x0"], found[f"{role}_y1"] - found[f"{role}_y0"])
        assert abs((step / way).imag) < 1e-6
    outline[1] += 12 + 9j
    assert "skewed_symmetry" not in set(groups_of(sides(200 + 200j + outline)).relation)


def test_a_cube_from_pixels():
    apex, left, right, down = 110 + 90j, -70 - 25j, 55 - 30j, 80j
    faces = [(left, right, 230), (left, down, 150), (right, down, 105)]
    found = groups_in((200, 200), *(([apex, apex + u, apex + u + v, apex + v], grey) for u, v, grey in faces))
    counts = found.relation.value_counts()
    assert (counts["Y"], counts["L"], counts["closure"], counts["skewed_symmetry"]) == (4, 3, 3, 12)
    forks = found[found.relation == "Y"]
    corners = apex + np.array([0, left, right, down])
    assert abs((forks.x + 1j * forks.y).to_numpy() - corners[:, None]).min(axis=1).max() < 1


def test_windows_in_a_row_are_a_group_of_groups():
    found = groups_in((80, 300), *((30 + 40j + 45 * k + 19 * regular(4, 0.6), 200) for k in range(6)))
    assert only(found, "equal_spacing", of="groups", members=6).y == pytest.approx(40, abs=0.5)


def test_members_are_listed_under_their_group():
    image = painted((100, 200), [(50 + 50j + 35 * regular(5), 200), (140 + 50j + 35 * regular(3), 200)])
    groups = fv.group(fv.segment(fv.link_edges(fv.detect_edges(image))))
    result = fv.Graph({"groups": groups, "members": fv.list_members(groups)}).run(tile=64)
    table, members = result["groups"].to_dataframe(), result["members"].to_dataframe().groupby("group")
    assert list(members.size()) == list(table.members)
    assert list(members.x0.first()) == list(table.a_x0)
    assert sorted(table.members[table.relation == "closure"]) == [3, 5]


def test_dots_need_a_place_for_each_row():
    chains = fv.link_edges(fv.detect_edges(painted((60, 60), [(30 + 30j + 20 * regular(4), 200)])))
    with pytest.raises(fv.InputError, match="one x and y a row"):
        fv.group(dots=chains).compute()


def test_a_cell_border_does_not_show():
    scene = painted(
        (100, 200), [(50 + 50j + 35 * regular(5), 200), (140 + 50j + 35 * regular(4), 200)], noise=0
    )
    graph = fv.load("groups")
    near, across = (np.pad(scene, ((0, 0), (shift, 300)), "edge") for shift in (512 - 60, 2048 - 60))
    found = graph.run(images=across)
    assert_same(found, graph.run(images=across, tile=500))
    expected = graph.run(images=near)["groups"].to_dataframe()
    assert (
        found["groups"].to_dataframe().relation.value_counts().to_dict()
        == expected.relation.value_counts().to_dict()
    )


def test_the_same_pair_means_less_in_a_crowd(random):
    pair = [(190 + 200j, 198 + 200j), (170 + 203j, 230 + 203j)]

    def significance(ends):
        return only(groups_of(ends, min_significance=-3.0), "parallelism", a_x0=190, b_x0=170).significance

    assert significance(pair) > significance([*pair, *random_segments(random, 600, 400)]) + 1


def assert_calibrated(found, elements, levels=(1.3, 2.0, 3.0)):
    """No relation has more groups than predicted, beyond three standard deviations of such a count."""
    for level in levels:
        counts, expected = found.relation[found.significance >= level].value_counts(), elements * 10**-level
        assert (counts <= expected + 3 * np.sqrt(expected)).all(), (level, expected, counts)


@pytest.mark.parametrize(("count", "side"), [(2000, 2000), (8000, 1500), (8000, 700)])
def test_random_segments_form_no_more_groups_than_predicted(random, count, side):
    found = groups_of(random_segments(random, count, side), side=side)
    assert_calibrated(found, count)
    assert_calibrated(found[found.relation.isin(list("LYTX"))], count, [0.5])
    # The prediction is no idle bound: the commonest relations come near it.
    for relation in ("proximity", "parallelism")[count > 10 * side :]:
        assert (found.relation == relation).sum() > 0.25 * count * 10**-1.3
    assert set(found.relation) <= set(RELATIONS)


@pytest.mark.parametrize("side", [600, 2000])
def test_random_dots_form_no_more_groups_than_predicted(random, side):
    dots = random_dots(random, 4000, side)
    table = fv.Table.at(dots.real, dots.imag, area=2 ** random.uniform(2, 9, 4000))
    assert_calibrated(groups_of(dots=table, side=side), 4000)


@pytest.mark.parametrize("corners", [4, 5, 6])
def test_random_outlines_are_no_more_symmetric_than_predicted(random, corners):
    centres = (50 + 100 * np.arange(20) + 1j * (50 + 100 * np.arange(20))[:, None]).reshape(-1, 1)
    turns = np.exp(2j * np.pi / corners * random.random((400, corners)) * 0.8)
    outlines = centres + regular(corners) * turns * random.uniform(20, 45, (400, corners))
    found = groups_of(np.concatenate(list(map(sides, outlines))), side=2000)
    assert (found.relation == "closure").sum() > 380
    assert_calibrated(found[found.relation == "skewed_symmetry"], 400 * corners)
