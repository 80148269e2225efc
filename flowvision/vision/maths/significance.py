"""How unlikely a structure is to be an accident (Lowe 3.1). All logarithms are to base 10."""

import math

from flowvision.vision.maths.jit import kernel


@kernel
def significance(log_chance: float, trials: float) -> float:
    """Minus the log of the accidents expected from `trials` tries at something this likely."""
    return -log_chance - math.log10(trials)


@kernel
def log_chance_of_hits(hits: float, tries: float, chance: float) -> float:
    """Hoeffding's bound on `hits` or more successes in independent tries. Counts may be fractions."""
    if hits <= chance * tries:
        return 0.0
    rate = hits / tries
    from_misses = (tries - hits) * math.log10((1 - chance) / (1 - rate)) if rate < 1 else 0.0
    return hits * math.log10(chance / rate) + from_misses


@kernel
def log_chance_of_product(product: float, factors: int) -> float:
    """The chance that independent numbers, uniform from 0 to 1, have so small a product.

    It exceeds the product itself, since any of the factors might have been the small one.
    """
    product = min(product, 1.0)
    term = total = 1.0
    for order in range(1, factors):
        term *= -math.log(product) / order
        total += term
    return math.log10(product * total)


@kernel
def log_chance_of_fit(length: float, deviation: float, spacing: float, defining_points: int) -> float:
    """The chance that a wandering curve stays so near a line (2 defining points) or an arc (3).

    Lowe 4.2: the middle point lies within an angle t of the line with chance 2t/pi, and so on for
    each half, down to pieces of `spacing`, within which points are not independent.
    """
    log_chance, pieces, half = 0.0, 1.0, length / 2
    while half > deviation and half > spacing / 2:
        if pieces >= defining_points - 1:
            # The last level counts in part, so that the measure grows smoothly with length.
            share = min(2 * half / spacing - 1, 1.0)
            log_chance += share * pieces * math.log10(2 / math.pi * math.asin(deviation / half))
        pieces *= 2
        half /= 2
    return log_chance
