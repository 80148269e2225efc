"""A graph as Graphviz draws it."""

from __future__ import annotations

import html
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from flowvision.engine.blueprint import Blueprint
from flowvision.engine.errors import GraphError, unknown
from flowvision.engine.node import type_name

FORMATS = ("dot", "pdf", "png", "svg")


def _label(title: str, lines: list[str]) -> str:
    rows = [
        f'<br/><font point-size="10" color="#444444">{html.escape(line)}</font>' for line in lines if line
    ]
    return f"<<b>{html.escape(title)}</b>{''.join(rows)}>"


def draw_graph(blueprint: Blueprint, format: str = "svg", notes: Mapping[str, str] | None = None) -> bytes:
    """Nodes with their splitting and parameters, and edges with their types. `notes` go under nodes."""
    import graphviz

    if format not in FORMATS:
        raise GraphError(unknown("drawing format", format, FORMATS))
    font = {"fontname": "Helvetica"}
    graph = graphviz.Digraph(
        node_attr={"style": "filled,rounded", "shape": "box", **font}, edge_attr={"fontsize": "10", **font}
    )
    # Names may hold any character, so nodes are known to Graphviz by number.
    ids = {name: f"n{number}" for number, name in enumerate(blueprint.needed(blueprint.outputs.values()))}
    for name, own_id in ids.items():
        if name in blueprint.inputs:
            graph.node(own_id, _label(name, []), shape="folder", style="filled", fillcolor="#fff3d6")
            continue
        step = blueprint.steps[name]
        values = [f"{key} = {value!s:.40}" for key, value in step.values.items() if value is not None]
        lines = [
            f"{step.node.op} · {type(step.node.split).__name__.lower()}",
            *values,
            (notes or {}).get(name, ""),
        ]
        graph.node(own_id, _label(name, lines), fillcolor="#e3eefa")
        for ref in step.wires.values():
            graph.edge(ids[ref.name], own_id, graphviz.escape(f" {type_name(blueprint.kind(ref))}"))
    for number, (name, ref) in enumerate(blueprint.outputs.items()):
        graph.node(f"out{number}", _label(name, []), shape="note", style="filled", fillcolor="#dff3e1")
        graph.edge(ids[ref.name], f"out{number}", graphviz.escape(f" {type_name(blueprint.kind(ref))}"))
    if format == "dot":
        return str(graph.source).encode()

    import pygraphviz

    with _quiet_native_code():
        return bytes(pygraphviz.AGraph(string=graph.source).draw(format=format, prog="dot"))


@contextmanager
def _quiet_native_code() -> Iterator[None]:
    # The bundled Fontconfig complains to stderr about settings of the system's that it does not know.
    stderr = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
