"""A model's settings reach the node that describes it, and decide its cache key."""

import pickle

import numpy as np

import flowvision as fv

PIXELS = np.arange(48, dtype=np.uint8).reshape(6, 8)


@fv.node
def inverted(template: fv.Template) -> fv.Template:
    return 255 - template


@fv.node
def label_of(template: fv.Template) -> str:
    return template.settings.get("label", "none")


@fv.node
def listed(labels: list[str]) -> dict:
    return {"label": labels}


def test_settings_survive_pickling_and_cropping():
    template = fv.Template(PIXELS, PIXELS > 3, settings={"label": "nut"})
    for copy in pickle.loads(pickle.dumps(template)), template.crop(fv.Box(1, 1, 4, 4)), template.copy():
        assert copy.settings == {"label": "nut"}
    assert fv.Template(PIXELS).settings == {}


def test_settings_pass_through_nodes_and_enter_the_cache_key(tmp_path):
    graph = fv.Graph({"labels": listed(label_of(inverted(fv.placeholder("models", fv.Template))))})
    for label in "nut", "bolt":
        models = {"a": fv.Template(PIXELS, settings={"label": label}), "b": PIXELS}
        assert graph.run(models=models, cache=tmp_path)["labels"].label.values.tolist() == [label, "none"]
