"""Parts whose pose rests on detail that is far smaller than they are."""

import numpy as np
import pytest

import flowvision as fv
from datasets.make_demo import coverage
from tests.scenes import PARTS, bracket, detections, photograph, template

OTHERS = {name: template(PARTS[name]) for name in ("bracket", "spanner")}


def drawn(part, side):
    return (255 * coverage(part, (side + 1, side + 1), side / 2, side / 2)).astype(np.uint8)


def toothed(teeth):
    return lambda z: (abs(z) < 120 + 5 * np.clip(3 * np.cos(teeth * np.angle(z)), -1, 1)) & (abs(z) > 35)


@pytest.mark.parametrize("body", [lambda z: (abs(z) < 125) & (abs(z) > 35), toothed(24)])
def test_a_keyway_decides_the_angle(body):
    def keyed(z):
        return body(z) & ~((abs(z.imag) < 5) & (z.real > 0) & (z.real < 44))

    scene = photograph((290, 580), [(keyed, 145, 145, -158, 1, 220), (keyed, 435, 145, 67, 1, 220)])
    assert [each.angle for each in detections(scene, drawn(keyed, 270))] == pytest.approx([-158, 67], abs=0.5)


@pytest.mark.parametrize("teeth", [40, 72])
def test_a_fine_gear_in_a_library(teeth):
    scene = photograph((290, 290), [(toothed(teeth), 145, 145, 2, 1, 220)])
    (found,) = detections(scene, OTHERS | {"gear": drawn(toothed(teeth), 270)})
    assert (found.symmetry, found.angle, found.score) == (
        teeth,
        pytest.approx(2, abs=0.1),
        pytest.approx(1, abs=0.1),
    )


def test_a_grid_of_balls_in_a_library():
    def balls(z):
        return (abs((z.real + 64) % 16 - 8 + 1j * ((z.imag + 64) % 16 - 8)) < 4) & (
            np.maximum(abs(z.real), abs(z.imag)) < 64
        )

    (found,) = detections(
        photograph((220, 220), [(balls, 110, 108, 20, 1, 220)]), OTHERS | {"balls": drawn(balls, 140)}
    )
    assert (found.x, found.y, found.angle) == pytest.approx((110, 108, 20), abs=0.1)


@pytest.mark.parametrize("angle", [3, 21, 39])
def test_a_long_bar_does_not_slide(angle):
    def bar(z):
        return (abs(z.real) < 250) & (abs(z.imag) < 5.5)

    model = (255 * coverage(bar, (31, 521), 260, 15)).astype(np.uint8)
    (found,) = detections(photograph((400, 560), [(bar, 280, 200, angle, 1, 220)]), model)
    assert (found.x, found.y) == pytest.approx((280, 200), abs=0.5)


def test_dead_pixels_and_a_close_mask(random):
    scene = photograph((220, 220), [(bracket, 110, 110, 30, 1, 220)]).astype(np.float32)
    scene[tuple(random.integers(0, 220, (2, 12)))] = np.nan
    mask = (
        sum(np.roll(template(bracket) > 0, (down, across), (0, 1)) for down in (-3, 3) for across in (-3, 3))
        > 0
    )
    (found,) = detections(scene, fv.Model(template(bracket), mask=mask))
    assert found.score > 0.9


def test_a_deep_image_that_uses_little_of_its_range():
    scene = photograph((220, 220), [(bracket, 110, 110, 30, 1, 220)]).astype(np.uint16) * 4 + 30000
    assert len(detections(scene, template(bracket))) == 1


def test_an_oversize_rigid_part_deviates():
    (found,) = detections(
        photograph((220, 220), [(bracket, 110, 110, 0, 1.02, 220)]), template(bracket), transform="rigid"
    )
    assert (found.scale, found.deviation) == (1, pytest.approx(0.02 * 81, abs=0.5))
