"""The features that flowvision measures, by name and by family."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import pydantic

from flowvision.engine.errors import GraphError, unknown

ZONES = 5
DIRECTIONS = 8
PATCH_SIDE = 8

SIZE = ("area", "perimeter", "major_axis", "minor_axis")
SHAPE = (
    "circularity",
    "solidity",
    "roundness",
    "spread",
    "euler_number",
    *(f"lobes_{n}" for n in range(3, 7)),
)
UPRIGHT = ("aspect", "extent", "straightness", "top_bottom_ratio")
INTENSITY = (
    "mean_intensity",
    "min_intensity",
    "max_intensity",
    "std_intensity",
    "roughness_x",
    "roughness_y",
)
OUTLINE = tuple(f"outline_{number}" for number in range(ZONES * ZONES * DIRECTIONS))
PATCH = tuple(f"patch_{number}" for number in range(PATCH_SIDE**2))

MEASURES = SIZE + SHAPE + UPRIGHT
FAMILIES = {
    "size": SIZE,
    "shape": SHAPE,
    "upright": UPRIGHT,
    "intensity": INTENSITY,
    "outline": OUTLINE,
    "patch": PATCH,
}
EVERY_FEATURE = tuple(name for family in FAMILIES.values() for name in family)


def _listed(given: Any) -> Any:
    return [name.strip() for name in given.split(",")] if isinstance(given, str) else given


Names = Annotated[tuple[str, ...], pydantic.BeforeValidator(_listed), pydantic.Field(min_length=1)]


def expand(wanted: Iterable[str], available: Sequence[str] = EVERY_FEATURE) -> tuple[str, ...]:
    """The available features that some names stand for. A name may be a family's, or "all"."""
    families = {name: [each for each in family if each in available] for name, family in FAMILIES.items()}
    choices = {name: members for name, members in families.items() if members}
    choices |= {"all": list(available)} | {name: [name] for name in available}
    for name in wanted:
        if name not in choices:
            raise GraphError(unknown("feature", name, choices.keys() - {*OUTLINE, *PATCH}))
    return tuple(dict.fromkeys(each for name in wanted for each in choices[name]))


def _known(names: tuple[str, ...]) -> tuple[str, ...]:
    expand(names)
    return names


MeasuredNames = Annotated[Names, pydantic.AfterValidator(_known)]


def abridge(names: Sequence[str]) -> list[str]:
    """The shortest names that `expand` turns into these."""
    whole = {name: each for each, family in FAMILIES.items() if set(family) <= set(names) for name in family}
    return list(dict.fromkeys(whole.get(name, name) for name in names))
