"""DXF drawings, compared with the inequalities that define their shapes."""

from pathlib import Path

import ezdxf
import numpy as np
import pytest

import flowvision as fv
from tests.templates import assert_shows, box, disc, places, template_of

CORNERS = [(0, 0), (80, 0), (80, 50), (0, 50)]


@pytest.fixture
def document():
    return ezdxf.new(setup=["linetypes"], units=4)


@pytest.fixture
def space(document):
    return document.modelspace()


def saved(document, **keys):
    document.saveas("part.dxf")
    return template_of(fv.Model("part.dxf", **keys))


def plate(z):
    return box(0, 0, 80, 50)(z) & ~disc(20 + 35j, 8)(z)


def add_plate(space, **attributes):
    space.add_lwpolyline(CORNERS, close=True, dxfattribs=attributes)
    space.add_circle((20, 35), 8, dxfattribs=attributes)


@pytest.mark.parametrize("form", ["asc", "bin"])
def test_a_plate_is_centred_and_looks_as_in_cad(document, space, form):
    add_plate(space)
    document.saveas("part.dxf", fmt=form)
    template = template_of("part.dxf")
    assert_shows(template, plate)
    assert template.settings == {"unit_steps": [80 / 512, -80 / 512], "unit_centre": [40, 25]}
    assert template[120, 152] == 0  # The hole is at the top left.


@pytest.mark.parametrize(("units", "millimetres"), [(0, 1), (1, 25.4), (5, 10), (6, 1)])
def test_units_become_millimetres(document, space, units, millimetres):
    document.units = units
    space.add_circle((1e4, -2), 3)
    assert_shows(saved(document), disc((1e4 - 2j) * millimetres, 3 * millimetres))


def test_a_file_with_nothing_but_entities_has_no_unit():
    Path("bare.dxf").write_text(
        "0\nSECTION\n2\nENTITIES\n0\nCIRCLE\n10\n1\n20\n2\n40\n5\n0\nENDSEC\n0\nEOF\n"
    )
    assert_shows(template_of("bare.dxf"), disc(1 + 2j, 5))


@pytest.mark.parametrize("kind", ["add_lwpolyline", "add_polyline2d"])
def test_bulges(document, space, kind):
    getattr(space, kind)([(0, 0, 0), (60, 0, 1), (60, 20, 0), (0, 20, -1)], format="xyb", close=True)
    assert_shows(
        saved(document), lambda z: (box(0, 0, 60, 20)(z) | disc(60 + 10j, 10)(z)) & ~disc(10j, 10)(z), 0.06
    )


def test_ellipses_and_splines(document, space):
    space.add_ellipse((0, 0), (30, 40), 0.6)
    # A quadratic Bezier curve is a parabola.
    space.add_open_spline([(-10, 0), (0, 20), (10, 0)], degree=2)
    space.add_line((-10, 0), (10, 0))

    def inside(z):
        upright = z / (0.6 + 0.8j)
        is_in_hole = (z.imag > 0) & (z.imag < 10 - z.real**2 / 10)
        return (np.hypot(upright.real / 50, upright.imag / 30) < 1) & ~is_in_hole

    assert_shows(saved(document), inside)


def test_an_arc_seen_from_below(document, space):
    space.add_arc((10, 0), 5, -90, 90, dxfattribs={"extrusion": (0, 0, -1)})
    space.add_line((-10, -5), (-10, 5))
    assert_shows(saved(document), lambda z: disc(-10, 5)(z) & (z.real < -10))


def test_nested_mirrored_stretched_and_arrayed_blocks(document, space):
    half = document.blocks.new("half", base_point=(1, 1))
    half.add_lwpolyline([(1, -1, 1), (1, 3, 0)], format="xyb", close=True)
    document.blocks.new("turned").add_blockref("half", (3, 0), {"rotation": 90, "xscale": 2})
    space.add_lwpolyline(CORNERS, close=True)
    space.add_blockref("turned", (20, 10), {"xscale": -1}).grid((2, 3), (20, 15))

    def inside(z):
        offsets = [z - complex(17 + 15 * column, 10 + 20 * row) for row in range(2) for column in range(3)]
        holes = [(np.hypot(w.real / 2, w.imag / 4) < 1) & (w.imag > 0) for w in offsets]
        return box(0, 0, 80, 50)(z) & ~np.any(holes, axis=0)

    assert_shows(saved(document), inside)


def test_loose_pieces_with_gaps_overshoots_and_duplicates(document, space):
    for start, end in [
        ((80, 50), (80, 0.04)),
        ((0.03, 0), (80, 0)),
        ((0, 50.1), (0, 0)),
        ((-0.1, 50), (50, 50)),
        ((30, 50), (79.95, 50)),
        ((80, 0), (0.03, 0)),
    ]:
        space.add_line(start, end)
    space.add_circle((20, 35), 8)
    space.add_arc((20, 35), 8, 17, 200)
    space.add_arc((20, 35), 8, 200, 17)
    assert_shows(saved(document), plate, 0.08)


def test_a_line_that_stops_short_of_the_middle_of_another(document, space):
    space.add_lwpolyline([(0, 0.05), (0, 50), (80, 50), (80, 0)])
    space.add_line((-10, 0), (80, 0))
    template = saved(document)
    assert (template.pixels[box(1, 1, 79, 49)(places(template))] == 255).all()


def test_thousands_of_lines_shorter_than_a_gap(document, space, random):
    points = 10 * np.exp(2j * np.pi * np.arange(2501) / 2500)
    for index in random.permutation(2500):
        space.add_line(*((z.real, z.imag) for z in points[index : index + 2]))
    assert_shows(saved(document), disc(0, 10))


def test_loops_fill_even_odd_whatever_crosses_them(document, space):
    for radius in 30, 20, 10:
        space.add_circle((0, 0), radius)
    space.add_line((-35, 0), (35, 0))
    template = saved(document)
    z = places(template)
    for radius, grey in (5, 255), (15, 0), (25, 255), (33, 0):
        ring = abs(abs(z) - radius) < 1
        assert (template.pixels[ring & (abs(z.imag) > 1)] == grey).all()
        assert (template.pixels[ring & (abs(z.imag) < 0.07)] == 255 - grey).all()


def test_open_curves_are_thin_lines(document, space):
    space.add_arc((0, 0), 25.6, 0, 180)
    template = saved(document)
    assert template.pixels.sum() / 255 == pytest.approx(2 * np.pi * 256, rel=0.01)
    assert abs(abs(places(template)[template.pixels > 0]) - 25.6).max() < 0.2


def test_annotation_is_not_outline(document, space):
    add_plate(space)
    document.layers.add("old").freeze()
    document.layers.add("dark").off()
    document.layers.add("axes", linetype="CENTER")
    document.blocks.new("mark").add_circle((0, 0), 3)
    for layer in "old", "dark", "axes", "DIMENSIONS", "Defpoints":
        space.add_line((-20, 5), (100, 9), {"layer": layer})
        space.add_blockref("mark", (60, 20), {"layer": layer})
    space.add_circle((50, 20), 5, {"linetype": "DASHED"})
    space.add_circle((50, 20), 6, {"invisible": 1})
    space.add_text("PLATE").set_placement((0, 70))
    space.add_linear_dim((0, -15), (0, 0), (80, 0), dimstyle="Standard").render()
    space.add_solid([(90, 0), (95, 0), (90, 5)])
    document.paperspace().add_circle((0, 0), 300)
    assert_shows(saved(document), plate)


def test_a_box_or_layers_pick_the_part_from_a_sheet(document, space):
    add_plate(space, layer="Cut")
    space.add_lwpolyline([(-50, -50), (200, -50), (200, 150), (-50, 150)], close=True)
    assert_shows(saved(document, layers=["cut"]), plate)
    assert_shows(saved(document, box=(-5, -5, 90, 60)), plate)
    with pytest.raises(fv.InputError, match="unknown layer 'cutt'; did you mean 'cut'"):
        saved(document, layers=["cutt"])


def test_a_hatch_alone_gives_its_boundary(document, space):
    paths = space.add_hatch().paths
    paths.add_polyline_path(CORNERS)
    assert_shows(saved(document), box(0, 0, 80, 50))


def test_runaway_drawings_are_refused(document, space):
    document.blocks.new("0").add_circle((0, 0), 1)
    for level in range(1, 12):
        block = document.blocks.new(str(level))
        for copy in range(10):
            block.add_blockref(str(level - 1), (copy, level))
    document.blocks.new("loop").add_blockref("loop", (1, 1))
    for name, grid, cause in ("11", 1, "too many"), ("0", 30000, "too many"), ("loop", 1, "contains itself"):
        space.delete_all_entities()
        space.add_blockref(name, (0, 0)).grid((grid, grid), (1, 1))
        with pytest.raises(fv.InputError, match=cause):
            saved(document)


def test_a_thicket_of_lines_is_refused(document, space, random):
    space.add_lwpolyline(random.uniform(0, 100, (5000, 2)))
    with pytest.raises(fv.InputError, match="too many crossing lines"):
        saved(document)


def test_what_is_no_drawing_is_refused(document, space):
    with pytest.raises(fv.InputError, match="no outline"):
        saved(document)
    add_plate(space)
    document.saveas("part.dxf")
    whole = Path("part.dxf").read_bytes()
    for content, cause in (whole[: whole.index(b"CIRCLE")], "DXF file"), (b"AC1032\0", "DWG"), (b"hi", "DXF"):
        Path("bad.dxf").write_bytes(content)
        with pytest.raises(fv.InputError, match=cause):
            template_of("bad.dxf")
