"""The turns about its centre that map an outline onto itself."""

import cmath
import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import borrowing, kernel
from flowvision.vision.maths.solver import cross, dot

HIGHEST_TRIED = 36  # A higher order must show as a ripple of the outline.
CIRCLE = 360  # The order given to an outline that every turn maps onto itself.
ROUNDISH = 16  # From this order, an outline passes for many orders.
LEAST_RIPPLE = 0.07  # In radians, the swing of the normals about the radius.
SAMPLES = 600
SAME_DIRECTION = math.cos(math.radians(28))  # At a corner, one point and the next differ by this much.


@borrowing
def lies_on(outline: Array, place: complex, normal: complex, across: float, along: float) -> bool:
    for point in outline:
        offset = place - point.place
        if abs(dot(offset, normal)) <= across and abs(cross(offset, normal)) <= along:  # noqa: SIM102
            if dot(normal, point.normal) >= SAME_DIRECTION:
                return True
    return False


@borrowing
def _has_order(outline: Array, order: int, pixel: float, share: float) -> bool:
    sample = outline[:: len(outline) // SAMPLES + 1]
    # A small turn hardly moves anything, so large multiples of it are tried too.
    for multiple in (order // 2, 1, max(order // 3, 1), max(order // 5, 1)):
        turn, misses = cmath.exp(2j * math.pi * multiple / order), 0
        for point in sample:
            misses += not lies_on(outline, point.place * turn, point.normal * turn, pixel, 1.5 * pixel)
            if misses > (1 - share) * len(sample):
                return False
    return True


@kernel
def _highest_order(outline: Array, pixel: float, share: float) -> int:
    if _has_order(outline, CIRCLE, pixel, share):
        return CIRCLE
    for order in range(HIGHEST_TRIED, 1, -1):
        if _has_order(outline, order, pixel, share):
            return order
    return 1


def _ripples(outline: Array) -> int:
    """The number of teeth or sides around an outline, or 0."""
    phases = np.angle(outline["place"])
    swings = np.sin(np.angle(outline["normal"]) - phases)
    around = np.bincount((phases * (2 * CIRCLE / math.pi)).astype(int) % (4 * CIRCLE), swings, 4 * CIRCLE)
    amplitudes = abs(np.fft.rfft(around)[2:CIRCLE]) * 2 / len(outline)
    return int(np.argmax(amplitudes > 0.7 * amplitudes.max())) + 2 if amplitudes.max() > LEAST_RIPPLE else 0


def rough_order_of(outline: Array, pixel: float, share: float) -> int:
    """As `order_of`, but an outline that is roughly round counts as a circle."""
    order = _highest_order(outline, pixel, share)
    return CIRCLE if order >= ROUNDISH else order


def order_of(outline: Array, pixel: float, share: float) -> int:
    """The highest order under which `share` of an outline's points stay within a `pixel` of it."""
    order = _highest_order(outline, pixel, share)
    if order == 1 and len(outline) < 8 * HIGHEST_TRIED:
        return order
    if (
        (ripples := _ripples(outline))
        and (order >= ROUNDISH or ripples > order)
        and _has_order(outline, ripples, pixel, share)
    ):
        return ripples
    return CIRCLE if order >= ROUNDISH and not ripples and share < 0.99 else order


@kernel
def asymmetry(points: Array, outline: Array, order: int, pixel: float) -> Array:
    """For each point, how many of some turns of this order take it off the outline."""
    misses = np.zeros(len(points))
    for multiple in range(1, order, max(order // 9, 1) | 1):
        turn = cmath.exp(2j * math.pi * multiple / order)
        for index in range(len(points)):
            place, normal = points[index].place * turn, points[index].normal * turn
            misses[index] += not lies_on(outline, place, normal, pixel, 1.5 * pixel)
    return misses


def centre_of_turning(outline: Array, order: int, pixel: float) -> complex:
    """The point near the origin about which a turn of this order best maps an outline onto itself."""
    from scipy.spatial import KDTree

    places, normals = outline["place"].astype(complex), outline["normal"].astype(complex)
    tree, turn, centre = (
        KDTree(places[:, None].view(float)),
        cmath.exp(2j * math.pi * (order // 2) / order),
        0j,
    )
    for limit in (4, 2, 1, 1):
        turned = centre + (places - centre) * turn
        distances, nearest = tree.query(turned[:, None].view(float))
        fits = (distances < (limit + 0.7) * pixel) & (
            (normals[nearest].conj() * normals * turn).real > SAME_DIRECTION
        )
        facing = normals[nearest][fits].conj()
        effects, errors = facing * (1 - turn), (facing * (places[nearest] - turned)[fits]).real
        centre += complex(
            *np.linalg.lstsq(np.stack([effects.real, -effects.imag], axis=1), errors, rcond=0.05)[0]
        )
    return centre


def in_one_sector(outline: Array, order: int, pixel: float) -> Array:
    """Which points lie in one of an outline's like sectors, or nearly."""
    margin = 1.5 * pixel / np.maximum(abs(outline["place"]), 1e-6)
    is_inside: Array = abs(np.angle(outline["place"])) <= math.pi / order + margin
    return is_inside | ~is_inside.any()
