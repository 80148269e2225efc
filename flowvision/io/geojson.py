"""The rows of a table as GeoJSON features (RFC 7946): points, lines and polygons."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from flowvision.engine.placement import LONGITUDE_LATITUDE, UNKNOWN_CRS, Placement
from flowvision.engine.values import Array

Row = dict[str, Any]
ARC_TOLERANCE = 0.05  # Pixels by which the chords that stand for an arc may stray from it.


def features(columns: dict[str, Array], placement: Placement | None) -> Iterator[Row]:
    """A feature for each row, or for each chain or surface, whose rows must all be there.

    On a map, positions are longitude and latitude. Otherwise they are pixels.
    """
    rows = (
        dict(zip(columns, cells, strict=True)) for cells in zip(*map(_cells, columns.values()), strict=True)
    )
    number = next((name for name in ("chain", "surface") if {name, "x", "y"} <= columns.keys()), None)
    if number is None or "x0" in columns:
        yield from (_feature(row, *_shape(row), placement) for row in rows)
        return
    # A swept run can repeat a number with another parameter, so those belong to the key.
    own = ("x", "y", "z", "world_x", "world_y", "direction", "contrast")
    for shared, members in itertools.groupby(rows, lambda row: {k: row[k] for k in row if k not in own}):
        points = [_position(row) for row in members]
        points += points[:1] if number == "surface" or shared.get("closed") else []
        is_area = number == "surface" and len(points) > 3
        kind = "Polygon" if is_area else "LineString" if len(points) > 1 else "Point"
        yield _feature(shared, kind, points, placement)


def _cells(column: Array) -> list[Any]:
    """JSON has no NaN."""
    if column.dtype.kind == "f":
        column = np.where(np.isfinite(column), column, None)  # type: ignore[call-overload]
    return column.tolist()  # type: ignore[no-any-return]


def _position(row: Row, x: str = "x", y: str = "y") -> complex:
    across, down = row.get(x), row.get(y)
    is_known = isinstance(across, int | float) and isinstance(down, int | float)
    return complex(across, down) if is_known else complex(math.nan)  # type: ignore[arg-type]


def _shape(row: Row) -> tuple[str, list[complex]]:
    """A row with a place of its own is a point, even if it also names the ends of a member."""
    if "x" in row or "x1" not in row:
        return "Point", [_position(row)]
    ends = [_position(row, "x0", "y0"), _position(row, "x1", "y1")]
    is_arc = all(row.get(name) is not None for name in ("cx", "cy", "length")) and row.get("curvature")
    return "LineString", _arc(row, *ends) if is_arc else ends


def _arc(row: Row, start: complex, end: complex) -> list[complex]:
    centre, curvature = _position(row, "cx", "cy"), row["curvature"]
    # Turning left on screen lowers the angle in pixels. Whole turns are told by the length.
    between = np.angle((end - centre) / (start - centre))
    turn = between + math.tau * round((-row["length"] * curvature - between) / math.tau)
    steps = max(math.ceil(abs(turn) / math.sqrt(8 * ARC_TOLERANCE * abs(curvature))), 2)
    angles = np.linspace(0, turn, steps + 1)[1:-1]
    return [start, *(centre + (start - centre) * np.exp(1j * angles)), end]


@functools.cache
def _to_degrees(crs: str) -> Any:
    import pyproj

    try:
        return pyproj.Transformer.from_crs(crs, LONGITUDE_LATITUDE, always_xy=True).transform
    except pyproj.exceptions.ProjError:  # A site's own grid, or another planet's.
        return None


def _feature(properties: Row, kind: str, points: list[complex], placement: Placement | None) -> Row:
    x, y = [point.real for point in points], [point.imag for point in points]
    if placement and placement.crs:
        x, y = map(list, zip(*map(placement.apply, x, y), strict=True))
        if placement.crs != UNKNOWN_CRS and (transform := _to_degrees(placement.crs)):
            x, y = transform(x, y)
    pairs: list[Any] = list(zip(x, y, strict=True))
    if kind == "Polygon":
        is_clockwise = sum((x1 - x0) * (y1 + y0) for (x0, y0), (x1, y1) in itertools.pairwise(pairs)) > 0
        pairs = [pairs[::-1] if is_clockwise else pairs]
    geometry = {"type": kind, "coordinates": pairs[0] if kind == "Point" else pairs}
    is_placed = all(map(math.isfinite, x + y))
    return {"type": "Feature", "geometry": geometry if is_placed else None, "properties": properties}
