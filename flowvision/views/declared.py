"""How each type of result is shown, declared once for the report and for matplotlib.

The types and nodes of `flowvision.vision.STAGE` have their declarations in `flowvision.views.STAGE`, which
is imported when one of them is first shown.
"""

from __future__ import annotations

import functools
import importlib
import importlib.util
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from flowvision.engine.errors import GraphError
from flowvision.engine.tables import Table
from flowvision.engine.values import Array, Value, as_columns
from flowvision.views.columns import mark_columns
from flowvision.views.marks import Marks, places_of

if TYPE_CHECKING:
    from flowvision.engine.node import Node
    from flowvision.views.inspection import Inspection

Explainer = Callable[["Inspection"], Table]
_explainers: dict[Callable[..., Any], Explainer] = {}


@functools.singledispatch
def marks_of(value: Any, marks: Marks) -> None:
    """Add a result's shapes to `marks`. Declare a type's with `@marks_of.register`.

    Without a declaration, the names of its columns decide. A long table is given only some of its rows.
    """
    mark_columns(marks, columns := columns_of(value))
    if not isinstance(value, Table) or marks.batches:
        return
    if len(next(iter(columns.values()), value)) != len(value):
        return
    mark_columns(marks, {name: value[name] for name in value.rows.dtype.names or ()})
    # A table that is about no place has all its anchors at the origin.
    if not marks.batches and value.keys().any():
        marks.dots(places_of(value, "ax", "ay"))


@functools.singledispatch
def chart_of(value: Any, axes: Any) -> None:
    """Plot a result that has no place in the image on matplotlib `axes`: `@chart_of.register`."""
    raise NotImplementedError


def explains(node: Node) -> Callable[[Explainer], Explainer]:
    """Declare the function that lists the best of what a node rejected, best first, each with a `reason`."""

    def register(explainer: Explainer) -> Explainer:
        _explainers[node.function] = explainer
        return explainer

    return register


def columns_of(value: Any) -> dict[str, Array]:
    """What users see of a value; nothing, if it is no table."""
    try:
        if isinstance(value, Value):
            return value.columns()
        return as_columns(value if isinstance(value, dict) else {"value": value})
    except (GraphError, ValueError):
        return {}


@functools.cache
def _load_declarations(module: str) -> None:
    if module.startswith("flowvision.vision."):
        views = f"flowvision.views.{module.split('.')[2]}"
        if importlib.util.find_spec(views):
            importlib.import_module(views)


def _declared(function: Any, value: Any) -> Any:
    for kind in type(value).__mro__:
        _load_declarations(kind.__module__)
    return function.dispatch(type(value))


def marked(value: Any, unit: float = 1.0) -> Marks:
    _declared(marks_of, value)(value, marks := Marks(unit))
    return marks


def has_marks(value: Any) -> bool:
    return _declared(marks_of, value) is not marks_of.dispatch(object)


def has_chart(value: Any) -> bool:
    return _declared(chart_of, value) is not chart_of.dispatch(object)


def explainer_of(node: Node) -> Explainer | None:
    _load_declarations(node.function.__module__)
    return _explainers.get(node.function)
