"""Starting from poses that are roughly known, as from a fixture or from the frame before."""

from __future__ import annotations

import functools
import itertools
import os
from typing import Annotated, Any

import numpy as np
import pydantic

from flowvision.engine.boxes import Tile
from flowvision.engine.errors import InputError, unknown
from flowvision.engine.node import node, param
from flowvision.engine.preconditions import Needed
from flowvision.engine.tables import join_records
from flowvision.engine.values import Array
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.viewpoint import column, plus, take_step, vector
from flowvision.vision.solids.ballots import file_strokes
from flowvision.vision.solids.contest import (
    PROPOSAL,
    Contest,
    Proposals,
    contest_for,
    finish,
    poll,
    settle,
)
from flowvision.vision.solids.cues import COARSE, Cues
from flowvision.vision.solids.index import SolidIndex
from flowvision.vision.solids.poses import NEAREST, copy_pose, eye_of
from flowvision.vision.solids.viewsphere import view_from
from flowvision.vision.solids.vote import BY_CELLS, MinSupport
from flowvision.vision.viewpoint.result import POSE_NAMES

# Steps around a start: a turn in radians, a shift across the view in radii, and a share of the distance.
_TURNS, _SHIFTS = [(0, -0.22, 0.22)] * 3, [(0, -0.11, 0.11, -0.22, 0.22, -0.33, 0.33)] * 2
LATTICE = np.array(list(itertools.product(*_TURNS, *_SHIFTS, (0, -0.1, 0.1))))
LARGE = 250  # Pixels, for a model's radius.


def _as_rows(given: Any) -> list[Any]:
    if isinstance(given, str | os.PathLike) and str(given).lower().endswith((".csv", ".tsv", ".parquet")):
        from flowvision.io.poses import read_poses

        given = read_poses(given)
    if hasattr(given, "keys"):
        if missing := [axis for axis in POSE_NAMES if axis not in given]:
            raise ValueError(f"the table of poses has no column '{missing[0]}'")
        if gappy := [axis for axis in POSE_NAMES if np.isnan(np.asarray(given[axis], float)).any()]:
            raise ValueError(f"the column '{gappy[0]}' of the table of poses has a cell without a number")
        columns = [np.ravel(given[name]).tolist() for name in ("model", *POSE_NAMES) if name in given]
        given = list(zip(*columns, strict=True))
    elif not hasattr(given, "__len__") or isinstance(given, str):
        given = [row.strip().rsplit(":", 6) for row in str(given).split(",")]
    elif len(given) and np.ndim(given[0]) == 0:
        given = [given]
    if any(len(row) not in (6, 7) for row in given):
        raise ValueError("a pose is rx:ry:rz:tx:ty:tz, with MODEL: before it if there are several models")
    return [("", *row)[-7:] for row in given]


_Number = pydantic.FiniteFloat
Starts = Annotated[
    tuple[tuple[str, _Number, _Number, _Number, _Number, _Number, _Number], ...],
    pydantic.BeforeValidator(_as_rows),
    param(
        "The rough poses, as MODEL:rx:ry:rz:tx:ty:tz with commas between them, or a table such as poses.csv"
    ),
    Needed("the poses to start from, as rx:ry:rz:tx:ty:tz"),
]


@node(split=BY_CELLS)
def refine_poses(
    features: Cues, index: SolidIndex, *, start: Starts, min_support: MinSupport = 0.3, tile: Tile
) -> Proposals:
    """Fit given poses to the scene's strokes, for `verify` to polish and judge (Lowe 7.3).

    A start may be off by about 15°, a third of the model's radius, and a tenth of its distance.
    """
    from scipy.spatial.transform import Rotation

    found = [np.empty(0, PROPOSAL)]
    voters = {scale: features.voters(scale) for scale in (1, COARSE)}
    ballots = functools.cache(
        lambda scale: file_strokes(voters[scale], index.lens, index.camera.focal, tile.core)
    )
    for name, *motion in start:
        if name not in index.names and (name or len(index.names) > 1):
            raise InputError(unknown("model", name, index.names) if name else "name each start's model")
        number = (index.names.index(name) if name else 0) - index.first
        if not 0 <= number < len(index):
            continue
        solid, rotation = index.solids[number], Rotation.from_rotvec(motion[:3]).as_matrix()
        pose = np.column_stack([rotation, (rotation @ solid.centre + motion[3:]) / solid.radius])
        if pose[2, 3] < NEAREST:
            raise InputError(f"the start {tuple(motion)} puts the model behind the camera, or too near it")
        frame, core = tile.frame, tile.core
        x, y = np.clip(index.camera.project(pose[:, 3]), frame[:2], np.subtract(frame[2:], 1)).astype(int)
        scale = COARSE if index.camera.focal / pose[2, 3] > LARGE else 1
        if len(voters[scale]) and core.left <= x < core.right and core.top <= y < core.bottom:
            contest = contest_for(solid, index.limits[number], ballots(scale), min_support)
            contest.best["ax"], contest.best["ay"] = x, y
            found.append(finish(contest, _search_around(pose, contest), number + index.first, index.lens))
    return Proposals(join_records(found))


@kernel
def _search_around(start: Array, contest: Contest) -> Array:
    for step in LATTICE:
        copy_pose(start, contest.pose)
        take_step(contest.pose, vector(step), plus((step[3], step[4], 0.0), column(start, 3), step[5]))
        poll(contest, view_from(eye_of(contest.pose)))
    found = np.zeros(contest.most_kept, PROPOSAL)
    return found[: settle(contest, np.empty((0, 3, 3)), found, 0)]
