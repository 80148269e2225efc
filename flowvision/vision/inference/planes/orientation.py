"""The orientation of planes: from two sets of parallel lines, or from texture (Deguchi 7.2, 7.3)."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.node import node, param
from flowvision.engine.values import Array, Value
from flowvision.vision.inference.planes.choice import RegionChoice
from flowvision.vision.inference.planes.joining import crossings
from flowvision.vision.inference.planes.perspective import (
    normal_of_vanishing_line,
    unit,
    vanishing_line_from_areas,
    vanishing_line_of_normal,
)
from flowvision.vision.inference.planes.vanishing import Directions
from flowvision.vision.maths.camera import Camera, OptionalCamera
from flowvision.vision.maths.gradient_space import slant_and_tilt
from flowvision.vision.maths.places import as_complex, as_pairs
from flowvision.vision.maths.significance import log_chance_of_hits, significance

PLANE = [
    (name, "f8") for name in ("nx", "ny", "nz", "slant", "tilt", "significance", "x", "y", "a", "b", "c")
]
REACH = 5.0  # Pixels by which a segment may stop short of a corner.
SHARPEST = math.sin(math.radians(15))  # Flatter meetings are one line that both directions claim.
LONGEST = 400  # Of each direction's segments, those that are tried for corners.
TRIALS = 200
ON_THE_PLANE = Camera(1.0, 1.0, 0.0, 0.0)  # For points on z = 1.


@dataclass(frozen=True, eq=False)
class Planes(Value):
    """Plane orientations, best first, and for each an array (n, 2) of the pixels that speak for it.

    `nx, ny, nz` is the unit normal that faces the camera. `slant` is its angle to the optical axis, and
    `tilt` the direction on screen in which the plane recedes. The plane is seen around `x, y`, and its
    vanishing line is `a x + b y + c = 0`.
    """

    rows: Array
    witnesses: list[Array]

    def columns(self) -> dict[str, Array]:
        return {name: self.rows[name] for name in self.rows.dtype.names or ()}


def _describe(normal: Array, strength: float, pixels: Array, camera: Camera) -> tuple[float, ...]:
    middle = pixels[np.hypot(*(pixels - np.median(pixels, axis=0)).T).argmin()]
    return (*normal, *slant_and_tilt(normal), strength, *middle, *vanishing_line_of_normal(normal, camera))


@node
def find_planes(
    directions: Directions,
    *,
    min_corners: Annotated[int, param("Drop planes on which fewer lines meet", ge=1)] = 4,
) -> Planes:
    """Find the planes that two vanishing directions span, where lines of both meet at corners.

    Parallel planes make one row, unless the camera lies between them, as with a floor and a ceiling. The
    `significance` is that of the weaker of the directions `first` and `second`; `corners` counts meetings.
    """
    ends, camera, found = as_complex(directions.ends), directions.camera, []
    for first, second in itertools.combinations(range(len(directions.vectors)), 2):
        normal = np.cross(directions.vectors[first], directions.vectors[second])
        if np.linalg.norm(normal) < SHARPEST:
            continue
        corners = _corners(*(ends[directions.owners == each][:LONGEST] for each in (first, second)))
        for facing in (unit(normal), -unit(normal)):
            if len(seen := corners[camera.rays(corners) @ facing < 0]) >= min_corners:
                row = _describe(facing, directions.significance[second], seen, camera)
                found.append(((*row, len(seen), first + 1, second + 1), seen))
    found.sort(key=lambda each: (each[0][-1], -len(each[1])))
    fields = [*PLANE, ("corners", "i8"), ("first", "i8"), ("second", "i8")]
    return Planes(np.array([row for row, _ in found], fields), [seen for _, seen in found])


def _corners(some: Array, others: Array) -> Array:
    places, sines, along_some, along_others = crossings(some[:, None], others[None])
    meets = abs(sines) > SHARPEST
    for along, ends in ((along_some, some[:, None]), (along_others, others[None])):
        meets &= (along > -REACH) & (along < abs(ends[..., 1] - ends[..., 0]) + REACH)
    return as_pairs(places[meets])


@node
def find_texture_plane(
    regions: RegionChoice,
    *,
    camera: OptionalCamera = None,
    spread: Annotated[float, param("The share by which an element's area may miss", gt=0, lt=1)] = 0.15,
    min_significance: Annotated[float, param("Drop what is likelier than this to be an accident")] = 2.0,
) -> Planes:
    """Find the plane on which regions of one true area lie, from how they shrink with distance.

    Regions of other sizes are ignored; `elements` counts those that fit. The `significance` compares that
    with areas scattered evenly, in their logarithm, over the range seen. Without a camera, only the
    vanishing line and the tilt are measured: the slant assumes a focal length of the longer side.
    """
    camera = camera or Camera.assumed(regions.frame)
    camera.check_covers(regions.frame)
    fields = [*PLANE, ("elements", "i8")]
    pixels = np.stack([regions.rows["x"], regions.rows["y"]], axis=1)
    rays = camera.rays(pixels)
    # Undoing the lens changes areas too.
    steps = camera.rays(pixels[:, None] + np.eye(2))[..., :2] - rays[:, None, :2]
    areas, tolerance = regions.rows["area"] * np.linalg.det(steps), math.log1p(spread)
    try:
        line, fits = _area_consensus(rays, areas, tolerance)
    except InputError:
        return Planes(np.empty(0, fields), [])
    # Elements that are all alike leave no range to scatter over, so it is at least a factor of ten.
    chance = 2 * tolerance / max(np.ptp(np.log(areas)), math.log(10))
    strength = significance(log_chance_of_hits(fits.sum() - 3.0, len(fits) - 3.0, chance), float(TRIALS))
    if strength < min_significance:
        return Planes(np.empty(0, fields), [])
    row = _describe(normal_of_vanishing_line(line, ON_THE_PLANE), strength, pixels[fits], camera)
    return Planes(np.array([(*row, fits.sum())], fields), [pixels[fits]])


def _area_consensus(rays: Array, areas: Array, tolerance: float) -> tuple[Array, Array]:
    """The vanishing line on z = 1 that most areas agree with, and which those are."""
    sizes, best = np.cbrt(areas), np.zeros(len(areas), bool)

    def fitting(predicted: Array) -> Array:
        return np.array(abs(predicted / sizes - 1) < tolerance / 3)

    # The rows come in a scattered order, so neighbours in it make a fair and repeatable sample.
    for first in range(min(len(areas) - 2, TRIALS)):
        three = slice(first, first + 3)
        fits = fitting(rays @ np.linalg.lstsq(rays[three], sizes[three])[0])
        best = fits if fits.sum() > best.sum() else best
    for _ in range(3):
        line = vanishing_line_from_areas(rays[best, :2], areas[best])
        best = fitting(rays @ line * np.median(sizes[best] / (rays[best] @ line)))
    return line, best
