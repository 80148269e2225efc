"""Telling the figure from the ground, without being told whether it is the brighter."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from flowvision.engine.boxes import Tile
from flowvision.engine.node import node, param
from flowvision.engine.patterns import Reduce
from flowvision.engine.rasters import Image, Mask
from flowvision.engine.values import Array, Value
from flowvision.vision.pixels.ground import along_border, figure_level
from flowvision.vision.pixels.histogram import LARGE_TILE, histogram, threshold
from flowvision.vision.pixels.objects import OBJECT, Objects, find_objects

Side = Literal["bright", "dark"]
Polarity = Annotated[
    Literal["auto", "bright", "dark"],
    param("Whether objects are brighter or darker than their ground; auto looks at the border"),
]
PLAIN_BORDER = 0.9
SPECK = 1 / 25  # Of the largest part's area.


@dataclass(frozen=True, eq=False)
class Border(Value):
    """The dark, bright and invalid pixels along an image's border, and in its corners."""

    sides: Array
    corners: Array

    @property
    def polarity(self) -> Side | None:
        """That of the figure, if the border leaves no doubt."""
        dark, bright, _ = self.sides
        is_plain = max(dark, bright) > PLAIN_BORDER * (dark + bright)
        return None if not is_plain else "bright" if dark > bright else "dark"

    @property
    def darkness(self) -> float:
        """From -1 to 1. A tightly cropped figure covers much of the border, but seldom the corners."""
        return (
            sum(float(each[0] - each[1]) / max(int(each.sum()), 1) for each in (self.sides, self.corners)) / 2
        )


@node(split=Reduce(lambda a, b: Border(a.sides + b.sides, a.corners + b.corners)), tile=LARGE_TILE)
def survey_border(image: Image, level: float, *, tile: Tile) -> Border:
    """Count the pixels of the image's border on each side of a level."""

    def count(row: Image) -> Array:
        kinds = np.where(row.valid is None or row.valid, row.pixels > level, 2)
        return np.bincount(kinds.ravel(), minlength=3)

    return Border(count(along_border(image, tile)), count(along_border(image, tile, corners_only=True)))


def figure_pixels(image: Image, level: float, border: Border, polarity: Side) -> Mask:
    """An image of one value is blank, unless it is a cut-out with transparent surroundings."""
    low, high = image.extremes
    if low < high:
        marked: Mask = threshold.function(image, level, polarity=polarity)
        return marked
    is_cut_out = image.valid is not None and border.sides[2] > 0
    return Mask(np.zeros(image.shape, bool) | (is_cut_out and image.valid), image.valid)


class Picture:
    """An image that is small enough to be looked at whole."""

    def __init__(self, image: Image) -> None:
        self.image, self.tile = image, Tile(image.box, image.box, image.box)
        self.level: float = figure_level.function(histogram.function(image))
        self.border: Border = survey_border.function(image, self.level, tile=self.tile)

    def objects(self, polarity: Side) -> Objects:
        mask = figure_pixels(self.image, self.level, self.border, polarity)
        objects: Objects = find_objects.function(mask, tile=self.tile).finished
        return objects

    def figure(self, polarity: Side) -> Objects:
        """All but the specks as one object, since a character may come in parts. No row if it is blank."""
        parts = self.objects(polarity)
        if len(parts) < 2:
            return parts
        parts = parts.where(parts["area"] >= SPECK * parts["area"].max()).compact()
        assert parts.items is not None
        row = np.empty(1, OBJECT)
        row["ax"], row["ay"], row["area"] = parts["ax"][0], parts["ay"][0], parts["area"].sum()
        row["left"], row["top"], row["right"], row["bottom"] = parts.extent()
        row["start"], row["count"] = 0, len(parts.items)
        return Objects(row, parts.items[np.lexsort((parts.items["left"], parts.items["y"]))])


def polarity_of(border: Border, polarity: Polarity, usual: Side | None = None) -> Side:
    """What was asked for, or else what a plain border says, or else the `usual`, or else a guess."""
    if polarity != "auto":
        return polarity
    return border.polarity or usual or ("bright" if border.darkness >= 0 else "dark")
