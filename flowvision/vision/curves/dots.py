"""Small closed chains as points."""

from __future__ import annotations

from typing import Annotated

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.patterns import Gather
from flowvision.engine.tables import BOUNDS, Table, records
from flowvision.engine.values import Array
from flowvision.vision.curves.chains import Chains
from flowvision.vision.curves.edges import point_columns

WIDEST_OPENING = 2  # Pixels. The chain around a tiny spot often fails to close.
ROUNDNESS = 0.4  # The nearest point's distance from the centre over the farthest's.


class Dots(Table):
    """Small round spots: the centre `x`, `y`, the `area` within the edge, and its `contrast`."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        return {name: self[name] for name in ("x", "y", "area", "contrast")}


@node(split=Gather(), ordered=True)
def find_dots(
    chains: Chains,
    *,
    largest: Annotated[float, param("The greatest width of a dot, in pixels", gt=0)] = 14.0,
) -> Dots:
    """Take the small, roundish, closed chains for dots, bright or dark."""
    assert chains.items is not None
    first, last = (chains.items.take(chains["start"] + step) for step in (0, chains["count"] - 1))
    opening = np.maximum(abs(first["ax"] - last["ax"]), abs(first["ay"] - last["ay"]))
    width = np.maximum(chains["right"] - chains["left"], chains["bottom"] - chains["top"])
    small = chains.where((width <= largest + 1) & (opening <= WIDEST_OPENING)).compact()
    assert small.items is not None
    points, starts, counts = point_columns(small.items), small["start"], small["count"]
    places = points["x"] + 1j * points["y"]
    centres = np.add.reduceat(places, starts) / counts
    radii = abs(places - np.repeat(centres, counts))
    is_round = np.minimum.reduceat(radii, starts) >= ROUNDNESS * np.maximum.reduceat(radii, starts)
    dots = records(
        **{name: small[name] for name in ("ax", "ay", *dict(BOUNDS))},
        x=centres.real,
        y=centres.imag,
        area=np.pi * (np.add.reduceat(radii, starts) / counts) ** 2,
        contrast=np.add.reduceat(points["contrast"].astype(float), starts) / counts,
    )
    return Dots(dots).where(is_round)
