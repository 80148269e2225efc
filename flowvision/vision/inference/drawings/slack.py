"""The errors to expect of the lines in a picture of a drawing."""

from __future__ import annotations

from typing import NamedTuple


class Slack(NamedTuple):
    """All in pixels."""

    straightness: float  # Of the pieces of one line.
    stray: float  # Of a short piece that noise or a neighbour has bent.
    twin: float  # Between two lines that are the same one, as when ink has a highlight.
    aside: float  # Between a junction and its lines.
    gap: float  # Between a square junction and the end of a line.
    overshoot: float  # Of a line past its junction.
    resolution: float  # Junctions nearer than this are one.
    shortest: float
    spur: float  # A loose line that is shorter is noise.
    precision: float  # Of a junction that has been fitted.

    @classmethod
    def of(cls, blur: float, stroke: float, roughness: float) -> Slack:
        """From the smoothing, the width of the ink, and how much that width varies."""
        return cls(
            straightness=0.7 * blur + roughness / 2,
            stray=1.7 * blur + stroke / 8,
            twin=2.2 * blur + stroke / 6 + 4 * roughness,
            aside=1.1 * blur + stroke / 8 + 2 * roughness,
            gap=5 * blur + stroke,
            overshoot=2 * blur + stroke / 2 + 3 * roughness,
            resolution=4.5 * blur + stroke / 4 + 2 * roughness,
            shortest=3 * blur + stroke * 0.5,
            spur=15 * blur + 2 * stroke,
            precision=blur + stroke / 8 + roughness,
        )
