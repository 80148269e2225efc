"""The base of everything that flows between nodes and can be stored."""

from __future__ import annotations

import sys
import types
import weakref
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from flowvision.engine.errors import GraphError, StorageError

Array = NDArray[Any]
_classes: dict[str, list[weakref.ref[type[Value]]]] = {}


def read_only(array: Array) -> Array:
    """A view that cannot be written through; the caller's array stays as it was."""
    if array.flags.writeable:
        array = array.view()
        array.flags.writeable = False
    return array


@dataclass(frozen=True, eq=False)
class Value:
    """A frozen dataclass of numbers, text, arrays, lists, dicts and other values.

    Subclass it for a node's result. Arrays become read-only, because later nodes share them.
    """

    _defined_as: ClassVar[str]

    def __init_subclass__(cls) -> None:
        # Unpickling a class makes a blank one first. If that is used, it then gets the original's mark.
        if sys._getframe(1).f_code is not types.new_class.__code__:
            cls._defined_as = cls.type_name()
        _classes.setdefault(cls.__name__, []).append(weakref.ref(cls))

    @staticmethod
    def named(name: str) -> type[Value]:
        """Stored data names its type. Only a type that the program has defined can be built."""
        candidates = [reference() for reference in reversed(_classes.get(name.rpartition(".")[2], []))]
        for cls in candidates:
            if cls and vars(cls).get("_defined_as") == name:
                return cls
        raise StorageError(f"a stored value has the type {name}, which is not defined here")

    @classmethod
    def type_name(cls) -> str:
        return f"{cls.__module__}.{cls.__name__}"

    def __post_init__(self) -> None:
        for name, field in vars(self).items():
            if isinstance(field, np.ndarray):
                object.__setattr__(self, name, read_only(field))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        Value.__post_init__(self)

    def columns(self) -> dict[str, Array]:
        """What users see of this value: equally long columns. By default, its fields."""
        return as_columns(vars(self))


def as_columns(named: Mapping[Any, Any]) -> dict[str, Array]:
    """Single numbers repeat beside lists."""
    arrays = {str(name): np.ravel(np.nan if part is None else part) for name, part in named.items()}
    if len({len(array) for array in arrays.values()} - {1}) > 1 or any(
        a.dtype == object for a in arrays.values()
    ):
        raise GraphError(
            f"an output with the fields {', '.join(arrays)} is no table: it needs numbers, text or "
            "equally long lists of them, or a columns() method"
        )
    return dict(zip(arrays, np.broadcast_arrays(*arrays.values()), strict=True))
