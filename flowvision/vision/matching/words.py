"""Hash keys of five bytes that match within some play.

A word packs the five with their family, so that one subtraction compares them all.
"""

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.matching.hashing import entries_under
from flowvision.vision.maths.jit import inlined, kernel

PLAY = 8
BIN = 2 * PLAY  # So a look-up meets two bins of each byte.
# The bins of the first four bytes wrap around. Those of the last lie side by side.
BINS, LAST_BINS = (16, 16, 8, 8), 17
FAMILIES = 3
KEYS = FAMILIES * int(np.prod(BINS)) * LAST_BINS
LANE = 9  # Bits: a byte and its carry.
ONES = sum(1 << LANE * lane for lane in range(5))


@inlined
def word_of(family: int, numbers: tuple[int, int, int, int, int]) -> int:
    word = family
    for number in numbers:
        word = word << LANE | number & 255
    return word


@inlined
def _key(word: int, shift: int, steps: int) -> int:
    """The bin of the bytes less `shift`; each bit of `steps` moves on by one bin in one of the first four."""
    key = word >> 5 * LANE
    for lane in range(4):
        byte = word >> (4 - lane) * LANE & 255
        key = key * BINS[lane] + (((byte - shift) // BIN + (steps >> lane & 1)) & (BINS[lane] - 1))
    return key * LAST_BINS + max((word & 255) - shift, 0) // BIN


@kernel
def keys_of(words: Array) -> Array:
    keys = np.empty(len(words), np.int32)
    for index in range(len(words)):
        keys[index] = _key(words[index], 0, 0)
    return keys


@inlined
def look_up(offsets: Array, words: Array, word: int, matches: Array) -> int:
    """Fill `matches` with the places of the words that lie within the play of one, and count them."""
    count, raised = np.uint64(0), (word + PLAY * ONES) | 256 * ONES
    for steps in range(16):
        key = _key(word, PLAY, steps)
        first, end = entries_under(offsets, key, key + 1)
        for place in range(first, end):
            matches[count] = place
            differences = (raised - words[place]) & 255 * ONES
            count += np.uint64(not (differences + (255 - 2 * PLAY) * ONES) & 256 * ONES)
    return np.int64(count)  # type: ignore[return-value]
