"""Mending a junction graph that was read from pixels, so that it is a plane graph of whole lines."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.inference.drawings.drawing import components, proper_crossings
from flowvision.vision.inference.drawings.slack import Slack

Links = set[tuple[int, int]]  # Pairs of indices into the points, the lower first.
LONGEST_BREAK = 6  # In gaps.


def links_along(paths: Iterable[list[int]]) -> Links:
    return {
        (min(pair), max(pair)) for path in paths for pair in itertools.pairwise(path) if pair[0] != pair[1]
    }


def _neighbours(links: Links) -> dict[int, set[int]]:
    neighbours: dict[int, set[int]] = defaultdict(set)
    for one, other in links:
        neighbours[one].add(other)
        neighbours[other].add(one)
    return neighbours


def bridge(points: Array, links: Links, slack: Slack) -> Links:
    """Close the break in a faint line, whose two halves point at each other from their junctions."""
    from scipy.spatial import KDTree

    neighbours, links = _neighbours(links), set(links)
    loose = [(min(near), tip) for tip, near in sorted(neighbours.items()) if len(near) == 1]
    tree = KDTree(points[[tip for _, tip in loose]].view(float).reshape(-1, 2))
    for one, other in sorted(tree.query_pairs(LONGEST_BREAK * slack.gap)):
        (root, tip), (far_root, far_tip) = loose[one], loose[other]
        halves, chord = links_along([[root, tip], [far_root, far_tip]]), points[far_root] - points[root]
        if root in (far_root, far_tip) or not halves <= links:
            continue
        tips = (points[[tip, far_tip]] - points[root]) / np.sign(chord)
        is_short = abs(tips[1] - tips[0]) < min(LONGEST_BREAK * slack.gap, abs(chord) / 2)
        if is_short and abs(tips.imag).max() < slack.stray and 0 < tips.real.mean() < abs(chord):
            links -= halves
            links |= links_along([[root, far_root]])
    return links


def prolong(points: Array, links: Links, is_cut: Array, slack: Slack) -> Links:
    """Lead each loose end to the junction that it points at, if it has come more than half way.

    The sides of a thin face merge long before they meet, and a faint line fades beside a strong one.
    """
    neighbours, links = _neighbours(links), set(links)
    junctions = np.array([point for point, near in sorted(neighbours.items()) if len(near) > 1], int)
    for tip, (root, *others) in sorted(neighbours.items()):
        if others or is_cut[tip] or not len(junctions):
            continue
        size = abs(chord := points[tip] - points[root])
        seen = (points[junctions] - points[tip]) / np.sign(chord)
        is_ahead = (seen.real > -min(slack.spur, size / 2)) & (seen.real < size)
        misses = np.where(is_ahead, abs(seen.imag) / (1 + abs(seen.real) / size), np.inf)
        goal = int(junctions[np.argmin(np.where(misses < slack.twin, abs(seen), np.inf))])
        if misses.min() < slack.twin:
            links = links - links_along([[root, tip]]) | links_along([[root, goal]])
    return links


def uncross(points: Array, links: Links) -> tuple[Array, Links]:
    """Put a junction wherever two lines still cross."""
    listed = np.array(sorted(links), int).reshape(-1, 2)
    found, stops = proper_crossings(points[listed]), listed.tolist()
    for number, (one, other, _) in enumerate(found, len(points)):
        stops[one].append(number)
        stops[other].append(number)
    points = np.append(points, [place for _, _, place in found])
    ordered = (np.array(each)[np.argsort(abs(points[each] - points[each[0]]))].tolist() for each in stops)
    return points, links_along(ordered)


def tidy(points: Array, links: Links, is_cut: Array, slack: Slack) -> Links:
    """Without short spurs, junctions in the middle of a straight line, and parts that enclose nothing."""
    neighbours = _neighbours(links)
    pending = sorted(neighbours)
    while pending:
        point = pending.pop()
        near = sorted(neighbours[point])
        arms = points[near] - points[point]
        is_spur = len(near) == 1 and abs(arms[0]) < slack.spur and not is_cut[point]
        is_straight = len(near) == 2 and near[0] not in neighbours[near[1]] and _is_straight(arms, slack)
        if is_spur or is_straight:
            neighbours[point] = set()
            for each in near:
                neighbours[each] = (neighbours[each] | set(near)) - {each, point}
            pending += near
    links = {(one, other) for one, near in neighbours.items() for other in near if one < other}
    parts = components(len(points), links)
    has_loop = np.bincount([parts[one] for one, _ in links], minlength=len(points)) >= np.bincount(
        parts, minlength=len(points)
    )
    return {link for link in links if has_loop[parts[link[0]]]}


def _is_straight(arms: Array, slack: Slack) -> bool:
    one, other = arms
    turn = one * other.conjugate()
    return bool(turn.real < 0 and abs(turn.imag) <= slack.straightness * abs(one - other))
