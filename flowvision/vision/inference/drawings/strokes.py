"""The centre lines of ink strokes, each of which shows as two edges."""

from __future__ import annotations

import itertools

import numpy as np

from flowvision.engine.values import Array
from flowvision.vision.maths.places import as_pairs

LONE = 40.0  # In roughnesses: the length from which an edge without a partner is believed.
OPPOSED = -0.97  # The cosine between the two edges of a stroke is below this.
# An image is inked if this share of all edges has a partner within so many blurs. A thin face looks like a
# wide stroke, so those must be nearly all there is.
INKED = ((0.85, 40.0), (0.5, 7.0))


def centre_lines(edges: Array, blur: float, widest: float | None) -> tuple[Array, float, float]:
    """Edges (n, 2) moved to the middle of their strokes, a stroke's usual width, and how much that varies.

    Ink may be dark or light. If too few edges have a partner, they stay where they are and the width is 0.
    """
    chords = edges[:, 1] - edges[:, 0]
    lengths, headings = abs(chords), np.sign(chords)
    ones, others = np.nonzero(as_pairs(headings) @ as_pairs(headings).T < OPPOSED)
    # The other edge's ends as the one sees them: along it, and towards its darker side.
    first, last = ((edges[others, end] - edges[ones, 0]) * headings[ones].conjugate() for end in (0, 1))
    overlap = np.minimum(first.real, lengths[ones]) - np.maximum(last.real, 0)
    is_facing = overlap > np.minimum(lengths[ones], lengths[others]) / 2
    ones, offsets = ones[is_facing], np.stack([first.imag[is_facing], last.imag[is_facing]])
    tests = [(share, blurs * blur) for share, blurs in INKED] if widest is None else [(0.25, widest)]
    for (share, most), side in itertools.product(tests, (1, -1)):
        apart, widths = side * offsets, np.full(len(edges), np.inf)
        # Both ends count, so the two sides of a thin wedge are no stroke.
        is_partner = ((apart > 0) & (apart <= most)).all(axis=0)
        np.minimum.at(widths, ones[is_partner], apart.mean(axis=0)[is_partner])
        is_paired = np.isfinite(widths)
        if not is_paired.any():
            continue
        usual = float(np.quantile(widths[is_paired], 0.5, weights=lengths[is_paired], method="inverted_cdf"))
        if lengths[abs(widths - usual) < 0.3 * usual + blur].sum() > share * lengths.sum():
            is_stroke = widths < 2 * usual
            moved = edges + (0.5j * side * np.where(is_stroke, widths, usual) * headings)[:, None]
            roughness = float(np.average(abs(widths - usual)[is_stroke], weights=lengths[is_stroke]))
            # A long edge may have lost its partner against a dark face. A short one is no ink.
            return moved[is_stroke | (lengths > LONE * roughness)], usual, roughness
    return edges, 0.0, 0.0
