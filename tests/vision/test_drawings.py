"""Line drawings: against the published catalogue, brute force, and solids whose geometry is known."""

import itertools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import flowvision as fv
from benchmarks import solids
from flowvision.vision.inference.drawings.catalogue import REVERSED, catalogue
from tests.scenes import assert_same, save

VIEW = Rotation.from_euler("zx", [35, 120], degrees=True)
STEP = [solids.box([-1, -1, -1], [1, 1, 0]), solids.box([-1, 0, 0], [1, 1, 1])]
CUBE = [solids.box([-1, -1, -1], [1, 1, 1])]


def drawn(lines):
    """An exact drawing of lines that are given by their complex ends."""
    points, numbers = np.unique(np.array([line[:2] for line in lines], complex).round(4), return_inverse=True)
    return fv.Drawing.of(np.column_stack([points.real, points.imag]), numbers.reshape(-1, 2))


def path(*points):
    return list(itertools.pairwise(points))


def view_of(pieces, turn=VIEW):
    return solids.Scene.posed(pieces, turn).lines()


def read(drawing, **options):
    return fv.keep_buildable.function(fv.label_lines.function(drawing, **options))


def verdict(labellings):
    return {name: column[0] for name, column in fv.judge_figures.function(labellings).columns().items()}


def pyramid(twist):
    """A truncated pyramid from above. Unless the twist is 0, its three side edges do not meet in a point."""
    base = 200 + 200j + 150 * np.exp(2j * np.pi * (np.arange(3) / 3 + 0.03))
    top = 200 + 200j + (base - 200 - 200j) * 0.4 * np.exp(1j * np.radians(twist))
    return [*path(*base, base[0]), *path(*top, top[0]), *zip(base, top, strict=True)]


def tribar():
    """Penrose's triangle. Each side of its hole runs on, turns, and ends at a corner of the outline."""
    spokes, lines = 35 * np.exp(2j * np.pi * np.arange(3) / 3), []
    for a, b, c in (np.roll(spokes, turn) for turn in range(3)):
        lines += path(*200 + 200j + (c - a) * 2 / 3 + np.cumsum([0, 2 * a, a, 5 * b, a, -6 * b]))
    return lines


def test_the_catalogue_is_that_of_huffman_and_clowes():
    assert {kind: set(entries) for kind, entries in fv.junction_catalogue().items()} == {
        "L": {"<>", "><", "+<", ">+", "->", "<-"},
        "arrow": {"<+>", "+-+", "-+-"},
        "fork": {"+++", "---", "-><", "<->", "><-"},
        "T": {">+<", ">-<", "><<", ">><"},
    }


@pytest.mark.parametrize("resting", [False, True])
def test_the_search_finds_what_brute_force_finds(resting):
    drawing = drawn(view_of(CUBE))
    every = np.array(list(itertools.product(range(4), repeat=9)))
    halves = np.stack([every, np.array(REVERSED)[every]], axis=2).reshape(-1, 18)
    is_legal = np.isin(halves[:, drawing.faces == 0], [1, 2] if resting else [2]).all(axis=1)
    for leaving, sectors in zip(drawing.leaving, drawing.sectors, strict=True):
        is_legal &= (halves[:, None, leaving] == catalogue(False, False)[sectors]).all(axis=2).any(axis=1)
    (figure,) = fv.label_lines.function(drawing, resting=resting).figures
    assert sorted(figure.labels.tolist()) == every[is_legal].tolist()
    assert len(figure.labels) == (4 if resting else 1)  # Afloat, on the floor, or on either wall.


def test_the_bound_is_reported_and_repeatable():
    drawing = drawn(view_of(CUBE))
    assert verdict(read(drawing, resting=True, limit=4))["complete"]
    bounded = verdict(read(drawing, resting=True, limit=3))
    assert (bounded["labellings"], bounded["complete"]) == (3, False)
    assert "raise the limit" in bounded["reason"]
    result = fv.load("drawing").run(
        {"strongest.limit": 16}, images=solids.inked(view_of(STEP), np.random.default_rng(0))
    )
    assert not result["verdicts"].complete.any()


@pytest.mark.parametrize("seed", range(6))
def test_true_labellings_can_be_built_in_any_view(seed):
    _, lines, _ = solids.random_view(seed)
    assert solids.has_labelling(read(drawn(lines)).columns(), lines, reach=0.01)


def test_solids_from_pixels():
    graph, right = fv.load("drawing"), 0
    for seed in range(1000, 1008):
        scene, lines, random = solids.random_view(seed)
        for image in (solids.shaded(scene, lines, random), solids.inked(lines, random)):
            right += solids.has_labelling(graph.run(images=image)["labels"], lines)
    assert right >= 15


@pytest.mark.parametrize(("width", "is_light"), [(1, False), (9, False), (3, True)])
def test_ink_of_any_width_and_shade(random, width, is_light):
    image = solids.inked(lines := view_of(STEP), random, width)
    assert solids.has_labelling(
        fv.load("drawing").run(images=255 - image if is_light else image)["labels"], lines
    )


def test_a_traced_drawing_is_read_whichever_way_its_lines_run(random):
    lines, graph = view_of(STEP), fv.load("traced_drawing")
    strokes = [np.array([(start.real, start.imag), (end.real, end.imag)]) for start, end, _ in lines]
    # Where faces are traced one by one, their common lines come twice.
    whole = graph.run(images=strokes + [each[::-1] for each in strokes[::2]])
    assert solids.has_labelling(whole["labels"], lines, reach=0.1)
    assert_same(graph.run(images=strokes), graph.run(images=strokes, tile=50))
    forth, back = (graph.run(images=[each[::way] for each in strokes], shadows=True) for way in (1, -1))
    assert forth["verdicts"].labellings.item() == back["verdicts"].labellings.item() > 1


def test_heavy_noise_is_not_taken_for_lines(random):
    scene = solids.Scene.posed(STEP, VIEW)
    image = solids.shaded(scene, lines := scene.lines(), random, least_contrast=30)
    noisy = (image + random.normal(0, 6, image.shape)).clip(0, 255).astype(np.uint8)
    result = fv.load("drawing").run(images=noisy)
    assert solids.has_labelling(result["labels"], lines)
    assert result["verdicts"].complete.all()


def test_the_truncated_pyramid_is_impossible_unless_its_edges_meet(random):
    assert verdict(read(drawn(pyramid(0))))["verdict"] == "possible"
    assert verdict(fv.label_lines.function(drawn(pyramid(8))))["verdict"] == "labelled"
    answer = verdict(read(drawn(pyramid(8))))
    assert (answer["verdict"], answer["faces"]) == ("unbuildable", "1 2 3 4")
    for twist, wanted in ((0, "possible"), (8, "unbuildable")):
        result = fv.load("drawing").run(images=solids.inked(pyramid(twist), random))
        assert result["verdicts"].verdict.values.tolist() == [wanted]


def test_penroses_triangle_can_be_labelled_but_not_built():
    answer = verdict(read(drawn(tribar())))
    assert (answer["verdict"], answer["labellings"]) == ("unbuildable", 0)
    assert answer["rejected"] > 0


def test_an_arrow_that_is_as_straight_as_a_t_is_labelled():
    # Seen from the plane of its bottom face, a box shows two of that face's edges in one line.
    outline = path(0j, 100j, 100 + 100j, 160 + 100j, 160 - 10j, 60 - 30j, 0j)
    lines = [*outline, (0j, 100 + 20j), (100 + 20j, 160 - 10j), (100 + 20j, 100 + 100j)]
    assert sorted(read(drawn(lines)).columns()["label"]) == ["convex"] * 3 + ["occluding"] * 6


@pytest.mark.parametrize(("share", "expected"), [(0.7, "possible"), (0.4, "unlabellable")])
def test_a_line_that_fades_is_led_on_if_most_of_it_is_there(random, share, expected):
    lines = view_of(CUBE)
    start, end, label = lines.pop(next(at for at, line in enumerate(lines) if line[2] == "convex"))
    image = solids.inked([*lines, (start, start + share * (end - start), label)], random, 2)
    assert fv.load("drawing").run(images=image)["verdicts"].verdict.item() == expected


def test_the_junction_at_fault_is_named(random):
    apex, base = 190 + 210j, [60 + 70j, 330 + 60j, 340 + 330j, 70 + 340j]
    four_faces = [*path(*base, base[0]), *((apex, each) for each in base)]
    result = fv.load("drawing").run(images=solids.inked(four_faces, random))
    assert result["verdicts"].reason.values.tolist() == ["no labelling suits the X at (190, 210)"]
    at_fault = result["junctions"].isel(row=int(result["verdicts"].junctions[0]) - 1)
    assert abs(complex(at_fault.x, at_fault.y) - apex) < 1

    # Each junction has a shape that the catalogue lists, but the line across can suit only one end.
    drawing = drawn([*path(0, 100, 60 + 50j, 100 + 100j, 100j, -30 + 50j, 0), (-30 + 50j, 60 + 50j)])
    (figure,) = read(drawing).figures
    assert len(figure.labels) == 0
    assert 60 + 50j in drawing.points[figure.junctions]
    assert len(figure.junctions) <= 2


@pytest.mark.parametrize("distance", [None, 600])
def test_face_orientations_from_pixels(random, distance):
    scene = solids.Scene.posed(STEP, VIEW, distance=distance)
    camera = distance and fv.Camera(distance, distance, 199.5, 199.5)
    faces = fv.load("drawing").run(images=solids.shaded(scene, scene.lines(), random), camera=camera)[
        "orientations"
    ]
    true = -scene.planes[scene.cast(*scene.sight(faces.x.values + 1j * faces.y.values))[1], :3]
    assert len(true) >= 4
    assert np.stack([faces.nx, faces.ny, faces.nz], axis=1) == pytest.approx(true, abs=0.02)
    assert not faces.guessed.any()


def test_faces_without_symmetry_are_marked_as_guessed():
    assert fv.orient_faces.function(read(drawn(pyramid(0)))).rows["guessed"].tolist() == [True] * 4


@pytest.mark.parametrize("light", [(0.9, 0.2, 1.2), (-0.5, -0.8, 1.2)])
def test_shadows(random, light):
    scene, image = solids.table_top([solids.box([-1, -1, 0], [1, 1, 1.4])], random, light)
    labels = fv.load("drawing").run(images=image, shadows=True)["labels"]
    assert solids.true_answers(labels, scene, image)
    assert (labels.label == "shadow").sum() >= 2
    assert not solids.true_answers(fv.load("drawing").run(images=image, resting=True)["labels"], scene, image)


def test_cracks_part_two_bodies(random):
    blocks = [solids.box([-1, -1, 0], [1, 1, 1]), solids.box([-1, -1, 1], [1, 1, 1.8])]
    scene, image = solids.table_top(blocks, random)
    assert fv.load("drawing").run(images=image)["verdicts"].verdict.values.tolist() == ["unlabellable"]
    result = fv.load("drawing").run(images=image, cracks=True, resting=True)
    assert solids.true_answers(result["labels"], scene, image)
    assert_bodies(scene, result["faces"], 2)


def assert_bodies(scene, faces, count):
    pieces = scene.cast(*scene.sight(np.asarray(faces["x"]) + 1j * np.asarray(faces["y"])))[2]
    bodies = np.asarray(faces["body"])
    assert len(set(bodies)) == len(set(pieces)) == len(set(zip(bodies, pieces, strict=True))) == count


def test_guzman_joins_the_ends_of_a_half_hidden_bar():
    scene = solids.Scene.posed(
        [solids.box([-1.9, -1, -0.2], [1.9, -0.6, 0.2]), solids.box([-0.7, 0, -1.6], [-0.3, 0.4, 1.9])], VIEW
    )
    drawing = drawn(scene.lines())
    assert drawing.kinds.count("T") == 6
    assert_bodies(scene, fv.find_bodies.function(drawing).columns(), 2)


def test_roberts_primitives():
    def kinds(pieces):
        return fv.find_primitives.function(drawn(view_of(pieces))).rows["kind"].tolist()

    def prism(sides):
        angles = 2 * np.pi * np.arange(sides) / sides + 0.1
        return [
            np.array(
                [*([np.cos(each), np.sin(each), 0, 0.7] for each in angles), [0, 0, 1, 1], [0, 0, -1, 1]]
            )
        ]

    assert [kinds(CUBE), kinds(prism(3)), kinds(prism(6))] == [["box"], ["wedge"], ["hexagonal prism"]]
    assert kinds(STEP) == ["box", "box"]
    (box,) = fv.find_primitives.function(drawn(view_of(CUBE))).rows
    edges = [abs(complex(box[f"x{end}"] - box["x"], box[f"y{end}"] - box["y"])) for end in (1, 2, 3)]
    assert sorted(edges) == pytest.approx(np.sort(170 * np.hypot(*VIEW.as_matrix()[:2])), abs=0.01)


def test_figures_are_judged_apart_and_may_be_cut_by_the_border(random):
    image = np.hstack([solids.inked(pyramid(8), random, 2), solids.inked(view_of(CUBE), random, 2)[:, :290]])
    result = fv.load("drawing").run(images=image)
    assert result["verdicts"].sortby("x").verdict.values.tolist() == ["unbuildable", "possible"]
    assert (result["junctions"].kind == "border").sum() >= 2
    assert_same(result, fv.load("drawing").run(images=image, tile=97, workers=2))


def test_the_command_writes_tables_and_an_overlay(cli, random):
    image = save(
        "step.png", np.hstack([solids.inked(view_of(STEP), random, 2), solids.inked(pyramid(8), random, 2)])
    )
    (preview,) = fv.load("drawing").write("out", images=image).previews
    colours = {colour for _, colour in preview.overlay.picture.getcolors(2**16)}
    assert {(0, 224, 90), (46, 196, 255), (255, 159, 28), (255, 59, 48)} <= colours
    blank = save("blank.png", np.zeros((50, 50), np.uint8))
    for format in ("csv", "parquet", "zarr"):
        assert "verdicts" in cli(
            "run", "drawing", blank, image, "--out", format, "--format", format, "--no-report"
        )


@pytest.mark.parametrize(
    ("points", "lines", "message"),
    [
        ([[0, 0], [9, 9], [0, 9], [9, 0]], [[0, 1], [2, 3]], "cross"),
        ([[0, 0], [8, 0], [4, 0], [4, 5]], [[0, 1], [2, 3]], "lies on the line"),
        ([[0, 0], [9, 9]], [[0, 2]], "points 0 to 1"),
        ([[0, 0], [9, 9]], [[0, 1], [1, 0]], "twice"),
        ([[0, 0], [9, np.nan]], [[0, 1]], "finite"),
    ],
)
def test_a_bad_drawing_is_explained(points, lines, message):
    with pytest.raises(fv.InputError, match=message):
        fv.Drawing.of(points, lines)
