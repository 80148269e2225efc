"""A run's outputs as files, written as they come. They take their names only once all are whole."""

from __future__ import annotations

import functools
import json
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from importlib.metadata import version

import numpy as np

from flowvision.delivery.crops import write_crops
from flowvision.delivery.draft import MARKER, Draft
from flowvision.delivery.expectations import Expectations
from flowvision.delivery.reporting import Brief, Reporting, Wanted, finished
from flowvision.delivery.rows import Blocks, NodeRecord, blocks_of, labelled_columns, node_records
from flowvision.delivery.world import World
from flowvision.engine.blueprint import IMAGES
from flowvision.engine.errors import GraphError, StorageError, describe, unknown
from flowvision.engine.evaluation import Evaluation
from flowvision.engine.items import ItemResult
from flowvision.engine.places import locate
from flowvision.engine.run import Run
from flowvision.engine.sweep import Variant
from flowvision.io.classifier_file import classifier_text
from flowvision.io.images import short_names
from flowvision.io.rasters import write_raster
from flowvision.io.surface_mesh import mesh_lines
from flowvision.io.tables import TABLE_WRITERS, Columns, CsvWriter, row_count
from flowvision.views.capture import Capture
from flowvision.views.diagram import Diagram, run_diagram
from flowvision.views.drawing import Drawable
from flowvision.views.overlay import Preview
from flowvision.views.report import command, versions
from flowvision.vision.inference.space.tables import Surfaces
from flowvision.vision.statistics.classifier import Classifier
from flowvision.vision.verification.align import Crops

FORMAT_VERSION = 1
OVERLOADS = "overloads"  # The output in which a search lists the places where it reached its work bound.


@dataclass(frozen=True)
class Written(Drawable):
    """What a run put in its folder. `rows` counts by output.

    `failed` maps images to the cause, and `unexpected` to how they differ from `expect`.
    """

    files: list[str]
    images: int
    rows: dict[str, int]
    failed: dict[str, str]
    nodes: list[NodeRecord]
    previews: list[Preview]
    unexpected: dict[str, str]
    diagram: Callable[[], Diagram] = field(repr=False)


def _place(variant: Variant, stem: str) -> str:
    choice = "".join(f"_{key}={cell}".replace("/", "-") for key, cell in variant.choice.items())
    return f"{variant.output}/{stem}{choice}"


def _raster_file(variant: Variant, stem: str) -> str:
    return f"{_place(variant, stem)}.ome.zarr"


@dataclass(frozen=True)
class _Take:
    """Runs beside each image's evaluation: it writes the rasters, and hands on everything else."""

    tables: list[Variant]
    rasters: list[Variant]
    folder: str
    stems: list[str]
    brief: Brief | None

    def __call__(self, evaluation: Evaluation, number: int) -> tuple[list[Blocks], object]:
        capture = self.brief and self.brief.capture(evaluation, number)
        blocks = [blocks_of(evaluation, variant.ref) for variant in self.tables]
        if self.rasters or (capture and capture.detail.folder):
            (is_shared,) = evaluation.runner.map(_exists, [f"{self.folder}/{MARKER}"])
            if not is_shared:
                raise StorageError(
                    "the workers cannot see the output folder; give one that they share, or a URL"
                )
        for variant in self.rasters:
            write_raster(
                evaluation, variant.ref, f"{self.folder}/{_raster_file(variant, self.stems[number])}"
            )
        # Tables that stream are sampled as they are written, so their sheet is made after that.
        return blocks, finished(capture) if capture and not evaluation.is_driven else capture


def _exists(url: str) -> bool:
    filesystem, path = locate(url)
    return bool(filesystem.exists(path))


class Folder:
    def __init__(
        self,
        url: str | os.PathLike[str],
        format: str,
        report: Wanted,
        variants: list[Variant],
        expectations: Expectations,
    ) -> None:
        if report not in (True, False, "full"):
            raise GraphError(f"report is True, False or 'full', not {report!r}")
        if format not in TABLE_WRITERS:
            raise GraphError(unknown("format", format, TABLE_WRITERS))
        for name in {variant.output for variant in variants}:
            if name in ("", "images", "image", "status", "error", "unexpected") or set(name) & set("/\\."):
                raise GraphError(
                    f"an output that is written to a folder cannot be called '{name}'; rename it"
                )
        if expectations.limits and any(variant.choice for variant in variants):
            raise GraphError("expect judges one choice of parameters; leave out the sweep")
        self.draft, self.format, self.report, self.variants = Draft(url), format, report, variants
        self.rows: Counter[str] = Counter()
        self.failed: dict[str, str] = {}
        self.reporting: Reporting | None = None
        self.expectations = expectations
        self.unexpected: dict[str, str] = {}

    def write(self, run: Run) -> Written:
        started, blueprint = time.perf_counter(), run.blueprint
        rasters = [variant for variant in self.variants if blueprint.is_raster(variant.ref)]
        tables = [variant for variant in self.variants if variant not in rasters]
        with self.draft.opened():
            cropped = dict.fromkeys(each.output for each in tables if blueprint.kind(each.ref) is Crops)
            for name in cropped:
                self.draft.reserve_pictures(name)
            if self.report:
                self.reporting = Reporting(run, self.variants, self.draft, self.report == "full")
            run.finish_shared_steps()
            names = dict.fromkeys(variant.output for variant in tables)
            self.writers = {
                name: TABLE_WRITERS[self.format](self.draft.reserve(f"{name}.{self.format}"))
                for name in names
            }
            sources = [next(iter(item.values())) for item in run.items.get(IMAGES, ())]
            has_files = rasters or cropped or any(blueprint.kind(each.ref) is Surfaces for each in tables)
            self._write_images(run, tables, rasters, short_names(sources) if has_files else [])
            for variant in self.variants:
                if not blueprint.axes[variant.ref.name] and variant in rasters:
                    write_raster(
                        run.shared_evaluation(), variant.ref, self.draft.reserve(_raster_file(variant, "all"))
                    )
                elif not blueprint.axes[variant.ref.name]:
                    list(self._added(variant, blocks_of(run.shared_evaluation(), variant.ref), None, None))
            for writer in self.writers.values():
                writer.close()
            images, nodes = len(run.items.get(IMAGES, ())), node_records(run)
            diagram = functools.partial(run_diagram, blueprint, nodes, self.variants)
            record = {
                "version": FORMAT_VERSION,
                "flowvision": version("flowvision"),
                "description": blueprint.description,
                "seconds": time.perf_counter() - started,
                "images": images,
                "failed": [{"image": image, "error": cause} for image, cause in self.failed.items()],
                "unexpected": [{"image": image, "counts": how} for image, how in self.unexpected.items()],
                "rows": {name: self.rows[name] for name in names},
                **diagram(),
                "command": command(),
                "versions": versions(),
            }
            if self.reporting:
                self._write_text("report.html", self.reporting.page(record))
            self._write_text("run.json", json.dumps(record, indent=2, default=str))
            if len(self.failed) == images > 0 and self.draft.filesystem.exists(f"{self.draft.path}/run.json"):
                self.draft.files.clear()  # Nothing came of this run, so an earlier one's results stay.
        files = [f"{self.draft.url}/{name}" for name in self.draft.files]
        previews = self.reporting.previews if self.reporting else []
        return Written(files, images, record["rows"], self.failed, nodes, previews, self.unexpected, diagram)

    def _write_text(self, name: str, text: str) -> None:
        self.draft.reserve(name)
        self.draft.write(name, text.encode())

    def _write_images(
        self, run: Run, tables: list[Variant], rasters: list[Variant], stems: list[str]
    ) -> None:
        tables, rasters = ([v for v in each if run.blueprint.axes[v.ref.name]] for each in (tables, rasters))
        take = _Take(
            tables, rasters, self.draft.folder_url, stems, self.reporting.brief if self.reporting else None
        )
        statuses = CsvWriter(self.draft.reserve("images.csv"))
        for item in run.each(IMAGES, take, [variant.ref for variant in tables + rasters]):
            counts = self._write_image(item, tables, stems[item.number] if stems else "")
            cause = self.failed.get(item.source.name, "")
            row = {"image": item.source.name, "status": "failed" if cause else "ok", **counts, "error": cause}
            if self.expectations.limits:
                unmet = self.unexpected.get(item.source.name, "")
                row |= {"status": "unexpected" if unmet else row["status"], "unexpected": unmet}
            row |= World(item.source.placement, run.context.placed).cells()
            statuses.add({name: np.array([cell]) for name, cell in row.items()})
            self.draft.files += (
                [] if cause else [_raster_file(variant, stems[item.number]) for variant in rasters]
            )
            if self.reporting:
                self.reporting.add(item.number, row, counts, None if cause else item.value[1])
        statuses.close()

    def _write_image(self, item: ItemResult, tables: list[Variant], stem: str) -> dict[str, int]:
        counts = dict.fromkeys((variant.output for variant in tables), 0)
        if item.error:
            self.failed[item.source.name] = describe(item.error)
            return counts
        blocks, taken = item.value
        capture = taken if isinstance(taken, Capture) else None
        models: dict[str, Counter[str]] = {}
        for variant, own in zip(tables, blocks, strict=True):
            for columns in self._added(variant, own, item.source.name, capture, stem):
                counts[variant.output] += row_count(columns)
                if self.expectations.limits and "model" in columns and variant.output != OVERLOADS:
                    models.setdefault(variant.output, Counter()).update(map(str, columns["model"].tolist()))
        if self.expectations.limits and not models:
            raise GraphError("expect needs an output with a 'model' column, and this graph has none")
        if unmet := self.expectations.unmet(next(iter(models.values()), Counter())):
            self.unexpected[item.source.name] = unmet
        return counts

    def _added(
        self,
        variant: Variant,
        blocks: Blocks,
        image: str | None,
        capture: Capture | None,
        stem: str = "all",
    ) -> Iterator[Columns]:
        """Write each block, and hand on its columns."""
        mesh: list[str] | None = None
        for block, columns in labelled_columns(blocks, image, variant):
            if isinstance(block, Surfaces):
                mesh = [*(mesh or ()), *mesh_lines(columns)]
            if isinstance(block, Classifier):
                name = _place(variant, stem) if variant.choice or image else variant.output
                self._write_text(f"{name}.json", classifier_text(block))
            if isinstance(block, Crops):
                columns = write_crops(block, columns, self.draft, _place(variant, stem))
            self.writers[variant.output].add(columns, blocks.world.placement)
            self.rows[variant.output] += row_count(columns)
            if capture:
                capture.saw(variant, block)
            yield columns
        if mesh is not None:
            self._write_text(f"{_place(variant, stem)}.obj", "".join(mesh))
