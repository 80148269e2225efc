"""The source that turns a model's picture or drawing into its template."""

from __future__ import annotations

import copy
from pathlib import PurePath
from typing import Any

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.errors import InputError
from flowvision.engine.fingerprint import digest
from flowvision.engine.rasters import Patch, Template
from flowvision.engine.sources import ArraySource, Source
from flowvision.engine.store import Store
from flowvision.engine.values import Array
from flowvision.io.models.drawing_file import DrawingFile
from flowvision.io.models.pictures import interpret

MOST_PIXELS = 2**26


class ModelSource(Source):
    """`preparation` and `given` are a `Model`'s checked keys. The template is made on first use."""

    def __init__(
        self,
        source: Source | DrawingFile,
        mask: Source | None,
        preparation: dict[str, Any],
        given: dict[str, Any],
    ) -> None:
        self.source, self.mask, self.preparation, self.given = source, mask, preparation, given
        self.name = source.name
        self._made: Template | None = None
        if isinstance(source, DrawingFile):
            if mask or "alpha" in preparation:
                raise InputError(f"'{'mask' if mask else 'alpha'}' is for pictures; a drawing takes a box")
        elif not all(side.is_integer() for side in preparation.get("box", ())):
            raise InputError(f"'box' cannot be {preparation['box']}: in a picture it is whole pixels")
        if "layers" in preparation and not (isinstance(source, DrawingFile) and source.suffix == ".dxf"):
            raise InputError("'layers' is for DXF files")

    @property
    def location(self) -> str:
        """A file's path, with the model's name if a model set or a dict gave it another."""
        place = self.name if isinstance(self.source, ArraySource) else self.source.location
        is_told = PurePath(self.name).name in (PurePath(place).stem, PurePath(place).name)
        return place if is_told else f"{self.name} ({place})"

    @property
    def label(self) -> str:
        return str(self.given.get("label") or self.name)

    @property
    def settings(self) -> dict[str, Any]:
        return self.template().settings

    def frame(self) -> Box:
        return self.template().box

    def read(self, box: Box) -> Patch:
        template = self.template()
        return Patch.of(template.pixels, template.box, template.valid).crop(box)

    def content_digest(self, memory: Store | None) -> str:
        parts = [each and each.content_digest(memory) for each in (self.source, self.mask)]
        return digest(parts, sorted(self.preparation.items()), sorted(self.given.items()))

    def fresh(self) -> Source:
        fresh = copy.copy(self)
        fresh.source, fresh.mask = self.source.fresh(), self.mask and self.mask.fresh()
        return fresh

    def template(self) -> Template:
        if self._made is None:
            if isinstance(self.source, DrawingFile):
                self._made = self.source.template(**self.preparation)
                self._made.settings |= self.given
            else:
                self._made = self._from_picture(self.source)
        return self._made

    def _from_picture(self, picture: Source) -> Template:
        whole = picture.frame()
        box = Box(*map(int, self.preparation.get("box", whole)))
        if not whole.covers(box):
            raise InputError(f"its box {list(box)} reaches outside the {_size(whole)} picture")
        if box.area > MOST_PIXELS:
            raise InputError(f"{_size(box)} is too large for a template; give a box around the part")
        # Beyond a box the picture goes on, so the shape need not end there.
        pixels, valid, margin = interpret(
            picture.read(box), self.preparation.get("alpha", "auto"), may_pad=box == whole
        )
        if self.mask:
            wanted = np.pad(self._wanted(self.mask, whole, box), margin, mode="edge")
            valid = wanted if valid is None else valid & wanted
        settings: dict[str, Any] = self.given | ({"padding": margin} if margin else {})
        if (origin := settings.get("origin")) and "unit_steps" not in settings:
            settings["origin"] = [origin[0] - box.left + margin, origin[1] - box.top + margin]
        return Template(pixels, valid, settings=settings)

    @staticmethod
    def _wanted(mask: Source, whole: Box, box: Box) -> Array:
        """A mask has the size of the picture, or of the box."""
        try:
            if (frame := mask.frame()) != whole and frame.shape != box.shape:
                raise InputError(f"it is {_size(frame)}, but the template is {_size(box)}")
            patch = mask.read(box if frame == whole else frame)
            # Half way, so that soft edges and JPEG's ripples do no harm.
            values = np.where(True if patch.valid is None else patch.valid, patch.pixels, 0)
            if not (wanted := values > values.max() / 2).any():
                raise InputError("it leaves no pixel; make it white where the template counts")
        except InputError as error:
            raise InputError(f"the mask {mask.location}: {error}") from error
        return np.asarray(wanted)


def _size(box: Box) -> str:
    return f"{box.shape[1]} x {box.shape[0]}"
