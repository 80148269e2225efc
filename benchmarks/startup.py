"""How long a command takes to start, and what a bound graph adds to each frame."""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np

import flowvision as fv
from benchmarks.common import grey, seconds, show
from flowvision.catalog import bundled

FRAMES = 200


def run(data):
    photo = min((data / "urban").glob("*.jpg")).resolve()
    commands(photo)
    frames(grey(photo))


def commands(photo):
    # As after an installation, the package's bytecode is kept.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}

    def once(*arguments):
        with tempfile.TemporaryDirectory() as folder:  # So the cache of results starts empty.
            command = [sys.executable, *arguments]
            subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)

    def timed(*arguments):
        return f"{seconds(lambda: once(*arguments)):.2f} s"

    show("flowvision --help", timed("-m", "flowvision", "--help"), f"python {timed('-c', '')}", "0.3 s")
    lines = timed("-m", "flowvision", "run", "lines", photo, "--no-report")
    show("run lines, 640 x 480, no report", lines, f"import numba {timed('-c', 'import numba')}", "1.5 s")
    with tempfile.TemporaryDirectory() as kernels:
        environment["NUMBA_CACHE_DIR"], started = kernels, os.times()
        once("-m", "flowvision", "demo")
        spent = np.subtract(os.times(), started)
        show("the first demo", f"{spent[4]:.0f} s, {spent[2:4].sum():.0f} s of CPU", target="60 s")


def frames(image):
    graphs = {name: fv.load(name).bind() for name in ("regions", "lines")}
    graphs["find2d"] = fv.load("find2d").bind(models=bundled("datasets/demo") / "models")
    for name, graph in graphs.items():
        spent = []
        for _ in range(FRAMES):
            started = time.perf_counter()
            result = graph.run(images=image, workers=1)
            result[next(iter(result))]
            took, inside = time.perf_counter() - started, sum(node.seconds for node in result.nodes)
            spent.append((took - inside, inside))
        outside, inside = np.median(spent, axis=0) * 1e3
        show(
            f"{name}, bound, time outside its nodes",
            f"{outside:.2f} ms, beside {inside:.2f} ms",
            target="0.5 ms",
        )
