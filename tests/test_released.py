"""What users stored with an earlier release still opens."""

from pathlib import Path

import pytest

import flowvision as fv
from tests.scenes import PARTS, photograph, template


def test_a_graph_file_of_the_first_release():
    graph = fv.load(Path(__file__).parent / "released/find2d-0.1.toml")
    scene, models = (
        photograph((200, 200), [(PARTS["spanner"], 100, 95, 30, 0.9, 220)]),
        {name: template(part) for name, part in PARTS.items()},
    )
    found = graph.run(
        {"votes.min_support": 0.45, "features.low": 0.01}, images=scene, models=models, scale=(0.8, 1)
    )["detections"]
    assert found.model == "spanner"
    assert (found.x.item(), found.y.item(), found.angle.item()) == pytest.approx((100, 95, 30), abs=0.1)
