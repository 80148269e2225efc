"""Traced curves from SVG files and from delimited text."""

from __future__ import annotations

import codecs
from collections.abc import Iterable
from typing import Any

from flowvision.engine.errors import InputError
from flowvision.io.points import parse_points
from flowvision.vision.curves.traced import LAYOUTS, curve_roles
from flowvision.vision.maths.places import as_pairs


def parse_curves(content: bytes) -> Any:
    """What `Traced.of` takes. An SVG's coordinates are its user units."""
    if content.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"<"):
        from flowvision.io.models.svg import read_svg_paths

        return [as_pairs(path) for path in read_svg_paths(content.removeprefix(codecs.BOM_UTF8))]
    return parse_points(content, _named_roles)


def _named_roles(names: Iterable[Any]) -> dict[str, Any]:
    """A file without a header gets the names of a point list, which here would be a guess."""
    if list(names) in (["x", "y"], ["x", "y", "weight"], ["id", "x", "y", "weight"]):
        raise InputError(f"curves need a first line that names {LAYOUTS}")
    return curve_roles(names)
