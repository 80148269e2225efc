"""Learning the statistics of evidential ranking from verified detections (Lowe 6.2.3)."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from flowvision.engine.boxes import Tile
from flowvision.engine.node import node
from flowvision.engine.patterns import Reduce
from flowvision.engine.values import Array, Value
from flowvision.vision.matching.hypotheses import Hypotheses
from flowvision.vision.matching.index import ModelIndex
from flowvision.vision.matching.ranking import COLUMNS, FORMAT_VERSION, evidence_of, ranking_reach
from flowvision.vision.verification.select import Detections


@dataclass(frozen=True, eq=False)
class RankingStatistics(Value):
    """Hypotheses by a piece of evidence, its value, and whether they became a detection."""

    counts: Counter[tuple[str, str, bool]]

    def __add__(self, other: RankingStatistics) -> RankingStatistics:
        return RankingStatistics(self.counts + other.counts)

    def columns(self) -> dict[str, Array]:
        classes = sorted({key[:2] for key in self.counts})
        table = [
            (FORMAT_VERSION, *each, self.counts[*each, True], self.counts[*each, False]) for each in classes
        ]
        kinds = (int, str, str, int, int)
        return {name: np.array([row[at] for row in table], kinds[at]) for at, name in enumerate(COLUMNS)}


@node(split=Reduce(lambda first, second: first + second, halo=ranking_reach))
def count_evidence(
    hypotheses: Hypotheses, detections: Detections, index: ModelIndex, *, tile: Tile
) -> RankingStatistics:
    """Count how often each piece of evidence came with a hypothesis that became a detection."""

    def origins(table: Hypotheses | Detections) -> list[tuple[int, ...]]:
        return table.rows[["ax", "ay", "view", "left", "top"]].tolist()  # type: ignore[no-any-return]

    found, core = set(origins(detections)), tile.core
    outcomes = [
        (number, origin in found)
        for number, origin in enumerate(origins(hypotheses))
        if core.left <= origin[0] < core.right and core.top <= origin[1] < core.bottom
    ]
    evidence = evidence_of(hypotheses, index)
    return RankingStatistics(
        Counter(
            (name, str(values[number]), outcome)
            for name, values in evidence.items()
            for number, outcome in outcomes
        )
    )


@node
def learn_ranking(counts: list[RankingStatistics]) -> RankingStatistics:
    """Add up the counts of all images, as the `statistics` of `rank_hypotheses`."""
    return sum(counts, RankingStatistics(Counter()))
