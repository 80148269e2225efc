"""Each control of find2d, on scenes of known geometry."""

import numpy as np
import pytest

import flowvision as fv
from tests.scenes import blobs, bracket, detections, gear, photograph, seen_through, spanner, template, washer

BRACKET = template(bracket)
ROW = photograph(
    (200, 560),
    [(bracket, 100, 100, 0, 1, 220), (bracket, 280, 100, 40, 1, 10), (bracket, 460, 100, 178, 1, 220)],
    ground=120,
)


def places(found):
    return [round(each.x) for each in found]


def matrix_of(row):
    return np.array([[row.h00, row.h01, row.h02], [row.h10, row.h11, row.h12], [row.h20, row.h21, 1]])


def mapped(matrix, points):
    x, y, w = matrix @ np.c_[points, np.ones(len(points))].T
    return np.c_[x / w, y / w]


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ({}, [100, 280, 460]),
        ({"angle": "-10:50"}, [100, 280]),
        ({"angle": (170, 190)}, [460]),
        ({"angle": (5, 35)}, []),
        ({"polarity": "same"}, [100, 460]),
        ({"polarity": "reversed"}, [280]),
        ({"region": "200,0,500,200"}, [280, 460]),
        ({"transform": "translation"}, [100]),
        ({"transform": "translation", "angle": 40}, [280]),
        ({"transform": "rigid"}, [100, 280, 460]),
    ],
)
@pytest.mark.parametrize("basis", ["edges", "groups"])
def test_limits(given, wanted, basis):
    assert places(detections(ROW, BRACKET, {"index.basis": basis}, **given)) == wanted


def test_what_a_transform_fixes_is_reported_exactly():
    (found,) = detections(ROW, BRACKET, transform="translation")
    assert (found.angle, found.scale, found.reversed) == (0, 1, False)
    assert (found.sigma_angle, found.sigma_scale) == pytest.approx((0, 0), abs=1e-4)
    assert matrix_of(found)[:2, :2] == pytest.approx(np.eye(2), abs=1e-12)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"transform": "rigid", "scale": (1, 2)}, "one scale"),
        ({"transform": "translation", "angle": (0, 9)}, "one angle"),
        ({"angle": (30, -30)}, "least angle first"),
        ({"region": (5, 5, 1, 9)}, "x0 < x1"),
        ({"scale": 0.05}, "pixels across"),
    ],
)
def test_contradictions_are_explained(given, message):
    with pytest.raises(fv.FlowvisionError, match=message):
        detections(ROW, BRACKET[::2, ::2], **given)


def test_a_range_of_angles_picks_among_symmetric_poses():
    (found,) = detections(
        photograph((200, 200), [(gear, 100, 100, 7, 1, 220)]), template(gear), angle=(75, 100)
    )
    assert (found.angle, found.symmetry) == (pytest.approx(87, abs=0.1), 9)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("transform", ["affine", "projective"])
def test_the_matrix_of_a_slanted_part(transform, seed):
    random = np.random.default_rng(seed)
    first, second = (
        [[np.cos(a), np.sin(a), 0], [-np.sin(a), np.cos(a), 0], [0, 0, 1]] for a in random.uniform(0, 7, 2)
    )
    slant = np.radians(28 + 10 * seed)
    view = (
        np.array(first)
        @ [[np.cos(slant), 0, 0], [0, 1, 0], [np.sin(slant) / 400 * (transform != "affine"), 0, 1]]
        @ second
    )
    scene = photograph(
        (240, 240), [(seen_through(bracket, view), 120, 115, 0, 1, 230)], blobs((240, 240), seed) * 0.3 + 60
    )
    (found,) = detections(scene, BRACKET, transform=transform, origin=(40, 50))
    points = random.uniform(-50, 50, (20, 2))
    assert mapped(matrix_of(found), points) == pytest.approx(
        np.add(mapped(view, points - (40, 30)), (120, 115)), abs=0.25
    )
    assert (found.x, found.y) == pytest.approx((found.h02, found.h12))
    assert not detections(scene, BRACKET, min_score=0.9, scale=(0.7, 1.1))


def test_mirror_images_only_on_request():
    flipped = seen_through(bracket, np.diag([-1, 1, 1]))
    scene = photograph(
        (200, 560),
        [(bracket, 100, 100, 5, 1, 220), (flipped, 280, 100, 30, 1, 220), (spanner, 460, 100, 9, 1, 220)],
    )
    models = {"bracket": BRACKET, "spanner": template(spanner)}
    assert places(detections(scene, models)) == [100, 460]
    found = detections(scene, models, mirror=True)
    assert [each.mirrored for each in found] == [False, True, False]
    assert found[1].angle == pytest.approx(30, abs=0.1)
    assert mapped(matrix_of(found[1]), [[10, 0]])[0] == pytest.approx([280 - 8.66, 105], abs=0.1)


@pytest.mark.parametrize("basis", ["edges", "groups"])
def test_parts_cut_by_the_border(basis):
    scene = photograph(
        (420, 300),
        [(bracket, 45, 70, 0, 1, 220), (bracket, 150, 210, 0, 1, 220), (bracket, 318, 340, 0, 1, 220)],
    )
    settings = {"index.basis": basis}
    assert places(detections(scene, BRACKET, settings, border="exclude")) == [150]
    assert places(detections(scene, BRACKET, settings)) == [45, 150]
    found = detections(scene, BRACKET, settings, border="allow")
    assert places(found) == [45, 150, 318]
    assert found[2].score > 0.9
    assert found[2].coverage < 0.6


def test_the_greatest_count_keeps_the_best_of_each_model():
    placed = [(bracket, 100, 100, 0, 1, 220), (bracket, 280, 100, 0, 1, 220), (gear, 460, 100, 0, 1, 220)]
    scene = photograph((200, 560), [*placed, (washer, 60, 50, 0, 0.5, 150)])
    models = {"bracket": BRACKET, "gear": template(gear)}
    assert places(detections(scene, models)) == [100, 280, 460]
    assert places(detections(scene, models, max_count=1, tile=128)) == [280, 460]
    assert places(detections(scene, models | {"bracket": fv.Model(BRACKET, max_count=1)})) == [280, 460]
    assert places(detections(scene, models | {"bracket": fv.Model(BRACKET, min_score=0.95)})) == [280, 460]


def test_the_greatest_overlap():
    scene = photograph((200, 300), [(gear, 110, 100, 0, 1, 140), (gear, 200, 100, 9, 1, 240)])
    # Two discs of radius 70, 90 apart, share 24% of their area.
    assert places(detections(scene, template(gear), max_overlap=0.32)) == [110, 200]
    assert places(detections(scene, template(gear), max_overlap=0.16)) == [200]


def test_measures_for_inspection():
    def burred(z):
        return bracket(z) | ((abs(z.real + 10) < 14) & (z.imag > 0) & (z.imag < 54.5))

    def chipped(z):
        return bracket(z) & ~((z.real < -35) & (z.imag > 15))

    scene = photograph(
        (200, 740),
        [(part, 100 + 180 * n, 100, 0, 1, 220) for n, part in enumerate([bracket, burred, chipped, bracket])],
    )
    scene[70:150:8, 585:618] = scene[71:151:8, 585:618] = 90
    good, burr, chip, scratched = detections(scene, BRACKET)
    assert (good.coverage, good.clutter) == pytest.approx((1, 0), abs=0.02)
    assert good.deviation < 0.4
    assert good.residual < 0.15
    assert burr.deviation == pytest.approx(2.5, abs=0.35)
    assert chip.coverage == pytest.approx(0.9, abs=0.04)
    assert scratched.clutter > 0.1


def test_the_uncertainty_is_the_spread_over_noise():
    scenes = [photograph((180, 180), [(bracket, 90.3, 89.6, 20, 1, 130)], noise=5, seed=n) for n in range(30)]
    found = fv.load("find2d").run(images=scenes, models=BRACKET, scale=(0.9, 1.1), origin=(0, 0))[
        "detections"
    ]
    for name in ("x", "y", "angle", "scale"):
        assert 0.5 < found[f"sigma_{name}"].mean() / found[name].std() < 2
