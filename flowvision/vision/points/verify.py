"""Testing a pose that a basis proposes against the rest of the points (Deguchi 8.3.4, step 7)."""

import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.invariants import PlaneMap, depth_at, map_point
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.significance import log_chance_of_hits, significance
from flowvision.vision.maths.solver import dot, length
from flowvision.vision.points.bases import is_in_basis
from flowvision.vision.points.fit import PARAMETERS, Fit, fit_equations, fit_matches, leverage, scale_at
from flowvision.vision.points.limits import Limits
from flowvision.vision.points.neighbours import NOBODY
from flowvision.vision.points.scene import Layout, is_in_field, nearest_point

SEEN_SHARE = 0.6  # Of a model's points, as the quick check assumes.
NOISE_IN_WINDOWS = 0.3
PRECISE = 100.0  # The factor between the two variances that the quick check allows for.
LEAST_ODDS = 1.1
VOTERS = 2
GATE_IN_SIGMAS = 4.0
NARROWEST_GATE = 0.02  # In spacings. Real errors have long tails, and so near a point is rarely another.
FIRST_LEVERAGE = 6.0
MOST_ROUNDS = 24
HOPELESS_SHARE = 0.25
FAIR_TRIAL, LEAST_LEAD = 8, 1.2
MEDIAN_SQUARED_MISS = 2 * math.log(2)  # Of unit noise on two axes.
# Rounding makes a match no surer than its grain allows; but in a full lattice, it is the pattern itself.
LEAST_CHANCE, MOST_CHANCE_FROM_GRAIN = 1e-12, 0.1
# Where the earlier points of a basis lie, a third or fourth can follow only on one side and in a sector.
ALLOWED_SHARES = (1.0, 1.0, 0.25, 0.1)
FIT_STEPS = 10  # The work of fitting a point, in steps of a search.


class Matching(NamedTuple):
    """Working space. A model's point has a partner in the scene, at a squared distance of its miss."""

    partners: Array
    misses: Array
    owners: Array
    sorted_values: Array
    equations: Array
    gradient: Array


@kernel
def room_for_matching(model_points: int, scene_points: int) -> Matching:
    partners, owners = np.empty(model_points, np.int32), np.full(scene_points, NOBODY, np.int32)
    gradient = np.empty(PARAMETERS, np.complex128)
    return Matching(
        partners, np.empty(model_points), owners, np.empty(model_points), fit_equations(), gradient
    )


@inlined
def _density_at(scene: Layout, point: int) -> float:
    return float(min(scene.densities[point], scene.ranked_densities[point]))


@kernel
def check_quickly(
    scene: Layout, model: Array, around: Array, basis: Array, size: int, mapping: PlaneMap, window: float
) -> tuple[bool, float, int]:
    """Whether the points around a basis fit better than chance, the noise assumed, and the work done.

    The two that fit best do not count: they may be the voters, which fit in any case.
    """
    origin, arm = map_point(mapping, model[basis[0]]), 0.0
    for member in range(1, max(size, 2)):
        arm = max(arm, length(map_point(mapping, model[basis[member] if size > 1 else around[1]]) - origin))
    noise = NOISE_IN_WINDOWS * window * arm
    spare = min(len(model), len(scene.places)) - size
    if spare <= VOTERS:
        return True, noise, 0
    odds, best, second, work = 1.0, 1.0, 1.0, 0
    for point in around[1:]:
        if point == NOBODY or is_in_basis(point, basis, size) or depth_at(mapping, model[point]) <= 0:
            continue
        place = map_point(mapping, model[point])
        variance = noise**2 * (1 + dot(place - origin, place - origin) / arm**2) ** (1 + (size == 4))
        partner, miss, steps = nearest_point(scene, place, 3 * math.sqrt(variance))
        work += steps
        gain = 1 - SEEN_SHARE
        if partner != NOBODY:
            # In a small pattern, the voters alone can be significant.
            if spare <= 2 * VOTERS and miss * PRECISE < variance:
                return True, noise, work
            # The points may be as noisy as the bins allow, or far more precise.
            falls = math.exp(-miss / (2 * variance)), PRECISE * math.exp(-PRECISE * miss / (2 * variance))
            likelihood = (0.75 * falls[0] + 0.25 * falls[1]) / (2 * math.pi * variance)
            gain += SEEN_SHARE * likelihood / _density_at(scene, partner)
        elif not is_in_field(scene.field, place, 0.0):
            continue
        odds, best, second = odds * gain, max(best, gain), max(second, min(best, gain))
    return odds >= LEAST_ODDS * best * second, noise, work


@kernel
def grow_matches(
    scene: Layout,
    model: Array,
    spacing: float,
    start: PlaneMap,
    noise: float,
    tolerance: float,
    limits: Limits,
    space: Matching,
) -> tuple[Fit, int, int, int]:
    """Fit and match by turns, outwards from the partners in `space`, as far as the fit can predict.

    Gives the fit, the number of points matched (0 if it fails) and of those in view, and the work done.
    """
    partners, misses, owners = space.partners[: len(model)], space.misses, space.owners
    mapping, most_leverage, matched, work = start, FIRST_LEVERAGE, limits.basis_size, 0
    for rounds_done in range(MOST_ROUNDS):
        fit = fit_matches(mapping, model, scene.places, partners, limits, space.equations)
        mapping, spare = fit.mapping, matched - limits.freedoms / 2
        if spare >= 2:
            # Few residuals say little about the noise, so it is then taken to be larger.
            typical = _median_miss(scene.places, model, partners, mapping, space.sorted_values)
            noise = math.sqrt(typical / MEDIAN_SQUARED_MISS * matched / spare) * (1 + 2 / spare)
        unit = spacing * scale_at(mapping, fit.middle)
        gate = min(max(GATE_IN_SIGMAS * noise, NARROWEST_GATE * unit), tolerance * unit)
        matched_before, matched, in_view, waiting, changed = matched, 0, 0, 0, False
        for point in range(len(model)):
            former, partners[point] = partners[point], NOBODY
            place = map_point(mapping, model[point])
            if depth_at(mapping, model[point]) > 0 and is_in_field(scene.field, place, unit):
                doubt = 0.0
                if former == NOBODY:
                    doubt = leverage(fit, place, space.equations, limits.freedoms, space.gradient)
                if not doubt <= most_leverage:
                    waiting += 1
                    continue
                partner, misses[point], steps = nearest_point(scene, place, gate * math.sqrt(1 + doubt))
                work += steps
                in_view += partner != NOBODY or is_in_field(scene.field, place, 0.0)
                if partner != NOBODY and owners[partner] == NOBODY:
                    partners[point], owners[partner], matched = partner, point, matched + 1
                elif partner != NOBODY and misses[point] < misses[owners[partner]]:
                    partners[owners[partner]] = NOBODY
                    partners[point], owners[partner] = partner, point
                    continue
            changed |= partners[point] != former
        density = 0.0
        for partner in partners:
            if partner != NOBODY:
                owners[partner] = NOBODY
                density += _density_at(scene, partner) / matched
        work += len(model) + FIT_STEPS * (matched + 10)
        if matched < limits.basis_size + (not waiting) or matched < HOPELESS_SHARE * in_view:
            break
        # The basis and two voters match in any case. The rest must come to do better than chance.
        tries, hits = in_view - limits.basis_size - VOTERS, matched - limits.basis_size - VOTERS
        if (
            rounds_done
            and tries >= FAIR_TRIAL
            and hits < -tries * math.expm1(-LEAST_LEAD * density * math.pi * gate**2)
        ):
            break
        if not changed and not waiting:
            return fit, matched, in_view, work
        if matched <= matched_before:
            most_leverage *= 8
    else:
        return fit, matched, in_view + waiting, work
    return fit, 0, 0, work


@kernel
def _median_miss(scene: Array, model: Array, partners: Array, mapping: PlaneMap, squares: Array) -> float:
    count = 0
    for point in range(len(model)):
        if partners[point] != NOBODY:
            miss = scene[partners[point]] - map_point(mapping, model[point])
            squares[count], count = dot(miss, miss), count + 1
    _sort(squares[:count])
    return float(squares[count // 2])


@kernel
def _sort(values: Array) -> None:
    """Shell's method: Numba's own sort allocates, and takes seconds to compile."""
    gap = len(values)
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for end in range(gap, len(values)):
            value, place = values[end], end
            while place >= gap and values[place - gap] > value:
                values[place] = values[place - gap]
                place -= gap
            values[place] = value


@kernel
def _log_chance(
    densities: Array, grain: float, points: int, matched: int, in_view: int, size: int, space: Matching
) -> float:
    """The least chance of so many matches so close, over the choices of how close."""
    chances, count = space.sorted_values, 0
    for point in range(points):
        partner = space.partners[point]
        if partner != NOBODY:
            # Fitting has shrunk the misses.
            area = math.pi * space.misses[point] * matched / (matched - size)
            from_grain = min(densities[partner] * grain**2, MOST_CHANCE_FROM_GRAIN)
            chances[count] = max(-math.expm1(-densities[partner] * area), from_grain, LEAST_CHANCE)
            count += 1
    _sort(chances[:count])
    least = 0.0
    for hits in range(size + 1, count + 1):
        least = min(least, log_chance_of_hits(float(hits - size), float(in_view - size), chances[hits - 1]))
    return least


@kernel
def match_significance(
    scene: Layout, view: Any, views: int, matched: int, in_view: int, limits: Limits, space: Matching
) -> float:
    """Minus the log of the matches as good as that in `space` to be expected among random points.

    A point's chance is that of some scene point lying as near. A basis fits whatever the scene, so it
    earns nothing; and every basis of every view, put on any points that the limits allow, is a trial.
    """
    size, density, worst, has_ranks = limits.basis_size, 0.0, scene.grain**2 / 4, False
    for point in range(view.count):
        partner = space.partners[point]
        if partner != NOBODY:
            density, worst = density + scene.densities[partner] / matched, max(worst, space.misses[point])
            has_ranks |= scene.ranked_densities[partner] != scene.densities[partner]
    log_chance = _log_chance(scene.densities, scene.grain, view.count, matched, in_view, size, space)
    if has_ranks:
        ranked = _log_chance(scene.ranked_densities, scene.grain, view.count, matched, in_view, size, space)
        log_chance = min(log_chance, ranked) + math.log10(2)
    baseline = math.sqrt(2) * view.radius
    far, near = baseline * limits.most_scale + math.sqrt(worst), baseline * limits.least_scale
    if size == 2:
        reachable = (limits.half_span + math.sqrt(worst) / far) * (
            far**2 - max(near - math.sqrt(worst), 0) ** 2
        )
    else:
        reachable = math.pi * far**2
    trials = float(views * view.count * len(scene.places) * (in_view - size))
    for member in range(1, size):
        placings = ALLOWED_SHARES[member] * min(density * reachable, len(scene.places) - member)
        trials *= (in_view - member) / (member + 1) * placings
    return significance(log_chance, max(trials, views))
