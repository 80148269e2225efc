import numpy as np
import pytest
from scipy import ndimage, special

import flowvision as fv
from tests.scenes import blobs, fading_edge, nut, photograph


def disc(centre, radius, shape=(120, 120)):
    y, x = np.indices(shape)
    return 0.2 + 0.6 * special.ndtr(radius - np.hypot(x - centre[0], y - centre[1]))


def segments_of(image, **parameters):
    return fv.segment(fv.link_edges(fv.detect_edges(image)), **parameters).compute()


def test_edge_points_are_subpixel():
    points = fv.detect_edges(disc((60.3, 58.6), 40)).compute()
    offsets = (points.x - 60.3 + 1j * (points.y - 58.6)).values
    assert len(offsets) > 220
    np.testing.assert_allclose(abs(offsets), 40, atol=0.06)
    np.testing.assert_allclose(np.exp(-1j * np.radians(points.direction)), -offsets / abs(offsets), atol=0.03)


def test_edge_points_equal_a_direct_computation():
    image = blobs((60, 70))
    smooth = ndimage.gaussian_filter(np.pad(image / 1.0, 1, "edge"), 1.0, mode="nearest", radius=3)
    gy, gx = (part[1:-1, 1:-1] for part in np.gradient(smooth))
    size = np.pad(np.hypot(gx, gy), 1, constant_values=np.nan)
    own, is_across = size[1:-1, 1:-1], abs(gx) >= abs(gy)
    before, after = (
        np.where(is_across, size[1:-1, :-2], size[:-2, 1:-1]),
        np.where(is_across, size[1:-1, 2:], size[2:, 1:-1]),
    )
    y, x = np.nonzero((own > before) & (own >= after))
    points = fv.detect_edges(image, low=1e-6).compute()
    np.testing.assert_allclose(np.c_[points.x, points.y], np.c_[x, y], atol=0.5)


def test_contrast_is_the_height_of_a_step_in_any_dtype():
    step = np.repeat([[40] * 20 + [142] * 20], 20, axis=0).astype(np.uint8)
    for image in (step, step.astype(np.uint16) * 257, step / 255, step.astype(np.float32)):
        np.testing.assert_allclose(fv.detect_edges(image).compute().contrast, 0.4, rtol=1e-5)


def test_invalid_pixels_make_no_edges():
    image = np.full((60, 60), 0.7)
    image[20:40, 20:40] = np.nan
    assert fv.detect_edges(image).compute().sizes["row"] == 0


def test_a_circle_is_one_closed_chain_with_the_bright_side_on_its_left():
    chain = fv.link_edges(fv.detect_edges(disc((59.5, 59.5), 40))).compute(tile=30)
    assert set(chain.chain.values) == {1}
    assert chain.closed.all()
    places = (chain.x - 59.5 + 1j * (chain.y - 59.5)).values
    turns = np.angle(np.roll(places, -1) / places)
    assert (turns < 0).all()
    assert turns.sum() == pytest.approx(-2 * np.pi)


def test_a_weak_edge_runs_through_five_tiles_from_one_strong_end():
    edges = fv.load("edges")
    chain = edges.run(images=fading_edge(200), tile=40)["edges"]
    assert set(chain.chain.values) == {1}
    np.testing.assert_array_equal(np.sort(chain.x), np.arange(200))
    assert (chain.contrast[chain.x > 30] < 0.06).all()
    assert edges.run(images=fading_edge(200)[:, 40:], tile=40)["edges"].sizes["row"] == 0


def test_hysteresis_keeps_just_the_chains_with_a_strong_point():
    points = fv.detect_edges(blobs((120, 120)))
    every = fv.link_edges(points, high=0, min_points=1).compute().to_dataframe()
    assert len(every) == points.compute().sizes["row"]
    assert every.groupby("chain")[["x", "y"]].diff().abs().max(axis=None) <= 2
    expected = every.groupby("chain").filter(lambda chain: chain.contrast.max() >= 0.25 and len(chain) >= 8)
    kept = fv.link_edges(points, high=0.25, min_points=8).compute(tile=31)
    assert 0 < len(expected) < len(every)
    np.testing.assert_array_equal(np.c_[kept.x, kept.y], expected[["x", "y"]])


@pytest.mark.parametrize("angle", [0, 17, 45, 80])
def test_a_rectangle_is_four_lines(angle):
    def rectangle(z):
        return (abs(z.real) < 60) & (abs(z.imag) < 35)

    found = segments_of(photograph((180, 180), [(rectangle, 90, 90, angle, 1, 200)]), min_length=8)
    assert (found.curvature == 0).all()
    np.testing.assert_allclose(np.sort(found.length), [70, 70, 120, 120], atol=5)
    for end in "01":
        z = (found[f"x{end}"] - 90 + 1j * (found[f"y{end}"] - 90)).values * np.exp(1j * np.radians(angle))
        assert np.where(found.length > 100, abs(abs(z.imag) - 35), abs(abs(z.real) - 60)).max() < 0.3


def test_a_slot_is_two_lines_and_two_arcs():
    def slot(z):
        return abs(z - z.real.clip(-50, 50)) < 30

    found = segments_of(photograph((160, 220), [(slot, 110, 80, 20, 1, 200)]), min_length=15)
    np.testing.assert_allclose(np.sort(found.curvature), [0, 0, 1 / 30, 1 / 30], atol=0.003)


@pytest.mark.parametrize("scale", [0.6, 1.0])
def test_a_nut_is_six_lines_and_a_circle(scale):
    found = segments_of(photograph((160, 160), [(nut, 80, 80, 11, scale, 200)]), min_length=10)
    np.testing.assert_allclose(np.sort(found.curvature), [-1 / (24 * scale), 0, 0, 0, 0, 0, 0], atol=0.002)


def test_a_circle_is_one_arc():
    found = segments_of(disc((60, 60), 40))
    assert found.length.item() == pytest.approx(2 * np.pi * 40, rel=0.01)
    assert found.curvature.item() == pytest.approx(1 / 40, rel=0.01)
    assert (found.cx.item(), found.cy.item()) == pytest.approx((60, 60), abs=0.02)
    assert segments_of(disc((60, 60), 40), arcs=False).sizes["row"] > 5
