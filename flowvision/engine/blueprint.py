"""A graph as flat, named, checked steps: what the engine runs, draws and saves."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar, cast

from flowvision.engine.documents import is_model_kind
from flowvision.engine.errors import GraphError, unknown
from flowvision.engine.lazy import Call, Input, Lazy, as_lazy
from flowvision.engine.node import Argument, Node, fits, type_name
from flowvision.engine.patterns.base import is_spatial
from flowvision.engine.rasters import Mask, Raster

IMAGES = "images"
Derivation = TypeVar("Derivation", bound=Callable[..., Any])


class Ref(NamedTuple):
    """An input, or one output of a step."""

    name: str
    output: int = 0


class Target(NamedTuple):
    """One argument of one step."""

    step: str
    argument: str


@dataclass(frozen=True)
class Step:
    """A node in a graph: `wires` are its connected ports, `values` its parameters and constants."""

    name: str
    node: Node
    wires: dict[str, Ref]
    values: dict[str, Any]

    @functools.cached_property
    def pooled_wires(self) -> dict[str, Ref]:
        return {port: ref for port, ref in self.wires.items() if self.node.arguments[port].pool}

    @functools.cached_property
    def spatial_wires(self) -> dict[str, tuple[Ref, bool]]:
        """The wires that bring something lying in the image, and whether that is a raster."""
        ports = {port: self.node.arguments[port] for port in self.wires}
        return {
            port: (self.wires[port], issubclass(argument.kind, Raster))
            for port, argument in ports.items()
            if is_spatial(argument.kind) and not argument.pool
        }


def worked_out_once(function: Derivation) -> Derivation:
    """For what follows from a blueprint and some names: a bound graph would else redo it for each frame."""

    @functools.wraps(function)
    def recalled(blueprint: Blueprint, *names: Hashable) -> Any:
        key, known = (function.__name__, names), blueprint.worked_out
        if key not in known:
            known[key] = function(blueprint, *names)
        return known[key]

    return cast(Derivation, recalled)


@dataclass(frozen=True)
class Blueprint:
    """`steps` are in an order that can be run. Each of `parameters` stands for some steps' arguments."""

    inputs: dict[str, Input]
    steps: dict[str, Step]
    outputs: dict[str, Ref]
    parameters: dict[str, tuple[Target, ...]] = field(default_factory=dict)
    description: str = ""

    @classmethod
    def trace(cls, outputs: Mapping[str, Lazy], others: Iterable[Lazy] = ()) -> Blueprint:
        """Everything behind these lazy values. What has no name is called after its op."""
        for name, value in outputs.items():
            if not isinstance(value, Lazy):
                raise GraphError(f"the output '{name}' is {value!r:.40}, not a lazy value")
        producers = _producers([*others, *outputs.values()])
        taken = {producer.name for producer in producers}
        names: dict[Input | Call, str] = {}
        for producer in producers:
            name = producer.name or ""
            if twin := next((n for each, n in names.items() if _is_same_placeholder(each, producer)), None):
                names[producer] = twin
                continue
            if not name or name in names.values():
                name = _unused(name or _default_name(producer), taken)
            if "." in name:
                raise GraphError(f"the name '{name}' holds a dot, which separates a node from its parameter")
            names[producer] = name
            taken.add(name)

        def ref(value: Lazy) -> Ref:
            return Ref(names[value.producer], value.output)

        steps = {}
        for call in producers:
            if isinstance(call, Call):
                wires = {key: ref(value) for key, value in call.arguments.items() if isinstance(value, Lazy)}
                values = {key: value for key, value in call.arguments.items() if key not in wires}
                steps[names[call]] = Step(names[call], call.node, wires, values)
        inputs = {name: producer for producer, name in names.items() if isinstance(producer, Input)}
        return cls(inputs, steps, {name: ref(value) for name, value in outputs.items()})

    def __post_init__(self) -> None:
        if not self.outputs:
            raise GraphError("a graph needs at least one output")
        for name, ref in self.outputs.items():
            if self.axes[ref.name] not in (None, IMAGES):
                raise GraphError(f"the output '{name}' is made per model; pool the models in a node first")

    def kind(self, ref: Ref) -> Any:
        if ref.name in self.inputs:
            return self.inputs[ref.name].kind
        return list(self.steps[ref.name].node.outputs.values())[ref.output]

    @functools.cached_property
    def axes(self) -> dict[str, str | None]:
        """For each input and step, the collection that it runs over; None if it runs once."""
        axes: dict[str, str | None] = {
            name: name if is_model_kind(each.kind) else IMAGES for name, each in self.inputs.items()
        }
        for step in self.steps.values():
            where = f"node '{step.name}' ({step.node.op})"
            mapped = set()
            for port, ref in step.wires.items():
                if not step.node.arguments[port].pool:
                    mapped.add(axes[ref.name])
                elif axes[ref.name] is None:
                    raise GraphError(f"{where}: '{port}' takes a collection, but '{ref.name}' is one value")
            if len(mapped := mapped - {None}) + bool(step.pooled_wires) > 1:
                raise GraphError(f"{where} mixes collections; pool one of them in a node of its own first")
            axes[step.name] = mapped.pop() if mapped else None
        return axes

    @functools.cached_property
    def main_input(self) -> str | None:
        """The input that holds the images proper, as opposed to masks or references that go with them."""
        names = [name for name in self.inputs if self.axes[name] == IMAGES]
        return min(names, key=lambda name: (name != IMAGES, self.inputs[name].kind is Mask), default=None)

    @functools.cached_property
    def depths(self) -> dict[str, int]:
        """The number of steps in the longest chain that ends in each input or step."""
        depths = dict.fromkeys(self.inputs, 0)
        for name, step in self.steps.items():
            depths[name] = 1 + max((depths[ref.name] for ref in step.wires.values()), default=0)
        return depths

    @functools.cached_property
    def worked_out(self) -> dict[Hashable, Any]:
        return {}

    @functools.cached_property
    def needed_steps(self) -> tuple[Step, ...]:
        """Those behind the outputs, in running order."""
        return tuple(self.steps[name] for name in self.needed(self.outputs.values()) if name in self.steps)

    def needed(self, refs: Iterable[Ref]) -> tuple[str, ...]:
        """The inputs and steps that these values depend on, in running order."""
        return self._needed(*refs)

    @worked_out_once
    def _needed(self, *refs: Ref) -> tuple[str, ...]:
        wanted = {ref.name for ref in refs}
        for step in reversed(self.steps.values()):
            if step.name in wanted:
                wanted.update(ref.name for ref in step.wires.values())
        return tuple(name for name in [*self.inputs, *self.steps] if name in wanted)

    @worked_out_once
    def steps_of_collection(self, *refs: Ref) -> tuple[str, ...]:
        """The steps behind these values that run for each item of the same collection."""
        own = {self.axes[ref.name] for ref in refs} - {None}
        return tuple(name for name in self.needed(refs) if name in self.steps and self.axes[name] in own)

    def steps_called(self, name: str) -> list[str]:
        """A step, its copies in a sweep, or the steps of an included graph."""
        if found := [
            step for step in self.steps if step == name or step.startswith((f"{name} [", f"{name}/"))
        ]:
            return found
        raise GraphError(unknown("node", name, self.steps))

    def downstream(self, names: Iterable[str]) -> frozenset[str]:
        """These steps and all that depend on them."""
        reached = set(names)
        for step in self.steps.values() if reached else ():
            if any(ref.name in reached for ref in step.wires.values()):
                reached.add(step.name)
        return frozenset(reached)

    def targets(self, setting: str) -> tuple[Target, ...]:
        """What an exposed parameter or a `NODE.PARAM` stands for."""
        if setting in self.parameters:
            return self.parameters[setting]
        name, dot, key = setting.rpartition(".")
        if not dot:
            raise GraphError(unknown("parameter or input", setting, [*self.parameters, *self.inputs]))
        if name not in self.steps:
            raise GraphError(unknown("node", name, self.steps))
        node = self.steps[name].node
        settable = [each.name for each in node.arguments.values() if each.takes_constant]
        if key not in settable:
            raise GraphError(f"node '{name}' ({node.op}): {unknown('parameter', key, settable)}")
        return (Target(name, key),)

    def argument(self, setting: str) -> tuple[Argument, Any]:
        """A setting's declaration and its present value, which is a `Ref` if a node supplies it."""
        name, key = self.targets(setting)[0]
        step = self.steps[name]
        return step.node.arguments[key], step.wires.get(key, step.values.get(key))

    def exposing(self, parameters: Mapping[str, str | Iterable[str]]) -> Blueprint:
        exposed = dict(self.parameters)
        for name, settings in parameters.items():
            listed = [settings] if isinstance(settings, str) else list(settings)
            if name in self.inputs or not listed:
                raise GraphError(f"the parameter '{name}' needs a name of its own and a NODE.PARAM to set")
            exposed[name] = tuple(target for setting in listed for target in self.targets(setting))
        return replace(self, parameters=exposed)

    def with_settings(self, settings: Mapping[str, Any]) -> Blueprint:
        """A constant on a port replaces its wire."""
        steps = dict(self.steps)
        for setting, value in settings.items():
            for name, key in self.targets(setting):
                step = steps[name]
                try:
                    values = {**step.values, key: step.node.check(key, value)}
                except GraphError as error:
                    raise GraphError(f"node '{name}' ({step.node.op}): {error}") from None
                wires = {port: ref for port, ref in step.wires.items() if port != key}
                steps[name] = replace(step, wires=wires, values=values)
        return replace(self, steps=steps) if settings else self

    def include(self, name: str, given: Mapping[str, Any]) -> dict[str, Lazy]:
        """This graph's outputs as lazy values of another graph, with its steps under `name/`."""
        settings = {key: value for key, value in given.items() if key not in self.inputs}
        made: dict[str, Input | Call] = {}
        values: dict[Ref, Lazy] = {}
        for key, declared in self.inputs.items():
            value = as_lazy(given.get(key, Lazy(declared)), declared.kind)
            if not isinstance(value, Lazy) or not fits(value.kind, declared.kind):
                raise GraphError(f"the input '{key}' needs {type_name(declared.kind)}, not {value!r:.60}")
            values[Ref(key)] = value
        for step in self.with_settings(settings).steps.values():
            ports = {port: values[ref] for port, ref in step.wires.items()}
            made[step.name] = step.node.connect(ports | step.values, f"{name}/{step.name}")
            values |= {Ref(step.name, i): Lazy(made[step.name], i) for i in range(len(step.node.outputs))}
        return {output: values[ref] for output, ref in self.outputs.items()}

    @worked_out_once
    def is_raster(self, ref: Ref) -> bool:
        kind = self.kind(ref)
        return is_spatial(kind) and issubclass(kind, Raster)


def _producers(values: list[Lazy]) -> list[Input | Call]:
    """Each producer once, after those that it uses."""
    ordered: dict[Input | Call, None] = {}
    pending = [value.producer for value in reversed(values)]
    while pending:
        producer = pending[-1]
        arguments = producer.arguments.values() if isinstance(producer, Call) else ()
        waiting = [
            each.producer for each in arguments if isinstance(each, Lazy) and each.producer not in ordered
        ]
        if waiting:
            pending += reversed(waiting)
        else:
            ordered[pending.pop()] = None
    return list(ordered)


def _is_same_placeholder(one: Input | Call, other: Input | Call) -> bool:
    return isinstance(one, Input) and one.sources is None and vars(one) == vars(other)


def _default_name(producer: Input | Call) -> str:
    if isinstance(producer, Call):
        return producer.node.op
    return "models" if is_model_kind(producer.kind) else IMAGES


def _unused(name: str, taken: set[str | None]) -> str:
    candidates = [name, *(f"{name}_{number}" for number in range(2, len(taken) + 3))]
    return next(candidate for candidate in candidates if candidate not in taken)
