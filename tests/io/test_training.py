import csv
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

import flowvision as fv
from tests.shapes_to_classify import polygon, sheet, training_set

QUICK = {"features": "shape", "folds": 0}


@pytest.fixture
def folders():
    for name, pictures in training_set().items():
        Path("train", name).mkdir(parents=True)
        for number, picture in enumerate(pictures):
            Image.fromarray(picture).save(f"train/{name}/{number}.png")
    Image.fromarray(polygon(4, 11, 0.4)).save("square.png")


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def label(train, **settings):
    return fv.load("classify").run(images="square.png", train=train, **settings)["classes"].label.item()


@pytest.mark.usefixtures("folders")
def test_a_classifier_is_cached_saved_and_reused(cli):
    cli("run", "classify", "square.png", "--train", "train", "--out", "first", "--no-report")
    (first,) = rows("first/classes.csv")
    assert list(first.items())[:2] == [("image", "square.png"), ("label", "square")]
    assert "0 pieces computed" in cli("run", "classify", "square.png", "--train", "train", "--no-report")
    fv.load("classify").bind(train="train", folds=0).save("shapes.zip")
    shutil.rmtree("train")
    cli("run", "classify", "square.png", "--train", "first/classifier.json", "--out", "second")
    assert rows("second/classes.csv") == [first]
    assert fv.load("shapes.zip").run(images="square.png")["classes"].probability == float(
        first["probability"]
    )
    fv.write_classifier(classifier := fv.read_classifier("first/classifier.json"), "again.json")
    assert Path("again.json").read_bytes() == Path("first/classifier.json").read_bytes()
    assert label(classifier, gains=[[1, 0, 0]] * 3) == "disc"
    with pytest.raises(fv.GraphError, match="train anew"):
        label(classifier, model="full")

    saved = json.loads(Path("again.json").read_text())
    for change, message in (
        ({"version": 2}, "upgrade"),
        ({"centre": [0]}, "damaged"),
        ({"priors": 1}, "damaged"),
    ):
        Path("bad.json").write_text(json.dumps(saved | change))
        with pytest.raises(fv.InputError, match=rf"bad\.json.*{message}"):
            label("bad.json")


def test_a_classifier_of_format_version_1_opens():
    Path("old.json").write_text(
        """{"format": "flowvision classifier", "version": 1, "classes": ["large", "small"],
        "features": ["area"], "model": "shared", "counts": [3, 3], "priors": [0.5, 0.5], "freedom": 1,
        "stretch": 1, "temperature": 1, "gains": null, "boundary": null, "reject": 0.01, "polarity": "bright",
        "centre": [300], "axes": [[0.01]], "means": [[1], [-1]], "whiteners": [],
        "log_determinants": [0, 0]}"""
    )
    labels, probabilities, distances = fv.read_classifier("old.json").decide([[350], [200], [700]])
    assert labels.tolist() == ["large", "small", ""]
    np.testing.assert_allclose(probabilities[:2], 1 / (1 + np.exp([-1, -2])))
    np.testing.assert_allclose(distances, [0.5, 0, 3], atol=1e-12)


def test_a_table_in_parquet_and_in_memory():
    from pyarrow import parquet, table

    columns = {"X": [0, 0.1, 0.2, 5, 5.1, 5.2], "Y": [1, 2, 1, 2, 1, 2], "Label": list("aaaAAA")}
    parquet.write_table(table(columns), "t.parquet")
    for images, train in ((columns, "t.parquet"), ("t.parquet", columns)):
        classes = fv.load("classify_table").run(images=images, train=train)["classes"]
        assert classes.label.values.tolist() == columns["Label"]


@pytest.mark.usefixtures("folders")
def test_lists_of_folders_and_of_pictures():
    assert label(sorted(Path("train").iterdir()), **QUICK) == "square"
    lines = [f"{path.parent.name}/{path.name};{path.parent.name};7" for path in Path("train").glob("*/*")]
    Path("train/list.csv").write_text("\n".join(["My shapes", "File;Label;batch", *lines]), "utf-8-sig")
    assert label("train/list.csv", **QUICK) == "square"


@pytest.mark.parametrize("kept", [None, ["image", "x", "y", "class"]])
def test_a_runs_table_with_classes_added(cli, kept):
    image, names = sheet(8)
    Image.fromarray(image).save("sheet.png")
    cli("run", "features", "sheet.png", "--out", "measured", "--no-report")
    found = rows("measured/features.csv")
    truth = [names[int(float(row["y"])) // 32] for row in found]
    with open("labelled.csv", "w", newline="") as file:
        writer = csv.DictWriter(file, kept or [*found[0], "class"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(row | {"class": truth[at] * (at % 4 > 0)} for at, row in enumerate(found))
    result = fv.load("classify_regions").run(images=image, train="labelled.csv", folds=0)
    assert result["classes"].label.values.tolist() == truth
    assert result["classifier"].samples.sum() == 18


@pytest.mark.usefixtures("folders")
def test_training_sets_that_cannot_be_used():
    with pytest.raises(fv.InputError, match="only 'disc'"):
        label("train/disc")
    Image.new("L", (9, 9)).save("train/disc/blank.png")
    with pytest.raises(fv.InputError, match=r"disc/blank\.png.*blank"):
        label("train")
    Path("train/disc/blank.png").write_text("no picture")
    with pytest.raises(fv.InputError, match=r"disc/blank\.png"):
        label("train")
    shutil.copy("square.png", "train")
    with pytest.raises(fv.InputError, match="in no class's folder"):
        label("train")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("u,v\n1,2\n", "class or label"),
        ("1,2,a\n3,4,b\n", "names its columns"),
        ("u,class\n1,a\n2,a\n3 mm,b\n", "line 4: u is '3 mm'"),
        ("u,v,class\n1,1,a\n2,,b\n", "t.csv:2 has no 'v'"),
        ("u,class\n1,good\n2,Good\n3,bad\n", "'Good' and 'good' look like one"),
        ("u,class\n1,5,a\n", "line 2 has more cells"),
    ],
)
def test_tables_that_cannot_be_used(text, message):
    Path("t.csv").write_text(text)
    with pytest.raises(fv.InputError, match=message):
        fv.load("classify_table").run(images={"u": [1], "v": [1]}, train="t.csv")


def test_tables_in_files_and_their_charts():
    Path("t.csv").write_text("mass;class\n1,5;007\n1,25;007\n1,0;007\n8,5;$b$\n9,5;$b$\n9,0;$b$\n")
    Path("asked.csv").write_text("id,mass\nA,1.1\nB,\nC,9\n")
    result = fv.load("classify_table").run(images="asked.csv", train="t.csv")
    assert result["classes"].label.values.tolist() == ["007", "", "$b$"]
    assert result["classes"].id.values.tolist() == ["A", "B", "C"]
    curve, cells, folds = Figure().subplots(3)
    fv.plot_characteristic_curve(result["curve"], curve)
    fv.plot_contingency_table(result["contingency"], cells)
    fv.plot_cross_validation(result["validation"], folds)
    np.testing.assert_array_equal(curve.lines[-1].get_xydata(), [[0, 0]])
    assert [text.get_text() for text in cells.texts] == ["3", "0", "0", "3"]
    assert "0 of 6 wrong" in folds.get_title()


@pytest.mark.usefixtures("folders")
def test_the_report_plots_the_validation(cli):
    cli("run", "classify", "square.png", "--train", "train", "--features", "shape", "--out", "out")
    assert len(re.findall(r'"chart": ?"data:image/png', Path("out/report.html").read_text("utf-8"))) == 3
