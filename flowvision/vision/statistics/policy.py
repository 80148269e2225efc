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


def _by_name(given: Any) -> Any:
    """Classes may be called by numbers."""
    if not isinstance(given, Mapping):
        return given
    return {str(name): _by_name(entry) for name, entry in given.items()}


def _positive(given: Any) -> Any:
    if isinstance(given, dict) and min(given.values(), default=0) <= 0:
        raise ValueError("each class needs a share above 0")
    return given


def _square(given: Any) -> Any:
    if given is None or isinstance(given, Mapping):
        return _by_name(given)
    rows = given.tolist() if isinstance(given, np.ndarray) else given
    if not isinstance(rows, list | tuple) or any(np.ndim(row) != 1 or len(row) != len(rows) for row in rows):
        raise ValueError(f"a gain matrix is square, with {GAIN_SHAPE}, like [[0, -9], [-1, 0]]")
    return rows


Priors = Annotated[
    dict[str, float] | Literal["equal"] | None,
    pydantic.BeforeValidator(_by_name),
    pydantic.AfterValidator(_positive),
    param("How common each class is, like {good=99,bad=1}, or equal; by default, as in the training set"),
]
Gains = Annotated[
    list[list[float]] | dict[str, dict[str, float]] | None,
    pydantic.BeforeValidator(_square),
    param(f"What decisions earn: {GAIN_SHAPE}, sorted by name; or those not 0, like {{bad={{good=-9}}}}"),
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
    total = sum(shares[name] for name in classes)
    return np.array([shares[name] / total for name in classes])


def _gains(given: Gains, classes: Sequence[str]) -> Array:
    if isinstance(given, dict):
        for name in set(given).union(*given.values()) - set(classes):
            raise GraphError(f"gains: {unknown('class', name, classes)}")
        given = [[given.get(truth, {}).get(decision, 0) for decision in classes] for truth in classes]
    gains: Array = np.array(given, float)
    if len(gains) != len(classes):
        raise GraphError(
            f"the gain matrix is {len(gains)} x {len(gains)}, but there are {len(classes)} classes; "
            f"give {GAIN_SHAPE}, in the order {', '.join(classes)}"
        )
    return gains


def with_policy(classifier: Classifier, priors: Priors, gains: Gains, reject: Reject) -> Classifier:
    """What is not given stays as it is."""
    classes = classifier.classes
    if classifier.boundary is not None and (priors or gains):
        raise GraphError(f"the rule {classifier.model} takes neither priors nor gains; use the model full")
    return replace(
        classifier,
        priors=classifier.priors if priors is None else _priors(priors, classes),
        gains=classifier.gains if gains is None else _gains(gains, classes),
        reject=reject or classifier.reject,
    )
