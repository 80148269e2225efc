"""The centre lines of ink strokes, each of which shows as two edges."""

from __future__ import annotations

import itertools

import numpy as np

from flowvision.engine.values import Array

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
    # Each edge's ends as every other sees them: along it, and towards its darker side.
    seen = (edges[None] - edges[:, None, :1]) * headings.conjugate()[:, None, None]
    overlap = np.minimum(seen[..., 0].real, lengths[:, None]) - np.maximum(seen[..., 1].real, 0)
    is_opposed = np.outer(headings.conjugate(), headings).real < OPPOSED
    is_opposed &= overlap > np.minimum.outer(lengths, lengths) / 2
    tests = [(share, blurs * blur) for share, blurs in INKED] if widest is None else [(0.25, widest)]
    for (share, most), side in itertools.product(tests, (1, -1)):
        apart = side * seen.imag
        # Both ends count, so the two sides of a thin wedge are no stroke.
        is_partner = is_opposed & (apart.min(axis=2) > 0) & (apart.max(axis=2) <= most)
        widths = np.where(is_partner, apart.mean(axis=2), np.inf).min(axis=1, initial=np.inf)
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
