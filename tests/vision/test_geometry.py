"""The plain functions of planes and cameras, against geometry that is computed forwards."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import flowvision as fv

CAMERA = fv.Camera(520, 490, 310, 250)


def direction(vector):
    """On screen, under orthographic projection."""
    return np.degrees(np.arctan2(-vector[..., 1], vector[..., 0]))


def gradient(normal):
    return -normal[..., :2] / normal[..., 2:]


def is_among(wanted, solutions):
    return any(np.allclose(wanted, each, atol=1e-6) for each in solutions)


def parallel(one, other):
    return np.linalg.norm(np.cross(one, other)) < 1e-7 * np.linalg.norm(one) * np.linalg.norm(other)


@pytest.fixture(params=range(5))
def axes(request):
    """Two axes of a plane, and its normal, which faces the viewer."""
    spin, tilt, slant = np.random.default_rng(request.param).uniform([0, 0, 15], [360, 360, 60])
    return Rotation.from_euler("zxz", [spin, slant, tilt], degrees=True).as_matrix().T * [[1], [1], [-1]]


def seen(axes, points):
    return CAMERA.project(np.asarray(points, float) @ axes[:2] + [0.3, -0.2, 12])


def test_gradient_normal_slant_and_tilt(axes):
    p, q = found = fv.gradient_of_normal(-3 * axes[2])
    assert np.allclose(axes[:2, :2] @ [p, q], axes[:2, 2])
    assert np.allclose(fv.normal_of_gradient(found), axes[2])
    assert np.allclose(fv.gradient_of_slant(*fv.slant_and_tilt(axes[2])), found)
    # A floor recedes up the screen, where y falls.
    assert np.allclose(fv.slant_and_tilt([0, -np.sqrt(3)]), (60, 90))


def test_mackworths_constraint(axes):
    gradients = gradient(axes)
    assert (fv.crease_direction(*gradients[:2]) - direction(axes[2]) + 90) % 180 == pytest.approx(90)
    assert np.allclose(fv.gradient_from_creases(gradients[:2], direction(axes[1::-1])), gradients[2])
    # A ridge, z = |x|: looking up the screen, the face with z = -x is on the left.
    assert fv.crease_direction([-1, 0], [1, 0]) == pytest.approx(90)


@pytest.mark.parametrize(("first", "second"), [(10, 130), (10, 50), (200, -45), (0, 90)])
def test_skewed_symmetry_makes_right_angles(first, second):
    slants = []
    for along in (0, -1.5, 0.3):
        for each in fv.skewed_symmetry_gradients(first, second, along):
            headings = np.array([np.cos(np.radians([first, second])), -np.sin(np.radians([first, second]))]).T
            one, other = np.column_stack([headings, headings @ each])
            assert one @ other == pytest.approx(0, abs=1e-9)
            slants.append(np.hypot(*each))
    assert np.argmin(slants) == 0


def test_the_cube_has_two_solutions():
    """Deguchi 5.3: a convex corner and a dent, whose gradients form regular triangles."""
    convex, concave = fv.corner_gradients([270, 30, 150])
    assert np.allclose(convex[0], [0, -np.sqrt(2)])  # The top recedes upwards.
    assert np.allclose(np.linalg.norm(convex - np.roll(convex, 1, axis=0), axis=1), np.sqrt(6))
    assert np.allclose(concave, -convex)
    assert is_among(convex[0], fv.skewed_symmetry_gradients(30, 150))


def test_any_rectangular_corner():
    for edges in Rotation.random(20, 1).as_matrix():
        assert is_among(gradient(edges), fv.corner_gradients(direction(edges)))


def test_pose_from_lengths_angles_and_figures(axes, random):
    true, chord, tip = gradient(axes[2]), 5 * axes[0, :2], np.array([1.7, 2]) @ axes[:2, :2]
    length = np.hypot(*chord)
    height = abs(np.linalg.det([chord, tip])) / length
    assert is_among(true, fv.gradients_from_lengths(direction(chord), (length, height), (5, 2)))
    horse = direction(np.array([[1, 0], [0, 1], [1, 1]]) @ axes[:2])
    assert is_among(true, fv.gradients_from_angles(horse, [0, 90, 45]))
    assert fv.angle_on_plane(true, horse[0], horse[2]) == pytest.approx(45)
    figure = random.normal(size=(6, 2))
    assert is_among(true, fv.gradients_from_figure(7 * figure @ axes[:2, :2] + 3, figure))


def test_vanishing_points_and_lines(axes):
    rails = [
        seen(axes, [[[0, k], [2, k]] for k in range(3)]),
        seen(axes, [[[k, 0], [k, 2]] for k in range(3)]),
    ]
    points = [fv.vanishing_point(each.reshape(-1, 4)) for each in rails]
    assert parallel(fv.direction_of_vanishing_point(points[0], CAMERA), axes[0])
    assert np.allclose(fv.vanishing_point_of_direction(-axes[1], CAMERA), points[1])
    line = fv.vanishing_line(points, rails[0][0, 0])
    assert np.allclose(fv.normal_of_vanishing_line(line, CAMERA), axes[2])
    assert np.allclose(fv.vanishing_line_of_normal(axes[2], CAMERA), line)
    square = [fv.vanishing_point_of_direction(each, fv.Camera(700, 700, 30, 40)) for each in axes[:2]]
    assert fv.focal_from_right_angle(*square, (30, 40)) == pytest.approx(700)


@pytest.mark.parametrize("method", ["sides", "diagonals"])
def test_parallelogram(axes, method):
    corners = [[0, 0], [2, 0.3], [2.5, 1.8], [0.5, 1.5]]
    facing, turned_about_a_side = np.diag([1.0, 1, -1]), np.array([[1, 0, 0], [0, 0.6, 0.8], [0, 0.8, -0.6]])
    for each, figure in (
        (axes, corners),
        (facing, corners),
        (turned_about_a_side, [[0, 0], [2, 0], [3, 1], [1, 1]]),
    ):
        line = fv.vanishing_line_from_parallelogram(seen(each, figure), method)
        assert np.allclose(fv.normal_of_vanishing_line(line, CAMERA), each[2])


def test_the_railway_ties():
    """Deguchi 7.4: ties seen at 0, 1 and 20/11 go on at 10n / (n + 9), and vanish at 10."""
    along, n = np.array([0.6, -0.8]), np.arange(3, 40)
    ties = np.outer([0, 1, 20 / 11], along)
    assert np.allclose(fv.continue_spacing(ties, n), np.outer(10 * n / (n + 9), along))
    point = fv.vanishing_point_from_spacing(ties)
    assert np.allclose(point[:2] / point[2], 10 * along)
    with pytest.raises(fv.InputError, match="behind the camera"):
        fv.continue_spacing(ties, [-12])


def test_spacing_fixes_a_plane(axes):
    positions = [3, 0.5, -1, 4]
    row = seen(axes, [[each, 1] for each in positions])
    assert parallel(fv.vanishing_point_from_spacing(row, positions), CAMERA.matrix @ axes[0])
    stripes = seen(axes, [[[k / 3, k], [2 - k / 5, k]] for k in range(4)]).reshape(-1, 4)
    assert np.allclose(fv.normal_of_vanishing_line(fv.vanishing_line_from_spacing(stripes), CAMERA), axes[2])


def test_areas_fix_a_plane(axes, random):
    spots = seen(axes, random.uniform(-3, 3, (12, 1, 2)) + np.array([[0, 0], [1e-5, 0], [0, 1e-5]]))
    line = fv.vanishing_line_from_areas(spots[:, 0], abs(np.linalg.det(spots[:, 1:] - spots[:, :1])))
    assert np.allclose(fv.normal_of_vanishing_line(line, CAMERA), axes[2], atol=1e-4)


def test_the_cross_ratio_of_angles_is_that_of_any_transversal(axes):
    a, b, c, d = crossings = np.array([0, 1, 2.5, 3])
    points = seen(axes, np.column_stack([crossings, np.ones(4)]) * [[1], [2], [0.5], [-1]])
    assert fv.cross_ratio_of_angles(seen(axes, [0, 0]), points) == pytest.approx(
        (c - a) * (d - b) / ((c - b) * (d - a))
    )


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (fv.gradient_of_normal, [[1, 0, 0]], "no gradient"),
        (fv.normal_of_gradient, [[np.nan, 0]], "2 finite numbers"),
        (fv.slant_and_tilt, [[0, 0, 0]], "zero"),
        (fv.gradient_of_slant, [90, 0], "under 90"),
        (fv.crease_direction, [[1, 2], [1, 2]], "do not meet"),
        (fv.gradient_from_creases, [[[0, 0], [1, 1]], [10, 190]], "parallel"),
        (fv.skewed_symmetry_gradients, [20, 200], "parallel"),
        (fv.corner_gradients, [[0, 30, 60]], "no rectangular corner"),
        (fv.gradients_from_lengths, [0, (6, 1), (5, 2)], "at most the true"),
        (fv.gradients_from_angles, [[0, 0, 50], [0, 0, 90]], "three different"),
        (fv.gradients_from_figure, [[[0, 0], [1, 1], [2, 2]], [[0, 0], [1, 0], [0, 1]]], "one line"),
        (fv.vanishing_point, [[[0, 0, 1, 1], [2, 2, 3, 3]]], "one line"),
        (fv.vanishing_point, [[[0, 0, 1, 1]]], "2 or more"),
        (fv.vanishing_line, [[[1, 2, 1], [2, 4, 2]], [0, 0]], "two different"),
        (fv.focal_from_right_angle, [[1, 0, 0], [0, 9, 1], [0, 0]], "no single focal"),
        (fv.vanishing_point_from_spacing, [[[0, 0], [2, 0], [1, 0]]], "same order"),
        (fv.vanishing_line_from_parallelogram, [[[0, 0], [1, 1], [1, 0], [0, 1]]], "convex"),
        (fv.vanishing_line_from_areas, [[[0, 0], [1, 1], [2, 2]], [1, 2, 3]], "one line"),
        (fv.cross_ratio_of_angles, [[0, 0], [[1, 0], [1, 1], [2, 2], [0, 1]]], "infinite"),
    ],
)
def test_degenerate_input_is_explained(function, arguments, message):
    with pytest.raises(fv.InputError, match=message):
        function(*arguments)


def test_the_lens_is_opencvs_and_can_be_undone(random):
    k1, k2, p1, p2, k3 = distortion = (-0.27, -0.04, 0.002, -0.003, 0.24)
    camera = fv.Camera(520, 490, 310, 250, distortion)
    x, y = random.uniform(-0.5, 0.5, (2, 50))
    squared, points = x * x + y * y, np.column_stack([x, y, np.ones(50)])
    radial = 1 + k1 * squared + k2 * squared**2 + k3 * squared**3
    u = 520 * (x * radial + 2 * p1 * x * y + p2 * (squared + 2 * x * x)) + 310
    v = 490 * (y * radial + p1 * (squared + 2 * y * y) + 2 * p2 * x * y) + 250
    assert np.allclose(camera.project(3 * points), np.column_stack([u, v]))
    assert np.allclose(camera.rays(np.column_stack([u, v])), points)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_camera_files(encoding):
    Path("camera.json").write_text(json.dumps({"fx": 520, "fy": 490, "cx": 310, "cy": 250.0}), encoding)
    assert fv.Camera.of("camera.json") == CAMERA


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"fx": 1, "fy": 1, "cx": 0}', "'cy' is missing"),
        ('{"fx": 0, "fy": 1, "cx": 0, "cy": 0}', "'fx' is wrong.*greater than 0"),
        ('{"fx": 1, "fy": 1, "cx": NaN, "cy": 0}', "'cx' is wrong.*finite"),
        ('{"fx": 1, "fy": 1, "cx": 0, "cy": 0, "distorsion": [0.1]}', "did you mean 'distortion'"),
        ("[1, 1, 0, 0]", "keys fx, fy"),
        ("fx: 1", "not JSON"),
        (None, "cannot read the camera file"),
    ],
)
def test_a_bad_camera_is_refused_before_any_pixel_is_read(text, message):
    if text:
        Path("camera.json").write_text(text)
    with pytest.raises(fv.GraphError, match=message):
        fv.load("vanishing").bind(camera="camera.json")
