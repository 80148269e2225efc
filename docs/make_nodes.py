"""Exports new built-in nodes, and writes docs/nodes.md from the declarations: python docs/make_nodes.py"""

import importlib
import inspect
import itertools
import pkgutil
import subprocess
import sys
from pathlib import Path

import flowvision as fv
from flowvision import vision
from flowvision.engine.node import Node, type_name

PAGE = Path(__file__).with_name("nodes.md")
HEAD = """# Node reference

<!-- Written by docs/make_nodes.py from the declarations. Edit those, and run it again. -->

Each node is `fv.NAME(...)` in Python and `op = "NAME"` in a [graph file](graphs.md#graph-files). A port takes
another node's output or an input; a parameter takes a plain value. The split is the node's
[pattern](writing-nodes.md#patterns). `flowvision nodes NAME` prints the same, for your own nodes too.
"""


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def variants(node):
    return node.variants or [node]


def stage(node):
    return node.function.__module__.split(".")[2]


def is_described(kind):
    """A dataclass without a docstring gets its signature for one."""
    is_own = isinstance(kind, type) and kind.__module__.startswith("flowvision.")
    return is_own and bool(kind.__doc__) and not kind.__doc__.startswith(f"{kind.__name__}(")


def type_link(kind):
    return (
        f"[{type_name(kind)}](#type-{type_name(kind).lower()})"
        if is_described(kind)
        else f"`{type_name(kind)}`"
    )


def argument_row(each):
    is_linked = each.is_port and not each.takes_constant
    return [
        f"`{each.name}`",
        "port" if each.is_port else "parameter",
        "every " * bool(each.pool) + type_link(each.kind) if is_linked else f"`{each.accepts}`",
        "required" if each.required else f"`{each.default!r}`",
        each.help,
    ]


def describe(node):
    split = next(kind.__name__ for kind in type(node.split).__mro__ if not kind.__name__.startswith("_"))
    gives = ", ".join(f"`{name}`: " * bool(name) + type_link(kind) for name, kind in node.outputs.items())
    rows = map(argument_row, node.arguments.values())
    return [
        f"{inspect.getdoc(node.function)}\n",
        f"Gives {gives}. Split: `{split}`.\n",
        table(["Name", "Kind", "Takes", "Default", "Meaning"], rows),
    ]


def missing_exports():
    """Lines for `__init__.pyi`, by which a graph finds a node without importing the others."""
    for found in pkgutil.walk_packages(vision.__path__, f"{vision.__name__}."):
        for name, each in vars(importlib.import_module(found.name)).items():
            is_own = isinstance(each, Node) and each.function.__module__ == found.name
            if is_own and not name.startswith("_") and each.op not in fv.__all__:
                yield f"from {found.name.removeprefix(fv.__name__)} import {name} as {name}\n"


def reference():
    nodes = [each for name in fv.__all__ if isinstance(each := getattr(fv, name), Node)]
    nodes.sort(key=lambda node: node.op)
    stages = [
        [name, ", ".join(f"[`{node.op}`](#{node.op})" for node in members)]
        for name, members in itertools.groupby(sorted(nodes, key=stage), stage)
    ]
    blocks, kinds = [HEAD, table(["Stage", "Nodes"], stages), "## Nodes\n"], set()
    for node in nodes:
        blocks.append(f"### `{node.op}`\n")
        for number, variant in enumerate(variants(node)):
            blocks += ["Or, with ports of other types:\n"] * bool(number) + describe(variant)
            kinds |= {
                *variant.outputs.values(),
                *(each.kind for each in variant.arguments.values() if each.is_port),
            }
    blocks.append("## Types\n")
    for kind in sorted(filter(is_described, kinds), key=lambda kind: (kind.__name__, kind.__module__)):
        blocks += [f"### Type `{kind.__name__}`\n", f"{inspect.cleandoc(kind.__doc__)}\n"]
    return "\n".join(blocks)


if __name__ == "__main__":
    if added := "".join(missing_exports()):
        stub = Path(fv.__file__).with_suffix(".pyi")
        stub.write_text(added + stub.read_text("utf-8"), "utf-8", newline="\n")
        subprocess.run(
            [sys.executable, "-m", "ruff", "check", "--quiet", "--select=I", "--fix", stub], check=True
        )
        importlib.reload(fv)
    PAGE.write_text(reference(), "utf-8", newline="\n")
