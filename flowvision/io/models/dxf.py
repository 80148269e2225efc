"""The outline in a DXF file's model space, seen from above, in millimetres."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from ezdxf import path, recover, units
from ezdxf.document import Drawing as Document
from ezdxf.enums import InsertUnits
from ezdxf.lldxf.const import DXFError
from ezdxf.lldxf.tagger import binary_tags_loader

from flowvision.engine.errors import InputError, unknown
from flowvision.engine.values import Array
from flowvision.io.models.curves import (
    DEEPEST_NESTING,
    FLATNESS,
    MOST_ELEMENTS,
    MOST_POINTS,
    Allowance,
    Drawing,
    flatten,
    too_intricate,
)
from flowvision.vision.maths.places import as_complex

ANNOTATION_LAYER = re.compile(
    r"(.*\|)?(defpoints|dim(s|ensions?)?|text|notes?|annotations?|hidden|construction|title.?block"
    r"|cent(er|re)(.?(line|mark)s?)?)( \(\w+\))?"
)
DASHED_LINETYPE = re.compile(r"cent(er|re)|hidden|dash|dot|phantom|divide")
LINES = {"LINE", "ARC", "CIRCLE", "ELLIPSE", "SPLINE", "LWPOLYLINE", "POLYLINE"}
# Beside lines these are shading and arrowheads, but some programs export nothing else.
AREAS = {"HATCH", "MPOLYGON", "SOLID", "TRACE", "3DFACE"}
GAP = np.full((1, 3), np.nan)  # Separates the pieces in one array of points.


def read_dxf(content: bytes, layers: Sequence[str] | None = None) -> Drawing:
    """If `layers` are given, exactly those count, even if they are frozen."""
    document = _load(content)
    layers_met: set[str] = set()
    for kinds in LINES, AREAS:
        tracer = _Tracer(document, kinds, layers, layers_met)
        if len(points := tracer.trace(document.modelspace(), "0", "continuous")):
            break
    for name in layers or ():
        if name.lower() not in layers_met:
            raise InputError(unknown("layer", name.lower(), layers_met))
    millimetres = units.conversion_factor(document.units, InsertUnits.Millimeters) if document.units else 1
    # Maps are measured in metres; and some programs write metres whatever was drawn.
    points = as_complex(points) * (millimetres if millimetres < 999 else 1)
    pieces = np.split(points, np.flatnonzero(np.isnan(points)))
    return Drawing([piece[1:] for piece in pieces if len(piece) > 2], [], y_points_up=True)


def _load(content: bytes) -> Any:
    if content.startswith(b"AC10"):
        raise InputError("this is a DWG file; save it as DXF")
    try:
        if content.startswith(b"AutoCAD Binary DXF"):
            document = Document.load(binary_tags_loader(content))
        else:
            document, _ = recover.read(io.BytesIO(b"\n".join(map(bytes.rstrip, content.splitlines()))))
    except DXFError as error:
        raise InputError(f"not a valid DXF file: {error}") from None
    # The library mends a file that is cut short, but then some of the outline is missing.
    if b"EOF" not in content[-1024:]:
        raise InputError("the DXF file is cut short: it does not end with EOF")
    # And where a file has no header, it makes one up that says metres.
    if b"$INSUNITS" not in content:
        document.units = 0
    return document


class _Tracer:
    def __init__(
        self, document: Any, kinds: set[str], layers: Sequence[str] | None, layers_met: set[str]
    ) -> None:
        self.kinds, self.layers_met = kinds, layers_met
        self.wanted = None if layers is None else {name.lower() for name in layers}
        self.layers = {layer.dxf.name.lower(): layer for layer in document.layers}
        self.dashed = {each.dxf.name.lower() for each in document.linetypes if each.simplified_line_pattern()}
        self.blocks: dict[tuple[str, str, str], Array] = {}
        self.open_blocks: list[str] = []
        self.points, self.entities = Allowance("points", MOST_POINTS), Allowance("entities", MOST_ELEMENTS)

    def trace(self, entities: Iterable[Any], outer_layer: str, outer_linetype: str) -> Array:
        """Points in space, with a `GAP` before each piece. In a block, layer 0 stands for the outer one."""
        parts = [np.empty((0, 3))]
        for entity in entities:
            self.entities.spend(1)
            if (kind := entity.dxftype()) not in {"INSERT", *self.kinds} or entity.dxf.invisible:
                continue
            layer = outer_layer if entity.dxf.layer == "0" else entity.dxf.layer.lower()
            self.layers_met.add(layer)
            entry, linetype = self.layers.get(layer), entity.dxf.linetype.lower()
            if linetype == "byblock":
                linetype = outer_linetype
            elif linetype == "bylayer" and entry is not None:
                linetype = entry.dxf.linetype.lower()
            if kind == "INSERT":
                # Freezing hides all of a block; switching its layer off, only what inherits that layer.
                is_hidden = (entry is not None and entry.is_frozen()) or ANNOTATION_LAYER.fullmatch(layer)
                if self.wanted is not None or not is_hidden:
                    parts += self.copies(entity, layer, linetype)
            elif self.shows(layer) and linetype not in self.dashed and not DASHED_LINETYPE.search(linetype):
                for piece in _pieces(entity):
                    self.points.spend(len(piece))
                    if not np.isfinite(piece).all():
                        raise InputError(f"a {kind} has coordinates that are infinite or not numbers")
                    parts += [GAP, piece]
        return np.concatenate(parts)

    def shows(self, layer: str) -> bool:
        if self.wanted is not None:
            return layer in self.wanted
        is_hidden = (entry := self.layers.get(layer)) is not None and (entry.is_frozen() or entry.is_off())
        return not is_hidden and not ANNOTATION_LAYER.fullmatch(layer)

    def copies(self, insert: Any, layer: str, linetype: str) -> list[Array]:
        name, block = insert.dxf.name, insert.block()
        if block is None or block.block.is_xref:
            raise InputError(f"the block '{name}' is not in this file; bind external references first")
        if name in self.open_blocks:
            raise InputError(f"the block '{name}' contains itself")
        if len(self.open_blocks) >= DEEPEST_NESTING:
            raise too_intricate("blocks within blocks")
        if (name, layer, linetype) not in self.blocks:
            self.open_blocks.append(name)
            self.blocks[name, layer, linetype] = self.trace(block, layer, linetype)
            self.open_blocks.pop()
        if not len(points := self.blocks[name, layer, linetype]):
            return []
        count = max(insert.dxf.row_count, 1) * max(insert.dxf.column_count, 1) if insert.mcount > 1 else 1
        self.entities.spend(count)
        self.points.spend(count * len(points))
        copies = insert.multi_insert() if count > 1 else [insert]
        matrices = (np.array(list(each.matrix44().rows())) for each in copies)
        return [points @ matrix[:3, :3] + matrix[3, :3] for matrix in matrices]


def _pieces(entity: Any) -> Iterator[Array]:
    """An entity's curves as points in the space of its block."""
    match entity.dxftype():
        case "LINE":
            yield np.array([entity.dxf.start.xyz, entity.dxf.end.xyz])
        case "ARC" | "CIRCLE":
            start, end = (
                (entity.dxf.start_angle, entity.dxf.end_angle) if entity.dxftype() == "ARC" else (0, 360)
            )
            ocs, radius = entity.ocs(), abs(entity.dxf.radius)
            centre = ocs.to_wcs(entity.dxf.center)
            yield _arc(centre, ocs.ux * radius, ocs.uy * radius, *np.radians([start, end]))
        case "ELLIPSE":
            dxf = entity.dxf
            yield _arc(dxf.center, dxf.major_axis, entity.minor_axis, dxf.start_param, dxf.end_param)
        case "SPLINE":
            spline = entity.construction_tool()
            size = np.ptp([point.xyz for point in spline.control_points], axis=0).max()
            if size > 0:
                yield np.array([point.xyz for point in spline.flattening(FLATNESS * size)])
        case "LWPOLYLINE" | "POLYLINE" if entity.dxftype() == "LWPOLYLINE" or entity.is_2d_polyline:
            if entity.dxftype() == "POLYLINE":
                # A smoothed polyline keeps its control points too, which are not on the curve.
                entity.vertices[:] = [each for each in entity.vertices if not each.dxf.flags & 16]
            if entity.has_arc:
                for part in entity.virtual_entities():
                    yield from _pieces(part)
            else:
                yield from _flattened([path.make_path(entity)])
        case "POLYLINE" if not entity.is_3d_polyline:
            pass  # A mesh.
        case "HATCH" | "MPOLYGON":
            yield from _flattened(path.from_hatch(entity))
        case _:
            yield from _flattened([path.make_path(entity)])


def _arc(centre: Any, first_axis: Any, second_axis: Any, start: float, end: float) -> Array:
    sweep = (end - start) % (2 * np.pi)
    if sweep < 1e-9 < abs(end - start):
        sweep = 2 * np.pi
    turns = flatten(lambda share: np.exp(1j * (start + sweep * share)))[:, None]
    points: Array = turns.real * first_axis.xyz + turns.imag * second_axis.xyz + centre.xyz
    return points


def _flattened(paths: Iterable[Any]) -> Iterator[Array]:
    for each in filter(len, paths):
        if size := np.ptp([point.xyz for point in each.control_vertices()], axis=0).max():
            yield np.array([point.xyz for point in each.flattening(FLATNESS * size)])
