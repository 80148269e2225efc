"""Notes of how each node last ran, from which a plan explains why it must run again."""

from __future__ import annotations

from typing import Any

from flowvision.engine.blueprint import Blueprint, Step
from flowvision.engine.context import code_digest
from flowvision.engine.fingerprint import digest
from flowvision.engine.store import Store


def _key(blueprint: Blueprint, step: Step) -> str:
    return digest("history", sorted(blueprint.outputs), step.name)


def _note(step: Step) -> dict[str, Any]:
    arguments = {name: repr(value) for name, value in step.values.items()}
    arguments |= {port: f"the output of '{ref.name}'" for port, ref in step.wires.items()}
    return {"op": step.node.op, "code": code_digest(step), "arguments": arguments}


def write_history(cache: Store, blueprint: Blueprint) -> None:
    for step in blueprint.needed_steps:
        if cache.recall(key := _key(blueprint, step)) != (note := _note(step)):
            cache.remember(key, note)


def changes(cache: Store, blueprint: Blueprint, step: Step) -> list[str]:
    """How a step differs from the last time that it ran, in words."""
    before, now = cache.recall(_key(blueprint, step)), _note(step)
    if before is None or before["op"] != now["op"]:
        return ["it has not run before"]
    found = [
        f"{name} changed from {before['arguments'].get(name, 'nothing')} to {value}"
        for name, value in now["arguments"].items()
        if before["arguments"].get(name) != value
    ]
    return found + ["its code changed"] * (before["code"] != now["code"])
