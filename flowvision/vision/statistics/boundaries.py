"""Four ways to part two classes by one feature (Deguchi 2.2)."""

from __future__ import annotations

from typing import Any, Literal, get_args

import numpy as np

from flowvision.engine.errors import GraphError, InputError, unknown
from flowvision.vision.maths.normal import density_crossing

Rule = Literal["midpoint", "equal_density", "equal_error", "least_error"]
RULES = get_args(Rule)


def decision_boundary(one: Any, other: Any, rule: Rule = "least_error") -> float:
    """The value that parts two classes' samples. What lies above it goes to the class of the greater mean.

    `midpoint` is halfway between the means, and `equal_density` is where their normal densities cross.
    `equal_error` makes the two classes' shares of errors most alike, and `least_error` makes their sum least.
    """
    if rule not in RULES:
        raise GraphError(unknown("rule", rule, RULES))
    samples = [np.sort(np.asarray(each, float).ravel()) for each in (one, other)]
    if not all(len(each) and np.isfinite(each).all() for each in samples):
        raise InputError("each class needs at least one sample, and all must be finite")
    low, high = sorted(samples, key=np.mean)
    midpoint, values = float(low.mean() + high.mean()) / 2, np.union1d(low, high)
    if rule == "midpoint" or len(values) == 1:
        return midpoint
    if rule == "equal_density":
        has_spread = np.ptp(low) and np.ptp(high)
        means = low.mean(), high.mean()
        return density_crossing(means, (low.var(ddof=1), high.var(ddof=1))) if has_spread else midpoint
    cuts = (values[:-1] + values[1:]) / 2
    # Shares times both classes' sizes are whole numbers, so that ties are exact.
    low_errors = (len(low) - np.searchsorted(low, cuts, "right")) * len(high)
    high_errors = np.searchsorted(high, cuts, "right") * len(low)
    costs = np.abs(low_errors - high_errors) if rule == "equal_error" else low_errors + high_errors
    return float(cuts[np.lexsort((np.abs(cuts - midpoint), costs))[0]])
