"""A model's self-test: which of its corners show again in turned, rescaled, blurred and noisy copies."""

from __future__ import annotations

import cmath
import functools

import numpy as np

from flowvision.engine.values import Array, read_only
from flowvision.vision.curves.tracing import choose_links
from flowvision.vision.matching.corners import find_corners
from flowvision.vision.matching.features import GROUP_SIGMA
from flowvision.vision.matching.outline import Original, Picture, clear_edges, render
from flowvision.vision.matching.views import Warp
from flowvision.vision.maths.jit import kernel
from flowvision.vision.maths.solver import dot, length
from flowvision.vision.pixels.pyramid import Level

# A corner of a view. `opening` is negative if it is dark inside.
LANDMARK = np.dtype(
    [("place", "c8"), ("facing", "c8"), ("opening", "f4"), ("strength", "f4"), ("view", "i4")]
)
MOST_LANDMARKS = 24
# For each further copy: its turn, its share of the band's half width, and its smoothing.
COPIES = ((0.5, -0.8, 1.4), (-0.9, 0.8, 1.15))
SCALE_DOUBT = 0.06  # The copies differ by this much even where one scale is searched.
NOISE = 0.03  # Of the usual edge's contrast.
SAME_PLACE, SAME_FACING, SAME_OPENING = 2.0, np.cos(np.radians(12)), np.radians(18)
HIDDEN_RADIUS, GOOD_PAIR = 25.0, 30.0  # Pixels.
BENEFIT = 6  # Of the doubt, in corners: a smooth outline has none to fail.


@functools.cache
def _noise_tile() -> Array:
    return np.random.default_rng(0).standard_normal((256, 256), np.float32)


def noise(shape: tuple[int, ...]) -> Array:
    tile = _noise_tile()
    return tile[: shape[0], : shape[1]] if max(shape) <= len(tile) else np.resize(tile, shape)


def _corners_of(picture: Picture, sigma: float, turn: complex) -> tuple[Array, float]:
    edges, strong = clear_edges(picture, sigma)
    corners = find_corners(edges, choose_links(edges))
    corners["place"] = (corners["place"] - picture.middle) / (picture.zoom * turn)
    corners["facing"] /= turn
    return corners, strong


def landmarks_of(
    original: Original, warp: Warp, picture: Picture, half_band: float
) -> tuple[Array, float, float]:
    """The corners that at least two of three copies show, best first; their steadiness, and their
    ampleness."""
    corners, strong = _corners_of(picture, GROUP_SIGMA + 0.1, 1)
    seen = [corners]
    for phase, share, sigma in COPIES:
        turn = cmath.exp(1j * phase)
        copy = render(original, warp.then(turn), picture.zoom * np.exp(share * max(half_band, SCALE_DOUBT)))
        grey = copy.pixels.grey + noise(copy.pixels.grey.shape) * np.float32(255 * NOISE * strong)
        seen.append(_corners_of(copy._replace(pixels=Level(read_only(grey), 0, 0)), sigma, turn)[0])
    joined = np.concatenate([each.view(f"V{corners.itemsize}") for each in seen]).view(corners.dtype)
    landmarks, counts = _recurring(joined, SAME_PLACE / picture.zoom, 0.25 * strong)
    best = np.argsort(-landmarks["strength"] * counts, kind="stable")
    best = best[counts[best] > 1][:MOST_LANDMARKS]
    # Many corners that come and go are a sign of texture, in which a scene's will differ still more.
    steadiness = (counts[counts > 1].sum() + BENEFIT) / (counts.sum() + BENEFIT)
    landmarks = landmarks.take(best)
    return landmarks, float(steadiness), _ampleness(landmarks, counts[best] == len(seen), picture.zoom)


@kernel
def _ampleness(landmarks: Array, is_sure: Array, zoom: float) -> float:
    """How many good pairs are left when the worst place is hidden."""
    fewest = np.inf if len(landmarks) else 0.0
    for hidden in landmarks:
        pairs = 0.0
        for first in range(len(landmarks)):
            for second in range(first):
                one, other = landmarks[first].place, landmarks[second].place
                if min(length(one - hidden.place), length(other - hidden.place)) * zoom > HIDDEN_RADIUS:
                    pairs += min(length(one - other) * zoom / GOOD_PAIR, 1.0) ** 2 / (
                        1 if is_sure[first] and is_sure[second] else 2
                    )
        fewest = min(fewest, pairs)
    return fewest + 0.1 * len(landmarks)


@kernel
def _recurring(corners: Array, distance: float, faintest: float) -> tuple[Array, Array]:
    """The mean of each cluster of like corners, and its size."""
    landmarks, counts, found = np.zeros(len(corners), LANDMARK), np.zeros(len(corners), np.int64), 0
    for corner in corners:
        if corner.strength < faintest:
            continue
        opening, number = corner.opening * corner.inside, 0
        while number < found and not (
            length(landmarks[number].place - corner.place) < distance
            and dot(landmarks[number].facing, corner.facing) > SAME_FACING
            and abs(landmarks[number].opening - opening) < SAME_OPENING
        ):
            number += 1
        found, mean = max(found, number + 1), landmarks[number]
        counts[number] += 1
        share = 1 / counts[number]
        facing = mean.facing + (corner.facing - mean.facing) * share
        mean.place, mean.facing = (
            mean.place + (corner.place - mean.place) * share,
            facing * (1 / length(facing)),
        )
        mean.opening += (opening - mean.opening) * share
        mean.strength += (corner.strength - mean.strength) * share
    return landmarks[:found], counts[:found]
