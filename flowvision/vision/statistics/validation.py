"""How well a classifier does on samples that it has not seen (Deguchi 2.8)."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.values import Array, Value
from flowvision.vision.statistics.classifier import NO_CLASS, Classifier
from flowvision.vision.statistics.eigenspace import one_thread
from flowvision.vision.statistics.gaussians import SingularError
from flowvision.vision.statistics.samples import Samples
from flowvision.vision.statistics.training import FOLDS, Recipe, fit, held_out, some


@dataclass(frozen=True, eq=False)
class Validation(Value):
    """What each sample was taken for while it was held out. `log_odds` has a column for each class."""

    id: Array
    fold: Array
    truth: Array
    label: Array
    probability: Array
    distance: Array
    log_odds: Array

    def columns(self) -> dict[str, Array]:
        return {name: column for name, column in vars(self).items() if name != "log_odds"}


@dataclass(frozen=True, eq=False)
class Contingency(Value):
    """A row for each true class and each decision."""

    truth: Array
    label: Array
    count: Array
    rate: Array
    probability: Array
    gain: Array


@dataclass(frozen=True, eq=False)
class CharacteristicCurve(Value):
    """A row for each class and each threshold on its log odds."""

    label: Array
    log_odds: Array
    false_alarms: Array
    misses: Array
    gain: Array


def _log_odds(log_probabilities: Array) -> Array:
    others = [np.delete(log_probabilities, kind, 1) for kind in range(log_probabilities.shape[1])]
    odds: Array = log_probabilities - np.stack([np.logaddexp.reduce(each, 1) for each in others], axis=1)
    return odds


@node
def cross_validate(
    samples: Samples,
    recipe: Recipe,
    *,
    folds: Annotated[int, param("The parts that samples are held out in; 0 skips this", ge=0)] = FOLDS,
) -> Validation:
    """Classify each part of the samples by a classifier that was fitted, choices and all, to the others.

    A class's only sample cannot be held out, and has no row. A saved classifier gives no rows.
    """
    count = len(samples.labels)
    numbers, labels = np.zeros(count, int), np.zeros_like(samples.labels)
    probabilities, distances = np.zeros((2, count))
    log_odds = np.zeros((count, len(set(samples.labels))))
    for number, held in enumerate(held_out(samples.labels, folds) if folds > 1 and count else (), 1):
        with one_thread(), suppress(SingularError):
            classifier = fit(some(samples, ~held), recipe)
            values = samples.table.take(classifier.features)[held]
            labels[held], probabilities[held], distances[held] = classifier.decide(values)
            numbers[held], log_odds[held] = number, _log_odds(classifier.log_probabilities(values))
    columns = samples.table.ids, numbers, samples.labels, labels, probabilities, distances, log_odds
    return Validation(*(column[numbers > 0] for column in columns))


def _gains(classifier: Classifier) -> Array:
    return np.eye(len(classifier.classes)) if classifier.gains is None else classifier.gains


@node
def contingency_table(validation: Validation, classifier: Classifier) -> Contingency:
    """Count the decisions for each true class.

    `rate` is their share of that class, and `probability` that times its prior. `gain` is the probability
    times what the decision earns, so its sum is the expected gain, or without gains the accuracy.
    Rejections have no label, and earn nothing.
    """
    classes = np.array(classifier.classes)
    decisions = np.array([*classes, *[NO_CLASS] * bool(classifier.reject)])
    tested = np.flatnonzero(np.isin(classes, validation.truth))
    truths = validation.truth == classes[tested, None]
    counts = truths.astype(int) @ (validation.label[:, None] == decisions)
    rates = counts / truths.sum(axis=1, keepdims=True)
    joint = rates * (classifier.priors[tested] / classifier.priors[tested].sum())[:, None]
    earnings = np.pad(_gains(classifier)[tested], ((0, 0), (0, len(decisions) - len(classes))))
    cells = np.broadcast_arrays(classes[tested, None], decisions, counts, rates, joint, joint * earnings)
    return Contingency(*(cell.flatten() for cell in cells))


def rates_by_threshold(members: Array, scores: Array) -> tuple[Array, Array, Array]:
    """False alarms, hits and thresholds: scikit-learn's `roc_curve`, which takes a second to import."""
    thresholds = np.unique(scores)[::-1]
    counts = np.array(
        [len(own) - np.searchsorted(np.sort(own), thresholds) for own in (scores[~members], scores[members])]
    )
    is_corner = np.ones(len(thresholds), bool)
    is_corner[1:-1] = np.diff(counts, 2).any(axis=0)
    false_alarms, hits = np.pad(counts[:, is_corner], ((0, 0), (1, 0))) / counts[:, -1:]
    return false_alarms, hits, np.r_[np.inf, thresholds[is_corner]]


@node
def characteristic_curve(validation: Validation, classifier: Classifier) -> CharacteristicCurve:
    """The two kinds of error in calling a sample `label` when its log odds reach a threshold.

    `false_alarms` is the share of the other classes that is called so, and `misses` the share of this class
    that is not. For two classes, `gain` is the expected gain.
    """
    gains, priors = _gains(classifier), classifier.priors
    parts: list[tuple[Array, ...]] = [(np.empty(0, str), *np.empty((4, 0)))]
    for kind, name in enumerate(classifier.classes):
        if (members := validation.truth == name).all() or not members.any():
            continue
        false_alarms, hits, thresholds = rates_by_threshold(members, validation.log_odds[:, kind])
        gain, other = np.full(len(hits), np.nan), 1 - kind
        if len(priors) == 2:
            own = hits * gains[kind, kind] + (1 - hits) * gains[kind, other]
            others = false_alarms * gains[other, kind] + (1 - false_alarms) * gains[other, other]
            gain = priors[kind] * own + priors[other] * others
        parts.append((np.full(len(hits), name), thresholds, false_alarms, 1 - hits, gain))
    return CharacteristicCurve(*map(np.concatenate, zip(*parts, strict=True)))
