"""OpenCV's lens model, for kernels. A place is (x + iy) / z in camera coordinates; a pixel is x + iy too.

A lens is the array fx, fy, cx, cy, k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4.
"""

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import inlined

LENS_SIZE = 16
UNDISTORTION_STEPS = 20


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
def place_of(lens: Array, pixel: complex) -> complex:
    place = seen = complex((pixel.real - lens[2]) / lens[0], (pixel.imag - lens[3]) / lens[1])
    for _ in range(UNDISTORTION_STEPS):
        stretch, shift = distortion(lens, place)
        error = place * stretch + shift - seen
        place -= error / stretch
        if error.real**2 + error.imag**2 < 1e-24:
            break
    return place
