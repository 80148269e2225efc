"""Feature vectors of regions, and of whole images (Deguchi 2.1, 2.3)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np

from flowvision.engine.errors import GraphError
from flowvision.engine.node import node, param
from flowvision.engine.patterns import Gather
from flowvision.engine.rasters import Image
from flowvision.engine.tables import Labelled, Table, records
from flowvision.engine.values import Array, read_only
from flowvision.vision.pixels.objects import Objects
from flowvision.vision.statistics.figures import Picture, Polarity, polarity_of
from flowvision.vision.statistics.names import (
    EVERY_FEATURE,
    INTENSITY,
    MEASURES,
    OUTLINE,
    PATCH,
    MeasuredNames,
    expand,
)

BATCH = 2048
PLACE = ("x", "y", "left", "top", "right", "bottom")
ENDS = ("x0", "y0", "x1", "y1")
WantedFeatures = Annotated[
    MeasuredNames, param("Features or families: size, shape, upright, intensity, outline, patch, all")
]
SINGLE_NUMBERS = ("size", "shape", "upright", "intensity")


class Measurements(Labelled):
    """One row per region or image: its centroid and box, and a column for each feature."""


def measure(objects: Objects, image: Image | None, names: Sequence[str]) -> Iterator[Array]:
    """A row of features for each object, a batch at a time. Only the families asked for are computed."""
    from flowvision.vision.statistics import patches, shape

    wanted, runs, grey = set(names), objects.items, None
    if foreign := [name for name in names if name not in EVERY_FEATURE]:
        raise GraphError(
            f"'{foreign[0]}' cannot be measured in an image; "
            "give a table that has it to classify_table or classify_rows"
        )
    assert runs is not None
    if wanted.intersection(INTENSITY + PATCH):
        if image is None:
            raise GraphError("intensities and patches need the port 'image'")
        pixels = image.pixels if image.valid is None else np.where(image.valid, image.pixels, np.nan)
        grey = read_only(np.ascontiguousarray(pixels, np.float32)), image.box.left, image.box.top
    for first in range(0, max(len(objects), 1), BATCH):
        rows, found = objects.rows[first : first + BATCH], {}
        if wanted.intersection(MEASURES):
            found[MEASURES] = shape.measure_shapes(rows, runs)
        if wanted.intersection(OUTLINE):
            found[OUTLINE] = patches.describe_outlines(rows, runs)
        if grey and wanted.intersection(INTENSITY):
            found[INTENSITY] = patches.measure_intensities(rows, runs, *grey)
        if grey and wanted.intersection(PATCH):
            found[PATCH] = patches.describe_patches(rows, *grey)
        places = {name: place for place, name in enumerate(name for family in found for name in family)}
        yield np.hstack([np.empty((len(rows), 0)), *found.values()]).take([places[name] for name in names], 1)


def places_of(objects: Objects) -> dict[str, Array]:
    """The anchor, centroid and box of each object."""
    own = objects.compact()
    assert own.items is not None
    left, right, y = (own.items[name].astype(np.int64) for name in ("left", "right", "y"))
    doubled = {"x": left + right - 1, "y": 2 * y}
    centroid = {
        axis: np.add.reduceat(middle * (right - left), own["start"]) / (2 * own["area"])
        for axis, middle in doubled.items()
    }
    return {name: centroid[name] if name in centroid else own[name] for name in ("ax", "ay", *PLACE)}


def places_in(table: Table) -> dict[str, Array]:
    """What any table has of those columns, and a segment's ends."""
    return {
        name: table[name] for name in ("ax", "ay", *ENDS, *PLACE) if name in (table.rows.dtype.names or ())
    }


def measure_figure(figure: Objects, image: Image, names: Sequence[str]) -> tuple[dict[str, Array], Array]:
    """The place and features of a picture's figure, as one row even if there is none."""
    (values,) = measure(figure, image, names)
    if len(figure):
        return places_of(figure), values
    cells = (image.box.left, image.box.top, np.nan, np.nan, *image.box)
    place = {
        name: np.array([cell], column.dtype)
        for (name, column), cell in zip(places_of(figure).items(), cells, strict=True)
    }
    return place, np.full((1, len(names)), np.nan)


def columns_of(table: Table, names: Sequence[str]) -> Array:
    """Some columns of any table, as a matrix."""
    for name in names:
        if len(table) and name not in (table.rows.dtype.names or ()):
            raise GraphError(f"the table has no column '{name}'; measure that feature too")
    return np.stack([table[name] if len(table) else [] for name in names], axis=1, dtype=float)


@node(split=Gather())
def describe_objects(
    objects: Objects, image: Image | None = None, *, features: WantedFeatures = SINGLE_NUMBERS
) -> Measurements:
    """Measure features of each object.

    `size`: `area`, Crofton's `perimeter`, `major_axis`, `minor_axis`.
    `shape`, the same at any size and angle: `circularity`, `solidity`, `roundness`, `spread`,
    `euler_number`, `lobes_3` to `lobes_6`.
    `upright`: `aspect`, `extent`, `straightness`, `top_bottom_ratio`.
    `intensity`: `mean_`, `min_`, `max_` and `std_intensity`, `roughness_x`, `roughness_y`.
    `outline`: 200 numbers that say which way the outline faces where.
    `patch`: the box's grey values as 8 x 8, with a mean of 0 and a length of 1.
    """
    names = expand(features)
    values = np.concatenate(list(measure(objects, image, names)))
    return Measurements(records(**places_of(objects), **dict(zip(names, values.T, strict=True))))


@node
def describe_image(
    image: Image, *, features: WantedFeatures = SINGLE_NUMBERS, polarity: Polarity = "auto"
) -> Measurements:
    """Measure the one figure that an image shows, as `describe_objects` does. A blank image gives NaN."""
    names, picture = expand(features), Picture(image)
    place, values = measure_figure(picture.figure(polarity_of(picture.border, polarity)), image, names)
    return Measurements(records(**place, **dict(zip(names, values.T, strict=True))))
