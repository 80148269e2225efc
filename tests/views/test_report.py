import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import flowvision as fv
from flowvision.views.declared import marks_of
from tests.scenes import blobs, gear, photograph, template


def embedded(name):
    page = Path("out/report.html").read_text()
    return json.loads(re.search(f'<script type="application/json" id="{name}">(.*?)</script>', page)[1])


def layers(sheet=0):
    return {layer["title"]: layer for layer in embedded(f"sheet-{sheet}")["layers"]}


def test_the_overlay_lies_on_the_part():
    scene = photograph((200, 260), [(gear, 150, 90, 0, 1, 220)])
    written = fv.load("find2d").write("out", images=scene, models=template(gear))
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


def test_the_report_runs_no_node_again_and_changes_no_count():
    calls = []

    @fv.node
    def dear(image: fv.Image) -> fv.Image:
        calls.append(1)
        return image // 2

    graph = fv.Graph({"regions": fv.measure_regions(fv.threshold(dear(blobs((90, 130))), 60))})
    for tile in (40, 200):
        counts = [
            [(node.computed, node.cached) for node in graph.write("out", tile=tile, report=wanted).nodes]
            for wanted in (False, True)
        ]
        assert counts[0] == counts[1]
        assert all(layer["pictures"] or layer["batches"] for layer in layers().values())
    assert len(calls) == 4


def test_a_cached_run_shows_the_same():
    seen = []
    for _ in range(2):
        fv.load("lines").write("out", images=blobs((150, 170), sigma=6), tile=64, cache="cache")
        seen.append(layers())
    assert seen[0] == seen[1]
    assert [title for title, layer in seen[0].items() if layer["batches"]] == [
        "lines",
        "chains/edges",
        "chains/points",
    ]


def test_workers_make_the_same_sheets(cluster):
    images, seen = {"small": blobs((60, 60)), "tiled": blobs((150, 170))}, []
    for options in ({}, {"scheduler": cluster}):
        fv.load("regions").write("out", images=images, tile=64, cache=f"cache{len(seen)}", **options)
        seen.append([layers(0), layers(1)])
    assert seen[0] == seen[1]


def test_size_does_not_follow_the_number_of_images_or_rows(random):
    sizes = []
    for images in ([blobs((40, 40))] * 150, [blobs((40, 40))] * 450):
        fv.load("regions").write("out", images=images)
        sizes.append(Path("out/report.html").stat().st_size)
    assert sizes[1] - sizes[0] < 300 * 100
    noise = random.integers(0, 256, (2500, 2500), np.uint8)
    assert fv.load("regions").write("out", images=noise, level=220).rows["regions"] > 400_000
    assert Path("out/report.html").stat().st_size < 12e6


def test_images_past_the_size_limit_are_only_listed(monkeypatch):
    monkeypatch.setattr("flowvision.delivery.reporting.MOST_BYTES", 50_000)
    fv.load("regions").write("out", images=[blobs((60, 60))] * 20)
    sheets = [entry["sheet"] for entry in embedded("data")["entries"]]
    assert (len(sheets), sheets[0], sheets[-1]) == (20, 0, None)


def test_an_unexpected_image_is_shown_in_full_however_late_it_comes():
    @fv.node
    def spots(image: fv.Image) -> fv.Table:
        y, x = np.nonzero(image)
        return fv.Table.at(x, y, model=np.full(len(x), "spot"))

    images = [np.eye(2 + (number == 130)) for number in range(140)]
    fv.Graph({"spots": spots(fv.placeholder("images"))}).write("out", images=images, expect={"spot": 2})
    entries = embedded("data")["entries"]
    assert entries[129]["sheet"] is None
    assert layers(entries[130]["sheet"])["spots"]["total"] == 3


def test_a_result_that_cannot_be_shown_costs_the_run_nothing():
    class Odd(fv.Table):
        pass

    @marks_of.register(Odd)
    def _(value, marks):
        raise ZeroDivisionError("no marks today")

    def odd(image):
        return Odd.at([1], [2])

    odd.__annotations__ = {"image": fv.Image, "return": Odd}
    assert fv.Graph({"odd": fv.node(odd)(np.eye(5))}).write("out").rows == {"odd": 1}
    assert "no marks today" in layers()["odd"]["note"]


def test_rows_that_users_see_as_several_stay_linked_to_their_marks():
    class Dashes(fv.Table):
        def columns(self, rows_before=0):
            x = np.repeat(self["x"], self["dashes"])
            return {"x0": x, "y0": x, "x1": x + 1, "y1": x, "confirmed": x > 2}

    def dashes(image):
        return Dashes.at([1.0, 3.0], [1.0, 3.0], dashes=[2, 3])

    dashes.__annotations__ = {"image": fv.Image, "return": Dashes}
    graph = fv.Graph({"dashes": fv.node(dashes)(np.eye(5))})
    layer = graph.write("out").previews[0].sheet.layers[0]
    assert (layer.total, layer.columns["x0"].tolist()) == (5, [1, 1, 3, 3, 3])
    assert layer.marks.batches[0].rows.tolist() == [0, 1, 2, 3, 4]
    marks_of.register(Dashes, lambda table, marks: marks.dots(table["x"]))
    layer = graph.write("out").previews[0].sheet.layers[0]
    assert (layer.columns["x0"].tolist(), layer.columns["rows"].tolist()) == ([1, 3], [2, 3])


def test_each_choice_of_a_sweep_is_a_layer():
    fv.load("regions").write("out", images=blobs((90, 90)), sweep={"min_area": [1, 50]}, tile=40)
    found = fv.load("regions").run(images=blobs((90, 90)))["regions"].area
    totals = [layers()[f"regions [min_area={least}]"]["total"] for least in (1, 50)]
    assert totals == [len(found), (found >= 50).sum()]


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        (["bin/flowvision", "run", "a b.png"], "flowvision run 'a b.png'"),
        (
            ["flowvision", "--cache=s3://me:secret@bucket/c?key=secret"],
            "flowvision '--cache=s3://…@bucket/c?…'",
        ),
        (["/home/me/job.py", "--password", "secret"], "python job.py"),
    ],
)
def test_the_command_and_versions_are_recorded_without_secrets(monkeypatch, arguments, shown):
    monkeypatch.setattr(sys, "argv", arguments)
    fv.load("regions").write("out", images=np.eye(9))
    assert embedded("data")["command"] == shown
    assert embedded("data")["versions"]["numpy"] == np.__version__
    assert "secret" not in Path("out/report.html").read_text() + Path("out/run.json").read_text()
