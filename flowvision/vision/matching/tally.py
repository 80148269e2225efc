"""Counting, for each column of a table of bits, the chosen rows that have it set.

A word holds 64 columns, whose counts grow in ever wider fields: of two bits, of four, and of eight.
"""

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, inlined

ONE_IN_TWO, TWO_IN_FOUR, FOUR_IN_EIGHT = (np.uint64(0x0101010101010101 * byte) for byte in (0x55, 0x33, 0x0F))
ONE, TWO, FOUR = map(np.uint64, (1, 2, 4))
AT_ONCE, PER_NIBBLE = 3, 15  # The rows that a field of two bits can count, and one of four.
FIELDS = 12  # Words of working space to a word of a row: four of nibbles, and eight of bytes.


@inlined
def set_column(row: Array, column: int) -> None:
    """The bits lie so that the counts come out in the order of their columns."""
    row[column >> 6] |= ONE << np.uint64((column & 7) << 3 | column >> 3 & 7)


@borrowing
def tally(bits: Array, starts: Array, fields: Array, counts: Array) -> None:
    """Fill the bytes of the words `counts` from up to 255 rows, a multiple of `AT_ONCE`, that begin at
    `starts` in `bits`. `fields` is zeros, and stays so."""
    width = fields.shape[1]
    for batch in range(0, len(starts), PER_NIBBLE):
        for at in range(batch, min(batch + PER_NIBBLE, len(starts)), AT_ONCE):
            first, second, third = np.uint64(starts[at]), np.uint64(starts[at + 1]), np.uint64(starts[at + 2])
            for word in range(np.uint64(width)):
                one, other, last = bits[first + word], bits[second + word], bits[third + word]
                units, twos = one ^ other ^ last, one & other | (one ^ other) & last
                even = units & ONE_IN_TWO | (twos & ONE_IN_TWO) << ONE
                odd = units >> ONE & ONE_IN_TWO | twos & ~ONE_IN_TWO
                fields[0, word] += even & TWO_IN_FOUR
                fields[1, word] += odd & TWO_IN_FOUR
                fields[2, word] += even >> TWO & TWO_IN_FOUR
                fields[3, word] += odd >> TWO & TWO_IN_FOUR
        for nibble in range(4):
            for word in range(width):
                fields[4 + nibble, word] += fields[nibble, word] & FOUR_IN_EIGHT
                fields[8 + nibble, word] += fields[nibble, word] >> FOUR & FOUR_IN_EIGHT
                fields[nibble, word] = 0
    for word in range(width):
        for byte in range(8):
            counts[8 * word + byte], fields[4 + byte, word] = fields[4 + byte, word], 0
