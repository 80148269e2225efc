"""Surfaces with heights as a Wavefront OBJ mesh."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.places import locate


def mesh_lines(surfaces: Any) -> Iterator[str]:
    """Each surface as a closed solid that reaches down to the ground."""
    if missing := [name for name in ("surface", "x", "y", "z") if name not in surfaces]:
        raise InputError(f"a mesh is made from the table 'surfaces', but this has no column '{missing[0]}'")
    numbers, x, y, z = (np.asarray(surfaces[name]) for name in ("surface", "x", "y", "z"))
    for rows in (
        np.split(np.arange(len(numbers)), np.flatnonzero(np.diff(numbers)) + 1) if len(numbers) else ()
    ):
        yield f"o surface_{numbers[rows[0]]}\n"
        for heights in (z[rows], np.zeros(len(rows))):
            # Turning y up makes the axes right-handed, with z towards the camera.
            yield from (
                f"v {a:.3f} {-b:.3f} {c:.3f}\n" for a, b, c in zip(x[rows], y[rows], heights, strict=True)
            )
        top, foot = range(-2 * len(rows), -len(rows)), range(-len(rows), 0)
        walls = [(top[index - 1], foot[index - 1], foot[index], top[index]) for index in range(len(rows))]
        yield from (f"f {' '.join(map(str, face))}\n" for face in (top, foot[::-1], *walls))


def write_mesh(surfaces: Any, path: str | os.PathLike[str]) -> None:
    """Save one image's `surfaces` from `infer_3d` as an OBJ file: x right, y up and z the height."""
    if not os.fspath(path).lower().endswith(".obj"):
        raise InputError(f"{path}: meshes are written as OBJ, so the name must end in .obj")
    if "image" in surfaces and len(np.unique(surfaces["image"])) > 1:
        raise InputError("these surfaces are from several images; select the rows of one")
    filesystem, place = locate(os.fspath(path))
    filesystem.pipe_file(place, "".join(mesh_lines(surfaces)).encode())
