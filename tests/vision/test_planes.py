"""Vanishing directions and planes, from pixels."""

import csv
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import flowvision as fv
from tests.scenes import assert_same, computed, save

CAMERA = fv.Camera(300, 300, 159.5, 119.5)
TURN = Rotation.from_euler(
    "zyx", [10, 35, -20], degrees=True
).as_matrix()  # Its columns are the scene's axes.


def picture(shade, camera=CAMERA):
    """`shade` gives the grey along each ray."""
    y, x = (np.mgrid[:720, :960] - 1) / 3
    return (
        shade(camera.rays(np.dstack([x, y])))
        .reshape(240, 3, 320, 3)
        .mean(axis=(1, 3))
        .round()
        .astype(np.uint8)
    )


def on_plane(rays, axes=TURN):
    """Coordinates along the first two axes, on their plane through (0, 0, 10)."""
    normal = np.cross(axes[:, 0], axes[:, 1])
    points = rays * (10 * normal[2] / (rays @ normal))[..., None] - [0, 0, 10]
    return points @ np.linalg.pinv(axes[:, :2]).T


def board(rays, axes=TURN):
    places = on_plane(rays, axes)
    return np.where(abs(places).max(axis=-1) < 4, 40 + 170 * (np.floor(places).sum(axis=-1) % 2), 125)


def room(rays):
    """The inside of a tiled cube."""
    local = rays @ TURN
    return 40 + 170 * (np.floor(3.5 * local / abs(local).max(axis=-1, keepdims=True)).sum(axis=-1) % 2)


def vectors(table, names=("dx", "dy", "dz")):
    return np.stack([table[name] for name in names], axis=1)


def errors(true, found):
    """In degrees, from each true direction to the nearest found."""
    return np.degrees(np.arccos(abs(true @ found.T).max(axis=1).clip(0, 1)))


@pytest.fixture(scope="module")
def tiled_room():
    return picture(room)


@pytest.mark.parametrize("camera", [CAMERA, None])
def test_the_three_directions_of_a_room(tiled_room, camera):
    found = fv.load("vanishing").run(images=tiled_room, camera=camera)["directions"]
    assert errors(TURN.T, vectors(found)[:3]).max() < 0.5
    assert found.orthogonal[:3].all()
    assert (np.diff(found.significance) <= 0).all()
    assert found.focal.values == pytest.approx(300, rel=0.02)
    assert found.camera[0] == ("given" if camera else "estimated")
    assert np.allclose(CAMERA.project(vectors(found)), vectors(found, "xy"), rtol=0.03, atol=2)


@pytest.mark.parametrize("camera", [CAMERA, fv.Camera(310, 290, 150, 130, (-0.15, 0.03))])
def test_the_slant_of_a_chessboard(camera):
    planes = fv.load("vanishing").run(images=picture(board, camera), camera=camera)["planes"]
    assert vectors(planes, ("nx", "ny", "nz"))[0] == pytest.approx(-TURN[:, 2], abs=0.01)
    assert planes.slant[0] == pytest.approx(np.degrees(np.arccos(TURN[2, 2])), abs=0.5)
    assert vectors(planes, "abc")[0] @ camera.matrix @ TURN[:, :2] == pytest.approx(0, abs=0.02)


@pytest.mark.parametrize("angle", [60, 84])
def test_right_angles_are_not_forced(angle):
    axes = TURN @ [[1, np.cos(np.radians(angle))], [0, np.sin(np.radians(angle))], [0, 0]]
    found = fv.load("vanishing").run(images=picture(lambda rays: board(rays, axes)), camera=CAMERA)[
        "directions"
    ]
    assert errors(axes.T, vectors(found)[:2]).max() < 1
    assert not found.orthogonal[:2].all()


def test_parallel_image_lines_vanish_at_infinity_and_fix_no_focal_length():
    result = fv.load("vanishing").run(images=picture(lambda rays: board(rays, np.eye(3))))
    found = result["directions"]
    assert errors(np.eye(3)[:2], vectors(found)).max() < 0.1
    assert found.camera.values.tolist() == ["assumed"] * 2
    assert np.isfinite(vectors(found, "xy")).all()
    assert result["planes"].slant[0] < 0.1


def test_random_segments_give_no_more_directions_than_predicted(random):
    count = 0
    for _ in range(100):
        middles = random.uniform(0, 480, (200, 2)) @ [1, 1j]
        halves = (5 + random.exponential(15, 200)) * np.exp(1j * random.uniform(0, np.pi, 200))
        halves = halves[np.argsort(-abs(halves))]
        start, end = middles - halves, middles + halves
        rows = fv.records(rank=-abs(halves), x0=start.real, y0=start.imag, x1=end.real, y1=end.imag)
        choice = fv.SegmentChoice(rows, 200, 200, fv.Box(0, 0, 480, 480))
        count += len(fv.find_directions.function(choice, min_significance=1).vectors)
    assert count <= 10


def test_the_choice_is_the_longest_rows_for_any_tiling(tiled_room):
    graph = fv.load("vanishing").bind({"longest.limit": 20})
    assert_same(graph.run(images=tiled_room), graph.run(images=tiled_room, tile=47, workers=2))
    lines = fv.load("lines")(images=tiled_room)["lines"]
    every, chosen = lines.compute(), fv.choose_segments(lines, limit=20).compute(tile=53)
    assert every.sizes["row"] > 30
    assert np.hypot(chosen.x1 - chosen.x0, chosen.y1 - chosen.y0).values == pytest.approx(
        np.sort(every.length)[:-21:-1]
    )


def test_the_cameras_content_is_in_the_key_and_in_a_saved_graph(tiled_room, cli):
    for name in ("one.json", "other.json"):
        Path(name).write_text(json.dumps(asdict(CAMERA)))
    graph = fv.load("vanishing").bind(images=tiled_room)
    first = graph.run(camera="one.json", cache="cache")
    assert computed(graph.run(camera="other.json", cache="cache")) == {}
    graph.bind(camera="one.json").save("saved.toml")
    Path("one.json").write_text(json.dumps(asdict(CAMERA) | {"fx": 400}))
    assert set(computed(graph.run(camera="one.json", cache="cache"))) == {"directions", "planes"}
    assert_same(first, fv.load("saved.toml").run(images=tiled_room))

    cli("run", "vanishing", save("room.png", tiled_room), "--camera", "other.json", "--out", "out")
    rows = list(csv.reader(Path("out/directions.csv").read_text().splitlines()))
    assert rows[0][:5] == ["image", "dx", "dy", "dz", "significance"]
    assert float(rows[1][1]) == pytest.approx(float(first["directions"].dx[0]))


def test_a_camera_for_smaller_images_is_refused(tiled_room):
    with pytest.raises(fv.InputError, match="160 x 120 pixels, but this one has 320 x 240"):
        fv.load("vanishing").run(images=tiled_room, camera=asdict(CAMERA) | {"width": 160, "height": 120})


def test_the_overlay_colours_segments_by_direction(tiled_room):
    (preview,) = fv.load("vanishing").write("out", images=tiled_room).previews
    colours = {colour: count for count, colour in preview.overlay.picture.getcolors(2**16)}
    assert min(colours[each] for each in [(0, 224, 90), (255, 159, 28), (46, 196, 255)]) > 1000


def spots(radii):
    def shade(rays):
        places = on_plane(rays)
        cells = np.floor(places).astype(int) % 32
        return 30 + 200 * (np.linalg.norm(places % 1 - 0.5, axis=-1) < radii[cells[..., 0], cells[..., 1]])

    return picture(shade)


def test_a_plane_from_the_areas_of_its_spots(random):
    radii = np.where(random.random((32, 32)) < 0.7, 0.3, random.uniform(0.15, 0.42, (32, 32)))
    graph = fv.load("texture").bind({"sample.limit": 60}, images=spots(radii), camera=CAMERA)
    result = graph.run()
    assert errors(TURN.T[2:], vectors(result["planes"], ("nx", "ny", "nz"))) < 1.5
    assert_same(result, graph.run(tile=61))


def test_spots_of_any_size_make_no_plane(random):
    image = spots(np.exp(random.uniform(np.log(0.1), np.log(0.45), (32, 32))))
    assert fv.load("texture").run(images=image, camera=CAMERA)["planes"].sizes["row"] == 0


def test_traced_lines_give_their_vanishing_point_under_the_camera_of_their_photograph():
    camera = fv.Camera(fx=500, fy=500, cx=320, cy=240, width=640, height=480)
    rails = [np.array([(63 * rail, 479), (150 + 31.5 * rail, 289.5)]) for rail in range(11)]
    graph = fv.load("traced_vanishing").bind(camera=camera)
    found = graph.run(images=rails)["directions"]
    assert (found.x.item(), found.y.item()) == pytest.approx((300, 100), abs=0.1)
    assert graph.run(images=rails, tile=64)["directions"].identical(found)
    with pytest.raises(fv.FlowvisionError, match="640 x 480"):
        graph.run(images=[2 * each for each in rails])
