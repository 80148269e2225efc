"""From an image's segments to the junction graph of its line drawing."""

from __future__ import annotations

from typing import Annotated

import numpy as np

from flowvision.engine.node import node, param
from flowvision.engine.values import Array
from flowvision.vision.inference.drawings.drawing import Drawing
from flowvision.vision.inference.drawings.meetings import inset, meet
from flowvision.vision.inference.drawings.repair import bridge, links_along, prolong, tidy, uncross
from flowvision.vision.inference.drawings.slack import Slack
from flowvision.vision.inference.drawings.strays import absorb_strays
from flowvision.vision.inference.drawings.strokes import centre_lines
from flowvision.vision.inference.planes.choice import SegmentChoice
from flowvision.vision.inference.planes.joining import join_collinear
from flowvision.vision.maths.places import as_complex

SPECK = 12.0  # Pixels. Smoothing that makes noise longer than this also makes it too faint to be found.
FEWEST_SPECKS, NOISE_MARGIN = 30, 1.9


@node
def find_junctions(
    segments: SegmentChoice,
    *,
    sigma: Annotated[float, param("The smoothing with which the edges were found", ge=0.3, le=50)] = 1.0,
    stroke: Annotated[
        float | None, param("The widest ink stroke, in pixels: 0 for none; by default it is found", ge=0)
    ] = None,
) -> Drawing:
    """Build the junction graph of a shaded image or an ink drawing, from its straight segments.

    If most segments pair up as the two sides of strokes, their centre lines are used. Lines are extended
    until they meet. Specks of noise, short spurs and marks that enclose nothing, are dropped.
    """
    blur, edges = max(sigma, 1.0), as_complex(segments.ends)
    is_noise = _is_noise(edges, segments.rows["strength"])
    # A traced line has no strength, and its direction says nothing of its sides.
    edges, shaded = edges[~is_noise], edges[~is_noise & (segments.rows["strength"] > 0)]
    pieces, width, roughness = centre_lines(edges, blur, stroke)
    slack = Slack.of(blur, width, roughness)
    lines = absorb_strays(join_collinear(pieces, slack.gap, slack.straightness), slack)
    points, stops = meet(lines[abs(lines[:, 1] - lines[:, 0]) >= slack.shortest], slack, segments.frame)
    links = links_along(stops)
    points, links = uncross(points, bridge(points, links, slack))
    is_cut = inset(points, segments.frame) < slack.gap
    points, links = uncross(points, prolong(points, tidy(points, links, is_cut, slack), is_cut, slack))
    is_cut = inset(points, segments.frame) < slack.gap
    links = tidy(points, links, is_cut, slack)

    used = np.unique(np.array(list(links), int))
    used = used[np.lexsort((points[used].real, points[used].imag))]
    numbers = {point: number for number, point in enumerate(used.tolist())}
    pairs = np.array(sorted(sorted(numbers[point] for point in link) for link in links), int).reshape(-1, 2)
    is_end = np.bincount(pairs.ravel(), minlength=len(used)) == 1
    brighter = np.zeros(len(pairs), int) if width else _brighter_sides(points[used][pairs], shaded, slack)
    is_whole = segments.total <= segments.limit or bool(is_noise[-1])
    return Drawing(points[used], pairs, slack.precision, is_cut[used] & is_end, brighter, is_whole)


def _is_noise(edges: Array, strengths: Array) -> Array:
    """A drawing has few specks. Where they abound they are noise or texture, and show its strength."""
    is_speck = abs(edges[:, 1] - edges[:, 0]) < SPECK
    if is_speck.sum() < FEWEST_SPECKS + (~is_speck).sum():
        return np.zeros(len(edges), bool)
    return np.array(strengths < NOISE_MARGIN * np.median(strengths[is_speck]))


def _brighter_sides(lines: Array, edges: Array, slack: Slack) -> Array:
    """The edges that lie along each line vote with their lengths."""
    lengths, turns = abs(np.diff(lines)), np.sign(np.diff(lines)).conjugate()
    first, last = ((edges[:, end] - lines[:, :1]) * turns for end in (0, 1))
    covered = last.real.clip(0, lengths) - first.real.clip(0, lengths)
    is_along = np.maximum(abs(first.imag), abs(last.imag)) < 2 * slack.aside
    votes = (covered * is_along).sum(axis=1) / lengths[:, 0]
    return np.array(np.sign(votes) * (abs(votes) > 0.4), int)
