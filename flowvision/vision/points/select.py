"""One detection for each instance of a point pattern."""

from __future__ import annotations

import cmath
import functools
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.tables import Table
from flowvision.engine.values import Array
from flowvision.vision.matching.controls import MaxCount, MinScore
from flowvision.vision.maths.invariants import PlaneMap, compose, local_stretch, similarity_frame
from flowvision.vision.points.fit import fit_equations, fit_matches, pose_and_errors
from flowvision.vision.points.index import PointIndex
from flowvision.vision.points.limits import allows
from flowvision.vision.points.neighbours import NOBODY
from flowvision.vision.points.scene import PointScene
from flowvision.vision.points.sets import Points
from flowvision.vision.points.symmetry import Symmetry, congruences
from flowvision.vision.points.vote import FINAL_SLACK, Neighbourhoods, PointCandidates, unplaced

SHARED_POINTS = 0.5
POSE = ("x", "y", "angle", "scale")
MATRIX = ("h00", "h01", "h02", "h10", "h11", "h12", "h20", "h21")
DETECTION: dict[str, type] = {
    "model": str,
    **dict.fromkeys((*POSE, "score", "significance", *MATRIX), float),
    "mirrored": bool,
    **dict.fromkeys(("residual", *(f"sigma_{name}" for name in POSE)), float),
    **dict.fromkeys(("symmetry", "matched", "in_view", "detection"), int),
}
MATCH: dict[str, type] = {
    "detection": int,
    "model": str,
    **dict.fromkeys(("model_point", "scene_point"), int),
    **dict.fromkeys(("x", "y", "model_x", "model_y", "residual"), float),
    **dict.fromkeys(("model_id", "scene_id"), str),
}


class PointResults(NamedTuple):
    detections: Table
    matches: Table


@node
def select_points(
    candidates: PointCandidates,
    scene: PointScene,
    index: PointIndex,
    *,
    min_score: MinScore = 0.5,
    min_significance: Annotated[
        float, param("At 2, one scene in a hundred may hold an accident", ge=0)
    ] = 2.0,
    max_count: MaxCount = None,
) -> PointResults:
    """Keep the candidates that pass, best first, dropping any whose points mostly belong to better ones.

    `detections` has each one's pose and matrix, and `matches` says which point matched which.
    """
    scores = candidates["matched"] / candidates["in_view"]
    passed = candidates.where((scores >= min_score) & (candidates["significance"] >= min_significance))
    describer = _Describer(scene, index)
    counts: Counter[int] = Counter()
    detections: list[dict[str, Any]] = []
    matches = []
    for row, partners in _winners(passed, len(scene.rows)):
        counts[model := index.views["model"][row["view"]]] += 1
        if max_count is None or counts[model] <= max_count:
            detection, pairs = describer.describe(row, partners, len(detections))
            detections.append(detection)
            matches.append(pairs)
    return PointResults(_table(detections, DETECTION), _table(matches, MATCH))


def _table(parts: list[dict[str, Any]], kinds: dict[str, type]) -> Table:
    return Table(
        unplaced(
            **{
                name: np.hstack([np.zeros(0, kind), *(part[name] for part in parts)]).astype(kind)
                for name, kind in kinds.items()
            }
        )
    )


def _winners(candidates: PointCandidates, scene_points: int) -> Iterator[tuple[Any, Array]]:
    """A pattern that a slanted view maps onto itself fits equally in each such view; the plainest wins."""
    assert candidates.items is not None
    is_taken = np.zeros(scene_points, bool)
    for row in candidates.rows[np.lexsort((candidates["skew"], -candidates["significance"].round(2)))]:
        partners = candidates.items["partner"][row["start"] : row["start"] + row["count"]]
        own = partners[partners != NOBODY]
        if is_taken[own].mean() < SHARED_POINTS:
            is_taken[own] = True
            yield row, partners


class _Describer:
    def __init__(self, scene: PointScene, index: PointIndex) -> None:
        self.scene, self.index, self.limits, self.seen = scene, index, index.limits, scene.layout.places
        self.congruences = functools.cache(self._congruences)

    def _span(self, view: int) -> slice:
        first, count = self.index.views[["first", "count"]][view]
        return slice(first, first + count)

    def _congruences(self, view: int, target: int) -> list[Symmetry]:
        places, target_places = (self.index.places[self._span(each)] for each in (view, target))
        return congruences(places, target_places, self.index.views["spacing"][view])

    def _plainest(self, view: int, mapping: PlaneMap, partners: Array) -> tuple[int, PlaneMap, Array]:
        """Of the poses that a symmetry makes alike, an unmirrored one with the least allowed angle."""
        choices = []
        for twin in {view, view - int(self.index.views["mirrored"][view])}:
            for turn, shift, images in self.congruences(twin, view):
                moved = compose(mapping, similarity_frame(shift, shift + turn))
                middle = self.index.places[self._span(twin)][partners[images] != NOBODY].mean()
                slack = FINAL_SLACK if self.limits.basis_size > 2 else 1e-3
                phase = round(cmath.phase(local_stretch(moved, 0j)[0]), 9)
                rank = not allows(self.limits, moved, middle, slack), twin, abs(phase), phase
                choices.append((rank, (twin, moved, partners[images])))
        return min(choices, key=lambda choice: choice[0], default=(0, (view, mapping, partners.copy())))[1]

    def describe(self, row: Any, partners: Array, number: int) -> tuple[dict[str, Any], dict[str, Any]]:
        """A detection's columns, and those of its matches."""
        scene, index, limits = self.scene, self.index, self.limits
        start = PlaneMap(*(row[name].item() for name in PlaneMap._fields))
        view, start, partners = self._plainest(int(row["view"]), start, partners)
        span, equations = self._span(view), fit_equations()
        fit = fit_matches(start, index.places[span], self.seen, partners, limits, equations)
        (x, y, angle, scale), errors = pose_and_errors(fit, equations, limits)
        # What the search fixes is reported to the last digit.
        if limits.basis_size <= 2 and not limits.half_span:
            angle, errors[2] = round(angle, 12) + 0.0, 0
        if limits.freedoms <= 3:
            scale, errors[3] = limits.least_scale, 0

        matched = np.flatnonzero(partners != NOBODY)
        matched = matched[np.argsort(index.rows[span][matched])]
        places, (along_x, along_y, shift, tilt, depth) = index.places[span][matched], fit.mapping
        depths = (places * tilt.conjugate()).real + depth
        misses = abs(
            (places.real * along_x + places.imag * along_y + shift) / depths - self.seen[partners[matched]]
        )
        noise = np.sqrt((misses**2).sum() / (2 * len(matched) - limits.freedoms))

        model, mirrored = index.views[["model", "mirrored"]][view]
        centre, name = scene.centre[0], index.names[model]
        pose = x + centre.real, y + centre.imag, angle, scale
        detection = {
            "model": name,
            **dict(zip(POSE, pose, strict=True)),
            "score": row["matched"] / row["in_view"],
            "significance": row["significance"],
            **dict(zip(MATRIX, _matrix(fit.mapping, centre, index.unit, mirrored), strict=False)),
            "mirrored": mirrored,
            "residual": np.sqrt(np.mean(misses**2)),
            **{f"sigma_{part}": noise * error for part, error in zip(POSE, errors, strict=True)},
            "symmetry": max(len(self.congruences(view, view)), 1),
            "matched": row["matched"],
            "in_view": row["in_view"],
            "detection": number,
        }
        points, model_rows, scene_rows = (
            index.models[model],
            index.rows[span][matched],
            scene.rows[partners[matched]],
        )
        pairs = {
            "detection": np.full(len(matched), number),
            "model": np.full(len(matched), name),
            "model_point": model_rows,
            "scene_point": scene_rows,
            "x": scene.points.x[scene_rows],
            "y": scene.points.y[scene_rows],
            "model_x": points.x[model_rows],
            "model_y": points.y[model_rows],
            "residual": misses,
            "model_id": _ids(points, model_rows),
            "scene_id": _ids(scene.points, scene_rows),
        }
        return detection, pairs


def _matrix(mapping: PlaneMap, centre: complex, unit: float, mirrored: bool) -> Array:
    """Row by row, from the model's own coordinates about its origin to the scene's, and ending in 1."""
    bottom = np.array([mapping.tilt.real, mapping.tilt.imag, mapping.depth])
    top = np.array(mapping[:3]) + centre * bottom
    matrix = np.array([top.real, top.imag, bottom]) * [-unit if mirrored else unit, unit, 1]
    return matrix.ravel() / mapping.depth + 0.0  # type: ignore[no-any-return]


def _ids(points: Points, rows: Array) -> Array:
    return np.full(len(rows), "") if points.id is None else points.id[rows]


@node
def point_overloads(neighbourhoods: Neighbourhoods, exhausted: Table, index: PointIndex) -> Table:
    """Say where a point search reached a bound of its work, and so may have missed something.

    `model` is empty where that holds for all models.
    """
    rows = [
        {"model": index.names[model], "cause": "too many poses to verify"}
        for model in np.unique(index.views["model"][exhausted["view"]])
    ]
    used = neighbourhoods["around"].shape[1] - 1
    if len(neighbourhoods) and used < (wanted := neighbourhoods["wanted"][0]):
        rows.insert(0, {"model": "", "cause": f"too many points: {used} neighbours of each, not {wanted}"})
    return _table(rows, {"model": str, "cause": str})
