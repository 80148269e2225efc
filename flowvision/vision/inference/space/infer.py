"""From groups and shadows to the scene in three dimensions (Lowe 5)."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated

import numpy as np

from flowvision.engine.boxes import Tile
from flowvision.engine.node import node, param
from flowvision.engine.patterns.cells import Cells
from flowvision.engine.tables import BOUNDS, records
from flowvision.engine.values import Array
from flowvision.vision.curves.segments import Segments
from flowvision.vision.grouping.closure import bridged
from flowvision.vision.grouping.elements import virtual_lines
from flowvision.vision.grouping.found import PARALLELISM
from flowvision.vision.grouping.groups import SPAN
from flowvision.vision.grouping.junctions import NONE
from flowvision.vision.grouping.table import Groups
from flowvision.vision.inference.space.beliefs import (
    CLASSES,
    DECAY,
    EDGE,
    MARKING,
    REASONS,
    SHADOW,
    Beliefs,
    Evidence,
    from_forks,
)
from flowvision.vision.inference.space.corners import GRAZING, LongestShadow
from flowvision.vision.inference.space.depth import order_in_depth
from flowvision.vision.inference.space.light import Light
from flowvision.vision.inference.space.relations import relations_of
from flowvision.vision.inference.space.shadows import pair_shadows
from flowvision.vision.inference.space.sketch import Sketch, run_on, sketch_of
from flowvision.vision.inference.space.surfaces import Outlines, Surface, find_surfaces, raise_surfaces
from flowvision.vision.inference.space.tables import ClassedCurves, Evidences, Inferred, Shadows, Surfaces
from flowvision.vision.inference.space.ties import Tie, Way, ties_of


@node(split=Cells(lambda longest_shadow: SPAN + longest_shadow))
def infer_3d(
    segments: Segments,
    groups: Groups,
    light: Light | None = None,
    *,
    elevation: Annotated[float, param("The light's angle above the ground, in degrees", gt=0, lt=90)] = 45.0,
    longest_shadow: LongestShadow = 200.0,
    min_significance: Annotated[
        float, param("Pair no shadow that is likelier to be an accident", gt=0)
    ] = 2.0,
    tile: Tile,
) -> Inferred:
    """Infer relations in space, depth order, the classes of curves and the heights of surfaces (Lowe 5).

    Shadows are paired only if a light is given. A height is a shadow's length times the tangent of the
    `elevation`: in pixels if the view is from straight above, and in any case right in proportion.
    """
    sketch = sketch_of(segments, tile.window)
    ties, pairings = ties_of(sketch, groups), pair_shadows(sketch, light, longest_shadow, min_significance)
    beliefs = Beliefs(len(sketch.curves), ties)
    beliefs.learn([*_from_shadows(sketch, pairings), *from_forks(ties, len(pairings))])

    surfaces = _learn_surfaces(sketch, groups, ties, pairings, beliefs) if len(pairings) else []

    scale = math.tan(math.radians(elevation))
    heights, verdicts = raise_surfaces(surfaces, pairings) * scale, _verdicts(beliefs)
    bodies, layers, outweighed = order_in_depth(ties, verdicts["kind"])
    return Inferred(
        _classed(sketch.curves, verdicts, bodies, layers),
        _evidences(sketch.curves, beliefs.evidence),
        relations_of(groups, ties, verdicts, outweighed),
        _shadows(pairings, heights),
        _surfaces(surfaces, pairings, scale),
    )


def _learn_surfaces(
    sketch: Sketch, groups: Groups, ties: list[Tie], pairings: Array, beliefs: Beliefs
) -> list[Surface]:
    """A surface's edges show which curves are markings on it; without those, it may turn out larger."""
    ends, parallels = bridged(sketch.ends, _gaps(sketch, ties)), _parallels(sketch, groups)
    run_on(sketch.scene, ends)
    for _ in range(2):
        may_be_edge = ~np.isin(_verdicts(beliefs)["kind"], (MARKING, SHADOW))
        may_be_edge[pairings["caster"]] = True
        outlines = Outlines(sketch, ends, may_be_edge)
        surfaces = find_surfaces(outlines, pairings, parallels)
        beliefs.learn(_from_surfaces(surfaces, outlines.sides, ends["bar"], pairings))
    return surfaces


def _from_shadows(sketch: Sketch, pairings: Array) -> Iterator[Evidence]:
    curves, ends = sketch.curves, sketch.ends
    for source, (caster, shadow, side, weight, _, ray, *_) in enumerate(pairings.tolist()):
        yield Evidence(weight, caster, EDGE, source, "casts a shadow", side, curves["middle"][shadow])
        yield Evidence(weight, shadow, SHADOW, source, "is cast", 0, curves["middle"][caster])
        # From the shadow's corners, those of upright edges lead back along the ray.
        for corner in (2 * shadow, 2 * shadow + 1):
            end = corner
            while (end := int(ends["next"][end])) != corner:
                if (curves["outward"][end // 2, end % 2] / ray).real > math.sqrt(1 - GRAZING**2):
                    yield Evidence(
                        weight, end // 2, SHADOW, source, "follows a ray", 0, sketch.tips.flat[end]
                    )


def _from_surfaces(surfaces: list[Surface], sides: Array, bars: Array, pairings: Array) -> Iterator[Evidence]:
    """The farther round from the casters, the likelier that a marking has cut the surface short."""
    for surface in surfaces:
        places, curves = sides["middle"][surface.sides], sides["element"][surface.sides]
        # A curve that runs on where the outline turns onto it and off it lies in front, and is not its edge.
        is_in_front = (bars[sides["vertex"][surface.sides]] == curves) & (curves != np.roll(curves, 1))
        is_in_front &= (bars[sides["vertex"][surface.sides ^ 1]] == curves) & (curves != np.roll(curves, -1))
        for source in surface.pairings:
            first = abs(places - pairings["starts"][source].mean()).argmin()
            for index in np.flatnonzero(~is_in_front).tolist():
                steps = min((index - first) % len(places), (first - index) % len(places))
                weight = float(pairings["significance"][source] * DECAY ** (1 + min(steps, 3)))
                curve, side = int(curves[index]), 1 - 2 * int(surface.sides[index] % 2)
                yield Evidence(weight, curve, EDGE, source, "bounds a surface", side, surface.centre)


def _gaps(sketch: Sketch, ties: list[Tie]) -> Array:
    """The pairs of ends that continue each other, most significant first."""
    gaps = sorted(
        (tie for tie in ties if tie.way in (Way.IN_LINE, Way.ON_ARC)), key=lambda tie: -tie.significance
    )
    pairs = np.array([(tie.one, tie.other) for tie in gaps], np.int64).reshape(-1, 2)
    places = np.array([tie.place for tie in gaps], complex)
    return 2 * pairs + abs(sketch.curves["ends"][pairs] - places[:, None, None]).argmin(axis=2)  # type: ignore[no-any-return]


def _parallels(sketch: Sketch, groups: Groups) -> dict[int, list[int]]:
    pairs, parallels = groups.where(groups["relation"] == PARALLELISM), defaultdict(list)
    for one, other in zip(*(sketch.numbers_of(pairs.member(end)).tolist() for end in (0, 1)), strict=True):
        if NONE not in (one, other):
            parallels[one].append(other)
            parallels[other].append(one)
    return parallels


def _verdicts(beliefs: Beliefs) -> Array:
    verdicts = np.zeros((len(beliefs.sides), 3))
    for curve in np.flatnonzero(beliefs.weights.any(axis=1)).tolist():
        verdicts[curve] = beliefs.verdict(curve)
    kinds, weights, against = verdicts.T
    sides = np.sign(beliefs.sides).astype(np.int64) * (kinds == EDGE)
    return records(kind=kinds.astype(np.int64), weight=weights, against=against, side=sides)


def _placed(curves: Array) -> dict[str, Array]:
    """The anchors, bounds and ends of a table's rows."""
    start, end = curves["ends"].T
    anchors = {"ax": np.floor(start.real).astype(np.int32), "ay": np.floor(start.imag).astype(np.int32)}
    ends = {"x0": start.real, "y0": start.imag, "x1": end.real, "y1": end.imag}
    return anchors | {name: curves[name] for name, _ in BOUNDS} | ends


def _classed(curves: Array, verdicts: Array, bodies: Array, layers: Array) -> ClassedCurves:
    shape = {
        "length": curves["length"],
        "curvature": curves["curvature"],
        "cx": curves["centre"].real,
        "cy": curves["centre"].imag,
    }
    judged = {
        "kind": CLASSES[verdicts["kind"]],
        **{name: verdicts[name] for name in ("weight", "against", "side")},
    }
    middles = curves["middle"][bodies]
    return ClassedCurves(
        records(**_placed(curves), **shape, **judged, body_x=middles.real, body_y=middles.imag, layer=layers)
    )


def _evidences(curves: Array, evidence: list[Evidence]) -> Evidences:
    def column(values: list[object], kind: type) -> Array:
        return np.array(values, kind)

    reasons = column([list(REASONS).index(each.reason) for each in evidence], int)
    places = column([each.place for each in evidence], complex)
    rows = records(
        **_placed(curves.take(column([each.curve for each in evidence], int))),
        kind=CLASSES[column([each.kind for each in evidence], int)],
        reason=np.array(list(REASONS))[reasons],
        inference=np.array(list(REASONS.values()))[reasons],
        weight=column([each.weight for each in evidence], float),
        x=places.real,
        y=places.imag,
    )
    return Evidences(rows)


def _shadows(pairings: Array, heights: Array) -> Shadows:
    tips = pairings["starts"] + pairings["lengths"] * pairings["ray"][:, None]
    shadows = {
        f"shadow_{axis}{end}": part(tips[:, end])
        for end in (0, 1)
        for axis, part in (("x", np.real), ("y", np.imag))
    }
    placed = _placed(virtual_lines(*pairings["starts"].T))
    return Shadows(
        records(
            **placed,
            **shadows,
            height0=heights[:, 0],
            height1=heights[:, 1],
            significance=pairings["significance"],
        )
    )


def _surfaces(surfaces: list[Surface], pairings: Array, scale: float) -> Surfaces:
    places = np.concatenate([np.empty(0, complex), *(surface.outline for surface in surfaces)])
    heights = np.concatenate([np.empty(0), *(surface.height_at(surface.outline) for surface in surfaces)])
    counts = np.array([len(surface.outline) for surface in surfaces], np.int64)
    starts = np.cumsum(counts) - counts
    low, high = (
        ufunc.reduceat(places.real, starts) + 1j * ufunc.reduceat(places.imag, starts)
        for ufunc in (np.minimum, np.maximum)
    )
    boxes = virtual_lines(low, high)
    rows = records(
        **{name: boxes[name] for name in ("ax", "ay", *dict(BOUNDS))},
        start=starts,
        count=counts,
        height=scale * np.array([surface.height for surface in surfaces]),
        slope=np.degrees(np.arctan(scale * np.array([abs(surface.gradient) for surface in surfaces]))),
        weight=np.array([pairings["significance"][surface.pairings].sum() for surface in surfaces], float),
    )
    return Surfaces(rows, records(x=places.real, y=places.imag, z=scale * heights))
