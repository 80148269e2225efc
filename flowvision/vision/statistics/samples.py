"""What a classifier is trained from: labelled pictures and tables, and their feature vectors."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from flowvision.engine.documents import Document
from flowvision.engine.errors import InputError
from flowvision.engine.node import node
from flowvision.engine.rasters import Image, Patch
from flowvision.engine.values import Array, Value
from flowvision.vision.pixels.objects import Objects
from flowvision.vision.statistics.classifier import Classifier
from flowvision.vision.statistics.features import measure, places_of
from flowvision.vision.statistics.figures import Picture, Polarity, Side
from flowvision.vision.statistics.names import EVERY_FEATURE

NEAR_CENTROID = 1.5


def is_columns(given: Any) -> bool:
    """Whether this is a table in memory: a dict of columns, a DataFrame or a Dataset."""
    return hasattr(given, "keys") and all(np.ndim(given[name]) == 1 for name in given)


@dataclass(frozen=True, eq=False)
class FeatureTable(Document):
    """Rows of numbers that were measured elsewhere. `ids` name the rows."""

    features: tuple[str, ...]
    values: Array
    ids: Array

    @classmethod
    def is_one(cls, given: Any) -> bool:
        return isinstance(given, cls) or is_columns(given)

    @classmethod
    def of(cls, given: Any) -> Self:
        """Of columns by name. Those of text are left out, but for `id`."""
        if isinstance(given, cls):
            return given
        if not is_columns(given):
            raise InputError(f"{given!r:.60} is no table; give columns by name")
        columns = {str(name): np.asarray(given[name]) for name in given}
        if len(lengths := set(map(len, columns.values()))) != 1:
            raise InputError("the table needs columns of one length")
        ids = columns.pop("id", np.arange(1, lengths.pop() + 1)).astype(str)
        numbers = {name: column for name, column in columns.items() if column.dtype.kind in "buif"}
        return cls(
            tuple(numbers), np.array([*numbers.values()], float).reshape(len(numbers), len(ids)).T, ids
        )

    def take(self, features: tuple[str, ...]) -> Array:
        for name in features:
            if name not in self.features:
                raise InputError(f"the table has no column of numbers called '{name}'")
        return self.values[:, [self.features.index(name) for name in features]]


@dataclass(frozen=True, eq=False)
class Examples(Document):
    """A member of a training set: a picture or a table with its `labels`, or a classifier fitted before.

    A picture has one label, or else one for the region at each of its `points`.
    """

    is_model: ClassVar[bool] = True
    labels: Array
    picture: Patch | None = None
    points: Array | None = None
    table: FeatureTable | None = None
    classifier: Classifier | None = None


class TableExamples(Examples):
    """Examples whose every column of numbers is a feature, whether or not flowvision can measure it."""


@dataclass(frozen=True, eq=False)
class Samples(Value):
    """Labelled feature vectors, or else the classifier that was given in their place."""

    labels: Array
    table: FeatureTable
    polarity: Side | None = None
    classifier: Classifier | None = None

    def columns(self) -> dict[str, Array]:
        features = dict(zip(self.table.features, self.table.values.T, strict=True))
        return {"id": self.table.ids, "class": self.labels} | features


@dataclass(frozen=True, eq=False)
class Readings(Value):
    """A member's samples for each polarity that it may have, or why it has none; and its border's vote."""

    samples: dict[Side | None, Samples | str]
    darkness: float = 0.0


def _regions_at(objects: Objects, points: Array, image: Image) -> Objects:
    """A ring's centroid lies outside it, so a point may name a region by that too."""
    numbers, place, chosen = objects.paint(image.box, np.arange(1, len(objects) + 1)), places_of(objects), []
    for x, y in points:
        gaps, column, row = np.hypot(place["x"] - x, place["y"] - y), int(x + 0.5), int(y + 0.5)
        under = numbers[row, column] if 0 <= row < len(numbers) and 0 <= column < numbers.shape[1] else 0
        nearest = gaps.min(initial=np.inf)
        if not under and nearest > NEAR_CENTROID:
            raise InputError(f"there is no region at x={x:g}, y={y:g}; check the point and the polarity")
        chosen.append(under - 1 if under and nearest > 0.01 else gaps.argmin())
    return objects.take(np.array(chosen, int))


def _picture_samples(examples: Examples, picture: Picture, polarity: Side) -> Samples | str:
    if examples.points is None:
        objects, ids = picture.figure(polarity), [""]
    else:
        try:
            objects = _regions_at(picture.objects(polarity), examples.points, picture.image)
        except InputError as error:
            return str(error)
        ids = [f"{x:g},{y:g}" for x, y in examples.points]
    if not len(objects):
        return "the picture is blank; remove it"
    values = np.concatenate(list(measure(objects, picture.image, EVERY_FEATURE)))
    return Samples(examples.labels, FeatureTable(EVERY_FEATURE, values, np.array(ids)), polarity)


@node
def describe_examples(examples: Examples, *, polarity: Polarity = "auto") -> Readings:
    """Measure every feature of a training picture. Tables and saved classifiers pass through."""
    if (patch := examples.picture) is None:
        table = examples.table or FeatureTable((), np.empty((0, 0)), np.empty(0, str))
        stated = None if polarity == "auto" else polarity
        return Readings({stated: Samples(examples.labels, table, stated, examples.classifier)})
    pixels = patch.pixels * np.uint8(255) if patch.pixels.dtype == bool else patch.pixels
    picture = Picture(Image(pixels, patch.valid))
    known = picture.border.polarity if polarity == "auto" else polarity
    sides: list[Side] = [known] if known else ["bright", "dark"]
    return Readings(
        {side: _picture_samples(examples, picture, side) for side in sides}, picture.border.darkness
    )


@node
def take_examples(examples: TableExamples) -> Readings:
    """Take every column of numbers in a training table for a feature. A saved classifier passes through."""
    readings: Readings = describe_examples.function(examples)
    return readings


@node
def gather_samples(readings: dict[str, Readings]) -> Samples:
    """Pool a training set. A picture whose border leaves its polarity in doubt gets that of the set."""
    darkness = sum(each.darkness for each in readings.values())
    usual: Side = "bright" if darkness >= 0 else "dark"
    members = {}
    for name, each in readings.items():
        if isinstance(chosen := each.samples.get(usual) or next(iter(each.samples.values())), str):
            raise InputError(f"{name}: {chosen}")
        members[name] = chosen
    first, *others = parts = list(members.values())
    if others and any(each.classifier for each in parts):
        raise InputError("a saved classifier cannot be trained further; give it alone")
    features = tuple(name for name in first.table.features if all(name in e.table.features for e in others))
    ids = [f"{name}:{row}" if row else name for name, each in members.items() for row in each.table.ids]
    values = np.concatenate([each.table.take(features) for each in parts])
    sides = {each.polarity for each in parts} - {None}
    return replace(
        first,
        labels=np.concatenate([each.labels for each in parts]),
        table=FeatureTable(features, values, np.array(ids, str)),
        polarity=usual if len(sides) > 1 else next(iter(sides), None),
    )
