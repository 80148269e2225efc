"""Whether each figure is possible, and if not, what is at fault."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from flowvision.engine.node import node
from flowvision.engine.values import Array, Value
from flowvision.vision.inference.drawings.drawing import Drawing
from flowvision.vision.inference.drawings.labelling import Figure, Labellings


@dataclass(frozen=True, eq=False)
class Verdicts(Value):
    """A row per `figure`. See `judge_figures` for the columns."""

    labellings: Labellings

    def columns(self) -> dict[str, Array]:
        drawing, figures = self.labellings.drawing, self.labellings.figures
        middles = np.array([drawing.points[drawing.lines[each.lines]].mean() for each in figures], complex)
        return {
            "figure": np.arange(1, len(figures) + 1),
            "x": middles.real,
            "y": middles.imag,
            "verdict": np.array([_verdict(each) for each in figures], "U12"),
            "labellings": np.array([len(each.labels) for each in figures], int),
            "rejected": np.array([each.rejected or 0 for each in figures], int),
            "complete": np.array([each.is_complete and drawing.is_whole for each in figures], bool),
            "junctions": np.array(
                [" ".join(str(at + 1) for at in each.junctions) for each in figures], object
            ),
            "faces": np.array([" ".join(map(str, each.faces)) for each in figures], object),
            "reason": np.array([_reason(drawing, each) for each in figures], object),
        }


def _verdict(figure: Figure) -> str:
    if len(figure.labels):
        return "labelled" if figure.rejected is None else "possible"
    return "undecided" if not figure.is_complete else "unbuildable" if figure.rejected else "unlabellable"


def _reason(drawing: Drawing, figure: Figure) -> str:
    reasons = []
    if not drawing.is_whole:
        reasons.append("the image has more segments than were chosen; raise the limit of choose_segments")
    if not figure.is_complete:
        reasons.append("the search stopped at its bound; raise the limit of label_lines")
    if figure.faces:
        reasons.append(f"the faces {', '.join(map(str, figure.faces))} cannot all be flat")
    if figure.junctions:
        named = [
            f"the {drawing.kinds[at]} at ({drawing.points[at].real:.0f}, {drawing.points[at].imag:.0f})"
            for at in figure.junctions
        ]
        more = f" and {len(named) - 4} more" * (len(named) > 4)
        reasons.append(f"no labelling suits {', '.join(named[:4])}{more}")
    return "; ".join(reasons)


@node
def judge_figures(labellings: Labellings) -> Verdicts:
    """Say of each figure whether it can exist, and name the junctions or faces at fault.

    `verdict` is `possible`, `unlabellable`, `unbuildable`, or `undecided` if a bound was reached before any
    answer; without `keep_buildable` the best is `labelled`. `labellings` counts the answers and `rejected`
    those that could not be built. `complete` is false if a bound left something out. `junctions` and `faces`
    list the numbers of those at fault, and `reason` says it in words.
    """
    return Verdicts(labellings)
