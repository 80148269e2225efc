"""One model as a user gives it: a picture or a drawing, and what is to be made of it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pydantic

from flowvision.engine.errors import InputError, unknown
from flowvision.io.models.pictures import Alpha
from flowvision.vision.matching.controls import ModelSettings, Rectangle


class Preparation(pydantic.BaseModel, extra="forbid", frozen=True, allow_inf_nan=False):
    """What the reader does, as opposed to the settings, which are for the search."""

    box: Rectangle | None = None
    alpha: Alpha = "auto"
    layers: list[str] | None = pydantic.Field(None, min_length=1)


KEYS = (
    "source",
    "mask",
    *Preparation.model_fields,
    *(k for k in ModelSettings.model_fields if not k.startswith(("unit_", "padding"))),
)


def check_keys(kind: type[pydantic.BaseModel], given: Mapping[str, Any]) -> dict[str, Any]:
    """The values that were given, converted, as plain JSON values."""
    for key in sorted(given.keys() - kind.model_fields.keys()):
        raise InputError(unknown("key", key, KEYS))
    try:
        return kind.model_validate(given).model_dump(mode="json", exclude_defaults=True)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        key = str(problem["loc"][0])
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        reason = "it has too few numbers" if problem["type"] == "missing" else reason
        raise InputError(f"'{key}' cannot be {given[key]!r}: {reason}") from None


class Model:
    """A model with settings of its own: `fv.Model("board.png", box=(10, 10, 90, 70), label="chip")`.

    `source` is a file or an array, and `mask` another, which is zero where pixels do not matter. The other
    keys are those of a model-set file. `box` and `origin` are in the coordinates of the source.
    """

    def __init__(self, source: Any, *, mask: Any = None, **keys: Any) -> None:
        self.source, self.mask = source, mask
        own = {key: keys.pop(key) for key in Preparation.model_fields if key in keys}
        self.preparation = check_keys(Preparation, own) if own else {}
        self.settings = check_keys(ModelSettings, keys) if keys else {}
