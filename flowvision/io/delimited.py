"""Rows, cells and numbers of delimited text, as people and spreadsheets write it."""

from __future__ import annotations

import csv
import io
import json
import math
import re
from collections.abc import Iterable

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array

SUMMARIES = ("total", "sum", "mean", "average")
NO_TABLE = "this is not a table in UTF-8 text; save it as CSV UTF-8"
Row = tuple[int, list[str]]  # A line's number and its cells.
Column = list[tuple[int, str]]  # Each cell with its line's number.


def lines_of(content: bytes) -> list[str]:
    """Spreadsheets also save UTF-16."""
    try:
        return list(io.StringIO(content.decode(json.detect_encoding(content)), newline=None))
    except UnicodeDecodeError:
        raise InputError(NO_TABLE) from None


def column_at(rows: list[Row], place: int) -> Column:
    """A short row ends in empty cells."""
    return [(line, cells[place] if place < len(cells) else "") for line, cells in rows]


def check_widths(rows: list[Row], width: int) -> None:
    for line, cells in rows:
        if any(cells[width:]):
            raise InputError(
                f"line {line} has more cells than the {width} columns; "
                "if the numbers have decimal commas, separate the cells with semicolons"
            )


def split_rows(lines: Iterable[str], delimiter: str) -> list[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error:
        raise InputError(NO_TABLE) from None
    return [(line, cells) for line, cells in rows if any(cells)]


def is_number(cell: str) -> bool:
    return math.isfinite(as_number(cell))


def as_number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan


def as_numbers(name: str, column: Column, delimiter: str) -> Array:
    numbers = np.array([as_number(cell) for _, cell in column], float)
    for place in np.flatnonzero(~np.isfinite(numbers)):
        line, cell = column[place]
        raise InputError(f"line {line}: {name} is {cell!r:.40}, which is no plain number")
    # Beside whole numbers, or numbers with the other mark, 1,234 may well be a thousand and more.
    for mark in ",." if delimiter == ";" else ",":
        marked = [(line, cell) for line, cell in column if mark in cell]
        may_group = all(re.fullmatch(rf"[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}", cell) for _, cell in marked)
        if marked and may_group and (len(marked) < len(column) or delimiter == mark):
            line, cell = marked[0]
            raise InputError(
                f"line {line}: in {cell!r}, '{mark}' may mark decimals or thousands; "
                "save the numbers without separators of thousands, and all with as many decimals"
            )
    return numbers
