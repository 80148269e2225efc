"""The report in a browser, against scenes of known geometry."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import flowvision as fv
from flowvision.views.declared import chart_of
from tests.scenes import gear, photograph, save, template

SQUARES = {(30, 40): 10, (120, 30): 24, (200, 120): 16, (60, 130): 6}  # By centre, their sides.
GIGAPIXEL = 32768


def squares(count=4):
    image = np.full((180, 260), 40, np.uint8)
    for (x, y), side in list(SQUARES.items())[:count]:
        image[y - side // 2 : y + side // 2, x - side // 2 : x + side // 2] = 200
    return image


def is_green(colours):
    return colours[..., 1] > colours[..., [0, 2]].max(axis=-1) + 30


def is_red(colours):
    return (colours[..., 0] > 200) & (colours[..., 1] < 90)


def bounds(places):
    return places.real.min(), places.imag.min(), places.real.max(), places.imag.max()


def test_each_node_shows_its_result_and_the_table_is_linked(report):
    fv.load("regions").write("out", images=squares(), tile=100)
    report.open().click_node("mask")
    tinted = report.places(is_green)
    for (x, y), side in SQUARES.items():
        own = tinted[abs(tinted - complex(x, y)) < 30] + (0.5 + 0.5j)
        np.testing.assert_allclose(
            bounds(own), np.array([x, y, x, y]) + side / 2 * np.array([-1, -1, 1, 1]), atol=1
        )

    level = float(report.click_node("level").column("value")[0])
    chart = report.picture("#chart")
    bars = np.flatnonzero((chart[..., 2] > chart[..., 0] + 60).any(axis=0))
    line = np.median(np.nonzero(chart[60:, :, 0] > chart[60:, :, 2] + 120)[1])
    assert 40 <= level < 200
    assert (line - bars[0]) / np.ptp(bars) * 256 == pytest.approx(level, abs=2)

    report.click_node("regions")
    for order in (["36", "100", "256", "576"], ["576", "256", "100", "36"]):
        report.find("#table").get_by_role("button", name="area").click()
        assert report.column("area") == order
    report.find("#map").click(position=report.on_screen(200, 120))
    expect(report.find("#table tr.active")).to_contain_text("199.5")
    report.find("#table tbody tr").last.click()
    assert report.on_screen(59.5, 129.5)["x"] == pytest.approx(
        report.find("#map").bounding_box()["width"] / 2, abs=2
    )


def test_a_miss_is_explained_with_its_unsupported_edges(report):
    scene = photograph((220, 560), [(gear, x, 110, 0, 1, 220) for x in (100, 280, 460)])
    scene[:70, 220:340] = scene[:, 470:] = 70
    fv.load("find2d").write("out", images=scene, models={"gear": template(gear)}, min_score=0.7)
    scores = [float(text.split()[1]) for text in report.open().find("#crops .card span").all_inner_texts()]
    assert len(scores) == 2
    assert scores[0] > 0.95 > scores[1]
    assert abs(report.places(is_green) - (100 + 110j)).min() == pytest.approx(24, abs=3)

    miss = report.find("#rejected .card").first
    expect(miss).to_contain_text("gear")
    expect(miss).to_contain_text("min_score 0.7")
    miss.click()
    red, green = (
        places[abs(places - (460 + 110j)) < 80] for places in map(report.places, (is_red, is_green))
    )
    assert min(len(red), len(green)) > 200
    assert (red.real > 466).mean() > 0.95
    assert (green.real < 474).mean() > 0.95
    for node in ("features", "votes", "hypotheses", "candidates"):
        assert len(report.click_node(node).places(lambda colours: np.ptp(colours, axis=2) > 60)) > 100, node
    assert report.click_node("index").column("model") == ["gear"]


def test_a_collection_is_paged_and_names_stay_text(report, cli):
    odd = ["<img src=x onerror=document.write(1)>.png", "&lt;b&gt; <!--<script> {{ 7 }} é.png"]
    Path("in").mkdir()
    for number, name in enumerate([*odd, *(f"z{number:03}.png" for number in range(128))]):
        save(f"in/{name}", squares(1 + number % 3 + 3 * (number == 40)))
    Path("in/<b>bad.png").write_text("no image")
    node = "</script><i>\\N&amp;"
    regions = fv.measure_regions(fv.threshold(fv.placeholder("images"), 100).named(node))
    fv.Graph({"<u>": regions}, description="</title><s>").write("out", images="in")
    assert report.open().find("h1").inner_text() == "</title><s>"
    assert report.find("#summary").inner_text().startswith("131 images, 1 failed · <u>: 261 rows")
    assert report.column("image", "#failures") == ["in/<b>bad.png"]
    assert "not an image" in report.column("cause", "#failures")[0]
    assert report.find("#gallery .card b").all_inner_texts()[:2] == sorted(odd)
    assert node in report.find("#graph").text_content().replace("\u200b", "")
    assert report.find("img, i, u, s").count() == 0

    report.find("#gallery").get_by_label("Next page").click()
    assert report.find("#gallery .card b").first.inner_text() == "z012.png"
    report.find("#order").select_option("Most <u> first")
    report.find("#gallery .card").first.click()
    expect(report.find("#image")).to_have_text("in/z038.png")
    expect(report.find("#table tbody tr")).to_have_count(4)
    assert np.ptp(report.picture("#gallery .card canvas >> nth=0"), axis=2).max() > 40
    report.find("#filter").fill("127")
    report.find("#gallery .card").click()
    expect(report.find("#note")).to_contain_text("--report full")


@dataclass(frozen=True)
class Share(fv.Value):
    bright: float


@fv.node
def share(image: fv.Image) -> Share:
    return Share(float((image > 100).mean()))


@fv.node
def mean_share(shares: list[Share]) -> Share:
    return Share(float(np.mean([each.bright for each in shares])))


@chart_of.register
def _(value: Share, axes):
    axes.barh(0, value.bright, color="#00c000")
    axes.set(xlim=(0, 0.1))


def test_a_declared_chart_is_shown_for_each_image_and_for_all(report):
    own = share(fv.placeholder("images"))
    fv.Graph({"own": own, "all": mean_share(own)}).write("out", images=[squares(4), squares(0)])
    report.open()
    shares = []
    for node in ("share", "mean_share"):
        chart = report.click_node(node).picture("#chart img")
        shares.append(is_green(chart).mean())
        assert report.find("#map").is_visible() == (node == "share")
    assert shares[0] == pytest.approx(2 * shares[1], rel=0.15)
    assert shares[1] > 0.03


class Sparse:
    """A gigapixel of two greys, and squares of 6 pixels with a dark pixel in each, made when it is read."""

    shape, dtype, ndim = (GIGAPIXEL, GIGAPIXEL), np.dtype(np.uint8), 2
    corners = ((30_001, 29_003), (1_234, 20_000))

    def __getitem__(self, window):
        (top, bottom, _), (left, right, _) = (part.indices(GIGAPIXEL) for part in window)
        pixels = np.full((bottom - top, right - left), 20 + 80 * (top >= GIGAPIXEL // 2), np.uint8)
        for x, y in self.corners:
            if left <= x < right - 6 and top <= y < bottom - 6:
                pixels[y - top : y - top + 6, x - left : x - left + 6] = 250
                pixels[y - top + 2, x - left + 1] = 0
        return pixels


def test_a_gigapixel_zooms_to_single_pixels(report):
    fv.Graph({"regions": fv.measure_regions(fv.threshold(fv.placeholder("images"), 200))}).write(
        "out", images=Sparse(), tile=4096, workers=1
    )
    assert Path("out/report.html").stat().st_size < 2e6
    lower = report.open().places(lambda colours: (np.ptp(colours, axis=2) < 3) & (colours[..., 0] > 128))
    np.testing.assert_allclose(bounds(lower), [0, GIGAPIXEL / 2, GIGAPIXEL, GIGAPIXEL], atol=200)

    before = report.on_screen(0, 0)
    report.find("#map").hover()
    report.page.mouse.wheel(0, -60)
    expect(report.find(".leaflet-tile-container")).not_to_have_count(1)
    assert report.settled().on_screen(0, 0)["y"] < before["y"] - 100

    report.find("#table tbody tr").last.click()
    report.click_node("images").look_at(30_003, 29_005, 16)
    hole = report.places(lambda colours: colours.max(axis=2) < 100)
    np.testing.assert_allclose(bounds(hole), [30_001.5, 29_004.5, 30_002.5, 29_005.5], atol=0.15)


def test_a_full_report_has_every_pixel_and_row_and_comes_from_the_cache(report, cli):
    image = np.zeros((2100, 2300), np.uint8)
    image[::12, ::12] = 255
    np.save("dots.npy", image)
    command = "run", "regions", "dots.npy", "--tile", 1024, "--out", "out"
    cli(*command)
    assert "20,000 of 33,600 are drawn" in report.open().find("#note").inner_text()
    assert "0 pieces computed" in cli(*command, "--report", "full")
    assert json.loads(Path("out/run.json").read_text())["rows"] == {"regions": 33_600}
    report.open().click_node("images").look_at(2040, 2064, 12)
    lit = report.places(lambda colours: colours.min(axis=2) > 128)
    inside = lit[abs(lit - (2040 + 2064j)) < 15]
    nearest = np.round(inside / 12) * 12
    assert len(set(nearest.tolist())) == 5
    assert abs(inside - nearest).max() < 0.8
    report.click_node("regions")
    for x in (2028, 2040, 2052):
        report.find("#map").click(position=report.on_screen(x, 2064))
        label = 2064 // 12 * 192 + x // 12 + 1
        expect(report.find("#table tr.active, .leaflet-popup").filter(has_text=str(label))).to_have_count(1)


def test_points_and_traced_curves_are_shown_without_an_image(report, random):
    model, other = random.uniform(0, 100, (2, 14, 2))
    scene = np.r_[model + 200, other[:9] + np.array([0, 300]), random.uniform(0, 500, (60, 2))]
    fv.load("find_points").write("out", images=scene, models={"a": model, "b": other}, min_score=0.8)
    gaps = abs(report.open().places(is_green)[:, None] - (model + 200) @ [1, 1j])
    assert gaps.min(axis=1).max() < 5
    assert np.median(gaps.min(axis=0)) < 1
    report.find("#rejected .card").first.click()
    gaps = abs(report.places(is_red)[:, None] - (other[9:] @ [1, 1j] + 300j))
    assert max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) < 5

    Path("ring.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg"><circle cx="90" cy="70" r="40"/></svg>'
    )
    fv.load("traced").write("out", images="ring.svg")
    radii = abs(report.open().places(lambda colours: np.ptp(colours, axis=2) > 60) - (90 + 70j))
    assert len(radii) > 1000
    assert abs(radii - 40).max() < 1.5
