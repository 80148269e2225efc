"""A graph as plain data, which is what is drawn. run.json holds the same, so a finished run can be too."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

from flowvision.engine.blueprint import Blueprint, Ref, Step
from flowvision.engine.lazy import Lazy, placeholder
from flowvision.engine.node import type_name
from flowvision.engine.sweep import Variant

Diagram = dict[str, Any]


def _wire(blueprint: Blueprint, ref: Ref) -> dict[str, str]:
    return {"from": ref.name, "type": type_name(blueprint.kind(ref))}


def _node(blueprint: Blueprint, step: Step) -> dict[str, Any]:
    split = step.node.split
    return {
        "name": step.name,
        "op": step.node.op,
        "parameters": step.values,
        "ports": {port: _wire(blueprint, ref) for port, ref in step.wires.items()},
        "split": type(split).__name__,
        "is_tiled": split.is_tiled,
        "sharded_by": getattr(split, "shards", None),
        "collection": blueprint.axes[step.name],
    }


def diagram_of(
    blueprint: Blueprint, measures: Iterable[Any] = (), outputs: Mapping[str, Ref] | None = None
) -> Diagram:
    """`measures` are a plan's nodes or a run's."""
    outputs = blueprint.outputs if outputs is None else outputs
    names, measured = blueprint.needed(outputs.values()), {each.name: asdict(each) for each in measures}
    steps = [blueprint.steps[name] for name in names if name in blueprint.steps]
    return {
        "inputs": {name: type_name(each.kind) for name, each in blueprint.inputs.items() if name in names},
        "nodes": [measured.get(step.name, {}) | _node(blueprint, step) for step in steps],
        "outputs": {name: _wire(blueprint, ref) for name, ref in outputs.items()},
    }


def run_diagram(blueprint: Blueprint, measures: Iterable[Any], variants: list[Variant]) -> Diagram:
    return diagram_of(blueprint, measures, {each.title: each.ref for each in variants})


def lazy_diagram(value: Lazy) -> Diagram:
    """A value that is made for each model can be no graph's output, so another stands in for it."""
    blueprint = Blueprint.trace({"value": placeholder("(none)")}, [value])
    name = next(reversed(blueprint.steps), None) or next(iter(blueprint.inputs))
    return diagram_of(blueprint, outputs={"value": Ref(name, value.output)})
