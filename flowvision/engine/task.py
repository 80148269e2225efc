"""What runs on a worker: fetching a node's inputs for one tile, calling it, and shelving the result."""

from __future__ import annotations

import functools
import numbers
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from flowvision.engine.blueprint import Blueprint, Ref, Step
from flowvision.engine.boxes import EVERYWHERE, Box, Tile
from flowvision.engine.codec import size_of
from flowvision.engine.errors import GraphError
from flowvision.engine.outcome import Missing, Outcome, Summary, TiledOutcome
from flowvision.engine.rasters import Image, Mask, Patch, Raster, Template
from flowvision.engine.shelf import Shelf
from flowvision.engine.sources import Source
from flowvision.engine.store import Address
from flowvision.engine.survey import Survey
from flowvision.engine.tables import Table


class Tally(dict[tuple[str, str], Any]):
    """By step and "computed", "cached", "seconds", "tiles", "size" (of the result), "bytes" (stored)."""

    def __missing__(self, key: tuple[str, str]) -> int:
        return 0

    def add(self, other: Mapping[tuple[str, str], Any]) -> None:
        for key, amount in other.items():
            self[key] = self.get(key, 0) + amount


def extremes_name(ref: Ref) -> str:
    return f"{ref.name}.{ref.output}.extremes"


@dataclass
class Workspace:
    """All that tasks know about one image. A step that has a frame but no outcome is fused: it is
    computed on the spot, for whatever window is asked of it."""

    blueprint: Blueprint
    sources: dict[str, Source]
    shelf: Shelf
    outcomes: dict[str, Outcome | TiledOutcome]
    frames: dict[str, Box]
    forced: frozenset[str]
    in_hand: bool  # The image is small: each step's pieces are put together as soon as they are made.
    pooled: dict[str, Any] = field(default_factory=dict)
    is_part: bool = False  # Statistics then belong to a larger image than the sources show.
    watch: Callable[[Ref, Patch], None] | None = None  # Is shown the pixels that tasks fetch.


class Task:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.tally = Tally()
        self._patches: dict[Ref, Patch] = {}

    def patch(self, ref: Ref, box: Box) -> Patch:
        """The pixels of a raster in `box`."""
        if (known := self._patches.get(ref)) is not None and known.box.covers(box):
            return known.crop(box)
        if ref.name in self.workspace.sources:
            patch = self.workspace.sources[ref.name].read(box)
        else:
            patch = Patch.assemble(self._parts(ref, box), box)
        self._patches[ref] = patch
        if watch := self.workspace.watch:
            watch(ref, patch)
        return patch

    def layers(self, ref: Ref, box: Box, *, owned: bool) -> list[Table]:
        """The rows anchored in `box`, or those that touch it, as they are stored: in several tables."""
        reach = box.opened(self.workspace.frames[ref.name])
        parts = self._parts(ref, reach)
        if reach == EVERYWHERE or ref.name not in self.workspace.outcomes:  # A fused step made just these.
            return parts
        return [part.anchored_in(reach) if owned else part.touching(reach) for part in parts]

    def table(self, ref: Ref, box: Box, *, owned: bool) -> Table:
        return Table.merge(self.layers(ref, box, owned=owned))

    def _parts(self, ref: Ref, box: Box) -> list[Any]:
        outcome = self.workspace.outcomes.get(ref.name)
        if isinstance(outcome, Outcome):
            return [outcome.values[ref.output]]
        if isinstance(outcome, TiledOutcome):
            parts = [
                self.fetch(ref.name, address)[ref.output] for address in outcome.addresses(ref.output, box)
            ]
            return parts or [outcome.samples[ref.output]]
        step = self.workspace.blueprint.steps[ref.name]
        self.tally[step.name, "computed"] += 1
        part = step.node.split.compute(self, step, box.clip(self.workspace.frames[ref.name]))[ref.output]
        self.tally[step.name, "size"] += size_of(part)
        return [part]

    def whole(self, ref: Ref) -> Any:
        """An entire value, with a raster as a patch."""
        if isinstance(outcome := self.workspace.outcomes.get(ref.name), Outcome):
            return outcome.values[ref.output]
        frame = self.workspace.frames[ref.name]
        return (
            self.patch(ref, frame)
            if self.workspace.blueprint.is_raster(ref)
            else self.table(ref, frame, owned=True)
        )

    def raster(self, ref: Ref, box: Box) -> Raster:
        return self.as_raster(ref, self.patch(ref, box), functools.partial(self._survey, ref))

    def as_raster(self, ref: Ref, patch: Patch, survey: Callable[[], Survey] | None = None) -> Raster:
        kind, pixels = self.workspace.blueprint.kind(ref), patch.pixels
        if issubclass(kind, Mask) and pixels.dtype != bool:
            pixels = pixels != 0
        elif issubclass(kind, Image) and pixels.dtype == bool:
            pixels = np.where(pixels, np.uint8(255), np.uint8(0))
        raster: Raster = kind(pixels, patch.valid, patch.box, survey)
        if isinstance(raster, Image) and ref.name in self.workspace.sources:
            raster.read_colours = self.workspace.sources[ref.name].read_colours
        if isinstance(raster, Template):
            # What a node makes of a model is still that model.
            for source in self.workspace.sources.values():
                raster.settings |= source.settings
        return raster

    def _survey(self, ref: Ref) -> Survey:
        frame, seen = self.workspace.frames[ref.name], self._patches[ref]
        if isinstance(survey := self.workspace.outcomes.get(extremes_name(ref)), Outcome):
            return survey.values[0]  # type: ignore[no-any-return]
        if seen.box == frame and not self.workspace.is_part:
            found = Survey.of(self.as_raster(ref, seen).pixels, seen.valid)
            if self.workspace.in_hand:
                self.workspace.outcomes[extremes_name(ref)] = Outcome([found])
            return found
        raise Missing(ref.name, ref.output)

    def small_arguments(self, step: Step) -> dict[str, Any]:
        """The parameters, and the inputs that do not lie in the image."""
        arguments = dict(step.values)
        for port, ref in step.wires.items():
            if port in step.pooled_wires:
                arguments[port] = self.workspace.pooled[port]
            elif port not in step.spatial_wires:
                arguments[port] = self.whole(ref)
        return arguments

    def spatial_arguments(self, step: Step, window: Box, *, owned: bool) -> dict[str, Raster | Table]:
        return {
            port: self.raster(ref, window) if is_raster else self.table(ref, window, owned=owned)
            for port, (ref, is_raster) in step.spatial_wires.items()
        }

    def timed(self, step: Step, function: Callable[..., Any], /, *positional: Any, **named: Any) -> Any:
        """Call a node's code, saying in any error which node it was."""
        started = time.perf_counter()
        try:
            return function(*positional, **named)
        except Exception as error:
            error.add_note(f"in node '{step.name}'")
            raise
        finally:
            self.tally[step.name, "seconds"] += time.perf_counter() - started

    def call(self, step: Step, arguments: dict[str, Any], tile: Tile | None) -> Any:
        place = {step.node.tile_argument: tile} if step.node.tile_argument else {}
        return self.timed(step, step.node.function, **arguments, **place)

    def outputs(self, step: Step, returned: Any, window: Box | None, valid: Any = None) -> list[Any]:
        """What a node returned, checked against its declaration and in the form that the engine holds.

        A raster must fill `window` if that is given, and inherits `valid` unless it brings its own.
        """
        results = [returned] if "" in step.node.outputs else list(returned)
        for index, (kind, result) in enumerate(zip(step.node.outputs.values(), results, strict=True)):
            problem, form = None, step.node.forms[index]
            if form is Raster:
                pixels = np.asarray(result)
                if pixels.ndim != 2 or (window and pixels.shape != window.shape):
                    problem = (
                        f"an array of shape {pixels.shape} where {window.shape if window else '2D'} was due"
                    )
                else:
                    box = window or Box(0, 0, pixels.shape[1], pixels.shape[0])
                    own = getattr(result, "valid", valid)
                    if np.ma.is_masked(result):
                        own = ~result.mask if own is None else own & ~result.mask
                    results[index] = Patch.of(pixels, box, own)
            elif form is Table:
                if isinstance(result, kind):
                    results[index] = result if step.node.ordered else result.in_order()
                else:
                    problem = f"{type(result).__name__} where it declares {kind.__name__}"
            elif kind is float and isinstance(result, numbers.Real):
                results[index] = float(result)
            if problem:
                raise GraphError(f"node '{step.name}' ({step.node.op}) returned {problem}")
        return results

    def find(self, step: Step, address: Address) -> Any:
        """A piece left by an earlier run, or None."""
        shelf = self.workspace.shelf
        return (
            shelf.get(step.name, address) if shelf.cache and step.name not in self.workspace.forced else None
        )

    def keep(self, step: Step, address: Address, value: Any) -> None:
        self.tally[step.name, "bytes"] += self.workspace.shelf.put(step.name, address, value)
        if address.layers and not self.workspace.in_hand:
            self.tally[step.name, "size"] += size_of(value)

    def piece(self, step: Step, address: Address, make: Callable[[], Any]) -> Any:
        """A piece from the cache, or else made and kept."""
        piece = self.find(step, address)
        self.tally[step.name, "computed" if piece is None else "cached"] += 1
        if piece is None:
            self.keep(step, address, piece := make())
        return piece

    def summary(self, piece: list[Any]) -> Summary | None:
        return None if self.workspace.in_hand else Summary.of(piece)

    def fetch(self, step: str, address: Address) -> Any:
        """A piece that an earlier phase has made."""
        if (piece := self.workspace.shelf.get(step, address)) is None:
            raise Missing(step)
        return piece


def run_task(function: Callable[[Task, Any], Any], workspace: Workspace, job: Any) -> tuple[Any, Tally]:
    task = Task(workspace)
    try:
        return function(task, job), task.tally
    except Missing as missing:
        return missing, Tally()
