"""Short pieces that stray from a longer line, as noise and nearby edges make them."""

from __future__ import annotations

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.inference.drawings.slack import Slack
from flowvision.vision.maths.jit import borrowing
from flowvision.vision.maths.solver import length

ASKEW = 0.35  # The sine of the largest angle between a line and its stray.
ACROSS = 0.5  # And of the least at which another line counts as meeting it.
LONGEST = 5  # In gaps. A longer piece is sure of its own place.


def absorb_strays(lines: Array, slack: Slack) -> Array:
    """Lines (n, 2), longest first, each grown over the pieces that run beside it or wander off its ends."""
    lines, is_kept = lines.copy(), np.ones(len(lines), bool)
    widest = max(slack.twin, slack.stray, slack.aside)
    for number, line in enumerate(lines):
        while is_kept[number] and _has_follower(lines, is_kept, number, widest, 2 * slack.gap):
            start, heading, size = line[0], np.sign(line[1] - line[0]), abs(line[1] - line[0])
            seen = np.sort((lines - start) / heading, axis=1)
            lengths, aside = abs(seen[:, 1] - seen[:, 0]), abs(seen.imag).max(axis=1)
            sines = abs(seen[:, 1].imag - seen[:, 0].imag) / lengths
            is_twin = (abs(seen.real.mean(axis=1) - size / 2) < size / 2) & (aside < slack.twin)
            apart = np.maximum(seen[:, 0].real - size, -seen[:, 1].real)
            leeway = np.where(lengths < LONGEST * slack.gap, slack.stray, slack.aside)
            is_tail = (apart < 2 * slack.gap) & (aside < leeway)
            strays = is_kept & (np.arange(len(lines)) > number) & (sines < ASKEW) & (is_twin | is_tail)
            arrivals = seen[is_kept & (sines > ACROSS) & (lengths > slack.gap)].ravel()
            for piece in np.flatnonzero(strays & ~is_twin & (aside > slack.straightness)):
                # Where a third line arrives, a slight bend is a junction.
                bend = seen[piece, int(seen[piece].real.mean() < 0)]
                tip = seen[piece].sum() - bend
                strays[piece] = not (abs(arrivals - bend) < np.minimum(slack.gap, abs(arrivals - tip))).any()
            if not strays.any():
                break
            is_kept &= ~strays
            twins = strays & is_twin
            shift = seen[twins].imag.mean(axis=1) @ lengths[twins] / (size + lengths[twins].sum())
            span = np.array([seen.real[strays].min(initial=0), seen.real[strays].max(initial=size)])
            line[:] = start + heading * (span + 1j * shift)
    return lines[is_kept]


@borrowing
def _has_follower(lines: Array, is_kept: Array, number: int, aside: float, apart: float) -> bool:
    """Whether any later line keeps so near to this one. Few do."""
    start, size = lines[number, 0], length(lines[number, 1] - lines[number, 0])
    turn = (lines[number, 1] - start).conjugate() * (1 / size)
    for later in range(number + 1, len(lines)):
        one, other = (lines[later, 0] - start) * turn, (lines[later, 1] - start) * turn
        is_level = min(one.real, other.real) - size < apart and -max(one.real, other.real) < apart
        if is_kept[later] and is_level and max(abs(one.imag), abs(other.imag)) < aside:
            return True
    return False
