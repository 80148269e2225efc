"""Model sets, folders of models, and what is said of those that cannot be used."""

import os
from pathlib import Path

import numpy as np
import pytest

import flowvision as fv
from tests.scenes import blobs, save
from tests.templates import templates

SHEET = blobs((60, 80))
SVG = '<svg xmlns="http://www.w3.org/2000/svg"><circle cx="5" cy="7" r="4"/></svg>'


@fv.node
def summarise(template: fv.Template) -> str:
    if template.pixels.min() == template.pixels.max():
        raise fv.InputError("it is blank")
    return f"{template.settings.get('label')} {template.shape}"


@fv.node
def gathered(summaries: dict[str, str]) -> dict:
    return {"name": list(summaries), "summary": list(summaries.values())}


LISTING = fv.Graph({"models": gathered(summarise(fv.placeholder("models", fv.Template)))})


@pytest.fixture(autouse=True)
def _files(_own_folder):
    os.makedirs("lib/art")
    save("lib/art/sheet.png", SHEET)
    save("lib/art/mask.png", SHEET > 128)
    Path("lib/art/ring.SVG").write_text(SVG)


def model_set(text):
    Path("lib/set.toml").write_text(f"version = 1\n{text}")
    return "lib/set.toml"


def test_each_model_has_its_own_source_and_settings():
    made = templates(
        model_set("""
        [defaults]
        source = "art/sheet.png"
        scale = "0.8:1.2"
        [models]
        ring = 'art\\ring.SVG'
        whole = { scale = 2, label = "sheet" }
        [models.chip]
        box = [10, 20, 50, 45]
        mask = "art/mask.png"
        origin = [12.5, 21]
        max_count = 3
        """)
    )
    assert list(made) == ["chip", "ring", "whole"]
    np.testing.assert_array_equal(made["chip"].pixels, SHEET[20:45, 10:50])
    np.testing.assert_array_equal(made["chip"].valid, SHEET[20:45, 10:50] > 128)
    assert made["chip"].settings == {"scale": [0.8, 1.2], "origin": [2.5, 1], "max_count": 3}
    assert made["whole"].settings == {"scale": [2, 2], "label": "sheet"}
    assert made["ring"].settings["unit_centre"] == pytest.approx([5, 7], abs=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it has no models"),
        ("[model.a]", "unknown key 'model'; did you mean 'models'"),
        ("[models.a]\nlabel = 'b'", "model 'a': 'source' is missing"),
        ("[models]\na = 'gone.png'", "model 'a': lib/gone.png: no such file"),
        ("[models]\na = 'art'", "model 'a': its source holds 3 files"),
        (
            "[defaults]\nscale = [2, 1]\n[models.a]",
            r"\[defaults\]: 'scale' cannot be \[2, 1\]: give the least",
        ),
        ("[models.a]\nsource = 'art/sheet.png'\nminscore = 1", "model 'a': unknown key 'minscore'; did you"),
        ("[models.a]\nsource = 'art/sheet.png'\nbox = [1, 2, 3]", "model 'a': 'box' cannot be .* too few"),
        ("[models.a]\nsource = 'art/sheet.png'\nlayers = ['x']", "model 'a': 'layers' is for DXF"),
        ("[models.a]\nsource = 'art/ring.SVG'\nmask = 'art/mask.png'", "model 'a': 'mask' is for pictures"),
        ("[models]\na = 3\nb = 'gone.png'", "(?s)model 'a': .* table .*model 'b': "),
    ],
)
def test_mistakes_are_named_before_a_pixel_is_read(text, message):
    with pytest.raises(fv.InputError, match=message):
        LISTING.bind(models=model_set(text))


def test_the_version_is_checked():
    for text, message in ("[models]", "begins with version = 1"), ("version = 2", "upgrade flowvision"):
        Path("set.toml").write_text(text)
        with pytest.raises(fv.InputError, match=message):
            LISTING.bind(models="set.toml")


def test_settings_from_python_are_checked_too():
    with pytest.raises(fv.InputError, match="'min_score' cannot be 7"):
        LISTING.bind(models=fv.Template(SHEET, settings={"min_score": 7}))


def test_drawings_are_models_but_not_images():
    assert list(templates("lib")) == list(templates("lib/art/*")) == ["mask", "ring", "sheet"]
    assert len(fv.read("lib").producer.sources) == 2


def test_an_edit_to_the_set_or_the_drawing_is_never_stale():
    def summary(label):
        models = model_set(f"[models.a]\nsource = 'art/ring.SVG'\nlabel = '{label}'")
        return LISTING.run(models=models, cache="cache")["models"].summary.item()

    assert [summary("x"), summary("y")] == ["x (560, 560)", "y (560, 560)"]
    Path("lib/art/ring.SVG").write_text(SVG.replace("circle", "ellipse").replace('r="4"', 'rx="4" ry="2"'))
    assert summary("y") == "y (304, 560)"


def test_settings_reach_a_cluster(cluster, tmp_path):
    models = {"a": fv.Model("lib/art/ring.SVG", label="x"), "b": fv.Model(SHEET, box=(0, 0, 9, 5), label="y")}
    found = LISTING.run(models=models, scheduler=cluster, cache=tmp_path / "cache")["models"]
    assert found.summary.values.tolist() == ["x (560, 560)", "y (5, 9)"]


@pytest.mark.parametrize("cache", [None, "cache"])
def test_every_unusable_model_is_named(cache):
    save("lib/blank.png", SHEET * 0)
    Path("lib/torn.svg").write_text(SVG[:50])
    Path("lib/text.png").write_text("hello")
    with pytest.raises(fv.UnusableModelsError, match="3 models cannot be used") as caught:
        LISTING.run(models="lib", cache=cache)
    causes = {
        "lib/blank.png": "it is blank",
        "lib/text.png": "not an image",
        "lib/torn.svg": "not a valid SVG",
    }
    assert {model: why[: len(causes[model])] for model, why in caught.value.reasons.items()} == causes
