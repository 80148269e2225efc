"""The viewpoint solver on made-up matches with known poses, beside OpenCV's solvePnP."""

import contextlib
import math
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

import flowvision as fv
from benchmarks.common import show
from tests.viewpoints import (
    CAMERA,
    SWEPT_WING,
    WIDE,
    Pose,
    any_pose,
    cloud,
    fragments,
    slanted_pose,
    spoil,
    swept_wing,
)

TRIALS = 500


def run(_):
    convergence()
    accuracy()
    outliers()
    wings()


def convergence():
    for kind in ("points", "lines"):
        random, steps = np.random.default_rng(1), []
        for _ in range(TRIALS):
            pose, points = any_pose(random), cloud(random, 16)
            lines = points.reshape(8, 2, 3)
            matches = (
                (points[:8], pose.see(points[:8]))
                if kind == "points"
                else (lines, pose.see(fragments(random, lines)))
            )
            given = {kind: matches, "start": tuple(pose.off(random)), "search": False, "tolerance": math.inf}
            steps.append(next((most for most in range(1, 20) if _error(pose, given, most) < 1e-4), 20))
        figure = f"median {np.median(steps):.0f}, at most {max(steps)}"
        show(f"8 {kind} from 30° off: iterations to 1e-4", figure, target="5")


def _error(pose, given, most):
    try:
        return max(pose.errors(fv.solve_viewpoint(CAMERA, **given, max_iterations=most)))
    except fv.InputError:
        return math.inf


def _own(camera, points, pixels):
    return fv.solve_viewpoint(camera, (points, pixels))


def _peer(solve, **options):
    def solved(camera, points, pixels):
        turn, shift = solve(points, pixels, camera.matrix, np.array(camera.distortion), **options)[1:3]
        return Pose(cv2.Rodrigues(turn)[0], shift.ravel())

    return solved


def _sqpnp(*given):
    _, turn, shift = cv2.solvePnP(*given, flags=cv2.SOLVEPNP_SQPNP)
    return True, *cv2.solvePnPRefineLM(*given, turn, shift)


def _scores(solve, camera, cases):
    """Each case's errors in degrees and per cent, and the median time."""
    errors, times = [], []
    for pose, points, pixels in cases:
        started = time.perf_counter()
        try:
            found = solve(camera, points, pixels)
        except (fv.InputError, cv2.error):
            found = None
        times.append(time.perf_counter() - started)
        errors.append(np.multiply(pose.errors(found), (180 / math.pi, 100)) if found else (180, 100))
    angle, shift = np.median(errors, axis=0)
    wrong = np.count_nonzero(np.array(errors)[:, 0] > 10)
    return f"{angle:.3f}°, {shift:.3f}%, {wrong} wrong, {np.median(times) * 1e3:.2f} ms"


def accuracy():
    for count, flat, camera in [
        (6, False, CAMERA),
        (20, False, CAMERA),
        (200, False, CAMERA),
        (20, False, WIDE),
        (20, True, CAMERA),
    ]:
        random, cases = np.random.default_rng(2), []
        for _ in range(TRIALS):
            pose, points = (
                slanted_pose(random, (20, 60)) if flat else any_pose(random),
                cloud(random, count, flat),
            )
            cases.append((pose, points, pose.see(points, camera, random, 1.0)))
        what = f"{count} points{' on a plane' * flat}{', distorted' * (camera is WIDE)}, noise 1 px"
        show(
            what,
            _scores(_own, camera, cases),
            f"solvePnP {_scores(_peer(cv2.solvePnP), camera, cases)}",
            "as accurate",
        )
        show("", "", f"SQPnP, refined {_scores(_peer(_sqpnp), camera, cases)}")


def outliers():
    for count, wrong in [(10, 2), (40, 20), (100, 70)]:
        random, cases = np.random.default_rng(3), []
        for _ in range(TRIALS // 5):
            pose, points = any_pose(random), cloud(random, count)
            cases.append((pose, points, spoil(random, pose.see(points, CAMERA, random, 1.0), wrong)[0]))
        peer = _scores(_peer(cv2.solvePnPRansac, iterationsCount=5000), CAMERA, cases)
        show(f"{count} points, {wrong} of them wrong", _scores(_own, CAMERA, cases), f"solvePnPRansac {peer}")
    random, passed = np.random.default_rng(5), 0
    for _ in range(TRIALS):
        points = cloud(random, random.integers(6, 30))
        with contextlib.suppress(fv.InputError):
            passed += bool(_own(CAMERA, points, np.roll(any_pose(random).see(points), 1, axis=0)))
    show("6 to 29 points, all wrong", f"{passed} of {TRIALS} get a pose")


def wings():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "plane.toml").write_text(SWEPT_WING)
        model = fv.read_articulated(Path(folder, "plane.toml"))
    random, errors, deviations = np.random.default_rng(4), [], []
    for _ in range(TRIALS // 5):
        pose, sweep = any_pose(random), random.uniform(0, 70)
        points = swept_wing(sweep, random.uniform(0.7, 1.2))
        found = fv.solve_viewpoint(
            CAMERA, {name: pose.see(xyz, CAMERA, random, 0.5) for name, xyz in points.items()}, model=model
        )
        errors.append(abs(found.parameters["sweep"] - sweep))
        deviations.append(found.deviations["sweep"])
    covered = np.mean(np.less(errors, 2 * np.array(deviations)))
    show(
        "sweep, with span and pose, noise 0.5 px",
        f"median {np.median(errors):.2f}°, worst {max(errors):.2f}°, {covered:.0%} within 2 deviations",
    )
