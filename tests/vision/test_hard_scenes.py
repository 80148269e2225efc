"""What photographs bring, for a lone model and in a library."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data, transform

from datasets.make_demo import coverage
from tests.scenes import blobs, bracket, detections, gear, photograph, spanner, template, washer


@pytest.fixture(params=["edges", "groups"])
def find(request):
    return lambda scene, models, **given: detections(scene, models, {"index.basis": request.param}, **given)


def with_noise(scene, noise):
    return (
        (scene + np.random.default_rng(0).normal(0, noise, scene.shape)).clip(0, 255).round().astype(np.uint8)
    )


def pose(found):
    return found.x, found.y, found.angle


def test_light_that_fades_across_the_part(find):
    scene = (
        photograph((220, 220), [(bracket, 110, 110, 33, 1, 250)], noise=0) * np.linspace(0.05, 1, 220) ** 1.5
    )
    (found,) = find(with_noise(scene, 1), template(bracket))
    assert pose(found) == pytest.approx((110, 110, 33), abs=0.2)


def test_defocus(find):
    scene = ndimage.gaussian_filter(
        photograph((220, 220), [(bracket, 110, 110, -70, 1, 200)], noise=0) * 1.0, 3
    )
    (found,) = find(with_noise(scene, 2), template(bracket))
    assert pose(found) == pytest.approx((110, 110, -70), abs=0.4)


def test_faint_print_in_strong_clutter(find):
    clutter = np.where(blobs((300, 300), 1) > 128, 250, 5)
    clutter[60:240, 60:240] = 100
    (found,) = find(
        photograph((300, 300), [(spanner, 150, 150, 120, 1, 112)], clutter, noise=1.5), template(spanner)
    )
    assert pose(found) == pytest.approx((150, 150, 120), abs=0.4)


def test_a_smooth_outline(find):
    def pebble(z):
        return abs(z) < 52 + 9 * np.cos(2 * np.angle(z)) + 5 * np.sin(3 * np.angle(z) + 1)

    scene = photograph((240, 240), [(pebble, 120, 118, 50, 0.9, 220)], blobs((240, 240)) * 0.4 + 40)
    (found,) = find(scene, template(pebble), scale=(0.7, 1.4))
    assert pose(found) == pytest.approx((120, 118, 50), abs=0.3)


def test_a_repeated_pattern_is_found_once(find):
    def comb(z):
        return (abs(z.real) < 68) & (abs(z.imag) < 30) & ((z.imag > 8) | ((z.real + 68) % 16 < 8))

    (found,) = find(photograph((240, 280), [(comb, 140, 120, 15, 1, 220)]), template(comb))
    assert pose(found) == pytest.approx((140, 120, 15), abs=0.1)


def test_look_alikes_and_a_model_that_is_part_of_another(find):
    def drilled(z):
        return bracket(z) & (abs(z - (-35 + 28j)) > 8)

    def framed(z):
        return washer(z * 1.6) | ((np.maximum(abs(z.real), abs(z.imag)) - 60) ** 2 < 49)

    parts = {"bracket": bracket, "drilled": drilled, "framed": framed, "washer": lambda z: washer(z * 1.6)}
    scene = photograph(
        (220, 820), [(part, 110 + 200 * n, 110, 25 * n, 1, 220) for n, part in enumerate(parts.values())]
    )
    assert [
        each.model for each in find(scene, {name: template(part) for name, part in parts.items()})
    ] == list(parts)


def test_a_third_hidden(find):
    placed = [(bracket, 130, 130, 10, 1, 220), (lambda z: abs(z) < 48, 85, 95, 0, 1, 20)]
    (found,) = find(photograph((260, 260), placed, blobs((260, 260)) * 0.4 + 70), template(bracket))
    assert pose(found) == pytest.approx((130, 130, 10), abs=0.2)
    assert found.coverage == pytest.approx(0.68, abs=0.08)


def test_a_model_of_sixteen_pixels():
    small = (255 * coverage(bracket, (22, 22), 10.5, 10.5, 0, 0.13)).astype(np.uint8)
    placed = [
        (bracket, 40.3, 50.8, 0, 0.13, 220),
        (gear, 90, 40, 0, 0.12, 220),
        (bracket, 140.5, 60, 115, 0.13, 220),
    ]
    first, second = detections(photograph((100, 180), placed), small)
    assert (first.x, first.y, second.x, second.y) == pytest.approx((40.3, 50.8, 140.5, 60), abs=0.3)
    assert (first.angle, second.angle) == pytest.approx((0, 115), abs=3)


def test_a_model_of_a_thousand_pixels(find):
    large = transform.rescale(data.camera()[60:310, 130:380], 4, order=3, preserve_range=True)
    scene = transform.rotate(np.pad(large, 150, "edge"), 12, preserve_range=True)
    (found,) = find(with_noise(scene, 2), large.clip(0, 255).astype(np.uint8))
    assert pose(found) == pytest.approx((649.5, 649.5, 12), abs=0.1)


@pytest.mark.parametrize("centre", [(250, 160), (205, 120), (290, 160)])
def test_a_photograph_with_a_blot_on_it(centre):
    scene, (y, x) = data.camera().copy(), np.mgrid[:512, :512]
    scene[np.hypot(x - centre[0], y - centre[1]) < 20] = 255
    (found,) = detections(scene, data.camera()[110:210, 200:300])
    assert pose(found) == pytest.approx((249.5, 159.5, 0), abs=0.2)
