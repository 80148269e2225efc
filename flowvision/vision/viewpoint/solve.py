"""Solving for a viewpoint, a focal length and a model's parameters from matches (Lowe 7.5 to 7.8)."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.values import Array
from flowvision.vision.maths.camera import Camera
from flowvision.vision.viewpoint.articulated import ArticulatedModel
from flowvision.vision.viewpoint.evidence import LOOSE_FOCAL, LOOSE_POSE, Evidence
from flowvision.vision.viewpoint.ground import Ground
from flowvision.vision.viewpoint.matches import Matches, Pairs, gather
from flowvision.vision.viewpoint.outliers import HARMLESS, Consensus
from flowvision.vision.viewpoint.parts import numbers
from flowvision.vision.viewpoint.result import Viewpoint, describe
from flowvision.vision.viewpoint.rivals import equally_good
from flowvision.vision.viewpoint.search import Search

ASSUMED_NOISE = 1.0  # Pixels, when there are no matches to spare from which to estimate it.
LEAST_SIGNIFICANCE = 2.0
CLOSE = 0.05  # Of the span of the matches in the image.
LOOSEST_FOCAL = 0.5  # Its standard deviation, as a share of it.


def solve_viewpoint(
    camera: Camera | Mapping[str, Any] | str | os.PathLike[str],
    points: Pairs | None = None,
    lines: Pairs | None = None,
    *,
    model: ArticulatedModel | None = None,
    start: Viewpoint | tuple[Any, Any] | Array | None = None,
    guess: Mapping[str, float] | None = None,
    fixed: Mapping[str, float] | None = None,
    solve_focal: bool = False,
    ground: Ground | None = None,
    tolerance: float | None = None,
    noise: float | None = None,
    search: bool = True,
    max_iterations: int = 100,
) -> Viewpoint:
    """Find the pose X_cam = R X + t at which a model's points and lines fall on their matches in an image.

    - `points`: the model's points (n, 3) and their pixels (n, 2).
    - `lines`: two points on each of the model's lines (n, 2, 3), and the ends of a segment on its image
      (n, 2, 2) or (n, 4). The ends need not correspond.
    - `model`: its parameters are solved too, from any `guess`, except those that are `fixed`. Its points
      are then given by name or by vertex number, and the matches may be a dict.
    - `start`: a `Viewpoint`, `(R, t)`, `(rotation vector, t)`, or a 3 x 4 or 4 x 4 matrix. Its solution is
      returned unless another is clearly better. With `search=False`, no other is looked for.
    - `solve_focal`: the camera's focal length is only a guess. The ratio of fx to fy is kept.
    - `ground`: the plane that the model stands on.
    - `tolerance`: the error in pixels beyond which a match is an outlier. By default that follows from the
      matches' own noise; `math.inf` keeps them all.
    - `noise`: the standard deviation of a pixel coordinate. By default it is estimated from the residual.

    The result has the least sum of squared errors in pixels over the inliers, and is the same on every run.
    Matches that fix no answer raise `InputError`.
    """
    for name, value in (("tolerance", tolerance), ("noise", noise), ("max_iterations", max_iterations)):
        if value is not None and not (value > 0 and (value < math.inf or name == "tolerance")):
            raise InputError(f"`{name}` must be a positive number, not {value}")
    if camera is None:
        raise InputError("the camera is missing; for an unknown one, guess it and set `solve_focal`")
    if start is None and not search:
        raise InputError("`search=False` needs a `start`")
    if not isinstance(model, ArticulatedModel | None):
        raise InputError("`model` must be an ArticulatedModel; `read_articulated` reads one from a file")
    if model is None and (guess or fixed):
        raise InputError("`guess` and `fixed` are for the parameters of a `model`")
    matches = gather(Camera.of(camera), points, lines, model, fixed or {}, solve_focal, ground)
    known = start.parameters if isinstance(start, Viewpoint) else {}
    values = model.values({**known, **(guess or {}), **(fixed or {})}) if model else ()
    zoom = start.focal / matches.camera.focal if solve_focal and isinstance(start, Viewpoint) else 1.0
    pose = np.zeros(12) if start is None else _centred_pose(start, matches)
    first = np.concatenate([pose.ravel(), [zoom], values])
    return _solve(Search(matches, first, start is not None, search, int(max_iterations)), tolerance, noise)


def _solve(search: Search, tolerance: float | None, noise: float | None) -> Viewpoint:
    matches, consensus = search.matches, Consensus(search, tolerance, noise)
    fits = equally_good(matches, search.all_fits(np.arange(len(matches))), len(matches), noise, search.start)
    best = Evidence(matches, fits[0], np.ones(len(matches), bool)) if fits else None
    has_spare = len(matches) > matches.fewest + (tolerance is None)
    if tolerance != math.inf and has_spare and not (best and consensus.is_clean(best)):
        best = consensus.find(best.fit if best else None)
        if best:
            inliers = np.flatnonzero(best.is_inlier)
            fits = equally_good(
                matches, [*search.all_fits(inliers), best.fit], len(inliers), noise, search.start
            )
            best = Evidence(matches, fits[0], best.is_inlier) if fits else None
    if best is None:
        raise InputError(
            f"no pose puts these matches in front of the camera, or they do not fix {LOOSE_POSE}"
        )
    if loose := best.unfixed():
        raise InputError(f"the matches do not fix {loose}")

    noise = noise or (math.sqrt(best.fit.cost / best.freedom) if best.freedom else ASSUMED_NOISE)
    significance = consensus.significance(best)
    found = describe(best, noise, significance)
    if tolerance != math.inf and found.converged and _is_accident(found, matches, tolerance):
        raise InputError(
            "no pose explains these matches better than chance; check that they are in the same order, "
            "and the camera. With `tolerance=math.inf` they are fitted regardless"
        )
    if best.freedom and found.converged and found.deviations.get("focal", 0) > LOOSEST_FOCAL * found.focal:
        raise InputError(f"the matches do not fix {LOOSE_FOCAL}")
    rivals = [Evidence(matches, fit, best.is_inlier) for fit in fits[1:]]
    others = [replace(describe(each, noise, consensus.significance(each)), ambiguous=True) for each in rivals]
    return replace(found, ambiguous=True, alternatives=tuple(others)) if others else found


def _is_accident(found: Viewpoint, matches: Matches, tolerance: float | None) -> bool:
    """The fewest possible matches have no significance, so a close fit to all the matches always passes."""
    if found.significance >= LEAST_SIGNIFICANCE:
        return False
    return not found.inliers.all() or found.errors.max() > (tolerance or max(HARMLESS, CLOSE * matches.span))


def _centred_pose(start: Any, matches: Matches) -> Array:
    from scipy.spatial.transform import Rotation

    if isinstance(start, Viewpoint):
        start = start.R, start.t
    if not isinstance(start, tuple | list) or len(start) != 2:
        matrix = numbers("the start, if no pair (R, t),", start, 4 if np.size(start) == 16 else 3, 4)
        start = matrix[:3, :3], matrix[:3, 3]
    if np.size(start[0]) == 3:
        rotation = Rotation.from_rotvec(numbers("the start's rotation vector", start[0], 3)).as_matrix()
    else:
        left, scales, right = np.linalg.svd(numbers("the start's R", start[0], 3, 3))
        if abs(scales - 1).max() > 0.05 or np.linalg.det(rotation := left @ right) < 0:
            raise InputError("the start's R is no rotation: it scales, shears or mirrors")
    position = rotation @ matches.centre + numbers("the start's t", start[1], 3)
    if matches.ground:
        return matches.ground.stand(rotation, matches.centre, position)
    return np.column_stack([rotation, position])
