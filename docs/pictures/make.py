"""Makes the pictures beside this file. Needs the `test` extra, and Chromium on the PATH."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import flowvision as fv

HERE = Path(__file__).resolve().parent
DEMO = HERE.parents[1] / "datasets/demo"
FLAGS = ("gpu", "quic", "background-networking", "component-update", "sync")


def screenshot(report, path):
    with sync_playwright() as playwright:
        flags = [f"--disable-{each}" for each in FLAGS]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1300, "height": 760}, offline=True)
        page.goto(report.as_uri())
        page.get_by_label("Show rejected").check()
        expect(page.locator(".leaflet-tile:not(.leaflet-tile-loaded)")).to_have_count(0)
        height = page.locator("#run").bounding_box()["y"]
        page.screenshot(path=path, full_page=True, clip={"x": 0, "y": 0, "width": 1300, "height": height})


with tempfile.TemporaryDirectory() as folder:
    scene = np.array(Image.open(DEMO / "scene.jpg"))
    find = fv.load("find2d").bind(models=DEMO / "models", scale=(0.7, 1.3))
    (preview,) = find.write(folder, images=scene).previews
    preview.overlay.picture.resize((1000, 750), Image.Resampling.LANCZOS).save(
        HERE / "found.jpg", subsampling=0
    )

    scene[60:200, 140:220] = scene[20:160, 270:350][::-1].clip(70, 130)  # Hides nearly half of a gear.
    find.write(folder, images={"scene.jpg": scene}, min_score=0.7)
    screenshot(Path(folder, "report.html"), HERE / "report.jpg")

    regions = fv.load("regions").bind(images=np.tile(scene, (14, 10)))
    regions.run(tile=2048)  # So that the times are without compiling.
    regions.run(tile=2048, cache=f"{folder}/cache")
    regions.draw(HERE / "graph.png", tile=2048, cache=f"{folder}/cache", min_area=20)
