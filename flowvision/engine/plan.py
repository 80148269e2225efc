"""What a run would compute and why, found without running any node."""

from __future__ import annotations

import functools
from collections import Counter
from dataclasses import dataclass, field

from flowvision.engine.blueprint import IMAGES, Ref, Step
from flowvision.engine.boxes import Grid
from flowvision.engine.cache import Cache, Entry, Label
from flowvision.engine.context import key_for_users
from flowvision.engine.errors import describe
from flowvision.engine.evaluation import Evaluation
from flowvision.engine.history import changes
from flowvision.engine.outcome import Begun, Outcome
from flowvision.engine.run import Run


@dataclass
class PlannedNode:
    """`to_run` and `cached` count pieces: images, or tiles of large images.

    The node spreads over `items` with `tiles` in all, and over `shards`, which is 0 while that depends on a
    node that must run first. For a drawing, `seconds` and `size` are those of its results in the cache.
    """

    name: str
    op: str
    to_run: int = 0
    cached: int = 0
    reasons: list[str] = field(default_factory=list)
    items: int = 0
    tiles: int = 0
    shards: int = 0
    seconds: float = 0
    size: int = 0


@dataclass
class Plan:
    nodes: list[PlannedNode]
    unreadable: dict[str, str]

    def __str__(self) -> str:
        lines = [
            f"{each.name}: {each.to_run} to run, {each.cached} cached. {'; '.join(each.reasons)}"
            for each in self.nodes
        ]
        return "\n".join(
            [*map(str.strip, lines), *(f"{name}: {cause}" for name, cause in self.unreadable.items())]
        )


def _label(evaluation: Evaluation, name: str) -> Label:
    cache = evaluation.context.cache
    return Cache(cache.url).label(Entry(evaluation.key(name), [])) if cache else Label()


def _survey(
    refs: list[Ref], measured: list[str], evaluation: Evaluation, number: int
) -> tuple[int, dict[str, bool], dict[str, Label]]:
    """The item's tiles; the steps that must run for it, each with whether it would resume; and the
    cache's labels of the `measured` steps."""
    due: dict[str, bool] = {}

    def visit(name: str) -> None:
        if name in due or name not in evaluation.steps or evaluation.context.blueprint.axes[name] is None:
            return
        found = evaluation.look_up(step := evaluation.steps[name])
        if found is None or isinstance(found, Begun):
            due[name] = found is not None
            for ref in step.wires.values():
                visit(ref.name)

    for ref in refs:
        visit(ref.name)
    labels = {name: _label(evaluation, name) for name in measured if name not in due}
    return len(Grid(evaluation.frame, evaluation.context.tile)), due, labels


class _Planner:
    def __init__(self, run: Run, is_measured: bool) -> None:
        self.is_measured, self.surveyed = is_measured, set[str]()
        self.run, self.blueprint, self.cache = run, run.blueprint, run.context.cache
        self.nodes = {step.name: PlannedNode(step.name, step.node.op) for step in run.steps}
        self.due_for: dict[str, list[str]] = {name: [] for name in self.nodes}
        self.resumed: Counter[str] = Counter()
        self.unreadable: dict[str, str] = {}

    def survey(self, axis: str, refs: list[Ref], all_cached: bool = False) -> None:
        names = self.blueprint.steps_of_collection(*refs)
        new = [name for name in names if name not in self.surveyed]
        self.surveyed.update(new)
        survey = functools.partial(_survey, [] if all_cached else refs, new if self.is_measured else [])
        for result in self.run.each(axis, survey, []):
            if result.error:
                self.unreadable[result.source.name] = describe(result.error)
                continue
            tiles, due, labels = result.value
            for name in new:
                self._count(name, tiles, labels.get(name, Label()))
            for name in names:
                pieces = tiles if self.blueprint.steps[name].node.split.is_tiled else 1
                if name in due:
                    self.nodes[name].to_run += pieces
                    self.due_for[name].append(result.source.name)
                    self.resumed[name] += due[name]
                else:
                    self.nodes[name].cached += pieces

    def _count(self, name: str, tiles: int, label: Label) -> None:
        planned = self.nodes[name]
        planned.items += 1
        planned.tiles += tiles
        planned.seconds += label.seconds
        planned.size += label.size

    def _count_shards(self, step: Step, outcome: Outcome) -> None:
        """Of the steps that are sharded by what this one gave."""
        for other in self.run.steps:
            if (port := other.node.split.sharded_port) and other.wires[port].name == step.name:
                self.nodes[other.name].shards = self.run.context.shard_count(other, {step.name: outcome})

    def shared_step(self, step: Step) -> None:
        evaluation = self.run.shared_evaluation()
        key = self.run.shared_key(step, evaluation) if self.cache else ""
        is_cached = isinstance(found := evaluation.look_up(step), Outcome)
        self.run.context.keys[step.name] = key_for_users(found, key) if isinstance(found, Outcome) else key
        self.nodes[step.name].cached, self.nodes[step.name].to_run = int(is_cached), int(not is_cached)
        self._count(
            step.name, 0, _label(evaluation, step.name) if is_cached and self.is_measured else Label()
        )
        if isinstance(found, Outcome):
            self._count_shards(step, found)
        for ref in step.pooled_wires.values():
            self.survey(self.blueprint.axes[ref.name] or "", [ref], all_cached=is_cached)

    def reasons(self, step: Step) -> list[str]:
        if self.cache is None:
            return ["there is no cache"]
        if step.name in self.run.context.forced:
            return ["it is forced"]
        if own := changes(self.cache, self.blueprint, step):
            return own
        if self.resumed[step.name]:
            return ["an interrupted run resumes, keeping the pieces that it finished"]
        if not self.run.context.is_cached(step):
            return ["it is cheaper to compute again than to store"]
        upstream = [name for name in self.blueprint.needed(step.wires.values()) if name in self.nodes]
        if changed := [
            name for name in upstream if changes(self.cache, self.blueprint, self.blueprint.steps[name])
        ]:
            return [f"it depends on {', '.join(changed)}, which changed"]
        shared = [name for name in upstream if self.blueprint.axes[name] is None and self.nodes[name].to_run]
        if shared or not (names := self.due_for[step.name]):
            return [f"it depends on {', '.join(shared) or 'a collection'}, whose members changed"]
        listed = ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
        return [f"new or changed input: {listed}"]


def make_plan(run: Run, is_measured: bool = False) -> Plan:
    planner, blueprint = _Planner(run, is_measured), run.blueprint
    for name in planner.nodes:
        if blueprint.axes[name] is None:
            planner.shared_step(blueprint.steps[name])
    planner.survey(IMAGES, [ref for ref in blueprint.outputs.values() if blueprint.axes[ref.name]])
    for name, planned in planner.nodes.items():
        if planned.to_run:
            planned.reasons = planner.reasons(blueprint.steps[name])
    return Plan(list(planner.nodes.values()), planner.unreadable)
