"""Objects as simple parts, which are the nodes of networks and the symbols of layouts."""

from __future__ import annotations

import math
from typing import Annotated, Literal

import numpy as np

from flowvision.engine.boxes import EVERYWHERE, Box
from flowvision.engine.node import node, param
from flowvision.engine.patterns import Gather
from flowvision.engine.rasters import Image
from flowvision.engine.tables import ANCHOR, BOUNDS, SPAN, Table, records
from flowvision.engine.values import Array
from flowvision.vision.maths.polygons import pixels_inside, simplified
from flowvision.vision.networks.cuts import cut_at_corners
from flowvision.vision.networks.masks import MARGIN, crop, each_mask, quantile
from flowvision.vision.networks.outlines import outline_of
from flowvision.vision.networks.patches import patches_of, undivided
from flowvision.vision.networks.shapes import FORM, SHAPES, form_of
from flowvision.vision.pixels.ground import Backdrop
from flowvision.vision.pixels.objects import Objects

Split = Annotated[
    Literal["shape", "grey", "none"],
    param("Part objects where their grey changes and at concave corners, by grey alone, or not at all"),
]
LEAST_AREA = 30
TOLERANCE = 0.2  # Of an outline, in pixels.
MEASURES = (*FORM, "grey")
PART = np.dtype(
    [
        *ANCHOR,
        *SPAN,
        ("shape", f"U{max(map(len, SHAPES))}"),
        *((each, "f8") for each in MEASURES),
        ("hole", "?"),
        *BOUNDS,
    ]
)


class Parts(Table):
    """A row for each `part`, anchored at its object, with its outline as items. See `find_parts`."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        return {"part": np.arange(1, len(self) + 1) + rows_before, **super().columns()}

    def corners(self) -> Array:
        """The items as x + iy. Each part's are a ring."""
        assert self.items is not None
        return np.asarray(self.items["x"] + 1j * self.items["y"])


@node(split=Gather(margin=MARGIN), ordered=True)
def find_parts(
    objects: Objects,
    image: Image | None = None,
    ground: Backdrop | None = None,
    *,
    split: Split = "shape",
    min_area: Annotated[int, param("The fewest pixels of a part or a hole", ge=1)] = LEAST_AREA,
) -> Parts:
    """Divide objects into simple parts, and name their shapes. Grey counts only with an image and its ground.

    `shape` is triangle, rectangle, quadrilateral, ellipse or blob. `x`, `y` is the centroid, `angle` the
    direction of the long axis, `elongation` the `length` over the width, and `grey` the median. A `hole` is
    a part too. A part's outline and `area` take in the parts that lie in it.
    """
    window, frame = _padded(image, ground)
    rows, rings = [], []
    for anchor, (box, mask) in zip(objects.rows[["ax", "ay"]].tolist(), each_mask(objects), strict=True):
        pixels = None if window is None else window[box.within(frame)]
        for place, own, whole, is_hole in (
            [undivided(mask)] if split == "none" else patches_of(mask, pixels, ground, min_area)
        ):
            outline, left, top = outline_of(whole), box.left + place.left, box.top + place.top
            for piece in cut_at_corners(outline, min_area) if split == "shape" and not is_hole else [outline]:
                grey = math.nan if pixels is None else _grey_in(piece, own, crop(pixels, place))
                rings.append(simplified(piece, TOLERANCE) + complex(left, top))
                rows.append((*anchor, *form_of(rings[-1]), grey, is_hole))
    return _table_of(np.array(rows, float).reshape(-1, len(MEASURES) + 4), rings)


def _grey_in(ring: Array, own: Array, pixels: Array) -> float:
    left, top, inside = pixels_inside(ring, own)
    greys = pixels[top : top + inside.shape[0], left : left + inside.shape[1]][inside]
    return quantile(greys) if len(greys) else math.nan


def _padded(image: Image | None, ground: Backdrop | None) -> tuple[Array | None, Box]:
    """The pixels with a margin, row by row, and their box. What is invalid is ground."""
    if image is None:
        return None, EVERYWHERE
    pixels = image.pixels
    if image.valid is not None:
        pixels = np.where(image.valid, pixels, ground.grey if ground else np.nan)
    return np.ascontiguousarray(np.pad(pixels, MARGIN, "edge")), image.box.grow(MARGIN)


def _table_of(measured: Array, rings: list[Array]) -> Parts:
    rows, corners = np.empty(len(measured), PART), np.concatenate([np.empty(0, complex), *rings])
    for name, column in zip(("ax", "ay", "shape", *MEASURES, "hole"), measured.T, strict=True):
        rows[name] = np.take(SHAPES, column.astype(int)) if name == "shape" else column
    rows["count"] = [len(ring) for ring in rings]
    rows["start"] = np.cumsum(rows["count"]) - rows["count"]
    for low, high, along in (("left", "right", corners.real), ("top", "bottom", corners.imag)):
        rows[low] = np.ceil(np.minimum.reduceat(along, rows["start"]))
        rows[high] = np.floor(np.maximum.reduceat(along, rows["start"])) + 1
    return Parts(rows, records(x=corners.real, y=corners.imag))
