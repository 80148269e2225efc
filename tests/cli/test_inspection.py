"""`--expect`, and the warning that a search reached its work bound."""

import csv
from pathlib import Path

import numpy as np
import pytest

import flowvision as fv
from flowvision.cli.graph_command import _fill_switches
from tests.scenes import save

# An image's first two pixels say how many nuts it holds, and how many overloads.
PLUGIN = """
import numpy as np
import flowvision as fv

@fv.node
def count(templates: list[fv.Template]) -> int:
    return len(templates)

@fv.node
def repeat(image: fv.Image, models: int, *, pixel: int = 0) -> dict:
    return {"model": np.array(["nut"] * image[0, pixel], str)}
"""
GRAPH = """
version = 1
outputs = ["overloads", "found"]
inputs = { images = "Image", models = "Template" }
[nodes]
count = { op = "count", templates = "models" }
found = { op = "repeat", image = "images", models = "count" }
overloads = { op = "repeat", image = "images", models = "count", pixel = 1 }
"""


@pytest.fixture
def inspect(cli):
    Path("nodes.py").write_text(PLUGIN)
    Path("graph.toml").write_text(GRAPH)
    Path("set.toml").write_text(
        "version = 1\n[models]\nbolt = '0.png'\nm6 = {source = '0.png', label = 'nut'}"
    )
    for nuts in range(3):
        save(f"{nuts}.png", np.array([[nuts, 0]], np.uint8))
    common = "--models", "set.toml", "--plugin", "nodes.py", "--out", "out", "--no-report"
    return lambda *words, status=0: cli("run", "graph.toml", *words, *common, status=status)


def statuses():
    with open("out/images.csv") as file:
        return [(row["status"], row["unexpected"]) for row in csv.DictReader(file)]


def test_other_counts_are_flagged(inspect):
    said = inspect("?.png", "--expect", "nut=1", "--expect", "bolt=0", status=3)
    assert "2 of 3 images differ" in said
    assert statuses() == [
        ("unexpected", "nut: found 0, expected 1"),
        ("ok", ""),
        ("unexpected", "nut: found 2, expected 1"),
    ]
    assert "Warning" not in inspect("1.png", "2.png", "--expect", "nut=1:")


def test_a_failed_image_comes_before_an_unexpected_one(inspect):
    Path("bad.png").write_text("hello")
    inspect("0.png", "bad.png", "--expect", "nut=1:2", status=1)
    assert statuses() == [("unexpected", "nut: found 0, expected 1 to 2"), ("failed", "")]


@pytest.mark.parametrize(
    ("text", "message", "status"),
    [
        ("nutt=1", "did you mean 'nut'", 1),
        ("m6=1", "reported as 'nut'", 1),
        ("nut=-1", "give a count", 1),
        ("nut=3:2", "give a count", 1),
        ("nut", "like nut=2", 2),
    ],
)
def test_mistakes_are_reported_before_the_search(inspect, text, message, status):
    assert message in inspect("0.png", "--expect", text, status=status)
    assert not Path("out").exists()


def test_from_python(inspect):
    graph = fv.load("graph.toml", ["nodes.py"]).bind(models="set.toml", images="?.png")
    written = graph.write("out", report=False, expect={"nut": (0, 1)})
    assert written.unexpected == {"2.png": "nut: found 2, expected 0 to 1"}
    with pytest.raises(fv.GraphError, match="'model' column"):
        fv.load("regions").write("out", images="1.png", expect={"nut": 1})


def test_overloads_are_said_plainly_and_are_not_counted_as_parts(inspect):
    save("busy.png", np.array([[1, 4]], np.uint8))
    assert "reached its work bound in 4 places" in inspect("busy.png", "--expect", "nut=1")


def test_a_switch_needs_no_value():
    arguments = ["--mirror", "--out", "x", "--mirror", "false", "--mirror", "scenes/", "--mirror"]
    filled = ["--mirror=true", "--out", "x", "--mirror", "false", "--mirror=true", "scenes/", "--mirror=true"]
    assert _fill_switches(arguments, {"--mirror"}) == filled
