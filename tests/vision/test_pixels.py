import numpy as np
import pytest
from scipy import ndimage
from skimage import filters, measure, morphology, segmentation

import flowvision as fv
from tests.scenes import blobs, spiral

EIGHT = np.ones((3, 3))


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image,
        lambda image: image.astype(np.uint16) * 200 + blobs(image.shape, 9, 0.5),
        lambda image: image.astype(np.int16) - 300,
        lambda image: image.astype(np.float32) / 7,
        lambda image: np.log1p(image / 1.0),
        lambda image: np.full_like(image, 31),
    ],
)
@pytest.mark.parametrize("tile", [37, 2048])
def test_otsu_equals_scikit_image(convert, tile):
    image = convert(blobs((101, 143)))
    assert fv.otsu(fv.histogram(image)).compute(tile=tile).item() == filters.threshold_otsu(image)


def test_floats_that_differ_only_in_their_last_digit():
    image = np.float32(1e5) + (blobs((40, 40)) > 128) * np.float32(0.01)
    assert fv.histogram(image).compute(tile=16)["count"].sum() == image.size


def test_histogram_counts_only_valid_pixels(random):
    image = np.ma.masked_array(blobs((70, 91)), random.random((70, 91)) < 0.3)
    counts = fv.histogram(image).compute(tile=32)["count"]
    np.testing.assert_array_equal(counts, np.bincount(image.compressed(), minlength=256))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("offset", [0, -0.4, 3000])
def test_histogram_of_floats_equals_numpy(random, dtype, offset):
    # Half of the pixels lie on the very edges of the bins.
    image = (np.c_[random.integers(0, 257, (60, 40)) / 256, random.random((60, 40))] * 0.7 + offset).astype(
        dtype
    )
    np.testing.assert_array_equal(fv.histogram(image).compute(tile=32)["count"], np.histogram(image, 256)[0])


@pytest.mark.parametrize("dtype", [np.float16, np.longdouble])
def test_floats_that_no_kernel_takes(dtype):
    image, graph = blobs((40, 50)), fv.load("regions")
    found, expected = (graph.run(images=image.astype(each))["regions"] for each in (dtype, np.float32))
    assert found.identical(expected)
    np.testing.assert_array_equal(
        *(fv.median_filter(each).compute() for each in (image, image.astype(dtype)))
    )


@pytest.mark.parametrize("width", [1, 63, 64, 65, 128, 200])
@pytest.mark.parametrize("filled", [0.1, 0.5, 0.9, 1])
def test_runs_are_labelled_across_the_words_that_hold_them(random, width, filled):
    mask = random.random((40, width)) < filled
    areas = np.bincount(ndimage.label(mask, EIGHT)[0].ravel())[1:]
    np.testing.assert_array_equal(fv.measure_regions(mask).compute()["area"], areas)


@pytest.mark.parametrize("seed", range(6))
def test_regions_equal_scipy(seed):
    random = np.random.default_rng(seed)
    image = spiral() if seed == 0 else blobs(random.integers(50, 200, 2), seed, random.uniform(0.1, 3))
    polarity = "dark" if seed % 2 else "bright"
    labels, count = ndimage.label((image > filters.threshold_otsu(image)) ^ (polarity == "dark"), EIGHT)
    split = {"images": image, "polarity": polarity, "tile": int(random.integers(9, 70))}
    found, numbers = fv.load("regions").run(**split)["regions"], np.arange(1, count + 1)
    np.testing.assert_array_equal(found.label, numbers)
    np.testing.assert_array_equal(found.area, np.bincount(labels.ravel())[1:])
    np.testing.assert_allclose(np.c_[found.y, found.x], ndimage.center_of_mass(labels > 0, labels, numbers))
    boxes = [(y.start, y.stop, x.start, x.stop) for y, x in ndimage.find_objects(labels)]
    np.testing.assert_array_equal(np.c_[found.top, found.bottom, found.left, found.right], boxes)
    for name, reference in (("mean", ndimage.mean), ("min", ndimage.minimum), ("max", ndimage.maximum)):
        np.testing.assert_allclose(found[f"{name}_intensity"], reference(image, labels, numbers))
    painted = fv.load("labels").run(**split)
    np.testing.assert_array_equal(painted["labels"], labels)
    np.testing.assert_array_equal(painted["mask"], labels > 0)
    assert painted["regions"].identical(found)


def test_moments_and_float_intensity_equal_scikit_image():
    image = blobs((120, 140)) / 91.7 - 1
    found = fv.measure_regions(image > 0.8, image, min_area=20).compute(tile=33)
    reference = [each for each in measure.regionprops(measure.label(image > 0.8), image) if each.area >= 20]
    for column, name in (
        ("major_axis", "axis_major_length"),
        ("minor_axis", "axis_minor_length"),
        ("mean_intensity", "intensity_mean"),
        ("max_intensity", "intensity_max"),
    ):
        np.testing.assert_allclose(found[column], [each[name] for each in reference], rtol=1e-7)
    turns = found.angle.values - np.degrees([each.orientation for each in reference]) - 90
    np.testing.assert_allclose((turns + 90) % 180, 90, atol=1e-6)


def test_moments_of_a_region_longer_than_32768_pixels():
    mask = np.ones((2, 70_001), bool)
    whole, tiled = (fv.measure_regions(mask).compute(tile=tile) for tile in (10**6, 9000))
    assert tiled.identical(whole)
    assert tiled.xx.item() == pytest.approx(np.arange(70_001).var())


def test_level_and_area_limits():
    image = blobs((150, 150))
    areas = np.bincount(ndimage.label(image > 170, EIGHT)[0].ravel())[1:]
    result = fv.load("regions").run(images=image, level=170, min_area=10, max_area=150, tile=40)
    np.testing.assert_array_equal(result["regions"].area, areas[(areas >= 10) & (areas <= 150)])
    assert [node.name for node in result.nodes] == ["mask", "regions"]


def discs(centres, radius=12, shape=(90, 130)):
    y, x = np.indices(shape)
    return np.any([np.hypot(x - cx, y - cy) < radius for cx, cy in centres], axis=0)


def test_watershed_parts_touching_discs():
    centres = [(30, 20), (100, 25), (49, 29), (41, 49), (90, 70)]
    found = fv.measure_objects(fv.split_touching(discs(centres), largest=60)).compute(tile=40)
    np.testing.assert_allclose(np.c_[found.x, found.y], centres, atol=1)
    assert found.area.sum() == discs(centres).sum()


@pytest.mark.parametrize("tile", [100, 2048])
def test_a_clump_of_any_size_is_split_unless_it_is_over_the_largest(tile):
    mask = discs([(100, 100), (260, 100)], 90, (200, 360))
    found = fv.measure_objects(fv.split_touching(mask)).compute(tile=tile)
    np.testing.assert_allclose(np.c_[found.x, found.y], [(100, 100), (260, 100)], atol=3)
    assert fv.split_touching(mask, largest=300).compute(tile=tile).area.values.tolist() == [mask.sum()]


@pytest.mark.parametrize("depth", [0.7, 2.3])
def test_the_watershed_has_one_part_for_each_summit(depth):
    mask = np.pad(ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(150, 170)), 4) > -0.01, 1)
    distance, (clumps, count) = ndimage.distance_transform_edt(mask), ndimage.label(mask, np.ones((3, 3)))
    summits = morphology.local_maxima(morphology.reconstruction(distance - depth, distance)) & mask
    markers, peaks = ndimage.label(summits, np.ones((3, 3)))
    parts = fv.paint_labels(fv.number_objects(fv.split_touching(mask, depth=depth)))
    labels = parts.compute().values
    np.testing.assert_array_equal(parts.compute(tile=48), labels)
    assert labels.max() == peaks + count - len(np.unique(clumps[summits])) > count
    expected = segmentation.watershed(-distance, markers, connectivity=2, mask=mask)
    renumbered = np.r_[0, ndimage.maximum(labels, markers, np.arange(1, peaks + 1))][expected]
    assert (renumbered == labels)[expected > 0].mean() > 0.97
