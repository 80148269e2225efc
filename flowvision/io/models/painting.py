"""Antialiased filling of polygons: exact along each of many scanlines to a pixel."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from flowvision.engine.tables import spans
from flowvision.engine.values import Array
from flowvision.io.models.curves import Allowance

SCANLINES = 32  # A level edge is then right to 1/64 of a pixel.
MOST_CROSSINGS = 6_000_000
MOST_OVERPAINTING = 200_000_000


class Coat(NamedTuple):
    """`edges` are rows of start and end, in closed rings. Without a `tone`, it inverts what it covers."""

    edges: Array
    is_even_odd: bool
    tone: float | None


def paint(coats: list[Coat], shape: tuple[int, int]) -> Array:
    """The mean tone of each pixel. Coats meet before they are averaged, so abutting ones leave no seam."""
    height, width = shape
    crossings = Allowance("edges", MOST_CROSSINGS)
    covered = [_stretches(coat, shape, crossings) for coat in coats]
    # With all scanlines end to end, the tone is constant from each place to the next.
    places = np.unique(np.concatenate([each.ravel() for each in covered]))
    tones = np.zeros(len(places))
    overpainting = Allowance("overlapping shapes", MOST_OVERPAINTING)
    for coat, stretches in zip(coats, covered, strict=True):
        first, last = np.searchsorted(places, stretches.T)
        overpainting.spend(int((last - first).sum()))
        inside = spans(first, last - first)
        tones[inside] = np.where(tones[inside] > 0, 0, 1) if coat.tone is None else coat.tone
    steps, whole = np.diff(tones, prepend=0), places.astype(np.int64)
    pixel, beyond = whole // width // SCANLINES * width + whole % width, places - whole
    changes = np.bincount(pixel, steps * (1 - beyond), height * width)
    changes += np.bincount(pixel + 1, steps * beyond, height * width)
    return np.asarray(changes.reshape(shape).cumsum(axis=1) / SCANLINES).clip(0, 1)


def _stretches(coat: Coat, shape: tuple[int, int], crossings: Allowance) -> Array:
    """Rows of start and end of what a coat covers, along the scanlines laid end to end."""
    height, width = shape
    x, y = coat.edges.real + 0.5, (coat.edges.imag + 0.5) * SCANLINES - 0.5
    first, last = np.ceil(np.sort(y, axis=1)).clip(0, height * SCANLINES).astype(np.int64).T
    crossings.spend(int((last - first).sum()))
    edge, line = np.repeat(np.arange(len(x)), last - first), spans(first, last - first)
    (x0, x1), (y0, y1) = x[edge].T, y[edge].T
    places = line * width + (x0 + (line - y0) / (y1 - y0) * (x1 - x0)).clip(0, width - 1.5)
    order = np.argsort(places)
    winding = np.cumsum(np.where(y1 > y0, 1, -1)[order])
    is_inside = winding % 2 == 1 if coat.is_even_odd else winding != 0
    ends: Array = places[order][np.diff(is_inside, prepend=False)]
    return ends.reshape(-1, 2)
