"""What a bound graph keeps between runs."""

from __future__ import annotations

import operator
import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from flowvision.engine.blueprint import IMAGES, Blueprint, Ref, worked_out_once
from flowvision.engine.outcome import Outcome
from flowvision.engine.sources import Source


class Kept(NamedTuple):
    """A step's result, its cache key, and the very steps and sources that it was made from."""

    made_from: list[object]
    outcome: Outcome
    key: str


@worked_out_once
def lasting_steps(blueprint: Blueprint) -> tuple[str, ...]:
    """The needed steps that run once and depend on no image, in running order."""
    from_images = blueprint.downstream(name for name in blueprint.inputs if blueprint.axes[name] == IMAGES)
    needed = blueprint.needed(blueprint.outputs.values())
    return tuple(name for name in needed if blueprint.axes[name] is None and name not in from_images)


def made_from(name: str, blueprint: Blueprint, sources: Mapping[str, Sequence[Source]]) -> list[object]:
    return [blueprint.steps.get(each) or sources[each] for each in blueprint.needed([Ref(name)])]


class Memo:
    """The latest result of each step that depends on no image. Hold `lock` to look for one and make it."""

    def __init__(self, kept: Mapping[str, Kept] | None = None) -> None:
        self.kept = dict(kept or {})
        self.lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, (self.kept,)

    def recall(self, name: str, origins: list[object]) -> Kept | None:
        kept = self.kept.get(name)
        if kept and len(kept.made_from) == len(origins) and all(map(operator.is_, kept.made_from, origins)):
            return kept
        return None
