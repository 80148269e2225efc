"""Pixel sizes and map positions as files and people state them."""

from __future__ import annotations

import html
import math
import numbers
import os
import re
from typing import Any

from flowvision.engine.errors import InputError
from flowvision.engine.placement import Placement, short_unit
from flowvision.io.files import File

MM_PER_INCH = 25.4
# Programs write these when they know no better. Formats that count per metre round them.
SCREEN_DPI = (1, 72, 96, 100, 144)


def from_size(across: float, down: float, unit: str) -> Placement | None:
    is_sound = 0 < across < math.inf and 0 < down < math.inf
    return Placement((across, 0, 0, 0, down, 0), short_unit(unit)) if is_sound else None


def from_resolution(across: float, down: float) -> Placement | None:
    """From dots per inch."""
    if not (across > 0 and down > 0) or all(_is_for_screens(dpi) for dpi in (across, down)):
        return None
    return from_size(MM_PER_INCH / across, MM_PER_INCH / down, "mm")


def _is_for_screens(dpi: float) -> bool:
    return any(abs(dpi - usual) < 0.05 for usual in SCREEN_DPI)


def given_size(given: Any) -> Placement:
    """From a number, or text like `0.25um`, `0.5x0.4 mm` or `600dpi`."""
    number = r"\s*(\d*\.?\d+(?:e[-+]?\d+)?)\s*"
    is_plain = isinstance(given, str | numbers.Real)
    placement = None
    if is_plain and (parts := re.fullmatch(rf"{number}(?:x{number})?([^\W\d]*)\s*", str(given))):
        across, down, unit = float(parts[1]), float(parts[2] or parts[1]), parts[3]
        if unit.lower() == "dpi" and across and down:
            across, down, unit = MM_PER_INCH / across, MM_PER_INCH / down, "mm"
        placement = from_size(across, down, unit)
    if placement is None:
        raise InputError(f"the pixel size cannot be {given!r}; write it like 0.25um, 0.5x0.4mm or 600dpi")
    return placement


def from_files_beside(file: File) -> Placement | None:
    """From a map's world file, its `.prj`, and GDAL's notes in an `.aux.xml`."""
    if not file.is_local:
        return None
    stem, suffix = os.path.splitext(file.path)
    cased = str.upper if suffix.isupper() else str.lower
    endings = dict.fromkeys(map(cased, (f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", ".wld")))
    path = next((stem + each for each in endings if _is_there(stem + each)), None)
    notes = dict(re.findall(r"<(SRS|GeoTransform)[^>]*>([^<]*)<", _text(f"{file.path}.aux.xml")))
    if not path and "GeoTransform" not in notes:
        return None
    crs = _text(stem + cased(".prj")) or html.unescape(notes.get("SRS", ""))
    if not path:
        c, a, b, f, d, e = map(float, notes["GeoTransform"].split(","))
        return Placement.on_map((a, b, c, d, e, f), crs, from_corner=True)
    try:
        a, d, b, e, c, f = map(float, _text(path).replace(",", ".").split())
    except ValueError:
        raise InputError(f"its world file {os.path.basename(path)} does not hold six numbers") from None
    return Placement.on_map((a, b, c, d, e, f), crs)


def _is_there(path: str) -> bool:
    """Most images have no such files, and `access` says so without raising an error on the way."""
    return os.access(path, os.F_OK) and os.path.isfile(path)


def _text(path: str) -> str:
    if not _is_there(path):
        return ""
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read().strip()
