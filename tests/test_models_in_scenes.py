"""Each kind of model is found in a scene of known geometry, with the right pose and origin."""

import csv
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ezdxf
import numpy as np
import pytest
from PIL import Image

import flowvision as fv
from datasets.make_demo import coverage
from tests.scenes import assert_same, blobs, computed, photograph, save

PIXELS_PER_MM = 2.5
CENTRE, ANGLE = 150.3 + 120.6j, 32


def lever(z):
    """In pixels from its centre, y down: 50 x 30 mm, with a hole, and a notch at the top right."""
    z = z / PIXELS_PER_MM
    is_notch = (z.real > 5) & (z.imag < -3)
    return (abs(z.real) < 25) & (abs(z.imag) < 15) & ~is_notch & (abs(z - (-13 + 4j)) > 5)


SCENE = photograph((240, 300), [(lever, CENTRE.real, CENTRE.imag, ANGLE, 1, 190)])
HOLE = CENTRE + (-13 + 4j) * PIXELS_PER_MM * np.exp(-1j * np.radians(ANGLE))


@pytest.fixture(autouse=True)
def _files(_own_folder):
    document = ezdxf.new(units=5)
    corners = [(10, 20), (15, 20), (15, 21.8), (13, 21.8), (13, 23), (10, 23)]
    document.modelspace().add_lwpolyline(corners, close=True)
    document.modelspace().add_circle((11.2, 21.1), 0.5)
    document.saveas("lever.dxf")
    Path("lever.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="100mm" height="50mm" viewBox="0 0 200 100">'
        '<path d="M20 10h60v24h40v36H20z"/><circle cx="44" cy="48" r="10" fill="white"/></svg>'
    )
    tight = (255 * coverage(lever, (75, 125), 62, 37)).round().astype(np.uint8)
    save("tight.png", tight)
    save("icon.png", np.dstack([np.zeros_like(tight), tight]))
    save("sheet.png", photograph((200, 260), [(lever, 160, 70, 0, 1, 190)], seed=1))


def assert_found(found, place, name):
    assert found.model.values.tolist() == [name]
    assert abs(complex(found.x.item(), found.y.item()) - place) < 0.1
    assert found.angle.item() == pytest.approx(ANGLE, abs=0.1)


@pytest.mark.parametrize("file", ["lever.dxf", "lever.svg", "tight.png", "icon.png"])
def test_a_file_alone_is_found_at_its_centre(file):
    found = fv.load("find2d").run(images=SCENE, models=file, pixels_per_unit=PIXELS_PER_MM)["detections"]
    assert_found(found, CENTRE, Path(file).stem)


@pytest.mark.parametrize(
    "entry",
    [
        'source = "lever.dxf"\norigin = [112, 211]',
        'source = "lever.svg"\norigin = [22, 24]',
        'source = "tight.png"\norigin = [29.5, 47]',
        'source = "sheet.png"\norigin = [127.5, 80]\nbox = [85, 20, 240, 125]',
    ],
)
def test_a_model_set_gives_the_origin_and_the_label(entry):
    Path("set.toml").write_text(f"version = 1\n[models.a]\npixels_per_unit = 2.5\nlabel = 'arm'\n{entry}")
    assert_found(fv.load("find2d").run(images=SCENE, models="set.toml")["detections"], HOLE, "arm")


def test_the_origin_option_is_in_the_pixels_of_the_file_though_it_is_padded():
    found = fv.load("find2d").run(images=SCENE, models="tight.png", origin=(29.5, 47))["detections"]
    assert_found(found, HOLE, "tight")


def test_a_mask_hides_what_differs():
    marked, wanted = np.array(Image.open("sheet.png")), np.ones((200, 260), bool)
    marked[65:105, 150:215], wanted[62:108, 147:218] = blobs((40, 65)), False
    model = fv.Model(marked, mask=wanted, box=(85, 20, 236, 121))
    found = fv.load("find2d").run(images=SCENE, models=model)["detections"]
    assert_found(found, CENTRE, "array")
    assert found.score > 0.9


def test_a_saved_matcher_finds_the_same_from_several_threads():
    bound = fv.load("find2d").bind(models="lever.dxf", pixels_per_unit=PIXELS_PER_MM, scale="0.9:1.1")
    bound.save("lever.fvm")
    os.remove("lever.dxf")
    loaded, expected = fv.load("lever.fvm"), bound.run(images=SCENE)
    with ThreadPoolExecutor(3) as threads:
        for result in threads.map(lambda _: loaded.run(images=SCENE, workers=1), range(3)):
            assert_same(result, expected)
            assert "shapes" not in computed(result)
    assert_found(loaded.run(images=SCENE, scale=1)["detections"], CENTRE, "lever")


def test_the_models_command_shows_what_was_extracted(cli):
    save("blank.png", SCENE * 0)
    Path("torn.svg").write_text("<svg")
    files = "lever.dxf", "blank.png", "torn.svg"
    said = cli("models", *files, "--pixels-per-unit", 2.5, "--origin", "112,211", "--out", "out", status=1)
    assert "2 of 3 models cannot be used" in said
    with open("out/models.csv") as file:
        blank, good, torn = csv.DictReader(file)
    assert "no edges" in blank["problem"]
    assert "not a valid SVG" in torn["problem"]
    assert (good["size"], good["symmetry"], good["problem"]) == ("137 x 87", "1", "")

    picture = np.asarray(Image.open(f"out/{good['picture']}"))[:-26]

    def marked(colour):
        y, x = np.nonzero((picture == colour).all(axis=2))
        return (x + 1j * y - complex(*picture.shape[1::-1]) / 2) * 136.7 / 800

    outline = marked((0x00, 0xE0, 0x5A))
    around = lever(outline[:, None] + 1.5 * np.exp(0.25j * np.pi * np.arange(8)))
    assert len(outline) > 1000
    assert (around.any(axis=1) & ~around.all(axis=1)).mean() > 0.98
    assert abs(marked((0x2E, 0xC4, 0xFF)).mean() - (-13 + 4j) * PIXELS_PER_MM) < 0.5
