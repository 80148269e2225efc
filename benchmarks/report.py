"""What the report adds to long runs, in time and on disk."""

import shutil
import tempfile
import time
from pathlib import Path

from benchmarks.common import show
from benchmarks.scale import GRAPHS, mosaic_file, ready_graph

PHOTOGRAPHS = 3000


def _timed(graph, folder, **options):
    """Wall and CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    graph.write(folder / "out", **{"format": "parquet", "cache": folder / "cache", **options})
    return time.perf_counter() - wall, time.process_time() - cpu


def _compare(label, graph, folder, **options):
    best = {}
    for report in (False, True) * 2:
        shutil.rmtree(folder / "cache", ignore_errors=True)
        taken = _timed(graph, folder, report=report, **options)
        best[report] = tuple(map(min, best.get(report, taken), taken))
    wall, cpu = (1 - without / with_it for without, with_it in zip(best[False], best[True], strict=True))
    size = (folder / "out/report.html").stat().st_size / 1e6
    figure = f"{wall:.0%} of {best[True][0]:.1f} s, {cpu:.0%} of {best[True][1]:.1f} CPU s, {size:.1f} MB"
    show(label, figure, target="20%")


def run(data):
    with tempfile.TemporaryDirectory() as name:
        folder, photos = Path(name), sorted((data / "urban").glob("*.jpg"))
        (folder / "photos").mkdir()
        for number in range(PHOTOGRAPHS):
            shutil.copyfile(photos[number % len(photos)], path := folder / f"photos/{number}.jpg")
            with path.open("ab") as file:
                file.write(str(number).encode())  # So that the cache takes none for another.
        inputs = {"32768² TIFF": mosaic_file(data, 32768, folder), "3,000 photographs": folder / "photos"}
        for graph_name in GRAPHS:
            graph = ready_graph(graph_name, data)
            graph.write(folder / "out", images=photos, tile=256)  # Compiles.
            for label, images in inputs.items():
                _compare(f"{graph_name}, {label}", graph.bind(images=images), folder)
        # The worst case: a cheap graph, and just as many large images as the report shows.
        copies = dict.fromkeys(map(str, range(120)), mosaic_file(data, 4096, folder))
        _compare(
            "regions, 120 TIFFs of 4096², no cache",
            ready_graph("regions", data).bind(images=copies),
            folder,
            cache=None,
        )
        graph = ready_graph("regions", data).bind(images=inputs["32768² TIFF"])
        _timed(graph, folder)
        seconds, _ = _timed(graph, folder, report="full")
        size = sum(path.stat().st_size for path in (folder / "out/report.files").rglob("*")) / 1e6
        show("regions, 32768² TIFF, cached, full report", f"{seconds:.1f} s, {size:.0f} MB")
