"""A bound graph saves, loads and serves several threads."""

import json
import os
import pickle
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import flowvision as fv
from tests.scenes import assert_same, blobs, computed, save

PLUGIN = """
import flowvision as fv

@fv.node
def weigh(template: fv.Template, *, gain: float = 1.0) -> float:
    return gain * float(template.filled().sum()) + template.settings.get("max_count", 0)

@fv.node
def total(weights: dict[str, float]) -> str:
    return repr(weights)

@fv.node
def report(image: fv.Image, index: str, *, note: str = "") -> dict:
    return {"index": index, "note": note}
"""
GRAPH = """
version = 1
outputs = ["found"]
inputs = { images = "Image", models = "Template" }
parameters = { gain = "weights.gain", note = "found.note" }
[nodes]
weights = { op = "weigh", template = "models" }
index = { op = "total", weights = "weights" }
found = { op = "report", image = "images", index = "index" }
"""
ONES = np.full((4, 5), 2, np.uint16)


@pytest.fixture
def bound():
    Path("nodes.py").write_text(PLUGIN)
    Path("graph.toml").write_text(GRAPH)
    models = {"a": save("a.png", ONES), "b": fv.Model(ONES, mask=np.eye(4, 5), max_count=100)}
    return fv.load("graph.toml", ["nodes.py"]).bind(models=models, gain=2)


def test_a_saved_matcher_needs_neither_its_models_nor_indexing(bound):
    bound.save("parts.fvm")
    expected = bound.run(images=ONES)
    os.remove("a.png")
    result = fv.load("parts.fvm", ["nodes.py"]).run(images=ONES)
    assert_same(result, expected)
    assert result["found"]["index"].item() == "{'a': 80.0, 'b': 116.0}"
    assert computed(result) == computed(expected) == {"found": 1}


def test_other_parameters_or_code_rebuild_the_index_from_the_stored_templates(bound, monkeypatch):
    bound.save("parts.fvm")
    os.remove("a.png")
    assert (
        fv.load("parts.fvm", ["nodes.py"]).run(images=ONES, gain=1)["found"]["index"]
        == "{'a': 40.0, 'b': 108.0}"
    )
    Path("nodes.py").write_text(PLUGIN.replace("gain * ", "-gain * "))
    edited = fv.load("parts.fvm", ["nodes.py"])
    assert edited.run(images=ONES)["found"]["index"] == "{'a': -80.0, 'b': 84.0}"
    edited.save("parts.fvm")
    assert computed(fv.load("parts.fvm", ["nodes.py"]).run(images=ONES)) == {"found": 1}
    for module in "engine.context", "io.matcher_file":
        monkeypatch.setattr(f"flowvision.{module}.package_digest", lambda: "a later release")
    later = fv.load("parts.fvm", ["nodes.py"]).run(images=ONES)
    assert computed(later) == {"weights": 2, "index": 1, "found": 1}


def test_on_the_command_line_it_is_a_graph_that_shares_its_cache(bound, cli):
    bound.save("parts.fvm")
    bound.run(images="a.png", note="hello", cache=".flowvision-cache")
    assert "0 pieces computed" in cli("run", "parts.fvm", "a.png", "--plugin", "nodes.py", "--note", "hello")
    assert "'b': 116.0" in Path("flowvision-out/found.csv").read_text()
    assert "parts.fvm: node 'weights': unknown op" in cli("run", "parts.fvm", "a.png", status=1)


def test_an_index_is_not_saved_with_other_templates_than_its_own(bound):
    bound.save("parts.fvm")
    before = Path("parts.fvm").read_bytes()
    save("a.png", ONES + 1)
    with pytest.raises(fv.InputError, match="models have changed"):
        bound.save("parts.fvm")
    assert Path("parts.fvm").read_bytes() == before


def test_a_failed_save_leaves_the_old_file(bound, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    Path("parts.fvm").write_text("old")
    names = os.listdir()
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(fv.StorageError, match="No space left"):
        bound.save("parts.fvm")
    assert (Path("parts.fvm").read_text(), sorted(os.listdir())) == ("old", sorted(names))


def test_damaged_and_newer_files_are_refused(bound):
    bound.save("parts.fvm")
    whole = Path("parts.fvm").read_bytes()
    for content in whole[:-30], whole.replace(b"116.0", b"117.0"):
        Path("bad.fvm").write_bytes(content)
        with pytest.raises(fv.GraphError, match="damaged"):
            fv.load("bad.fvm", ["nodes.py"])
    with zipfile.ZipFile("new.fvm", "w") as archive:
        archive.writestr("matcher.json", json.dumps({"version": 2}))
    with pytest.raises(fv.GraphError, match="upgrade flowvision"):
        fv.load("new.fvm")


def test_toml_still_holds_the_graph_alone(bound):
    bound.save("plain.toml")
    assert not fv.load("plain.toml", ["nodes.py"]).bound_inputs


def test_a_bound_graph_can_be_sent_to_another_process():
    graph = pickle.loads(pickle.dumps(fv.load("regions").bind(images=blobs((50, 50)))))
    assert graph.run()["regions"].sizes["row"]


def test_concurrent_first_runs_build_the_index_once():
    builds = []

    @fv.node
    def slow_count(templates: list[fv.Template]) -> int:
        builds.append(time.sleep(0.2))
        return len(templates)

    @fv.node
    def scaled(image: fv.Image, count: int) -> float:
        return count * float(image.max())

    count = slow_count(fv.placeholder("models", fv.Template))
    graph = fv.Graph({"value": scaled(fv.placeholder("images"), count)}).bind(models=[ONES] * 3)
    with ThreadPoolExecutor(6) as threads:
        values = list(threads.map(lambda n: graph.run(images=ONES * n)["value"].item(), range(6)))
    assert (values, len(builds)) == ([6 * n for n in range(6)], 1)
