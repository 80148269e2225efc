"""The members of a collection, and running a batch of them so that one failure costs one member."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from flowvision.engine.blueprint import Blueprint
from flowvision.engine.context import Context
from flowvision.engine.errors import GraphError, InputError, StorageError
from flowvision.engine.evaluation import Evaluation
from flowvision.engine.runners import Runner
from flowvision.engine.sources import Source
from flowvision.engine.task import Tally

# One image or model: a source for each input that runs over its collection.
Item = dict[str, Source]
# Takes what is wanted from an evaluation, given the item's number. Runs where the evaluation does.
Extract = Callable[[Evaluation, int], Any]


class UnusableModelsError(InputError):
    """`reasons` says, by the model's file or name, why each cannot be used."""

    def __init__(self, reasons: dict[str, str]) -> None:
        super().__init__(reasons)
        self.reasons = reasons

    def __str__(self) -> str:
        lines = [f"{model}: {reason}" for model, reason in self.reasons.items()]
        if len(lines) == 1:
            return f"the model {lines[0]}"
        return "\n  ".join([f"{len(lines)} models cannot be used:", *lines])


@dataclass
class ItemResult:
    """`value` is what was extracted. If that is an iterator, it is only good until the next result."""

    number: int
    source: Source
    value: Any
    error: Exception | None


@dataclass
class Attempt:
    """Catches an error in one image, which must not cost the others. One that would hit all passes."""

    tally: Tally = field(default_factory=Tally)
    value: Any = None
    error: Exception | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if isinstance(error, Exception) and not isinstance(error, GraphError | StorageError):
            self.error = error
        return self.error is not None


def run_batch(
    context: Context,
    extract: Extract,
    needed: Sequence[str],
    largest: int,
    batch: list[tuple[int, Item | None]],
) -> list[Attempt | None]:
    """The results of some items; None for those that are too large for one task."""
    attempts: dict[int, Attempt] = {}
    opened: deque[tuple[int, Evaluation]] = deque()
    # All are opened first: between two images' kernels, that code would have left the processor's cache.
    for number, item in batch:
        if item is not None:
            with attempts.setdefault(number, Attempt()):
                opened.append((number, Evaluation(context, item, Runner())))
    while opened:
        number, evaluation = opened.popleft()
        with attempts[number] as attempt:
            if evaluation.widest_area > largest:
                del attempts[number]
            else:
                attempt.tally = evaluation.tally
                attempt.value = extract(evaluation, number)
                evaluation.close(needed)
    return [attempts.get(number) for number, _ in batch]


def pair_inputs(blueprint: Blueprint, sources: dict[str, Sequence[Source] | None]) -> dict[str, list[Item]]:
    """Inputs on one collection pair up in order; one with a single source serves every item."""
    axes: dict[str, dict[str, Sequence[Source]]] = {}
    for name, given in sources.items():
        if not given:
            raise GraphError(f"the graph needs its input '{name}'")
        axes.setdefault(blueprint.axes[name] or "", {})[name] = given
    items = {}
    for axis, inputs in axes.items():
        # The longest comes first, since it names the items.
        inputs = dict(
            sorted(inputs.items(), key=lambda entry: (-len(entry[1]), entry[0] != blueprint.main_input))
        )
        count = len(next(iter(inputs.values())))
        for name, given in inputs.items():
            if len(given) not in (1, count):
                raise GraphError(
                    f"the input '{name}' has {len(given)} images; give one, or one for each of the {count}"
                )
        items[axis] = [{name: given[i % len(given)] for name, given in inputs.items()} for i in range(count)]
    return items
