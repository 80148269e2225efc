"""Results in the units of the scene, or the coordinates of a map."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from flowvision.engine.placement import Placement
from flowvision.io.tables import Columns, row_count

POSITIONS = (("x", "y"), ("x0", "y0"), ("x1", "y1"), ("cx", "cy"))
NOWHERE = Placement((math.nan,) * 6)


class World(NamedTuple):
    """`shown` is `Context.placed`: if any image of a run has a placement, all get the same columns."""

    placement: Placement | None = None
    shown: tuple[str, ...] = ()

    def columns(self, own: Columns) -> Columns:
        """What the positions, lengths and areas among these columns come to."""
        if not self.shown:
            return {}
        placement, world = self.placement or NOWHERE, {}
        numbers = {name: column for name, column in own.items() if column.dtype.kind in "iuf"}
        with np.errstate(invalid="ignore"):  # A vanishing point can lie at infinity.
            for x, y in POSITIONS:
                if x in numbers and y in numbers:
                    world[x], world[y] = placement.apply(own[x].astype(float), own[y].astype(float))
            if "area" in numbers:
                world["area"] = own["area"] * np.float64(placement.pixel_area)
            if "length" in numbers and {"x0", "x1"} <= world.keys():
                world["length"] = _lengths(own, world, placement)
            if {"xx", "xy", "yy", "major_axis"} <= numbers.keys():
                world["major_axis"], world["minor_axis"] = _axes(own, placement)
        added = {f"world_{name}": column for name, column in world.items()}
        for name in self.shown if world else ():
            added[name] = np.broadcast_to(np.array(getattr(placement, name), object), row_count(own))
        return {name: column for name, column in added.items() if name not in own}

    def cells(self) -> dict[str, Any]:
        """For the image's own row."""
        placement = self.placement or NOWHERE
        sizes = dict(zip(("pixel_width", "pixel_height"), placement.pixel_size, strict=True))
        return sizes | {name: getattr(placement, name) for name in self.shown} if self.shown else {}


def _lengths(own: Columns, world: Columns, placement: Placement) -> Any:
    """Where pixels are not square, an arc is none in the world, and gets no length."""
    across, down = placement.pixel_size
    arcs = own["length"] * np.float64(across if math.isclose(across, down, rel_tol=1e-3) else math.nan)
    chords = np.hypot(world["x1"] - world["x0"], world["y1"] - world["y0"])
    return np.where(own.get("curvature", 0) == 0, chords, arcs)


def _axes(own: Columns, placement: Placement) -> tuple[Any, Any]:
    """Of the ellipse with the region's second moments."""
    a, b, _, d, e, _ = placement.matrix
    xx, xy, yy = (own[name].astype(float) for name in ("xx", "xy", "yy"))
    across, down = a * a * xx + 2 * a * b * xy + b * b * yy, d * d * xx + 2 * d * e * xy + e * e * yy
    spread = np.hypot((across - down) / 2, a * d * xx + (a * e + b * d) * xy + b * e * yy)
    mean = (across + down) / 2
    return 4 * np.sqrt(mean + spread), 4 * np.sqrt(np.maximum(mean - spread, 0))


def attributes(placements: set[Placement | None]) -> dict[str, Any]:
    """For an xarray object, if all its images lie alike. `transform` is as rasterio has it."""
    if len(placements) != 1 or (placement := next(iter(placements))) is None:
        return {}
    on_map = {"crs": placement.crs, "transform": list(placement.corner_matrix)} if placement.crs else {}
    return {"pixel_size": list(placement.pixel_size), "unit": placement.unit, **on_map}
