"""Reports in headless Chromium. With FLOWVISION_SCREENSHOTS=DIR, each test leaves a picture there."""

import io
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

FLAGS = ("gpu", "quic", "background-networking", "component-update", "sync")


class Report:
    """A page as its reader handles it."""

    def __init__(self, page):
        self.page, self.find = page, page.locator

    def open(self, folder="out"):
        self.page.goto(Path(folder, "report.html").resolve().as_uri())
        return self.settled()

    def settled(self):
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        expect(self.find(".leaflet-tile:not(.leaflet-tile-loaded), .leaflet-zoom-anim")).to_have_count(0)
        return self

    def click_node(self, name):
        self.find("#graph .node[id^=n]").filter(has=self.page.get_by_text(name, exact=True)).first.click()
        return self.settled()

    def look_at(self, x, y, scale):
        """Zoom to at least so many screen pixels for one of the image."""
        script = """([x, y, scale]) => void report.map.map.setView(
            [y, x], Math.ceil(Math.log2(scale / report.map.fit)), {animate: false})"""
        self.page.evaluate(script, [x, y, scale])
        return self.settled()

    def on_screen(self, x, y):
        script = "([x, y]) => ({...report.map.map.latLngToContainerPoint([y, x])})"
        return self.page.evaluate(script, [float(x), float(y)])

    def picture(self, selector="#map"):
        shot = self.settled().find(selector).screenshot(style=".leaflet-control { display: none }")
        # The shot rounds the element's corners outwards, and the browser to the nearest pixel.
        left, top = (int(self.find(selector).bounding_box()[axis] % 1 >= 0.5) for axis in "xy")
        return np.array(Image.open(io.BytesIO(shot)).convert("RGB")).astype(int)[top:-1, left:-1]

    def places(self, is_wanted):
        """Where in the image, as x + iy, the map's colours meet a condition."""
        y, x = np.nonzero(is_wanted(self.picture()))
        script = """[[0, 0], [1, 1]].map((point) => ({...report.map.map.containerPointToLatLng(point)}))"""
        corner, next_corner = (complex(each["lng"], each["lat"]) for each in self.page.evaluate(script))
        return corner + (x + 1j * y + 0.5 + 0.5j) * (next_corner - corner).real

    def column(self, name, table="#table"):
        number = self.find(f"{table} th").all_inner_texts().index(name) + 1
        return self.find(f"{table} td:nth-child({number})").all_text_contents()


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[f"--disable-{each}" for each in FLAGS])


@pytest.fixture
def report(browser, request):
    """Any error in the page, and any request that is not for a file, fails the test."""
    expect.set_options(timeout=30_000)
    page, faults = browser.new_page(viewport={"width": 1200, "height": 800}, offline=True), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda asked: asked.url.startswith(("file:", "data:")) or faults.append(asked.url))
    yield Report(page)
    if folder := os.environ.get("FLOWVISION_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{request.node.name}.png"), full_page=True)
    page.close()
    assert not faults
