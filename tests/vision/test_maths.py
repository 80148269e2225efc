import numpy as np
import pytest
from scipy import stats

import flowvision as fv
from flowvision.vision.maths import solver
from flowvision.vision.maths.significance import log_chance_of_hits, log_chance_of_product
from flowvision.vision.maths.spatial import find_touching, index_boxes


@pytest.mark.parametrize(("hits", "tries", "chance"), [(30, 40, 0.1), (40, 40, 0.2), (12, 50, 0.06)])
def test_the_bound_on_hits_is_safe_and_near(hits, tries, chance):
    exact = np.log10(stats.binom.sf(hits - 1, tries, chance))
    assert exact - 1e-9 <= log_chance_of_hits(float(hits), float(tries), chance) < exact + 1


def test_chance_of_a_product_equals_simulation(random):
    simulated = (random.random((400_000, 3)).prod(axis=1) < 0.002).mean()
    assert 10 ** log_chance_of_product(0.002, 3) == pytest.approx(simulated, rel=0.03)


def test_solver_equals_least_squares(random):
    terms, equations = random.normal(size=(40, 6)), np.zeros((5, 6))
    for row in terms:
        solver.add_equation(equations, tuple(row), 1.0)
    solver.solve_damped(equations, 0.0)
    np.testing.assert_allclose(equations[:, -1], np.linalg.lstsq(terms[:, :5], terms[:, 5])[0])


def test_box_index_equals_brute_force(random):
    (left, top), (width, height) = random.integers(-50, 200, (2, 300)), random.integers(1, 60, (2, 300))
    table = fv.Table(fv.records(ax=left, ay=top, left=left, top=top, right=left + width, bottom=top + height))
    index, room = index_boxes(table, 16), np.empty(300, np.int64)
    for x, y, size in random.integers([-90, -90, 1], [280, 280, 70], (100, 3)).tolist():
        meets = (left < x + size) & (left + width > x) & (top < y + size) & (top + height > y)
        assert sorted(find_touching(index, x, y, x + size, y + size, room)) == list(np.flatnonzero(meets))
