"""Templates as a node gets them, and their true geometry."""

import numpy as np

from flowvision.io.models.finding import find_models


def templates(given):
    return {source.name: source.fresh().template() for source in find_models(given)}


def template_of(given):
    (template,) = templates(given).values()
    return template


def places(template):
    """The drawing's coordinates of each pixel's centre, as x + iy."""
    (x_step, y_step), centre = template.settings["unit_steps"], complex(*template.settings["unit_centre"])
    y, x = np.indices(template.shape) - (np.array(template.shape)[:, None, None] - 1) / 2
    return centre + x * x_step + 1j * y * y_step


def assert_shows(template, inside, tolerance=0.04):
    """Each pixel holds the share of it for which `inside(x + iy)` is true, found by sampling."""
    centres, step = places(template), template.settings["unit_steps"][0]
    corners = [inside(centres + step * 0.6 * complex(x, y)) for x in (-1, 1) for y in (-1, 1)]
    truth, shown = np.mean(corners, axis=0), template.pixels / 255
    on_edge = (truth % 1 != 0) | (shown != truth)
    assert on_edge.mean() < 0.1
    # A golden-ratio lattice has as many rows and columns as points.
    lattice = (np.arange(610) + 0.5) / 610 + 1j * ((np.arange(610) * 377 % 610 + 0.5) / 610) - (0.5 + 0.5j)
    truth[on_edge] = inside(centres[on_edge, None] + step * lattice).mean(axis=1)
    assert np.abs(shown - truth).max() < tolerance


def box(left, low, right, high):
    return lambda z: (z.real > left) & (z.real < right) & (z.imag > low) & (z.imag < high)


def disc(centre, radius):
    return lambda z: abs(z - centre) < radius
