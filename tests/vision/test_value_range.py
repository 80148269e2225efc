"""What stands for black and white, and edges between colours."""

import numpy as np
import pytest
import xarray
from scipy import ndimage

import flowvision as fv
from flowvision.engine.survey import Survey
from tests.pictures import GREY, RGB, with_gdal
from tests.scenes import save


def edges(given, tile=70, **settings):
    found = fv.detect_edges(fv.read(given), **settings).compute(tile=tile, workers=1)
    return found.drop_vars("image")


def mask(given):
    return fv.threshold(given, fv.otsu(fv.histogram(given))).compute(tile=70, workers=1).values


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f4"])
def test_a_survey_agrees_with_a_rank_filter(dtype, random):
    around = np.ones((3, 3), bool)
    around[1, 1] = False
    for shape in ((1, 9), (5, 4), (150, 31)):
        data, valid = (
            (random.standard_cauchy(shape) + 99).clip(0, 255).astype(dtype),
            random.random(shape) < 0.9,
        )
        supported = []
        for sign in (-1, 1):
            values = np.where(valid, sign * data.astype(float), -np.inf)
            second = ndimage.rank_filter(values, -2, footprint=around, mode="constant", cval=-np.inf)
            supported.append(sign * np.minimum(values, second).max())
        survey = Survey.of(data, valid)
        assert survey.extremes == (data[valid].min(), data[valid].max())
        assert survey.supported == tuple(supported)


@pytest.mark.parametrize(
    ("data", "wild"),
    [
        (GREY.astype("u2") * 16, 65535),
        (GREY.astype("u2"), 65535),
        (GREY / np.float32(255), 1e6),
        (GREY / np.float32(255), -1e6),
        (GREY * 1e-6 + 3, 9),
        (GREY.astype("i2") - 50, -32768),
    ],
)
def test_hot_and_dead_pixels_change_nothing_around_them(data, wild):
    spoiled = data.copy()
    spoiled[[0, 69, 69, 70], [0, 69, 140, 140]] = wild

    def far(points):
        return points.isel(row=(points.y > 80).values)

    assert far(edges(data)).sizes["row"] > 1000
    xarray.testing.assert_allclose(far(edges(spoiled)), far(edges(data)), rtol=0.02)
    assert (mask(spoiled) != mask(data)).mean() < 0.01
    xarray.testing.assert_identical(edges(spoiled), edges(spoiled, tile=999))


def test_a_thin_line_is_no_hot_pixel():
    data = GREY.astype("u2")
    data[np.arange(60), np.arange(60)] = 60_000
    assert fv.Image(data).value_range == (0, 65535)


@pytest.mark.parametrize("dtype", [bool, "u1", "u2", "i8", "f4"])
def test_zeros_and_ones_are_black_and_white(dtype):
    ink = (GREY > 128) & (np.arange(300) > 150)[:, None]
    xarray.testing.assert_identical(edges(ink.astype(dtype)), edges(ink * np.uint8(255)))


def test_a_dark_corner_is_not_stretched():
    data = np.zeros((200, 200), np.uint8)
    data[10:30, 10:30], data[150:, 150:] = 1, 200
    assert edges(data).x.min() > 140


def test_lone_pixels_count_in_sixteen_bits_as_they_did_in_eight(random):
    data = random.integers(10, 14, (90, 90), np.uint8)
    data[::9, ::9] = 250
    np.testing.assert_array_equal(mask(data * np.uint16(257)), data == 250)


@pytest.mark.parametrize("kind", ["array", "png", "tiff"])
def test_an_edge_between_colours_of_equal_brightness(kind):
    y, x = np.indices((150, 150))
    inside = np.clip(50.5 - np.hypot(x - 75, y - 75), 0, 1)[..., None]
    disc = (inside * [200, 60, 100] + (1 - inside) * [43, 140, 100]).round().astype(np.uint8)
    given = {
        "array": lambda: disc,
        "png": lambda: save("a.png", disc),
        "tiff": lambda: with_gdal("a.tif", np.moveaxis(disc, 2, 0), compress="lzw"),
    }[kind]()
    graph = fv.load("edges")
    assert not graph.run(images=given, cache="cache")["edges"].sizes["row"]
    ring = graph.run(images=given, colour=True, cache="cache")["edges"]
    assert set(ring.chain.values) == {ring.chain.values[0]}
    assert ring.closed.all()
    np.testing.assert_allclose(np.hypot(ring.x - 75, ring.y - 75), 50, atol=0.15)


def test_colour_edges_are_exact_and_those_of_grey_where_there_is_no_colour():
    holed = np.ma.masked_array(RGB, np.dstack([GREY > 200] * 3))
    xarray.testing.assert_identical(edges(holed, colour=True), edges(holed, 999, colour=True))
    xarray.testing.assert_allclose(edges(np.dstack([GREY] * 3), colour=True), edges(GREY), atol=0.01)
