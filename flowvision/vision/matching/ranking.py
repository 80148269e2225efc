"""Evidential ranking (Lowe 6.2): hypotheses are taken in the order of work over probability.

The probability combines pieces of evidence by Bayes's rule, from counts of how often each came with a
verified and with a rejected hypothesis.
"""

from __future__ import annotations

import csv
import os
from typing import Annotated, Any

import numpy as np
import pydantic

from flowvision.engine.node import node, param
from flowvision.engine.tables import Table, pixel_keys, records
from flowvision.engine.values import Array
from flowvision.vision.matching.hypotheses import Hypotheses
from flowvision.vision.matching.index import ModelIndex
from flowvision.vision.matching.views import FINE, MOST_POINTS
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.solver import length

FORMAT_VERSION = 1
CELL = 64  # Pixels at a hypothesis's coarse level: room for a few objects.
# The limits of the classes of each measured piece of evidence.
CLASSES = {
    "support": (0.5, 0.55, 0.6, 0.65, 0.7, 0.8, 0.9),
    "votes": (0.45, 0.5, 0.55, 0.6, 0.7, 0.85),
    "bases": (2, 3, 5, 9),
    "strength": (0.03, 0.06, 0.12, 0.24),
    "evenness": (0.7, 0.8, 0.9, 0.96),
    "lead": (-0.3, -0.15, -0.05, 0.0, 0.5),
}
VALUES = {
    name: [f"below {limits[0]}", *(f"from {each}" for each in limits)] for name, limits in CLASSES.items()
}
VALUES["polarity"] = ["reversed", "same"]
# The pieces are far from independent, so each counts for less than Bayes's rule would have it.
INDEPENDENCE = 0.6
# For each piece of evidence and each of its values: the hypotheses verified, and those rejected.
Counts = dict[str, dict[str, tuple[pydantic.NonNegativeInt, pydantic.NonNegativeInt]]]
COLUMNS = ("version", "evidence", "value", "verified", "rejected")


def _as_counts(given: Any) -> Any:
    """From the table that `learn_ranking` made, as a dataset or a CSV file."""
    if given is None or isinstance(given, dict):
        return given
    counts: dict[str, dict[str, Any]] = {}
    try:
        if isinstance(given, str | os.PathLike):
            with open(given, encoding="utf-8-sig", newline="") as file:
                rows = [[row[name] for name in COLUMNS] for row in csv.DictReader(file)]
        else:
            rows = [
                list(row) for row in zip(*(np.asarray(given[name]).tolist() for name in COLUMNS), strict=True)
            ]
    except OSError as error:
        raise ValueError(error.strerror) from None
    except (KeyError, TypeError, UnicodeDecodeError, csv.Error):
        raise ValueError(
            f"it needs the columns {','.join(COLUMNS)}, in UTF-8 and separated by commas"
        ) from None
    if not rows:
        raise ValueError("it has no rows; learn from images that hold the models")
    for version, evidence, value, verified, rejected in rows:
        if str(version) != str(FORMAT_VERSION):
            raise ValueError(f"it has format version {version}; this flowvision reads {FORMAT_VERSION}")
        if evidence != "model" and value not in VALUES.get(evidence, ()):
            raise ValueError(f"'{value}' of '{evidence}' is no evidence that learn_ranking counts")
        counts.setdefault(evidence, {})[str(value)] = verified, rejected
    return counts


Statistics = Annotated[
    Counts | None,
    pydantic.BeforeValidator(_as_counts),
    param("The statistics.csv of learn_ranking, to skip verifications that are unlikely to succeed"),
]


def evidence_of(hypotheses: Hypotheses, index: ModelIndex) -> dict[str, Array]:
    """The value of each piece of evidence, as text: from the group that voted, the region, and the
    context."""
    views = index.library.views
    rows, order = hypotheses.rows, np.argsort(hypotheses["shift"].imag, kind="stable")
    measured = {name: rows[name] for name in CLASSES if name != "lead"} | {"lead": _leads(rows, order, views)}
    named = {
        name: np.array(VALUES[name])[np.digitize(measured[name], limits)] for name, limits in CLASSES.items()
    }
    polarity = np.where(rows["contrast"] > 0, "same", "reversed")
    return named | {"polarity": polarity, "model": index.labels[views["model"][rows["view"]]]}


@kernel
def _leads(rows: Array, order: Array, views: Array) -> Array:
    """Each hypothesis's support over that of the best other one near its centre."""
    leads = np.empty(len(rows))
    for place in range(len(order)):
        own, best = rows[order[place]], 0.0
        reach = 0.5 * views[own["view"]].radius * length(own.turn)
        for way in (1, -1):
            other = place + way
            while 0 <= other < len(order) and abs(rows[order[other]].shift.imag - own.shift.imag) < reach:
                if length(rows[order[other]].shift - own.shift) < reach:
                    best = max(best, rows[order[other]].support)
                other += way
        leads[order[place]] = own.support - best
    return leads


def _probabilities(evidence: dict[str, Array], counts: Counts) -> Array:
    verified, rejected = np.sum([(1, 1), *counts.get("polarity", {}).values()], axis=0)
    prior = verified / (verified + rejected)
    log_odds = np.full(len(evidence["model"]), np.log(verified / rejected))
    for name, values in evidence.items():
        distinct, which = np.unique(values, return_inverse=True)
        seen = np.reshape([counts.get(name, {}).get(value, (0, 0)) for value in distinct.tolist()], (-1, 2))
        # One success is imagined in each class, with its usual failures: what was hardly seen says little.
        log_odds += (
            INDEPENDENCE
            * np.log((seen[:, 0] + 1) / (seen[:, 1] + 1 / prior - 1) * rejected / verified)[which]
        )
    probabilities: Array = 1 / (1 + np.exp(-log_odds))
    return probabilities


def ranking_reach(index: ModelIndex) -> float:
    return (CELL << index.coarsest_level) + 2 * index.widest_radius


@node(halo=ranking_reach)
def rank_hypotheses(
    hypotheses: Hypotheses,
    index: ModelIndex,
    *,
    statistics: Statistics = None,
    max_work: Annotated[
        float, param("With statistics: the verifications that one detection is worth", gt=0)
    ] = 3000,
    max_per_cell: Annotated[
        int, param("The most hypotheses verified in an area of a few objects", ge=1)
    ] = 1500,
) -> Hypotheses:
    """Order the hypotheses by work over probability (Lowe 6.2), and drop those at the far end.

    Without `statistics`, the probability follows from the support alone and only `max_per_cell` drops any.
    """
    views, rows = index.library.views, hypotheses.rows.copy()
    if statistics:
        rows["probability"] = _probabilities(evidence_of(hypotheses, index), statistics)
    else:
        rows["probability"] = rows["support"] ** 6
        if len(rows) <= max_per_cell:
            return Hypotheses(rows)
    costs = np.diff(views["spans"][rows["view"], FINE])[:, 0] / MOST_POINTS[FINE] / rows["probability"]
    if statistics:
        rows, costs = rows[costs <= max_work], costs[costs <= max_work]
    cells = _cells(rows, views)
    order = np.lexsort((costs, cells))
    first, end = (np.searchsorted(cells[order], cells[order], side) for side in ("left", "right"))
    # A cell's best hypothesis says how many were left out.
    places = np.arange(len(order)) - first
    rows["skipped"][order] = np.maximum(end - first - max_per_cell, 0) * (places == 0)
    return Hypotheses(rows.take(np.sort(order[places < max_per_cell])))


def _cells(rows: Array, views: Array) -> Array:
    level = views["level"][rows["view"]]
    return pixel_keys((rows["ax"] >> level) // CELL * 32 + level, (rows["ay"] >> level) // CELL)


class Overloads(Table):
    """The cells in which the search was cut short: their box, and the hypotheses that were `skipped`."""

    def columns(self, rows_before: int = 0) -> dict[str, Array]:
        return {name: self[name] for name in ("x0", "y0", "x1", "y1", "skipped")}


@node(halo=0)
def find_overloads(hypotheses: Hypotheses, index: ModelIndex) -> Overloads:
    """List the places where the bound on work left hypotheses unverified, so that objects may be missing."""
    rows = hypotheses.rows[hypotheses["skipped"] > 0]
    side = CELL << index.library.views["level"][rows["view"]]
    x, y = rows["ax"] // side * side, rows["ay"] // side * side
    return Overloads(
        records(ax=rows["ax"], ay=rows["ay"], x0=x, y0=y, x1=x + side, y1=y + side, skipped=rows["skipped"])
    )
