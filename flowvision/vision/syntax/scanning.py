"""An object as what a row of sensors sees while it passes (Deguchi 3.3)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

import numpy as np

from flowvision.engine.values import Array

TICKS_PER_STROKE = 1.5  # So a stroke is seen once or twice.
MOST_TICKS = 200
UNNAMED = "?"
# Where no symbols are named, five sensors spell a number in base 32.
NUMBERED = {f"{number:05b}": np.base_repr(number, 32).lower() for number in range(32)}


def scanned_string(mask: Array, symbols: Mapping[str, str]) -> str:
    """The columns of `mask`, which fits its object closely, from the left. `symbols` names their patterns.

    The outer sensors lie half a stroke inside the object, and the others evenly between them. The clock
    follows the width of the strokes, so the size of the object does not matter.
    """
    stroke = float(np.median(np.minimum(_run_lengths(mask), _run_lengths(mask.T).T)[mask]))
    # Ragged edges stand out from the strokes that the sensors are to be centred on.
    rows, columns = (np.flatnonzero(mask.sum(axis) >= 0.7 * stroke) for axis in (1, 0))
    if len(rows) and len(columns):
        mask = mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    height, width = mask.shape
    sensors = len(next(iter(symbols)))
    inset = min(stroke, height / sensors) / 2
    seen = [
        mask[int(centre - inset / 2) : int(centre + inset / 2) + 1].mean(axis=0) > 0.5
        for centre in np.linspace(inset, height - inset, sensors)
    ]
    patterns = ["".join(column) for column in np.where(seen, "1", "0").T]
    ticks = min(max(round(width * TICKS_PER_STROKE / stroke), 1), width, MOST_TICKS)
    string = ""
    for tick in range(ticks):
        # The edges of the strokes do not all pass at once; what is seen in between is no symbol.
        counts = Counter(
            symbols.get(p, UNNAMED) for p in patterns[tick * width // ticks : (tick + 1) * width // ticks]
        )
        string += max(counts, key=lambda symbol: counts[symbol] - (symbol == UNNAMED) / 2)
    return string


def _run_lengths(mask: Array) -> Array:
    """For each pixel, the length of the run along its row that it is in."""
    begins = np.ones(mask.shape, bool)
    begins[:, 1:] = mask[:, 1:] != mask[:, :-1]
    lengths = np.diff(np.flatnonzero(begins), append=mask.size)
    return np.repeat(lengths, lengths).reshape(mask.shape)
