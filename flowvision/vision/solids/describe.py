"""Everything that the search needs to know of one mesh, worked out once."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.node import node
from flowvision.engine.values import Array, Value, read_only
from flowvision.vision.solids.bases import KEYS, SHORTEST_LINE, bases_of, plane_of, prominent
from flowvision.vision.solids.mesh import Mesh, doubled_normals, tidied
from flowvision.vision.solids.sight import hidden, look
from flowvision.vision.solids.symmetry import symmetries_of
from flowvision.vision.solids.viewsphere import VIEWS, view_directions
from flowvision.vision.solids.wireframe import CREASE, Wireframe, circles, straight_lines, wireframe_of

PROBES = 64
TYPICAL_DISTANCE = 7.0  # Radii.
LINE_POINTS, RING_POINTS = 5, 10
GOLDEN = (math.sqrt(5) - 1) / 2


class Views(NamedTuple):
    """The bases of each key start at `starts`. `shows` says whether each view shows each line or circle.

    A view's `probes` are points on its visible edges, with their tangents: six rows of `PROBES` numbers.
    Its variety, up to 1, is less if they run mostly one way, since accidents then fit them more easily.
    """

    bases: Array
    starts: Array
    shows: Array
    probes: Array
    varieties: Array


@dataclass(frozen=True, eq=False)
class Solid(Value):
    """A mesh, moved by `-centre` and divided by `radius`, with its edges, symmetries and views."""

    centre: Array
    radius: float
    parts: tuple[Array, ...]
    sights: tuple[Array, ...]
    symmetries: Array
    near_symmetries: Array
    axis: Array

    @functools.cached_property
    def wire(self) -> Wireframe:
        return Wireframe(*map(_frozen, self.parts))

    @functools.cached_property
    def views(self) -> Views:
        return Views(*map(_frozen, self.sights))

    @property
    def symmetry(self) -> int:
        """How many poses look alike; 0 for a body of revolution."""
        return 0 if self.axis.any() else len(self.symmetries)

    def columns(self) -> dict[str, Array]:
        return {
            "radius": np.array([self.radius]),
            "faces": np.array([len(self.wire.faces)]),
            "groups": np.array([len(self.views.bases)]),
            "symmetry": np.array([self.symmetry]),
        }


def _frozen(array: Array) -> Array:
    return read_only(np.ascontiguousarray(array))


@node
def describe_solid(mesh: Mesh) -> Solid:
    """Find a mesh's edges and symmetries, its groups of edges, and what each viewpoint shows (Lowe 6.2)."""
    vertices, faces = tidied(mesh)
    areas = np.linalg.norm(doubled_normals(vertices, faces), axis=1)
    centre = np.average(vertices[faces].mean(axis=1), axis=0, weights=areas)
    radius = float(np.linalg.norm(vertices[faces] - centre, axis=2).max())
    wire = wireframe_of((vertices - centre) / radius, faces)
    symmetries, near_symmetries, axis = symmetries_of(wire)
    lines, rings = prominent(straight_lines(wire), circles(wire))
    bases = bases_of(lines, rings, _walls(wire, rings), symmetries, axis)
    if not len(bases):
        raise InputError(
            "the mesh has no corner between straight edges and no circular rim, so nothing fixes its pose"
        )
    starts = np.searchsorted(bases["key"], np.arange(KEYS + 1))
    views = bases, starts, *_look_all_round(wire, lines, rings)
    return Solid(centre, radius, tuple(wire), views, symmetries, near_symmetries, axis)


def _walls(wire: Wireframe, rings: Array) -> Array:
    """The length of the cylinder on each side of each ring, if its outline shows, as a bore's does not."""
    ends, walls = wire.vertices[wire.edges[wire.bends < CREASE, :2]], np.zeros((len(rings), 2))
    for ring, lengths in zip(rings, walls, strict=True):
        heights = (ends - ring["centre"]) @ ring["axis"]
        spokes = ends - ring["centre"] - heights[..., None] * ring["axis"]
        is_on_wall = (abs(np.linalg.norm(spokes, axis=2) / ring["radius"] - 1) < 0.1).all(axis=1)
        is_on_wall &= abs(heights).min(axis=1) < 0.01
        for side, sign in enumerate((1, -1)):
            own = np.flatnonzero(is_on_wall & ((sign * heights).max(axis=1) > SHORTEST_LINE))
            for edge in own[:: len(own) // 12 + 1]:
                eye = TYPICAL_DISTANCE * np.cross(ring["axis"], spokes[edge, 0]) / ring["radius"]
                if not hidden(wire, tuple(eye + ends[edge, 0]), ends[edge].mean(axis=0, keepdims=True))[0]:
                    lengths[side] = max(lengths[side], abs(heights[edge]).max())
    return walls


def _look_all_round(wire: Wireframe, lines: Array, rings: Array) -> tuple[Array, Array, Array]:
    shares = ((np.arange(LINE_POINTS) + 0.5) / LINE_POINTS)[:, None]
    turns = np.exp(2j * np.pi * np.arange(RING_POINTS) / RING_POINTS)[:, None].view(float)
    points = np.concatenate(
        [
            (lines["start"][:, None] * (1 - shares) + lines["end"][:, None] * shares).reshape(-1, 3),
            *(ring["centre"] + ring["radius"] * turns @ np.array(plane_of(ring["axis"])) for ring in rings),
        ]
    )
    shows = np.empty((VIEWS, len(lines) + len(rings)), bool)
    probes = np.zeros((VIEWS, 6, PROBES), np.float32)
    # Any first few of the probes are spread over the whole outline.
    spread = (np.argsort(np.argsort(np.arange(PROBES) * GOLDEN % 1)) + 0.5) / PROBES
    for view, eye in enumerate(map(tuple, TYPICAL_DISTANCE * view_directions())):
        samples, is_hidden = look(wire, eye, 0.04, points)
        on_lines, on_rings = np.split(~is_hidden, [len(lines) * LINE_POINTS])
        shows[view, : len(lines)] = on_lines.reshape(-1, LINE_POINTS).mean(axis=1) > 0.5
        shows[view, len(lines) :] = on_rings.reshape(-1, RING_POINTS).mean(axis=1) > 0.35
        if len(samples):
            weights = np.cumsum(samples["weight"])
            chosen = samples.take(np.searchsorted(weights, spread * weights[-1]))
            probes[view] = *chosen["point"].T, *chosen["tangent"].T
    return shows, probes, _varieties(probes)


def _varieties(probes: Array) -> Array:
    eyes = view_directions()
    tangents = probes[:, 3:] - eyes[..., None] * np.einsum("vi,vip->vp", eyes, probes[:, 3:])[:, None]
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True) + 1e-9
    parallel = (abs(tangents.transpose(0, 2, 1) @ tangents) > 0.98).mean(axis=(1, 2))
    varieties: Array = 1 - 0.6 * (parallel - 0.3).clip(min=0)
    return varieties
