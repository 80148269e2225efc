"""Point lists from delimited text, as people and spreadsheets write it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array
from flowvision.io.delimited import (
    SUMMARIES,
    Row,
    as_number,
    as_numbers,
    check_widths,
    column_at,
    is_number,
    lines_of,
    split_rows,
)
from flowvision.vision.points.sets import column_roles

# A comma comes late, since beside any of the earlier ones it is a decimal mark.
DELIMITERS = "\t;|, "
SAMPLE_LINES = 20
REMEDY = "name the columns x and y in a first line"
Roles = Callable[[Iterable[str]], dict[str, str]]


def parse_points(content: bytes, roles_of: Roles = column_roles) -> dict[str, Array]:
    """The columns that `Points.of` knows, by name."""
    lines = lines_of(content)
    delimiter = _delimiter(lines)
    names, rows = _header_and_body(split_rows(lines, delimiter), roles_of)
    check_widths(rows, len(names))
    columns = {}
    for role, name in roles_of(names).items():
        column = column_at(rows, names.index(name))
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


def _delimiter(lines: list[str]) -> str:
    """The first that parts a late line into numbers, or else the first that the text has."""
    text = "".join(lines)
    late = text.strip().splitlines()[-SAMPLE_LINES:]
    fitting = [each for each in DELIMITERS if any(_is_data(cells) for _, cells in split_rows(late, each))]
    return next(iter(fitting + [each for each in DELIMITERS if each in text]), ",")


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


def _unnamed_columns(rows: list[Row]) -> list[str]:
    cells = rows[0][1]
    count = max(place for place, cell in enumerate(cells) if cell) + 1
    has_ids = not is_number(cells[0])
    firsts = [as_number(each[0]) for _, each in rows]
    is_numbered = len(rows) > 2 and (np.diff(firsts) == 1).all()
    if count - has_ids > 3 or (count > 2 and is_numbered):
        raise InputError(f"cannot tell which of the {count} columns are x and y; {REMEDY}")
    return (["id"] * has_ids + ["x", "y", "weight"])[:count]
