"""Poses and their edges as users see them, in the models' own units."""

from __future__ import annotations

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.solids.fits import CANDIDATE, Fits
from flowvision.vision.solids.index import SolidIndex
from flowvision.vision.viewpoint.result import POSE_NAMES, rotation_vector_of, vector_per_turn

CONFIRMED = 0.3  # The match of a dash.


class Poses(Fits):
    """The `model`, its rotation vector `rx`, `ry`, `rz` and translation `tx`, `ty`, `tz`, the `score`,
    `significance` and `residual`, the pixel `x`, `y` of its centre, whether it is `ambiguous`, its
    `symmetry`, and the covariance `cov00` to `cov55` of the rotation vector and the translation."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        shown = ("score", "significance", "residual", "x", "y", "ambiguous", "symmetry")
        return {
            "model": self["label"],
            **dict(zip(POSE_NAMES, self["motion"].T, strict=True)),
            **{name: self[name] for name in shown},
            **{
                f"cov{one}{other}": self["covariance"][:, one, other]
                for one in range(6)
                for other in range(one, 6)
            },
        }


class VisibleEdges(Fits):
    """The visible edges of each `pose`, which counts from 1, as pieces from `x0`, `y0` to `x1`, `y1` that the
    image has `confirmed` or not."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        dashes, pose, middles = self.dashes()
        is_confirmed = dashes["match"] > CONFIRMED
        # Dashes follow their edge in space, which may run either way in the image.
        starts, ends = middles - dashes["half"], middles + dashes["half"]
        goes_on = (
            (np.diff(pose) == 0) & (np.diff(dashes["edge"]) == 0) & (is_confirmed[1:] == is_confirmed[:-1])
        )
        goes_on &= abs(starts[1:] - ends[:-1]) < 1.5 * abs(dashes["half"][1:])
        first = np.flatnonzero(np.r_[True, ~goes_on][: len(dashes)])
        last = np.append(first[1:], len(dashes))[: len(first)] - 1
        return {
            "pose": pose[first] + rows_before + 1,
            "model": self["label"][pose[first]],
            "x0": starts[first].real,
            "y0": starts[first].imag,
            "x1": ends[last].real,
            "y1": ends[last].imag,
            "confirmed": is_confirmed[first],
            "score": self["score"][pose[first]],
        }


def poses_of(fits: Fits, is_ambiguous: Array, index: SolidIndex) -> Poses:
    names = np.array(index.names)
    added = [("motion", "f8", 6), ("covariance", "f8", (6, 6)), ("x", "f8"), ("y", "f8"), ("symmetry", "i8")]
    rows = np.zeros(len(fits), [*CANDIDATE.descr, *added, ("ambiguous", "?"), ("label", names.dtype)])
    rows.getfield(f"V{CANDIDATE.itemsize}")[...] = fits.rows.view(f"V{CANDIDATE.itemsize}")
    rows["label"], rows["ambiguous"] = names[fits["model"]], is_ambiguous
    for row in rows:
        solid = index.solids[row["model"]]
        rotation, shift = row["pose"][:, :3], row["pose"][:, 3]
        arm = rotation @ solid.centre
        row["motion"] = *rotation_vector_of(rotation), *(shift * solid.radius - arm)
        row["x"], row["y"] = index.camera.project(shift)
        row["symmetry"] = solid.symmetry
        # How the rotation vector and the user's translation follow the unknowns of a step.
        change = np.eye(6)
        change[3:, :3], change[3:, 5] = np.cross(np.eye(3), arm), shift
        change[3:, 3:] *= solid.radius
        change[:3, :3] = vector_per_turn(row["motion"][:3])
        row["covariance"] = change @ np.linalg.inv(row["information"] + np.eye(6) / np.pi**2) @ change.T
    return Poses(rows, fits.items)
