import json
import os
import uuid
from pathlib import Path

import fsspec
import numpy as np
import pandas
import pytest
import xarray
import zarr

import flowvision as fv
from tests.scenes import blobs, save

READERS = {
    "csv": lambda url: pandas.read_csv(url, engine="pyarrow"),
    "parquet": pandas.read_parquet,
    "zarr": lambda url: xarray.open_zarr(url, consolidated=False).to_dataframe(),
}


@pytest.mark.parametrize("format", READERS)
@pytest.mark.parametrize("is_remote", [False, True])
def test_files_hold_what_python_returns(format, is_remote, monkeypatch):
    monkeypatch.setattr("flowvision.io.tables.BUFFERED_ROWS", 20)
    images = {"blank": np.zeros((9, 9), np.uint8), 'a, "quoted" é': blobs((90, 90)), "b": blobs((70, 99), 1)}
    graph, out = (
        fv.load("regions").bind(images=images),
        f"memory://{uuid.uuid4().hex}" if is_remote else "out",
    )
    for _ in range(2):
        graph.write(out, format=format, tile=40, report=False)
    expected, table = graph.run()["regions"].to_dataframe(), READERS[format](f"{out}/regions.{format}")
    assert sorted(table) == sorted(expected)
    for name in expected:
        assert table[name].tolist() == expected[name].tolist()
    statuses = pandas.read_csv(f"{out}/images.csv")
    assert statuses.regions.tolist() == [(expected.image == name).sum() for name in images]
    with fsspec.open(f"{out}/run.json") as file:
        assert {"name", "op", "computed", "cached", "seconds"} <= json.load(file)["nodes"][0].keys()


@pytest.mark.parametrize("format", READERS)
def test_a_swept_column_has_one_type(format, monkeypatch):
    monkeypatch.setattr("flowvision.io.tables.BUFFERED_ROWS", 1)
    sweep = {"max_area": [100, None]}
    fv.load("regions").write(
        "out", images=blobs((90, 90)), format=format, sweep=sweep, force="regions", report=False
    )
    np.testing.assert_array_equal(READERS[format](f"out/regions.{format}").max_area.unique(), [100, np.nan])


def test_results_beside_the_images_are_not_taken_for_images():
    os.makedirs("scans/day")
    save("scans/day/a.png", blobs((40, 40)))
    for folder in ("scans/day", "scans/day", "scans"):
        assert fv.load("labels").write("scans/day", images=folder, format="zarr", report=False).images == 1
    assert fv.read("scans/day/mask").compute().shape == (40, 40)


def test_a_table_without_rows_keeps_its_header():
    fv.load("lines").write("out", images=np.zeros((9, 9)), report=False)
    assert Path("out/lines.csv").read_text().startswith("image,x0,y0,x1,y1,significance,")


def test_masks_and_labels_are_ome_zarr_and_same_names_stay_distinct():
    images = {"a/x.png": blobs((2100, 60), sigma=5), "b/x.png": blobs((50, 60))}
    for path, image in images.items():
        os.mkdir(path[0])
        save(path, image)
    fv.load("labels").write("out", images=["a", "b"], tile=700)
    for path in images:
        expected = fv.load("labels").run(images=path)
        for name in ("mask", "labels"):
            np.testing.assert_array_equal(
                fv.read(f"out/{name}/{path[:3]}.ome.zarr").compute(), expected[name]
            )
    group = zarr.open_group("out/labels/a/x.ome.zarr")
    assert [level["path"] for level in group.attrs["ome"]["multiscales"][0]["datasets"]] == ["0", "1", "2"]
    np.testing.assert_array_equal(group["2"][:], group["0"][::4, ::4])


def test_an_interrupted_or_fruitless_run_leaves_earlier_results_alone():
    graph = fv.load("regions")
    graph.write("out", images=blobs((80, 80)))
    Path("out/mine.txt").write_text("mine")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}

    def interrupt(what, done, total):
        if what == "images" and done == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        graph.write("out", images=[blobs((40, 40), seed) for seed in range(20)], progress=interrupt)
    assert graph.write("out", images="out/mine.txt").failed
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
