"""From a rough pose to the right one: Newton's steps, and a search of the motions that the vote cannot
see."""

import cmath
import math
from typing import Any

from flowvision.engine.values import Array
from flowvision.vision.matching.hypotheses import BOX_SLACK
from flowvision.vision.matching.probe import MATCH_DISTANCE
from flowvision.vision.matching.symmetry import CIRCLE
from flowvision.vision.matching.views import ENDS, FINE, KEYED, TELLTALE, points_of, twist
from flowvision.vision.maths.jit import borrowing, inlined, kernel
from flowvision.vision.maths.pose import SIMILARITY, Pose, spun
from flowvision.vision.maths.solver import length
from flowvision.vision.verification import fit
from flowvision.vision.verification.chance import LEAST_CHANCE, significance_of
from flowvision.vision.verification.reversals import with_reversals

QUICK_POINTS = 48
REACHES = (6, 5, 5, 4, 2)  # Of the first steps. A similarity needs only the last three.
LEAST_SHARE = 0.35
# A pose is given up below this significance, unless nearly all of its outline has found an edge.
HOPELESS, COMPLETE = -4.0, 0.85
SEARCH_STEP = 2.0  # Pixels between the poses of a search.
ANGLE_SLACK = math.radians(1.5)  # A part this far outside the range of angles is reported at its end.


@inlined
def _turned_upright(view: Any, pose: Pose) -> tuple[bool, Pose]:
    """Of the poses that a symmetry makes equal, that nearest the middle of the range; and whether it is
    in."""
    off = cmath.phase(pose.turn) - view.phase
    least = twist(off, view.symmetry)
    return view.symmetry == CIRCLE or abs(least) <= view.play + ANGLE_SLACK, spun(
        pose, cmath.rect(1.0, least - off)
    )


@borrowing
def _best_of(
    scene: fit.Scene,
    points: Array,
    view: Any,
    pose: Pose,
    gain: float,
    turn: float,
    slide: complex,
    count: int,
) -> Pose:
    """Of `count` poses that lie `turn` and `slide` apart around one, that at which some points fit best."""
    best, best_pose = 0.0, pose
    for number in range(count if len(points) else 0):
        steps = (number + 1) // 2 * (1 - 2 * (number % 2))
        tried = spun(
            Pose(pose.shift + steps * slide, pose.turn, pose.swell, pose.shear, pose.tilt),
            cmath.rect(1.0, steps * turn),
        )
        if abs(twist(cmath.phase(tried.turn) - view.phase, view.symmetry)) > view.play + 2 * ANGLE_SLACK:
            continue
        fit.read_edges(scene, points, 1, tried, 2, 0.0)
        merit = 0.0
        for index in range(len(points)):
            reading = scene.readings[index]
            if fit.is_in_place(reading, 2.0) and reading.strength > fit.FAINT * gain * points[index].strength:
                merit += 1 - abs(reading.offset) / 4
        if merit > best:
            best, best_pose = merit, tried
    return best_pose


@borrowing
def _best_turn(
    scene: fit.Scene, points: Array, view: Any, pose: Pose, gain: float, order: int, kept: int
) -> Pose:
    """Among the turns of one order, which finer detail of the order `kept` tells apart."""
    if order == CIRCLE:
        radius = 1.0
        for point in points:
            radius = max(radius, length(point.place) * length(pose.turn) * 0.5**scene.level)
        count = math.ceil(2 * math.pi * radius / SEARCH_STEP / kept)
        order = count * kept
    return _best_of(
        scene, points, view, pose, gain, 2 * math.pi / order, 0j, order if order % kept else order // kept
    )


@kernel
def settle(
    scene: fit.Scene, sharp: fit.Scene, points: Array, view: Any, pose: Pose, places: int
) -> tuple[bool, Pose]:
    """Refine a pose from a few points first, and give up on a hopeless one."""
    outline = points_of(view, points, FINE)
    stride = max(len(outline) // QUICK_POINTS, 1)
    for step in range(2 * (view.unknowns == SIMILARITY), len(REACHES)):
        share, pose = fit.refine(scene, outline, stride, view, pose, REACHES[step])
        if share < LEAST_SHARE:
            return False, pose
    gain = fit.gain_of(scene, outline, stride, MATCH_DISTANCE)
    if view.turns > view.fine_turns:
        pose = _best_turn(
            scene, points_of(view, points, TELLTALE), view, pose, gain, view.turns + 0, view.fine_turns + 0
        )
        _, pose = fit.refine(scene, outline, stride, view, pose, 3)
        _, pose = fit.refine(scene, outline, stride, view, pose, 2)
    elif share < COMPLETE:
        seen, cost = with_reversals(scene, outline, stride, view)
        if cost:
            _, pose = fit.refine(scene, seen, stride, view, pose, 2)
        if significance_of(scene, seen, stride, view, pose, gain, LEAST_CHANCE, places) - cost < HOPELESS:
            return False, pose
    if view.fine_turns > view.symmetry:
        pose = _best_turn(
            sharp, points_of(view, points, KEYED), view, pose, gain, view.fine_turns + 0, view.symmetry + 0
        )
    _, pose = fit.refine(scene, outline, 1, view, _turned_upright(view, pose)[1], 2)
    if view.slide != 0:
        pixel, scale = SEARCH_STEP * 2.0**sharp.level, length(pose.turn)
        count = 2 * math.ceil((BOX_SLACK - 1) * view.radius * scale / pixel) + 1
        pose = _best_of(
            sharp,
            points_of(view, points, ENDS),
            view,
            pose,
            gain,
            0.0,
            view.slide * pose.turn * (pixel / scale),
            count,
        )
    return _turned_upright(view, pose)[0], pose
