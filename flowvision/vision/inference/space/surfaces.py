"""Closed surfaces behind the edges that cast shadows, and their heights (Lowe 5.3)."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.grouping.faces import sides_of, successors, trace_faces
from flowvision.vision.grouping.junctions import NONE
from flowvision.vision.inference.space.sketch import Sketch

LEAST_SEEN = 0.75  # The share of an outline that curves must supply.
LEAST_CASTING = 0.1  # The share of it that must cast shadows, or the face is only a gap between things.
SOLID, SOLID_IF_OPEN = 0.5, 0.75
ARC_STEP = 0.15  # Radians between the corners that stand for an arc.
UNLEVEL = 2.0  # Pixels of shadow, beside a tenth of it, by which a surface must depart from level to slope.
MOST_STOREYS = 8
BEYOND = 2.0  # Pixels past a shadow's edge at which the surface that it falls on is sought.


@dataclass
class Surface:
    """`sides` have the surface on their left. Its height, as a length of shadow, is `height` at `centre`."""

    sides: Array
    outline: Array
    pairings: list[int] = field(default_factory=list)
    height: float = 0.0
    gradient: complex = 0j

    @property
    def centre(self) -> complex:
        return complex(self.outline.mean())

    @property
    def area(self) -> float:
        offsets = self.outline - self.centre
        return float((offsets * np.roll(offsets, -1).conj()).imag.sum() / 2)

    def is_solid(self, share: float) -> bool:
        """Whether it fills so much of its convex hull. The ground between things sprawls."""
        from scipy.spatial import ConvexHull

        return self.area > 1 and bool(
            self.area >= share * ConvexHull(self.outline.view(float).reshape(-1, 2)).volume
        )

    def height_at(self, places: Array) -> Array:
        return self.height + ((places - self.centre) * self.gradient.conjugate()).real


class Outlines:
    """Follows the curves that may be edges, always turning into the surface."""

    def __init__(self, sketch: Sketch, ends: Array, may_be_edge: Array) -> None:
        self.curves, self.sides = sketch.curves, sides_of(sketch.curves, ends)
        self.lengths = abs(self.sides["start"] - self.sides["start"][np.arange(len(self.sides)) ^ 1])
        self.following = successors(self.sides, may_be_edge[self.sides["element"]])
        self.preceding = np.full(len(self.sides), NONE)
        self.preceding[self.following[self.following != NONE]] = np.flatnonzero(self.following != NONE)
        # One curve may be part edge and part shadow. So if leaving the others out opens a face, they stay.
        self.faces: dict[int, Array] = {}
        for following in (successors(self.sides, np.ones(len(self.sides), bool)), self.following):
            boundary, offsets, _ = trace_faces(self.sides, following)
            self.faces |= {side: face for face in np.split(boundary, offsets[1:-1]) for side in face.tolist()}

    def side_of(self, pairing: Array) -> int:
        """The side of the caster, facing the light, that lies nearest to the shadow's ray."""
        first, end = np.searchsorted(self.sides["element"], [pairing["caster"], pairing["caster"] + 1])
        own = np.arange(first + (pairing["side"] < 0), end, 2)
        return int(own[abs(self.sides["middle"][own] - pairing["starts"].mean()).argmin()])

    def around(self, side: int, parallels: list[int]) -> Array | None:
        """The boundary of the surface on the left of a side, or None if too little of it is seen."""
        if side in self.faces:
            return self.faces[side]
        options = [self._run_through(side)]
        # Two parallel edges bound a long surface whose ends are not seen.
        others = np.flatnonzero(np.isin(self.sides["element"], parallels)).tolist()
        options += [
            np.array([side, other]) for other in others if abs(self._way(side) + self._way(other)) < 0.2
        ]
        for sides in options:
            gaps = abs(self.sides["place"][sides ^ 1] - np.roll(self.sides["place"][sides], -1)).sum()
            seen = self.lengths[sides].sum()
            if seen >= LEAST_SEEN * (seen + gaps) and Surface(sides, self.outline(sides)).is_solid(
                SOLID_IF_OPEN
            ):
                return sides
        return None

    def _way(self, side: int) -> complex:
        return complex(np.exp(1j * self.sides["angle"][side]))

    def _run_through(self, side: int) -> Array:
        run = [side]
        for onwards, add in (
            (self.following, run.append),
            (self.preceding, lambda each: run.insert(0, each)),
        ):
            step = side
            while (step := int(onwards[step])) != NONE and step not in run and step ^ 1 not in run:
                add(step)
        return np.array(run)

    def outline(self, sides: Array) -> Array:
        places: list[complex] = []
        for side in sides.tolist():
            curve, ends = self.curves[self.sides["element"][side]], self.sides[[side, side ^ 1]]
            first, last = -curve["curvature"] * ends["start"]
            turns = np.exp(1j * np.linspace(first, last, int(abs(last - first) / ARC_STEP) + 2)[:-1])
            places += list(
                curve["centre"] + (curve["ends"][0] - curve["centre"]) * turns
                if curve["curvature"]
                else ends["place"]
            )
        outline = np.array(places)
        return outline[outline != np.roll(outline, 1)]  # type: ignore[no-any-return]


def find_surfaces(outlines: Outlines, pairings: Array, parallels: dict[int, list[int]]) -> list[Surface]:
    surfaces: list[Surface] = []
    owners: dict[int, Surface] = {}
    for number, pairing in enumerate(pairings):
        side = outlines.side_of(pairing)
        if side not in owners:
            sides = outlines.around(side, parallels.get(pairing["caster"], []))
            if sides is None or any(each in owners for each in sides.tolist()):
                continue
            surfaces.append(Surface(sides, outlines.outline(sides)))
            owners |= dict.fromkeys(sides.tolist(), surfaces[-1])
        owners[side].pairings.append(number)

    def casts_enough(surface: Surface) -> bool:
        is_casting = np.isin(outlines.sides["element"][surface.sides], pairings["caster"][surface.pairings])
        return bool(np.average(is_casting, weights=outlines.lengths[surface.sides]) >= LEAST_CASTING)

    return [surface for surface in surfaces if casts_enough(surface) and surface.is_solid(SOLID)]


def raise_surfaces(surfaces: list[Surface], pairings: Array) -> Array:
    """Set the heights. A shadow measures from the surface that it falls on; returns each caster's height."""
    from skimage.measure import points_in_poly

    tips = pairings["starts"] + pairings["lengths"] * pairings["ray"][:, None]
    beyond = tips.mean(axis=1) + BEYOND * pairings["ray"]
    receivers = np.full(len(pairings), NONE)
    for number in np.argsort([-surface.area for surface in surfaces], kind="stable"):
        outline = surfaces[number].outline
        is_on = points_in_poly(np.c_[beyond.real, beyond.imag], np.c_[outline.real, outline.imag])
        is_on[surfaces[number].pairings] = False
        receivers[is_on] = number
    heights = pairings["lengths"].copy()
    for _ in range(MOST_STOREYS):
        for surface in surfaces:
            _fit_height(surface, pairings.take(surface.pairings), heights[surface.pairings])
        before = heights.copy()
        for number in np.flatnonzero(receivers != NONE):
            heights[number] = pairings["lengths"][number] + surfaces[receivers[number]].height_at(
                tips[number]
            )
        if (heights == before).all():
            break
    return heights


def _fit_height(surface: Surface, pairings: Array, heights: Array) -> None:
    """Level, at the height that most evidence agrees on, unless a slope explains what that does not."""
    weights = np.repeat(pairings["significance"] * pairings["sine"] ** 2, 2)
    places, heights = pairings["starts"].ravel(), heights.ravel()
    median = np.quantile(heights, 0.5, weights=weights, method="inverted_cdf")
    agrees = abs(heights - median) <= UNLEVEL + 0.1 * median
    surface.height, surface.gradient = float(np.average(heights[agrees], weights=weights[agrees])), 0j
    is_sloping = abs(np.diff(heights)[::2]) > UNLEVEL + 0.1 * median
    if is_sloping.any():
        offsets = places - places.mean()
        (dx, dy), *_ = np.linalg.lstsq(np.c_[offsets.real, offsets.imag], heights - heights.mean(), 0.05)
        if abs(heights.mean() + dx * offsets.real + dy * offsets.imag - heights).max() < UNLEVEL:
            to_centre = surface.centre - places.mean()
            surface.height = float(heights.mean() + dx * to_centre.real + dy * to_centre.imag)
            surface.gradient = complex(dx, dy)
