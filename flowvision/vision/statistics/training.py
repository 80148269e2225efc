"""Fitting a classifier, and choosing its features and model by how they do on samples held out."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Annotated, Literal, NamedTuple, cast

import numpy as np

from flowvision.engine.errors import GraphError, InputError
from flowvision.engine.node import node, param
from flowvision.engine.values import Array, Value
from flowvision.vision.statistics.boundaries import RULES, Rule, decision_boundary
from flowvision.vision.statistics.classifier import Classifier
from flowvision.vision.statistics.eigenspace import one_thread
from flowvision.vision.statistics.gaussians import Covariance, SingularError, fit_gaussians
from flowvision.vision.statistics.names import EVERY_FEATURE, FAMILIES, Names, expand
from flowvision.vision.statistics.policy import Gains, Priors, Reject, with_policy
from flowvision.vision.statistics.samples import FeatureTable, Samples

Model = Literal["auto", Covariance, Rule]
FOLDS = 5
MOST_TRIAL_SAMPLES = 2000
MOST_FULL_FEATURES = 32
FEWEST_TO_CALIBRATE = 6
NEAR_MISS = 0.25  # A margin of log likelihood, as a share of the usual squared distance.
FEW_SAMPLES = 20  # Among more, that margin shrinks.
NEGLIGIBLE_ERRORS = 0.1
# Those that ignore size and lighting come first, since they carry over best to other pictures.
FEATURE_SETS = [
    ("shape", "upright", "outline"),
    ("shape",),
    ("shape", "size"),
    ("patch",),
    ("intensity",),
    ("shape", "upright", "size", "intensity"),
    tuple(FAMILIES),
]
ONE_CLASS = ("shape", "size", "intensity")  # With nothing to tell it from, any of these may show a stranger.


@dataclass(frozen=True, eq=False)
class Recipe(Value):
    """All that decides how a classifier is fitted."""

    model: Model = "auto"
    features: tuple[str, ...] | None = None
    components: int | None = None
    shrinkage: float | None = None
    priors: Priors = None
    gains: Gains = None
    reject: Reject = None


class Training(NamedTuple):
    classifier: Classifier
    recipe: Recipe


class _Trial(NamedTuple):
    """How a recipe did on held-out samples: their classes, log likelihoods and least squared distances."""

    recipe: Recipe
    kinds: Array
    likelihoods: Array
    squared: Array

    @property
    def errors(self) -> float:
        """A near miss counts as part of one, since among few samples many recipes make none by luck."""
        from scipy import special

        if not len(self.kinds):
            return math.inf
        is_own = self.kinds[:, None] == np.arange(self.likelihoods.shape[1])
        margins = self.likelihoods[is_own] - np.where(is_own, -np.inf, self.likelihoods).max(axis=1)
        near = NEAR_MISS * np.median(self.squared) * min(FEW_SAMPLES / len(margins), 1)
        return float(special.expit(-margins / (near + 1e-9)).sum())


def _ranks(labels: Array) -> Array:
    """Each sample's place in a fixed shuffle of its class."""
    order = np.random.default_rng(0).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    ranks = np.empty(len(labels), int)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


def held_out(labels: Array, folds: int) -> Iterator[Array]:
    """Masks that share out each class evenly. A class's only sample is never held out."""
    _, kinds, counts = np.unique(labels, return_inverse=True, return_counts=True)
    numbers = np.where(counts[kinds] > 1, (_ranks(labels) + (np.cumsum(counts) - counts)[kinds]) % folds, -1)
    return (numbers == fold for fold in np.unique(numbers[numbers >= 0]))


def some(samples: Samples, keep: Array) -> Samples:
    table = FeatureTable(samples.table.features, samples.table.values[keep], samples.table.ids[keep])
    return replace(samples, labels=samples.labels[keep], table=table)


def _fit_plainly(samples: Samples, recipe: Recipe) -> Classifier:
    assert recipe.features
    names, kinds, counts = np.unique(samples.labels, return_inverse=True, return_counts=True)
    values, classes, boundary = samples.table.take(recipe.features), tuple(names.tolist()), None
    if recipe.model in RULES:
        if len(recipe.features) != 1 or len(classes) != 2 or recipe.components:
            raise GraphError(
                f"the rule {recipe.model} parts two classes by one feature, with no components; "
                f"here are {len(classes)} classes and {len(recipe.features)} features"
            )
        boundary = decision_boundary(values[kinds == 0], values[kinds == 1], cast(Rule, recipe.model))
    covariance = cast(Covariance, recipe.model if boundary is None else "full")
    gaussians = fit_gaussians(
        values, kinds, recipe.features, classes, covariance, recipe.components, recipe.shrinkage
    )
    weights = np.ones(len(classes)) if recipe.model in ("nearest_mean", *RULES) else counts
    return Classifier(
        classes,
        recipe.features,
        recipe.model,
        counts,
        weights / weights.sum(),
        gaussians,
        float(len(recipe.features)),
        boundary=boundary,
        polarity=samples.polarity,
    )


def _candidates(recipe: Recipe, samples: Samples) -> list[Recipe]:
    available, choices = samples.table.features, FEATURE_SETS if len(set(samples.labels)) > 1 else [ONE_CLASS]
    if recipe.features:
        sets = [expand(recipe.features, available)]
    elif set(available) <= set(EVERY_FEATURE):
        families = [[name for family in each for name in FAMILIES[family]] for each in choices]
        sets = [tuple(name for name in names if name in available) for names in families]
        sets = [names for names in dict.fromkeys(sets) if len(names) >= (recipe.components or 1)]
        sets = sets or [available]
    else:
        sets = [available]
    models: list[Model] = ["shared", "full"] if recipe.model == "auto" else [recipe.model]
    return [
        replace(recipe, model=model, features=names)
        for names in sets
        for model in models
        if model == models[0] or (recipe.components or len(names)) <= MOST_FULL_FEATURES
    ]


def _try(samples: Samples, recipe: Recipe) -> _Trial:
    assert recipe.features
    classes, kinds = np.unique(samples.labels, return_inverse=True)
    squared, likelihoods = np.full((2, len(kinds), len(classes)), np.nan)
    for held in held_out(samples.labels, FOLDS):
        with suppress(SingularError):
            gaussians = _fit_plainly(some(samples, ~held), recipe).gaussians
            squared[held] = gaussians.squared_distances(samples.table.take(recipe.features)[held])
            likelihoods[held] = -(squared[held] + gaussians.log_determinants) / 2
    tried = np.flatnonzero(np.isfinite(squared[:, 0]))
    return _Trial(recipe, kinds[tried], likelihoods[tried], squared[tried].min(axis=1))


def _choose(samples: Samples, candidates: list[Recipe]) -> _Trial:
    """The first candidate that comes within a standard error of the best."""
    few = some(samples, _ranks(samples.labels) < max(MOST_TRIAL_SAMPLES // len(set(samples.labels)), FOLDS))
    trials: list[_Trial] = []
    for candidate in candidates:
        trials.append(_try(few, candidate))
        if trials[-1].errors <= NEGLIGIBLE_ERRORS:
            break
    trials = [trial for trial in trials if len(trial.kinds) == max(len(each.kinds) for each in trials)]
    least = min(trial.errors for trial in trials)
    return next(trial for trial in trials if trial.errors <= least + max(math.sqrt(least), NEGLIGIBLE_ERRORS))


def _temperature(kinds: Array, likelihoods: Array) -> float:
    """The one under which the true classes are likeliest. As in Platt's scaling, none is held certain."""
    from scipy import optimize, special

    count, classes = likelihoods.shape
    doubt = 1 / (count + 2)
    targets = np.eye(classes)[kinds] * (1 - doubt) + doubt / classes

    def loss(log_temperature: float) -> float:
        return -float((targets * special.log_softmax(likelihoods / math.exp(log_temperature), 1)).sum())

    return math.exp(optimize.minimize_scalar(loss, bounds=(0, 12), method="bounded").x)


def _check(samples: Samples, candidates: list[Recipe]) -> None:
    if not len(classes := np.unique(samples.labels)):
        raise InputError("the training set has no samples")
    if len(classes) == 1 and not candidates[0].reject:
        raise InputError(
            f"the training set has only '{classes[0]}'; give a folder per class, "
            "or set reject to tell this class from strangers"
        )
    if not samples.table.features:
        raise InputError("the training tables have no column of numbers in common")
    used = tuple(dict.fromkeys(name for each in candidates for name in each.features or ()))
    for row, column in np.argwhere(~np.isfinite(samples.table.take(used)))[:1]:
        raise InputError(
            f"the sample {samples.table.ids[row]} has no '{used[column]}'; fill it in, or name other features"
        )


def fit(samples: Samples, recipe: Recipe) -> Classifier:
    _check(samples, candidates := _candidates(recipe, samples))
    trial = _choose(samples, candidates)
    classifier = _fit_plainly(samples, trial.recipe)
    can_calibrate = len(trial.kinds) >= FEWEST_TO_CALIBRATE
    if recipe.model == "auto":
        kinds, likelihoods = trial.kinds, trial.likelihoods
        if not can_calibrate:
            # With next to nothing to hold out, it is at least no surer than so few samples allow.
            kinds = np.searchsorted(classifier.classes, samples.labels)
            likelihoods = classifier.log_probabilities(samples.table.take(classifier.features))
        classifier = replace(classifier, temperature=_temperature(kinds, likelihoods))
    # New samples lie farther out than those fitted, and real ones scatter more than normal ones.
    if can_calibrate and (variance := float(trial.squared.var(ddof=1))) > 1e-9:
        mean = float(trial.squared.mean())
        classifier = replace(classifier, freedom=2 * mean**2 / variance, stretch=variance / (2 * mean))
    return with_policy(classifier, recipe.priors, recipe.gains, recipe.reject)


@node
def fit_classifier(
    samples: Samples,
    *,
    model: Annotated[Model, param("A covariance for the classes, or a rule for one feature")] = "auto",
    features: Annotated[
        Names | None, param("Features or families, like shape,area; by default, the set that does best")
    ] = None,
    components: Annotated[int | None, param("Classify in an eigenspace of this many axes", ge=1)] = None,
    shrinkage: Annotated[
        float | None,
        param("How far covariances are drawn to simpler ones; by default, as needed", ge=0, le=1),
    ] = None,
    priors: Priors = None,
    gains: Gains = None,
    reject: Reject = None,
) -> Training:
    """Fit a classifier to labelled samples (Deguchi 2.2 to 2.8).

    What is left open, of the features and the model, is chosen by cross-validation. A saved classifier
    passes through, with any new priors, gains or rejection.
    """
    recipe = Recipe(model, features, components, shrinkage, priors, gains, reject)
    if samples.classifier is None:
        with one_thread():
            return Training(fit(samples, recipe), recipe)
    if (model, features, components, shrinkage) != ("auto", None, None, None):
        raise GraphError("a saved classifier keeps its model, features, components and shrinkage; train anew")
    return Training(with_policy(samples.classifier, priors, gains, reject), recipe)
