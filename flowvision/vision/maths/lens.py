"""OpenCV's lens model, for kernels. A place is (x + iy) / z in camera coordinates; a pixel is x + iy too.

A lens is the array fx, fy, cx, cy, k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4.
"""

import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import inlined, kernel

LENS_SIZE = 16
UNDISTORTION_STEPS = 30


@inlined
def distortion(lens: Array, place: complex) -> tuple[float, complex]:
    """The radial factor, and the tangential and prism shift."""
    squared = place.real**2 + place.imag**2
    above = 1 + squared * (lens[4] + squared * (lens[5] + squared * lens[8]))
    below = 1 + squared * (lens[9] + squared * (lens[10] + squared * lens[11]))
    shift = 2 * squared * complex(lens[7], lens[6]) + place * place * complex(lens[7], -lens[6])
    return above / below, shift + squared * (
        complex(lens[12], lens[14]) + squared * complex(lens[13], lens[15])
    )


@inlined
def pixel_of(lens: Array, place: complex) -> complex:
    stretch, shift = distortion(lens, place)
    place = place * stretch + shift
    return complex(lens[0] * place.real + lens[2], lens[1] * place.imag + lens[3])


@inlined
def distortion_slopes(lens: Array, place: complex) -> tuple[complex, complex]:
    """A small move of the place moves its distorted image by `first * move + second * conjugate(move)`."""
    squared = place.real**2 + place.imag**2
    stretch, _ = distortion(lens, place)
    below = 1 + squared * (lens[9] + squared * (lens[10] + squared * lens[11]))
    above_slope = lens[4] + squared * (2 * lens[5] + 3 * squared * lens[8])
    below_slope = lens[9] + squared * (2 * lens[10] + 3 * squared * lens[11])
    tangential = complex(lens[7], lens[6])
    by_squared = place * ((above_slope - stretch * below_slope) / below) + 2 * tangential
    by_squared += complex(lens[12], lens[14]) + 2 * squared * complex(lens[13], lens[15])
    return stretch + 2 * place * tangential.conjugate() + by_squared * place.conjugate(), by_squared * place


@inlined
def place_of(lens: Array, pixel: complex) -> complex:
    """Newton's method. Far out a lens model folds back; a pixel past the fold gets a place near it."""
    place = seen = complex((pixel.real - lens[2]) / lens[0], (pixel.imag - lens[3]) / lens[1])
    best, least = 0j, math.inf
    for _ in range(UNDISTORTION_STEPS):
        stretch, shift = distortion(lens, place)
        error = place * stretch + shift - seen
        squared = error.real**2 + error.imag**2
        if squared < 1e-28 and stretch > 0:
            return place
        first, second = distortion_slopes(lens, place)
        area = first.real**2 + first.imag**2 - second.real**2 - second.imag**2
        if area > 0 and stretch > 0 and squared < least:
            best, least = place, squared
            place -= (first.conjugate() * error - second * error.conjugate()) * (1 / area)
        else:
            place = 0.5 * (place + best)
    return best


@kernel
def pixels_of(lens: Array, places: Array) -> Array:
    pixels = np.empty_like(places)
    for index in range(len(places)):
        pixels[index] = pixel_of(lens, places[index])
    return pixels


@kernel
def places_of(lens: Array, pixels: Array) -> Array:
    places = np.empty_like(pixels)
    for index in range(len(pixels)):
        places[index] = place_of(lens, pixels[index])
    return places
