"""Where an image's pixels lie in the world: their size and, on a map, their position."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

Matrix = tuple[float, float, float, float, float, float]
IDENTITY: Matrix = (1, 0, 0, 0, 1, 0)
UNKNOWN_CRS = "unknown"
LONGITUDE_LATITUDE = "EPSG:4326"
PLANAR_NAMES = (("y", "x"), ("Y", "X"), ("lat", "lon"), ("latitude", "longitude"))
# Each unit with its other spellings. The first of those is OME-Zarr's.
UNITS = {
    "nm": ("nanometer",),
    "um": ("micrometer", "micron", "\N{MICRO SIGN}m", "\N{GREEK SMALL LETTER MU}m"),
    "mm": ("millimeter",),
    "cm": ("centimeter",),
    "m": ("meter",),
    "km": ("kilometer",),
    "in": ("inch",),
    "ft": ("foot",),
}


def short_unit(name: str) -> str:
    spelled = name.lower().replace("metre", "meter").removesuffix("s")
    return next((unit for unit, others in UNITS.items() if spelled in others), name)


def planar_names(dimensions: Iterable[Any]) -> tuple[str, str] | None:
    """Those of an array's dimensions that run down and across the image."""
    return next((pair for pair in PLANAR_NAMES if set(pair) <= set(dimensions)), None)


def reduction(across: float, down: float) -> Matrix:
    """From the pixels of a reduced copy, which each cover this many, to those at full size."""
    return across, 0, (across - 1) / 2, 0, down, (down - 1) / 2


@functools.cache
def _named_crs(text: str) -> tuple[str, str]:
    """A coordinate system's unit and its code, or else its definition."""
    import pyproj

    try:
        crs = pyproj.CRS(text)
    except pyproj.exceptions.CRSError:
        return "", UNKNOWN_CRS
    code = crs.to_authority(min_confidence=90)
    return short_unit(crs.axis_info[0].unit_name), ":".join(code) if code else crs.to_wkt()


@dataclass(frozen=True)
class Placement:
    """With `matrix` (a, b, c, d, e, f), the centre of pixel x, y lies at (ax + by + c, dx + ey + f).

    `crs` names a map's coordinate system, and is empty for an image that only has a pixel size.
    """

    matrix: Matrix
    unit: str = ""
    crs: str = ""

    @classmethod
    def on_map(cls, matrix: Sequence[float], crs: str, from_corner: bool = False) -> Placement:
        """`crs` is anything that PROJ reads. With `from_corner`, the matrix is like `corner_matrix`."""
        a, b, c, d, e, f = map(float, matrix)
        placement = cls((a, b, c, d, e, f), *(_named_crs(crs) if crs else ("", UNKNOWN_CRS)))
        return placement.after((1, 0, 0.5, 0, 1, 0.5)) if from_corner else placement

    @classmethod
    def of_coordinates(
        cls, coordinates: Mapping[Any, Any], attributes: Mapping[str, Any]
    ) -> Placement | None:
        """From evenly spaced coordinates, as xarray has them. Each is an array with `attrs`."""
        names = ("world_y", "world_x") if "world_x" in coordinates else planar_names(coordinates)
        if names is None:
            return None
        steps = []
        for values in (np.asarray(coordinates[name][...]) for name in names):
            if values.ndim != 1 or len(values) < 2 or values.dtype.kind not in "iuf":
                return None
            even = np.linspace(float(values[0]), float(values[-1]), len(values), retstep=True)
            if not abs(values - even[0]).max() < abs(even[1]) / 2:
                return None
            steps.append((float(even[1]), float(values[0])))
        (down, top), (across, left) = steps
        matrix, unit = (across, 0, left, 0, down, top), str(coordinates[names[1]].attrs.get("units", ""))
        stated = [attributes.get("crs"), *(each.attrs.get("crs_wkt") for each in coordinates.values())]
        if crs := next(filter(None, stated), LONGITUDE_LATITUDE * names[0].startswith("lat")):
            return cls.on_map(matrix, str(crs))
        return cls(matrix, short_unit(unit)) if unit or (across, down) != (1, 1) else None

    def apply(self, x: Any, y: Any) -> tuple[Any, Any]:
        a, b, c, d, e, f = self.matrix
        return a * x + b * y + c, d * x + e * y + f

    def after(self, inner: Matrix) -> Placement:
        """The placement of other pixels, which `inner` takes to these."""
        a, b, _, d, e, _ = self.matrix
        g, h, i, j, k, m = inner
        left, top = self.apply(i, m)
        return replace(self, matrix=(a * g + b * j, a * h + b * k, left, d * g + e * j, d * h + e * k, top))

    def inverse(self) -> Placement:
        """From the world to these pixels."""
        a, b, c, d, e, f = np.linalg.inv(np.reshape([*self.matrix, 0, 0, 1], (3, 3)))[:2].ravel().tolist()
        return Placement((a, b, c, d, e, f))

    @property
    def pixel_size(self) -> tuple[float, float]:
        a, b, _, d, e, _ = self.matrix
        return math.hypot(a, d), math.hypot(b, e)

    @property
    def pixel_area(self) -> float:
        a, b, _, d, e, _ = self.matrix
        return abs(a * e - b * d)

    @property
    def is_upright(self) -> bool:
        return self.matrix[1] == self.matrix[3] == 0

    @property
    def corner_matrix(self) -> Matrix:
        """As GDAL and rasterio have it: for coordinates that start at the first pixel's corner."""
        return self.after((1, 0, -0.5, 0, 1, -0.5)).matrix
