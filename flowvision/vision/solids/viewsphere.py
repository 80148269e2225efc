"""Viewpoints all round a model: a grid on each face of a cube."""

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.jit import inlined
from flowvision.vision.maths.viewpoint import Vector

SIDE = 11  # Odd, so that the views along a part's own axes are among them. They lie some 8° apart.
VIEWS = 6 * SIDE * SIDE


def view_directions() -> Array:
    face, row, column = np.unravel_index(np.arange(VIEWS), (6, SIDE, SIDE))
    # A little askew, since no real view runs exactly along a face.
    local = np.stack(
        [1.0 - 2 * (face % 2), (2 * row + 1.2) / SIDE - 1, (2 * column + 1.15) / SIDE - 1], axis=1
    )
    directions = np.take_along_axis(local, (np.arange(3) - face[:, None] // 2) % 3, axis=1)
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)  # type: ignore[no-any-return]


@inlined
def view_from(eye: Vector) -> int:
    x, y, z = eye
    if abs(x) >= abs(y) and abs(x) >= abs(z):
        face, main, row, column = 0, x, y, z
    elif abs(y) >= abs(z):
        face, main, row, column = 2, y, z, x
    else:
        face, main, row, column = 4, z, x, y
    scale = (SIDE / 2 - 1e-6) / abs(main)
    view = ((face + (main < 0)) * SIDE + int(row * scale + SIDE / 2)) * SIDE + int(column * scale + SIDE / 2)
    return min(max(view, 0), VIEWS - 1)
