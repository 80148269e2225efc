"""The hash key of two oriented edge points, which no rotation or shift changes (Deguchi 8.2).

The first point and its normal are the basis. The key holds the angles of both normals to the line
between the points, and the log of its length, which a change of scale merely shifts.
"""

import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.solver import length

TURN = 256  # Angles are whole numbers of this many to the turn.
ANGLE_BINS = 24
NEAREST, FARTHEST = 4.0, 22.0  # Pixels between the two points, at the level of the vote.
SCALE_STEP = 1.11
LENGTH_BINS = math.ceil(math.log(FARTHEST / NEAREST, SCALE_STEP))
SCALE_SPREAD = 2  # A view answers for up to this many scale steps on either side of its own.
# A model's pairs may be longer or shorter than a scene's by the spread.
STORED_BINS = LENGTH_BINS + 2 * SCALE_SPREAD
KEYS = ANGLE_BINS * ANGLE_BINS * STORED_BINS
ANGLE_SLACK = 4  # What noise does to an angle, and in pixels to a length. Models are entered with this play.
LENGTH_SLACK = 0.5


@inlined
def angle_of(vector: complex) -> int:
    return round(math.atan2(vector.imag, vector.real) * (TURN / (2 * math.pi))) % TURN


@inlined
def angle_bin(angle: int) -> int:
    return (angle & (TURN - 1)) * ANGLE_BINS // TURN


@inlined
def length_bin(distance: float) -> int:
    return math.floor(math.log(distance / NEAREST) / math.log(SCALE_STEP))


@inlined
def first_key(basis_bin: int, partner_bin: int) -> int:
    """The keys of one pair of angles follow this one, by length."""
    return (basis_bin * ANGLE_BINS + partner_bin) * STORED_BINS


def baseline_table() -> Array:
    """Angle and length bin of each offset in half pixels, so that a vote needs no trigonometry."""
    steps = np.arange(-2 * FARTHEST, 2 * FARTHEST + 1) / 2
    offsets = steps + 1j * steps[:, None]
    bins = np.log(np.maximum(abs(offsets), 1) / NEAREST) // math.log(SCALE_STEP)
    bins[(abs(offsets) < NEAREST) | (abs(offsets) >= FARTHEST)] = -1
    return np.stack([np.round(np.angle(offsets) * TURN / (2 * np.pi)), bins], axis=-1).astype(np.int16)


@kernel
def keys_of_model(bases: Array, partners: Array, zoom: float) -> tuple[Array, Array]:
    """Every key under which each basis is entered, once, as `key * len(bases) + basis`; and how many
    partners each basis has within reach."""
    entries, count = np.empty(len(bases) * min(len(partners) * 12, KEYS), np.int32), 0
    in_reach, entered = np.zeros(len(bases), np.int64), np.full(KEYS, -1, np.int32)
    normals = np.array([angle_of(partner.normal) for partner in partners])
    for number in range(len(bases)):
        basis_normal = angle_of(bases[number].normal)
        for partner in range(len(partners)):
            offset = (partners[partner].place - bases[number].place) * zoom
            distance, baseline = length(offset), angle_of(offset)
            if distance <= 2 * LENGTH_SLACK:
                continue
            in_reach[number] += NEAREST <= distance < FARTHEST
            shortest = max(length_bin(distance - LENGTH_SLACK) + SCALE_SPREAD, 0)
            longest = min(length_bin(distance + LENGTH_SLACK) + SCALE_SPREAD, STORED_BINS - 1, shortest + 2)
            for basis_play in (-ANGLE_SLACK, ANGLE_SLACK):
                for partner_play in (-ANGLE_SLACK, ANGLE_SLACK):
                    basis_bin = angle_bin(basis_normal - baseline + basis_play)
                    first = first_key(basis_bin, angle_bin(normals[partner] - baseline + partner_play))
                    for key in range(first + shortest, first + longest + 1):
                        if entered[key] != number:
                            entered[key], entries[count] = number, key * len(bases) + number
                            count += 1
    return entries[:count].copy(), in_reach
