"""Transparency, masks and silhouettes."""

import numpy as np
import pytest
import tifffile
from skimage import data

import flowvision as fv
from tests.scenes import PARTS, blobs, save, template
from tests.templates import template_of

GEAR = template(PARTS["gear"])
Y, X = np.mgrid[:60, :80]
SHAPES = {
    "disc": np.hypot((X - 39.5) / 40, (Y - 29.5) / 30) < 1,
    "ell": (X < 25) | (Y > 40),
    "tee": (abs(X - 40) < 10) | (Y < 15),
    "tangent": np.hypot(X - 40, Y - 40) < 20,
}


@pytest.mark.parametrize(("grey", "ground"), [(0, 255), (90, 255), (220, 0)])
def test_a_cut_out_is_laid_on_a_contrasting_ground(grey, ground, random):
    colour = np.where(GEAR > 0, grey, random.integers(0, 256, GEAR.shape)).astype(np.uint8)
    pixels = np.dstack([colour] * 3 + [GEAR])
    tifffile.imwrite("gear.tif", pixels, tile=(32, 32))
    for given in pixels, save("gear.png", pixels), "gear.tif":
        made = template_of(given)
        assert made.valid is None
        np.testing.assert_allclose(made.pixels, ground + (grey - ground) * (GEAR / 255), atol=0.51)


def test_a_shaded_noisy_cut_out_is_still_one(random):
    grey = np.linspace(130, 230, 161) + random.normal(0, 4, GEAR.shape)
    assert template_of(np.dstack([grey.astype(np.uint8), GEAR])).valid is None


@pytest.mark.parametrize("picture", [GEAR, 100 + GEAR // 10, data.camera()[100:261, 200:361]])
@pytest.mark.parametrize("radii", [(0, 78), (20, 200)])
def test_alpha_is_a_mask_where_the_rest_has_edges(picture, radii):
    distance = np.hypot(*np.mgrid[-80:81, -80:81])
    wanted = (distance >= radii[0]) & (distance < radii[1])
    pixels = np.dstack([picture, wanted * np.uint8(255)])
    made = template_of(pixels)
    np.testing.assert_array_equal(made.valid, wanted)
    np.testing.assert_array_equal(made.pixels, picture)
    assert template_of(fv.Model(pixels, alpha="outline")).valid is None


def test_alpha_enters_the_cache_key():
    black = np.zeros_like(GEAR)
    sources = [
        fv.read_models(np.dstack([black, alpha])).producer.sources[0] for alpha in (GEAR, GEAR | GEAR >> 1)
    ]
    assert sources[0].content_digest(None) != sources[1].content_digest(None)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("is_dark", [False, True])
def test_a_silhouette_that_touches_its_frame_is_closed(name, is_dark):
    made = template_of(fv.Model(save("shape.png", SHAPES[name] != is_dark), origin=(3, 4)))
    margin = (made.shape[0] - 60) // 2
    assert margin > 3
    np.testing.assert_array_equal(made.pixels, 255 * (np.pad(SHAPES[name], margin) != is_dark))
    assert made.settings["origin"] == [3 + margin, 4 + margin]


def test_tight_cut_outs_and_masks_of_ones_are_closed():
    shape = SHAPES["ell"].astype(np.uint8)
    for given in shape, np.dstack([np.full_like(shape, 255), 255 * shape]):
        np.testing.assert_array_equal(template_of(given).pixels, 255 * np.pad(shape, 6))


@pytest.mark.parametrize(
    "pixels",
    [GEAR, data.camera()[:90, :300], np.where(SHAPES["ell"], 255, blobs((60, 80)) // 30).astype(np.uint8)],
)
def test_other_pictures_stay_as_they_are(pixels):
    np.testing.assert_array_equal(template_of(pixels).pixels, pixels)


def test_a_box_through_a_silhouette_makes_no_edge():
    np.testing.assert_array_equal(template_of(fv.Model(GEAR, box=(0, 0, 80, 161))).pixels, GEAR[:, :80])


def test_a_mask_has_the_size_of_the_picture_or_of_the_box():
    picture, wanted = blobs((60, 80)), SHAPES["tee"]
    for mask in wanted, wanted[5:50, 10:70], save("mask.jpg", wanted * np.uint8(255)):
        made = template_of(fv.Model(picture, mask=mask, box=(10, 5, 70, 50)))
        np.testing.assert_array_equal(made.valid, wanted[5:50, 10:70])
    for mask, cause in (wanted[1:], "it is 80 x 59, but the template is 80 x 60"), (X < 0, "leaves no pixel"):
        with pytest.raises(fv.InputError, match=cause):
            template_of(fv.Model(picture, mask=mask))
