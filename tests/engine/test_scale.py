"""Collections, parts of the data, bounded memory, interruption and clusters."""

import json
import os
import subprocess
import sys
import tempfile
import tracemalloc
from pathlib import Path

import dask.array
import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage.filters import threshold_otsu

import flowvision as fv
from flowvision.engine import evaluation
from tests.scenes import PARTS, assert_same, blobs, computed, photograph, save, template

IMAGE = blobs((120, 160))


class Watched:
    def __init__(self, array):
        self.array, self.shape, self.dtype, self.read = (
            array,
            array.shape,
            array.dtype,
            np.zeros(array.shape, bool),
        )

    def __getitem__(self, window):
        self.read[window] = True
        return self.array[window]


def test_a_bad_image_does_not_cost_the_others():
    paths = [save(f"{seed}.png", blobs((40, 40), seed)) for seed in range(9)]
    Path(paths[3]).write_bytes(Path(paths[3]).read_bytes()[:200])
    with pytest.raises(fv.FailedImagesError, match=r"3\.png: cannot be read: .*truncated") as error:
        fv.load("regions").run(images=paths)
    assert_same(error.value.result, fv.load("regions").run(images=paths[:3] + paths[4:]))


def test_a_window_keeps_full_image_coordinates_and_skips_the_rest():
    watched = Watched(IMAGE)
    found = fv.load("regions").run(images=watched, window=(50, 30, 131, 400), tile=32)["regions"]
    cropped = fv.load("regions").run(images=IMAGE[30:, 50:131])["regions"]
    np.testing.assert_allclose(
        np.c_[found.x, found.y, found.area], np.c_[cropped.x + 50, cropped.y + 30, cropped.area]
    )
    assert watched.read.sum() == 90 * 81


def test_a_mask_makes_the_rest_invalid_and_unread():
    mask, watched = np.zeros(IMAGE.shape, bool), Watched(IMAGE)
    mask[10:50, 20:70] = True
    found = fv.load("regions").run(images=watched, mask=mask, tile=40)
    assert_same(found, fv.load("regions").run(images=np.ma.masked_array(IMAGE, ~mask)))
    assert not watched.read[:, 80:].any()


@pytest.mark.parametrize("tile", [30, 2048])
def test_whole_image_statistics_can_be_kept(tile, tmp_path):
    image = IMAGE * np.linspace(0.1, 3, 160)
    part = {"window": (0, 0, 60, 120), "tile": tile, "cache": tmp_path}
    level = fv.otsu(fv.histogram(image))
    assert level.compute(**part) == threshold_otsu(image[:, :60])
    assert level.compute(**part, keep_statistics=True) == threshold_otsu(image)
    assert "histogram" not in computed(fv.Graph({"level": level}).run(cache=tmp_path))
    whole, kept = (
        fv.detect_edges(image).compute(**options) for options in ({}, part | {"keep_statistics": True})
    )
    np.testing.assert_array_equal(kept.contrast[kept.x < 50], whole.contrast[whole.x < 50])


def test_a_sample_is_repeatable_and_grows():
    images = [np.full((3, 3), number, np.uint8) for number in range(30)]
    few, again, more = (
        set(fv.otsu(fv.histogram(fv.read(images))).compute(sample=n).values) for n in (4, 4, 9)
    )
    assert (len(few), len(more)) == (4, 9)
    assert few == again < more


def test_a_sample_of_one_image_takes_squares():
    watched = Watched(np.full((40, 6000), 9, np.uint8))
    regions = fv.load("regions").bind(level=1)
    found = regions.run(images=watched, sample=2, tile=512)
    assert found["regions"].area.sum() == watched.read.sum() <= 2 * 1024 * 40
    assert_same(found, regions.run(images=watched.array, sample=2, tile=700))


@pytest.mark.parametrize("name", ["regions", "lines"])
def test_memory_does_not_follow_the_size_of_the_image(name, monkeypatch):
    monkeypatch.setattr(evaluation, "MEMORY_BUDGET", 1)
    monkeypatch.setattr("flowvision.io.tables.BUFFERED_ROWS", 500)
    monkeypatch.setattr(tempfile, "tempdir", os.getcwd())
    peaks = []
    for repeats in (2, 8, 40):
        tifffile.imwrite(
            "tall.tif",
            np.tile(blobs((256, 1024), sigma=6), (repeats, 1)),
            rowsperstrip=16,
            compression="zlib",
        )
        tracemalloc.start()
        fv.load(name).write("out", images="tall.tif", tile=256, workers=1, report=False)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 32 * 256 * 1024 / 4
    assert sorted(os.listdir()) == ["out", "tall.tif"]


MORTAL = """
import os, signal
from scipy import ndimage
import flowvision as fv

@fv.node(halo=1)
def smooth(image: fv.Image, *, tile: fv.Tile) -> fv.Image:
    if tile.core[:2] == (80, 40) and os.path.exists(%r):
        os.remove(%r)
        os.kill(os.getpid(), signal.SIGKILL)
    return ndimage.median_filter(image, 3)
"""
SMOOTHED = """
version = 1
outputs = ["found"]
inputs = { images = "Image" }
nodes.smooth = { op = "smooth", image = "images" }
nodes.found = { graph = "regions", images = "smooth" }
"""


@pytest.fixture
def mortal(tmp_path):
    """A run whose process is killed, once, at the seventh of twelve tiles."""
    (trigger := tmp_path / "die").touch()
    Path("mortal.py").write_text(MORTAL % (str(trigger), str(trigger)))
    Path("smoothed.toml").write_text(SMOOTHED)
    np.save("image.npy", IMAGE)
    yield ["run", "smoothed.toml", "image.npy", "--plugin", "mortal.py", "--out", "out", "--no-report"]
    assert not trigger.exists()
    expected = fv.load("regions").run(images=ndimage.median_filter(IMAGE, 3))["regions"]
    np.testing.assert_array_equal(np.genfromtxt("out/found.csv", delimiter=",", names=True)["x"], expected.x)


def test_a_killed_run_resumes_on_its_own_grid(mortal, cli):
    killed = subprocess.run([sys.executable, "-m", "flowvision", *mortal, "--tile", "40", "--workers", "1"])
    assert killed.returncode != 0
    assert not Path("out/found.csv").exists()
    assert "an interrupted run resumes" in cli("plan", *mortal[1:])
    cli(*mortal, "--tile", 55)
    smooth = json.loads(Path("out/run.json").read_text())["nodes"][0]
    assert (smooth["cached"], smooth["computed"]) == (6, 6)
    assert sorted(os.listdir("out")) == ["found.csv", "images.csv", "run.json"]


def test_a_plugin_runs_on_a_cluster_whose_worker_dies(mortal, cli, cluster):
    cluster.write_scheduler_file("scheduler.json")
    cli(*mortal, "--tile", 40, "--scheduler", "scheduler.json")
    cluster.wait_for_workers(2, timeout=60)


def test_find2d_on_a_cluster_gives_the_same_table(cluster, tmp_path):
    models = [save(f"{name}.png", template(part)) for name, part in PARTS.items()]
    placed = [(PARTS["gear"], 90, 100, 8, 1, 220), (PARTS["bracket"], 250, 130, 70, 1, 10)]
    scenes = [save(f"scene{seed}.png", photograph((240, 350), placed, seed=seed)) for seed in range(5)]
    expected = fv.load("find2d").run(images=scenes, models=models, workers=1)
    assert expected["detections"].sizes["row"] == 10
    remote = {"models": models, "scheduler": cluster.scheduler.address}
    assert_same(expected, fv.load("find2d").run(images=scenes, **remote))
    tiled = fv.load("find2d").run(images=scenes[:2], tile=128, shards=2, cache="cache", **remote)
    assert tiled["detections"].identical(expected["detections"].isel(row=slice(4)))


def test_pixels_do_not_pass_through_the_client(cluster, monkeypatch):
    tifffile.imwrite("image.tif", IMAGE, tile=(32, 32))
    client = os.getpid()

    def on_a_worker(block):
        assert os.getpid() != client
        return block

    lazy = dask.array.from_array(IMAGE, 50).map_blocks(on_a_worker, meta=IMAGE[:0, :0])
    expected = fv.load("labels").run(images=IMAGE)
    monkeypatch.setattr(
        "flowvision.engine.rasters.Patch.of", lambda *_: pytest.fail("the client read pixels")
    )
    for image in ("image.tif", lazy):
        fv.load("labels").write(
            "out", images={"one": image}, tile=64, scheduler=cluster, cache="cache", report=False
        )
        stored = dask.array.from_zarr(str(next(Path("out/labels").iterdir()) / "0"))
        np.testing.assert_array_equal(stored, expected["labels"])


def test_a_cache_that_workers_cannot_share_is_detected_first(cluster):
    watched = Watched(IMAGE)
    with pytest.raises(fv.StorageError, match="cannot see the cache memory://private"):
        fv.load("regions").run(images=watched, scheduler=cluster, cache="memory://private")
    assert not watched.read.any()
