"""Threads, the cache, collections, gigapixel images and clusters, on mosaics of photographs."""

import json
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
import zarr
from PIL import Image

import flowvision as fv
from benchmarks.common import measured_command, mosaic, seconds, show
from flowvision.engine.boxes import Box, Tile
from flowvision.engine.store import Store

GRAPHS = ("regions", "lines", "find2d")


def _model(data):
    return data / "parts2d/e_clip/model.png"


def ready_graph(name, data):
    return fv.load(name).bind(**({"models": _model(data)} if name == "find2d" else {}))


def mosaic_file(data, side, folder):
    path = Path(folder) / f"mosaic{side}.tif"
    tifffile.imwrite(path, mosaic(data, side), tile=(512, 512), bigtiff=True)
    return path


def threads(data):
    image = mosaic(data, 16384)
    for name in GRAPHS:
        graph = ready_graph(name, data)
        one, two = (seconds(lambda g=graph, n=n: g.run(images=image, workers=n), 3) for n in (1, 2))
        show(
            f"{name}, 16384², two threads over one",
            f"{one / two:.2f} times ({one:.2f} s, {two:.2f} s)",
            target="1.7 times",
        )


def cache(data):
    with tempfile.TemporaryDirectory() as folder:
        inputs = {"8192² TIFF": mosaic_file(data, 8192, folder), "30 photographs": data / "urban"}
        time.sleep(2.5)  # A file's hash is remembered only once the file has been at rest.
        for label, images in inputs.items():
            for name in GRAPHS:
                graph, store = ready_graph(name, data).bind(images=images), Path(folder) / "cache"
                bare, first = seconds(lambda g=graph: g.run(workers=1), 3), []
                for _ in range(3):
                    shutil.rmtree(store, ignore_errors=True)
                    started = time.perf_counter()
                    graph.run(workers=1, cache=store)
                    first.append(time.perf_counter() - started)
                again = seconds(lambda g=graph, s=store: g.run(workers=1, cache=s), 3)
                figure = f"first {min(first) / bare:.2f} times a run without ({bare:.2f} s), "
                figure += f"rerun {again / min(first):.0%}"
                show(f"{name}, {label}", figure, target="1.5 times; 10%")


def _bare_lines(path):
    """Decoding, and the kernels with nothing around them."""
    image = fv.Image(np.asarray(Image.open(path).convert("L")))
    whole = Box(0, 0, *image.shape[::-1])
    chains = fv.link_edges.function(fv.detect_edges.function(image), tile=Tile(whole, whole, whole)).finished
    return fv.segment.function(chains, arcs=False)


def collection(data):
    photos = sorted((data / "urban").glob("*.jpg"))
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / f"in/{number // 1000}/{number}.jpg" for number in range(10_000)]
        for number, path in enumerate(paths):
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(photos[number % len(photos)], path)
        _bare_lines(paths[0])
        started = time.process_time()
        for path in paths:
            _bare_lines(path)
        bare = time.process_time() - started
        options = "--no-cache", "--no-report", "--workers", 1, "--format", "parquet", "--out", f"{folder}/out"
        *_, small = measured_command("run", "lines", f"{folder}/in/0", *options)
        _, took, large = measured_command("run", "lines", f"{folder}/in", *options)
        figure = f"{bare / took:.0%} of the bare loop, {len(paths) / took:.0f} images/s"
        show(
            "lines, 10,000 JPEGs to Parquet, one thread",
            figure,
            f"bare loop {len(paths) / bare:.0f} images/s",
            "80%",
        )
        show("peak memory, 1,000 and 10,000 images", f"{small:.0f} and {large:.0f} MB", target="flat")


def planning(data):
    with tempfile.TemporaryDirectory() as folder:
        side = 317 * 2048
        zarr.create_array(f"{folder}/huge.zarr", shape=(side, side), chunks=(2048, 2048), dtype="u1")
        took, _, memory = measured_command(
            "plan", "lines", f"{folder}/huge.zarr", "--cache", f"{folder}/cache"
        )
        show("planning 100,489 tiles, with start-up", f"{took:.2f} s, {memory:.0f} MB", target="2 s, 300 MB")


def gigapixel(data):
    with tempfile.TemporaryDirectory() as folder:
        files = {side: mosaic_file(data, side, folder) for side in (512, 8192, 32768)}
        for name in GRAPHS:
            models, took = ["--models", _model(data)] * (name == "find2d"), {}
            for side, path in [(8192, files[8192]), *files.items()]:  # The first run compiles.
                options = "--cache", f"{folder}/cache", "--out", f"{folder}/out", "--format", "parquet"
                *_, memory = measured_command("run", name, path, *models, *options)
                took[side] = json.loads(Path(folder, "out/run.json").read_text())["seconds"]
                shutil.rmtree(f"{folder}/cache")
            # The smallest image stands for what any run costs, such as loading the kernels.
            growth = (took[32768] - took[512]) / (took[8192] - took[512]) / 16
            figure = f"{memory:.0f} MB, {took[32768]:.1f} s, {growth:.2f} times the time per pixel at 8192²"
            show(f"{name}, 32768² TIFF, cache on", figure, target="1,000 MB; 1.3 times")


def cluster(data):
    """What bounds the number of workers that one scheduler can keep busy."""
    from distributed import Client, LocalCluster, get_task_stream

    with tempfile.TemporaryDirectory() as folder:
        local = LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
        with local, Client(local) as client:
            path = mosaic_file(data, 32768, folder)
            for name in GRAPHS:
                graph = ready_graph(name, data).bind(images=path)
                tiles = graph.plan().nodes[-1].to_run
                graph.write(f"{folder}/out", report=False, scheduler=client, window=(0, 0, 4096, 4096))
                store = f"{folder}/cache-{name}"
                # The client and the scheduler share this process.
                with get_task_stream(client) as stream:
                    started = sum(os.times()[:2])
                    graph.run(scheduler=client, cache=store)
                    central = sum(os.times()[:2]) - started
                spans = [
                    span for task in stream.data for span in task["startstops"] if span["action"] == "compute"
                ]
                work, tasks = sum(span["stop"] - span["start"] for span in spans), len(stream.data)
                seams = sum(
                    f.size
                    for f in Store(store).files()
                    if f.address and f.address.tile_size and not f.address.layers
                )
                figure = f"{tasks / tiles:.1f} tasks and {seams / tiles / 1e3:.0f} kB of seams a tile, "
                figure += f"{work / tasks * 1e3:.1f} ms a task, "
                show(
                    f"{name}, 32768²",
                    f"{figure}{central / tasks * 1e3:.1f} ms centrally: {work / central:.0f} workers",
                )
