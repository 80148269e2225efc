"""Telling wrong matches from right ones, with no threshold to set (Lowe 7.8).

Poses from the fewest possible matches compete by significance: how unlikely it is that as many other matches
fall as close by accident. The winner is then fitted to all that agree with it within their own noise.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.viewpoint.equations import squared_errors
from flowvision.vision.viewpoint.evidence import Evidence
from flowvision.vision.viewpoint.search import Fit, Search

HARMLESS = 2.0  # Pixels. Unless a tolerance is given, a match that is this close is never an outlier.
CLEAN = 2.5  # Pixels, RMS. If all the matches fit this well and none stands out, no samples are drawn.
USUAL_NOISE = 1.0  # Pixels. It counts as one more match, so that a few can judge each other.
FALSE_ALARMS = 0.003  # The chance that Gaussian noise makes any of the matches an outlier.
FINEST = 0.25  # Pixels. Closer agreement than this earns no more significance.
MISSES = 0.001  # The chance that no sample is free of outliers.
POSES_PER_SAMPLE = 4
BATCH, MOST_SAMPLES = 16, 4096
SETTLING_ROUNDS = 40


class Consensus:
    def __init__(self, search: Search, tolerance: float | None, noise: float | None) -> None:
        self.search, self.matches, self.tolerance, self.noise = search, search.matches, tolerance, noise

    def is_clean(self, evidence: Evidence) -> bool:
        """Whether a fit to all the matches leaves nothing to look for."""
        is_close = self.tolerance is not None or evidence.fit.cost < CLEAN**2 * len(self.matches)
        return is_close and bool(self._agreeing(evidence).all())

    def find(self, first: Fit | None) -> Evidence | None:
        """The most significant fit to some of the matches. `first` is the best to all of them."""
        count, fewest = len(self.matches), self.matches.fewest
        best, best_score, best_raw, drawn, due = None, -math.inf, -math.inf, 0, self._samples_due(0)
        states = [first.state] if first else []
        while drawn < due:
            for guess in self.search.guesses(BATCH):
                sample = self.search.random.choice(count, fewest, replace=False)
                states += [fit.state for fit in self.search.fits(sample, [guess])]
            drawn += BATCH
            if states:
                scores, is_close = self._significance(squared_errors(self.matches.problem, np.array(states)))
                if scores[top := scores.argmax()] > best_raw:
                    best_raw, settled = scores[top], self.settle(states[top], is_close[top])
                    if (score := self.significance(settled)) > best_score:
                        best, best_score = settled, score
                        due = self._samples_due(int(is_close[top].sum()) if best_raw > 2 else 0)
            states = []
        return best

    def settle(self, state: Array, is_inlier: Array) -> Evidence:
        """Fit the inliers and judge every match again, until nothing changes."""
        iterations = 0
        for _ in range(SETTLING_ROUNDS):
            fit = self.search.polish(state, np.flatnonzero(is_inlier))
            iterations += fit.iterations
            evidence = Evidence(self.matches, fit._replace(iterations=iterations), is_inlier)
            agrees = self._agreeing(evidence)
            if (agrees == is_inlier).all() or agrees.sum() < self.matches.fewest:
                break
            # A few at a time: few inliers know their noise too poorly to judge many others.
            waiting = np.flatnonzero(agrees & ~is_inlier)
            waiting = waiting[evidence.disagreements()[waiting].argsort(kind="stable")]
            agrees[waiting[max(evidence.freedom // 4, 1) :]] = False
            state, is_inlier = fit.state, agrees
        return evidence

    def significance(self, evidence: Evidence) -> float:
        return float(self._significance(evidence.squares[None])[0][0])

    def _agreeing(self, evidence: Evidence) -> Array:
        if self.tolerance is not None:
            return np.asarray(evidence.squares <= self.tolerance**2)
        added, is_inlier = evidence.disagreements(), evidence.is_inlier
        if self.noise is None:
            without = np.maximum(evidence.fit.cost - added * is_inlier, 0) + 2 * USUAL_NOISE**2
            # The tail of Fisher's F with 2 degrees of freedom, against the noise of the other inliers.
            surprise = (evidence.freedom / 2 + 1 - is_inlier) * np.log1p(np.maximum(added, 0) / without)
        else:
            surprise = added / (2 * self.noise**2)
        is_usual = surprise < math.log(len(self.matches) / FALSE_ALARMS)
        return np.asarray((added < HARMLESS**2) | (is_usual & (is_inlier | (evidence.freedom > 0))))

    def _significance(self, squares: Array) -> tuple[Array, Array]:
        """For each row of squared errors, -log10 of the accidents expected, and the matches that earn it."""
        fewest = self.matches.fewest
        if len(self.matches) == fewest:
            return np.zeros(len(squares)), np.ones(squares.shape, bool)
        chances = np.maximum(squares, FINEST**2) * self._densities
        if self.tolerance is not None:
            chances[squares > self.tolerance**2] = math.inf
        ranked = np.sort(chances, axis=1)[:, fewest:]
        scores = -self._log_tests - np.arange(1, ranked.shape[1] + 1) * np.log10(ranked)
        rows, best = np.arange(len(squares)), scores.argmax(axis=1)
        return scores[rows, best], chances <= ranked[rows, best, None]

    @functools.cached_property
    def _densities(self) -> Array:
        """The chance that a random match, among the others, has a squared error under 1."""
        pixels, first_line = self.matches.problem.pixels, self.matches.problem.first_line
        side = min(self.matches.span, math.sqrt(2 * math.pi * pixels.var()))  # Matches crowd in the middle.
        densities = np.full(len(pixels), math.pi / side**2)
        densities[first_line:] = 1 / (side * abs(pixels[first_line:, 0] - pixels[first_line:, 1]))
        return densities

    @functools.cached_property
    def _log_tests(self) -> Array:
        """For each number of inliers beyond the fewest: the ways to choose it, them, and a sample."""
        count, fewest = len(self.matches), self.matches.fewest
        others = np.arange(1, count - fewest + 1)
        choices = math.log10(POSES_PER_SAMPLE * len(others) * math.comb(count, fewest))
        return np.asarray(np.cumsum(np.log10(others[::-1] / others)) + choices)

    def _samples_due(self, inliers: int) -> float:
        """A loose fit may count outliers in, so half the matches are taken to be wrong at the least."""
        count, fewest = len(self.matches), self.matches.fewest
        inliers = max(min(inliers, count // 2), fewest + 1)
        chance = min(math.comb(inliers, fewest) / math.comb(count, fewest), 0.5)
        chance /= 1 + self.search.shape_unknowns  # The guess that goes with a sample may be a poor one.
        return min(math.log(MISSES) / math.log1p(-chance), MOST_SAMPLES)
