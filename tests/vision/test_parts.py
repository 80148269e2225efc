"""The kernels behind parts, against Shapely, SciPy and scikit-image."""

import itertools

import numpy as np
import pytest
import shapely
from scipy import ndimage
from skimage import measure, segmentation

import flowvision as fv
from flowvision.vision.maths import polygons
from flowvision.vision.networks import masks
from flowvision.vision.networks.cuts import cut_at_corners
from flowvision.vision.networks.outlines import outline_of
from tests.scenes import assert_same


def star(random, centre=0j):
    angles = (np.arange(12) + random.random(12)) * np.pi / 6
    return centre + random.uniform(3, 15, 12) * np.exp(1j * angles)


def polygon(ring):
    return shapely.Polygon(np.stack([ring.real, ring.imag], axis=1))


def blobs(random, side=60):
    return np.pad(ndimage.gaussian_filter(random.normal(size=(side, side)), 2.5) > 0, masks.MARGIN)


def test_polygons_are_measured_as_by_shapely(random):
    for _ in range(100):
        one, other = star(random, 20 + 20j), star(random, complex(*random.uniform(0, 50, 2)))
        shape, other_shape = polygon(one), polygon(other)
        assert polygons.area_and_centre(one) == pytest.approx(
            (shape.area, complex(*shape.centroid.coords[0]))
        )
        assert polygons.shared_area(one, other) == pytest.approx((shape & other_shape).area, abs=1e-9)
        assert polygon(polygons.convex_hull(one)).equals(shape.convex_hull)
        assert polygon(polygons.simplified(one, 2.0)).hausdorff_distance(shape) <= 2
        if shape.disjoint(other_shape):
            assert polygons.gap_between(one, other) == pytest.approx(shape.distance(other_shape))
        left, top, inside = polygons.pixels_inside(one, np.ones((40, 40), bool))
        y, x = np.indices(inside.shape)
        assert np.array_equal(inside, shapely.contains_xy(shape, x + left, y + top))
    assert polygons.gap_between(one, 20 + 20j + (one - 20 - 20j) / 2) == 0


def test_masks_are_handled_as_by_scipy(random):
    mask, levels = blobs(random), random.permutation(1024).reshape(32, 32).astype(np.uint16)
    values = mask * random.integers(1, 3, mask.shape)
    for connectivity in (1, 2):
        assert np.array_equal(
            masks.label(values, 1, connectivity == 2)[0], measure.label(values, 0, False, connectivity)
        )
    assert np.array_equal(masks.eroded(mask, masks.disc(3.2)), ndimage.distance_transform_edt(mask) > 3.2)
    assert np.array_equal(masks.dilated(mask, masks.square(5)), ndimage.maximum_filter(mask, 5))
    smooth = ndimage.gaussian_filter(mask * 1.0, 1.0)
    assert masks.blurred(mask.astype(np.float32), 1.0)[mask] == pytest.approx(smooth[mask], abs=1e-3)

    seeds, allowed = np.zeros((32, 32), np.int32), np.pad(np.ones((24, 24), bool), 4)
    seeds[8, 8], seeds[20, 9], seeds[15, 25] = 1, 2, 3
    expected = segmentation.watershed(levels, seeds, connectivity=2, mask=allowed)
    masks.flood(seeds, allowed, levels)
    assert np.array_equal(seeds, expected)


def test_an_outline_encloses_its_pixels_and_its_pieces_add_up_to_it(random):
    most = 0
    for _, _, mask in masks.each_label(*masks.label(blobs(random, 120), 30, diagonally=True)):
        shape, (y, x) = polygon(ring := outline_of(mask)), np.indices(mask.shape)
        assert np.array_equal(shapely.contains_xy(shape, x, y), ndimage.binary_fill_holes(mask))
        areas = [polygons.area_and_centre(each)[0] for each in cut_at_corners(ring, 30)]
        assert sum(areas) == pytest.approx(shape.area, rel=0.02)
        assert len(areas) == 1 or min(areas) >= 30
        most = max(most, len(areas))
    assert most > 3


@pytest.mark.parametrize("greys", [(0, 200), (255, 55), (False, True), (0.9, 0.1)])
def test_a_figure_of_one_grey_keeps_its_size_and_its_hole(greys):
    mask = np.zeros((80, 80), int)
    mask[20:60, 20:60], mask[35:44, 35:44] = 1, 0
    image = np.take(greys, mask)
    assert fv.load("figures").run(images=image)["objects"]["area"].item() == mask.sum()
    parts = fv.load("parts").run(images=image)["parts"]
    assert parts["area"].values == pytest.approx([40**2, 9**2], rel=0.05)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_faint_figure_is_seen_beside_a_strong_one(sign):
    image = np.zeros((60, 100))
    image[20:40, 20:40], image[20:40, 60:80] = 50, 250
    assert set(sign * fv.load("parts").run(images=sign * image)["parts"]["grey"].values) == {50, 250}


def test_an_image_may_be_stored_by_columns(random):
    image, graph = np.rot90(blobs(random).astype(np.float32)), fv.load("parts")
    assert_same(graph.run(images=image), graph.run(images=image.copy()))
    assert fv.network_of_picture(image).nodes == fv.network_of_picture(image.copy()).nodes


def test_a_crowded_scene_has_the_same_network_in_any_tiles_and_from_the_cache(random, tmp_path):
    texture = ndimage.gaussian_filter(random.normal(size=(90, 120)), 2)
    image = (texture > 0.05) * (100 + 100 * (texture > 0.2)).astype(np.uint8)
    graph = fv.load("parts").bind(images=image)
    whole = graph.run()
    assert_same(whole, graph.run(tile=37, cache=tmp_path))
    assert_same(whole, graph.run(cache=tmp_path))

    parts, arcs = (whole[each].to_dataframe() for each in ("parts", "network"))
    near = set(zip(*arcs[arcs.relation == "near"][["source", "target"]].astype(int).values.T, strict=True))
    for one, other in itertools.permutations(parts.itertuples(), 2):
        reach = 3 * min(one.length, other.length)
        if np.hypot(one.x - other.x, one.y - other.y) < reach / 2:
            assert (one.part, other.part) in near
        if max(one.left - other.right, one.top - other.bottom) > reach + 2:
            assert (one.part, other.part) not in near
