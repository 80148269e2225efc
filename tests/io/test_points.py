"""Point lists, as files and in memory."""

import numpy as np
import pytest
import xarray

import flowvision as fv
from flowvision.io.points import parse_points

X, Y = [1.5, -20.0, 1e6 + 0.25], [0.125, 3.0, -4.75]
PLAIN = "x,y\n1.5,0.125\n-20,3\n1000000.25,-4.75\n"
BODY = PLAIN.partition("\n")[2]
GERMAN = PLAIN.replace(",", ";").replace(".", ",")
SAME = {
    "plain": PLAIN,
    "no header": BODY,
    "BOM and CRLF": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "UTF-16 with tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "decimal commas": GERMAN,
    "decimal commas, no header": GERMAN.partition("\n")[2],
    "quoted decimal commas": 'x,y\n"1,5","0,125"\n-20,3\n"1000000,25","-4,75"\n',
    "savetxt": "# x y\n1.5e0  1.25e-1\n-2e1 3e0\n1.00000025e6 -4.75e0\n",
    "titles and empty rows": "Plate 7,\n,\nX (mm), Y (mm)\n" + BODY + ",\n\n",
    "a title, no header": "Plate 7,\n" + BODY,
    "empty weights": "x,y,weight\n" + BODY,
    "comments": "# 3 4 5\n" + BODY + "# end; 3 points\n",
    "other columns": "note,Y,x,\na b,0.125,1.5,\n,3,-20,\nc;d,-4.75,1000000.25,\n",
}
WRONG = {
    "x,y\n1,2\n3,\n": "line 3: y is ''",
    "x,y\n1,2\nnan,4\n": "line 3: x is 'nan'",
    "x,y\n1,5,2,5\n": "line 2 has more cells.*decimal commas",
    "1,5,2,5\n3,5,4,5\n": "cannot tell which of the 4 columns",
    "1,10,20\n2,30,5\n3,7,7\n": "cannot tell which of the 3 columns",
    "x;y\n1.234;5\n900;6\n": "line 2: in '1.234', '.' may mark decimals or thousands",
    'x,y\n"1,234",5\n900,6\n': "decimals or thousands",
    "x;y\n1.234,5;5\n": "line 2: x is '1.234,5'",
    "ra,dec\n1,2\n": "line 1 has neither two plain numbers nor the names x and y",
    "1,2\n#DIV/0!,4\n": "line 2: x is '#DIV/0!'",
    "id,x,y\na,1,2\nTotal,1,2\n": "line 3 is a Total",
    "x,x,y\n1,2,3\n": "2 columns called x",
    "": "empty",
    "name,x,y\né,1,2\n".encode("cp1252"): "save it as CSV UTF-8",
}


def read(text):
    return fv.Points.of(parse_points(text if isinstance(text, bytes) else text.encode()))


@pytest.mark.parametrize("form", SAME)
def test_each_form_reads_the_same(form):
    points = read(SAME[form])
    assert (points.x.tolist(), points.y.tolist(), points.weight) == (X, Y, None)


@pytest.mark.parametrize("text", WRONG)
def test_a_doubtful_file_is_refused_with_the_cause(text):
    with pytest.raises(fv.InputError, match=WRONG[text]):
        read(text)


@pytest.mark.parametrize(
    "text",
    ["ID,Brightness,x,y\n#7,-2,1,2\nb,-5,3,4", "#7,1,2,-2\nb,3,4,-5", "x,y,mag,name\n1,2,2,#7\n3,4,5,b"],
)
def test_weights_and_ids(text):
    columns = {name: column.tolist() for name, column in read(text).columns().items()}
    assert columns == {"x": [1, 3], "y": [2, 4], "weight": [-2, -5], "id": ["#7", "b"]}


def test_a_header_alone_is_a_scene_without_points():
    assert read("x,y\n").x.shape == (0,)


@pytest.mark.parametrize(
    "given",
    [
        np.column_stack([X, Y]),
        list(zip(X, Y, strict=True)),
        {"x": X, "y": Y},
        fv.records(y=Y, x=X),
        xarray.Dataset({"x": ("row", X), "y": ("row", Y)}),
    ],
    ids=lambda given: type(given).__name__,
)
def test_points_in_memory(given):
    assert fv.Points.is_one(given)
    assert (fv.Points.of(given).x.tolist(), fv.Points.of(given).y.tolist()) == (X, Y)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.zeros((2, 9)), r"shape \(N, 2\).*not \(2, 9\)"),
        (np.array([[1, 2], [3, np.inf]]), "row 1"),
        (np.ma.masked_equal([[1, 2], [3, 4]], 1), "row 0"),
        (np.ones((4, 2), complex), "real numbers"),
        ({"x": [1, 2], "y": [1]}, "one length"),
        ({"x": [1], "z": [1]}, "need the columns x and y"),
    ],
)
def test_unusable_arrays(given, message):
    with pytest.raises(fv.InputError, match=message):
        fv.Points.of(given)
