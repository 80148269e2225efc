"""Graphs as TOML. A graph file is data: it imports and evaluates nothing."""

from __future__ import annotations

import graphlib
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import asdict, is_dataclass, replace
from pathlib import Path
from typing import Any, Literal

import pydantic
import tomli_w

from flowvision.engine.blueprint import Blueprint, Ref, Target
from flowvision.engine.documents import Document, InputKind
from flowvision.engine.errors import GraphError, unknown
from flowvision.engine.lazy import Lazy, placeholder
from flowvision.engine.node import Node
from flowvision.engine.rasters import Image, Mask, Template

FORMAT_VERSION = 1
MOST_BYTES = 2**20
MOST_NODES = 2000  # With those of included graphs, counted each time.
DEEPEST = 32  # Of graphs in graphs, and of values in values.
# The parser's memory grows with the square of a dotted key's length.
DEEP_KEY = re.compile(rf"""(\.[ \t]*+([\w-]++|"([^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){{{DEEPEST}}}""")
RASTER_KINDS: dict[str, InputKind] = {"Image": Image, "Mask": Mask, "Template": Template}

# Finds a graph file by what a user wrote, from the folder of the file that names it.
Locate = Callable[[str, Path], Path]


class _GraphFile(pydantic.BaseModel, extra="forbid"):
    version: Literal[1]
    description: str = ""
    outputs: list[str] | dict[str, str]
    inputs: dict[str, str]
    parameters: dict[str, str | list[str]] = {}
    nodes: dict[str, dict[str, Any]]


def read_graph(path: Path, ops: Mapping[str, Node], locate: Locate) -> Blueprint:
    """Load and check a graph file."""
    nodes = 0

    def read(path: Path, within: tuple[Path, ...]) -> Blueprint:
        nonlocal nodes
        if path.resolve() in within:
            raise GraphError(f"{path} includes itself")
        try:
            if len(within) >= DEEPEST:
                raise GraphError(f"graphs may include each other {DEEPEST} deep")
            document = _parse(path)
            if (nodes := nodes + len(document.nodes)) > MOST_NODES:
                raise GraphError(f"a graph may have {MOST_NODES} nodes, with those that it includes")
            inner = (*within, path.resolve())
            return _Builder(document, ops, lambda name: read(locate(name, path.parent), inner)).build()
        except GraphError as error:
            raise GraphError(f"{path}: {error}") from None

    return read(path, ())


def _depth(value: Any) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if inner is None else 1 + max(map(_depth, inner), default=0)


def _parse(path: Path) -> _GraphFile:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise GraphError(f"a graph file may have {MOST_BYTES >> 20} MB")
        text = path.read_text(encoding="utf-8-sig")
        if DEEP_KEY.search(text) or _depth(content := tomllib.loads(text)) > DEEPEST:
            raise RecursionError
    except RecursionError:
        raise GraphError(f"lists and tables may be nested {DEEPEST} deep") from None
    except UnicodeDecodeError:
        raise GraphError("this is not UTF-8 text; save it as UTF-8") from None
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise GraphError(f"cannot read it as TOML: {error}") from None
    if isinstance(version := content.get("version"), int) and version > FORMAT_VERSION:
        raise GraphError(f"it has format version {version}; upgrade flowvision, which reads {FORMAT_VERSION}")
    for key in content.keys() - _GraphFile.model_fields.keys():
        raise GraphError(unknown("key", key, _GraphFile.model_fields))
    try:
        return _GraphFile.model_validate(content)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        raise GraphError(f"'{'.'.join(map(str, problem['loc'][:2]))}': {problem['msg']}") from None


def _input_kinds(ops: Mapping[str, Node]) -> dict[str, InputKind]:
    """The rasters, and every kind of document that some node takes."""
    taken = [argument.kind for node in ops.values() for argument in node.arguments.values()]
    documents = [kind for kind in taken if isinstance(kind, type) and issubclass(kind, Document)]
    return {kind.__name__: kind for kind in documents} | RASTER_KINDS


class _Builder:
    """Builds a file's nodes as lazy values, so that Python and TOML pass the same checks."""

    def __init__(
        self, document: _GraphFile, ops: Mapping[str, Node], include: Callable[[str], Blueprint]
    ) -> None:
        self.document = document
        self.made: dict[str, dict[str, Lazy]] = {}
        self.parts: dict[str, Node | Blueprint] = {}
        used = [str(entry.get("op")) for entry in document.nodes.values()]
        kinds = _input_kinds({op: ops[op] for op in used if op in ops})
        if not kinds.keys() >= set(document.inputs.values()):
            kinds = _input_kinds(ops)  # This imports every node.
        for name, kind in document.inputs.items():
            if kind not in kinds:
                raise GraphError(f"input '{name}': {unknown('type', kind, kinds)}")
            self.made[name] = {"": placeholder(name, kinds[kind])}
        for name, entry in document.nodes.items():
            if name in document.inputs:
                raise GraphError(f"'{name}' names both an input and a node; rename one")
            if ("op" in entry) == ("graph" in entry):
                raise GraphError(f"node '{name}' needs either an op or a graph")
            if "op" in entry and (op := str(entry["op"])) not in ops:
                raise GraphError(f"node '{name}': {unknown('op', op, ops)} (your own nodes need --plugin)")
            self.parts[name] = ops[str(entry["op"])] if "op" in entry else include(str(entry["graph"]))

    def build(self) -> Blueprint:
        uses = {name: [text.partition(".")[0] for text in self.wires(name).values()] for name in self.parts}
        try:
            order = list(graphlib.TopologicalSorter(uses).static_order())
        except graphlib.CycleError as error:
            raise GraphError(
                f"the nodes form a cycle, {' -> '.join(error.args[1])}; remove one link"
            ) from None
        for name in order:
            if name in self.parts:
                self.made[name] = self.make(name)
        listed = self.document.outputs
        named = listed if isinstance(listed, dict) else {text.rpartition(".")[2]: text for text in listed}
        outputs = {name: self.resolve(text, "outputs") for name, text in named.items()}
        blueprint = Blueprint.trace(
            outputs, [value for made in self.made.values() for value in made.values()]
        )
        inherited = {
            f"{name}.{setting}": tuple(Target(f"{name}/{step}", key) for step, key in targets)
            for name, part in self.parts.items()
            if isinstance(part, Blueprint)
            for setting, targets in part.parameters.items()
            if all(f"{name}/{step}" in blueprint.steps for step, _ in targets)
        }
        blueprint = replace(blueprint, parameters=inherited, description=self.document.description)
        return blueprint.exposing(self.document.parameters)

    def wires(self, name: str) -> dict[str, str]:
        """The entries of a node that name another value: the strings on its ports."""
        part = self.parts[name]
        ports = (
            part.inputs
            if isinstance(part, Blueprint)
            else [k for k, a in part.arguments.items() if a.is_port]
        )
        return {
            key: text for key, text in self.document.nodes[name].items() if key in ports and type(text) is str
        }

    def make(self, name: str) -> dict[str, Lazy]:
        part = self.parts[name]
        given = {key: value for key, value in self.document.nodes[name].items() if key not in ("op", "graph")}
        given |= {key: self.resolve(text, f"node '{name}'") for key, text in self.wires(name).items()}
        if isinstance(part, Node):
            call = part.connect(given, name)
            return {output: Lazy(call, index) for index, output in enumerate(part.outputs)}
        try:
            outputs = part.include(name, given)
            for key in part.inputs.keys() - given.keys():
                raise GraphError(f"the included graph needs its input '{key}'")
        except GraphError as error:
            raise GraphError(f"node '{name}': {error}") from None
        return outputs

    def resolve(self, text: str, where: str) -> Lazy:
        name, _, output = text.partition(".")
        if name not in self.made:
            raise GraphError(f"{where}: {unknown('input or node', name, [*self.made, *self.parts])}")
        outputs = self.made[name]
        if not output and len(outputs) == 1:
            return next(iter(outputs.values()))
        if output not in outputs:
            choices = [f"{name}.{each}".rstrip(".") for each in outputs]
            raise GraphError(f"{where}: {unknown('output', text, choices)}")
        return outputs[output]


def _plain(value: Any) -> Any:
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value


def graph_text(blueprint: Blueprint) -> str:
    """The TOML of a graph, with included graphs written out. Bound data is left out."""

    def text(ref: Ref) -> str:
        output = (
            list(blueprint.steps[ref.name].node.outputs)[ref.output] if ref.name in blueprint.steps else ""
        )
        return f"{ref.name}.{output}" if output else ref.name

    nodes = {}
    for name, step in blueprint.steps.items():
        for key in step.node.arguments.keys() & {"op", "graph"}:
            raise GraphError(f"node '{name}': a graph file cannot hold an argument called '{key}'; rename it")
        for key, value in step.values.items():
            if value is None and step.node.arguments[key].default is not None:
                raise GraphError(f"node '{name}': TOML has no way to say that '{key}' is None")
        values = {key: _plain(value) for key, value in step.values.items() if value is not None}
        nodes[name] = {"op": step.node.op} | {port: text(ref) for port, ref in step.wires.items()} | values
    document = {
        "version": FORMAT_VERSION,
        "description": blueprint.description,
        "outputs": {name: text(ref) for name, ref in blueprint.outputs.items()},
        "inputs": {name: each.kind.__name__ for name, each in blueprint.inputs.items()},
        "parameters": {
            name: [".".join(t) for t in targets] for name, targets in blueprint.parameters.items()
        },
        "nodes": nodes,
    }
    try:
        return tomli_w.dumps(document)
    except TypeError as error:
        raise GraphError(f"this graph has a parameter that TOML cannot hold: {error}") from None
