"""A sheet's outputs over its image, as one picture."""

from __future__ import annotations

import functools
import io
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from flowvision.engine.values import Array
from flowvision.views.marks import TINT, Batch
from flowvision.views.sheet import Layer, Sheet

LONGEST_SIDE = 1400
BLANK = "#14181f"
_font = functools.cache(ImageFont.load_default)


class Overlay:
    """`picture` has `zoom` pixels for each of the image's."""

    def __init__(self, sheet: Sheet) -> None:
        outputs = [layer for layer in sheet.layers if layer.role == "output"] or [Layer("", "", "output")]
        ground = sheet.ground_of(outputs[0]) or outputs[0]
        left, top, right, bottom = ground.extent or (0, 0, 1, 1)
        self.corner, self.zoom = complex(left, top), LONGEST_SIDE / max(right - left, bottom - top)
        size = max(round((right - left) * self.zoom), 1), max(round((bottom - top) * self.zoom), 1)
        self.picture = Image.new("RGB", size, BLANK)
        for layer in [ground, *(each for each in outputs if each.ground == ground.title)]:
            for content, extent in layer.pictures[:1]:
                left, top, right, bottom = map(round, self._at(np.array(extent).view(complex)))
                part = Image.open(io.BytesIO(content)).convert("RGBA").resize((right - left, bottom - top))
                self.picture.paste(part, (left, top), part)
            for batch in () if layer.marks.axes else layer.marks.batches:
                self._draw(batch)

    def _at(self, places: Array) -> list[float]:
        return ((places - self.corner) * self.zoom).view(float).clip(-1e6, 1e6).tolist()  # type: ignore[no-any-return]

    def _draw(self, batch: Batch) -> None:
        pen, size = ImageDraw.Draw(self.picture, "RGBA"), batch.size
        for number, shape in enumerate(batch.shapes()):
            places, colour = self._at(shape), ImageColor.getrgb(batch.palette[batch.colours[number]])[:3]
            if batch.texts is not None:
                place, text = (places[0], places[1] - 1.2 * batch.lift), batch.texts[number]
                pen.text(place, text, colour, _font(1.2 * size), "mm", stroke_width=2, stroke_fill="black")
            elif batch.kind == "dots":
                pen.circle(places, size, colour)
            elif batch.kind == "rings":
                pen.circle(places, size, outline=colour, width=2)
            elif batch.kind in ("areas", "tints"):
                pen.polygon(places + places[:2], (*colour, round(255 * TINT)))
            else:
                pen.line(places, colour, round(size))


@dataclass
class Preview:
    """One image's outputs. They are painted when `overlay` is first used."""

    name: str
    sheet: Sheet

    @functools.cached_property
    def overlay(self) -> Overlay:
        return Overlay(self.sheet)
