"""The directions in space along which an image's segments run (Deguchi 7.1)."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.errors import InputError
from flowvision.engine.node import node, param
from flowvision.engine.values import Array, Value
from flowvision.vision.inference.planes.choice import SegmentChoice
from flowvision.vision.inference.planes.joining import join_collinear
from flowvision.vision.inference.planes.pencils import Lines
from flowvision.vision.inference.planes.perspective import focal_from_right_angle, unit
from flowvision.vision.maths.camera import Camera, OptionalCamera
from flowvision.vision.maths.places import as_complex
from flowvision.vision.maths.significance import significance

# What lenses and builders add to the error of a line of any length: in the search, and in the final fit.
SEARCH_ERROR, FINAL_ERROR = math.radians(1.0), math.radians(0.5)
GAP = 12.0  # Pixels between the pieces of one line.
STRAIGHTNESS = 0.6  # Pixels.
PROPOSERS = 24  # The longest unexplained segments, whose pairs propose directions.
FRAME_PROPOSERS = 48
POLES = 3  # The best free directions, about each of which a frame is sought.
ZOOMS = (0.3, 4.0)  # The focal lengths that are believed, in longer sides of the image.
ZOOM_DOUBT = 0.25  # A focal length that is less certain than this share is not reported.
CENTRE_ERROR = 0.03  # How far the principal point may be from the centre, in longer sides.
# An axis is not at right angles if leaving them gains this much evidence, plus this share of what it has.
RELEASE, RELEASE_SHARE = 4.0, 0.1
SAME = math.cos(math.radians(5))
FARTHEST = 1e-9  # The least dz at which a vanishing point is placed.


@dataclass(frozen=True, eq=False)
class Directions(Value):
    """Unit directions `dx, dy, dz` in camera coordinates, best first. See `find_directions`.

    `owners` gives, for each of the segments `ends`, the index of its direction or -1.
    """

    vectors: Array
    significance: Array
    is_axis: Array
    camera: Camera
    calibration: Literal["given", "estimated", "assumed"]
    ends: Array
    owners: Array

    @property
    def pixels(self) -> Array:
        """The vanishing points. One at infinity is put very far away."""
        points = self.vectors @ self.camera.matrix.T
        return np.array(points[:, :2] / np.maximum(points[:, 2:], FARTHEST))

    def columns(self) -> dict[str, Array]:
        count = len(self.vectors)
        return {
            **dict(zip(("dx", "dy", "dz"), self.vectors.T, strict=True)),
            "significance": self.significance,
            "direction": np.arange(1, count + 1),
            **dict(zip("xy", self.pixels.T, strict=True)),
            "segments": np.bincount(self.owners + 1, minlength=count + 1)[1:],
            "orthogonal": self.is_axis,
            "focal": np.full(count, self.camera.focal),
            "camera": np.full(count, self.calibration, "U9"),
        }


class _Found(NamedTuple):
    vector: Array
    significance: float
    is_axis: bool


class _Frame(NamedTuple):
    """Three axes at right angles, with the significance of the first two or of all."""

    axes: Array
    zoom: float
    is_zoom_free: bool
    significance: list[float]


@node
def find_directions(
    segments: SegmentChoice,
    *,
    camera: OptionalCamera = None,
    orthogonal: Annotated[bool, param("Look for directions at right angles, and fit them together")] = True,
    min_significance: Annotated[float, param("Drop what is likelier than this to be an accident")] = 2.0,
    max_directions: Annotated[int, param("Report at most this many", ge=1, le=64)] = 6,
) -> Directions:
    """Find the vanishing points of an image, and the directions in space that they stand for.

    `significance` is -log10 of the number of such pencils expected among segments at random angles.
    `x, y` is the vanishing point, `segments` counts its lines, and `orthogonal` marks the directions
    that are at right angles to each other. Without a camera the principal point is the image centre, and
    `focal` comes from those right angles where they fix it; the column `camera` says which was the case.
    """
    view = camera or Camera.assumed(segments.frame)
    # The frame of traced lines has a margin, which may reach beyond the image that they were traced on.
    right, bottom = segments.ends.max(axis=(0, 1), initial=0).astype(int).tolist()
    view.check_covers(segments.frame.clip(Box(0, 0, right, bottom)))
    ends = as_complex(view.rays(segments.ends))
    lines = Lines.of(ends, view.focal, SEARCH_ERROR)
    found, frame = _free_directions(lines, max(max_directions, POLES), min_significance), None
    if orthogonal and found:
        poles = np.array([each.vector for each in found[:POLES]])
        frame = _best_frame(lines, poles, min_significance, is_zoom_free=camera is None)
    # A whole line fixes a direction far better than its pieces do.
    whole = Lines.of(
        join_collinear(ends, GAP / view.focal, STRAIGHTNESS / view.focal), view.focal, FINAL_ERROR
    )
    axes, zoom = [], 1.0
    if frame:
        turned, zoom, _ = whole.refine_frame(
            frame.axes, frame.zoom, frame.is_zoom_free, len(frame.significance)
        )
        axes = list(map(_Found, _zoomed(turned, zoom), frame.significance, itertools.repeat(True)))
        unexplained = lines.fits(_zoomed(frame.axes, frame.zoom)[: len(axes)]).sum(axis=0) == 0
        found = _free_directions(lines.where(unexplained), max_directions - 1, min_significance, axes)
    found = axes + [each._replace(vector=whole.refine(each.vector[None])[0]) for each in found]
    found = sorted(found, key=lambda each: -each.significance)[:max_directions]
    vectors = np.array([each.vector for each in found]).reshape(-1, 3)
    return Directions(
        _zoomed(vectors, 1 / zoom) * np.where(vectors[:, 2:] < 0, -1, 1),
        np.array([each.significance for each in found]),
        np.array([each.is_axis for each in found], bool),
        camera or Camera.assumed(segments.frame, view.focal * zoom),
        "given" if camera else "estimated" if frame and frame.is_zoom_free else "assumed",
        segments.ends,
        np.vstack([np.zeros(len(lines)), lines.fits(vectors)]).argmax(axis=0) - 1,
    )


def _zoomed(directions: Array, zoom: float) -> Array:
    """The directions with the same vanishing points, in a camera whose focal length is divided by `zoom`."""
    return unit(directions * [zoom, zoom, 1])


@functools.cache
def _pairs(count: int) -> tuple[Array, ...]:
    return np.triu_indices(count, 1)


def _perpendiculars(first: Array, second: Array) -> Array:
    """Unit cross products, leaving out those of parallel vectors."""
    products = first[..., [1, 2, 0]] * second[..., [2, 0, 1]] - first[..., [2, 0, 1]] * second[..., [1, 2, 0]]
    return unit(products[abs(products).max(axis=1) > 1e-9])


def _free_directions(
    lines: Lines, most: int, min_significance: float, known: list[_Found] | None = None
) -> list[_Found]:
    """One by one, each from the segments that those before it leave unexplained."""
    found: list[_Found] = []
    # A few rounds may only clear away the strays of a direction that is known.
    for _ in range(2 * most):
        first, second = _pairs(min(len(lines), PROPOSERS))
        proposals = _perpendiculars(lines.normals[first], lines.normals[second])
        if len(found) == most or not len(proposals):
            break
        (vector,) = lines.refine(proposals[None, lines.support(proposals[:, None]).argmax()])
        (fit,) = lines.fits(vector[None])
        strength = significance(-lines.evidence(fit, 2), len(lines) * (len(lines) - 1) / 2)
        if strength < min_significance:
            break
        if all(abs(each.vector @ vector) < SAME for each in found + (known or [])):
            found.append(_Found(vector, strength, False))
        lines = lines.where(fit == 0)
    return found


def _best_frame(lines: Lines, poles: Array, min_significance: float, is_zoom_free: bool) -> _Frame | None:
    """The directions at right angles that explain most, of those that the segments bear out."""
    starts = [(pole, 1.0) for pole in poles]
    for one, other in itertools.combinations(poles, 2) if is_zoom_free else ():
        with contextlib.suppress(InputError):
            starts.append((one, focal_from_right_angle(one, other, (0, 0))))
    frames = []
    for pole, zoom in starts:
        first = _zoomed(pole, 1 / zoom)
        others = lines.normals[lines.fits(pole[None])[0] == 0][:FRAME_PROPOSERS]
        seconds = _perpendiculars(first, _zoomed(others, zoom))
        if len(seconds) and ZOOMS[0] < zoom < ZOOMS[1]:
            proposals = np.stack(np.broadcast_arrays(first, seconds, _perpendiculars(first, seconds)), axis=1)
            best = proposals[lines.support(_zoomed(proposals, zoom)).argmax()]
            frames.append(lines.refine_frame(best, zoom, is_zoom_free)[:2])
    for axes, zoom in sorted(frames, key=lambda frame: -lines.support(_zoomed(*frame)[None])[0]):
        axes = axes[np.argsort(-lines.fits(_zoomed(axes, zoom)).sum(axis=1), kind="stable")]
        strengths = _axis_significance(lines, _zoomed(axes, zoom), is_zoom_free, min_significance)
        if len(strengths) > 1:
            frame = _Frame(axes, zoom, is_zoom_free, strengths)
            if not is_zoom_free or _fixes_zoom(lines, frame):
                return frame
            break
    return _best_frame(lines, poles, min_significance, False) if is_zoom_free else None


def _fixes_zoom(lines: Lines, frame: _Frame) -> bool:
    """Far vanishing points leave the focal length to noise, and to the guess at the principal point."""
    axes, zoom, from_noise = lines.refine_frame(frame.axes, frame.zoom, True, len(frame.significance))
    from_centre = min(
        np.linalg.norm(one[:2] * other[2] + other[:2] * one[2]) / max(2 * abs(one[2] * other[2]), FARTHEST)
        for one, other in itertools.combinations(axes[: len(frame.significance)], 2)
    )
    return (
        ZOOMS[0] < zoom < ZOOMS[1] and math.hypot(from_noise, from_centre * CENTRE_ERROR / zoom) < ZOOM_DOUBT
    )


def _axis_significance(lines: Lines, axes: Array, is_zoom_free: bool, least: float) -> list[float]:
    """Of each axis in turn, until one is an accident or would rather leave its right angles."""
    # Each axis is fitted alone, so that a later one cannot claim what an earlier one explains.
    fits, freed = (
        np.vstack([lines.fits(axis[None]) for axis in each]) for each in (axes, lines.refine(axes))
    )
    strengths = []
    # It takes two segments to fix the first axis, one for the second, and one more for a focal length.
    for rank, defining in enumerate((2, 1 + is_zoom_free, 0)):
        unexplained = fits[:rank].sum(axis=0) == 0
        rest = lines.where(unexplained)
        held, free = (rest.evidence(each[rank, unexplained], defining) for each in (fits, freed))
        strength = significance(-held, float(max(math.comb(len(rest), defining), 1)))
        if strength < least or free - held > RELEASE + RELEASE_SHARE * held:
            break
        strengths.append(strength)
    return strengths
