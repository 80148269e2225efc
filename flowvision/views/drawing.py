"""A diagram as Graphviz draws it."""

from __future__ import annotations

import functools
import html
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from flowvision.engine.errors import GraphError, unknown
from flowvision.views.diagram import Diagram
from flowvision.views.words import counted, in_bytes, in_seconds, printable, without_secrets

FORMATS = ("dot", "pdf", "png", "svg")
LINE_LENGTH, LONGEST_VALUE, LONGEST_NAME = 38, 30, 200
INPUT, OUTPUT, PLAIN, DUE, CACHED = "#fff3d6", "#eceef2", "#e3eefa", "#ffe2c7", "#d7f0db"
_laying_out = threading.Lock()  # Graphviz has global state.


def _text(text: str) -> str:
    """Graphviz reads \\N and its like even in HTML labels, and decodes entities twice."""
    text = printable(text[:LONGEST_NAME]).replace("\\", "\\\\").replace("&", "&\u200b")
    return html.escape(text) or " "


def _label(title: str, details: list[str], settings: list[str] | None = None, state: str = "") -> str:
    def row(line: str, size: int, colour: str) -> str:
        return f'<tr><td><font point-size="{size}" color="{colour}">{line}</font></td></tr>'

    rows = [row(f"<b>{_text(title)}</b>", 14, "#111111")]
    rows += [row(_text(line), 10, "#111111") for line in details if line]
    rows += [row(_text(line), 9, "#555555") for line in settings or ()]
    rows += [row(f"<b>{_text(state)}</b>", 10, "#111111")] if state else []
    return f'<<table border="0" cellspacing="0" cellpadding="0">{"".join(rows)}</table>>'


def _settings(parameters: dict[str, Any]) -> list[str]:
    """As many to a line as fit."""
    lines: list[str] = []
    for name, value in parameters.items():
        if value is None:
            continue
        shown = without_secrets(":".join(map(str, value)) if isinstance(value, tuple | list) else str(value))
        setting = f"{name}={shown if len(shown) <= LONGEST_VALUE else shown[: LONGEST_VALUE - 1] + '…'}"
        if lines and len(lines[-1]) + len(setting) < LINE_LENGTH:
            lines[-1] += f", {setting}"
        else:
            lines.append(setting)
    return lines


def _fan_out(node: dict[str, Any]) -> str:
    """Into how many tasks a node spreads; without inputs, over what."""
    member = "image" if node.get("collection") == "images" else "model"
    items, tiles, shards = (node.get(name) for name in ("items", "tiles", "shards"))
    if not node.get("collection"):
        return "once" if "collection" in node else ""
    if items is None:
        return "per " + " \u00d7 ".join(
            [member, *["tile"] * node["is_tiled"], *["shard"] * bool(node["sharded_by"])]
        )
    parts = [counted(items, member)]
    if node["is_tiled"] and tiles:
        each = max(round(tiles / items), 1)
        parts.append("about " * (tiles > items and tiles % items > 0) + counted(each, "tile"))
    if node["sharded_by"]:
        parts.append(counted(shards, "shard") if shards else "shards")
    return " \u00d7 ".join(parts)


def _state(node: dict[str, Any]) -> tuple[str, str, str]:
    """What is cached, the cost, and a colour."""
    if not any(node.get(name) for name in ("computed", "to_run", "cached")):
        return "", "", PLAIN
    counts = {"computed": node.get("computed"), "to run": node.get("to_run"), "cached": node["cached"]}
    cost = [in_seconds(node["seconds"])] if node.get("seconds") else []
    cost += [in_bytes(node["size"])] if node.get("size") else []
    state = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
    return state, " · ".join(cost), DUE if counts["computed"] or counts["to run"] else CACHED


def node_ids(diagram: Diagram) -> dict[str, str]:
    """Names may hold any character, so Graphviz, and the SVG, know inputs and nodes by number."""
    names = [*diagram["inputs"], *(node["name"] for node in diagram["nodes"])]
    return {name: f"n{number}" for number, name in enumerate(names)}


def _dot(diagram: Diagram) -> str:
    import graphviz

    ids, font = node_ids(diagram), {"fontname": "Helvetica,Arial,sans-serif", "color": "#6b7686"}
    graph = graphviz.Digraph(
        "graph_of_nodes",
        graph_attr={"ranksep": "0.25", "nodesep": "0.12", "tooltip": " "},
        node_attr={"style": "filled,rounded", "shape": "box", "margin": "0.18,0.05", "tooltip": " ", **font},
        edge_attr={"fontsize": "9", "arrowsize": "0.7", "tooltip": " ", "labeltooltip": " ", **font},
    )

    once = {node["name"] for node in diagram["nodes"] if not node.get("collection", True)}

    def connect(wire: dict[str, str], target: str) -> None:
        # The images' path is kept straight, and what they all share is dashed.
        style = {"style": "dashed", "weight": "1"} if wire["from"] in once else {"weight": "8"}
        graph.edge(ids[wire["from"]], target, f"< {_text(wire['type'])}>", **style)

    for name, kind in diagram["inputs"].items():
        graph.node(
            ids[name], _label(name, [kind]), id=ids[name], shape="folder", style="filled", fillcolor=INPUT
        )
    for node in diagram["nodes"]:
        own, (state, cost, colour) = ids[node["name"]], _state(node)
        details = [" · ".join(filter(None, [node["op"], node.get("split")])), _fan_out(node)]
        label = _label(
            node["name"], details, _settings(node["parameters"]), " · ".join(filter(None, [state, cost]))
        )
        # A second outline stands for the pile of tasks.
        graph.node(own, label, id=own, fillcolor=colour, peripheries="2" if node.get("is_tiled") else "1")
        for wire in node.get("ports", {}).values():
            connect(wire, own)
    for number, (name, wire) in enumerate(diagram["outputs"].items()):
        own = f"out{number}"
        graph.node(own, _label(name, []), id=own, shape="note", style="filled", fillcolor=OUTPUT)
        connect(wire, own)
    return str(graph.source)


def draw_diagram(diagram: Diagram, format: str = "svg") -> bytes:
    """Nodes with their fan-out, parameters and any measures, and edges with their types."""
    if format not in FORMATS:
        raise GraphError(unknown("drawing format", format, FORMATS))
    if format == "dot":
        return _dot(diagram).encode()

    import pygraphviz

    with _laying_out, _quiet_native_code():
        graph = pygraphviz.AGraph(string=_dot(diagram))
        return bytes(graph.draw(format=format, prog="dot", args="-Gdpi=144" * (format == "png")))


def save_diagram(diagram: Diagram, path: str | os.PathLike[str]) -> None:
    Path(path).write_bytes(draw_diagram(diagram, Path(path).suffix[1:].lower()))


def svg_element(diagram: Diagram) -> str:
    """For use inside a page."""
    document = draw_diagram(diagram).decode()
    return document[document.index("<svg") :]


class Drawable:
    """A finished run."""

    diagram: Callable[[], Diagram]

    def __getstate__(self) -> dict[str, Any]:
        # The graph's functions need not be fit for pickling.
        return vars(self) | {"diagram": functools.partial(dict, self.diagram())}

    def draw(self, path: str | os.PathLike[str]) -> None:
        """Save the graph with each node's fan-out, time and size in this run, as SVG, PNG, PDF or DOT."""
        save_diagram(self.diagram(), path)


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
