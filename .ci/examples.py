"""python examples.py [GRAPH...]

Writes small inputs into the current folder, and runs the installed command on them: the demo and every ready
graph, or those that are named. Each must give rows, or a raster, in its first output.
"""

import itertools
import json
import shutil
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image, ImageDraw
from scipy.spatial.transform import Rotation
from skimage import data

import flowvision as fv
from flowvision.catalog import bundled, ready_graphs

PARTS = "demo/scene.jpg --models demo/models --scale 0.7:1.3"
SOLID = "block.png --models block.stl --camera camera.json"
EXAMPLES = {
    "align": PARTS,
    "binarize": "page.png",
    "classify": "shapes/square/0.png --train shapes",
    "classify_regions": "shapes/square/0.png --train shapes",
    "classify_table": "sky.csv --train labelled.csv",
    "cluster": "shapes --count 2",
    "curves": "coins.png",
    "drawing": "block.png",
    "edges": "coins.png",
    "features": "shapes",
    "figures": "house.png",
    "find2d": PARTS,
    "find3d": SOLID,
    "find_points": "sky.csv --models constellation.csv",
    "groups": "block.png",
    "infer_3d": "block.png",
    "labels": "coins.png",
    "learn_ranking": PARTS,
    "lines": "block.png",
    "match_graph": "house.png --models house.png",
    "match_networks": "network.toml --models network.toml",
    "parse": "shapes/ring/0.png --grammars digits",
    "parse_layout": "house.png --grammars houses",
    "parts": "house.png",
    "recognize": SOLID,
    "refine3d": f"{SOLID} --start block:2.0:-0.6:0.4:3:2:225",
    "regions": "coins.png",
    "texture": "floor.png --camera camera.json",
    "traced": "outline.svg",
    "traced_drawing": "outline.svg",
    "traced_vanishing": "rails.csv",
    "vanishing": "floor.png --camera camera.json",
    "watershed": "coins.png",
}
CAMERA = {"fx": 700, "fy": 700, "cx": 319.5, "cy": 239.5}
FINENESS = 4


def paint(path, polygons):
    """Each polygon is its corners in camera coordinates, and its grey."""
    picture, camera = Image.new("L", (640 * FINENESS, 480 * FINENESS), 30), fv.Camera(**CAMERA)
    for corners, grey in polygons:
        pixels = (camera.project(corners) + 0.5) * FINENESS
        ImageDraw.Draw(picture).polygon(pixels.ravel().tolist(), int(grey))
    picture.reduce(FINENESS).save(path)


def write_block():
    block = trimesh.creation.box([60, 40, 25])
    block.export("block.stl")
    turn = Rotation.from_euler("zx", [35, 120], degrees=True)
    faces, normals = (
        (turn.apply(block.vertices) + np.array([5, 0, 220]))[block.faces],
        turn.apply(block.face_normals.copy()),
    )
    seen = [(face, normal) for face, normal in zip(faces, normals, strict=True) if normal @ face[0] < 0]
    paint("block.png", [(face, 150 + normal @ [60, -90, 0]) for face, normal in seen])


def write_floor():
    turn = Rotation.from_euler("zx", [25, 125], degrees=True)
    tile = np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
    places = [np.array([1.6 * x, 1.6 * y, 0]) for x in range(-7, 7) for y in range(-7, 7)]
    paint("floor.png", [(turn.apply(tile + place) + np.array([0, 0, 24]), 220) for place in places])


def write_points():
    random = np.random.default_rng(0)
    pattern = random.uniform(0, 100, (15, 2))
    sky = np.vstack([pattern @ [[0.8, 0.6], [-0.6, 0.8]] + 150, random.uniform(0, 400, (60, 2))])
    for path, points in [("constellation.csv", pattern), ("sky.csv", sky)]:
        np.savetxt(path, points, delimiter=",", header="x,y", comments="")
    rows = [f"{x},{y},{'left' if x < 200 else 'right'}\n" for x, y in sky]
    Path("labelled.csv").write_text("".join(["x,y,class\n", *rows]))


def write_figures():
    for name, size in itertools.product(("ring", "square"), range(5)):
        picture, box = Image.new("L", (80, 80)), (20, 10, 52 + 2 * size, 66 - size)
        pen = ImageDraw.Draw(picture)
        if name == "ring":
            pen.ellipse(box, outline=255, width=6)
        else:
            pen.rectangle(box, 255)
        Path("shapes", name).mkdir(parents=True, exist_ok=True)
        picture.save(f"shapes/{name}/{size}.png")
    pen = ImageDraw.Draw(picture := Image.new("L", (200, 200)))
    pen.polygon([(40, 90), (160, 90), (100, 25)], 140)
    pen.rectangle((40, 91, 160, 180), 240)
    picture.save("house.png")
    Path("network.toml").write_text(
        'version = 1\narcs = [["roof", "on", "wall"]]\nnodes = { roof = { sides = 3 }, wall = { sides = 4 } }'
    )


def write_inputs():
    shutil.copytree(bundled("datasets/demo"), "demo", dirs_exist_ok=True)
    Image.fromarray(data.coins()).save("coins.png")
    Image.fromarray(data.page()).save("page.png")
    Path("camera.json").write_text(json.dumps(CAMERA))
    Path("outline.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="200" height="200">'
        '<path d="M20 20 H180 V120 H20 Z" fill="none" stroke="black"/></svg>'
    )
    rails = [f"{60 * rail},400,{150 + 30 * rail},200\n" for rail in range(11)]
    Path("rails.csv").write_text("".join(["x0,y0,x1,y1\n", *rails]))
    write_block()
    write_figures()
    write_floor()
    write_points()


def failure(name):
    """What is wrong, or None."""
    arguments = ["demo"] if name == "demo" else ["run", name, *EXAMPLES[name].split()]
    command, out = shutil.which("flowvision", path=sysconfig.get_path("scripts")), Path("out", name)
    finished = subprocess.run([command, *arguments, "--out", out], capture_output=True, text=True)
    if finished.returncode:
        return finished.stdout + finished.stderr
    first = "detections" if name == "demo" else next(iter(fv.load(name).blueprint.outputs))
    table = out / f"{first}.csv"
    if not (len(table.read_bytes().splitlines()) > 1 if table.exists() else any(out.glob(f"{first}/*"))):
        return f"the output '{first}' is empty"
    return None if (out / "report.html").exists() else "there is no report"


def main(names):
    if missing := ready_graphs().keys() - EXAMPLES.keys():
        sys.exit(f"EXAMPLES in .ci/examples.py lacks {', '.join(sorted(missing))}")
    write_inputs()
    failed = []
    for name in names or ["demo", *ready_graphs()]:
        started = time.perf_counter()
        problem = failure(name)
        print(f"{name:<20}{time.perf_counter() - started:5.0f} s  {problem or 'ok'}", flush=True)
        failed += [name] * bool(problem)
    if failed:
        sys.exit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main(sys.argv[1:])
