"""The check for authors of nodes passes exact nodes, and catches each usual mistake."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest
from scipy import ndimage

import flowvision as fv
from flowvision.testing import assert_exact, assert_same, sample_images

BLOBS = sample_images()["blobs"]
CALLS = itertools.count()


@fv.node(halo=2)
def widen(image: fv.Image, *, size: int = 5) -> fv.Image:
    return ndimage.maximum_filter(np.nan_to_num(image), size)


@fv.node(halo=3)
def running_mean(image: fv.Image) -> fv.Image:
    return ndimage.uniform_filter(np.asarray(image, float), 7)


@fv.node(halo=0)
def above_the_mean(image: fv.Image) -> fv.Mask:
    return image > image.mean()


@fv.node
def stateful(image: fv.Image) -> int:
    return next(CALLS)


@fv.node(split=fv.Reduce(lambda one, other: one + other, halo=1))
def count_with_halo(mask: fv.Mask) -> int:
    return int(mask.sum())


@fv.node(halo=0)
def maxima(image: fv.Image, *, above: int = 0) -> fv.Table:
    y, x = np.nonzero((ndimage.maximum_filter(image, 3) == image) & (image > above))
    return fv.Table.at(x + image.box.left, y + image.box.top)


@fv.node(split=fv.PerObject())
def brightest(one: fv.Objects, image: fv.Image) -> dict:
    return {"brightest": float(image[one.paint(image.box)].max())}


class Pair(NamedTuple):
    plain: fv.Image
    shifted: fv.Image


@fv.node(halo=0)
def two_outputs(image: fv.Image) -> Pair:
    return Pair(image + 0, np.roll(image, 1))


def test_exact_nodes_values_and_graphs_pass():
    assert_exact(widen)
    assert_exact(brightest, tiles=[32])
    assert_exact(widen(BLOBS, size=3))
    assert_exact(fv.load("regions"), images=BLOBS, min_area=5)


@pytest.mark.parametrize(
    ("node", "given", "message"),
    [
        (
            widen,
            {"size": 7},
            r"(?s)with tile=32, 'widen' differs .* first at y=\d+, x=\d+.*halo.*\['blobs'\]",
        ),
        (running_mean, {}, "Only the last digits"),
        (above_the_mean, {"image": BLOBS}, "statistic of its tile"),
        (stateful, {}, "when run again"),
        (count_with_halo, {}, "'count_with_halo' differs"),
        (maxima, {}, "of 'maxima' has the size"),
        (maxima, {"image": BLOBS, "above": 255}, "every result is empty"),
        (two_outputs, {}, "'shifted' differs"),
    ],
    ids=lambda value: getattr(value, "op", ""),
)
def test_mistakes_are_caught(node, given, message):
    with pytest.raises(AssertionError, match=message):
        assert_exact(node, **given)


def test_an_image_of_one_tile_proves_nothing():
    with pytest.raises(AssertionError, match="one tile"):
        assert_exact(widen, BLOBS[:15, :15], size=9)


def test_a_port_without_a_sample_is_named():
    with pytest.raises(fv.GraphError, match="no sample of Labellings; give 'labellings'"):
        assert_exact(fv.judge_figures)


def test_results_differ_by_dtype_but_not_by_nan():
    holed = sample_images()["invalid pixels"]
    one, other = ({"image": fv.read(holed).compute().astype(kind)} for kind in (np.float32, float))
    assert_same(one, one)
    with pytest.raises(AssertionError, match="dtype float64, not float32"):
        assert_same(one, other)
