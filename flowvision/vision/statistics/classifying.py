"""Applying a classifier to images, regions and tables."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.patterns import Gather
from flowvision.engine.rasters import Image, Mask
from flowvision.engine.tables import Table, records
from flowvision.engine.values import Array, Value
from flowvision.vision.pixels.histogram import LARGE_TILE
from flowvision.vision.pixels.objects import Objects
from flowvision.vision.statistics.classifier import Classifier, Decisions
from flowvision.vision.statistics.features import columns_of, measure, measure_figure, places_in, places_of
from flowvision.vision.statistics.figures import Border, Picture, Polarity, figure_pixels, polarity_of
from flowvision.vision.statistics.samples import FeatureTable


class Classes(Table):
    """`label`, `probability` and `distance`, then the `region`'s number, centroid and box."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        numbers = {"region": np.arange(1, len(self) + 1) + rows_before}
        return {name: self[name] for name in Decisions._fields} | numbers | super().columns()


@dataclass(frozen=True, eq=False)
class TableClasses(Value):
    """The decision for each row of a table, with its `id` or else its number."""

    label: Array
    probability: Array
    distance: Array
    id: Array


def _classes(place: dict[str, Array], batches: Iterable[Array], classifier: Classifier) -> Classes:
    decisions = map(np.concatenate, zip(*map(classifier.decide, batches), strict=True))
    return Classes(records(**place, **Decisions(*decisions)._asdict()))


@node
def classify_image(image: Image, classifier: Classifier, *, polarity: Polarity = "auto") -> Classes:
    """Classify the one figure that an image shows. A blank image, or a stranger, gets an empty label.

    `probability` is that of the label, among the known classes. `distance` is Mahalanobis's, to the
    nearest class.
    """
    picture = Picture(image)
    figure = picture.figure(polarity_of(picture.border, polarity, classifier.polarity))
    place, values = measure_figure(figure, image, classifier.features)
    return _classes(place, [values], classifier)


@node(halo=0, store=False, tile=LARGE_TILE)
def separate_ground(
    image: Image,
    level: Annotated[float, param("The grey value that parts bright from dark, in the image's own units")],
    border: Border,
    classifier: Classifier | None = None,
    *,
    polarity: Polarity = "auto",
) -> Mask:
    """Mark the side of a level that the border is not on, or else that of a classifier's training set."""
    usual = classifier.polarity if classifier else None
    return figure_pixels(image, level, border, polarity_of(border, polarity, usual))


@node(split=Gather())
def classify_objects(objects: Objects, classifier: Classifier, image: Image | None = None) -> Classes:
    """Measure each object and classify it, as `classify_image` does a figure."""
    return _classes(places_of(objects), measure(objects, image, classifier.features), classifier)


@node(split=Gather())
def classify_rows(table: Table, classifier: Classifier) -> Classes:
    """Classify the rows of any table in an image that has the classifier's features as columns."""
    return _classes(places_in(table), [columns_of(table, classifier.features)], classifier)


@node
def classify_table(table: FeatureTable, classifier: Classifier) -> TableClasses:
    """Classify the rows of a table that was measured elsewhere. One with a gap gets an empty label."""
    return TableClasses(*classifier.decide(table.take(classifier.features)), table.ids)
