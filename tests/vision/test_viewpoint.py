import contextlib
import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

import flowvision as fv
from tests.viewpoints import CAMERA, WIDE, Pose, any_pose, cloud, fragments, slanted_pose, spoil


def some_lines(random, count):
    return cloud(random, 2 * count).reshape(count, 2, 3)


@pytest.mark.parametrize("camera", [CAMERA, WIDE], ids=["pinhole", "distorted"])
@pytest.mark.parametrize(("point_count", "line_count"), [(4, 0), (30, 0), (0, 5), (2, 3)])
def test_exact_matches_give_the_pose_with_no_start(camera, point_count, line_count, random):
    for _ in range(20):
        pose, points, lines = any_pose(random), cloud(random, point_count), some_lines(random, line_count)
        segments = pose.see(fragments(random, lines), camera).reshape(-1, 4)
        found = fv.solve_viewpoint(camera, (points, pose.see(points, camera)), (lines, segments))
        assert max(pose.errors(found)) < 1e-6
        assert found.converged
        assert found.inliers.all()
        assert Rotation.from_rotvec(found.rotation_vector).as_matrix() == pytest.approx(found.R)


@pytest.mark.parametrize("kind", ["points", "lines"])
def test_five_iterations_from_thirty_degrees_off(kind, random):
    for _ in range(50):
        pose, features = any_pose(random), cloud(random, 8) if kind == "points" else some_lines(random, 8)
        seen = pose.see(features if kind == "points" else fragments(random, features))
        options = {"start": pose.off(random), "search": False, "tolerance": math.inf, "max_iterations": 5}
        found = fv.solve_viewpoint(CAMERA, **{kind: (features, seen)}, **options)
        assert max(pose.errors(found)) < 1e-4
        assert found.iterations <= 5


def test_the_least_squares_and_their_covariance_are_scipys(random):
    pose, points = any_pose(random), cloud(random, 15) + np.array([0.5, 0, 0.2])
    pixels = pose.see(points, WIDE, random, 0.7)
    found = fv.solve_viewpoint(
        replace(WIDE, fx=2 * WIDE.fx, fy=2 * WIDE.fy), (points, pixels), solve_focal=True
    )

    def errors(unknowns):
        zoom = unknowns[6] / WIDE.focal
        camera = replace(WIDE, fx=zoom * WIDE.fx, fy=zoom * WIDE.fy)
        return (
            Pose(Rotation.from_rotvec(unknowns[:3]).as_matrix(), unknowns[3:6]).see(points, camera) - pixels
        ).ravel()

    start = [*Rotation.from_matrix(pose.R).as_rotvec(), *pose.t, WIDE.focal]
    peer = least_squares(errors, start, "3-point", x_scale="jac", ftol=1e-14)
    assert [*found.rotation_vector, *found.t, found.focal] == pytest.approx(peer.x, rel=1e-4)
    assert found.unknowns == ("rx", "ry", "rz", "tx", "ty", "tz", "focal")
    assert found.covariance == pytest.approx(
        np.linalg.inv(peer.jac.T @ peer.jac) * 2 * peer.cost / 23, rel=0.01
    )
    assert found.errors == pytest.approx(np.linalg.norm(found.project(points) - pixels, axis=1))
    assert found.residual == pytest.approx(math.sqrt(np.mean(found.errors**2)))


def test_deviations_from_lines_are_those_of_repeated_measurement(random):
    pose, lines = any_pose(random), some_lines(random, 10)
    ends = fragments(random, lines)
    fits = [
        fv.solve_viewpoint(WIDE, lines=(lines, pose.see(ends, WIDE, random, 0.5)), noise=0.5)
        for _ in range(300)
    ]
    spread = np.std([[*found.rotation_vector, *found.t] for found in fits], axis=0)
    assert list(fits[0].deviations.values()) == pytest.approx(spread, rel=0.15)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_any_unit_and_a_distant_origin(unit, random):
    pose, points = any_pose(random), cloud(random, 8)
    moved, pixels = (points + 1e4) * unit, pose.see(points)
    found = fv.solve_viewpoint(CAMERA, (moved, pixels))
    assert found.project(moved) == pytest.approx(pixels, abs=1e-4)
    assert abs(found.R - pose.R).max() < 1e-6


@pytest.mark.parametrize(("count", "wrong"), [(7, 1), (20, 8), (60, 36)])
def test_wrong_points_are_left_out(count, wrong, random):
    for _ in range(8):
        pose, points = any_pose(random), cloud(random, count)
        pixels, is_right = spoil(random, pose.see(points, CAMERA, random, 0.5), wrong)
        found = fv.solve_viewpoint(CAMERA, (points, pixels))
        assert found.inliers[is_right].all()
        assert not found.inliers[np.linalg.norm(pixels - pose.see(points), axis=1) > 12].any()
        assert max(pose.errors(found)) < 0.03


def test_wrong_lines_are_left_out_and_the_result_repeats(random):
    pose, lines = any_pose(random), some_lines(random, 16)
    segments, is_right = spoil(random, pose.see(fragments(random, lines), WIDE, random, 0.3), 6)
    found, again = (fv.solve_viewpoint(WIDE, lines=(lines, segments)) for _ in range(2))
    assert (found.inliers == is_right).all()
    assert (found.R == again.R).all()


def test_a_stated_tolerance_or_noise_decides_what_is_wrong(random):
    pose, points = any_pose(random), cloud(random, 30)
    pixels = pose.see(points, CAMERA, random, 0.3)
    pixels[0] += 5

    def dropped(**options):
        return np.flatnonzero(~fv.solve_viewpoint(CAMERA, (points, pixels), **options).inliers).tolist()

    assert dropped() == dropped(tolerance=3) == dropped(noise=0.3) == [0]
    assert dropped(tolerance=10) == dropped(tolerance=math.inf) == dropped(noise=4) == []


def test_a_distant_plane_has_two_tilts_and_a_near_one_does_not(random):
    corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0], [0.3, 0, 0]], float)
    far, near = (slanted_pose(random, (35, 45), (distance, distance)) for distance in (60, 4))
    pixels = far.see(corners, CAMERA, random, 0.3)
    found = fv.solve_viewpoint(CAMERA, (corners, pixels), noise=0.3)
    angles = sorted(far.errors(each)[0] for each in (found, *found.alternatives))
    assert found.ambiguous
    assert angles[0] < 0.1 < 1 < angles[1]
    assert far.errors(fv.solve_viewpoint(CAMERA, (corners, pixels), noise=0.3, start=far))[0] < 0.1
    assert not fv.solve_viewpoint(CAMERA, (corners, near.see(corners, CAMERA, random, 0.3))).ambiguous


def test_three_points_give_every_pose_that_fits(random):
    for _ in range(20):
        pose, points = any_pose(random), cloud(random, 3)
        found = fv.solve_viewpoint(CAMERA, (points, pose.see(points)))
        assert min(max(pose.errors(each)) for each in (found, *found.alternatives)) < 0.02


def test_a_model_on_the_ground(random):
    pitch, ground = math.radians(30), fv.Ground.below(height=4, pitch=30, base=-1)
    # The floor's x is to the right, y ahead and z up, from the spot under the camera.
    view = Rotation.from_euler("x", math.pi / 2 + pitch).as_matrix()
    for count in (2, 3, 10):
        heading = Rotation.from_euler("z", random.uniform(0, 2 * math.pi)).as_matrix()
        pose, points = Pose(view @ heading, view @ [0.5, 7, 1 - 4]), cloud(random, count)
        assert max(pose.errors(fv.solve_viewpoint(CAMERA, (points, pose.see(points)), ground=ground))) < 1e-6
    found = fv.solve_viewpoint(CAMERA, (points, pose.see(points, CAMERA, random, 1.0)), ground=ground)
    assert (view.T @ found.R)[2] == pytest.approx([0, 0, 1])
    assert (view.T @ found.t)[2] == pytest.approx(-3)
    assert np.linalg.matrix_rank(found.covariance) == 3


def test_every_form_of_start(random):
    pose, points = any_pose(random), cloud(random, 6)
    off, matches = pose.off(random, 10), (points, pose.see(points))
    matrix, turn = np.column_stack(off), Rotation.from_matrix(off.R).as_rotvec()
    earlier = fv.solve_viewpoint(CAMERA, matches)
    for start in [off, (turn[:, None], off.t[:, None]), matrix, np.vstack([matrix, [0, 0, 0, 1]]), earlier]:
        assert max(pose.errors(fv.solve_viewpoint(CAMERA, matches, start=start, search=False))) < 1e-6


POSE = any_pose(np.random.default_rng(1))
POINTS, FLAT = cloud(np.random.default_rng(2), 12), cloud(np.random.default_rng(2), 12, flat=True)
PIXELS, ROW = POSE.see(POINTS), np.linspace(-1, 1, 6)[:, None] * [1, 0.5, 0.2]
PARALLEL, PENCIL = (np.stack([POINTS, ends], axis=1) for ends in (POINTS + 0.5, 0 * POINTS))
FACING = Pose(np.eye(3), np.array([0, 0, 6.0]))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "too few matches"),
        ({"points": (POINTS[:2], PIXELS[:2])}, "6 unknowns need at least 3"),
        ({"points": (POINTS[:3], PIXELS[:3]), "solve_focal": True}, "7 unknowns need at least 4"),
        ({"points": (ROW, POSE.see(ROW))}, "collinear"),
        ({"points": (POINTS, 0 * PIXELS)}, "at one place"),
        ({"points": (POINTS, PIXELS[:5])}, "12 points but the image has 5"),
        ({"points": (PIXELS, POINTS)}, r"shape \(n, 3\)"),
        ({"points": (POINTS, PIXELS * [1, np.nan])}, "must be finite"),
        ({"points": (POINTS, PIXELS[::-1])}, "better than chance"),
        ({"lines": (PARALLEL, POSE.see(PARALLEL))}, "parallel"),
        ({"lines": (PENCIL, POSE.see(PENCIL))}, "meet in one point"),
        ({"lines": (PENCIL, 0 * POSE.see(PENCIL))}, "two ends of line 0"),
        ({"points": (FLAT, FACING.see(FLAT)), "solve_focal": True}, "focal length"),
        ({"points": (POINTS, PIXELS), "start": (2 * np.eye(3), POSE.t)}, "no rotation"),
        ({"points": (POINTS, PIXELS), "search": False}, "needs a `start`"),
        ({"points": (POINTS, PIXELS), "noise": 0}, "positive"),
        ({"points": (POINTS, PIXELS), "camera": None}, "camera is missing"),
        ({"points": (POINTS, PIXELS), "model": "plane.toml"}, "read_articulated"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_matches_that_fix_no_pose(given, message):
    with pytest.raises(fv.InputError, match=message):
        fv.solve_viewpoint(**{"camera": CAMERA} | given)


@pytest.mark.filterwarnings("error")
def test_nonsense_gives_an_error_or_a_finite_pose(random):
    solved = 0
    for _ in range(300):
        count, line_count = random.integers(0, 5, 2)
        size, span = 10.0 ** random.integers(-3, 5, 2)
        points, lines = (
            random.integers(-1, 2, (n, *each, 3)) * size for n, each in [(count, ()), (line_count, (2,))]
        )
        pixels, segments = (
            random.integers(-2, 3, (*each.shape[:-1], 2)) * span + 300 for each in (points, lines)
        )
        options = {
            "solve_focal": random.random() < 0.3,
            "ground": fv.Ground.below(size, 20) if random.random() < 0.3 else None,
            "start": (np.eye(3), random.integers(-1, 2, 3) * size) if random.random() < 0.3 else None,
            "tolerance": math.inf if random.random() < 0.8 else None,
        }
        with contextlib.suppress(fv.InputError):
            found = fv.solve_viewpoint(WIDE, (points, pixels), (lines, segments), **options)
            assert np.isfinite(
                [*found.R.flat, *found.t, found.focal, found.significance, *found.covariance.flat]
            ).all()
            solved += 1
    assert solved > 20
