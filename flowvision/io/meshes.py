"""Meshes from STL, OBJ and PLY files."""

from __future__ import annotations

import io
import os
from pathlib import Path

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array
from flowvision.io.files import reading

SUFFIXES = (".stl", ".obj", ".ply")


def parse_mesh(content: bytes, suffix: str) -> tuple[Array, Array]:
    """Vertices and triangles. Materials and textures are not looked for."""
    import trimesh

    if suffix not in SUFFIXES:
        raise InputError(f"a mesh is an STL, OBJ or PLY file, not '{suffix}'")
    scene = trimesh.load_scene(io.BytesIO(content), suffix[1:], process=False, skip_materials=True)
    parts = [part for part in scene.geometry.values() if isinstance(part, trimesh.Trimesh)]
    firsts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    return (
        np.concatenate([np.empty((0, 3)), *(part.vertices for part in parts)]),
        np.concatenate(
            [np.empty((0, 3), int), *(part.faces + n for part, n in zip(parts, firsts, strict=False))]
        ),
    )


def read_mesh(path: str | os.PathLike[str]) -> tuple[Array, Array]:
    with reading():
        return parse_mesh(Path(path).read_bytes(), Path(path).suffix.lower())
