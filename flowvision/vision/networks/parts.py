"""Objects as simple parts, which are the nodes of networks and the symbols of layouts."""

from __future__ import annotations

from typing import Annotated, Any, Literal

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.node import node, param
from flowvision.engine.patterns import Gather
from flowvision.engine.rasters import Image
from flowvision.engine.tables import ANCHOR, BOUNDS, SPAN, Table, records
from flowvision.engine.values import Array
from flowvision.vision.networks.cuts import cut_at_corners
from flowvision.vision.networks.outlines import each_mask, outline_of
from flowvision.vision.networks.patches import Zone, patches_of
from flowvision.vision.networks.shapes import SHAPES, Form, form_of
from flowvision.vision.pixels.ground import Backdrop
from flowvision.vision.pixels.objects import Objects

Split = Annotated[
    Literal["shape", "grey", "none"],
    param("Part objects where their grey changes and at concave corners, by grey alone, or not at all"),
]
LEAST_AREA = 30
MEASURES = (*Form._fields[1:], "grey")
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

    def outlines(self) -> list[Any]:
        """Shapely polygons."""
        import shapely

        assert self.items is not None
        corners = np.stack([self.items["x"], self.items["y"]], axis=1)
        return [shapely.Polygon(corners[row["start"] :][: row["count"]]) for row in self.rows]


@node(split=Gather(margin=1), ordered=True)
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
    import shapely
    from shapely import affinity

    rows, corners, start = [], [np.empty((0, 2))], 0
    for anchor, (box, mask) in zip(objects.rows[["ax", "ay"]].tolist(), each_mask(objects), strict=True):
        pixels, mask = None if image is None else _pixels(image, box, ground), np.pad(mask, 1)
        undivided = [Zone(Box(0, 0, *mask.shape[::-1]), mask, mask)]
        for place, own, whole, is_hole in (
            undivided if split == "none" else patches_of(mask, pixels, ground, min_area)
        ):
            outline = affinity.translate(outline_of(whole), place.left, place.top)
            y, x = np.add(np.nonzero(own), [[place.top], [place.left]])
            for piece in cut_at_corners(outline, min_area) if split == "shape" and not is_hole else [outline]:
                greys = () if pixels is None else pixels[y, x][shapely.contains_xy(piece, x, y)]
                grey = float(np.median(greys)) if len(greys) else np.nan
                corners.append(shapely.get_coordinates(piece.simplify(0.2).exterior) + box[:2] - 1)
                low, high = np.ceil(corners[-1].min(axis=0)), np.floor(corners[-1].max(axis=0)) + 1
                form = form_of(shapely.Polygon(corners[-1]))
                rows.append((*anchor, start, len(corners[-1]), *form, grey, is_hole, *low, *high))
                start += len(corners[-1])
    x, y = np.concatenate(corners).T
    return Parts(np.array(rows, PART), records(x=x, y=y))


def _pixels(image: Image, box: Box, ground: Backdrop | None) -> Array:
    """Of the box and a pixel around it. What is invalid, or beyond the image, is ground."""
    padded = box.grow(1)
    pixels, crop = (
        np.full(padded.shape, ground.grey if ground else np.nan),
        image.crop(padded.clip(image.box)),
    )
    np.copyto(pixels[crop.box.within(padded)], crop.pixels, where=True if crop.valid is None else crop.valid)
    return pixels
