import numpy as np
import pytest

import flowvision as fv
from flowvision.vision.curves.segments import SEGMENT


def groups_of(ends, side=400, **parameters):
    ends = np.array(ends, float)
    rows = np.zeros(len(ends), SEGMENT)
    rows["x0"], rows["y0"], rows["x1"], rows["y1"] = ends.T
    rows["length"] = np.hypot(*(ends[:, 2:] - ends[:, :2]).T)
    rows["left"], rows["top"] = np.floor(np.minimum(ends[:, :2], ends[:, 2:])).T
    rows["right"], rows["bottom"] = np.maximum(ends[:, :2], ends[:, 2:]).T + 2
    frame = fv.Box(0, 0, side, side)
    return fv.group.function(fv.Segments(rows), tile=fv.Tile(frame, frame, frame), **parameters).columns()


@pytest.mark.parametrize(
    ("other", "relations"),
    [
        ((161, 101, 170, 190), ["proximity"]),
        ((175, 100, 290, 100.5), ["collinearity"]),
        ((60, 106, 200, 106.5), ["parallelism"]),
        ((200, 150, 300, 250), []),
    ],
)
def test_each_relation(other, relations):
    found = groups_of([(100, 100, 160, 100), other])
    assert list(found["relation"]) == relations
    assert list(found["b_x1"]) == [other[2]] * len(relations)


def random_segments(random, count, side):
    middles = random.uniform(0, side, (count, 2))
    halves = random.uniform(5, 25, count) * np.exp(1j * random.uniform(0, np.pi, count))
    halves = np.c_[halves.real, halves.imag]
    return np.c_[middles - halves, middles + halves]


def test_the_same_pair_means_less_in_a_crowd(random):
    pair = [(190, 200, 198, 200), (170, 203, 230, 203)]

    def significance(ends):
        found = groups_of(ends, min_significance=-9)
        return found["significance"][
            (found["a_x0"] == 190) & (found["b_x0"] == 170) & (found["relation"] == "parallelism")
        ].item()

    assert significance(pair) > significance([*pair, *random_segments(random, 600, 400)]) + 1


@pytest.mark.parametrize("least", [1.3, 2.0])
def test_random_segments_form_no_more_groups_than_predicted(random, least):
    found = groups_of(random_segments(random, 8000, 1500), 1500, min_significance=least)
    for relation in ("proximity", "collinearity", "parallelism"):
        assert (found["relation"] == relation).sum() <= 1.2 * 8000 * 10**-least
