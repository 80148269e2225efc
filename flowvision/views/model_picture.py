"""A template with what was extracted from it."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from flowvision.engine.rasters import Template
from flowvision.engine.values import Array
from flowvision.views.marks import PALETTE, UNCONFIRMED
from flowvision.vision.matching.shapes import Shape
from flowvision.vision.matching.views import FINE, Warp

LONGER_SIDE = 800
CAPTION_HEIGHT = 26
ARM = 16
OUTLINE, CORNERS, ORIGIN, MASKED = PALETTE[0], PALETTE[1], PALETTE[2], "#8050c0"


def draw_model(template: Template, shape: Shape | None) -> bytes:
    """A PNG. Without a `shape`, it shows only the template, in which the cause of that can often be seen."""
    zoom = LONGER_SIDE / max(template.shape)
    size = max(round(template.shape[1] * zoom), 1), max(round(template.shape[0] * zoom), 1)
    low, high = template.extremes
    grey = np.nan_to_num((template.filled() - low) / (high - low if high > low else 1)).clip(0, 1)
    # Dimmed, so that the marks show on white too.
    shown = Image.fromarray((30 + 170 * grey).astype(np.uint8)).resize(size, Image.Resampling.BOX)
    picture = Image.new("RGB", (max(size[0], 400), size[1] + CAPTION_HEIGHT))
    picture.paste(shown)
    if template.valid is not None:
        tint = Image.fromarray(~template.valid * np.uint8(170)).resize(size, Image.Resampling.NEAREST)
        picture.paste(MASKED, (0, 0, *size), tint)
    pen, font, x = ImageDraw.Draw(picture), ImageFont.load_default(15), 6.0
    legend = (
        {"outline": OUTLINE, "corners": CORNERS, "origin": ORIGIN} if shape else {"unusable": UNCONFIRMED}
    )
    for word, colour in (legend | ({} if template.valid is None else {"ignored": MASKED})).items():
        pen.text((x, size[1] + 4), word, colour, font)
        x += font.getlength(word) + 20
    if shape:
        _draw_shape(pen, shape, size)
    encoded = io.BytesIO()
    picture.save(encoded, "PNG", compress_level=1)
    return encoded.getvalue()


def _draw_shape(pen: ImageDraw.ImageDraw, shape: Shape, size: tuple[int, int]) -> None:
    """Of the views that show the model unslanted, the one nearest to scale 1."""
    views, (low, high) = shape.views, shape.models["extent"][0].view(complex)
    view = views[
        np.lexsort((abs(np.log(views["scale"])), abs(views["warp"]).min(axis=1), views["mirrored"]))[0]
    ]
    unwarp = Warp(*view["warp"].tolist()).inverse

    def at(places: Any) -> Array:
        offsets = unwarp(places - view["origin"]) - low
        x, y = offsets.real * size[0] / (high - low).real, offsets.imag * size[1] / (high - low).imag
        return np.asarray(x + 1j * y - (0.5 + 0.5j))

    def line(places: Array, colour: str) -> None:
        pen.line([(place.real, place.imag) for place in places.tolist()], colour, 2)

    for place in at(shape.points["place"][slice(*view["spans"][FINE])]).tolist():
        pen.circle((place.real, place.imag), 2.5, OUTLINE)
    for corner in shape.landmarks[slice(*view["corners"])]:
        arms = np.sign(unwarp(corner["facing"] * np.exp(0.5j * corner["opening"] * np.array([-1, 1]))))
        line(at(corner["place"]) + ARM * np.insert(arms, 1, 0), CORNERS)
    for axis in ARM, ARM * 1j:
        line(at(view["origin"]) + np.array([-axis, axis]), ORIGIN)
