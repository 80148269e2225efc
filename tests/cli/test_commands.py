import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas
import pytest
from PIL import Image

from flowvision.catalog import bundled, find_ops, ready_graphs
from tests.scenes import blobs, bracket, gear, photograph, save, template

GRAPH = 'version = 1\noutputs = ["a"]\n[inputs]\nimages = "Image"\n[nodes]\n'


@pytest.fixture(autouse=True)
def files(_own_folder):
    os.mkdir("parts")
    os.mkdir("scenes")
    for part in (bracket, gear):
        save(f"parts/{part.__name__}.png", template(part))
    save(
        "scenes/one.png",
        photograph((220, 360), [(gear, 90, 100, 8, 0.8, 220), (bracket, 250, 110, 70, 1, 10)]),
    )
    save("blank.png", np.zeros((30, 30), np.uint8))
    Path("notes.png").write_text("not a picture")
    Path("op.toml").write_text(GRAPH + 'a = { op = "histgram", image = "images" }')
    Path("type.toml").write_text(GRAPH + 'a = { op = "otsu", histogram = "images" }')
    Path("cycle.toml").write_text(GRAPH + 'a = { op = "otsu", histogram = "a" }')
    Path("broken.py").write_text("1 / 0")


def nodes():
    return {node["name"]: node for node in json.loads(Path("out/run.json").read_text())["nodes"]}


def test_the_demo_finds_every_part_and_ends_with_a_picture(cli):
    assert Image.open(cli("demo", "--out", "shown").splitlines()[-1]).width >= 800
    found = pandas.read_csv("shown/detections.csv").sort_values("x")
    truth = sorted(
        json.loads((bundled("datasets/demo") / "truth.json").read_text()), key=lambda part: part[1]
    )
    assert found.model.tolist() == [part[0] for part in truth]
    np.testing.assert_allclose(found[["x", "y", "angle", "scale"]], [part[1:] for part in truth], atol=0.3)


@pytest.mark.parametrize(
    "arguments",
    [
        "scenes --models parts",
        "scenes/one.png --models parts/bracket.png parts/gear.png",
        "scenes/*.png --models parts/gear.png --models=parts/b*.png",
        "--models parts/bracket.png parts/gear.png --workers 1 scenes",
        "--models parts scenes",
    ],
)
def test_ways_to_give_models(cli, arguments):
    cli("run", "find2d", *arguments.split(), "--scale", "0.7:1.1", "--out", "out")
    found = pandas.read_csv("out/detections.csv")
    assert list(found)[:8] == ["image", "model", "x", "y", "angle", "scale", "score", "significance"]
    assert sorted(zip(found.image, found.model, strict=True)) == [
        ("scenes/one.png", "bracket"),
        ("scenes/one.png", "gear"),
    ]
    assert sorted(os.listdir("out")) == [
        "detections.csv",
        "images.csv",
        "overloads.csv",
        "report.html",
        "run.json",
    ]
    assert len(pandas.read_csv("out/images.csv")) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run regions gone.png", "gone.png: no such file"),
        ("run regions notes.png", "notes.png: not an image"),
        ("run find2d scenes --models blank.png", "the model blank.png: the template has no edges"),
        ("run find2d scenes --models notes.png", "the model notes.png: not an image"),
        ("run op.toml scenes", "unknown op 'histgram'; did you mean 'histogram'?"),
        ("run lines scenes --set lines.min_lenght=3", "did you mean 'min_length'?"),
        ("run lines scenes --sigma wide", "'sigma' cannot be 'wide'"),
        ("run type.toml scenes", "needs Histogram, but the input 'images' gives Image"),
        ("run cycle.toml scenes", "cycle, a -> a"),
        ("run gone.toml scenes", "no such graph file"),
        ("run lines scenes --plugin broken.py", "ZeroDivisionError"),
        ("run lines scenes --out blank.png", "cannot write to blank.png"),
        ("run lines scenes --window 900,0,999,50", "lies outside the 360 x 220 image"),
        ("run lines scenes --mask blank.png", "the mask is 30 x 30"),
        ("run lines scenes --scheduler nowhere", "neither a file nor an address"),
        ("run lines scenes --cache nosuch://x", "nosuch"),
        ("draw lines --out graph.gif", "unknown drawing format"),
    ],
)
def test_each_mistake_gives_one_clear_line(cli, arguments, message):
    (line,) = [
        line for line in cli(*arguments.split(), status=1).splitlines() if not line.startswith("Compiling")
    ]
    assert line.startswith("Error: ")
    assert message in line


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run find2d --models parts/bracket.png parts/gear.png", "put the images before --models"),
        ("run find2d scenes", "Missing option '--models'"),
        ("run regions", "at least one image"),
        ("run regions scenes --polarty dark", "--polarity"),
        ("cache prune --max-size lots", "not like 5GB"),
    ],
)
def test_wrong_usage(cli, arguments, message):
    assert message in cli(*arguments.split(), status=2)


def test_an_svg_in_place_of_an_image_names_the_graphs_that_take_it(cli):
    Path("box.svg").write_text('<?xml version="1.0"?>\n<svg><path d="M0 0 L50 0 L50 50Z"/></svg>')
    assert "traced_drawing" in cli("run", "drawing", "box.svg", status=1)


def test_a_bad_image_is_listed_and_the_others_are_kept(cli):
    assert "notes.png: not an image" in cli(
        "run", "regions", "notes.png", "blank.png", "scenes", "--out", "out", status=1
    )
    statuses = pandas.read_csv("out/images.csv")
    assert statuses.status.tolist() == ["failed", "ok", "ok"]
    assert statuses.regions.tolist() == [0, 0, len(pandas.read_csv("out/regions.csv"))]


def test_the_cache_from_plan_to_prune(cli, monkeypatch):
    run = "regions", save("blobs.png", blobs((90, 90))), "--out", "out", "--tile", 50
    assert "it has not run before" in cli("plan", *run)
    cli("run", *run, "--no-cache")
    assert not Path(".flowvision-cache").exists()
    cli("run", *run)
    assert Path(".flowvision-cache").exists()
    monkeypatch.setenv("FLOWVISION_CACHE", "moved")
    for expected in (4, 0):
        cli("run", *run)
        assert nodes()["regions"]["computed"] == expected
    assert "min_area changed from 1 to 5" in cli("plan", *run, "--min-area", 5)
    assert "it is forced" in cli("plan", *run, "--force", "regions")
    assert "measure_regions" in cli("cache", "list")
    assert "blobs.png" in cli("cache", "list", "--all")
    assert "intact" in cli("cache", "verify")
    next(Path("moved").glob("*/*/c.*")).write_bytes(b"garbage")
    assert "damaged" in cli("cache", "verify", status=1)
    assert "Removed 0 " in cli("cache", "prune", "--max-age", "1d")
    cli("cache", "prune", "--max-size", "0")
    assert "0 entries" in cli("cache", "list").splitlines()[-1][:9]


def test_a_parameter_may_share_its_name_with_an_option(cli):
    nodes = (
        'a = { op = "detect_edges", image = "images" }\n[parameters]\nwindow = "a.sigma"\nformat = "a.low"'
    )
    Path("names.toml").write_text(GRAPH + nodes)
    cli("run", "names.toml", "scenes", "--window", 1.5, "--set", "format=0.2", "--out", "out")
    assert json.loads(Path("out/run.json").read_text())["nodes"][0]["parameters"] == {
        "sigma": 1.5,
        "low": 0.2,
        "colour": False,
    }


def test_a_sweep(cli):
    cli("run", "regions", save("blobs.png", blobs((90, 90))), "--sweep", "min_area=1,50", "--out", "out")
    found = pandas.read_csv("out/regions.csv")
    assert (
        found.area[found.min_area == 50].tolist()
        == found.area[(found.min_area == 1) & (found.area >= 50)].tolist()
    )
    assert nodes()["counts"]["computed"] == 1


def test_listings_and_help(cli):
    assert all(name in cli("graphs") for name in ready_graphs())
    assert all(op in cli("nodes") for op in find_ops())
    assert "The width of the smoothing" in cli("nodes", "detect_edges")
    for op in "hash_vote", "verify":
        assert all(index in cli("nodes", op) for index in ("ModelIndex", "SolidIndex"))
    assert "--scale" in cli("run", "find2d", "--help")
    assert "--scheduler" in cli("run", "--help")
    cli("draw", "find2d", "--out", "graph.dot")
    assert "hash_vote" in Path("graph.dot").read_text()


def test_help_imports_nothing_heavy():
    script = "import sys, flowvision.cli; print({'numpy', 'numba', 'dask', 'zarr'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
