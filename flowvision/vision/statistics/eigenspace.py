"""The eigenspace method: the few directions along which samples vary most (Deguchi 2.7)."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array, Value, read_only
from flowvision.vision.statistics.names import OUTLINE, PATCH, SHAPE, UPRIGHT

_limiting = threading.RLock()


@contextmanager
def one_thread() -> Iterator[None]:
    """The last bits of BLAS's and OpenMP's sums depend on the number of threads."""
    import scipy.linalg  # noqa: F401  Only libraries that are loaded can be limited.
    from threadpoolctl import threadpool_limits

    with _limiting, threadpool_limits(1):
        yield


def packed(array: Any) -> Array:
    """In the one form for which the kernels are compiled."""
    return read_only(np.ascontiguousarray(array, float))


def descriptors(names: Sequence[str]) -> list[list[int]]:
    """The places of the outline's features, and of the patch's. Each of the two has one unit."""
    series = ([at for at, name in enumerate(names) if name in own] for own in (set(OUTLINE), set(PATCH)))
    return [places for places in series if places]


def pixel_noise(names: Sequence[str]) -> Array:
    """Variances that mean little in flowvision's own measures of shape, whatever a few samples suggest."""
    return np.array([0.05**2 * (name in SHAPE + UPRIGHT) for name in names])


def units(variances: Array, values: Array, names: Sequence[str]) -> Array:
    """Standard deviations to divide features by. One that never varies gets a tenth of its size."""
    sizes = np.abs(values).max(axis=0)
    variances = np.where(variances > (1e-9 * sizes) ** 2, variances, 0)
    for places in descriptors(names):
        variances[places] = variances[places].mean()
    return np.where(variances > 0, np.sqrt(variances), np.where(sizes > 1e-6, sizes, 1) / 10)


@dataclass(frozen=True, eq=False)
class Eigenspace(Value):
    """The columns of `axes` are eigenvectors of the features' covariance in `units`, by falling variance."""

    features: tuple[str, ...]
    mean: Array
    units: Array
    axes: Array
    variances: Array

    @classmethod
    def of(cls, values: Array, features: Sequence[str]) -> Eigenspace:
        mean, scale = values.mean(axis=0), units(values.var(axis=0), values, features)
        centred = (values - mean) / scale
        variances, axes = np.linalg.eigh(centred.T @ centred / max(len(values) - 1, 1))
        axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
        return cls(tuple(features), mean, scale, packed(axes[:, ::-1]), np.maximum(variances[::-1], 0))

    def check(self, components: int) -> None:
        if components > len(self.features):
            raise InputError(f"{components} components cannot be made of {len(self.features)} features")

    def project(self, values: Array, components: int) -> Array:
        """The coefficients of each row along the first axes."""
        from flowvision.vision.statistics.distances import project

        self.check(components)
        return project(packed(values), self.mean, packed(self.axes[:, :components] / self.units[:, None]))

    def reconstruct(self, coefficients: Array) -> Array:
        """The features that some coefficients stand for."""
        values: Array = coefficients @ self.axes[:, : coefficients.shape[1]].T * self.units + self.mean
        return values

    def columns(self) -> dict[str, Array]:
        shares = np.cumsum(self.variances) / (self.variances.sum() or 1)
        own = {"component": np.arange(1, len(shares) + 1), "variance": self.variances, "explained": shares}
        return own | dict(zip(self.features, self.axes, strict=True))
