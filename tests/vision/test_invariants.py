"""Invariants, against transforms that are applied forwards as matrices."""

import numpy as np
import pytest

from flowvision.vision.maths import invariants
from tests.point_scenes import mapped, matrix, random_pose

SQUARE = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
FRAMES = {
    "similarity": (invariants.similarity_frame, 2),
    "affine": (invariants.affine_frame, 3),
    "projective": (invariants.projective_frame, 4),
}


def as_complex(points):
    return (points @ [1, 1j]).tolist()


def test_cross_ratio_of_known_lengths():
    assert invariants.cross_ratio(0j, 1 + 0j, 3 + 0j, 7 + 0j) == pytest.approx(3 * 6 / (2 * 7))
    assert invariants.cross_ratio(0j, 6j, 2j, -6j) == pytest.approx(-1)  # A harmonic range.


def test_cross_ratio_survives_perspective(random):
    line = [-40, 10] + np.array([0, 1, 3, 7])[:, None] * [12, -5]
    for _ in range(5):
        seen = mapped(line, matrix(**random_pose(random, "projective")))
        assert invariants.cross_ratio(*as_complex(seen)) == pytest.approx(9 / 7)


@pytest.mark.parametrize("transform", FRAMES)
def test_coordinates_in_a_frame_survive_its_transform(transform, random):
    frame_of, size = FRAMES[transform]
    coordinates = np.vstack([SQUARE, random.uniform(-1, 2, (5, 2))])
    seen = as_complex(mapped(50 * coordinates, matrix(**random_pose(random, transform))))
    to_frame = invariants.invert(frame_of(*seen[:size]))
    assert [invariants.map_point(to_frame, point) for point in seen] == pytest.approx(as_complex(coordinates))


def test_projective_coordinates_are_cross_ratios(random):
    origin, unit_x, unit_y, unit, point = np.column_stack(
        [[0, 90, 10, 70, 31], [0, 8, 60, 55, 17], np.ones(5)]
    )

    def meet(a, b, c, d):
        crossing = np.cross(np.cross(a, b), np.cross(c, d))
        return crossing / crossing[2]

    far_x, far_y = meet(origin, unit_x, unit_y, unit), meet(origin, unit_y, unit_x, unit)
    x, y = (
        invariants.cross_ratio(
            *as_complex(np.array([far, origin, one, meet(other, point, origin, one)])[:, :2])
        )
        for far, one, other in [(far_x, unit_x, far_y), (far_y, unit_y, far_x)]
    )
    *basis, place = as_complex(np.array([origin, unit_x, unit_y, unit, point])[:, :2])
    to_frame = invariants.invert(invariants.projective_frame(*basis))
    assert invariants.map_point(to_frame, place) == pytest.approx(complex(x, y))
