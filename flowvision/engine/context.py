"""What all the images of a run have in common, and how their cache keys are made."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from flowvision.engine.blueprint import Blueprint, Ref, Step
from flowvision.engine.fingerprint import digest, fingerprint, package_digest
from flowvision.engine.outcome import Outcome
from flowvision.engine.store import Store


def code_digest(step: Step) -> str:
    return package_digest() if step.node.is_built_in else digest(package_digest(), fingerprint(step.node))


LONGEST_FUSION = 64  # Fused steps call each other, and Python's stack is short.


def recipe_digest(step: Step) -> str:
    """All that decides a step's result besides its inputs."""
    return digest(step.node.op, code_digest(step), fingerprint(sorted(step.values.items())))


def step_key(recipe: str, step: Step, keys: dict[str, str]) -> str:
    """`keys` are those of the step's inputs, by port."""
    return digest(recipe, [(port, keys[port], ref.output) for port, ref in sorted(step.wires.items())])


def key_for_users(outcome: Outcome, key: str) -> str:
    """A few plain numbers stand for themselves, so what uses them is kept if they come out the same."""
    parts = [part for value in outcome.values for part in (value if isinstance(value, tuple) else [value])]
    return digest("plain", outcome.values) if all(type(part) in (bool, int, float) for part in parts) else key


@dataclass
class Context:
    """`known` and `keys` grow as the steps that run once, such as a model index, are finished."""

    blueprint: Blueprint
    tile: int
    shards: int | None
    cache: Store | None
    scratch: Store
    forced: frozenset[str]
    keep_statistics: bool
    placed: tuple[str, ...] = ()  # Of `unit` and `crs`, those that some image has.
    known: dict[str, Outcome] = field(default_factory=dict)
    keys: dict[str, str] = field(default_factory=dict)
    recipes: dict[str, str] = field(default_factory=dict)

    def recipe(self, step: Step) -> str:
        if step.name not in self.recipes:
            self.recipes[step.name] = recipe_digest(step)
        return self.recipes[step.name]

    @functools.cached_property
    def _uses(self) -> Counter[str]:
        wires = [ref for step in self.blueprint.needed_steps for ref in step.wires.values()]
        return Counter(ref.name for ref in [*wires, *self.blueprint.outputs.values()])

    def shard_count(self, step: Step, outcomes: Mapping[str, Any]) -> int:
        """1 as long as the value to be sharded is not among the `outcomes`."""
        split = step.node.split
        if split.sharded_port is None:
            return 1
        ref = step.wires[split.sharded_port]
        members = outcomes.get(ref.name)
        return (
            split.shard_count(members.values[ref.output], self.shards) if isinstance(members, Outcome) else 1
        )

    def is_requested(self, step: Step) -> bool:
        return any(ref.name == step.name for ref in self.blueprint.outputs.values())

    def is_cached(self, step: Step) -> bool:
        """Whether a step's result is looked for in the cache, and put there."""
        return self.cache is not None and (step.node.store or self.is_requested(step))

    def is_fused(self, step: Step) -> bool:
        """Whether a step of a large image is computed inside the tasks that use it."""
        if not step.node.split.can_fuse or self.is_cached(step):
            return False
        if not self.blueprint.depths[step.name] % LONGEST_FUSION:
            return False
        if all(self.blueprint.is_raster(Ref(step.name, index)) for index in range(len(step.node.outputs))):
            return not step.node.store or self._uses[step.name] == 1
        # A row with bounds can reach into a window from an anchor outside it.
        are_points = all(getattr(kind, "rows_are_points", False) for kind in step.node.outputs.values())
        return are_points and self._uses[step.name] == 1 and not self.is_requested(step)
