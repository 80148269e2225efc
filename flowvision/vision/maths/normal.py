"""Normal densities of one variable."""

import math
from typing import Any


def density_crossing(means: Any, variances: Any, weights: Any = (1.0, 1.0)) -> float:
    """Where the weighted density of the greater mean, the second, overtakes the first.

    Where it never does, this is the point that is as many deviations from either mean.
    """
    gap, (first, second) = means[1] - means[0], variances
    # Twice the log of the densities' ratio is a t² + 2 b t + c, at t from the first mean.
    a, b = 1 / first - 1 / second, gap / second
    c = 2 * math.log(weights[1] / weights[0]) + math.log(first / second) - gap * b
    if b * b < a * c or not gap:
        return float(means[0] + gap / (1 + math.sqrt(second / first)))
    return float(means[0] - c / (b + math.sqrt(b * b - a * c)))
