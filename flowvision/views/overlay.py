"""Results drawn over a reduced copy of their image."""

from __future__ import annotations

import cmath
import functools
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
from flowvision.vision.grouping.pairs import Groups
from flowvision.vision.pixels.objects import Objects
from flowvision.vision.pixels.regions import Regions
from flowvision.vision.verification.score import MATCHED
from flowvision.vision.verification.verify import Candidates

LONGEST_SIDE = 1400
ROWS_PER_BLOCK = 4000
PALETTE = ("#00e05a", "#ff9f1c", "#2ec4ff", "#ff5cc8", "#f5e400", "#a78bff")
UNCONFIRMED = "#ff3b30"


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
    for number, row in enumerate(segments.rows):
        start, end = complex(row["x0"], row["y0"]), complex(row["x1"], row["y1"])
        places = np.array([start, end])
        if row["curvature"]:
            centre, sweep = complex(row["cx"], row["cy"]), -row["curvature"] * row["length"]
            places = centre + (start - centre) * np.exp(1j * np.linspace(0, sweep, 48))
        overlay.line(places.real, places.imag, number)


@_draw.register
def _draw_groups(groups: Groups, overlay: Overlay) -> None:
    for row in groups.rows:
        for role in "ab":
            overlay.line(
                [row[f"{role}_x0"], row[f"{role}_x1"]],
                [row[f"{role}_y0"], row[f"{role}_y1"]],
                int(row["relation"]),
            )


@_draw.register
def _draw_detections(detections: Candidates, overlay: Overlay) -> None:
    """The outline is green where the image confirms it, and red elsewhere."""
    assert detections.items is not None
    font = ImageFont.load_default(15)
    for row, name in zip(detections.rows, detections.columns()["model"], strict=True):
        outline = detections.items[row["start"] : row["start"] + row["count"]]
        places = np.reshape(overlay.at(outline["x"] + row["ax"], outline["y"] + row["ay"]), (-1, 2)).tolist()
        for place, verdict in zip(places, outline["verdict"], strict=True):
            overlay.pen.circle(place, 1.6, PALETTE[0] if verdict == MATCHED else UNCONFIRMED)
        tip = cmath.rect((row["right"] - row["left"]) / 6, -math.radians(row["angle"]))
        overlay.line([row["x"], row["x"] + tip.real], [row["y"], row["y"] + tip.imag], 1)
        x, y = overlay.at(row["x"], row["y"])
        overlay.pen.text(
            (x, y - 4),
            f"{name} {row['score']:.2f}",
            "white",
            font,
            "md",
            stroke_width=2,
            stroke_fill="black",
        )
