"""Lists of points: the scenes and the models of a point search."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np

from flowvision.engine.documents import Document
from flowvision.engine.errors import GraphError, InputError, unknown
from flowvision.engine.node import node, param
from flowvision.engine.tables import Table
from flowvision.engine.values import Array

# The names that a column may have for each role, in the order of preference.
ROLES = {
    "x": ("x",),
    "y": ("y",),
    "weight": ("weight", "brightness", "flux", "intensity"),
    "magnitude": ("magnitude", "mag", "vmag"),
    "id": ("id", "name", "label"),
}


def column_roles(names: Iterable[Any]) -> dict[str, Any]:
    """The column for each role that has one. Case does not count, nor a unit in brackets: `X (mm)`."""
    plain = [(re.sub(r"[(\[].*", "", str(name)).strip().lower(), name) for name in names]
    roles = {}
    for role, choices in ROLES.items():
        found = [name for choice in choices for text, name in plain if text == choice]
        if len(found) > 1 and role in ("x", "y"):
            raise InputError(f"there are {len(found)} columns called {role}; keep one")
        if found:
            roles[role] = found[0]
    return roles


def _column_names(given: Any) -> list[Any]:
    if hasattr(given, "keys"):
        return list(given.keys())
    return list(getattr(getattr(given, "dtype", None), "names", None) or ())


def _finite(values: Any, name: str) -> Array:
    try:
        if np.iscomplexobj(values):
            raise TypeError
        numbers: Array = np.ma.filled(np.ma.array(values, np.float64, copy=True), np.nan)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be real numbers, not {values!r:.60}") from None
    for row, *_ in np.argwhere(~np.isfinite(np.atleast_1d(numbers))):
        raise InputError(f"{name} must be finite, but row {row} (from 0) is not; leave it out")
    return numbers


@dataclass(frozen=True, eq=False)
class Points(Document):
    """Points in any unit. Those of greater `weight`, such as brighter stars, are likelier to be seen."""

    x: Array
    y: Array
    weight: Array | None = None
    id: Array | None = None

    @classmethod
    def is_one(cls, given: Any) -> bool:
        if isinstance(given, list | tuple):
            return bool(given) and isinstance(given[0], list | tuple) and np.ndim(given[0]) == 1
        names = _column_names(given)
        return super().is_one(given) or ("x" in names and np.ndim(given["x"]) == 1)

    @classmethod
    def of(cls, given: Any) -> Self:
        """From an (N, 2) array, an (N, 3) array with weights, or a table with the columns x and y."""
        if isinstance(given, Points):
            given = given.columns()
        elif not _column_names(given):
            array = _finite(given, "points")
            if array.ndim != 2 or array.shape[1] not in (2, 3):
                raise InputError(
                    f"points have the shape (N, 2), or (N, 3) with weights, not {array.shape}. "
                    "Give several scenes as a list of arrays"
                )
            given = dict(zip(("x", "y", "weight"), array.T, strict=False))
        roles = column_roles(names := _column_names(given))
        if not {"x", "y"} <= roles.keys():
            raise InputError(f"points need the columns x and y; these have {', '.join(map(str, names))}")
        columns = {
            role: np.asarray(given[name]).astype(str) if role == "id" else _finite(given[name], role)
            for role, name in roles.items()
        }
        if {column.shape for column in columns.values()} != {(columns["x"].size,)}:
            raise InputError(f"the columns {', '.join(columns)} must be lists of one length")
        if "magnitude" in columns:
            columns.setdefault("weight", -columns.pop("magnitude"))
        return cls(**columns)

    def columns(self) -> dict[str, Array]:
        return {name: column for name, column in vars(self).items() if column is not None}


class PointModel(Points):
    """A pattern to be found. An input of this type is a model set, apart from the scenes searched."""

    is_model: ClassVar[bool] = True


@node(store=False)
def table_points(
    table: Table,
    *,
    weight: Annotated[str | None, param("The column that ranks the points, such as area")] = None,
) -> Points:
    """Take the `x` and `y` of a table's rows, such as the centroids of regions, as a scene of points."""
    columns = table.columns()
    for name in ("x", "y", *([weight] if weight else [])):
        if name not in columns:
            raise GraphError(f"table_points: {unknown('column', name, columns)}")
    chosen = {name: columns[name] for name in ("x", "y", "label") if name in columns}
    return Points.of(chosen | ({"weight": columns[weight]} if weight else {}))
