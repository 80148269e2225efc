"""A library of solids, the camera that looks for them, and the poses that it allows."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
import pydantic

from flowvision.engine.errors import GraphError
from flowvision.engine.node import node, param
from flowvision.engine.values import Array, Value, read_only
from flowvision.vision.maths.camera import Camera, RequiredCamera
from flowvision.vision.solids.describe import Solid
from flowvision.vision.solids.poses import NEAREST, Limits

SMALLEST, LARGEST = 18.0, 2000.0  # Pixels, for the radius of the sphere around a model.
SOLIDS_PER_SHARD = 4


def _range(given: object) -> object:
    return given.split(":") if isinstance(given, str) else given


def _rising(pair: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= pair[0] <= pair[1] or not pair[1]:
        raise ValueError("give the nearest and the farthest distance, as 300:600")
    return pair


Distance = Annotated[tuple[float, float], pydantic.BeforeValidator(_range), pydantic.AfterValidator(_rising)]
Direction = Annotated[tuple[float, float, float], pydantic.BeforeValidator(_range)]


@dataclass(frozen=True, eq=False)
class SolidIndex(Value):
    """Solids in the order of their names. A shard holds those from `first` on."""

    names: list[str]
    solids: list[Solid]
    camera: Camera
    distance: tuple[float, float] | None
    facing: tuple[float, float, float]
    within: float
    first: int = 0

    def __len__(self) -> int:
        return len(self.solids)

    @property
    def suitable_shards(self) -> int:
        return math.ceil(len(self) / SOLIDS_PER_SHARD)

    def shard(self, start: int, stop: int) -> Self:
        return replace(self, solids=self.solids[start:stop], first=start)

    @functools.cached_property
    def lens(self) -> Array:
        return read_only(self.camera.lens)

    @functools.cached_property
    def limits(self) -> list[Limits]:
        """Distances that users give are those of the model's centre."""
        focal, (nearest, farthest) = self.camera.focal, self.distance or (0.0, math.inf)
        return [
            Limits(
                max(nearest / solid.radius, focal / LARGEST, NEAREST),
                min(farthest / solid.radius, focal / SMALLEST),
                self.facing,
                math.cos(math.radians(self.within)),
            )
            for solid in self.solids
        ]

    @functools.cached_property
    def widest_radius(self) -> float:
        """In pixels."""
        return self.camera.focal / min(limits.nearest for limits in self.limits)

    def columns(self) -> dict[str, Array]:
        rows = [solid.columns() for solid in self.solids]
        return {"model": np.array(self.names)} | {
            name: np.concatenate([row[name] for row in rows]) for name in rows[0]
        }


@node
def index_solids(
    solids: dict[str, Solid],
    *,
    camera: RequiredCamera,
    distance: Annotated[
        Distance | None, param("The range of distances, in the models' unit, as 300:600")
    ] = None,
    facing: Annotated[Direction, param("A direction from the model towards the camera, as 0:0:1")] = (
        0.0,
        0.0,
        1.0,
    ),
    within: Annotated[float, param("How many degrees the camera may be from `facing`", gt=0, le=180)] = 180.0,
) -> SolidIndex:
    """Gather the described solids into one library, with the camera and the limits on viewpoint."""
    if not any(facing):
        raise GraphError("'facing' is a direction, so it cannot be all zeros")
    if within == 180 and facing != (0, 0, 1):
        raise GraphError("'facing' limits nothing by itself; give 'within' too, in degrees")
    names, (x, y, z) = sorted(solids), np.divide(facing, math.hypot(*facing)).tolist()
    index = SolidIndex(names, [solids[name] for name in names], camera, distance, (x, y, z), within)
    if distance and all(limits.nearest > limits.farthest for limits in index.limits):
        near, far = np.array([NEAREST, camera.focal / SMALLEST]) * index.solids[0].radius
        raise GraphError(
            f"no model can be seen at that 'distance': '{names[0]}' needs {near:.3g}:{far:.3g}, in its unit"
        )
    return index
