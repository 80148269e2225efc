"""Geometric hashing (Deguchi 8.3.4): each basis in the scene votes for bases of the models."""

from __future__ import annotations

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.patterns import Local
from flowvision.engine.tables import ANCHOR, SPAN, Table, records
from flowvision.engine.values import Array, read_only
from flowvision.vision.matching.hashing import entries_under, winner
from flowvision.vision.maths.invariants import PlaneMap, compose, invert, local_stretch
from flowvision.vision.maths.jit import inlined, kernel
from flowvision.vision.maths.solver import length
from flowvision.vision.points.bases import (
    bin_along,
    bin_code,
    frame_of,
    list_bases,
    model_frame,
    place_voters,
    room_for_bases,
)
from flowvision.vision.points.index import HashTable, Library, PointIndex, Shard
from flowvision.vision.points.limits import Limits, allows
from flowvision.vision.points.neighbours import NOBODY, levels_by_weight, neighbourhoods
from flowvision.vision.points.scene import Layout, PointScene
from flowvision.vision.points.verify import (
    Matching,
    check_quickly,
    grow_matches,
    match_significance,
    room_for_matching,
)

# `skew` is how far the map is from a similarity. The items are a `CLAIM` for each of the view's points.
CANDIDATE = np.dtype(
    [
        *ANCHOR,
        *SPAN,
        *((name, "i8") for name in ("view", "matched", "in_view")),
        *((name, "f8") for name in ("significance", "skew", "depth")),
        *((name, "c16") for name in ("along_x", "along_y", "shift", "tilt")),
    ]
)
# `point` counts through the library. `earlier` leads to the previous claim on the same scene point.
# `weight` is the number of attempts that the claim's match counts for.
CLAIM = np.dtype([("partner", "i4"), ("point", "i4"), ("earlier", "i4"), ("weight", "i4")])

# By the size of the basis: the neighbours that give a point some thousands of keys.
SCENE_NEIGHBOURS = {1: 80, 2: 32, 3: 22, 4: 17}
FEWEST_NEIGHBOURS = 6
MOST_KEYS = 10**8
# Steps of verification. They are shared out by the size of a view, so that no share depends on a shard.
STEPS_IN_LIBRARY, FEWEST_STEPS_PER_VIEW = 10**9, 10**7
PROPOSAL_STEPS = 10
CLAIM_STEPS = 20  # Charging for each stored claim bounds memory too.
MOST_ATTEMPTS = 3  # At a match that falls short; a start from another basis may do better.
DISTRICT = 256  # The bases of a view that compete with each other.
SCENE_SLACK = 0.1
FINAL_SLACK = 0.02
LEAST_SCORE = 0.3

Effort = Annotated[float, param("A factor on the bounds of the work for one scene", gt=0, le=1000)]


class Neighbourhoods(Table):
    """A row for each point of a scene, and again for its heavier ones. `wanted` neighbours were asked for.

    Points have no pixel to belong to, so all rows of a point search are anchored at (0, 0).
    """

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        return {"neighbours": (self["around"][:, 1:] != NOBODY).sum(axis=1)}


class PointCandidates(Table):
    """Poses that the points confirm, some of which may explain the same points."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        return {name: self[name] for name in ("view", "matched", "in_view", "significance")}


class PointVotes(NamedTuple):
    candidates: PointCandidates
    exhausted: Table


class _Settings(NamedTuple):
    limits: Limits
    bin_size: float
    window: float
    tolerance: float


@node(store=False)
def point_neighbourhoods(
    scene: PointScene,
    index: PointIndex,
    *,
    neighbours: Annotated[
        int | None,
        param("The points around each in which a model's are sought", ge=FEWEST_NEIGHBOURS, le=200),
    ] = None,
    effort: Effort = 1.0,
) -> Neighbourhoods:
    """List the nearest points of each point; fewer of them, if a scene would otherwise have too many keys."""
    size, levels = index.limits.basis_size, levels_by_weight(scene.points, scene.rows)
    count = wanted = min(neighbours or SCENE_NEIGHBOURS[size], max(len(scene.rows) - 1, 1))
    points, most_keys = sum(map(len, levels)), effort * MOST_KEYS / (1 + index.widest_slack) ** 2
    while count > FEWEST_NEIGHBOURS and points * math.comb(count, size + 1) > most_keys:
        count -= 1
    rows = np.zeros(points, [*ANCHOR, ("wanted", "i4"), ("around", "i4", count + 1)])
    rows["wanted"], rows["around"] = wanted, neighbourhoods(scene.layout.places, levels, count)
    return Neighbourhoods(rows)


@node(split=Local(shards="index"))
def vote_points(
    neighbourhoods: Neighbourhoods,
    scene: PointScene,
    index: PointIndex,
    *,
    tolerance: Annotated[
        float, param("The largest error of a point, as a share of its model's spacing", gt=0, le=1)
    ] = 0.35,
    effort: Effort = 1.0,
) -> PointVotes:
    """Find poses of point patterns by geometric hashing (Deguchi 8.3), and verify them.

    Each pair of points around a basis looks up the model bases that have such a pair, and votes for them.
    Each model's winner gives a pose, from which the match is grown. `exhausted` has the views that used up
    their share of the work.
    """
    shard: Shard = index  # type: ignore[assignment]
    index, pairs = shard.whole, shard.whole.views["pairs"]
    budgets = effort * np.maximum(STEPS_IN_LIBRARY / pairs.sum() * pairs, FEWEST_STEPS_PER_VIEW)
    settings = _Settings(index.limits, index.bin_size, index.window, tolerance)
    arounds, parts = read_only(np.ascontiguousarray(neighbourhoods["around"])), []
    for table in shard.tables:
        rows, claims = _vote(scene.layout, arounds, index.library, table, settings, budgets)
        parts.append(PointCandidates(rows, records(partner=claims["partner"])))
    found = PointCandidates.concatenate(parts)
    found = found.take(np.argsort(found["view"], kind="stable"))
    return PointVotes(found, Table(unplaced(view=np.flatnonzero(budgets < 0))))


def unplaced(**columns: Array) -> Array:
    """The rows of a table whose things belong to no pixel."""
    origin = np.zeros(len(next(iter(columns.values()))), np.int32)
    return records(ax=origin, ay=origin, **columns)


@kernel
def _vote(
    scene: Layout, arounds: Array, library: Library, table: HashTable, settings: _Settings, budgets: Array
) -> tuple[Array, Array]:
    """The candidates and their claims. Each view's work is taken off its budget."""
    size, neighbours, places = settings.limits.basis_size, arounds.shape[1] - 1, scene.places
    listed, voters = room_for_bases(neighbours, size), np.empty(neighbours, np.complex128)
    codes, keys = np.empty(neighbours, np.uint32), np.empty(neighbours * (neighbours + 1) // 2, np.uint32)
    ballots, voted = np.zeros(len(table.bases), np.uint16), np.empty(len(table.bases), np.uint32)
    slack, largest = table.slack + SCENE_SLACK, 0
    for view in library.views:
        largest = max(largest, view.count)
    space, latest_claims = room_for_matching(largest, len(places)), np.full(len(places), NOBODY, np.int32)
    found, claims, count, claim_count = np.zeros(16, CANDIDATE), np.empty(0, CLAIM), 0, 0
    for around in arounds:
        for basis in listed[: list_bases(places, around, size, slack, listed)]:
            frame = frame_of(places, basis, size, 1 + 0j)
            voter_count = place_voters(places, around, basis, size, invert(frame), slack, voters)
            key_count = _keys_in_use(voters[:voter_count], settings.bin_size, table.offsets, codes, keys)
            if not key_count:
                continue
            for box in voted[
                : _cast(keys[:key_count], frame, library, table, settings, budgets, ballots, voted)
            ]:
                if not ballots[box]:
                    continue
                number = table.bases[box]["view"]
                view, member = library.views[number], number - table.first_view
                first = box - (box - table.first_bases[member]) % DISTRICT
                end = min(first + DISTRICT, table.first_bases[member + 1])
                chosen = table.bases[first + winner(ballots, first, end)[1]]
                ballots[first:end] = 0
                if _is_settled(basis, chosen.points, size, view.first, latest_claims, claims):
                    continue
                attempts, steps = _verify(scene, basis, frame, chosen, library, settings, space, found[count])
                budgets[number] -= steps
                if not attempts:
                    continue
                if claim_count + view.count > len(claims):
                    claims = np.concatenate((claims, np.empty(len(claims) + view.count, CLAIM)))
                budgets[number] -= CLAIM_STEPS * view.count
                found[count].start, found[count].count = claim_count, view.count
                for point in range(view.count):
                    claim, partner = claims[claim_count], space.partners[point]
                    claim.partner, claim.point, claim.weight = partner, view.first + point, attempts
                    if partner != NOBODY:
                        claim.earlier, latest_claims[partner] = latest_claims[partner], claim_count
                    claim_count += 1
                count += attempts == MOST_ATTEMPTS
                if count == len(found):
                    found = np.concatenate((found, np.zeros(count, CANDIDATE)))
    return found[:count], claims[:claim_count]


@inlined
def _bucket(offsets: Array, key: int) -> tuple[np.uint64, np.uint64]:
    slot = np.int64(key) & (len(offsets) - 2)
    return entries_under(offsets, slot, slot)  # type: ignore[arg-type]


@kernel
def _keys_in_use(voters: Array, bin_size: float, offsets: Array, codes: Array, keys: Array) -> int:
    """Fill `keys` with those of the voters, in pairs and alone, whose bucket is not empty, and count them.

    Without a branch, the processor waits for many buckets at once.
    """
    count = 0
    for one in range(len(voters)):
        codes[one] = bin_code(bin_along(voters[one].real, bin_size), bin_along(voters[one].imag, bin_size))
        for other in range(one + 1):
            keys[count] = key = np.uint32(codes[one] + codes[other])
            first, end = _bucket(offsets, key)  # type: ignore[arg-type]
            count += bool(end > first)
    return count


@kernel
def _proposal(frame: PlaneMap, model: Array, basis: Array, limits: Limits) -> PlaneMap:
    """The map that puts a model's basis on the scene's."""
    return compose(frame, invert(model_frame(model, basis, limits)))


@kernel
def _cast(
    keys: Array,
    frame: PlaneMap,
    library: Library,
    table: HashTable,
    settings: _Settings,
    budgets: Array,
    ballots: Array,
    voted: Array,
) -> int:
    """Vote for the bases whose pose is allowed. Fill `voted` with those that got any vote, and count them."""
    count, limits, entries = 0, settings.limits, table.entries
    # In perspective, scale and angle at a basis differ from those of the whole.
    slack = 2 * settings.window + (0.0, 0.0, 0.0, 0.1, 0.5)[limits.basis_size]
    for key in keys:
        first, end = _bucket(table.offsets, key)
        for entry in range(first, end):
            if entries[entry].key != key:
                continue
            box = entries[entry].basis
            basis = table.bases[box]
            if budgets[basis["view"]] < 0:
                continue
            budgets[basis["view"]] -= 1 if ballots[box] else PROPOSAL_STEPS
            if not ballots[box]:
                model = library.places[library.views[basis["view"]].first :]
                if not allows(
                    limits, _proposal(frame, model, basis.points, limits), model[basis.points[0]], slack
                ):
                    continue
                voted[count], count = box, count + 1
            ballots[box] = min(ballots[box] + 1, 0xFFFF)
    return count


@kernel
def _is_settled(
    basis: Array, points: Array, size: int, first: int, latest_claims: Array, claims: Array
) -> bool:
    """Whether a scene's basis and these points of a view were paired in one success or enough failures."""
    claim, attempts = latest_claims[basis[0]], 0
    while claim != NOBODY and attempts < MOST_ATTEMPTS:
        agrees = claims[claim].point == first + points[0]
        for member in range(1, size):
            agrees = agrees and claims[claim + points[member] - points[0]].partner == basis[member]
        claim, attempts = claims[claim].earlier, attempts + agrees * claims[claim].weight
    return attempts >= MOST_ATTEMPTS


@kernel
def _verify(
    scene: Layout,
    basis: Array,
    frame: PlaneMap,
    chosen: Any,
    library: Library,
    settings: _Settings,
    space: Matching,
    row: Any,
) -> tuple[int, int]:
    """How many attempts the match in `space` counts for, and the work done. A success also fills `row`."""
    limits, view = settings.limits, library.views[chosen["view"]]
    model, size = library.places[view.first : view.first + view.count], limits.basis_size
    start, around = _proposal(frame, model, chosen.points, limits), library.arounds[chosen.around]
    is_likely, noise, work = check_quickly(scene, model, around, chosen.points, size, start, settings.window)
    if not is_likely:
        return 0, work
    space.partners[: view.count] = NOBODY
    for member in range(size):
        space.partners[chosen.points[member]] = basis[member]
    fit, matched, in_view, steps = grow_matches(
        scene, model, view.spacing, start, noise, settings.tolerance, limits, space
    )
    if matched <= size:
        return 0, work + steps
    if matched < LEAST_SCORE * in_view or not allows(limits, fit.mapping, fit.middle, FINAL_SLACK):
        return 1, work + steps
    row["view"], row.matched, row.in_view = chosen["view"], matched, in_view
    row.along_x, row.along_y, row.shift, row.tilt, row.depth = fit.mapping
    turn, skew = local_stretch(fit.mapping, fit.middle)
    row.skew = length(skew) / length(turn)
    row.significance = match_significance(scene, view, len(library.views), matched, in_view, limits, space)
    return MOST_ATTEMPTS if row.significance >= 0 else 1, work + steps
