"""The hash table that groups and point patterns are entered in (Deguchi 8.3.3)."""

from typing import NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import inlined, kernel


class Buckets(NamedTuple):
    """The entries of a key lie from its offset to the next key's, in the order in which they were given."""

    offsets: Array
    entries: Array


def fill_buckets(keys: Array, entries: Array, key_count: int) -> Buckets:
    """Each entry under its key, which is from 0 to below `key_count`."""
    offsets, order = _sort_by_key(keys.astype(np.int32, copy=False), key_count)
    return Buckets(offsets, entries.take(order))


@kernel
def _sort_by_key(keys: Array, key_count: int) -> tuple[Array, Array]:
    offsets, order = np.zeros(key_count + 2, np.uint32), np.empty(len(keys), np.uint32)
    for key in keys:
        offsets[key + 2] += 1
    for key in range(1, len(offsets)):
        offsets[key] += offsets[key - 1]
    for index in range(len(keys)):
        order[offsets[keys[index] + 1]] = index
        offsets[keys[index] + 1] += 1
    return offsets[:-1], order


@inlined
def entries_under(offsets: Array, first_key: int, last_key: int) -> tuple[np.uint64, np.uint64]:
    """The range of the entries of some consecutive keys."""
    return np.uint64(offsets[np.uint64(first_key)]), np.uint64(offsets[np.uint64(last_key + 1)])


@inlined
def winner(ballots: Array, first: int, end: int) -> tuple[int, int]:
    """The most votes in a range of up to 65,536 ballot boxes, and the first box in it that has them."""
    best = np.uint32(0)
    boxes = ballots[first:end]
    for box in range(len(boxes)):
        best = max(best, np.uint32(np.uint32(boxes[box]) << np.uint32(16)) | np.uint32(0xFFFF - box))
    return np.int64(best >> 16), 0xFFFF - np.int64(best & 0xFFFF)  # type: ignore[return-value]
