"""Tables of features and classes, from delimited text or Parquet."""

from __future__ import annotations

import io
from collections.abc import Mapping
from typing import Any

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array
from flowvision.io.delimited import (
    SUMMARIES,
    Column,
    Row,
    as_numbers,
    check_widths,
    column_at,
    is_number,
    lines_of,
    split_rows,
)

DELIMITERS = "\t;|,"
GAPS = ("", "nan", "na", "n/a", "#n/a", "null", "none")
# Columns that are no features, whatever they hold. The first of a role's names that a table has counts.
ROLES = {"class": ("class", "label"), "image": ("image", "file", "filename", "path"), "id": ("id",)}


def with_roles(table: Mapping[Any, Any]) -> dict[str, Array]:
    """The columns, with those that have a role under its name. One without a name is an index."""
    columns = {str(name).strip(): np.asarray(table[name]) for name in table}
    spelled = {name.lower(): name for name in columns}
    for role, names in ROLES.items():
        if found := [columns.pop(spelled[name]) for name in names if name in spelled]:
            columns[role] = found[0]
    return {name: column for name, column in columns.items() if name and not name.startswith("Unnamed: ")}


def parse_table(content: bytes, texts: tuple[str, ...] = ()) -> dict[str, Array]:
    """Columns by name. Those that mostly hold numbers become numbers, with NaN in their gaps; not `texts`."""
    if content.startswith(b"PAR1"):
        from pyarrow import parquet

        table = parquet.read_table(io.BytesIO(content))
        return with_roles({name: table[name].to_numpy() for name in table.column_names})
    lines = lines_of(content)
    delimiter = max(DELIMITERS, key=lambda each: _fitness(split_rows(lines[:50], each)))
    names, body = _header_and_body(split_rows(lines, delimiter))
    columns = {}
    for place, name in enumerate(names):
        is_text = any(name.lower() in each for each in (texts, *ROLES.values()))
        columns[name] = _column(name, column_at(body, place), delimiter, is_text)
    return with_roles(columns)


def _fitness(rows: list[Row]) -> int:
    """How well a delimiter parts lines. Commas lose a tie, since they may be decimal marks."""
    most = max((len(cells) for _, cells in rows), default=0)
    is_steady = sum(len(cells) == most for _, cells in rows) > len(rows) / 2
    return 0 if most < 2 else 1 + is_steady


def _header_and_body(rows: list[Row]) -> tuple[list[str], list[Row]]:
    """Titles, of one cell, and comments may stand above the header."""
    filled = [sum(map(bool, cells)) for _, cells in rows]
    first = next((at for at, count in enumerate(filled) if count > 1 and rows[at][1][0][:2] != "# "), 0)
    if not rows or sum(map(is_number, rows[first][1])) > filled[first] / 2:
        raise InputError("the table needs a first line that names its columns")
    names, body = rows[first][1], [row for row in rows[first + 1 :] if row[1][0][:2] != "# "]
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"two columns are called '{twice[0]}'; rename one")
    check_widths(body, len(names))
    if body and body[-1][1][0].lower() in SUMMARIES and sum(c[0] == body[-1][1][0] for _, c in body) == 1:
        raise InputError(f"line {body[-1][0]} is a {body[-1][1][0]}, not a sample; remove it")
    return names, body


def _column(name: str, cells: Column, delimiter: str, is_text: bool) -> Array:
    filled = [at for at, (_, cell) in enumerate(cells) if cell.lower() not in GAPS]
    # Also 12 mm, (3) and $4, which must be refused, not dropped with their whole column.
    numeric = sum(cells[at][1].lstrip("+-\N{MINUS SIGN}.,($€£ ")[:1].isdigit() for at in filled)
    plain = sum(is_number(cells[at][1]) for at in filled)
    if is_text or (filled and (numeric <= len(filled) / 2 or not plain)):
        return np.array([cell for _, cell in cells], str)
    column = np.full(len(cells), np.nan)
    column[filled] = as_numbers(name, [cells[at] for at in filled], delimiter)
    return column
