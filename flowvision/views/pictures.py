"""Rasters as pictures: an overview, windows at full size, and on request every tile."""

from __future__ import annotations

import functools
import io
import math
import threading
from dataclasses import dataclass

import numpy as np
from PIL import Image as Pillow
from PIL import ImageColor

from flowvision.engine.blueprint import Ref
from flowvision.engine.boxes import Box, Grid
from flowvision.engine.evaluation import Evaluation
from flowvision.engine.fingerprint import digest
from flowvision.engine.rasters import Labels, Mask, Patch
from flowvision.engine.store import RECORD
from flowvision.engine.survey import Range
from flowvision.engine.task import Task
from flowvision.engine.values import Array
from flowvision.views.marks import PALETTE, TINT
from flowvision.views.packing import write_file
from flowvision.views.sheet import Picture

LONGEST_SIDE = 16384  # Browsers refuse larger pictures.
TILE, CELL, LEVELS = 1024, 2048, (1, 4, 16, 64)
MOST_WATCHED = 8
MOST_ON_A_SHEET = 36
MOST_BYTES_PER_PIXEL = 0.4
UNSEEN, INVALID, VALID = range(3)
_TINTS = [0, 0, 0, *(part for colour in PALETTE for part in ImageColor.getrgb(colour))]


def step_for(box: Box, pixels: int) -> int:
    return math.ceil(max(math.sqrt(box.area / pixels), max(box.shape) / LONGEST_SIDE))


def _reduced(patch: Patch, frame: Box, step: int) -> Patch:
    """Every `step`-th pixel of the frame that is in the patch. The box counts those."""
    rows, columns = patch.box.within(frame)
    part = np.s_[-rows.start % step :: step, -columns.start % step :: step]
    pixels, left, top = patch.pixels[part], -(-columns.start // step), -(-rows.start // step)
    box = Box(left, top, left + pixels.shape[1], top + pixels.shape[0])
    return Patch(pixels, box, None if patch.valid is None else patch.valid[part])


def _read_reduced(ref: Ref, step: int, task: Task, box: Box) -> Patch:
    part = _reduced(task.patch(ref, box), task.workspace.frames[ref.name], step)
    return Patch(np.ascontiguousarray(part.pixels), part.box, part.valid)


class _Canvas:
    def __init__(self, frame: Box, step: int, like: Patch) -> None:
        self.box = Box(0, 0, *(-(-side // step) for side in reversed(frame.shape)))
        self.pixels, self.state = (
            np.zeros(self.box.shape, like.pixels.dtype),
            np.zeros(self.box.shape, np.uint8),
        )

    def add(self, part: Patch) -> None:
        if not self.state[place := part.box.within(self.box)].all():
            self.pixels[place] = part.pixels
            self.state[place] = VALID if part.valid is None else INVALID + part.valid


class Overviews:
    """Reduced copies of one image's rasters. They are taken from the tiles that the run reads anyway."""

    def __init__(self, evaluation: Evaluation, pixels: int) -> None:
        self.evaluation, self.pixels = evaluation, pixels
        self._canvases: dict[Ref, _Canvas] = {}
        self._lock = threading.Lock()
        if not evaluation.workspace.in_hand and evaluation.runner.client is None:
            evaluation.workspace.watch = self._watch

    def step(self, ref: Ref) -> int:
        frame = self.evaluation.workspace.frames[ref.name]
        is_minor = frame.area > self.pixels and ref.name not in self.evaluation.workspace.sources
        return step_for(frame, self.pixels // 4 if is_minor else self.pixels)

    def _watch(self, ref: Ref, patch: Patch) -> None:
        if ref in self._canvases or len(self._canvases) < MOST_WATCHED:
            self._add(ref, _reduced(patch, self.evaluation.workspace.frames[ref.name], self.step(ref)))

    def _add(self, ref: Ref, part: Patch) -> None:
        with self._lock:
            if ref not in self._canvases:
                self._canvases[ref] = _Canvas(
                    self.evaluation.workspace.frames[ref.name], self.step(ref), part
                )
        self._canvases[ref].add(part)

    def take(self, ref: Ref, may_read: bool) -> Patch | None:
        """None if it would take a pass over the raster, and that is not allowed."""
        evaluation, step = self.evaluation, self.step(ref)
        frame, cache = evaluation.workspace.frames[ref.name], evaluation.context.cache
        read = functools.partial(_read_reduced, ref, step)
        if evaluation.workspace.in_hand:
            return next(evaluation.map(None, read, [frame]))  # type: ignore[no-any-return]
        key = digest("overview", evaluation.key(ref.name), ref.output, step) if cache and step > 1 else None
        if cache and key and ref.name not in evaluation.context.forced and (kept := cache.recall(key)):
            cache.touch(key)
            return kept  # type: ignore[no-any-return]
        if ref not in self._canvases or not self._canvases[ref].state.all():
            if not may_read:
                return None
            grid = Grid(frame, evaluation.context.tile)
            for part in evaluation.map(None, read, [grid[index] for index in range(len(grid))]):
                self._add(ref, part)
        canvas = self._canvases.pop(ref)
        overview = Patch.of(canvas.pixels, canvas.box, canvas.state == VALID)
        if cache and key:
            record = [["(overview)", evaluation.label, True], overview]
            evaluation.tally["(overview)", "bytes"] += cache.put(key, RECORD, record)
        return overview


@dataclass(frozen=True)
class Painter:
    """Turns one raster's pixels into pictures: greys from black to white, or tints over something else."""

    ref: Ref
    kind: type
    greys: Range
    lossless: bool

    @classmethod
    def of(cls, ref: Ref, kind: type, patch: Patch, lossless: bool) -> Painter:
        """Bytes are stretched between their extremes. Deeper pixels often have a few wild ones."""
        skip = step_for(patch.box, 2**18)
        some = patch.pixels[::skip, ::skip]
        some = some if patch.valid is None else some[patch.valid[::skip, ::skip]]
        low, high = (float(some.min()), float(some.max())) if some.size else (0.0, 0.0)
        if some.dtype.itemsize > 1 and low < high:
            tight = np.quantile(some.astype(float), [0.0005, 0.9995]).tolist()
            low, high = tight if 0 < tight[1] - tight[0] < (high - low) / 2 else (low, high)
        if low >= high:
            low, high = min(low, 0), max(high, 255 if some.dtype == np.uint8 else 1)
        return cls(ref, kind, (low, high), lossless)

    @property
    def is_tint(self) -> bool:
        return issubclass(self.kind, Mask | Labels)

    def _image(self, patch: Patch) -> Pillow.Image:
        pixels, (low, high) = patch.pixels, self.greys
        if patch.valid is not None:
            pixels = np.where(patch.valid, pixels, pixels.dtype.type(0 if self.is_tint else low))
        if issubclass(self.kind, Mask):
            return Pillow.fromarray((pixels != 0).view(np.uint8))
        if self.is_tint:
            return Pillow.fromarray(np.where(pixels > 0, (pixels - 1) % len(PALETTE) + 1, 0).astype(np.uint8))
        if pixels.dtype == np.uint8:
            return Pillow.fromarray(pixels).point(_greys(np.arange(256), low, high).tolist())
        return Pillow.fromarray(_greys(pixels, low, high))

    def _encoded(self, image: Pillow.Image) -> bytes:
        file = io.BytesIO()
        if self.is_tint:
            bits = 1 if issubclass(self.kind, Mask) else 4
            image.putpalette(_TINTS)
            opacities = bytes([0, *[round(255 * TINT)] * len(PALETTE)])
            image.save(file, "PNG", bits=bits, transparency=opacities[: 2**bits], compress_level=1)
        elif self.lossless:
            image.save(file, "PNG", compress_level=1)
        else:
            image.save(file, "JPEG", quality=85)
            if file.tell() > max(MOST_BYTES_PER_PIXEL * image.width * image.height, 2**17):
                image.save(file := io.BytesIO(), "JPEG", quality=45)
        return file.getvalue()

    def picture(self, patch: Patch, frame: Box, step: int) -> Picture:
        """`patch` holds every `step`-th pixel of `frame`."""
        (height, width), left, top = patch.pixels.shape, frame.left - step / 2, frame.top - step / 2
        return Picture(
            self._encoded(self._image(patch)), (left, top, left + width * step, top + height * step)
        )

    def window(self, task: Task, job: tuple[Box, int]) -> Picture:
        box, step = job
        return self.picture(_reduced(task.patch(self.ref, box), box, step), box, step)

    def write_tiles(self, evaluation: Evaluation, folder: str, step: int) -> dict[str, object]:
        """All levels that are finer than `step`. Returns what the viewer needs to name their files."""
        grid = Grid(evaluation.workspace.frames[self.ref.name], CELL)
        levels = [(level, min(TILE * level, CELL)) for level in LEVELS if level < step]
        write = functools.partial(self._write_cell, folder, grid, levels)
        list(evaluation.map(None, write, range(len(grid))))
        return {"levels": levels, "step": step, "suffix": self._suffix}

    @property
    def _suffix(self) -> str:
        return "png" if self.is_tint or self.lossless else "jpg"

    def _write_cell(
        self, folder: str, grid: Grid, levels: list[tuple[int, int]], task: Task, cell: int
    ) -> None:
        image = self._image(task.patch(self.ref, grid[cell]))
        for level, span in levels:
            tiles = Grid(grid[cell], span)
            for box in (tiles[index] for index in range(len(tiles))):
                rows, columns = box.within(grid[cell])
                part = image.crop((columns.start, rows.start, columns.stop, rows.stop))
                size = -(-part.width // level), -(-part.height // level)
                part = part.resize(size, Pillow.Resampling.NEAREST) if self.is_tint else part.reduce(level)
                down, across = (side.start // span for side in box.within(grid.frame))
                write_file(f"{folder}/{level}-{across}-{down}.{self._suffix}", self._encoded(part))


def contact_sheet(pictures: list[Array]) -> Array:
    """The first pictures in rows, with NaN between them."""
    pictures = pictures[:MOST_ON_A_SHEET]
    height, width = np.max([(0, 0), *(picture.shape for picture in pictures)], axis=0) + 2
    across = math.ceil(math.sqrt(len(pictures))) or 1
    sheet = np.full((height * max(-(-len(pictures) // across), 1), width * across), np.nan, np.float32)
    for number, picture in enumerate(pictures):
        top, left = number // across * height + 1, number % across * width + 1
        sheet[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
    return sheet


def _greys(pixels: Array, low: float, high: float) -> Array:
    exact = np.promote_types(pixels.dtype, np.float32)
    greys = np.subtract(pixels, low, dtype=exact) / exact.type(high - low) * 255 + 0.5
    return greys.clip(0, 255).astype(np.uint8)  # type: ignore[no-any-return]
