"""Perceptual organisation: every kind of group, and groups of those (Lowe 3 and 5.1)."""

from __future__ import annotations

import math
from typing import Annotated

import numpy as np

from flowvision.engine.boxes import Box, Tile
from flowvision.engine.node import node, param
from flowvision.engine.patterns.cells import Cells
from flowvision.engine.tables import Table, join_records
from flowvision.engine.values import Array
from flowvision.vision.curves.dots import Dots
from flowvision.vision.curves.segments import SEGMENT, Segments
from flowvision.vision.grouping.closure import bridged, find_closures
from flowvision.vision.grouping.convergence import SHORTEST, find_convergences
from flowvision.vision.grouping.elements import (
    END,
    GROUP,
    from_dots,
    from_segments,
    longest_first,
    virtual_lines,
)
from flowvision.vision.grouping.found import (
    COLLINEARITY,
    CONTRAST_PEAK,
    CURVILINEARITY,
    EQUAL_SPACING,
    ORIENTATION_PEAK,
    PARALLELISM,
    SIZE_PEAK,
    VIRTUAL_LINE,
    Found,
)
from flowvision.vision.grouping.junctions import NONE, find_junctions
from flowvision.vision.grouping.pairs import find_pairs
from flowvision.vision.grouping.series import find_series
from flowvision.vision.grouping.spacing import STRAY, find_dashes, find_ladders
from flowvision.vision.grouping.surround import SURROUND, Scene, scene_of
from flowvision.vision.grouping.table import Groups, tabulate
from flowvision.vision.grouping.texture import BINS, find_peaks

SPAN = 256  # Pixels. A larger group that lies across the border of a cell may come in parts.
BORDER = 3
SECOND_LOOK = math.log10(3)  # Similar elements are looked at again, for each of up to three properties.


@node(split=Cells(lambda reach: SPAN + SURROUND * reach))
def group(
    segments: Segments | None = None,
    dots: Table | None = None,
    *,
    reach: Annotated[int, param("The widest gap between ends, in pixels", ge=4, le=1000)] = 24,
    min_significance: Annotated[float, param("Drop what is likelier than this to be an accident")] = 1.3,
    min_junction_significance: Annotated[float, param("The same for L, Y, T and X")] = 0.5,
    tile: Tile,
) -> Groups:
    """Find the relations among segments and dots that are unlikely to be accidents (Lowe 3).

    `significance` is -log10 of the number of such groups that one element would be in by accident, if the
    similar elements around it lay at random. `dots` is any table with `x` and `y`. Virtual lines and closed
    outlines are grouped in turn, and so are the elements that a texture peak picks out.
    """
    if segments is None:
        segments = Segments(np.empty(0, SEGMENT))
    if isinstance(dots, Dots) and len(dots):
        # A dot shares its anchor with the segments of its own outline.
        dot = dots.take(np.searchsorted(dots.keys(), segments.keys()).clip(max=len(dots) - 1))
        segments = segments.where(
            (dot.keys() != segments.keys()) | (segments["length"] ** 2 > 20 * dot["area"])
        )
    scene, least = scene_of(from_segments(segments), tile.window, reach), min_significance
    elements = scene.elements

    pairs = find_pairs(scene, least, min_junction_significance)
    junctions, ends = find_junctions(scene)
    links, strengths = continuations(pairs)
    is_straight = (elements["curvature"][links // 2] == 0).all(axis=1)
    dashes = find_dashes(elements, links[is_straight], strengths[is_straight], least)
    closures, symmetries = find_closures(elements, bridged(ends, links), least)
    found = [pairs, junctions.where(junctions.rows["significance"] >= min_junction_significance)]
    found += [find_convergences(scene, least), find_ladders(scene, least), dashes, closures, symmetries]

    angles = np.where(elements["curvature"] == 0, np.angle(elements["outward"][:, 1]), np.nan)
    by_angle = _pick_out(elements, {ORIENTATION_PEAK: angles}, least, found)
    similar = _pick_out(elements, _sizes(elements, elements["length"]), least, found)

    # Each list of points is a family of its own.
    points = [_free_ends(elements, ends, tile.frame), _centres(closures), _middles(by_angle)]
    if dots is not None:
        spots, widths = from_dots(dots)
        points += [spots, _pick_out(spots, _sizes(spots, widths), least, found)]
    series = _series(points, tile.window, least)
    found += [series, *_regroup(scene, similar, _lines_through([dashes, series]), pairs, least)]
    return tabulate(found)


def continuations(pairs: Found) -> tuple[Array, Array]:
    """The pairs of ends that continue each other, most significant first, and their significances."""
    kinds = pairs.rows["relation"]
    pairs = pairs.where((kinds == COLLINEARITY) | (kinds == CURVILINEARITY))
    which, order = pairs.rows["ends"], np.argsort(-pairs.rows["significance"], kind="stable")
    ends = np.stack([2 * pairs.member(0) + which % 2, 2 * pairs.member(1) + which // 2], axis=1)
    return ends[order], pairs.rows["significance"][order]


def _sizes(elements: Array, sizes: Array) -> dict[int, Array]:
    return {SIZE_PEAK: sizes, CONTRAST_PEAK: elements["contrast"] * 256}


def _pick_out(elements: Array, properties: dict[int, Array], least: float, found: list[Found]) -> Array:
    """Add the texture peaks to `found`, and return copies of what they set apart, in families."""
    copies = []
    for relation, values in properties.items():
        peaks, classes = find_peaks(elements, values, relation, least)
        found.append(peaks)
        copies.append(elements.compress(classes != NONE))
        copies[-1]["family"] = relation * (BINS + 1) + classes[classes != NONE]
    return join_records(copies)


def _as_points(places: Array, kind: int) -> Array:
    return virtual_lines(places, places, kind)


def _centres(closures: Found) -> Array:
    points = _as_points(closures.rows["place"], GROUP)
    points["girth"] = np.add.reduceat(closures.elements["length"][closures.members], closures.rows["start"])
    return points


def _free_ends(elements: Array, ends: Array, frame: Box) -> Array:
    """Terminations that neither a junction nor the border of the image explains."""
    inner, x, y = frame.grow(-BORDER), ends["place"].real, ends["place"].imag
    is_inside = (inner.left <= x) & (x < inner.right) & (inner.top <= y) & (y < inner.bottom)
    is_alone = (ends["next"] == np.arange(len(ends))) & (ends["bar"] == NONE)
    free = np.flatnonzero(is_inside & is_alone & np.repeat(elements["length"] >= SHORTEST, 2))
    points = _as_points(ends["place"][free], END)
    points["outward"][:, 1] = elements["outward"][free // 2, free % 2]
    return points


def _middles(elements: Array) -> Array:
    """Only a short segment is taken for a point."""
    return elements.compress(elements["length"] < SHORTEST)


def _series(families: list[Array], window: Box, least: float) -> Found:
    points = join_records(families)
    is_picked_out = points["family"] > 0
    points["family"] = points["family"] * len(families) + np.repeat(
        np.arange(len(families)), list(map(len, families))
    )
    series = find_series(points, window, least)
    series.rows["significance"] -= SECOND_LOOK * is_picked_out[series.member(0)]
    # One dot may be in several families, and its rows with it.
    _, first, same = np.unique(points["middle"][series.members], return_index=True, return_inverse=True)
    series = series._replace(members=series.members[first[same]])
    return series.where(series.rows["significance"] >= least).without_repeats()


def _lines_through(rows: list[Found]) -> Array:
    """The virtual lines of straight rows, from one far end to the other."""
    tips = []
    for each in rows:
        kinds = each.rows["relation"]
        each = each.where((kinds == VIRTUAL_LINE) | (kinds == EQUAL_SPACING)).without_repeats(False)
        tips.append(np.stack([each.elements["middle"][each.member(end)] for end in (0, -1)]))
    return virtual_lines(*np.concatenate(tips, axis=1))


def _regroup(scene: Scene, similar: Array, lines: Array, pairs: Found, least: float) -> list[Found]:
    """Look again: at similar segments on their own, and at virtual lines among the real ones."""
    found = []
    if len(similar):
        again = find_pairs(scene_of(longest_first(similar), scene.window, scene.reach), least + SECOND_LOOK)
        again.rows["significance"] -= SECOND_LOOK
        keys, first = np.unique(_pair_keys(again), return_index=True)
        found.append(again._replace(rows=again.rows.take(first[~np.isin(keys, _pair_keys(pairs))])))
    if len(lines):
        # A virtual line seeks the real ones that are at least half as long.
        mixed = join_records(
            [lines, scene.elements.compress(scene.elements["length"] >= lines["length"].min() / 2)]
        )
        mixed = mixed.take(np.argsort(-mixed["length"] / (1 + (mixed["kind"] == GROUP)), kind="stable"))
        found.append(_apart(find_pairs(scene_of(mixed, scene.window, scene.reach), least, kind=GROUP)))
        virtual = scene_of(longest_first(lines), scene.window, max(scene.reach, SPAN // 4))
        found += [find_ladders(virtual, least), find_convergences(virtual, least)]
    return found


def _pair_keys(pairs: Found) -> Array:
    first, second = (pairs.elements["row"][pairs.member(index)].astype(np.int64) for index in (0, 1))
    return (first << 35) + (second << 6) + (pairs.rows["relation"] << 2) + pairs.rows["ends"]  # type: ignore[no-any-return]


def _apart(pairs: Found) -> Found:
    """A virtual line is no partner of the segments that it runs through, and its ends are arbitrary."""
    first, second = (pairs.elements.take(pairs.member(index)) for index in (0, 1))
    aside = ((first["middle"] - second["middle"]) * second["outward"][:, 1].conjugate()).imag
    kinds = pairs.rows["relation"]
    return pairs.where((kinds == COLLINEARITY) | ((kinds == PARALLELISM) & (abs(aside) > 2 * STRAY)))
