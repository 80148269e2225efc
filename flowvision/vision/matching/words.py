"""Keys of five bytes that match within some play, for the bases that serve a large library.

An entry packs its five numbers into one word, so that one subtraction compares them all.
"""

from typing import NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.matching.hashing import entries_under, fill_buckets
from flowvision.vision.maths.jit import inlined, kernel

PLAY = 8
BIN = 2 * PLAY  # So a look-up meets two bins of each number.
# The bins of the first four numbers wrap around. Those of the last lie side by side.
BINS, LAST_BINS = (16, 16, 8, 8), 17
KEYS = 2 * int(np.prod(BINS)) * LAST_BINS
LANE = 9  # Bits: a byte and its carry.
ONES = sum(1 << LANE * lane for lane in range(5))
Numbers = tuple[int, int, int, int, int]


class WordTable(NamedTuple):
    """`crowds` counts each key's entries in the whole library, so that sharding changes no result."""

    offsets: Array
    words: Array
    entries: Array
    crowds: Array


@inlined
def word_of(numbers: Numbers) -> int:
    word = 0
    for number in numbers:
        word = word << LANE | number & 255
    return word


@inlined
def key_of(flag: bool, numbers: Numbers, shift: int, steps: int) -> int:
    """The bin of `numbers` less `shift`; each bit of `steps` moves on by one bin in one of the first four."""
    key = int(flag)
    for lane in range(4):
        key = key * BINS[lane] + (((numbers[lane] - shift) // BIN + (steps >> lane & 1)) & (BINS[lane] - 1))
    return key * LAST_BINS + max(numbers[4] - shift, 0) // BIN


def word_table(keys: Array, words: Array, entries: Array, is_own: Array) -> WordTable:
    """From the entries of a whole library, for those of one shard."""
    offsets, order = fill_buckets(keys[is_own], np.flatnonzero(is_own), KEYS)
    return WordTable(offsets, words.take(order), entries.take(order, axis=0), np.bincount(keys, minlength=KEYS).astype(np.int32))


@inlined
def crowd_of(table: WordTable, flag: bool, numbers: Numbers) -> int:
    return table.crowds[np.uint64(key_of(flag, numbers, 0, 0))]  # type: ignore[no-any-return]


@kernel
def look_up(offsets: Array, words: Array, flag: bool, numbers: Numbers, matches: Array) -> int:
    """Fill `matches` with the places of the words within the play of `numbers`, and count them."""
    count, raised = np.uint64(0), (word_of(numbers) + PLAY * ONES) | 256 * ONES
    for steps in range(16):
        key = key_of(flag, numbers, PLAY, steps)
        first, end = entries_under(offsets, key, key + 1)
        for place in range(first, end):
            matches[count] = place
            differences = (raised - words[place]) & 255 * ONES
            count += np.uint64(not (differences + (255 - 2 * PLAY) * ONES) & 256 * ONES)
    return int(count)
