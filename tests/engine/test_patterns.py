"""Users' nodes under each splitting pattern."""

import operator
import os
import threading
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
from scipy import ndimage
from skimage import measure

import flowvision as fv
from flowvision.engine import evaluation
from tests.scenes import assert_same, blobs, computed

IMAGE = blobs((101, 123))


@fv.node(halo=lambda size: size // 2)
def median(image: fv.Image, *, size: int = 5) -> fv.Image:
    return ndimage.median_filter(image, size)


@fv.node(halo=0)
def to_unit(image: fv.Image) -> fv.Image:
    return image / 255


@fv.node(halo=2)
def peaks(image: fv.Image) -> fv.Table:
    y, x = np.nonzero(image == ndimage.maximum_filter(image, 5))
    return fv.Table.at(x + image.box.left, y + image.box.top, height=image[y, x])


@fv.node(halo=9)
def crowding(points: fv.Table) -> fv.Table:
    x, y = points["x"], points["y"]
    return fv.Table.at(x, y, near=(np.hypot(x - x[:, None], y - y[:, None]) < 9).sum(axis=1))


@fv.node(split=fv.Reduce(operator.add))
def total(image: fv.Image) -> int:
    return int(image.sum())


@fv.node(split=fv.PerObject(margin=1))
def rim(one: fv.Objects, image: fv.Image) -> dict:
    inside = one.paint(image.box)
    return {"rim": int(image[ndimage.binary_dilation(inside) & ~inside].sum())}


@fv.node(split=fv.Labeller(lambda largest: largest))
def four_connected(mask: fv.Mask, *, largest: int = 40) -> fv.Labels:
    return measure.label(mask, connectivity=1)


def join_counts(fragments, starts):
    first = fragments.take(
        np.lexsort((fragments.keys(), np.searchsorted(starts, np.arange(len(fragments)), "right")))[starts]
    )
    return fv.Table(
        fv.records(ax=first["ax"], ay=first["ay"], length=np.add.reduceat(fragments["length"], starts))
    )


@fv.node(split=fv.Stitch(join_counts))
def horizontal_runs(mask: fv.Mask, *, tile: fv.Tile) -> fv.Fragments[fv.Table]:
    steps = np.diff(np.pad(mask, ((0, 0), (1, 1))).astype(int))
    (y, left), right = np.nonzero(steps > 0), np.nonzero(steps < 0)[1]
    y, left, right = y + tile.core.top, left + tile.core.left, right + tile.core.left
    runs, is_open = (
        fv.Table(fv.records(ax=left, ay=y, length=right - left)),
        (left == tile.core.left) | (right == tile.core.right),
    )
    rows = np.arange(is_open.sum())
    contacts = fv.records(
        row=np.r_[rows, rows], x=np.r_[left[is_open], right[is_open]], y=np.tile(y[is_open], 2)
    )
    return fv.Fragments(runs.where(~is_open), runs.where(is_open), contacts)


@fv.node
def halve(image: fv.Image) -> fv.Image:
    return image[::2, ::2]


@dataclass(frozen=True)
class Stack(fv.Value):
    count: int
    mean: float


@fv.node
def stack(totals: list[int]) -> Stack:
    return Stack(len(totals), sum(totals) / len(totals))


@fv.node
def excess(own: int, everyone: Stack) -> float:
    return own - everyone.mean


@pytest.fixture(params=["memory", "scratch", "cache", "cluster"])
def split(request, monkeypatch, tmp_path):
    """Small tiles, with their pieces in each of the places where they can wait."""
    if request.param == "scratch":
        monkeypatch.setattr(evaluation, "MEMORY_BUDGET", 1)
    where = {"cache": tmp_path / "cache"} if request.param == "cache" else {}
    return {
        "tile": 29,
        **({"scheduler": request.getfixturevalue("cluster")} if request.param == "cluster" else where),
    }


def test_local(split):
    expected = ndimage.median_filter(ndimage.median_filter(IMAGE, 7), 5)
    np.testing.assert_array_equal(median(median(IMAGE, size=7)).compute(**split), expected)


def test_rows_near_rows(split):
    found = crowding(peaks(IMAGE)).compute(**split)
    y, x = np.nonzero(ndimage.maximum_filter(IMAGE, 5) == IMAGE)
    near = (np.hypot(x - x[:, None], y - y[:, None]) < 9).sum(axis=1)
    np.testing.assert_array_equal(np.c_[found.x, found.y, found.near], np.c_[x, y, near])


def test_reduce_over_more_tiles_than_one_merge_takes(split):
    assert total(IMAGE).compute(**split | {"tile": 14}) == IMAGE.sum()


def test_stitch(split):
    labels, _ = ndimage.label(IMAGE > 80, [[0, 0, 0], [1, 1, 1], [0, 0, 0]])
    np.testing.assert_array_equal(
        horizontal_runs(IMAGE > 80).compute(**split).length, np.bincount(labels.ravel())[1:]
    )


def test_labeller_and_per_object(split):
    objects = four_connected(IMAGE > 180)
    found = fv.Graph(
        {"labels": fv.paint_labels(fv.number_objects(objects)), "rims": rim(objects, IMAGE)}
    ).run(**split)
    labels, count = ndimage.label(IMAGE > 180)
    np.testing.assert_array_equal(found["labels"], labels)
    rims = [IMAGE[ndimage.binary_dilation(labels == n) & (labels != n)].sum() for n in range(1, count + 1)]
    np.testing.assert_array_equal(
        np.c_[found["rims"].label, found["rims"].rim], np.c_[np.arange(count) + 1, rims]
    )


@fv.node(halo=0)
def fill(objects: fv.Objects, *, tile: fv.Tile) -> fv.Mask:
    return objects.paint(tile.window)


def test_objects_reach_into_other_tiles(split):
    np.testing.assert_array_equal(fill(four_connected(IMAGE > 180)).compute(**split), IMAGE > 180)


class Peaks(fv.Table):
    def columns(self, rows_before=0):
        return {"column": self["x"]}


@fv.node(halo=2)
def own_peaks(image: fv.Image) -> Peaks:
    return Peaks(peaks.function(image).rows)


def test_a_users_table_keeps_its_columns(split):
    np.testing.assert_array_equal(
        own_peaks(IMAGE).compute(**split).column, crowding(own_peaks(IMAGE)).compute(**split).x
    )


class Tallies(NamedTuple):
    seen: Counter
    stack: Stack


def add_tallies(a, b):
    return Tallies(a.seen + b.seen, Stack(a.stack.count + b.stack.count, 0.0))


@fv.node(split=fv.Reduce(add_tallies))
def tally(image: fv.Image) -> Tallies:
    return Tallies(Counter(image.ravel().tolist()), Stack(image.size, 0.0))


def test_users_types_survive_storage_and_travel(split):
    found = fv.Graph(tally(IMAGE)._asdict()).run(**split)
    assert (found["stack"]["count"].item(), found["seen"]["128"].item()) == (IMAGE.size, (IMAGE == 128).sum())


@fv.node
def mean_image(images: list[fv.Image]) -> fv.Image:
    return np.mean(images, axis=0)


@fv.node(halo=0)
def subtract(image: fv.Image, other: fv.Image) -> fv.Image:
    return image - other


def test_pooled_rasters_keep_their_window(split):
    images = fv.read([IMAGE, IMAGE[::-1]])
    found = subtract(images, mean_image(images)).compute(window=(10, 20, 35, 45), **split)
    np.testing.assert_array_equal(found[0], (IMAGE / 2 - IMAGE[::-1] / 2)[20:45, 10:35])


def test_forcing_a_node_measures_its_values_again(monkeypatch):
    @fv.node(halo=0)
    def gain(image: fv.Image) -> fv.Image:
        return image * float(os.getenv("GAIN"))

    for factor in (1.0, 3.0):
        monkeypatch.setenv("GAIN", str(factor))
        found = fv.otsu(fv.histogram(gain(IMAGE))).compute(tile=64, cache="cache", force="gain")
        assert found == fv.otsu(fv.histogram(IMAGE * factor)).compute()


def test_columns_may_have_any_name_and_results_are_named_after_the_images():
    @fv.node(split=fv.PerObject())
    def size(one: fv.Objects) -> dict:
        return {"count": one["area"][0], "left": 1}

    sizes = size(fv.find_objects(fv.threshold(fv.placeholder("images"), 180)))
    other = subtract(fv.placeholder("other"), fv.placeholder("images"))
    found = fv.Graph({"other": other, "sizes": sizes}).run(other=IMAGE, images={"mine": IMAGE}, tile=50)[
        "sizes"
    ]
    assert found["count"].sum() == (IMAGE > 180).sum()
    assert set(found.image.values) == {"mine"}


def test_a_whole_node_may_change_the_size(split):
    np.testing.assert_array_equal(
        median(halve(IMAGE)).compute(**split), ndimage.median_filter(IMAGE[::2, ::2], 5)
    )


def test_pooling_images(split):
    images = [blobs((40, 50), seed) for seed in range(5)]
    totals, sums = total(fv.read(images)), np.array([image.sum() for image in images])
    pooled = stack(totals)
    found = fv.Graph({"stack": pooled, "excess": excess(totals, pooled)}).run(**split)
    assert found["stack"]["count"].item() == 5
    np.testing.assert_allclose(found["excess"], sums - sums.mean())


def test_the_value_range_of_a_derived_image_is_measured(split):
    assert_same(
        {"": fv.detect_edges(IMAGE / 255).compute()}, {"": fv.detect_edges(to_unit(IMAGE)).compute(**split)}
    )


def test_invalid_pixels_spread_by_the_halo(split):
    image = np.ma.masked_array(IMAGE, False)
    image[30, 58] = np.ma.masked
    valid = fv.threshold(median(image), -1).compute(**split)
    assert np.argwhere(~valid.values).tolist() == [[y, x] for y in range(28, 33) for x in range(56, 61)]


def test_nodes_get_read_only_native_pixels_and_the_callers_array_is_untouched():
    @fv.node(halo=0)
    def vandal(image: fv.Image) -> fv.Image:
        assert image.dtype == np.uint16
        image[0, 0] = 1

    image = IMAGE.astype(np.uint16)
    with pytest.raises(ValueError, match="read-only") as error:
        vandal(image).compute()
    assert "in node 'vandal'" in error.value.__notes__
    assert image.flags.writeable


def test_a_wrong_shape_is_reported():
    with pytest.raises(fv.GraphError, match=r"node 'halve' \(halve\) returned an array of shape"):
        fv.node(halo=1)(halve.function)(IMAGE).compute()


def test_tiles_run_at_the_same_time():
    both = threading.Barrier(2, timeout=20)

    @fv.node(split=fv.Reduce(operator.add))
    def meet(image: fv.Image) -> int:
        return both.wait()

    assert meet(IMAGE[:50, :100]).compute(tile=50, workers=2) == 1


def test_a_lazy_raster_computes_only_the_chunks_that_are_used():
    seen = []

    @fv.node(halo=0)
    def watch(image: fv.Image) -> fv.Image:
        seen.append(image.box)
        return image

    lazy = fv.threshold(watch(IMAGE), fv.otsu(fv.histogram(IMAGE))).to_xarray(tile=32)
    seen.clear()
    expected = fv.threshold(IMAGE, fv.otsu(fv.histogram(IMAGE))).compute()
    np.testing.assert_array_equal(lazy[40:60, 70:90], expected[40:60, 70:90])
    assert lazy.chunks[0][0] == 32
    assert len(seen) == 1


def test_sweeps_share_upstream_work():
    lines = fv.load("lines").bind(images=IMAGE)
    swept = lines.run(sweep={"high": [0.1, 0.3], "min_length": [0, 10, 15]}, tile=64)
    assert computed(swept)["chains/points"] == computed(swept)["chains/edges [high=0.1]"] == 4
    table = swept["lines"]
    assert set(table.coords) == {"high", "min_length"}
    one = table.isel(row=((table.high == 0.3) & (table.min_length == 10)).values).drop_vars(table.coords)
    assert one.identical(lines.run(high=0.3, min_length=10)["lines"])
    masks = fv.load("labels").run(images=IMAGE, sweep={"level": [100, 150]})["mask"]
    np.testing.assert_array_equal(masks.sel(level=150), IMAGE > 150)


@fv.node(split=fv.Cells(size=40), store=False)
def cell_means(image: fv.Image) -> fv.Image:
    return np.full(image.shape, image.mean())


@pytest.mark.parametrize("tile", [25, 64, 2048])
def test_a_raster_made_in_cells_keeps_them_when_another_node_reads_it(tile):
    means = np.empty(IMAGE.shape)
    for top in range(0, 101, 40):
        for left in range(0, 123, 40):
            means[top : top + 40, left : left + 40] = IMAGE[top : top + 40, left : left + 40].mean()
    np.testing.assert_array_equal(to_unit(cell_means(IMAGE)).compute(tile=tile), means / 255)


@fv.node(halo=0)
def bright_pixels(image: fv.Image, *, tile: fv.Tile) -> fv.Table:
    rows, columns = np.nonzero(image > 128)
    return fv.Table.at(columns + tile.window.left, rows + tile.window.top)


@fv.node(split=fv.Gather(size=40))
def first_of_square(pixels: fv.Table) -> fv.Table:
    return pixels.take(np.arange(min(len(pixels), 1)))


@pytest.mark.parametrize("tile", [25, 2048])
def test_gathering_with_a_size_sees_whole_squares(tile):
    squares = {(y // 40, x // 40) for y, x in np.argwhere(IMAGE > 128)}
    assert first_of_square(bright_pixels(IMAGE)).compute(tile=tile).sizes["row"] == len(squares) > 4
