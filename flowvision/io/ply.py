"""Binary PLY files. Blender's mix polygons of any size, which trimesh cannot read."""

from __future__ import annotations

import re
import struct

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array

HEADER = re.compile(rb"ply\s.*?format binary_(little|big)_endian.*?end_header\r?\n", re.DOTALL)
_NAMES = (
    ["char", "uchar", "short", "ushort", "int", "uint", "float", "double"],
    ["int8", "uint8", "int16", "uint16", "int32", "uint32", "float32", "float64"],
)
CODES = {name: code for names in _NAMES for name, code in zip(names, "bBhHiIfd", strict=True)}
CORNERS = ("vertex_indices", "vertex_index")


def parse_binary_ply(content: bytes, header: re.Match[bytes]) -> tuple[Array, Array]:
    order, offset = "<" if header[1] == b"little" else ">", header.end()
    vertices, triangles = np.empty((0, 3)), np.empty((0, 3), int)
    for element in re.split(r"^element ", header[0].decode("latin-1"), flags=re.MULTILINE)[1:]:
        name, count = element.split()[:2]
        properties = [line.split()[1:] for line in element.splitlines() if line.startswith("property ")]
        if int(count) > len(content) - offset:
            raise InputError("the file is cut short")
        if any(words[0] == "list" for words in properties):
            fans, offset = _walk(content, offset, int(count), properties, order)
            triangles = fans if name == "face" else triangles
        elif properties:
            layout = np.dtype([(own, order + CODES[kind]) for kind, own in properties])
            rows, offset = (
                np.frombuffer(content, layout, int(count), offset),
                offset + int(count) * layout.itemsize,
            )
            vertices = np.column_stack([rows[axis] for axis in "xyz"]) if name == "vertex" else vertices
    return vertices, triangles


def _walk(
    content: bytes, offset: int, count: int, properties: list[list[str]], order: str
) -> tuple[Array, int]:
    """Rows with lists in them: the triangles that fan out from each list of corners, and where they end."""
    fields = [
        (order + CODES[words[1]] if words[0] == "list" else "", CODES[words[-2]], words[-1] in CORNERS)
        for words in properties
    ]
    corners: list[int] = []
    for _ in range(count):
        for counter, code, is_polygon in fields:
            size = struct.unpack_from(counter, content, offset)[0] if counter else 1
            offset += struct.calcsize(counter)
            items = struct.unpack_from(layout := f"{order}{size}{code}", content, offset)
            offset += struct.calcsize(layout)
            for last in range(2, size * is_polygon):
                corners += items[0], items[last - 1], items[last]
    return np.array(corners, int).reshape(-1, 3), offset
