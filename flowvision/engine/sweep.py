"""One graph that tries several values of its parameters, sharing all that they do not affect."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from flowvision.engine.blueprint import Blueprint, Ref
from flowvision.engine.errors import GraphError


@dataclass(frozen=True)
class Variant:
    """One output under one choice of the swept values."""

    output: str
    choice: dict[str, Any]  # As cells of a table.
    ref: Ref

    @property
    def title(self) -> str:
        choice = ", ".join(f"{setting}={cell}" for setting, cell in self.choice.items())
        return f"{self.output} [{choice}]" if choice else self.output


def _cells(values: list[Any]) -> list[Any]:
    """Values of one type: among numbers None becomes NaN, and anything odd becomes text, like 0.7:1.4."""
    if len(kinds := set(map(type, values))) == 1 and kinds <= {bool, int, float, str}:
        return values
    if kinds <= {int, float, type(None)}:
        return [math.nan if value is None else float(value) for value in values]
    return [":".join(map(str, value)) if isinstance(value, tuple | list) else str(value) for value in values]


def expand(blueprint: Blueprint, sweep: Mapping[str, Iterable[Any]]) -> tuple[Blueprint, list[Variant]]:
    """A step gets a copy for each combination of the swept parameters that reach it."""
    if not sweep:
        return blueprint, [Variant(name, {}, ref) for name, ref in blueprint.outputs.items()]
    values = {}
    for setting, given in sweep.items():
        if isinstance(given, str) or not isinstance(given, Iterable) or not (listed := list(given)):
            raise GraphError(f"the sweep of '{setting}' needs a list of values")
        checked = [blueprint.with_settings({setting: value}).argument(setting)[1] for value in listed]
        values[setting] = [value for index, value in enumerate(checked) if value not in checked[:index]]
    reached = {
        setting: blueprint.downstream(step for step, _ in blueprint.targets(setting)) for setting in values
    }
    cells = {setting: _cells(listed) for setting, listed in values.items()}
    steps, variants = {}, []
    for combination in itertools.product(*values.values()):
        choice = dict(zip(values, combination, strict=True))
        shown = {setting: cells[setting][values[setting].index(value)] for setting, value in choice.items()}
        names = {name: name for name in blueprint.inputs}
        for step in blueprint.with_settings(choice).steps.values():
            tag = ", ".join(
                f"{setting}={value}" for setting, value in choice.items() if step.name in reached[setting]
            )
            names[step.name] = name = f"{step.name} [{tag}]" if tag else step.name
            wires = {port: Ref(names[ref.name], ref.output) for port, ref in step.wires.items()}
            steps[name] = replace(step, name=name, wires=wires) if tag else step
        variants += [
            Variant(name, shown, Ref(names[ref.name], ref.output)) for name, ref in blueprint.outputs.items()
        ]
    outputs = {f"{variant.output} {number}": variant.ref for number, variant in enumerate(variants)}
    return replace(blueprint, steps=steps, outputs=outputs, parameters={}), variants
