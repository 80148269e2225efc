"""What is known and wanted apart from the samples: priors, gains and rejection (Deguchi 2.5, 2.8)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
import pydantic

from flowvision.engine.errors import GraphError, unknown
from flowvision.engine.node import param
from flowvision.engine.values import Array
from flowvision.vision.statistics.classifier import Classifier

GAIN_SHAPE = "a row for each true class and a column for each decision"


def _square(given: Any) -> Any:
    rows = given.tolist() if isinstance(given, np.ndarray) else given
    if not isinstance(rows, list | tuple) or any(np.ndim(row) != 1 or len(row) != len(rows) for row in rows):
        raise ValueError(f"a gain matrix is square, with {GAIN_SHAPE}, like [[0, -9], [-1, 0]]")
    return rows


def _by_name(given: Any) -> Any:
    return {str(name): share for name, share in given.items()} if isinstance(given, Mapping) else given


Priors = Annotated[
    Annotated[dict[str, pydantic.PositiveFloat] | Literal["equal"], pydantic.BeforeValidator(_by_name)]
    | None,
    param("How common each class is, like {good=99,bad=1}, or equal; by default, as in the training set"),
]
Gains = Annotated[
    Annotated[list[list[float]], pydantic.BeforeValidator(_square)] | None,
    param(f"What decisions earn: {GAIN_SHAPE}, with the classes sorted by name"),
]
Reject = Annotated[
    float | None,
    param("Give strangers no label, at the cost of this share of a class's own members", gt=0, lt=1),
]


def _priors(given: Priors, classes: Sequence[str]) -> Array:
    shares = given if isinstance(given, dict) else dict.fromkeys(classes, 1.0)
    for name in shares.keys() - set(classes):
        raise GraphError(f"priors: {unknown('class', name, classes)}")
    for name in set(classes) - shares.keys():
        raise GraphError(f"priors: the class '{name}' has none; give one for every class")
    return np.array([shares[name] for name in classes]) / sum(shares[name] for name in classes)


def with_policy(classifier: Classifier, priors: Priors, gains: Gains, reject: Reject) -> Classifier:
    """What is not given stays as it is."""
    classes = classifier.classes
    if classifier.boundary is not None and (priors or gains):
        raise GraphError(f"the rule {classifier.model} takes neither priors nor gains; use the model full")
    if gains is not None and len(gains) != len(classes):
        raise GraphError(
            f"the gain matrix is {len(gains)} x {len(gains)}, but there are {len(classes)} classes; "
            f"give {GAIN_SHAPE}, in the order {', '.join(classes)}"
        )
    return replace(
        classifier,
        priors=classifier.priors if priors is None else _priors(priors, classes),
        gains=classifier.gains if gains is None else np.array(gains, float),
        reject=reject or classifier.reject,
    )
