import numpy as np
import pytest
from scipy import ndimage
from skimage import data, transform

import flowvision as fv
from flowvision.engine.values import read_only
from flowvision.vision.matching.probe import OUTLINE
from flowvision.vision.matching.views import FINE
from flowvision.vision.verification.appearance import _correlation
from tests.scenes import (
    PARTS,
    blobs,
    bracket,
    gear,
    nut,
    photograph,
    random_part,
    spanner,
    template,
    washer,
)


@pytest.fixture(scope="module")
def find():
    return fv.load("find2d").bind(
        models={name: template(part) for name, part in PARTS.items()}, scale=(0.6, 1.3)
    )


def rows(graph, scene):
    return list(graph.run(images=scene)["detections"].to_dataframe().itertuples())


@pytest.mark.parametrize("seed", range(8))
def test_pose_of_a_part_in_clutter(find, seed):
    random = np.random.default_rng(seed)
    part, symmetry = [(bracket, 1), (spanner, 1), (gear, 9), (washer, 0)][seed % 4]
    x, y, angle, scale = *random.uniform(120, 180, 2), random.uniform(-180, 180), random.uniform(0.62, 1.28)
    ground = blobs((300, 300), seed) * 0.4 + 70
    (found,) = rows(
        find, photograph((300, 300), [(part, x, y, angle, scale, 230 if seed < 4 else 20)], ground)
    )
    assert (found.model, found.x, found.y) == (
        part.__name__,
        pytest.approx(x, abs=0.2),
        pytest.approx(y, abs=0.2),
    )
    assert found.scale == pytest.approx(scale, rel=0.01)
    # A symmetric part reports the equivalent angle nearest to 0.
    sector = 360 / max(symmetry, 1)
    assert found.angle == pytest.approx(
        (angle + sector / 2) % sector - sector / 2 if symmetry else 0, abs=0.3
    )
    assert 0.85 < found.score <= 1
    assert found.significance > 10


def test_overlapping_parts_are_each_found_once(find):
    placed = [
        (bracket, 120, 140, 10, 1.1, 220),
        (spanner, 150, 190, 60, 1.1, 150),
        (gear, 250, 200, 5, 0.8, 220),
    ]
    assert sorted(found.model for found in rows(find, photograph((320, 340), placed, 40))) == [
        "bracket",
        "gear",
        "spanner",
    ]


def test_a_nut_is_no_washer(find):
    assert (
        rows(find, photograph((200, 380), [(nut, 100, 100, 9, 1.0, 220), (nut, 280, 100, 40, 0.7, 220)]))
        == []
    )


@pytest.mark.parametrize("angle", [-130, 25, 97])
def test_a_small_notch_decides_the_angle_of_a_round_part(angle):
    def keyed(z):
        return washer(z) & ~((abs(z.imag) < 5) & (z.real > 0) & (z.real < 31))

    (found,) = rows(
        fv.load("find2d").bind(models=template(keyed)),
        photograph((220, 220), [(keyed, 110, 110, angle, 1, 220)]),
    )
    assert found.angle == pytest.approx(angle, abs=2)


def test_dim_light_and_swollen_edges(find):
    sharp = photograph((240, 240), [(bracket, 120, 120, 33, 1, 255)], ground=0, noise=0)
    scene = (ndimage.grey_dilation(sharp, 3) / 12 + np.random.default_rng(0).normal(5, 1, sharp.shape)).clip(
        0
    )
    (found,) = rows(find, scene.astype(np.uint8))
    assert (found.x, found.y, found.scale) == pytest.approx((120, 120, 1), abs=0.15)


def test_a_template_cut_from_a_photograph():
    photo = data.camera()
    turned = transform.rotate(photo, 63, center=(249.5, 159.5), preserve_range=True) * 0.6
    (found,) = rows(fv.load("find2d").bind(models=photo[110:210, 200:300]), turned.astype(np.uint8))
    assert (found.x, found.y, found.angle, found.scale) == pytest.approx((249.5, 159.5, 63, 1), abs=0.3)


def test_greys_are_correlated_without_a_ramp_of_light(random):
    inner = np.zeros(60, OUTLINE)
    inner["place"], inner["grey"] = random.uniform(-30, 30, (60, 2)) @ [1, 1j], random.uniform(0, 255, 60)
    ramp = np.stack([np.ones(60), inner["place"].real, inner["place"].imag], axis=1).astype(float)
    both = np.stack([inner["grey"], inner["grey"] + random.normal(0, 40, 60) + ramp @ [9, 5, -3]], axis=1)
    expected = np.corrcoef((both - ramp @ np.linalg.lstsq(ramp, both, rcond=None)[0]).T)[0, 1]
    assert _correlation(read_only(inner), both[:, 1].copy(), 0j, 0.0, np.inf) == pytest.approx(expected)


def test_a_hidden_part_between_a_darker_and_a_lighter_ground(find):
    ground = np.where(np.arange(260) < 135, 40.0, 220.0)
    placed = [(bracket, 130, 130, 20, 1, 130), (lambda z: abs(z) < 28, 85, 95, 0, 1, 85)]
    (found,) = rows(find, photograph((260, 260), placed, ground))
    assert (found.x, found.y, found.angle) == pytest.approx((130, 130, 20), abs=0.3)
    assert found.coverage > 0.7


@pytest.mark.parametrize(("part", "contours", "figures"), [(random_part(1), 2, 1), (bracket, 3, 3)])
def test_a_contour_that_breaks_at_a_corner_stays_one_figure(part, contours, figures):
    shape = fv.describe_model.function(fv.Template(template(part)))
    outline = shape.points[slice(*shape.views["spans"][0, FINE])]
    assert (len(set(outline["contour"])), len(set(outline["figure"]))) == (contours, figures)


def test_nothing_is_found_where_there_is_nothing(find, random):
    for scene in (data.camera(), data.brick(), data.grass(), random.integers(0, 256, (300, 300), np.uint8)):
        assert rows(find, scene) == []


def test_the_default_is_scale_one():
    scene = photograph((240, 420), [(bracket, 110, 120, 0, 1.0, 220), (bracket, 310, 120, 0, 0.8, 220)])
    (found,) = rows(fv.load("find2d").bind(models=template(bracket)), scene)
    assert (round(found.x), found.scale) == (110, 1)


@pytest.mark.parametrize(
    "blank", [np.full((50, 50), 9, np.uint8), np.zeros((1, 1)), np.full((40, 40), np.nan)]
)
def test_a_template_without_edges_is_named(blank):
    with pytest.raises(fv.InputError, match=r"the model plain: the template has no edges"):
        fv.load("find2d").run(images=blobs((50, 50)), models={"gear": template(gear), "plain": blank})
