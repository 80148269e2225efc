"""A part on a ground that is lighter than it in some places, and darker in others."""

from typing import Any

from flowvision.engine.values import Array
from flowvision.vision.matching.probe import MATCH_DISTANCE
from flowvision.vision.maths.jit import kernel
from flowvision.vision.verification import fit

SHORTEST_RUN, LEAST_REVERSED = 0.04, 0.08  # Of the outline: in one stretch, and in all.
RUN_COST = 1.5  # The significance that is spent on choosing a stretch.


@kernel
def with_reversals(scene: fit.Scene, outline: Array, stride: int, view: Any) -> tuple[Array, float]:
    """The outline with its normals reversed where the last readings show a stretch of the other contrast,
    and the significance that this costs. A figure must show as much of its own contrast.

    A picture holds its ground, and a search for one polarity allows no other: both stay as they are.
    """
    if view.pictorial or view.contrast:
        return outline, 0.0
    readings, faintest = scene.readings, fit.FAINT * fit.gain_of(scene, outline, stride, MATCH_DISTANCE)
    start, runs, reversed_points, turned = 0, 0, 0, outline.copy()
    for end in range(0, len(outline) + stride, stride):
        if (
            end < len(outline)
            and outline[end].figure == outline[start].figure
            and readings[end].reversed > max(faintest * outline[end].strength, fit.LEAST_SLOPE)
            and not fit.is_in_place(readings[end], MATCH_DISTANCE / 2)
        ):
            continue
        if end - start > max(SHORTEST_RUN * len(outline), 2 * stride):
            upright = 0
            for index in range(0, len(outline), stride):
                is_own = outline[index].figure == outline[start].figure
                upright += is_own and fit.is_in_place(readings[index], MATCH_DISTANCE)
            if upright * stride >= end - start:
                runs, reversed_points = runs + 1, reversed_points + end - start
                for point in turned[start:end]:
                    point.normal = -point.normal
        start = end + stride
    return (turned, RUN_COST * runs) if reversed_points >= LEAST_REVERSED * len(outline) else (outline, 0.0)
