"""Every ready graph on default settings, on inputs that nothing was tuned on, at two sizes."""

import contextlib
import multiprocessing
import resource
import runpy
import signal
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import data as samples
from skimage import feature, filters, measure, segmentation

import flowvision as fv
from benchmarks.common import edge_drawing, measured_command, seconds
from flowvision.catalog import ready_graphs
from flowvision.vision.maths.jit import announcing_compilation

SIZES = {"small": (480, 640), "large": (1518, 2024)}
ROWS = {"small": 1000, "large": 10_000}
LONGEST_SECONDS = 20


def scenes(shape):
    """A larger scene repeats the content, so that it holds ten times as much of everything."""

    def filled(picture):
        spare = [(0, max(side - had, 0)) for side, had in zip(shape, picture.shape, strict=False)]
        return np.pad(picture, spare + [(0, 0)] * (picture.ndim - 2), "symmetric")[: shape[0], : shape[1]]

    random = np.random.default_rng(0)
    return {
        "photo": filled(samples.camera()),
        "scan": filled(samples.page()),
        "noise": random.integers(0, 256, shape, np.uint8),
        "blank": np.full(shape, 200, np.uint8),
        "16-bit": filled(samples.coins()) * np.uint16(16) + random.integers(0, 16, shape, np.uint16),
        "RGB": filled(samples.coffee()),
    }


def _write_documents(folder, rows):
    random, side = np.random.default_rng(0), 12 * rows**0.5
    points = random.uniform(0, side, (rows, 2))
    np.savetxt(folder / "points.csv", points, delimiter=",", header="x,y", comments="")
    boxes = "".join(f'<path d="M{x:.1f} {y:.1f} h20 v12 h-20 Z"/>' for x, y in 3 * points[: rows // 4])
    (folder / "outlines.svg").write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{3 * side + 20:.0f}" height="{3 * side + 20:.0f}">'
        f'<g fill="none" stroke="black">{boxes}</g></svg>'
    )
    count = rows // 20
    nodes = ", ".join(f"n{each} = {{ sides = {random.integers(3, 7)} }}" for each in range(count))
    arcs = ", ".join(f'["n{each}", "on", "n{random.integers(each)}"]' for each in range(1, count))
    (folder / "network.toml").write_text(f"version = 1\nnodes = {{ {nodes} }}\narcs = [{arcs}]")


def _write_inputs():
    for size, shape in SIZES.items():
        Path(size).mkdir()
        for kind, pixels in scenes(shape).items():
            Image.fromarray(pixels).save(f"{size}/{kind}.png", compress_level=1)
        _write_documents(Path(size), ROWS[size])


def _bytes(path):
    pixels = cv2.imread(str(path), cv2.IMREAD_ANYDEPTH)
    return pixels if pixels.dtype == np.uint8 else cv2.convertScaleAbs(pixels, alpha=255 / pixels.max())


def _mask(path):
    return cv2.threshold(_bytes(path), 0, 1, cv2.THRESH_OTSU)[1]


def _watershed(path):
    distance = ndimage.distance_transform_edt(mask := _mask(path))
    peaks = np.zeros(mask.shape, bool)
    peaks[tuple(feature.peak_local_max(distance, exclude_border=False).T)] = True
    return segmentation.watershed(-distance, measure.label(peaks), mask=mask)


BASELINES = {
    "EdgeDrawing": lambda path: edge_drawing(_bytes(path)),
    "components": lambda path: cv2.connectedComponentsWithStats(_mask(path)),
    "Canny": lambda path: cv2.Canny(cv2.GaussianBlur(_bytes(path), (7, 7), 1.0), 30, 60, L2gradient=True),
    "Sauvola": lambda path: filters.threshold_sauvola(_bytes(path), 51),
    "watershed": _watershed,
}
ON_REGIONS = "classify classify_regions cluster features figures labels match_graph parse parse_layout parts"
BASELINE_OF = {"edges": "Canny", "binarize": "Sauvola", "watershed": "watershed"}
BASELINE_OF |= dict.fromkeys([*ON_REGIONS.split(), "regions", "texture"], "components")
DOCUMENTS = {
    "classify_table": "points.csv",
    "find_points": "points.csv",
    "match_networks": "network.toml",
    "traced": "outlines.svg",
    "traced_drawing": "outlines.svg",
    "traced_vanishing": "outlines.svg",
}


def _apart(work):
    """CPU seconds, added megabytes and result of `work`, or what went wrong. A fork keeps loaded kernels."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def measured():
        signal.alarm(LONGEST_SECONDS)
        before, started, compiled = (
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
            time.process_time(),
            [],
        )
        try:
            with announcing_compilation(lambda: compiled.append(signal.alarm(0))):
                nodes = work()
        except Exception as error:
            return sender.send(f"{type(error).__name__}: {error}")
        took, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        # The first run in a fork also pays for copying pages, and for starting libraries anew.
        if took < 1 or compiled:
            started, nodes = time.process_time(), work()
            took = time.process_time() - started
        return sender.send((took, (peak - before) / 1000, nodes))

    child = multiprocessing.get_context("fork").Process(target=measured)
    child.start()
    child.join()
    if child.exitcode:
        return f"over {LONGEST_SECONDS} s" if child.exitcode == -signal.SIGALRM else f"exit {child.exitcode}"
    return receiver.recv()


def _in_python(graph, name, file, peers, by_node):
    def work(path):
        dict(result := graph.run(images=path, workers=1))
        return result.nodes

    # This loads the kernels for each type of pixel. An error is reported below.
    if file in ("photo.png", "16-bit.png"):
        with contextlib.suppress(fv.FlowvisionError):
            work(f"small/{file}")
    cells, times = [], []
    for size in SIZES:
        outcome = _apart(lambda size=size: work(f"{size}/{file}"))
        if isinstance(outcome, str):
            return [*cells, outcome]
        times.append(outcome[0])
        for node in outcome[2]:
            by_node[node.op][f"{Path(file).stem} in {name}"][size] += node.seconds
        cells.append(f"{outcome[0] * 1e3:7.0f} ms {outcome[1]:5.0f} MB")
        if name not in DOCUMENTS:
            key = BASELINE_OF.get(name, "EdgeDrawing"), f"{size}/{file}"
            if key not in peers:
                peers[key] = seconds(lambda key=key: BASELINES[key[0]](key[1]), 1, time.process_time)
            cells[-1] += f" {outcome[0] / peers[key]:7.1f} x"
    return [*cells, f"grows {times[1] / times[0]:.1f}"]


def _on_the_command_line(name, file, options):
    """From a new process, with the cache, the files and the report."""
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            places = "--cache", f"{folder}/cache", "--out", f"{folder}/out"
            _, cpu, memory = measured_command("run", name, f"{size}/{file}", *options, *places)
        yield f"{cpu * 1e3:7.0f} ms {memory:5.0f} MB"


def run(data, names=()):
    examples, peers = runpy.run_path(str(Path(__file__).parents[1] / ".ci/examples.py")), {}
    by_node = defaultdict(lambda: defaultdict(Counter))
    print("  Small, then large: CPU time from the file, added memory, and time over the baseline's.")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        examples["write_inputs"]()
        _write_inputs()
        for name in names or ready_graphs():
            example, *options = examples["EXAMPLES"][name].split()
            given = {key[2:]: value for key, value in zip(options[::2], options[1::2], strict=True)}
            graph = fv.load(name).bind(**given)
            graph.run(images=example, workers=1)
            files = [DOCUMENTS[name]] if name in DOCUMENTS else [f"{kind}.png" for kind in scenes((1, 1))]
            print(f"  {name}" + f", beside {BASELINE_OF.get(name, 'EdgeDrawing')}" * (name not in DOCUMENTS))
            rows = {}
            for file in files:
                rows[file] = _in_python(graph, name, file, peers, by_node)
                print(f"    {Path(file).stem:<10}{' | '.join(rows[file])}", flush=True)
            if rows[files[0]][-1].startswith("grows"):
                print(f"    {'command':<10}{' | '.join(_on_the_command_line(name, files[0], options))}")
    _show_nodes(by_node)


def _show_nodes(by_node):
    print("  Each node on its slowest input, small and large. Work on models is done beforehand.")
    slowest = {op: max(cases.items(), key=lambda case: case[1]["large"]) for op, cases in by_node.items()}
    for op, (case, took) in sorted(slowest.items(), key=lambda entry: -entry[1][1]["large"]):
        print(f"    {op:<28}{took['small'] * 1e3:8.1f} ms {took['large'] * 1e3:8.1f} ms  {case}")
