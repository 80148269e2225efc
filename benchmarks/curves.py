"""Lines on photographs of streets and rooms, and edges on a mosaic of them."""

import json

import cv2
import numpy as np

import flowvision as fv
from benchmarks.common import ed_seconds, edge_drawing, grey, mosaic, seconds, show
from benchmarks.scoring import line_f_measure


def run(data):
    scenes = json.loads((data / "urban/truth.json").read_text())["scenes"]
    images, truth = (
        [grey(data / "urban" / name) for name in scenes],
        [each["segments"] for each in scenes.values()],
    )
    graph = fv.load("lines")

    def lines(image):
        return graph.run(images=image, workers=1)["lines"]

    found = [
        np.stack([table[end] for end in ("x0", "y0", "x1", "y1")], axis=1) for table in map(lines, images)
    ]
    peer = line_f_measure([edge_drawing(image) for image in images], truth)
    show(
        "lines on urban, F", f"{line_f_measure(found, truth):.3f}", f"EdgeDrawing {peer:.3f}", "at least 0.74"
    )
    own, unit = np.mean(
        [(seconds(lambda image=image: lines(image)), ed_seconds(image)) for image in images], axis=0
    )
    show(
        "lines on urban, time",
        f"{own / unit:.2f} ED, {own * 1e3:.2f} ms",
        f"{unit * 1e3:.2f} ms",
        "at most 0.5 ED",
    )

    image, edges = mosaic(data, 4096), fv.load("edges")
    # The same smoothing, and the same contrasts in the units of Sobel's operator.
    low, high = (
        contrast * 255 * 0.641 * 4 for contrast in (edges.blueprint.argument(n)[1] for n in ("low", "high"))
    )
    peer = seconds(lambda: cv2.Canny(cv2.GaussianBlur(image, (7, 7), 1.0), low, high, L2gradient=True))
    own = seconds(lambda: edges.run(images=image, workers=1))
    rate = image.size / 1e6
    figure = f"{peer / own:.2f} times, {rate / own:.0f} Mpx/s"
    show(
        "linked edges with hysteresis, 4096²",
        figure,
        f"Gaussian and Canny {rate / peer:.0f} Mpx/s",
        "2 times",
    )
