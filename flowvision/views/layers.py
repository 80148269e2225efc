"""Filling a layer with the marks and rows of a table or a small value."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.tables import Table, pixel_keys
from flowvision.io.tables import Columns, row_count
from flowvision.views.declared import columns_of, marked
from flowvision.views.marks import ORANGE, Marks
from flowvision.views.packing import packed_rows, write_script
from flowvision.views.sample import MERITS, Sample, listed_columns
from flowvision.views.sheet import Detail, Extent, Layer

CHUNK_SIDE = 1024
MOST_COLUMNS = 60
CROP_MARGIN, LEAST_CROP_MARGIN = 0.3, 24


def _first(columns: Columns, rows: int) -> Columns:
    return {name: column[:rows] for name, column in list(columns.items())[:MOST_COLUMNS]}


def show_sample(layer: Layer, sample: Sample, unit: float, detail: Detail, is_whole: bool) -> bool:
    """False if some rows or marks had to be left out."""
    layer.total = sample.total if is_whole else None
    if (table := sample.table) is None or not len(table):
        return True
    layer.marks, listed = marked(table, unit), np.arange(min(len(table), detail.rows))
    columns = listed_columns(table.take(listed), sample.numbers[listed] if is_whole else None)
    layer.columns = _first(columns, detail.rows)
    if row_count(columns) != len(listed):
        layer.total = row_count(columns) if is_whole and len(listed) == sample.total else None
    is_thinned = layer.marks.thin(2 * detail.places)
    if len(table) < sample.total:
        layer.note = f"{len(table):,} of {sample.total:,} are drawn; --report full has all."
    elif is_thinned:
        layer.note = "Only some of the marks are drawn; --report full has all."
    return not layer.note


def show_value(layer: Layer, value: Any, unit: float, detail: Detail) -> None:
    layer.marks, columns = marked(value, unit), columns_of(value)
    layer.columns = _first(columns, detail.rows)
    layer.total = row_count(columns)
    if not detail.folder and layer.marks.thin(detail.places):
        layer.note = "Only some of the marks are drawn; --report full has all."


def mark_level(marks: Marks, level: float, name: str) -> None:
    if extent := marks.extent():
        top = level + 1j * extent[3]
        marks.lines(level, top, ORANGE, 2, None)
        marks.texts(top, f"{name} = {level:.6g}", ORANGE, rows=None, lift=9)


def crop_boxes(layer: Layer, count: int) -> list[Box]:
    """The surroundings of the marks of a layer's best rows."""
    listed = row_count(layer.columns)
    scores = next((layer.columns[name] for name in MERITS if name in layer.columns), np.zeros(listed))
    if layer.marks.axes or scores.dtype.kind not in "fi":
        return []
    places: dict[int, list[Any]] = {row: [] for row in np.argsort(-scores, kind="stable")[:count].tolist()}
    for batch in layer.marks.batches:
        own = batch.take(np.flatnonzero(np.isin(batch.rows, list(places))))
        rows = np.repeat(own.rows, own.counts)
        for row in np.unique(rows).tolist():
            places[row].append(own.places[rows == row])
    boxes = []
    for points in (np.concatenate(parts) for parts in places.values() if parts):
        sides = points.real.min(), points.imag.min(), points.real.max(), points.imag.max()
        margin = CROP_MARGIN * max(sides[2] - sides[0], sides[3] - sides[1])
        boxes.append(Box(*map(math.floor, sides)).grow(max(int(margin), LEAST_CROP_MARGIN)))
    return boxes


def write_chunks(blocks: Iterable[Table], unit: float, url: str, name: str) -> list[tuple[str, Extent]]:
    """Every row, in a file for each square of anchors. Returns their names, and what they cover."""
    chunks: list[tuple[str, Extent]] = []
    rows_before = 0
    for block in blocks:
        cells = pixel_keys(block["ax"] // CHUNK_SIDE, block["ay"] // CHUNK_SIDE)
        order = np.argsort(cells, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(cells[order])) + 1) if len(block) else ():
            marks = marked(table := block.take(rows), unit)
            if extent := marks.extent():
                # Bare points are so many that their columns would take more room than the image.
                columns = {} if table.rows_are_points else listed_columns(table, rows + rows_before)
                write_script(f"{url}/{len(chunks)}.js", packed_rows(marks, columns))
                chunks.append((f"{name}/{len(chunks)}.js", extent))
        rows_before += len(block)
    return chunks
