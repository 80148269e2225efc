"""The base of everything that flows between nodes and can be stored."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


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

    types: ClassVar[dict[str, type[Value]]] = {}

    def __init_subclass__(cls) -> None:
        # Stored data names its type. Only types that the program has already defined can be built.
        Value.types[cls.type_name()] = cls

    @classmethod
    def type_name(cls) -> str:
        return f"{cls.__module__}.{cls.__qualname__}"

    def __post_init__(self) -> None:
        for name, field in vars(self).items():
            if isinstance(field, np.ndarray):
                object.__setattr__(self, name, read_only(field))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        Value.__post_init__(self)

    def columns(self) -> dict[str, Array]:
        """What users see of this value: equally long columns. By default one row of its plain fields."""
        plain = (bool, int, float, str, np.generic)
        return {name: np.array([field]) for name, field in vars(self).items() if isinstance(field, plain)}
