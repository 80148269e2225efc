"""Gathering the report while a run goes through its images."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal

from flowvision.delivery.draft import Draft
from flowvision.engine.blueprint import IMAGES, Ref
from flowvision.engine.evaluation import Evaluation
from flowvision.engine.items import Attempt
from flowvision.engine.run import Run
from flowvision.engine.sweep import Variant
from flowvision.views.capture import Capture
from flowvision.views.overlay import Preview
from flowvision.views.packing import packed_sheet, write_script
from flowvision.views.report import Gallery, render_report
from flowvision.views.sheet import SKETCH, Detail, Sheet

Wanted = bool | Literal["full"]
FILES = "report.files"
INSPECTED, SKETCHED, CHARTED = 24, 120, 4  # The images that show every node, their outputs, and charts.
MOST_REVISITED = 12  # Later images that differ from what is expected; and at most one image in ten.
MOST_BYTES, MOST_BYTES_WITH_REVISITED = 44e6, 54e6
SHARED = Detail(pixels=2**20, places=30_000, rows=1000, crops=0, size=4e6)


def _titles(variants: list[Variant]) -> dict[Ref, str]:
    """An output that a sweep does not reach is shown once, under its first title."""
    titles: dict[Ref, str] = {}
    for variant in variants:
        titles.setdefault(variant.ref, variant.title)
    return titles


@dataclass(frozen=True)
class Brief:
    """Which sheet each image gets. With a `folder`, all get the fullest, as files there."""

    outputs: dict[Ref, str]
    names: list[str]
    images: int
    folder: str | None

    def capture(self, evaluation: Evaluation, number: int) -> Capture | None:
        detail = Detail.shared_by(min(self.images, INSPECTED))
        if self.folder:
            return Capture(evaluation, Detail.full(f"{self.folder}/{number}"), self.outputs, self.names)
        if number < INSPECTED:
            return Capture(evaluation, replace(detail, charts=number < CHARTED), self.outputs, self.names)
        return Capture(evaluation, SKETCH, self.outputs) if number < SKETCHED else None


def finished(capture: Capture) -> Sheet | None:
    """The sheet, unless it goes to a file."""
    sheet = capture.sheet()
    if capture.detail.folder:
        write_script(f"{capture.detail.folder}/sheet.js", packed_sheet(sheet))
        return None
    return sheet


class Reporting:
    def __init__(self, run: Run, variants: list[Variant], draft: Draft, is_full: bool) -> None:
        self.run, self.variants, self.gallery = run, variants, Gallery()
        self.previews: list[Preview] = []
        self._to_revisit: dict[int, dict[str, Any]] = {}
        axes, folder = run.blueprint.axes, f"{draft.folder_url}/{FILES}" if is_full else None
        if is_full:
            draft.reserve_pictures(FILES)
        self.brief = Brief(
            _titles([each for each in variants if axes[each.ref.name]]),
            [name for name in run.needed if axes[name] == IMAGES],
            len(run.items.get(IMAGES, ())),
            folder,
        )

    def add(
        self, number: int, row: dict[str, Any], counts: dict[str, int], taken: Capture | Sheet | None
    ) -> None:
        """`row` is the image's in images.csv."""
        sheet = finished(taken) if isinstance(taken, Capture) else taken
        place: int | str | None = None
        if sheet:
            place = self.gallery.embed(sheet, MOST_BYTES)
            if number < INSPECTED:
                self.previews.append(Preview(row["image"], sheet.outputs()))
        elif self.brief.folder and not row["error"]:
            place = f"{FILES}/{number}"
        remark = row["error"] or row.get("unexpected", "")
        entry = self.gallery.add(row["image"], row["status"], remark, counts.values(), place)
        has_room = len(self._to_revisit) < min(MOST_REVISITED, self.brief.images // 10)
        if row["status"] == "unexpected" and number >= INSPECTED and has_room and not self.brief.folder:
            self._to_revisit[number] = entry

    def _revisit(self, number: int) -> Sheet:
        """An image is known to be unexpected only after its results have gone, so they are fetched again."""
        run = self.run
        evaluation = Evaluation(run.context, run.items[IMAGES][number], run.runner)
        capture = Capture(evaluation, Detail.shared_by(INSPECTED), self.brief.outputs, self.brief.names)
        try:
            for ref in self.brief.outputs:
                evaluation.ensure(ref.name)
            return capture.sheet()
        finally:
            evaluation.close()
            run.tally.add({key: count for key, count in evaluation.tally.items() if key[1] == "bytes"})

    def page(self, record: dict[str, Any]) -> str:
        for number, entry in self._to_revisit.items():
            with Attempt():  # The file may have gone meanwhile.
                entry["sheet"] = self.gallery.embed(self._revisit(number), MOST_BYTES_WITH_REVISITED)
        axes = self.run.blueprint.axes
        outputs = _titles([each for each in self.variants if not axes[each.ref.name]])
        names = [name for name in self.run.needed if not axes[name]]
        shared = Capture(self.run.shared_evaluation(), SHARED, outputs, names).sheet()
        counted = [each for each in self.variants if axes[each.ref.name] and each.output in record["rows"]]
        return render_report(
            record,
            self.gallery,
            shared=self.gallery.embed(shared),
            per_image=self.brief.names,
            counted=list(dict.fromkeys(each.output for each in counted)),
            opening=[each.title for each in self.variants if each.choice == self.variants[0].choice],
        )
