"""Upright crops, compared with the picture that the scene was made from."""

import csv
import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

import flowvision as fv
from datasets.make_demo import bracket, spanner
from tests.scenes import assert_same, photograph, save, template

MODELS = {"bracket": template(bracket), "spanner": template(spanner)[40:121]}
PLACED = [(spanner, 290.4, 100.2, -40, 0.9, 200), (bracket, 75.3, 190.6, 25, 1.15, 200)]
SCENE = photograph((300, 400), PLACED, noise=0)


@pytest.fixture(scope="module")
def graph():
    return fv.load("align").bind(models=MODELS, scale=(0.8, 1.2))


def assert_upright(crop, model):
    scale = next(scale for part, *_, scale, _ in PLACED if part.__name__ == model)
    expected = ndimage.gaussian_filter(70 + MODELS[model] * (130 / 255), 0.8 / scale)
    # The scene's blur is wrong at its border. A tenth of the contrast is a shift of 0.2 pixels.
    errors = abs(crop[: len(expected)] - expected)
    assert errors[~ndimage.maximum_filter(np.isnan(errors), 5)].max() < 13


def test_a_crop_matches_its_template_and_is_nan_outside_the_image(graph):
    result = graph.run(images=SCENE)
    crops = result["crops"]
    assert crops.model.values.tolist() == result["detections"].model.values.tolist() == ["spanner", "bracket"]
    assert (crops.height.values.tolist(), crops.pixels.shape) == ([81, 161], (2, 161, 161))
    for crop, model in zip(crops.pixels.values, crops.model.values, strict=True):
        assert_upright(crop, model)
    assert np.isnan(crops.pixels[0, 81:]).all()
    v, u = np.mgrid[-80:81, -80:81]
    x = 75.3 + 1.15 * (u * np.cos(np.radians(25)) + v * np.sin(np.radians(25)))
    assert np.isnan(crops.pixels.values[1][x < -1]).all()
    assert not np.isnan(crops.pixels.values[1][(x > 0) & (v < 50)]).any()


def test_mirroring_is_undone(graph):
    crops = graph.run(images=SCENE[:, ::-1], mirror=True)["crops"]
    assert_upright(crops.pixels.values[crops.model == "bracket"][0], "bracket")


def test_wide_margins_are_exact_across_tiles(graph):
    scene = SCENE.astype(np.float32)
    scene[20:30, 150:170] = np.nan
    whole = graph.run(images=scene, margin=90, zoom=0.5, workers=1)
    assert whole["crops"].width.values.tolist() == [170, 170]
    assert_same(whole, graph.run(images=scene, margin=90, zoom=0.5, tile=70, workers=2, cache="cache"))


def test_an_image_without_parts_has_no_crops(graph):
    assert graph.run(images=SCENE * 0)["crops"].pixels.shape == (0, 0, 0)


def test_files_are_tied_to_rows_and_replace_an_earlier_runs(cli):
    os.mkdir("scenes")
    save("scenes/a.png", SCENE)
    save("scenes/b.png", SCENE.astype(np.uint16) * 256)
    tifffile.imwrite("scenes/c.tif", SCENE / 255)
    words = "run", "align", "scenes", "--models", save("spanner.png", MODELS["spanner"]), "--scale", 0.9
    cli(*words, "--out", "scenes/out", "--expect", "spanner=1")
    with open("scenes/out/crops.csv") as file:
        files = [row["file"] for row in csv.DictReader(file)]
    assert files == [
        f"crops/{name}/0001-spanner.{kind}" for name, kind in zip("abc", ["png", "png", "tif"], strict=True)
    ]
    assert_upright(np.asarray(Image.open(f"scenes/out/{files[0]}")), "spanner")
    assert_upright(np.asarray(Image.open(f"scenes/out/{files[1]}")) / 256, "spanner")
    assert_upright(tifffile.imread(f"scenes/out/{files[2]}") * 255, "spanner")
    os.remove("scenes/b.png")
    assert "2 images" in cli(*words, "--out", "scenes/out")
    assert not Path("scenes/out/crops/b").exists()


def test_a_folder_that_no_run_wrote_is_left_alone(graph):
    os.makedirs("out/crops")
    Path("out/crops/mine.txt").write_text("keep")
    with pytest.raises(fv.StorageError, match="no run wrote"):
        graph.write("out", images=SCENE)
    assert os.listdir("out/crops") == ["mine.txt"]


def test_the_graph_offers_every_option_of_find2d(graph):
    assert fv.load("find2d").blueprint.parameters.keys() <= graph.blueprint.parameters.keys()
