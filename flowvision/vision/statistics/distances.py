"""Products in a fixed order: with BLAS, a row's last bits would depend on the rows beside it."""

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, kernel


@borrowing
def _project(vector: Array, origin: Array, axes: Array, projected: Array) -> None:
    for at in range(len(projected)):
        projected[at] = 0.0
    for feature in range(len(origin)):
        offset, row = vector[feature] - origin[feature], axes[feature]
        for at in range(len(projected)):
            projected[at] += offset * row[at]


@kernel
def project(values: Array, origin: Array, axes: Array) -> Array:
    """`(values - origin) @ axes`"""
    projected = np.empty((len(values), axes.shape[1]))
    for index in range(len(values)):
        _project(values[index], origin, axes, projected[index])
    return projected


@kernel
def squared_distances(points: Array, means: Array, whiteners: Array) -> Array:
    """From each point to each mean, through that class's whitener if there are any.

    Coordinates beyond those of the means are measured from 0.
    """
    distances, offsets = np.empty((len(points), len(means))), np.empty(means.shape[1])
    for index in range(len(points)):
        point, outside = points[index], 0.0
        for coordinate in point[len(offsets) :]:
            outside += coordinate * coordinate
        for kind in range(len(means)):
            if len(whiteners):
                _project(point, means[kind], whiteners[kind], offsets)
            else:
                for at in range(len(offsets)):
                    offsets[at] = point[at] - means[kind, at]
            total = outside
            for offset in offsets:
                total += offset * offset
            distances[index, kind] = total
    return distances
