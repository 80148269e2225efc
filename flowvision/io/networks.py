"""Semantic networks in TOML or GraphML."""

from __future__ import annotations

import io
import os
from xml.etree.ElementTree import ParseError

from flowvision.engine.errors import InputError
from flowvision.io.documents import read_document
from flowvision.io.toml_file import parse_toml
from flowvision.vision.networks.models import NetworkModel, network_of_picture
from flowvision.vision.networks.network import FORMAT_VERSION, Network

KEYS = {"version": int, "nodes": dict, "arcs": list, "symmetric": list}
FORMS = {int: "a whole number", dict: "a table", list: "a list"}


def parse_network(content: bytes, suffix: str) -> Network:
    if suffix == ".graphml":
        return _parse_graphml(content)
    fields = parse_toml(content, FORMAT_VERSION, KEYS)
    for key, value in fields.items():
        if not isinstance(value, KEYS[key]):
            raise InputError(f"{key} must be {FORMS[KEYS[key]]}")
    if (nodes := fields.get("nodes")) is None:
        raise InputError("the table [nodes] is missing")
    for key in ("arcs", "symmetric"):
        if isinstance(nodes.get(key), list):
            raise InputError(f"put {key} above the line [nodes]")
    return Network(nodes, fields.get("arcs", ()), fields.get("symmetric", ()))


def _parse_graphml(content: bytes) -> Network:
    import networkx as nx

    try:
        graph = nx.read_graphml(io.BytesIO(content))
    except (ParseError, nx.NetworkXError, KeyError, ValueError) as error:
        raise InputError(f"this is no network in GraphML: {error}") from None
    # NetworkX leaves the file's defaults aside, and adds the edges' ids to their data.
    for _, data in graph.nodes(data=True):
        data.update(graph.graph["node_default"] | data)
    for *_, data in graph.edges(data=True):
        data.update(graph.graph["edge_default"] | data)
        data.pop("id", None)
    return Network.of(graph)


def read_network(path: str | os.PathLike[str]) -> Network:
    """The network in a TOML or GraphML file or a picture, or the shipped one of this name."""
    model = NetworkModel.of(read_document(path, NetworkModel))
    return model.network or network_of_picture(model)
