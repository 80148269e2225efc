import functools
import itertools

import numpy as np
import pytest
from scipy import ndimage, optimize, stats
from skimage import filters, morphology

import flowvision as fv
from tests.scenes import blobs


def mixture(random, *parts):
    values = np.concatenate([random.normal(mean, deviation, count) for mean, deviation, count in parts])
    return random.permutation(values).reshape(100, -1)


def as_bytes(values):
    return np.rint(values).clip(0, 255).astype(np.uint8)


def level_of(node, image, **options):
    return node(fv.histogram(image)).compute(**options).item()


def with_gaps(image):
    hidden = np.zeros(image.shape, bool)
    hidden[10:22, 15:24] = hidden[40, 50] = True
    return np.ma.masked_array(image, hidden)


@pytest.mark.parametrize(
    ("convert", "unit"),
    [(as_bytes, 1), (lambda v: as_bytes(v) * np.uint16(257), 257), (lambda v: v / 255, 1 / 255)],
)
def test_levels_of_a_known_mixture(random, convert, unit):
    image = convert(mixture(random, (70, 8, 10_000), (150, 22, 90_000)))
    dark, bright = (lambda x: 0.1 * stats.norm.pdf(x, 70, 8)), (lambda x: 0.9 * stats.norm.pdf(x, 150, 22))
    crossing = optimize.brentq(lambda x: dark(x) - bright(x), 70, 150)
    lowest = optimize.minimize_scalar(lambda x: dark(x) + bright(x), bounds=(70, 150)).x
    assert level_of(fv.two_gaussian_level, image) / unit == pytest.approx(crossing, abs=0.5)
    assert level_of(fv.valley_level, image) / unit == pytest.approx(lowest, abs=3)
    for node in (fv.two_gaussian_level, fv.valley_level):
        assert level_of(node, image, tile=300) == level_of(node, image)


def test_a_saturated_peak_counts_and_one_peak_has_no_valley(random):
    assert 100 < level_of(fv.valley_level, as_bytes(mixture(random, (60, 15, 3000), (270, 20, 7000)))) < 220
    with pytest.raises(fv.InputError, match="no valley"):
        level_of(fv.valley_level, as_bytes(mixture(random, (60, 15, 10_000))))


def test_hot_pixels_make_no_peak(random):
    image = as_bytes(mixture(random, (40, 8, 50_000), (80, 8, 50_000)))
    image[0, :5] = 255
    assert level_of(fv.valley_level, image) == pytest.approx(60, abs=2)


@pytest.mark.parametrize("node", [fv.valley_level, fv.two_gaussian_level])
def test_levels_of_one_or_two_values(node):
    assert level_of(node, np.full((4, 4), 9, np.uint8)) == 9
    assert 10 <= level_of(node, np.array([[10, 200]], np.uint8)) < 200


@pytest.mark.parametrize("classes", [2, 3, 5])
def test_multi_otsu_equals_brute_force(random, classes):
    image = random.choice(12, (30, 30), p=random.dirichlet(np.ones(12))).astype(np.uint8) * 7

    def scatter(levels):
        kinds = np.digitize(image, levels, right=True)
        return sum(image[kinds == kind].var() * (kinds == kind).sum() for kind in np.unique(kinds))

    best = min(itertools.combinations(np.unique(image)[:-1], classes - 1), key=scatter)
    levels = fv.multi_otsu(fv.histogram(image), classes=classes)
    assert levels.compute(tile=11).level.values.tolist() == list(best)
    assert fv.pick_level(levels).compute() == best[-1]
    assert (fv.apply_levels(image, levels).compute(tile=11) == np.digitize(image, best, right=True)).all()


def page(random, shape=(200, 260)):
    y, x = np.indices(shape)
    ink = ((y % 20 < 3) & (x % 30 < 22)) | ((x % 37 < 2) & (y % 50 > 20))
    ink[60:130, 90:160] = True
    light = 50 + 190 * x / shape[1]
    return as_bytes(light * np.where(ink, 0.2, 1) + random.normal(0, 2, shape)), ink


@pytest.mark.parametrize("method", ["otsu", "valley", "two_gaussians"])
def test_ink_under_uneven_light(random, method):
    image, ink = page(random)
    assert ((image <= filters.threshold_otsu(image)) != ink).mean() > 0.1
    graph = fv.load("binarize").bind(method=method)
    assert (graph.run(images=image)["mask"] != ink).mean() < 0.01
    assert (graph.run(images=255 - image, polarity="bright")["mask"] != ink).mean() < 0.01


@pytest.mark.parametrize("method", ["otsu", "valley", "two_gaussians"])
@pytest.mark.parametrize("noise", [0, 2, 10])
def test_a_blank_page_stays_blank(random, noise, method):
    image = as_bytes(np.linspace(150, 220, 200) + random.normal(0, noise, (200, 200)))
    assert fv.load("binarize").run(images=image, method=method)["mask"].mean() < 1e-3


def test_flattening_is_exact_and_looks_past_gaps(random):
    image, ink = page(random, (333, 401))
    for given in (image, with_gaps(image)):
        even = fv.flatten_light(given, widest=8)
        assert even.compute().identical(even.compute(tile=67))
        assert even.compute(window=(3, 6, 390, 301)).identical(even.compute(window=(3, 6, 390, 301), tile=90))
    marked = fv.load("binarize").run(images=with_gaps(image))["mask"]
    assert (marked != ink & ~with_gaps(image).mask).mean() < 0.01


FOOTPRINTS = {
    "disk": morphology.disk,
    "diamond": morphology.diamond,
    "square": lambda radius: np.ones((2 * radius + 1,) * 2),
    "row": lambda radius: np.ones((1, 2 * radius + 1)),
    "column": lambda radius: np.ones((2 * radius + 1, 1)),
}


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize("footprint", FOOTPRINTS)
def test_ranks_equal_scipy_for_any_footprint(random, footprint, dtype):
    for radius, shape in ((1, (9, 1100)), (2, (1, 1)), (3, (40, 5)), (5, (20, 300)), (11, (30, 33))):
        image, chosen = (
            (random.random(shape) * 60_000).astype("u2").astype(dtype),
            FOOTPRINTS[footprint](radius),
        )
        for made, reference in (
            (functools.partial(fv.morph_image, operation="erode"), ndimage.minimum_filter),
            (functools.partial(fv.morph_image, operation="dilate"), ndimage.maximum_filter),
            (fv.median_filter, ndimage.median_filter),
        ):
            found = made(image, radius=radius, footprint=footprint).compute()
            np.testing.assert_array_equal(found, reference(image, footprint=chosen, mode="nearest"))


DISK = morphology.disk(2)
IMAGE_NODES = [
    (fv.gaussian_filter, {"sigma": 1.7}, lambda i: filters.gaussian(i, 1.7, preserve_range=True)),
    (fv.band_pass_filter, {}, lambda i: filters.difference_of_gaussians(i * 1.0, 1)),
    (
        fv.unsharp_filter,
        {"amount": 2},
        lambda i: 3.0 * i - 2 * ndimage.gaussian_filter(i * 1.0, 1, mode="nearest"),
    ),
    (fv.median_filter, {"radius": 2, "footprint": "disk"}, lambda i: filters.median(i, DISK)),
    (fv.gradient_filter, {}, lambda i: filters.sobel(i * 1.0)),
    (fv.gradient_filter, {"operator": "scharr", "along": "x"}, lambda i: filters.scharr_v(i * 1.0)),
    (fv.laplace_filter, {}, lambda i: filters.laplace(i * 1.0)),
    (fv.sauvola_threshold, {"radius": 7}, lambda i: i <= filters.threshold_sauvola(i, 15, 0.2)),
    (
        fv.morph_image,
        {"operation": "erode", "radius": 2},
        lambda i: morphology.erosion(i, DISK, mode="ignore"),
    ),
    (
        fv.morph_image,
        {"operation": "close", "radius": 2},
        lambda i: morphology.closing(i, DISK, mode="ignore"),
    ),
    (
        fv.morph_image,
        {"operation": "white_tophat", "radius": 2},
        lambda i: morphology.white_tophat(i, DISK, mode="ignore"),
    ),
]
MASK_NODES = [
    (fv.morph_mask, {"operation": "open", "radius": 2}, lambda m: morphology.opening(m, DISK, mode="ignore")),
    (
        fv.morph_mask,
        {"operation": "dilate", "footprint": "row"},
        lambda m: ndimage.binary_dilation(m, np.ones((1, 3))),
    ),
    (fv.remove_specks, {"max_area": 9}, lambda m: part_sizes(m, np.ones((3, 3))) > 9),
    (fv.fill_small_holes, {"max_area": 9}, lambda m: part_sizes(~m) <= 9),
    (fv.thin_mask, {"passes": 3}, lambda m: morphology.thin(m, 3)),
]


def part_sizes(mask, structure=None):
    labels, _ = ndimage.label(mask, structure)
    return np.bincount(labels.ravel())[labels] * mask


@pytest.mark.parametrize(("node", "settings", "reference"), IMAGE_NODES + MASK_NODES)
def test_filters_equal_their_reference_in_any_tiles(node, settings, reference):
    image = blobs((53, 67), 1, 1.2)
    image = image > np.median(image) if "mask" in node.arguments else image
    whole = node(image, **settings).compute()
    np.testing.assert_allclose(whole, reference(image), atol=1e-3)
    assert whole.identical(node(image, **settings).compute(tile=19))
    # What lies under a gap never matters.
    gapped, other = with_gaps(image), with_gaps(image.copy())
    other.data[other.mask] = ~other.data[other.mask]
    assert node(gapped, **settings).compute().identical(node(other, **settings).compute(tile=19))


def test_a_gap_neither_darkens_a_blur_nor_erodes_a_mask():
    flat = with_gaps(np.full((50, 60), 100.0))
    for result in (fv.gaussian_filter(flat, sigma=3), fv.morph_image(flat, operation="erode")):
        np.testing.assert_allclose(result.compute(tile=20), flat.filled(np.nan))
    assert (fv.morph_mask(flat > 0, operation="erode").compute() == ~flat.mask).all()
