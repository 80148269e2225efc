"""Results drawn over a reduced copy of their image."""

from __future__ import annotations

import cmath
import functools
import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from flowvision.engine.blueprint import Ref
from flowvision.engine.boxes import Box, Grid
from flowvision.engine.evaluation import Evaluation
from flowvision.engine.rasters import Patch
from flowvision.engine.tables import Table
from flowvision.engine.task import Task
from flowvision.engine.values import Array
from flowvision.vision.curves.chains import Chains
from flowvision.vision.curves.segments import Segments
from flowvision.vision.grouping import found
from flowvision.vision.grouping.table import Groups, Members
from flowvision.vision.inference.space.relations import Relations
from flowvision.vision.inference.space.tables import ClassedCurves, Evidences, Shadows, Surfaces
from flowvision.vision.pixels.objects import Objects
from flowvision.vision.pixels.regions import Regions
from flowvision.vision.verification.score import MATCHED
from flowvision.vision.verification.verify import Candidates

LONGEST_SIDE = 1400
ROWS_PER_BLOCK = 4000
PALETTE = ("#00e05a", "#ff9f1c", "#2ec4ff", "#ff5cc8", "#f5e400", "#a78bff")
UNCONFIRMED = "#ff3b30"
GREEN, ORANGE, BLUE, PINK, YELLOW, VIOLET = PALETTE
CLASS_COLOURS = {"edge": GREEN, "marking": PINK, "shadow": BLUE}
GROUP_COLOURS = {
    **dict.fromkeys((found.PROXIMITY, found.L, found.Y, found.T, found.X), "white"),
    **dict.fromkeys((found.COLLINEARITY, found.CURVILINEARITY, found.VIRTUAL_LINE), ORANGE),
    found.PARALLELISM: BLUE,
    found.CONVERGENCE: VIOLET,
    found.EQUAL_SPACING: YELLOW,
    found.CLOSURE: GREEN,
    found.SKEWED_SYMMETRY: PINK,
}


@dataclass(frozen=True)
class Thumbnail:
    """Every `step`-th pixel of a raster."""

    pixels: Array
    frame: Box
    step: int


def thumbnail(evaluation: Evaluation, ref: Ref) -> Thumbnail:
    frame = evaluation.workspace.frames[ref.name]
    step = math.ceil(max(frame.shape) / LONGEST_SIDE)
    grid = Grid(frame, step * math.ceil(evaluation.context.tile / step))
    patches = list(evaluation.map(None, functools.partial(_reduced, ref, grid, step), range(len(grid))))
    return Thumbnail(Patch.assemble(patches, Box(0, 0, *patches[-1].box[2:])).pixels, frame, step)


def _reduced(ref: Ref, grid: Grid, step: int, task: Task, index: int) -> Patch:
    pixels, (rows, columns) = (
        task.raster(ref, grid[index]).filled()[::step, ::step],
        grid[index].within(grid.frame),
    )
    left, top = columns.start // step, rows.start // step
    return Patch(pixels.copy(), Box(left, top, left + pixels.shape[1], top + pixels.shape[0]))


def _stretched(pixels: Array) -> Array:
    finite = pixels[np.isfinite(pixels)].astype(float)
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
    return np.nan_to_num((pixels - low) * (255 / ((high - low) or 1))).astype(np.uint8)


class Overlay:
    """A picture of an image, with contrast stretched, on which results are drawn."""

    def __init__(self, image: Thumbnail) -> None:
        self.image = image
        self.enlargement = max(min(LONGEST_SIDE // max(image.pixels.shape), 8), 1)
        self.zoom = self.enlargement / image.step
        self.picture = self._enlarged(_stretched(image.pixels), Image.Resampling.BILINEAR).convert("RGB")
        self.pen = ImageDraw.Draw(self.picture)

    def _enlarged(self, pixels: Array, resampling: Image.Resampling) -> Image.Image:
        height, width = self.image.pixels.shape
        return Image.fromarray(pixels).resize(
            (width * self.enlargement, height * self.enlargement), resampling
        )

    def add_raster(self, raster: Thumbnail) -> None:
        """Tint what a mask marks or labels cover."""
        numbers = np.nan_to_num(raster.pixels).astype(np.int64)
        for index, colour in enumerate(PALETTE):
            covered = (numbers > 0) & ((numbers - 1) % len(PALETTE) == index)
            self.picture.paste(colour, mask=self._enlarged(covered * np.uint8(110), Image.Resampling.NEAREST))

    def add_table(self, table: Table) -> None:
        """Of very many rows, the largest are drawn."""
        if len(table) > ROWS_PER_BLOCK:
            left, top, right, bottom = table.bounds()
            sizes = right - left + bottom - top
            table = table.take(np.lexsort((np.arange(len(table)) * 0.618 % 1, -sizes))[:ROWS_PER_BLOCK])
        _draw(table, self)

    def at(self, x: Any, y: Any) -> list[float]:
        """Image coordinates as the picture's, flat: x0, y0, x1, y1, ..."""
        half = (self.enlargement - 1) / 2 + 0.5
        places = np.stack(
            [np.subtract(x, self.image.frame.left), np.subtract(y, self.image.frame.top)], axis=-1
        )
        return (places * self.zoom + half).ravel().tolist()  # type: ignore[no-any-return]

    def line(self, x: Any, y: Any, colour: int | str, width: int = 2) -> None:
        self.pen.line(
            self.at(x, y), PALETTE[colour % len(PALETTE)] if isinstance(colour, int) else colour, width
        )

    def curve(self, row: Any, colour: int | str, width: int = 2) -> None:
        """A row with ends, `curvature` and `length`: an arc, a line, or a ring around a point."""
        start, chord = complex(row["x0"], row["y0"]), complex(row["x1"] - row["x0"], row["y1"] - row["y0"])
        if not row["length"]:
            self.pen.circle(
                self.at(start.real, start.imag), 4, outline=colour if isinstance(colour, str) else PALETTE[0]
            )
            return
        places = np.array([start, start + chord])
        if row["curvature"]:
            centre, sweep = complex(row["cx"], row["cy"]), -row["curvature"] * row["length"]
            places = centre + (start - centre) * np.exp(1j * np.linspace(0, sweep, 48))
        self.line(places.real, places.imag, colour, width)

    def label(self, x: float, y: float, text: str, colour: str = "white", size: int = 15) -> None:
        left, top = self.at(x, y)
        self.pen.text(
            (left, top), text, colour, _font(size), "mm", stroke_width=size // 7, stroke_fill="black"
        )


_font = functools.cache(ImageFont.load_default)


@functools.singledispatch
def _draw(table: Table, overlay: Overlay) -> None:
    columns = table.columns()
    x, y = (columns.get(axis, table[f"a{axis}"]) for axis in "xy")
    for place in np.reshape(overlay.at(x, y), (-1, 2)).tolist():
        overlay.pen.circle(place, 2, PALETTE[0])


@_draw.register
def _draw_regions(regions: Regions | Objects, overlay: Overlay) -> None:
    for number, (left, top, right, bottom) in enumerate(np.stack(regions.bounds(), axis=1) - 0.5):
        overlay.pen.rectangle(
            overlay.at([left, right], [top, bottom]), outline=PALETTE[number % len(PALETTE)]
        )


@_draw.register
def _draw_chains(chains: Chains, overlay: Overlay) -> None:
    columns, ends = chains.columns(), np.cumsum(chains["count"]).tolist()
    for number, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
        overlay.line(columns["x"][start:end], columns["y"][start:end], number, 1)


@_draw.register
def _draw_segments(segments: Segments, overlay: Overlay) -> None:
    """Descriptions at other scales than the best are thin: white if coarser."""
    for number, row in enumerate(segments.rows):
        overlay.curve(row, "white" if row["level"] > 0 else number, 1 if row["level"] else 2)


@_draw.register
def _draw_groups(groups: Groups, overlay: Overlay) -> None:
    """A colour for each relation, larger groups on top. Texture peaks would cover all else."""
    assert groups.items is not None
    for row in groups.rows.take(np.argsort(groups["count"], kind="stable")):
        relation, members = row["relation"], groups.items[row["start"] : row["start"] + row["count"]]
        if relation not in GROUP_COLOURS:
            continue
        colour, x, y = (
            GROUP_COLOURS[relation],
            (members["x0"] + members["x1"]) / 2,
            (members["y0"] + members["y1"]) / 2,
        )
        if relation in (found.L, found.Y, found.T, found.X):
            overlay.label(row["x"], row["y"], found.RELATIONS[relation], colour, 11)
            continue
        for member in members:
            overlay.curve(member, colour, 1 if len(members) == 2 else 2)
        if relation in (found.VIRTUAL_LINE, found.EQUAL_SPACING) or not members["length"].any():
            overlay.line(x, y, colour, 1)


@_draw.register
def _draw_nothing(table: Evidences | Relations | Members, overlay: Overlay) -> None:
    """These would only cover the curves that they are about."""


@_draw.register
def _draw_classes(curves: ClassedCurves, overlay: Overlay) -> None:
    for row in curves.rows:
        overlay.curve(row, CLASS_COLOURS.get(row["kind"], "white"), 1 + (row["kind"] in CLASS_COLOURS))


@_draw.register
def _draw_shadows(shadows: Shadows, overlay: Overlay) -> None:
    for row, end in itertools.product(shadows.rows, "01"):
        x, y = ([row[f"{axis}{end}"], row[f"shadow_{axis}{end}"]] for axis in "xy")
        overlay.line(x, y, YELLOW, 1)


@_draw.register
def _draw_surfaces(surfaces: Surfaces, overlay: Overlay) -> None:
    assert surfaces.items is not None
    glaze = ImageDraw.Draw(overlay.picture, "RGBA")
    for row in surfaces.rows:
        corners = surfaces.items[row["start"] : row["start"] + row["count"]]
        glaze.polygon(overlay.at(corners["x"], corners["y"]), f"{GREEN}50")
        overlay.label(corners["x"].mean(), corners["y"].mean(), f"{row['height']:.1f}")


@_draw.register
def _draw_detections(detections: Candidates, overlay: Overlay) -> None:
    """The outline is green where the image confirms it, and red elsewhere."""
    assert detections.items is not None
    for row, name in zip(detections.rows, detections.columns()["model"], strict=True):
        outline = detections.items[row["start"] : row["start"] + row["count"]]
        places = np.reshape(overlay.at(outline["x"] + row["ax"], outline["y"] + row["ay"]), (-1, 2)).tolist()
        for place, verdict in zip(places, outline["verdict"], strict=True):
            overlay.pen.circle(place, 1.6, PALETTE[0] if verdict == MATCHED else UNCONFIRMED)
        tip = cmath.rect((row["right"] - row["left"]) / 6, -math.radians(row["angle"]))
        overlay.line([row["x"], row["x"] + tip.real], [row["y"], row["y"] + tip.imag], 1)
        overlay.label(row["x"], row["y"] - 12 / overlay.zoom, f"{name} {row['score']:.2f}")
