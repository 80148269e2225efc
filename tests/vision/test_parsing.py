"""From pixels to classes, by grammars of strings and of layouts."""

import csv
from pathlib import Path

import numpy as np
import pytest
import shapely
from PIL import Image, ImageDraw

import flowvision as fv
from tests.figures import BLOBS, chromosome, digit, house, render, sheet, specimen
from tests.scenes import assert_same


def labels(graph, grammars, images, **options):
    """For each image, those of its objects that have one."""
    named = {str(number): image for number, image in enumerate(images)}
    table = fv.load(graph).run(images=named, grammars=grammars, **options)["classes"].to_dataframe()
    return [" ".join(filter(None, table.label[table.image == name])) for name in named]


def test_chromosomes_are_told_apart_and_other_blobs_rejected(random):
    kinds = ["submedian", "telocentric"] * 15
    images = [specimen(kind, random) for kind in [*kinds, *BLOBS]]
    found = labels("parse", "chromosomes", [255 - each if n % 3 else each for n, each in enumerate(images)])
    assert sum(np.array(found[: len(kinds)]) == kinds) >= len(kinds) - 1
    assert not any(found[len(kinds) :])


def test_the_command_reads_digits_in_any_tiling(cli, random):
    page, centres = sheet([render([(digit(name), 200)], random, 60)[0] for name in "24857842"])
    Image.fromarray(page).save("page.png")
    cli("run", "parse", "page.png", "--grammars", "digits", "--out", "out")
    rows = list(csv.DictReader(Path("out/classes.csv").read_text().splitlines()))
    rows.sort(key=lambda row: np.hypot(*(centres - (float(row["x"]), float(row["y"]))).T).argmin())
    assert [row["label"] for row in rows] == ["2", "4", "8", "", "", "8", "4", "2"]
    graph = fv.load("parse").bind(images=page, grammars="digits")
    assert_same(graph.run(), graph.run(tile=37, workers=2))


def test_rows_are_read_from_the_top(random):
    grammar = fv.Grammar("%reads rows\n%symbol a 111\n%symbol b 010\n%classes T\nT -> a+ b+")
    tee = shapely.box(0, 0, 60, 14) | shapely.box(23, 0, 37, 70)
    assert labels("parse", grammar, [render([(tee, 200)], random, 1, a)[0] for a in (0, 180)]) == ["T", ""]


def test_a_tolerance_forgives_a_wrong_symbol(random):
    square = render([(shapely.box(0, 0, 60, 60), 200)], random, angle=20)[0]
    grammars = {"box": fv.Grammar("S -> (e b+){3} d b+")}
    assert labels("parse", grammars, [square]) == [""]
    found = fv.load("parse").run(images=square, grammars=grammars, tolerance=1)["classes"]
    assert (found["label"].item(), found["errors"].item()) == ("box", 1)


def test_a_grammar_inferred_from_pictures_knows_new_ones(random):
    def pictures(kind, count):
        return [
            render([(chromosome(kind, random), 200)], random, 5, random.uniform(0, 360))[0]
            for _ in range(count)
        ]

    objects = fv.load("figures")(images=pictures("telocentric", 12))["objects"]
    grammar = fv.infer_grammar(fv.read_symbols(objects).compute()["symbols"].values, reads="contour")
    found = labels("parse", {"V": grammar}, pictures("telocentric", 6) + pictures("submedian", 4))
    assert found[:6].count("V") >= 5
    assert not any(found[6:])


@pytest.mark.parametrize(
    ("graph", "text", "message"),
    [
        ("parse", "S -> a\nS -> b )", "line 2, column 8"),
        ("parse", "S -> a\n  | z", "line 2: 'z'"),
        ("parse", "%reads layout\nS -> square", "use the graph parse_layout"),
        ("parse_layout", "S -> a", "use the graph parse"),
        ("parse_layout", "%reads layout\nS -> triangle abov square", "line 2: unknown relation 'abov'"),
        ("parse_layout", "%reads layout\nS -> square\nS -> sqare", "line 3: unknown shape 'sqare'"),
    ],
)
def test_the_command_names_a_bad_grammar_and_its_line(cli, graph, text, message):
    Image.new("L", (9, 9)).save("a.png")
    Path("mine.grammar").write_text(text)
    said = " ".join(cli("run", graph, "a.png", "--grammars", "mine.grammar", status=1).split())
    assert message in said
    assert "mine" in said


def test_houses_are_parsed_only_upright(random):
    drawn = [house(), house(0, False, False), house(3, door=False)]
    images = [render(each, random, 1.2)[0] for each in drawn] + [render(house(), random, 1, 180)[0]]
    assert labels("parse_layout", "houses", images) == ["house"] * 3 + [""]
    graph = fv.load("parse_layout").bind(images=sheet(images[:2], 2)[0], grammars="houses")
    assert_same(whole := graph.run(), graph.run(tile=50))
    assert [each.count("|") + 1 for each in whole["classes"]["parts"].values] == [6, 2]
    assert "door(rectangle" in whole["classes"]["tree"].values[0]


def test_a_house_drawn_in_lines():
    pen = ImageDraw.Draw(picture := Image.new("L", (200, 200), 255))
    pen.line([(30, 80), (100, 20), (170, 80), (30, 80), (30, 170), (170, 170), (170, 80)], 0, 2)
    assert labels("parse_layout", "houses", [np.array(picture)]) == ["house"]


@pytest.mark.parametrize(
    ("place", "holding"),
    [
        ((50, -35), "above over near"),
        ((50, -14.5), "above on touches near"),
        ((-35, 50), "left_of before near"),
        ((-14.5, 50), "left_of beside touches near"),
        ((50, 50), "inside amid touches near"),
        ((50, 85), "inside inside_bottom touches near"),
        ((50, 140), "near"),
        ((400, 50), ""),
    ],
)
def test_each_relation(place, holding, random):
    from flowvision.vision.networks.relations import PLACINGS

    image = render([(shapely.box(0, 0, 100, 100), 130), (shapely.Point(place).buffer(15), 220)], random)[0]
    grammars = {each: fv.Grammar(f"%reads layout\nS -> circle {each} square") for each in PLACINGS}
    assert set(labels("parse_layout", grammars, [image])[0].replace("|", " ").split()) == set(holding.split())


def test_a_layout_may_leave_parts_over_and_says_when_it_gave_up(random):
    image = render([*house(), (shapely.Point(40, 50).buffer(10), 230)], random)[0]
    graph = fv.load("parse_layout").bind(images=image, grammars="houses")
    strict, lenient, hasty = (graph.run(**each)["classes"] for each in ({}, {"tolerance": 1}, {"limit": 2}))
    assert (strict["label"].item(), strict["proved"].item()) == ("", True)
    assert (lenient["label"].item(), lenient["errors"].item()) == ("house", 1)
    assert (hasty["label"].item(), hasty["proved"].item()) == ("", False)
