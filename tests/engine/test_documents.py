"""Inputs that are no rasters."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import flowvision as fv
from flowvision.io import documents

GRAPH = """version = 1
outputs = ["total"]
inputs = { images = "Image", gains = "Gain" }
nodes.total = { op = "amplified_sum", image = "images", gain = "gains" }
"""


@dataclass(frozen=True, eq=False)
class Gain(fv.Document):
    factor: float


@fv.node
def amplified_sum(image: fv.Image, gain: Gain) -> float:
    return image.sum() * gain.factor


@pytest.fixture
def graph():
    Path("graph.toml").write_text(GRAPH)
    return fv.load("graph.toml", plugins=[amplified_sum])


def test_a_new_kind_pairs_up_with_images(graph):
    images = [np.ones((3, 4)), np.ones((5, 5))]
    assert graph.run(images=images, gains=[Gain(2.0), Gain(3.0)])["total"].values.tolist() == [24, 75]
    windowed = graph.run(images=images, gains=Gain(2.0), window=(1, 1, 3, 3), keep_statistics=True, tile=1)
    assert windowed["total"].values.tolist() == [8, 8]
    assert amplified_sum(images[0], Gain(0.5)).compute() == 6


def test_a_kind_without_a_format_refuses_files(graph):
    Path("one.gain").write_text("1.5")
    with pytest.raises(fv.InputError, match="Gain has no file format"):
        graph.bind(gains="one.gain")


def test_a_line_in_the_formats_gives_a_built_in_kind_its_files(monkeypatch):
    Path("stars.xy").write_text("x,y\n1,2\n3,4\n")
    monkeypatch.setitem(documents.FORMATS, "Points", documents.Format((".xy",), "points:parse_points"))
    (found,) = documents.find_documents(".", fv.Points)
    assert found.load().columns()["y"].tolist() == [2, 4]


def test_wrong_kinds_are_named(graph):
    with pytest.raises(fv.InputError, match="is no Gain"):
        graph.run(images=np.ones((2, 2)), gains=np.ones(3))
    with pytest.raises(fv.GraphError, match="'points' needs Points, but the input gives Image"):
        fv.survey_points(fv.read(np.ones((5, 2))))
    with pytest.raises(fv.GraphError, match="a window or a mask needs images"):
        fv.survey_points(np.ones((5, 2))).compute(window=(0, 0, 9, 9))
