"""The shapes in an SVG file, in millimetres if it states a physical size and else in its user units.

The tree is walked here, so that copies are counted as they are made and nothing outside the file is followed.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from xml.etree import ElementTree

import cssselect2
import numpy as np
import svgelements
import tinycss2

from flowvision.engine.errors import InputError
from flowvision.engine.sources import LUMA
from flowvision.engine.values import Array
from flowvision.io.models.curves import (
    DEEPEST_NESTING,
    MOST_ELEMENTS,
    MOST_POINTS,
    Allowance,
    Drawing,
    Fill,
    flatten,
    too_intricate,
)

Style = dict[str, str]
Element = ElementTree.Element

PIXELS_PER_INCH = 96
MILLIMETRES = {"mm": 1.0, "cm": 10.0, "in": 25.4, "pt": 25.4 / 72, "pc": 25.4 / 6}
SAME_COLOUR = 0.04
INHERITED = {
    "color": "black",
    "fill": "black",
    "fill-opacity": "1",
    "fill-rule": "nonzero",
    "stroke": "none",
    "stroke-dasharray": "none",
    "stroke-opacity": "1",
    "visibility": "visible",
}
SHAPES = {
    "circle": svgelements.Circle,
    "ellipse": svgelements.Ellipse,
    "line": svgelements.SimpleLine,
    "path": svgelements.Path,
    "polygon": svgelements.Polygon,
    "polyline": svgelements.Polyline,
    "rect": svgelements.Rect,
}
GEOMETRY = {"cx", "cy", "d", "height", "points", "r", "rx", "ry", "width", "x", "x1", "x2", "y", "y1", "y2"}


class _Shape(NamedTuple):
    """`grey` is the lightness of its fill, or None without one."""

    paths: list[Array]
    grey: float | None
    is_even_odd: bool
    is_stroked: bool
    is_page_sized: bool


def _shapes_in(content: bytes) -> tuple[list[_Shape], Any, tuple[float, float]]:
    try:
        root = ElementTree.fromstring(content.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"not a valid SVG file: {error}") from None
    if _tag(root) != "svg":
        raise InputError(f"not an SVG file: it holds <{_tag(root)}>")
    page, units = _page(root)
    shapes = list(_Walk(root).children(root, INHERITED, svgelements.Matrix(), page, 0))
    if root.get("viewBox"):
        shapes = [shape for shape in shapes if _meets(shape, page)]
    return shapes, page, units


def read_svg_paths(content: bytes) -> list[Array]:
    """Every path as it is drawn, in user units. Only a fill that has no stroke closes an open one."""
    shapes, page, _ = _shapes_in(content)
    return [
        path if shape.is_stroked else np.append(path, path[0])
        for shape in shapes[len(shapes) > 1 and _is_backdrop(shapes[0], page) :]
        for path in shape.paths
    ]


def read_svg(content: bytes) -> Drawing:
    shapes, page, (x_unit, y_unit) = _shapes_in(content)
    drawing = _without_colours(shapes, page)

    def scaled(paths: list[Array]) -> list[Array]:
        return [each.real * x_unit + 1j * each.imag * y_unit for each in paths]

    fills = [fill._replace(rings=scaled(fill.rings)) for fill in drawing.fills]
    return Drawing(scaled(drawing.lines), fills, y_points_up=False)


def _tag(element: Element) -> str:
    return element.tag.removeprefix("{http://www.w3.org/2000/svg}")


def _length(text: str, whole: float) -> float:
    return float(svgelements.Length(text).value(ppi=PIXELS_PER_INCH, relative_length=whole, font_size=16))


def _page(root: Element) -> tuple[Any, tuple[float, float]]:
    """The visible box in user units, and what a user unit measures in x and y."""
    sides = [root.get(side, "100%").replace("auto", "100%") for side in ("width", "height")]
    lengths = [svgelements.Length(side) for side in sides]
    if not root.get("viewBox"):
        unit = 25.4 / PIXELS_PER_INCH if any(each.units in MILLIMETRES for each in lengths) else 1.0
        return svgelements.Viewbox(0, 0, *(_length(side, 1000) for side in sides)), (unit, unit)
    page = _view_box(root)
    units = [
        length.amount * MILLIMETRES[length.units] / side
        for length, side in zip(lengths, (page.width, page.height), strict=True)
        if length.units in MILLIMETRES
    ] or [1.0]
    is_stretched = root.get("preserveAspectRatio") == "none"
    return page, (units[0], units[-1]) if is_stretched else (min(units), min(units))


def _view_box(element: Element) -> Any:
    box = svgelements.Viewbox(element.get("viewBox"), element.get("preserveAspectRatio"))
    if not (box.height and box.height > 0 and box.width > 0):
        raise InputError(f"the viewBox '{element.get('viewBox')}' is not x, y, width and height")
    return box


def _bounds(shape: _Shape) -> Array:
    points = np.concatenate(shape.paths)
    return np.array([points.real.min(), points.imag.min(), points.real.max(), points.imag.max()])


def _meets(shape: _Shape, page: Any) -> bool:
    left, top, right, bottom = _bounds(shape)
    return not (right < page.x or bottom < page.y or left > page.x + page.width or top > page.y + page.height)


def _area(path: Array) -> float:
    """Of the triangles from the first point, whichever way they turn."""
    spokes = path - path[0]
    return float(np.abs((spokes[:-1].conj() * spokes[1:]).imag).sum() / 2)


def _is_backdrop(shape: _Shape, page: Any) -> bool:
    """A dark rectangle that only happens to fill the page is a plate, on a page cut to fit."""
    if shape.grey is None or len(shape.paths) > 1:
        return False
    fills_page = len(shape.paths[0]) <= 6 and _area(shape.paths[0]) >= 0.99 * page.width * page.height
    return shape.is_page_sized or (fills_page and shape.grey > 1 - 2 * SAME_COLOUR)


def _without_colours(shapes: list[_Shape], page: Any) -> Drawing:
    """What has the paper's colour is ground. Other colours stand well clear of it, and apart."""
    if len(shapes) > 1 and _is_backdrop(shapes[0], page):
        paper, shapes = shapes[0].grey or 0.0, shapes[1:]
    else:
        # White on nothing is a shape, meant for a dark page.
        first = next((each.grey for each in shapes if each.grey is not None and not each.is_stroked), 0.0)
        paper = 0.0 if first > 1 - SAME_COLOUR and shapes[0].grey == first else 1.0
    strongest = max((abs(shape.grey - paper) for shape in shapes if shape.grey is not None), default=0)
    lines: list[Array] = []
    fills: list[Fill] = []
    for shape in shapes:
        contrast = 0.0 if shape.grey is None else abs(shape.grey - paper)
        is_filled = shape.grey is not None and (contrast > SAME_COLOUR or not shape.is_stroked or bool(fills))
        has_area = [is_filled and _area(path) > 1e-9 * abs(path - path[0]).max() ** 2 for path in shape.paths]
        if rings := [np.append(path, path[0]) for path in itertools.compress(shape.paths, has_area)]:
            tone = 0.5 + 0.5 * contrast / strongest if contrast > SAME_COLOUR else 0.0
            fills.append(Fill(rings, shape.is_even_odd, tone))
        if shape.is_stroked:
            lines += [path for path, is_ring in zip(shape.paths, has_area, strict=True) if not is_ring]
    return Drawing(lines, fills, y_points_up=False)


def _declarations(content: Any) -> Style:
    parsed = tinycss2.parse_blocks_contents(content, skip_comments=True, skip_whitespace=True)
    return {each.lower_name: tinycss2.serialize(each.value) for each in parsed if each.type == "declaration"}


def _own_styles(root: Element) -> dict[Element, Style]:
    """Each element's attributes, overridden by the style sheets and then by its own `style`."""
    matcher = cssselect2.Matcher()
    for sheet in (element.text or "" for element in root.iter() if _tag(element) == "style"):
        for rule in tinycss2.parse_stylesheet(sheet):
            # CSS passes over a rule whose selector is not understood.
            with suppress(cssselect2.SelectorError):
                is_rule = rule.type == "qualified-rule"
                for selector in cssselect2.compile_selector_list(rule.prelude) if is_rule else ():
                    matcher.add_selector(selector, _declarations(rule.content))
    styles, elements = {}, Allowance("elements", MOST_ELEMENTS)
    for wrapper in cssselect2.ElementWrapper.from_xml_root(root).iter_subtree():
        elements.spend(1)
        element = wrapper.etree_element
        style = dict(element.attrib)
        for *_, declared in [*matcher.match(wrapper), [_declarations(element.get("style", ""))]]:
            style |= declared
        styles[element] = {key: text.strip() for key, text in style.items() if text.strip() != "inherit"}
    return styles


def _grey(style: Style, paint: str) -> float | None:
    """The lightness of the fill or the stroke; None if it does not show. A gradient counts as dark."""
    text = style["color"] if style[paint].lower() == "currentcolor" else style[paint]
    if text.lower() in ("none", "transparent") or not _length(style[f"{paint}-opacity"], 1):
        return None
    colour = svgelements.Color("black" if text.startswith("url") else text)
    return float(np.dot(LUMA, [colour.red, colour.green, colour.blue])) / 0xFF0000 if colour.alpha else None


class _Walk:
    def __init__(self, root: Element) -> None:
        self.styles = _own_styles(root)
        self.by_id = {element.get("id"): element for element in reversed(self.styles)}
        self.points, self.elements = Allowance("points", MOST_POINTS), Allowance("elements", MOST_ELEMENTS)

    def children(
        self, parent: Element, outer: Style, matrix: Any, viewport: Any, depth: int
    ) -> Iterator[_Shape]:
        """Of a `switch`, only the first that asks for no extension."""
        style = self.inherit(parent, outer)
        members = [child for child in parent if "requiredExtensions" not in child.attrib]
        for child in members[:1] if _tag(parent) == "switch" else members:
            if _tag(child) != "symbol":
                yield from self.shapes(child, style, matrix, viewport, depth + 1)

    def inherit(self, element: Element, outer: Style) -> Style:
        return {key: self.styles[element].get(key, text) for key, text in outer.items()}

    def shapes(
        self,
        element: Element,
        outer: Style,
        matrix: Any,
        viewport: Any,
        depth: int,
        size: Style | None = None,
    ) -> Iterator[_Shape]:
        """`size` is the width and height that a `use` gives to a symbol."""
        self.elements.spend(1)
        if depth > DEEPEST_NESTING:
            raise too_intricate("levels of nesting, or an element that uses itself")
        tag, own = _tag(element), self.styles[element] | (size or {})
        is_drawn = tag in {*SHAPES, "a", "g", "svg", "switch", "symbol", "use"}
        if not is_drawn or own.get("display") == "none" or not _length(own.get("opacity", "1"), 1):
            return
        self.check_uncut(own)
        matrix = svgelements.Matrix(own.get("transform", ""), ppi=PIXELS_PER_INCH) * matrix
        if tag in SHAPES:
            yield from self.shape(tag, own, self.inherit(element, outer), matrix, viewport)
            return
        if tag in ("svg", "symbol", "use"):
            x, y = _length(own.get("x", "0"), viewport.width), _length(own.get("y", "0"), viewport.height)
            matrix = svgelements.Matrix.translate(x, y) * matrix
        if tag == "use":
            link = own.get("href") or own.get("{http://www.w3.org/1999/xlink}href", "")
            if not link.startswith("#") or (used := self.by_id.get(link[1:])) is None:
                raise InputError(f"it uses '{link:.60}', which is not in this file")
            given: Style = {key: own[key] for key in ("width", "height") if key in own}
            size = given if _tag(used) in ("svg", "symbol") else None
            yield from self.shapes(used, self.inherit(element, outer), matrix, viewport, depth + 1, size)
            return
        if tag in ("svg", "symbol") and element.get("viewBox"):
            sides = [_length(own.get(side, "100%"), getattr(viewport, side)) for side in ("width", "height")]
            viewport = _view_box(element)
            matrix = svgelements.Matrix(viewport.transform(svgelements.Viewbox(0, 0, *sides))) * matrix
        yield from self.children(element, outer, matrix, viewport, depth)

    def check_uncut(self, own: Style) -> None:
        """Exporters clip to the page as a matter of course. Any other cut would change the outline."""
        for key in "mask", "clip-path":
            link = re.search(r"#([^\s)'\"]+)", own.get(key, ""))
            if link and (cutter := self.by_id.get(link[1])) is not None:
                paths = " ".join(each.get("d", "") for each in cutter)
                is_box = {_tag(each) for each in cutter} <= {"rect", "path", "use"} and len(cutter) == 1
                if key == "mask" or not is_box or re.search("[acqst]", paths, re.IGNORECASE):
                    raise InputError(f"a shape is cut by a {key}; apply that to its path, or export a PNG")

    def shape(self, tag: str, own: Style, style: Style, matrix: Any, viewport: Any) -> Iterator[_Shape]:
        is_dashed = re.search("[1-9]", style["stroke-dasharray"])
        grey, is_stroked = _grey(style, "fill"), _grey(style, "stroke") is not None and not is_dashed
        if style["visibility"] != "visible" or (grey is None and not is_stroked):
            return
        self.points.spend(len(own.get("d", own.get("points", ""))))  # Parsing is the slow part.
        try:
            figure = SHAPES[tag]({key: own[key] for key in GEOMETRY & own.keys()})
        except (ValueError, TypeError, IndexError):
            raise InputError(f"the geometry of a <{tag}> cannot be read: {own.get('d', own)!s:.60}") from None
        figure.render(ppi=PIXELS_PER_INCH, width=viewport.width, height=viewport.height)
        runs: list[list[Array]] = []
        for segment in figure.segments(transformed=False):
            if isinstance(segment, svgelements.Move | svgelements.Linear) or segment.start is None:
                points = np.array([complex(segment.end)])
            else:
                points = flatten(lambda shares: np.array(segment.npoint(shares)) @ [1, 1j])[1:]  # noqa: B023
            self.points.spend(len(points) + 16)  # A segment costs more time than a point.
            if isinstance(segment, svgelements.Move) or not runs:
                runs.append([])
            runs[-1].append(points)
        x_axis, y_axis = complex(matrix.a, matrix.b), complex(matrix.c, matrix.d)
        paths = [np.concatenate(run) for run in runs if len(run) > 1]
        paths = [path.real * x_axis + path.imag * y_axis + complex(matrix.e, matrix.f) for path in paths]
        is_page_sized = own.get("width") == own.get("height") == "100%"
        if paths:
            yield _Shape(paths, grey, style["fill-rule"] == "evenodd", is_stroked, is_page_sized)
