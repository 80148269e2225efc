"""The eight orientations of EXIF and TIFF, applied a window at a time."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.placement import Matrix, Placement
from flowvision.engine.rasters import Patch
from flowvision.engine.values import Array
from flowvision.io.formats.base import Page, Reader

# How each is made upright: the steps along the stored x and y, and whether the two then change places.
TURNS = {
    2: (-1, 1, False),
    3: (-1, -1, False),
    4: (1, -1, False),
    5: (1, 1, True),
    6: (1, -1, True),
    7: (-1, -1, True),
    8: (-1, 1, True),
}


@dataclass
class Turned:
    stored: Reader
    step_x: int
    step_y: int
    is_sideways: bool

    def frame(self) -> Box:
        return self._swapped(self.stored.frame())

    def _swapped(self, box: Box) -> Box:
        return Box(box.top, box.left, box.bottom, box.right) if self.is_sideways else box

    def read(self, box: Box) -> Patch:
        (left, top, right, bottom), (height, width) = self._swapped(box), self.stored.frame().shape
        left, right = (left, right) if self.step_x > 0 else (width - right, width - left)
        top, bottom = (top, bottom) if self.step_y > 0 else (height - bottom, height - top)
        patch = self.stored.read(Box(left, top, right, bottom))
        valid, alpha = (None if each is None else self._upright(each) for each in (patch.valid, patch.alpha))
        return Patch(self._upright(patch.pixels), box, valid, alpha)

    def _upright(self, stored: Array) -> Array:
        flipped = stored[:: self.step_y, :: self.step_x]
        return np.ascontiguousarray(flipped.T if self.is_sideways else flipped)


def upright(page: Page, orientation: object, width: int, height: int) -> Page:
    """`width` and `height` are the stored ones."""
    if not isinstance(orientation, int) or orientation not in TURNS:
        return page
    step_x, step_y, is_sideways = turn = TURNS[orientation]
    placement, levels = page.placement, page.levels
    if placement and placement.crs:
        left, top = (width - 1) * (step_x < 0), (height - 1) * (step_y < 0)
        placement = placement.after(
            (0, step_x, left, step_y, 0, top) if is_sideways else (step_x, 0, left, 0, step_y, top)
        )
    elif placement and is_sideways:
        placement = Placement(_transposed(placement.matrix), placement.unit)
    return replace(
        page,
        open=lambda level, channel: Turned(page.open(level, channel), *turn),
        placement=placement,
        levels=tuple(map(_transposed, levels)) if is_sideways else levels,
    )


def _transposed(matrix: Matrix) -> Matrix:
    a, b, c, d, e, f = matrix
    return e, d, f, b, a, c
