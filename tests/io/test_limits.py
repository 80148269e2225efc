"""Past a limit, a file is refused quickly and in little memory. Within it, it is read."""

import itertools
import json
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pikepdf
import pytest
import tifffile
import xarray
import zarr

import flowvision as fv
from flowvision.engine.graph_file import DEEPEST, MOST_NODES
from flowvision.engine.run import LONGEST_CHAIN
from tests.pictures import GREY

HEAD = 'version = 1\noutputs = ["last"]\n[inputs]\nimages = "Image"\n[nodes]\n'
PLUGIN = """
import flowvision as fv
@fv.node(halo=0)
def same(image: fv.Image) -> fv.Image: return image
@fv.node(halo=0, store=False)
def fused(image: fv.Image) -> fv.Image: return image
"""
CAPPED = """
import json, resource, sys, time
import psutil, flowvision as fv
for warm in ("small.tif", "small.zarr"):
    fv.read(warm).compute(workers=1)
fv.load("edges")
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**29,) * 2)
for path in sys.argv[1:]:
    started = time.process_time()
    try:
        if path.endswith("toml"):
            fv.load(path, plugins=["same.py"]).run(images="small.tif")
        else:
            fv.read(path).compute(workers=1)
        print(json.dumps(["accepted", 0]))
    except fv.FlowvisionError as error:
        print(json.dumps([str(error)[-300:], time.process_time() - started]))
"""


def chain(length):
    wires = ["images", *(f"n{k}" for k in range(1, length)), "last"]
    return HEAD + "".join(f'{b} = {{ op = "same", image = "{a}" }}\n' for a, b in itertools.pairwise(wires))


@pytest.fixture(autouse=True)
def _plugin(_own_folder):
    Path("same.py").write_text(PLUGIN)


def including(depth, times):
    Path(f"{times}x0.toml").write_text(chain(1))
    for level in range(1, depth):
        inner = f'{{ graph = "{times}x{level - 1}.toml", images = "images" }}\n'
        Path(f"{times}x{level}.toml").write_text(
            HEAD + "".join(f"{n} = {inner}" for n in ["last", "other"][:times])
        )
    return f"{times}x{depth - 1}.toml"


def _claiming(path, side, **options):
    tifffile.imwrite(path, GREY, metadata=None, **options)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name in {"ImageWidth", "ImageLength", "RowsPerStrip"} & {tag.name for tag in tiff.pages[0].tags}:
            tiff.pages[0].tags[name].overwrite(side, dtype="I")


def _png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
def test_what_is_too_large_is_refused_under_a_memory_cap():
    tifffile.imwrite("small.tif", GREY)
    zarr.create_array("small.zarr", data=GREY)
    header = _png_chunk(b"IHDR", struct.pack(">IIBBBBB", 60_000, 60_000, 8, 0, 0, 0, 0))
    Path("a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + _png_chunk(b"IDAT", zlib.compress(bytes(9999))))
    Path("a.pgm").write_bytes(b"P5 99999 99999 255 ")
    _claiming("strip.tif", 60_000, compression="zlib", rowsperstrip=300)
    _claiming("tiles.tif", 10**6, tile=(64, 64), compression="zlib")
    _claiming("raw.tif", 60_000)
    _claiming("wide.tif", 2**31)
    zarr.create_array("chunk.zarr", shape=(10**5,) * 2, chunks=(10**5,) * 2, dtype="u1")
    zarr.create_array("wide.zarr", shape=(10**9,) * 2, chunks=(512, 512), dtype="u1")
    zarr.create_array(
        "deep.zarr", shape=(10**9, 9, 9), chunks=(1, 9, 9), dtype="u1", dimension_names=list("tyx")
    )
    with pikepdf.new() as document:
        document.add_blank_page(page_size=(14_400, 14_400))
        document.save("a.pdf")
    texts = {
        "bytes.toml": chain(1) + "#" * 2**21,
        "nodes.toml": chain(MOST_NODES + 1),
        "chain.toml": chain(MOST_NODES),
        "lists.toml": chain(1) + "a = " + "[" * 10**5 + "]" * 10**5,
        "keys.toml": chain(1) + "a." * 10**5 + "a = 1",
        "quoted.toml": chain(1) + '"a" . ' * 10**5 + "a = 1",
    }
    for name, text in texts.items():
        Path(name).write_text(text)
    causes = {
        **dict.fromkeys(("a.png", "a.pgm", "strip.tif", "chunk.zarr", "a.pdf"), "too large to decode whole"),
        **dict.fromkeys(("wide.tif", "wide.zarr"), "pixels a side"),
        **dict.fromkeys(("lists.toml", "keys.toml", "quoted.toml"), "may be nested"),
        "tiles.tif": "too few tiles",
        "raw.tif": "cut short",
        "deep.zarr": "pages and channels",
        "bytes.toml": "may have 1 MB",
        "nodes.toml": f"may have {MOST_NODES} nodes",
        "chain.toml": "ends a chain",
        including(DEEPEST + 1, 1): "may include each other",
        including(DEEPEST, 2): f"may have {MOST_NODES} nodes",
    }
    run = subprocess.run([sys.executable, "-c", CAPPED, *causes], capture_output=True, text=True, timeout=200)
    assert not run.returncode, run.stderr[-2000:]
    for (path, cause), (message, seconds) in zip(
        causes.items(), map(json.loads, run.stdout.splitlines()), strict=True
    ):
        assert cause in message, path
        assert seconds < 10, path


def test_graphs_at_the_limits_run():
    Path("chain.toml").write_text(chain(LONGEST_CHAIN))
    Path("fused.toml").write_text(chain(LONGEST_CHAIN).replace("same", "fused"))
    for path, cache in itertools.product(
        ("chain.toml", "fused.toml", including(DEEPEST, 1)), (None, "cache")
    ):
        found = fv.load(path, plugins=["same.py"]).run(images=GREY, tile=200, cache=cache)["last"]
        np.testing.assert_array_equal(found, GREY)


def test_a_long_chain_in_python_is_refused_too():
    @fv.node(halo=0)
    def same(image: fv.Image) -> fv.Image:
        return image

    lazy = fv.read(GREY)
    for _ in range(LONGEST_CHAIN + 1):
        lazy = same(lazy)
    with pytest.raises(fv.GraphError, match="ends a chain"):
        lazy.compute()


def test_graph_files_as_editors_save_them():
    text = chain(2).replace("[inputs]", 'description = "Größe"\n[inputs]')
    Path("plain.toml").write_text(text, "utf-8")
    Path("windows.TOML").write_text(text, "utf-8-sig", newline="\r\n")
    xarray.testing.assert_identical(
        *(
            fv.load(path, plugins=["same.py"]).run(images=GREY)["last"]
            for path in ("plain.toml", "windows.TOML")
        )
    )
    for encoding in ("utf-16", "cp1252"):
        Path("other.toml").write_text(text, encoding)
        with pytest.raises(fv.GraphError, match="save it as UTF-8"):
            fv.load("other.toml")
