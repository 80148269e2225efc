"""Running on part of the data: a window, a mask or a sample."""

from __future__ import annotations

import functools
import random
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from flowvision.engine.boxes import Box, Grid
from flowvision.engine.errors import InputError
from flowvision.engine.fingerprint import digest
from flowvision.engine.options import Options
from flowvision.engine.rasters import Patch
from flowvision.engine.sources import Source
from flowvision.engine.store import Store
from flowvision.engine.values import Array

SAMPLE_CELL = 1024  # Fixed, so that a sample does not depend on the tile size.


def part_of(items: list[dict[str, Source]], options: Options) -> list[dict[str, Source]]:
    """A sample takes some of the images; or, if there is only one, some squares of it."""
    cells = options.sample if len(items) == 1 else None
    if options.sample:
        items = [items[index] for index in _sample(len(items), options.sample)]
    if options.window is None and options.mask is None and cells is None:
        return items
    window = None if options.window is None else Box(*map(int, options.window))
    return [
        {name: Restricted(source, window, options.mask, cells) for name, source in item.items()}
        for item in items
    ]


def _sample(population: int, size: int) -> list[int]:
    """A larger sample holds each smaller one, so cached work carries over."""
    order = list(range(population))
    random.Random(0).shuffle(order)
    return sorted(order[:size])


@dataclass
class Restricted(Source):
    """A window of an image, in which only the pixels under a mask and in some sampled cells are valid."""

    source: Source
    window: Box | None
    mask: Source | None
    cells: int | None

    def __post_init__(self) -> None:
        self.name, self.held_pixels = self.source.name, self.source.held_pixels
        self.placement = self.source.placement

    def read_colours(self, box: Box) -> list[Array]:
        return self.source.read_colours(box)

    def frame(self) -> Box:
        whole = self.source.frame()
        size = f"{whole.right} x {whole.bottom}"
        try:
            masked = self.mask.frame() if self.mask else whole
        except InputError as error:
            raise InputError(f"the mask {self.mask and self.mask.location}: {error}") from error
        if masked != whole:
            raise InputError(f"the mask is {masked.right} x {masked.bottom}, but the image is {size}")
        if self.window is not None and not whole.clip(self.window).area:
            raise InputError(f"the window {','.join(map(str, self.window))} lies outside the {size} image")
        return whole.clip(self.window or whole)

    @functools.cached_property
    def _sampled(self) -> list[Box]:
        grid = Grid(self.frame(), SAMPLE_CELL)
        return [grid[index] for index in _sample(len(grid), self.cells)] if self.cells else [grid.frame]

    def _wanted(self, box: Box) -> Array:
        wanted = np.zeros(box.shape, bool)
        for part in (cell.clip(box) for cell in self._sampled):
            if part.area and self.mask is None:
                wanted[part.within(box)] = True
            elif part.area and self.mask is not None:
                mask = self.mask.read(part)
                wanted[part.within(box)] = (mask.pixels != 0) & (True if mask.valid is None else mask.valid)
        return wanted

    def read(self, box: Box) -> Patch:
        if self.mask is None and self.cells is None:
            return self.source.read(box)
        if not (wanted := self._wanted(box)).any():
            return Patch(np.zeros(box.shape, self._dtype), box, wanted)
        patch = self.source.read(box)
        # Zeros stand under the mask in every tile, whether it was read or not.
        pixels = np.where(wanted, patch.pixels, patch.pixels.dtype.type(0))
        return Patch.of(pixels, box, wanted if patch.valid is None else wanted & patch.valid)

    @functools.cached_property
    def _dtype(self) -> np.dtype[Any]:
        return self.source.read(self._sampled[0].corner(1)).pixels.dtype

    def content_digest(self, memory: Store | None) -> str:
        mask = self.mask and self.mask.content_digest(memory)
        return digest(self.source.content_digest(memory), self.frame(), self._sampled, mask)

    def fresh(self) -> Source:
        return replace(self, source=self.source.fresh(), mask=self.mask and self.mask.fresh())

    def shared(self, folder: str, client: Any) -> Source:
        mask = self.mask and self.mask.shared(f"{folder}-mask", client)
        return replace(self, source=self.source.shared(folder, client), mask=mask)
