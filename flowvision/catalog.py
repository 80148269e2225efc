"""Finding nodes and graphs by name: the built-in ones, and users' plug-ins."""

from __future__ import annotations

import importlib.metadata
import os
import sys
import types
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import flowvision
from flowvision.engine.errors import GraphError, describe, unknown
from flowvision.engine.fingerprint import PACKAGE, digest
from flowvision.engine.node import Node

ENTRY_POINT_GROUP = "flowvision.nodes"
Plugin = str | os.PathLike[str] | Node | types.ModuleType


def bundled(name: str) -> Path:
    """A folder that the wheel carries inside the package, and that a checkout has beside it."""
    inside = PACKAGE / "_bundled" / name
    return inside if inside.is_dir() else PACKAGE.parent / name


def ready_graphs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled("graphs").glob("*.toml"))}


def locate_graph(name: str, folder: Path) -> Path:
    """A ready graph's name, or a file's path from `folder`."""
    if name in (ready := ready_graphs()):
        return ready[name]
    if (folder / name).is_file():
        return folder / name
    raise GraphError(
        f"{folder / name}: no such graph file" if Path(name).suffix else unknown("graph", name, ready)
    )


class _Ops(Mapping[str, Node]):
    """A built-in node is imported when it is asked for, so a graph loads only the stages that it uses."""

    def __init__(self) -> None:
        self.added: dict[str, Node] = {}

    def __getitem__(self, op: str) -> Node:
        found = getattr(flowvision, op) if op.islower() and op in dir(flowvision) else None
        return found if isinstance(found, Node) else self.added[op]

    def __iter__(self) -> Iterator[str]:
        return (op for op in sorted({*dir(flowvision), *self.added}) if op in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def find_ops(plugins: Iterable[Plugin] = ()) -> Mapping[str, Node]:
    """The package's public nodes, those of installed extensions, and those of `plugins`."""
    ops = _Ops()
    installed = [entry.load() for entry in importlib.metadata.entry_points(group=ENTRY_POINT_GROUP)]
    for plugin in [*installed, *plugins]:
        loaded = plugin if isinstance(plugin, Node | types.ModuleType) else _load_file(Path(plugin))
        for node in [loaded] if isinstance(loaded, Node) else vars(loaded).values():
            if isinstance(node, Node) and node.op not in ops:
                ops.added[node.op] = node
            elif isinstance(node, Node) and ops[node.op] is not node:
                raise GraphError(f"two nodes are called '{node.op}'; rename yours")
    return ops


def _load_file(path: Path) -> types.ModuleType:
    """Run a plug-in as Python runs a script: with its own folder first on the import path."""
    if not path.is_file():
        raise GraphError(f"{path}: no such plug-in file")
    # Named after its stem alone, so that moving the file does not change cache keys.
    module = types.ModuleType(f"flowvision_plugin_{digest(path.stem)[:8]}")
    sys.modules[module.__name__] = module
    module.__file__ = str(path.resolve())
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.insert(0, folder)
    try:
        # Not imported: cached bytecode is stale after an edit that keeps the file's size and second.
        exec(compile(path.read_bytes(), module.__file__, "exec"), vars(module))
    except Exception as error:
        raise GraphError(f"the plug-in {path} cannot be loaded: {describe(error)}") from error
    return module
