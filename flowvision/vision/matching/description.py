"""One view of a model: its sets of points, its corners and its symmetry, at given levels of the pyramid."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from flowvision.engine.tables import join_records
from flowvision.engine.values import Array
from flowvision.vision.matching import symmetry
from flowvision.vision.matching.features import SIGMA
from flowvision.vision.matching.landmarks import landmarks_of
from flowvision.vision.matching.outline import (
    Original,
    Outline,
    calibrated,
    inner_points,
    join_figures,
    measure_drift,
    render,
    spread_out,
    trace,
)
from flowvision.vision.matching.views import (
    BASES,
    COARSE,
    ENDS,
    EXACT,
    FINE,
    INNER,
    KEYED,
    MOST_POINTS,
    PARTNERS,
    SPARSE,
    TELLTALE,
    Warp,
)

VOTING_SIZE = (
    24  # Pixels across a model at the level where edge points are bases, give or take a factor of 1.4.
)
CHECKING_SIZE = 68
MOST_ENLARGEMENT = 2.5  # A template holds no detail that would repay polishing at a finer level.
FEWEST_POINTS, AMPLE_POINTS = 8, 48
LENS_SIGMA = 1.05  # At full size, a lens adds its blur to that of the edge finder.
PROBE_SIGMA = 1.3  # About the smoothing of a probe.
# A level shows a drawn part's detail unless the next finer one shows this many times as much outline.
LOST_DETAIL, MOST_REFINEMENTS = 1.35, 2
NEARLY, WHOLLY = 0.9, 0.996  # The shares of an outline that a symmetry must preserve.
PLAIN_INNER = 96  # Inner points that only measure the clutter.
NARROW_END = 6.0  # Pixels.
SLENDER = 0.1  # A model slides if less than this share of its edges faces along it.


class Description(NamedTuple):
    """`views` has one row, whose spans lie in `points` and `landmarks`."""

    views: Array
    points: Array
    landmarks: Array


class Describer:
    """Fills in one planned view. `pixel` is the model's pixels to one of its template."""

    def __init__(self, planned: Array, original: Original, pixel: float, origin: complex) -> None:
        self.planned, self.original, self.pixel = planned, original, pixel
        slanted = Warp(*planned["warp"][0].tolist())
        self.warp, self.origin = slanted.then(pixel), slanted(origin)
        self.scale, self.size = planned["scale"].item(), planned["size"].item()
        self._outlines: dict[tuple[int, float], Outline] = {}

    def _traced(self, level: int, sigma: float) -> Outline:
        if (level, sigma) not in self._outlines:
            self._outlines[level, sigma] = trace(
                render(self.original, self.warp, self.scale / 2**level), sigma
            )
        return self._outlines[level, sigma]

    def _coarse(self, level: int) -> Outline:
        return self._traced(level, SIGMA if level else LENS_SIGMA)

    def _perimeter(self, level: int) -> float:
        return float(_spacings(self._traced(level, PROBE_SIGMA).points).sum() * 2**level / self.scale)

    @property
    def finest_level(self) -> int:
        return max(math.ceil(math.log2(self.scale * self.pixel / MOST_ENLARGEMENT)), 0)

    def usual_level(self) -> int:
        level = max(round(math.log2(self.size * self.scale / VOTING_SIZE)), 0)
        while len(self._coarse(level).points) < AMPLE_POINTS and level > max(self.finest_level - 2, 0):
            level -= 1
        return level

    def _fine_level(self, level: int) -> int:
        fine_level = max(min(round(math.log2(self.size * self.scale / CHECKING_SIZE)), level - 1), 0)
        for _ in range(0 if self.planned["pictorial"][0] else MOST_REFINEMENTS):
            if fine_level > self.finest_level and self._perimeter(
                fine_level - 1
            ) > LOST_DETAIL * self._perimeter(fine_level):
                fine_level -= 1
        return fine_level

    def at(self, level: int) -> Description | None:
        """None if too little of the model shows."""
        views, fine_level = self.planned.copy(), self._fine_level(level)
        view, exact_level = views[0], min(self.finest_level, fine_level)
        coarse = self._coarse(level)
        fine, exact = (
            self._traced(each, PROBE_SIGMA) if level else coarse for each in (fine_level, exact_level)
        )
        if not view["pictorial"]:
            join_figures(fine)
        sets = {FINE: calibrated(fine, MOST_POINTS[FINE]), EXACT: calibrated(exact, MOST_POINTS[EXACT])}
        if min(len(coarse.points), len(sets[FINE])) < FEWEST_POINTS:
            return None
        sets[ENDS], view["slide"] = _ends(exact)
        sets[EXACT] = join_records([sets[EXACT][: MOST_POINTS[EXACT] - len(sets[ENDS])], sets[ENDS]])
        measure_drift(sets[EXACT], exact.picture)
        picture, half_band = fine.picture, math.log(view["most_scale"] / self.scale)
        sets[INNER] = inner_points(
            sets[FINE], picture, MOST_POINTS[INNER] if view["pictorial"] else PLAIN_INNER
        )
        sets[SPARSE] = spread_out(sets[FINE], np.ones(len(sets[FINE])), MOST_POINTS[SPARSE])
        sets[PARTNERS] = coarse.points[:: len(coarse.points) // MOST_POINTS[PARTNERS] + 1].copy()
        sets[COARSE] = spread_out(coarse.points, coarse.weights, MOST_POINTS[COARSE])
        landmarks, view["steadiness"], view["ampleness"] = landmarks_of(
            self.original, self.warp, picture, half_band
        )
        centre = _fill_in_symmetry(views, sets, coarse, fine, exact)

        ordered = [sets[each] for each in sorted(sets)]
        points, ends = join_records(ordered), np.cumsum([0, *map(len, ordered)])
        points["place"] -= centre
        landmarks["place"] -= centre
        view["level"], view["check_level"], view["fine_level"], view["exact_level"] = (
            level,
            fine_level + 1,
            fine_level,
            exact_level,
        )
        view["radius"], view["perimeter"] = (
            abs(points["place"]).max(),
            _spacings(fine.points).sum() / picture.zoom,
        )
        view["squareness"] = max(abs((sets[FINE]["normal"] ** order).mean()) for order in (2, 4))
        view["origin"], view["corners"] = self.origin - centre, (0, len(landmarks))
        view["spans"][:, 0], view["spans"][:, 1] = ends[:-1], ends[1:]
        return Description(views, points, landmarks)


def _spacings(points: Array) -> Array:
    """Edge points lie farther apart on a diagonal."""
    spacings: Array = 1 / np.maximum(abs(points["normal"].real), abs(points["normal"].imag))
    return spacings


def _about(points: Array, centre: complex) -> Array:
    moved = join_records([points])
    moved["place"] -= centre
    return moved


def _ends(exact: Outline) -> tuple[Array, complex]:
    """The few points that stop a slender model sliding, and the direction in which it would."""
    axes = exact.points["normal"] ** 2
    usual = complex(axes.mean())
    if (1 - abs(usual)) / 2 > SLENDER:
        return exact.points[:0], 0j
    along, points = 1j * (usual / abs(usual)) ** 0.5, []
    for outwards in (along, -along):
        end = exact.points[(exact.points["normal"] * outwards.conjugate()).real > 0.7]
        if len(end) and np.ptp((end["place"] * along.conjugate()).imag) * exact.picture.zoom < NARROW_END:
            # A probe sees so narrow an end square only in its very middle.
            end["place"], end["normal"] = end["place"].mean(), outwards
        points.append(end)
    ends = join_records(points)
    return calibrated(Outline(ends, exact.picture, np.ones(len(ends))), MOST_POINTS[ENDS]), along


def _telling(outline: Outline, centre: complex, order: int, pixel: float, most: int) -> Array:
    """The points that most of the turns of some order take off the outline."""
    sample = outline.points[:: len(outline.points) // MOST_POINTS[PARTNERS] + 1]
    misses = symmetry.asymmetry(_about(sample, centre), _about(outline.points, centre), order, pixel)
    is_telling = misses > misses.max() / 2
    return calibrated(Outline(sample[is_telling], outline.picture, misses[is_telling] ** 2), most)


def _fill_in_symmetry(
    views: Array, sets: dict[int, Array], coarse: Outline, fine: Outline, exact: Outline
) -> complex:
    """The three orders, and the sets of points that depend on them. Returns the model's centre."""
    view, spacings = views[0], _spacings(fine.points)
    coarse_pixel, pixel = 1 / coarse.picture.zoom, 1 / fine.picture.zoom
    centre = complex(fine.points["place"].astype(complex) @ spacings / spacings.sum())
    if (turns := symmetry.rough_order_of(_about(coarse.points, centre), coarse_pixel, NEARLY)) > 1:
        centre += symmetry.centre_of_turning(_about(fine.points, centre), turns, pixel)
        turns = symmetry.rough_order_of(_about(coarse.points, centre), coarse_pixel, NEARLY)
    fine_turns = symmetry.order_of(_about(fine.points, centre), pixel, NEARLY)
    order = symmetry.order_of(_about(exact.points, centre), pixel, WHOLLY) if fine_turns > 1 else 1
    view["turns"], view["fine_turns"], view["symmetry"] = turns, fine_turns, order
    sets[TELLTALE] = (
        _telling(fine, centre, turns, pixel, MOST_POINTS[TELLTALE]) if turns > fine_turns else fine.points[:0]
    )
    sets[KEYED] = (
        _telling(exact, centre, fine_turns, pixel, MOST_POINTS[KEYED])
        if fine_turns > order
        else fine.points[:0]
    )
    sector = coarse.points[symmetry.in_one_sector(_about(coarse.points, centre), turns, coarse_pixel)]
    bases = min(max(len(sector) // 2, AMPLE_POINTS // turns, 4), MOST_POINTS[BASES])
    sets[BASES] = spread_out(sector, np.ones(len(sector)), bases)
    return centre
