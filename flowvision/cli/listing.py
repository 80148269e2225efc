"""`flowvision graphs` and `flowvision nodes`."""

from __future__ import annotations

import inspect
import textwrap
import tomllib
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from flowvision.engine.node import Node


def echo_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns that never wrap, so that the output can be searched."""
    lines = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for number, line in enumerate(lines):
        text = "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True))
        click.secho(text.rstrip(), bold=number == 0)


def list_graphs() -> None:
    from flowvision.catalog import ready_graphs

    documents = {name: tomllib.loads(path.read_text("utf-8")) for name, path in ready_graphs().items()}
    rows = [
        [
            name,
            ", ".join(each["inputs"]),
            ", ".join(output.rpartition(".")[2] for output in each["outputs"]),
            each["description"],
        ]
        for name, each in documents.items()
    ]
    echo_table(["graph", "inputs", "outputs", "what it does"], rows)


def _signature(node: Node) -> str:
    from flowvision.engine.node import type_name

    ports = ", ".join(type_name(each.kind) for each in node.arguments.values() if each.is_port)
    return f"{ports} -> {', '.join(map(type_name, node.outputs.values()))}"


def _variants(node: Node) -> Sequence[Node]:
    return node.variants or [node]


def _describe(node: Node) -> None:
    click.secho(f"{node.op}: {_signature(node)} (split: {type(node.split).__name__.lower()})\n", bold=True)
    click.echo(textwrap.indent(inspect.getdoc(node.function) or "", "  ") + "\n")
    rows = [
        [
            each.name,
            "port" if each.is_port else "parameter",
            each.accepts,
            "required" if each.required else each.default,
            each.help,
        ]
        for each in node.arguments.values()
    ]
    echo_table(["name", "kind", "takes", "default", "meaning"], rows)
    click.echo()


def list_nodes(names: Sequence[str], plugins: Sequence[str]) -> None:
    from flowvision.catalog import find_ops
    from flowvision.engine.errors import GraphError, unknown

    ops = find_ops(plugins)
    if not names:
        echo_table(
            ["op", "types", "what it does"],
            [[op, _signature(each), each.summary] for op in sorted(ops) for each in _variants(ops[op])],
        )
        click.echo("\n`flowvision nodes OP` gives a node's ports and parameters.")
    for name in names:
        if name not in ops:
            raise GraphError(unknown("op", name, ops))
        for variant in _variants(ops[name]):
            _describe(variant)
