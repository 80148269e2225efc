import json
import pickle
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import numpy as np
import pygraphviz
import pytest
from PIL import Image

import flowvision as fv
from tests.scenes import blobs, gear, save, template, washer

SVG = "{http://www.w3.org/2000/svg}"


def boxes(source="graph.svg"):
    """Each box's lines, by the first."""
    groups = ElementTree.parse(source).iterfind(f".//{SVG}g[@class='node']")
    lines = [[text.text.replace("\u200b", "") for text in group.iter(f"{SVG}text")] for group in groups]
    return {each[0]: each[1:] for each in reversed(lines)}


@pytest.mark.parametrize(
    "name", ['<b a="1">&', "&lt;&x;&#0;", "\\N\\G\\n\\", '"]; x [label=<', "é 漢 {a|b}", "-->"]
)
def test_a_drawing_needs_no_dot_and_names_stay_text(monkeypatch, name):
    monkeypatch.setenv("PATH", "")
    graph = fv.Graph({"out": fv.otsu(fv.histogram(fv.placeholder("images")).named(name))})
    for suffix in ("svg", "png", "dot"):
        graph.draw(f"graph.{suffix}")
    assert set(boxes()) == {"images", name, "otsu", "out"}
    assert {"Histogram", "float"} <= {
        text.strip() for text in ElementTree.parse("graph.svg").getroot().itertext()
    }
    assert len(pygraphviz.AGraph("graph.dot")) == 4
    assert Image.open("graph.png").height > 100


def test_control_characters_and_undecodable_bytes_are_spelled_out():
    fv.Graph({"out": fv.histogram(fv.placeholder("a\x01\n\udce9"))}).draw("graph.svg")
    assert "a\\x01\\n\\udce9" in boxes()


def test_fan_out_and_parameters(cli):
    cli("draw", "find2d", "--scale", "0.7:1.4")
    assert boxes()["votes"][1] == "per image \u00d7 tile \u00d7 shard"
    assert boxes()["index"][1] == "once"
    assert "scale=0.7:1.4" in " ".join(boxes()["shapes"])
    graph = fv.load("find2d").bind(images=blobs((90, 130)), models=[template(gear), template(washer)])
    graph.run(tile=64, shards=2, cache="cache").draw("graph.svg")
    for _ in range(2):
        assert boxes()["votes"][1] == "1 image \u00d7 6 tiles \u00d7 2 shards"
        assert boxes()["shapes"][1] == "2 models"
        graph.draw("graph.svg", tile=64, shards=2, cache="cache")


def test_cache_state_time_and_size(cli):
    given = "regions", save("a.png", blobs((100, 100))), "--tile", 50
    cli("draw", *given)
    assert boxes()["counts"][-1] == "4 to run"
    cli("run", *given, "--out", "out")
    cli("draw", "out")
    ran = boxes()["counts"][-1].split(" · ")
    assert ran[0] == "4 computed"
    assert ran[1].endswith("s")
    assert 2 < float(ran[2].removesuffix(" kB")) < 5  # 256 counts and their values.
    cli("draw", *given, "--min-area", 9)
    assert boxes()["counts"][-1].split(" · ") == ["4 cached", *ran[1:]]
    assert boxes()["regions"][-1] == "4 to run"


def test_the_record_of_an_early_release_is_drawn_and_anything_else_refused(cli):
    node = {"name": "counts", "op": "histogram", "computed": 1, "cached": 0, "seconds": 2.5, "parameters": {}}
    Path("run.json").write_text(json.dumps({"version": 1, "nodes": [node]}))
    cli("draw", "run.json")
    assert boxes() == {"counts": ["histogram", "1 computed · 2.5 s"]}
    assert "unknown drawing format" in cli("draw", "run.json", "--out", "graph.gif", status=1)
    for text in ("", "[]", '{"nodes": [1]}'):
        Path("run.json").write_text(text)
        assert "not the record of a run" in cli("draw", ".", status=1)


def test_notebooks_show_graphs_and_lazy_values_without_computing():
    @fv.node
    def never(image: fv.Image) -> fv.Image:
        raise AssertionError

    value = never(np.eye(3))
    model = fv.describe_model(fv.placeholder("parts", fv.Template))
    for shown, name in ((value, "never"), (fv.Graph({"out": value}), "never"), (model, "describe_model")):
        Path("graph.svg").write_text(shown._repr_svg_(), "utf-8")
        assert name in boxes()


def test_a_pickled_result_still_draws():
    @fv.node
    def local(image: fv.Image) -> float:
        return 1.0

    pickle.loads(pickle.dumps(fv.Graph({"out": local(np.eye(3))}).run())).draw("graph.svg")
    assert boxes()["local"][-1].startswith("1 computed")
