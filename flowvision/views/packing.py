"""Sheets as the JSON that the report's scripts read. Arrays travel as base64."""

from __future__ import annotations

import base64
import json
from typing import Any

import numpy as np

from flowvision.engine.places import locate
from flowvision.engine.values import Array
from flowvision.views.marks import Batch, Marks
from flowvision.views.sheet import Layer, Sheet, extent_of

LONGEST_TEXT = 200
FINEST_STEP = 1 / 32  # Of a screen pixel when all is in view, and of a pixel of the image.


def as_script(data: Any) -> str:
    """JSON that cannot end the script element that it stands in."""
    return json.dumps(data, separators=(",", ":"), default=str).replace("<", "\\u003c")


def write_file(url: str, content: bytes) -> None:
    filesystem, path = locate(url)
    filesystem.makedirs(path.rpartition("/")[0], exist_ok=True)
    filesystem.pipe_file(path, content)


def write_script(url: str, data: Any) -> None:
    """A page that is opened from disk may load scripts, but may not fetch data."""
    write_file(url, f"flowvisionLoaded({as_script(data)});".encode())


def data_url(content: bytes) -> str:
    kind = {b"\xff": "jpeg", b"\x89": "png"}.get(content[:1], "svg+xml")
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _array(array: Array, dtype: str) -> dict[str, str]:
    return {"type": dtype, "data": base64.b64encode(np.ascontiguousarray(array, f"<{dtype}").data).decode()}


def _whole_numbers(numbers: Array) -> dict[str, Any]:
    """Most count up or stay the same."""
    if (np.diff(numbers) == (step := int(numbers[:2][-1]) - int(numbers[0]))).all():
        return {"first": int(numbers[0]), "step": step, "length": len(numbers)}
    return _array(numbers, "u1" if 0 <= numbers.min() <= numbers.max() < 256 else "i4")


def _batch(batch: Batch, unit: float) -> dict[str, Any]:
    coordinates = np.ascontiguousarray(batch.places).view(float).reshape(-1, 2)
    origin = np.array([batch.places.real.min(), batch.places.imag.min()])
    coordinates = coordinates - origin
    step = coordinates.max() / 65535 or 1.0
    if step <= FINEST_STEP * min(unit, 1):
        places = _array(coordinates / step + 0.5, "u2")
    else:
        places, step = _array(coordinates, "f4"), 1.0
    return {
        **{name: getattr(batch, name) for name in ("kind", "palette", "size", "lift")},
        **{name: _whole_numbers(getattr(batch, name)) for name in ("counts", "colours", "rows")},
        "places": places,
        "origin": origin.tolist(),
        "step": float(step),
        "texts": None if batch.texts is None else _texts(batch.texts),
    }


def _texts(column: Array) -> list[str]:
    return [str(cell)[:LONGEST_TEXT] for cell in column.tolist()]


def _column(column: Array) -> Any:
    if column.dtype.kind not in "iuf" or column.ndim != 1:
        return _texts(column)
    return _array(column, "f8" if (abs(column) >= 1e5).any() else "f4")


def packed_rows(marks: Marks, columns: dict[str, Array]) -> dict[str, Any]:
    return {
        "batches": [_batch(batch, marks.unit) for batch in marks.batches],
        "columns": [[name, _column(column)] for name, column in columns.items()],
    }


def _layer(layer: Layer) -> dict[str, Any]:
    plain = ("node", "title", "role", "ground", "extent", "total", "note", "tiles", "chunks")
    return {
        **{name: getattr(layer, name) for name in plain},
        **packed_rows(layer.marks, layer.columns),
        "axes": layer.marks.axes,
        "pictures": [(data_url(content), extent) for content, extent in layer.pictures],
        "chart": layer.chart and data_url(layer.chart),
        "covered": [extent_of(box) for box in layer.covered],
    }


def packed_sheet(sheet: Sheet) -> dict[str, Any]:
    return {"name": sheet.name, "layers": [_layer(layer) for layer in sheet.layers]}
