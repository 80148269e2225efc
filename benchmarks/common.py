"""Timing, test images and printing."""

import subprocess
import sys
import time

import cv2
import numpy as np
from PIL import Image


def seconds(function, repeats=5, clock=time.perf_counter):
    """The best of several warm runs."""
    function()
    times = []
    for _ in range(repeats):
        started = clock()
        function()
        times.append(clock() - started)
    return min(times)


def measured_command(*arguments):
    """Seconds, CPU seconds and peak megabytes of a command in a process of its own."""
    started = time.perf_counter()
    # A child counts the memory of the process that it forked from, so a small one stands in between.
    watcher = "import os, subprocess, sys; p = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL); "
    watcher += "_, status, usage = os.wait4(p.pid, 0); print(sum(usage[:2]), usage.ru_maxrss); "
    watcher += "sys.exit(bool(status))"
    command = [sys.executable, "-c", watcher, sys.executable, "-m", "flowvision", *map(str, arguments)]
    cpu, kilobytes = map(float, subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split())
    return time.perf_counter() - started, cpu, kilobytes / 1000


def grey(path):
    return np.array(Image.open(path).convert("L"))


def edge_drawing(image):
    detector = cv2.ximgproc.createEdgeDrawing()
    detector.detectEdges(image)
    return detector.detectLines()


def ed_seconds(image):
    """The unit ED: EdgeDrawing's time for edges and lines on this image, on one thread."""
    return seconds(lambda: edge_drawing(image), 3)


def mosaic(data, side, out=None):
    """A square of the urban photographs, side by side and repeating."""
    photos = [grey(path) for path in sorted((data / "urban").glob("*.jpg"))]
    out = np.empty((side, side), np.uint8) if out is None else out
    corners = [(top, left) for top in range(0, side, 480) for left in range(0, side, 640)]
    for number, (top, left) in enumerate(corners):
        place = out[top : top + 480, left : left + 640]
        place[:] = photos[number % len(photos)][: place.shape[0], : place.shape[1]]
    return out


def show(what, figure, peer="", target=""):
    notes = "".join(f"  [{label}: {text}]" for label, text in (("peer", peer), ("target", target)) if text)
    print(f"  {what:<48}{figure}{notes}", flush=True)
