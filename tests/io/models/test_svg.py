"""SVG drawings, compared with the inequalities that define their shapes."""

from pathlib import Path

import numpy as np
import pytest

import flowvision as fv
from tests.templates import assert_shows, box, disc, places, template_of

PLATE = "M10 10h80v50h-80z"
HOLE = "M22 25a8 8 0 0 1 16 0a8 8 0 0 1 -16 0z"
RECT, CIRCLE = '<rect x="10" y="10" width="80" height="50"', '<circle cx="30" cy="25" r="8"'


def drawn(body, size='viewBox="0 0 100 100"', prologue=""):
    names = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    Path("part.svg").write_text(f"{prologue}<svg {names} {size}>{body}</svg>")
    return template_of("part.svg")


def plate(z):
    return box(10, 10, 90, 60)(z) & ~disc(30 + 25j, 8)(z)


@pytest.mark.parametrize(
    "body",
    [
        f'<path fill-rule="evenodd" d="{PLATE}{HOLE}"/>',
        f'<path d="{PLATE}{HOLE.replace("0 0 1", "0 0 0")}"/>',
        f'{RECT} fill="navy"/>{CIRCLE} fill="#fff"/>',
        f'<rect width="100" height="100" fill="white"/>{RECT}/>{CIRCLE} fill="white"/>',
        f'<rect width="100%" height="100%"/>{RECT} fill="white"/>{CIRCLE}/>',
        f'<path style="fill: white; fill-rule: evenodd" d="{PLATE}{HOLE}"/>',
        f'<g fill="white" stroke="black">{RECT}/>{CIRCLE}/></g>',
        f'{RECT}/><g fill="none" stroke="red">{RECT}/>{CIRCLE}/></g>',
        f'<g class="cut">{RECT}/>{CIRCLE}/></g><style>:-odd{{}} .cut > * {{fill:none; stroke:red}}</style>',
        '<g stroke="black"><line x1="90" y1="60" x2="10.02" y2="60"/><path d="M10 10H90M90 60V10"/>'
        f'<polyline points="10,10 10,60"/>{CIRCLE} fill="none"/></g>',
        f'<path d="M10 10h41.3v50H10z"/><path d="M51.3 10H90v50H51.3z"/>{CIRCLE} fill="white"/>',
    ],
)
def test_the_ways_to_draw_a_plate_with_a_hole(body):
    template = drawn(body)
    assert_shows(template, plate)
    assert template.settings == {"unit_steps": [80 / 512] * 2, "unit_centre": [50, 35]}


def test_the_nonzero_rule_fills_a_ring_that_turns_the_same_way():
    assert_shows(drawn(f'<path d="{PLATE}{HOLE}"/>'), box(10, 10, 90, 60))


def test_colours_keep_the_edges_between_them():
    template = drawn(f'{RECT} fill="gold"/>{CIRCLE}/>')
    z = places(template)
    assert (template.pixels[disc(30 + 25j, 7)(z)] == 255).all()
    assert 127 < template.pixels[disc(70 + 40j, 7)(z)].mean() < 190


def test_transforms_of_arcs():
    def inside(z):
        w = (z - (50 + 40j)) * np.exp(-1j * np.radians(30))
        return np.hypot((w.real - w.imag * np.tan(np.radians(20))) / -2, w.imag) < 10

    body = '<g transform="translate(50,40) rotate(30)"><circle r="10" transform="skewX(20) scale(-2 1)"/></g>'
    assert_shows(drawn(body), inside)


@pytest.mark.parametrize("curve", ["Q30 60 60 0", "C20 40 40 40 60 0"])
def test_curves(curve):
    template = drawn(f'<path d="M0 0{curve}z"/>')
    assert_shows(template, lambda z: (z.imag > 0) & (z.imag < 30 - (z.real - 30) ** 2 / 30))


def test_use_and_symbols():
    body = """<defs><circle id="dot" r="5"/></defs>
        <symbol id="tile" viewBox="0 0 2 2"><rect x="1" width="1" height="2"/></symbol>
        <use xlink:href="#dot" x="10" y="10" transform="scale(2)"/>
        <use href="#tile" x="50" y="40" width="20" height="40"/>"""
    assert_shows(drawn(body), lambda z: disc(20 + 20j, 10)(z) | box(60, 50, 70, 70)(z))


def test_what_does_not_show_is_not_outline():
    blot = '<circle cx="50" cy="80" r="9"'
    body = f"""<clipPath id="page"><rect width="100" height="100"/></clipPath>
        <path clip-path="url(#page)" fill-rule="evenodd" d="{PLATE}{HOLE}"/>
        <g style="display:none">{blot}/></g> <g visibility="hidden">{blot}/></g> <g opacity="0">{blot}/></g>
        {blot} fill-opacity="0"/> {blot} fill="none"/> <marker>{blot}/></marker> <text y="90">A</text>
        {blot} fill="none" stroke="black" stroke-dasharray="4 1"/> <circle cx="300" r="5"/>"""
    assert_shows(drawn(body), plate)


@pytest.mark.parametrize(
    ("size", "unit"),
    [
        ('width="50mm" height="50mm" viewBox="-5 5 100 100"', 0.5),
        ('width="2in" height="1in" viewBox="0 0 100 100"', 0.254),
        ('width="10cm" height="10cm"', 25.4 / 96),
        ('width="400" height="400px" viewBox="0,0,100,100"', 1),
        ("", 1),
    ],
)
def test_physical_sizes_become_millimetres(size, unit):
    assert_shows(drawn(f"{CIRCLE}/>", size), disc((30 + 25j) * unit, 8 * unit))


def test_nothing_outside_the_file_is_read():
    Path("other.xml").write_text(f"{CIRCLE}/>")
    with pytest.raises(fv.InputError, match="not a valid SVG file"):
        drawn("&other;", prologue='<!DOCTYPE svg [<!ENTITY other SYSTEM "other.xml">]>')
    with pytest.raises(fv.InputError, match="not in this file"):
        drawn('<use href="other.xml#part"/>')


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("<text>A</text>", "no outline"),
        ("<g>", "not a valid SVG file"),
        ('<path d="M0 0L5 5 9"/>', "geometry of a <path>"),
        ('<g id="a"><use href="#a"/></g>', "uses itself"),
        (f'<clipPath id="c">{CIRCLE}/></clipPath>{RECT} clip-path="url(#c)"/>', "cut by a clip-path"),
    ],
)
def test_what_cannot_be_drawn_is_refused(body, cause):
    with pytest.raises(fv.InputError, match=cause):
        drawn(body)


def test_copies_of_copies_are_bounded():
    levels = "".join(f'<g id="g{n + 1}">' + f'<use href="#g{n}"/>' * 10 + "</g>" for n in range(12))
    with pytest.raises(fv.InputError, match="too many"):
        drawn(f'<defs><g id="g0"/>{levels}</defs><use href="#g12"/>')
