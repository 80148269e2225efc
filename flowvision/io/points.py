"""Point lists from delimited text, as people and spreadsheets write it."""

from __future__ import annotations

import csv
import io
import itertools
import json
import math
import re
from collections.abc import Callable, Iterable

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array
from flowvision.vision.points.sets import column_roles

# A comma comes late, since beside any of the earlier ones it is a decimal mark.
DELIMITERS = "\t;|, "
SAMPLE_LINES = 20
SUMMARIES = ("total", "sum", "mean", "average")
REMEDY = "name the columns x and y in a first line"
Roles = Callable[[Iterable[str]], dict[str, str]]
Row = tuple[int, list[str]]  # A line's number and its cells.


def parse_points(content: bytes, roles_of: Roles = column_roles) -> dict[str, Array]:
    """The columns that `Points.of` knows, by name."""
    try:
        text = content.decode(json.detect_encoding(content))
        rows, delimiter = _split(text)
    except (UnicodeDecodeError, csv.Error):
        raise InputError("this is not a table in UTF-8 text; save it as CSV UTF-8") from None
    names, rows = _header_and_body(rows, roles_of)
    for line, cells in rows:
        if any(cells[len(names) :]):
            raise InputError(
                f"line {line} has more cells than the {len(names)} columns; "
                "if the numbers have decimal commas, separate the cells with semicolons"
            )
    columns = {}
    for role, name in roles_of(names).items():
        place = names.index(name)
        column = [(line, cells[place] if place < len(cells) else "") for line, cells in rows]
        if role == "id" and column and column[-1][1].lower() in SUMMARIES:
            raise InputError(f"line {column[-1][0]} is a {column[-1][1]}, not a point; remove it")
        if role not in ("x", "y") and not any(cell for _, cell in column):
            continue
        columns[name] = (
            np.array([cell for _, cell in column], str)
            if role == "id"
            else as_numbers(name, column, delimiter)
        )
    return columns


def _split(text: str) -> tuple[list[Row], str]:
    """The delimiter is the first that parts a late line into numbers, or else the first that the text has."""
    lines = text.strip().splitlines()[-SAMPLE_LINES:]
    fitting = [each for each in DELIMITERS if any(_is_data(cells) for _, cells in split_rows(lines, each))]
    delimiter = next(iter(fitting + [each for each in DELIMITERS if each in text]), ",")
    return split_rows(io.StringIO(text, newline=None), delimiter), delimiter


def split_rows(lines: Iterable[str], delimiter: str) -> list[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    return [(line, cells) for line, cells in rows if any(cells)]


def _header_and_body(rows: list[Row], roles_of: Roles) -> tuple[list[str], list[Row]]:
    """Titles and comments may stand above the header, which may itself be a comment, as NumPy writes it."""
    body = [row for row in rows if not _is_comment(row[1])]
    for line, cells in rows:
        if _is_data(cells):
            break
        names = [cells[0].lstrip("# "), *cells[1:]] if cells[0] != "#" else cells[1:]
        if {"x", "y"} <= roles_of(names).keys():
            return names, [row for row in body if row[0] > line]
    if not body:
        raise InputError(f"the file is empty; for a scene without points, {REMEDY}")
    body = list(itertools.dropwhile(lambda row: _is_title(row[1]), body)) or body
    if not _is_data(body[0][1]):
        found = ", ".join(body[0][1])
        raise InputError(
            f"line {body[0][0]} has neither two plain numbers nor the names x and y: {found!r:.80}"
        )
    return _unnamed_columns(body), body


def _is_comment(cells: list[str]) -> bool:
    """A row may also start with an id like #7, or a spreadsheet's error."""
    return cells[0].startswith("#") and (cells[0].partition(" ")[0] == "#" or not any(map(is_number, cells)))


def _is_title(cells: list[str]) -> bool:
    return not any(cells[1:]) and not any(map(is_number, cells))


def _is_data(cells: list[str]) -> bool:
    return sum(map(is_number, cells)) >= 2 and not _is_comment(cells)


def is_number(cell: str) -> bool:
    return math.isfinite(_number(cell))


def _unnamed_columns(rows: list[Row]) -> list[str]:
    cells = rows[0][1]
    count = max(place for place, cell in enumerate(cells) if cell) + 1
    has_ids = not is_number(cells[0])
    firsts = [_number(each[0]) for _, each in rows]
    is_numbered = len(rows) > 2 and (np.diff(firsts) == 1).all()
    if count - has_ids > 3 or (count > 2 and is_numbered):
        raise InputError(f"cannot tell which of the {count} columns are x and y; {REMEDY}")
    return (["id"] * has_ids + ["x", "y", "weight"])[:count]


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return math.nan


def as_numbers(name: str, column: list[tuple[int, str]], delimiter: str) -> Array:
    numbers = np.array([_number(cell) for _, cell in column], float)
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
