"""A fitted classifier, and the decisions that it makes (Deguchi 2.5, 2.8)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array, Value
from flowvision.vision.statistics.figures import Side
from flowvision.vision.statistics.gaussians import Gaussians
from flowvision.vision.statistics.names import abridge

NO_CLASS = ""


class Decisions(NamedTuple):
    """For each row: the class decided on, its probability, and the Mahalanobis distance to the nearest."""

    label: Array
    probability: Array
    distance: Array


@dataclass(frozen=True, eq=False)
class Classifier(Value):
    """Classes with their densities and priors, and how to decide among them.

    `gains[truth, decision]` is what a decision earns. `boundary` replaces the densities in the decision of
    a one-feature rule. `temperature` divides log likelihoods that would be too sure. The squared distances
    of a class's members follow a chi-squared distribution with `freedom` degrees, times `stretch`; those
    beyond its upper share `reject` are strangers. `polarity` is that of the training pictures.
    """

    classes: tuple[str, ...]
    features: tuple[str, ...]
    model: str
    counts: Array
    priors: Array
    gaussians: Gaussians
    freedom: float
    stretch: float = 1.0
    temperature: float = 1.0
    gains: Array | None = None
    boundary: float | None = None
    reject: float | None = None
    polarity: Side | None = None

    @property
    def farthest(self) -> float:
        """The greatest Mahalanobis distance that is no stranger's."""
        from scipy import special

        return (
            float(np.sqrt(self.stretch * special.chdtri(self.freedom, self.reject)))
            if self.reject
            else np.inf
        )

    def log_probabilities(self, values: Any) -> Array:
        """Of each class, by Bayes' law, for rows of `features`."""
        return self._posterior(self.gaussians.squared_distances(self._matrix(values)))

    def decide(self, values: Any) -> Decisions:
        """Classify rows of `features`. A stranger, or a row with a NaN, has no label and no probability."""
        values = self._matrix(values)
        if not self.classes:
            return Decisions(np.full(len(values), NO_CLASS), *np.full((2, len(values)), np.nan))
        squared = self.gaussians.squared_distances(values)
        probabilities, distances = np.exp(self._posterior(squared)), np.sqrt(squared.min(axis=1))
        if self.boundary is not None:
            upper = int(self.gaussians.means[1, 0] >= self.gaussians.means[0, 0])
            chosen = np.where(values[:, 0] > self.boundary, upper, 1 - upper)
        elif self.gains is None:
            chosen = probabilities.argmax(axis=1)
        else:
            earnings = (
                np.outer(column, row) for column, row in zip(probabilities.T, self.gains, strict=True)
            )
            chosen = np.argmax(sum(earnings), axis=1)
        is_known = np.isfinite(distances) & (distances <= self.farthest)
        return Decisions(
            np.where(is_known, np.array(self.classes)[chosen], NO_CLASS),
            np.where(is_known, probabilities[np.arange(len(values)), chosen], np.nan),
            distances,
        )

    def _matrix(self, values: Any) -> Array:
        matrix = np.asarray(values, float)
        if matrix.ndim != 2 or matrix.shape[1] != len(self.features):
            raise InputError(
                f"the classifier takes rows of {len(self.features)} features, not {matrix.shape}"
            )
        return np.where(np.isfinite(matrix), matrix, np.nan)

    def _posterior(self, squared: Array) -> Array:
        scores = np.log(self.priors) - (squared + self.gaussians.log_determinants) / (2 * self.temperature)
        scores -= scores.max(axis=1, keepdims=True)
        # Class by class, since the order of NumPy's own sum depends on the array's shape.
        posterior: Array = scores - np.log(sum(np.exp(scores.T)))[:, None]
        return posterior

    def columns(self) -> dict[str, Array]:
        same = {
            "model": self.model,
            "features": ",".join(abridge(self.features)),
            "boundary": np.nan if self.boundary is None else self.boundary,
            "farthest": self.farthest,
        }
        own = {"class": np.array(self.classes, str), "samples": self.counts, "prior": self.priors}
        return own | {name: np.full(len(self.classes), cell) for name, cell in same.items()}
