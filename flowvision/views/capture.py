"""Making the sheet of one image while its results are at hand."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from flowvision.engine.blueprint import Ref, Step
from flowvision.engine.boxes import Box
from flowvision.engine.errors import StorageError, describe
from flowvision.engine.evaluation import Evaluation
from flowvision.engine.rasters import Image
from flowvision.engine.sweep import Variant
from flowvision.engine.tables import Table
from flowvision.views.declared import columns_of, explainer_of, has_chart, marked
from flowvision.views.inspection import Inspection, NotAtHandError, Reader, is_table
from flowvision.views.layers import crop_boxes, mark_level, show_sample, show_value, write_chunks
from flowvision.views.pictures import Overviews, Painter, step_for
from flowvision.views.sample import Sample
from flowvision.views.sheet import Detail, Extent, Layer, Role, Sheet, extent_of, unit_of

CROP_PIXELS = 320**2
MOST_REJECTED = 12
IN_WINDOWS = "Shown only in the dashed windows; --report full shows all."


class Capture:
    """Make it before the outputs are computed, so that it sees the tiles go by.

    `outputs` are their titles, and `names` the further steps and inputs to show.
    """

    def __init__(
        self, evaluation: Evaluation, detail: Detail, outputs: Mapping[Ref, str], names: Sequence[str] = ()
    ) -> None:
        self.evaluation, self.detail, self.outputs, self.names = evaluation, detail, outputs, names
        self.blueprint, self.frames = evaluation.context.blueprint, evaluation.workspace.frames
        self.reader, self.overviews = Reader(evaluation, detail), Overviews(evaluation, detail.pixels)
        self.layers: list[Layer] = []
        self.charted: Any = None  # For a plot: the value, if it has a chart.
        self._made: dict[Ref, Layer] = {}
        self._painters: dict[str, Painter] = {}
        self._samples: dict[Ref, Sample] = {}
        self._streams: dict[Ref, Variant] = {}

    def saw(self, variant: Variant, block: Any) -> None:
        """Sample an output's block as it is written, so that it need not be read again."""
        # Several variants may write the same table.
        if (
            is_table(self.blueprint.kind(ref := variant.ref))
            and self._streams.setdefault(ref, variant) is variant
        ):
            if ref not in self._samples:
                self._samples[ref] = self._sample(ref)
            self._samples[ref].add(block)

    def sheet(self) -> Sheet:
        """None of this counts as the run's work."""
        tally, before, names = self.evaluation.tally, self.evaluation.tally.copy(), self.names
        steps = [self.blueprint.steps[name] for name in names if name in self.blueprint.steps]
        for ref in self.outputs:
            self._layer(ref)
        for step in reversed(steps):
            self._explain(step)
        for layer in [each for each in self.layers if each.role != "step" and each.ground in self._painters]:
            self._try(layer, functools.partial(self._sharpen, layer))
        for name in reversed(names):
            count = len(self.blueprint.steps[name].node.outputs) if name in self.blueprint.steps else 1
            for output in range(count):
                self._layer(Ref(name, output))
        self.evaluation.workspace.watch = None
        for key in [key for key in tally if key[1] != "bytes"]:
            tally[key] = before.get(key, 0)
        return Sheet(self.evaluation.label, self.layers)

    def _try(self, layer: Layer, fill: Callable[[], None]) -> None:
        """A result that cannot be shown must not cost the run its outputs."""
        try:
            fill()
        except NotAtHandError as error:
            layer.note = str(error)
        except StorageError:
            raise
        except Exception as error:
            if self.detail.is_plot or (self.detail.folder and isinstance(error, OSError)):
                raise
            layer.note = f"It cannot be shown: {describe(error)}"

    def _begin(self, node: str, title: str, role: Role) -> Layer:
        while any(each.title == title for each in self.layers):
            title = f"node {title}"
        self.layers.append(layer := Layer(node, title, role))
        return layer

    def _layer(self, ref: Ref) -> Layer:
        if ref not in self._made:
            step = self.blueprint.steps.get(ref.name)
            title = ".".join(filter(None, [ref.name, list(step.node.outputs)[ref.output] if step else ""]))
            role: Role = "output" if ref in self.outputs else "step"
            role = "rejected" if self.outputs.get(ref) == "rejected" else role
            self._made[ref] = layer = self._begin(ref.name, self.outputs.get(ref, title), role)
            self._try(layer, functools.partial(self._fill, ref, layer))
        return self._made[ref]

    def _fill(self, ref: Ref, layer: Layer) -> None:
        if sum(each.size for each in self.layers) > self.detail.size:
            raise NotAtHandError("It is left out to keep the report small; --report full shows it.")
        self.reader.ensure(ref.name)
        if (ground := self._ground(ref)) and ground != ref:
            layer.ground = self._layer(ground).title
        if self.blueprint.is_raster(ref):
            self._fill_raster(ref, layer)
        elif is_table(self.blueprint.kind(ref)):
            self._fill_table(ref, layer)
        else:
            self._fill_value(ref, layer)
        if ground == ref and layer.extent is None:
            frame = self.frames.get(ref.name)
            layer.extent = extent_of(frame) if frame else _around(layer.marks.extent())

    def _ground(self, ref: Ref) -> Ref | None:
        """The image in whose coordinates a result is; failing that, the first table or document in them."""
        for name in (names := self.blueprint.needed([ref])):
            if name not in self.frames and self.blueprint.axes[name] == self.blueprint.axes[ref.name]:
                self._try(Layer(name, name, "step"), functools.partial(self.reader.ensure, name))
        framed = [name for name in names if name in self.frames and self.frames[name].area > 1]
        if not framed:
            main = self.blueprint.main_input
            return Ref(main) if main and self.blueprint.axes[ref.name] else None
        if self.blueprint.is_raster(ref) and issubclass(self.blueprint.kind(ref), Image):
            return ref
        alike = [Ref(name) for name in framed if self.frames[name] == self.frames[framed[-1]]]
        return min(alike, key=lambda each: each.name != self.blueprint.main_input)

    def _unit(self, layer: Layer) -> float:
        return unit_of(next((each.extent for each in self.layers if each.title == layer.ground), None))

    def _folder(self, layer: Layer) -> tuple[str, str]:
        """Where a layer's files go, and that as seen from the sheet."""
        name = str(next(number for number, each in enumerate(self.layers) if each is layer))
        return f"{self.detail.folder}/{name}", name

    def _fill_raster(self, ref: Ref, layer: Layer) -> None:
        frame, step = self.frames[ref.name], self.overviews.step(ref)
        is_wanted = ref in self.outputs or ref.name in self.blueprint.inputs or bool(self.detail.folder)
        windows = self.reader.windows(ref)
        overview = self.overviews.take(ref, is_wanted or windows in ([], [frame]))
        typical = overview or next(self.evaluation.map(None, functools.partial(_patch, ref), windows[:1]))
        painter = Painter.of(ref, self.blueprint.kind(ref), typical, self.detail.is_plot)
        layer.extent = extent_of(frame)
        if overview:
            layer.pictures.append(painter.picture(overview, frame, step))
        else:
            layer.covered, layer.note = windows, IN_WINDOWS
        if step > 1 and self.detail.folder:
            url, name = self._folder(layer)
            layer.tiles = painter.write_tiles(self.evaluation, url, step) | {"folder": name}
        elif step > 1 or not overview:
            jobs = [(box, 1) for box in windows if box != frame]
            layer.pictures += self.evaluation.map(None, painter.window, jobs)
            self._painters[layer.title] = painter
            layer.note = (
                layer.note or f"Reduced {step} times, except in a few windows; --report full has all."
            )

    def _sharpen(self, layer: Layer) -> None:
        """Add the pixels around the best rows to a reduced image."""
        painter = self._painters[layer.ground or ""]
        frame, coarse = self.frames[painter.ref.name], self.overviews.step(painter.ref)
        boxes = [box.clip(frame) for box in crop_boxes(layer, self.detail.crops)]
        jobs = [(box, step_for(box, CROP_PIXELS)) for box in boxes if 0 < box.area <= self.detail.pixels // 4]
        pictures = self.evaluation.map(None, painter.window, [job for job in jobs if job[1] < coarse])
        self._made[painter.ref].pictures += pictures

    def _sample(self, ref: Ref) -> Sample:
        return Sample(self.detail.places, self.detail.rows, self.reader.windows(ref))

    def _fill_table(self, ref: Ref, layer: Layer) -> None:
        sample, is_whole, unit = self._samples.get(ref), True, self._unit(layer)
        if sample is None:
            sample = self._sample(ref)
            blocks: Iterable[Table] = self.evaluation.blocks(ref)
            if self.detail.folder and not self.reader.is_small(self.frames[ref.name]):
                layer.chunks = write_chunks(map(sample.add, blocks), unit, *self._folder(layer))
            elif ref not in self.outputs and not self.detail.folder:
                is_whole = (whole := self.reader.whole(ref)) is not None
                blocks = [self.reader.part(ref) if whole is None else whole]
            for block in blocks:
                sample.add(block)
        is_complete = show_sample(layer, sample, unit, self.detail, is_whole)
        if is_whole and sample.table is not None and len(sample.table) == sample.total > 0:
            self._add_chart(sample.table, layer)
        if not is_whole:
            layer.covered, layer.note = self.reader.windows(ref), IN_WINDOWS
        elif self.detail.folder and not (is_complete and sample.total <= self.detail.rows):
            layer.chunks = layer.chunks or write_chunks(
                self.evaluation.blocks(ref), unit, *self._folder(layer)
            )
            layer.note = "Zoom in to see every row."

    def _add_chart(self, value: Any, layer: Layer) -> None:
        if not has_chart(value):
            return
        if self.detail.is_plot:
            self.charted = value
        elif self.detail.charts:
            from flowvision.views.plotting import chart_picture

            layer.chart = chart_picture(value)
        else:
            layer.note = "Only the first images have charts; --report full has all."

    def _fill_value(self, ref: Ref, layer: Layer) -> None:
        value = self.evaluation.value(ref)
        show_value(layer, value, self._unit(layer), self.detail)
        self._add_chart(value, layer)
        # A number that is read off a chart, such as a histogram's level, is shown on it.
        step = self.blueprint.steps.get(ref.name)
        for wire in step.wires.values() if step and isinstance(value, numbers.Real) else ():
            if self.blueprint.kind(wire).__name__ == "Histogram" and (chart := self._layer(wire)).marks.axes:
                mark_level(chart.marks, float(value), layer.title)
                layer.marks = chart.marks

    def _explain(self, step: Step) -> None:
        if not (explainer := explainer_of(step.node)):
            return
        layer = self._begin(step.name, f"rejected by {step.name}", "rejected")

        def fill() -> None:
            rejected = explainer(inspection := Inspection(self.reader, step))
            rejected = rejected.take(np.arange(min(len(rejected), MOST_REJECTED)))
            ground = self._ground(Ref(step.name))
            layer.ground = ground and self._layer(ground).title
            layer.marks, layer.columns = marked(rejected, self._unit(layer)), columns_of(rejected)
            layer.total, layer.note = len(rejected), "" if inspection.is_whole else IN_WINDOWS
            layer.covered = [] if inspection.is_whole else self.reader.windows(Ref(step.name))

        self._try(layer, fill)


def _patch(ref: Ref, task: Any, box: Box) -> Any:
    return task.patch(ref, box)


def _around(extent: Extent | None) -> Extent | None:
    if extent is None:
        return None
    left, top, right, bottom = map(float, extent)
    margin = max(right - left, bottom - top) / 25 or 1
    return left - margin, top - margin, right + margin, bottom + margin
