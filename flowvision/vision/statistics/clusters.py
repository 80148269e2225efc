"""Structure in unlabelled feature vectors: clusters, and the eigenspace (Deguchi 2.7, 2.9)."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np

from flowvision.engine.errors import InputError
from flowvision.engine.node import node, param
from flowvision.engine.patterns import Gather
from flowvision.engine.tables import Table, records
from flowvision.engine.values import Array
from flowvision.vision.statistics.classifier import Classifier
from flowvision.vision.statistics.eigenspace import Eigenspace, one_thread, packed, pixel_noise, units
from flowvision.vision.statistics.features import ENDS, PLACE, Measurements, columns_of, places_in
from flowvision.vision.statistics.gaussians import Gaussians, fit_gaussians
from flowvision.vision.statistics.names import Names, expand

MOST_ROWS = 20_000
MOST_SILHOUETTES = 1000
MOST_GAUGES = 500  # Rows from which the usual gap is taken.
MOST_CLUSTERS = 10
FINEST_GAP = 0.5  # In standard deviations.
FEWEST_TO_TELL_STRAYS = 20
STRAY_GAP = 3  # To a row's third neighbour, in standard deviations or usual gaps.
LEAST_SILHOUETTE = 0.25  # Kaufman and Rousseeuw's bound for any structure at all.
Columns = Annotated[Names | None, param("Columns or families; by default, all but the position")]


def _pooled(tables: list[Table], wanted: Columns) -> tuple[tuple[str, ...], Array]:
    """The features' names, and a seeded choice of the complete rows."""
    longest = max(tables, key=len)
    fields, shown = longest.rows.dtype, longest.take(np.arange(min(len(longest), 1))).columns()
    numeric = [name for name in fields.names or () if fields[name].kind in "buif"]
    measures = [name for name in numeric if name in shown and shown[name].dtype.kind in "buif"]
    unplaced = [name for name in measures if name not in ("label", "cx", "cy", *ENDS, *PLACE)]
    if not (names := expand(wanted, numeric) if wanted else tuple(unplaced)):
        raise InputError("the table has no features")
    values = np.concatenate([columns_of(table, names) for table in tables])
    values = values[np.isfinite(values).all(axis=1)]
    return names, values[np.sort(np.random.default_rng(0).permutation(len(values))[:MOST_ROWS])]


def _scale_of(values: Array, names: tuple[str, ...]) -> Array:
    return units(values.var(axis=0) + pixel_noise(names), values, names)


def _without_strays(values: Array, names: tuple[str, ...]) -> Array:
    """One blot far from all else would make a cluster, and all the true ones another."""
    from sklearn.neighbors import NearestNeighbors

    if len(values) < FEWEST_TO_TELL_STRAYS:
        return values
    points = values / _scale_of(values, names)
    few = points[:: -(-len(points) // MOST_GAUGES)]

    def gaps(rows: Array, among: Array) -> Array:
        """A row may be its own nearest neighbour."""
        return np.array(
            NearestNeighbors(n_neighbors=4, algorithm="brute").fit(among).kneighbors(rows)[0][:, -1]
        )

    widest = STRAY_GAP * max(np.quantile(gaps(few, points), 0.8), 1)
    # Most rows have their neighbours even among a few.
    is_stray = gaps(points, few) > widest
    if is_stray.any():
        is_stray[is_stray] = gaps(points[is_stray], points) > widest
    kept: Array = values[~is_stray]
    return kept


def _k_means(points: Array, count: int) -> Array:
    from sklearn.cluster import KMeans

    kinds: Array = KMeans(count, n_init=4, random_state=0).fit_predict(points)
    return kinds


def _best_count(points: Array, most: int) -> int:
    from sklearn.metrics import pairwise_distances, silhouette_score

    points = points[:: -(-len(points) // MOST_SILHOUETTES)]
    most = min(most, len(np.unique(points, axis=0)), len(points) - 1)
    # Or the few shapes that small figures take in pixels would each count as a cluster.
    distances = np.hypot(pairwise_distances(points), FINEST_GAP * (1 - np.eye(len(points))))
    scores = {
        count: silhouette_score(distances, _k_means(points, count), metric="precomputed")
        for count in range(2, most + 1)
    }
    return max(scores := {1: LEAST_SILHOUETTE} | scores, key=scores.__getitem__)


def _assign(points: Array, count: int | None, method: str) -> Array:
    """Clusters numbered from 0, by falling size."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import GaussianMixture

    count = min(count, len(np.unique(points, axis=0))) if count else _best_count(points, MOST_CLUSTERS)
    if count == 1:
        return np.zeros(len(points), int)
    if method == "k_means":
        kinds = _k_means(points, count)
    else:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            kinds = GaussianMixture(count, n_init=4, reg_covar=1e-4, random_state=0).fit_predict(points)
    ranks: Array = np.argsort(np.argsort(-np.bincount(kinds), kind="stable"))
    return ranks[kinds]


@node
def find_clusters(
    tables: list[Table],
    *,
    count: Annotated[
        int | None, param("How many clusters; by default, the best parted of 1 to 10", ge=1)
    ] = None,
    method: Annotated[
        Literal["k_means", "mixture"], param("Round clusters, or normal ones of any shape")
    ] = "k_means",
    features: Columns = None,
) -> Classifier:
    """Cluster the rows of every image's table, in features scaled to a like spread (Deguchi 2.9.1).

    The result is a classifier whose classes are 1, 2 and so on, the largest first. A few rows that lie far
    from all others shape no cluster; they are given the nearest, with a great `distance`.
    """
    names, values = _pooled(tables, features)
    if not len(values):
        size, none = len(names), np.empty(0)
        parts = np.zeros(size), np.eye(size), np.empty((0, size)), np.empty((0, size, size))
        return Classifier((), names, method, none.astype(int), none, Gaussians(*parts, none), size)
    import sklearn.cluster  # noqa: F401  Its OpenMP must be loaded before it can be limited.

    with one_thread():
        scale = _scale_of(values := _without_strays(values, names), names)
        kinds = _assign(values / scale, count, method)
        counts = np.bincount(kinds)
        classes = tuple(str(kind + 1).zfill(len(str(len(counts)))) for kind in range(len(counts)))
        fitted = fit_gaussians(
            values / scale, kinds, names, classes, "nearest_mean" if method == "k_means" else "full"
        )
    gaussians = replace(fitted, centre=fitted.centre * scale, axes=packed(fitted.axes / scale[:, None]))
    weights = np.ones(len(counts)) if method == "k_means" else counts
    return Classifier(classes, names, method, counts, weights / weights.sum(), gaussians, len(names))


@node
def find_eigenspace(tables: list[Table], *, features: Columns = None) -> Eigenspace:
    """The principal axes of the rows of every image's table (Deguchi 2.7).

    A row per `component` gives its `variance`, the share `explained` so far, and its weight on each feature.
    """
    names, values = _pooled(tables, features)
    if not len(values):
        raise InputError("an eigenspace needs rows, and the tables have none")
    with one_thread():
        return Eigenspace.of(values, names)


@node(split=Gather())
def project_rows(
    table: Table,
    eigenspace: Eigenspace,
    *,
    components: Annotated[int, param("How many axes to keep", ge=1)] = 2,
) -> Measurements:
    """Each row's coefficients in an eigenspace, as `component_1` and so on."""
    coefficients = eigenspace.project(columns_of(table, eigenspace.features), components)
    named = {f"component_{number}": column for number, column in enumerate(coefficients.T, 1)}
    return Measurements(records(**places_in(table), **named))
