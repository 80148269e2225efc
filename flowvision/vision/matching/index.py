"""A model library, and the hash tables of its shards (Deguchi 8.3.3)."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace
from typing import Annotated, Literal, NamedTuple

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.values import Array, Value
from flowvision.vision.matching.edge_pairs import EdgeTable, edge_table
from flowvision.vision.matching.features import Levels
from flowvision.vision.matching.group_votes import GroupTable, group_table
from flowvision.vision.matching.hypotheses import BOX_SLACK, SLANTED_BOX_SLACK
from flowvision.vision.matching.selftest import AMPLE
from flowvision.vision.matching.shapes import Shape
from flowvision.vision.maths.pose import SIMILARITY

# Edge points, which are the surest basis, serve all of so small a library. In a larger one, they serve the
# views that groups do not find in the self-test.
FEW_MODELS, FEW_VIEWS = 2, 6
# Bends serve the models that have the fewest good pairs of corners, and all that have hardly any.
BENT_MODELS = 500
# The views that fill a shard.
EDGE_VIEWS_PER_SHARD, CORNER_VIEWS_PER_SHARD = 128, 50_000


class Shard(NamedTuple):
    """The tables of some of a library's models, by level."""

    library: Shape
    by_edges: dict[int, EdgeTable]
    by_groups: dict[int, GroupTable]


@dataclass(frozen=True, eq=False)
class ModelIndex(Value):
    """A library in the order of its names, so that the order in which models were given has no effect."""

    names: list[str]
    library: Shape

    def __len__(self) -> int:
        return len(self.names)

    def __getstate__(self) -> dict[str, object]:
        return {"names": self.names, "library": self.library}

    @functools.cached_property
    def labels(self) -> Array:
        return np.array([label or name for name, label in zip(self.names, self.library.labels, strict=True)])

    @functools.cached_property
    def suitable_shards(self) -> int:
        views = self.library.views
        return math.ceil(
            int(views["by_edges"].sum()) / EDGE_VIEWS_PER_SHARD + len(views) / CORNER_VIEWS_PER_SHARD
        )

    @functools.cached_property
    def _shards(self) -> dict[tuple[int, int], Shard]:
        return {}

    def shard(self, start: int, stop: int) -> Shard:
        """Some of the models. Their tables are made where they are first used, and then kept."""
        if (start, stop) not in self._shards:
            views, points, landmarks = self.library.views, self.library.points, self.library.landmarks
            own = (views["model"] >= start) & (views["model"] < stop)
            shard = Shard(self.library, {}, {})
            for level in range(self.coarsest_level + 1):
                if (members := np.flatnonzero(own & views["by_edges"] & (views["level"] == level))).size:
                    shard.by_edges[level] = edge_table(views, points, members)
                if (own & views["by_corners"] & (views["fine_level"] == level)).any():
                    shard.by_groups[level] = group_table(views, points, landmarks, level, own)
            self._shards[start, stop] = shard
        return self._shards[start, stop]

    @functools.cached_property
    def widest_radius(self) -> float:
        """From a hypothesis's centre to its bounds, in a scene's pixels."""
        views = self.library.views
        slack = np.where(views["unknowns"] == SIMILARITY, BOX_SLACK, SLANTED_BOX_SLACK)
        return float((slack * views["radius"] * views["most_scale"]).max())

    @functools.cached_property
    def coarsest_level(self) -> int:
        return int(max(self.library.views[name].max() for name in ("level", "check_level")))

    def columns(self) -> dict[str, Array]:
        views = self.library.views
        shown = ("least_scale", "most_scale", "level", "symmetry", "radius")
        return {
            "model": self.labels[views["model"]],
            **{name: views[name] for name in shown},
            "corners": np.diff(views["corners"])[:, 0],
            "basis": np.array(["edges", "corners", "corners and bends"])[
                views["by_corners"] + views["by_bends"]
            ],
        }


@node
def index_models(
    shapes: dict[str, Shape],
    *,
    basis: Annotated[
        Literal["auto", "edges", "groups"],
        param("What votes: edge points suit any shape, groups are faster"),
    ] = "auto",
) -> ModelIndex:
    """Gather the described models into one library, and choose what votes for each."""
    names = sorted(shapes)
    library = Shape.join([shapes[name] for name in names])
    views = library.views.copy()
    is_few = len(views) <= FEW_VIEWS and len(names) <= FEW_MODELS
    is_surer = (views["groups_find"] == 0) | (is_few & (views["edges_find"] > 0))
    views["by_edges"] = basis == "edges" or (basis == "auto") & is_surer
    views["by_corners"] = 1 - views["by_edges"]
    ampleness = np.minimum.reduceat(
        views["ampleness"], np.searchsorted(views["model"], np.arange(len(names)))
    )
    is_bent = ampleness < AMPLE
    is_bent[np.argsort(ampleness, kind="stable")[:BENT_MODELS]] = True
    views["by_bends"] = views["by_corners"] & is_bent[views["model"]]
    return ModelIndex(names, replace(library, views=views))


@node
def voting_levels(index: ModelIndex) -> Levels:
    """The pyramid levels that a library needs. Image features are reused for as long as these stay."""
    views = index.library.views
    wanted = (
        np.where(views["by_edges"], views["level"], views["check_level"]),
        *(views["fine_level"][views[kind] > 0] for kind in ("by_corners", "by_bends")),
    )
    edges, corners, bends = (int(np.bitwise_or.reduce(1 << levels)) for levels in wanted)
    return edges, corners, bends
