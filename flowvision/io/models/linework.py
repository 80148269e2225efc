"""Loose pieces of outline as closed boundaries and open curves. Lengths are in template pixels.

The pieces are cut where they meet, and the faces that they enclose are filled by how many lines lie between
each and the outside. For closed loops that is the even-odd rule; unlike it, this is not upset by a line that
is drawn twice, overshoots a corner or divides a face.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree
from shapely.ops import substring

from flowvision.engine.values import Array
from flowvision.io.models.curves import Allowance, segments_of
from flowvision.vision.maths.places import as_complex, as_pairs

WIDEST_GAP = 1.0
SHORTEST_OPEN_CURVE = 3.0
SLIVER_WIDTH = 0.1  # Two copies of a curve, flattened differently, enclose faces thinner than this.
GRID = 2.0**-10
SIMPLIFICATION = 0.004
MOST_SEGMENTS = 300_000
MOST_MEETINGS = 400_000


def resolve_lines(lines: list[Array], drawn_already: list[Array]) -> tuple[Array, Array]:
    """The edges of the filled faces, and the open curves. Lines along `drawn_already` are left out."""
    pieces = _geometries(lines)
    if drawn_already:
        pieces = _apart_from(pieces, _geometries(drawn_already))
    _check_effort(pieces)
    pieces = _noded(pieces)
    if bridges := _bridges(pieces):
        pieces = _noded(np.concatenate([pieces, bridges]))
    faces, cuts, dangles, _ = map(shapely.get_parts, shapely.polygonize_full(pieces))
    boundary, dividers = _boundary(faces)
    loose = np.concatenate([cuts, dangles, shapely.linestrings(as_pairs(dividers))])
    curves = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(loose))) if len(loose) else loose
    return boundary, _segments(curves[shapely.length(curves) >= SHORTEST_OPEN_CURVE])[0]


def _geometries(lines: list[Array]) -> Any:
    owners = np.repeat(np.arange(len(lines)), [len(line) for line in lines])
    return shapely.simplify(
        shapely.linestrings(as_pairs(np.concatenate(lines)), indices=owners),
        SIMPLIFICATION,
        preserve_topology=False,
    )


def _segments(geometries: Any) -> tuple[Array, Array]:
    """Rows of start and end, and the geometry that each belongs to."""
    xy, owners = shapely.get_coordinates(geometries, return_index=True)
    is_step = owners[:-1] == owners[1:]
    return segments_of([as_complex(xy)])[is_step], owners[:-1][is_step]


def _apart_from(pieces: Any, others: Any) -> Any:
    """Some programs write a shape twice: once filled, and once stroked."""
    segments, owners = _segments(pieces)
    tree = shapely.STRtree(shapely.linestrings(as_pairs(_segments(others)[0])))
    middles = shapely.points(as_pairs(segments.mean(axis=1)))
    near, _ = tree.query_nearest(middles, SLIVER_WIDTH, all_matches=False)
    return pieces[np.unique(np.delete(owners, near))]


def _check_effort(pieces: Any) -> None:
    """The cuts can number the square of the segments."""
    ends, _ = _segments(pieces)
    Allowance("lines", MOST_SEGMENTS).spend(len(ends))
    segments = shapely.linestrings(as_pairs(ends))
    # Each meets itself and its two neighbours.
    tree, meetings = shapely.STRtree(segments), Allowance("crossing lines", MOST_MEETINGS + 3 * len(ends))
    for first in range(0, len(segments), 64):
        meetings.spend(tree.query(segments[first : first + 64]).shape[1])


def _noded(pieces: Any) -> Any:
    """Without duplicates, and cut exactly where three or more meet."""
    return shapely.get_parts(shapely.line_merge(shapely.union_all(pieces, grid_size=GRID)))


def _bridges(pieces: Any) -> list[Any]:
    """Short lines from each loose end to the nearest other one, or else to a piece that it stops short of."""
    ends = np.concatenate([shapely.get_coordinates(shapely.get_point(pieces, end)) for end in (0, -1)])
    _, first, counts = np.unique(as_complex(ends), return_index=True, return_counts=True)
    loose = first[counts == 1]
    owners = loose % max(len(pieces), 1)
    lengths, is_alone = shapely.length(pieces)[owners], np.bincount(owners)[owners] == 2
    # A stub on a junction is an overshoot, which has met its neighbour already.
    is_open = is_alone | (lengths >= SHORTEST_OPEN_CURVE)
    places, loose, owners, lengths = ends[loose[is_open]], loose[is_open], owners[is_open], lengths[is_open]
    _, neighbours = KDTree(places).query(places, [2, 3], distance_upper_bound=WIDEST_GAP)
    tree, bridges = shapely.STRtree(pieces), []
    for end, place, owner, length, near in zip(loose, places, owners, lengths, neighbours, strict=True):
        may_close = length > SHORTEST_OPEN_CURVE
        if partners := [n for n in near if n < len(places) and (owners[n] != owner or may_close)]:
            bridges.append(shapely.LineString([place, places[partners[0]]]))
            continue
        point = shapely.Point(place)
        others = list(pieces[np.setdiff1d(tree.query(point, "dwithin", WIDEST_GAP), owner)])
        if may_close:
            start = SHORTEST_OPEN_CURVE if end < len(pieces) else 0
            others.append(substring(pieces[owner], start, start + length - SHORTEST_OPEN_CURVE))
        if others and (distances := shapely.distance(point, others)).min() <= WIDEST_GAP:
            tip, foot = as_complex(
                shapely.get_coordinates(shapely.shortest_line(point, others[distances.argmin()]))
            )
            past = foot + 4 * GRID * np.sign(foot - tip)
            bridges.append(shapely.LineString(as_pairs(np.array([tip, past]))))
    return bridges


def _boundary(faces: Any) -> tuple[Array, Array]:
    """The edges between a filled face and an empty one, and those between two alike."""
    rings, face_of_ring = shapely.get_rings(faces, return_index=True)
    segments, ring = _segments(rings)
    edges, edge = np.unique(np.sort(segments, axis=1).view(float), axis=0, return_inverse=True)
    edges, outside = edges.view(complex), len(faces)
    # An edge has a face on each side, or one and the outside.
    one, other = np.full(len(edges), outside), np.full(len(edges), -1)
    np.minimum.at(one, edge, face_of_ring[ring])
    np.maximum.at(other, edge, face_of_ring[ring])
    other[one == other] = outside

    is_sliver = np.append(2 * shapely.area(faces) < SLIVER_WIDTH * shapely.length(faces), False)
    lengths = sparse.coo_array((np.abs(edges[:, 1] - edges[:, 0]), (one, other)), (outside + 1,) * 2).tocsr()
    steps = (lengths + lengths.T).tocoo()
    # Crossing a sliver counts as one line; and nothing seeps along a doubled line from sliver to sliver.
    is_seepage = is_sliver[steps.row] & is_sliver[steps.col] & (steps.data < SLIVER_WIDTH)
    steps.data = np.where(is_sliver[steps.row] & ~is_seepage, 1e-9, 1.0)
    is_filled = np.rint(dijkstra(steps.tocsr(), indices=outside)) % 2 == 1
    differs = is_filled[one] != is_filled[other]
    return edges[differs], edges[~differs & ~is_sliver[one] & ~is_sliver[other]]
