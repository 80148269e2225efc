"""Meshes from STL, OBJ and PLY files."""

from __future__ import annotations

import codecs
import io
import os
from pathlib import Path

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array
from flowvision.io import ply
from flowvision.io.files import reading

SUFFIXES = (".stl", ".obj", ".ply")
MOST_BYTES = 2**28


def parse_mesh(content: bytes, suffix: str) -> tuple[Array, Array]:
    """Vertices and triangles. Materials and textures are not looked for."""
    import trimesh

    if suffix not in SUFFIXES:
        raise InputError(f"a mesh is an STL, OBJ or PLY file, not '{suffix}'")
    if len(content) > MOST_BYTES:
        raise InputError(f"a mesh file may hold {MOST_BYTES >> 20} MiB; export a coarser or a binary mesh")
    content = content.removeprefix(codecs.BOM_UTF8)
    if header := ply.HEADER.match(content):
        return ply.parse_binary_ply(content, header)
    if not _is_binary_stl(content):
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    scene = trimesh.load_scene(io.BytesIO(content), suffix[1:], process=False, skip_materials=True)
    parts = [part for part in scene.geometry.values() if isinstance(part, trimesh.Trimesh)]
    firsts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    faces = [part.faces + first for part, first in zip(parts, firsts, strict=False)]
    return (
        np.concatenate([np.empty((0, 3)), *(part.vertices for part in parts)]),
        np.concatenate([np.empty((0, 3), int), *faces]),
    )


def _is_binary_stl(content: bytes) -> bool:
    """Its header may say anything, but it counts its triangles."""
    return len(content) == 84 + 50 * int.from_bytes(content[80:84], "little")


def read_mesh(path: str | os.PathLike[str]) -> tuple[Array, Array]:
    with reading(), open(path, "rb") as file:
        return parse_mesh(file.read(MOST_BYTES + 1), Path(path).suffix.lower())
