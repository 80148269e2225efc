import re
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import numpy as np
from PIL import Image

import flowvision as fv
from tests.scenes import gear, photograph, template


def test_a_drawing_needs_no_dot_and_names_stay_text(monkeypatch):
    monkeypatch.setenv("PATH", "")
    graph = fv.Graph({"out": fv.otsu(fv.histogram(fv.placeholder("images")).named('<b a="1">&'))})
    graph.draw("graph.svg")
    graph.draw("graph.png")
    texts = {text.strip() for text in ElementTree.parse("graph.svg").getroot().itertext()}
    assert {'<b a="1">&', "otsu", "Histogram", "float"} <= texts
    assert Image.open("graph.png").height > 100


def test_the_report_is_offline_and_its_overlay_lies_on_the_part():
    scene = photograph((200, 260), [(gear, 150, 90, 0, 1, 220)])
    Path("bad.png").write_text("no image")
    written = fv.load("find2d").write(
        "out", images={"<script>": scene, "bad": "bad.png"}, models=template(gear)
    )
    page = Path("out/report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "not an image" in page
    assert {source[:11] for source in re.findall(r'src="([^"]*)', page)} == {"data:image/"}
    overlay = written.previews[0].overlay
    y, x = np.nonzero((np.array(overlay.picture) == (0, 224, 90)).all(axis=2))
    radii = np.hypot((x + 0.5) / overlay.zoom - 150.5, (y + 0.5) / overlay.zoom - 90.5)
    assert len(radii) > 500
    assert ((abs(radii - 24) < 1) | (abs(radii - 62) < 9)).all()


def test_every_kind_of_result_is_drawn():
    scene = photograph((200, 260), [(gear, 150, 90, 0, 1, 220)])
    points, mask = fv.detect_edges(scene), fv.threshold(scene, 150)
    segments = fv.segment(chains := fv.link_edges(points))
    for value in (
        points,
        chains,
        segments,
        fv.group(segments, min_significance=0),
        mask,
        fv.measure_regions(mask),
    ):
        picture = np.array(fv.Graph({"value": value}).write("out", tile=100).previews[0].overlay.picture)
        y, x = np.nonzero(np.ptp(picture, axis=2) > 30)
        zoom = picture.shape[1] / 260
        assert len(x) > 500, value
        assert max(abs(x / zoom - 150).max(), abs(y / zoom - 90).max()) < 73, value
