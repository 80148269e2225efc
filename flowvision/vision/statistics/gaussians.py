"""Normal densities for classes: nearest mean, diagonal, shared and full covariances (Deguchi 2.4)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array, Value
from flowvision.vision.statistics.eigenspace import Eigenspace, descriptors, packed, pixel_noise, units

Covariance = Literal["nearest_mean", "diagonal", "shared", "full"]
LEAST_SHRINKAGE = 0.01
# A descriptor's neighbouring entries are so alike that Ledoit and Wolf's rule trusts its faintest axes.
LEAST_DESCRIPTOR_SHRINKAGE = 0.4
LEAST_VARIANCE = 1e-10


class SingularError(InputError):
    def __init__(self, whose: str) -> None:
        super().__init__(whose)

    def __str__(self) -> str:
        return (
            f"the covariance {self.args[0]} is singular: there are too few samples, or a feature is constant "
            "or follows from others. Leave shrinkage unset, or use fewer features or components"
        )


@dataclass(frozen=True, eq=False)
class Gaussians(Value):
    """`(x - centre) @ axes` has unit covariance within classes, on average. The rest lies in that space.

    `whiteners` holds a matrix for each class that has a covariance of its own. `means` may cover only the
    first axes, those of an eigenspace; the others then only measure how far a sample lies outside it.
    """

    centre: Array
    axes: Array
    means: Array
    whiteners: Array
    log_determinants: Array

    def squared_distances(self, values: Array) -> Array:
        """Mahalanobis's, from each row to each class."""
        from flowvision.vision.statistics import distances

        points = distances.project(packed(values), self.centre, self.axes)
        return distances.squared_distances(points, self.means, self.whiteners)


def fit_gaussians(
    values: Array,
    kinds: Array,
    features: Sequence[str],
    classes: Sequence[str],
    covariance: Covariance,
    components: int | None = None,
    shrinkage: float | None = None,
) -> Gaussians:
    """`kinds` number the rows' classes from 0. With a shrinkage of 0, covariances are the samples' own."""
    centre, axes, outside = values.mean(axis=0), np.eye(len(features)), np.empty((len(features), 0))
    if components:
        (space := Eigenspace.of(values, features)).check(components)
        axes, outside = np.hsplit(space.axes / space.units[:, None], [components])
        outside /= np.sqrt(max(space.variances[components:].mean() if outside.size else 0, LEAST_SHRINKAGE))
        values, features = (values - centre) @ axes, ["component_0"] * components
        origin = np.zeros(components)
    else:
        origin = centre
    means = np.array([values[kinds == kind].mean(axis=0) for kind in range(len(classes))])
    residuals = values - means[kinds]
    shared = _shared_covariance(values, residuals, len(classes), features, covariance, shrinkage)
    whitener = _whitener(shared, "that the classes share")
    whiteners = np.empty((len(classes) if covariance == "full" else 0, *shared.shape))
    for kind in range(len(whiteners)):
        own = residuals[kinds == kind] @ whitener
        # The shared covariance counts as many samples as it takes to estimate one.
        weight = len(shared) / (len(shared) + len(own) - 1) if shrinkage is None else shrinkage
        weight = 1 if weight and len(own) == 1 else weight
        blend = (1 - weight) * own.T @ own / max(len(own) - 1, 1) + weight * np.eye(len(shared))
        whiteners[kind] = _whitener(blend, f"of class '{classes[kind]}'")
    log_determinants = -2 * np.linalg.slogdet(whiteners)[1] if len(whiteners) else np.zeros(len(classes))
    axes, means = np.hstack([axes @ whitener, outside]), (means - origin) @ whitener
    return Gaussians(*map(packed, (centre, axes, means, whiteners, log_determinants)))


def _shared_covariance(
    values: Array,
    residuals: Array,
    classes: int,
    features: Sequence[str],
    covariance: Covariance,
    shrinkage: float | None,
) -> Array:
    freedom, squares = len(values) - classes, (residuals**2).sum(axis=0)
    # One imagined sample, half as scattered as all the classes together, gives every feature a variance.
    cautious = (squares + values.var(axis=0) / 4 + 4 * pixel_noise(features)) / (freedom + 1)
    if covariance == "nearest_mean":
        variance = squares.mean() / freedom if freedom and squares.any() else cautious.mean()
        return np.eye(len(features)) * (variance or 1.0)
    scale = units(cautious, values, features)
    residuals = np.where(np.abs(residuals) > 1e-12 * np.abs(values), residuals, 0)
    plain = residuals.T @ residuals / max(freedom, 1)
    if shrinkage is None:
        least = LEAST_DESCRIPTOR_SHRINKAGE if descriptors(features) else LEAST_SHRINKAGE
        suited = ledoit_wolf_shrinkage(residuals / scale) if freedom else 1
        shrinkage = float(np.clip(suited, max(least, 1 / (freedom + 1)), 1))
    shrunk: Array = (1 - shrinkage) * plain + shrinkage * np.diag(scale**2)
    return np.diag(np.diag(shrunk)) if covariance == "diagonal" else shrunk


def ledoit_wolf_shrinkage(residuals: Array) -> float:
    """As scikit-learn's, which takes a second to import: the covariance's error over its anisotropy."""
    count, size = residuals.shape
    covariance = residuals.T @ residuals / count
    power = (covariance**2).sum()
    error = (((residuals**2).sum(axis=1) ** 2).mean() - power) / count
    distance = power - covariance.trace() ** 2 / size
    return float(min(error, distance) / distance) if size > 1 and distance > 0 else 0.0


def _whitener(covariance: Array, whose: str) -> Array:
    """A matrix W for which `W.T @ covariance @ W` is the identity."""
    from scipy import linalg

    try:
        factor = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        raise SingularError(whose) from None
    if (np.diag(factor) ** 2 <= LEAST_VARIANCE * np.diag(covariance)).any():
        raise SingularError(whose)
    inverse: Array = linalg.solve_triangular(factor, np.eye(len(factor)), lower=True)
    return inverse.T
