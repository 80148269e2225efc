"""What a user can ask of a search: the types of its parameters, which a model set may also give per model."""

from __future__ import annotations

from typing import Annotated, Any, Literal

import numpy as np
import pydantic

from flowvision.engine.node import param


def _numbers(value: Any) -> list[Any]:
    if isinstance(value, str):
        return value.replace(",", ":").split(":")
    return [value] if np.ndim(value) == 0 else list(value)


def _as_range(value: Any) -> tuple[Any, Any]:
    if len(parts := _numbers(value)) not in (1, 2):
        raise ValueError("give one number, or the least and the greatest, like 0.7:1.4")
    return parts[0], parts[-1]


def _check_scales(scales: tuple[float, float]) -> tuple[float, float]:
    if not 0.05 <= scales[0] <= scales[1] <= 20:
        raise ValueError("give the least scale first, and keep both from 0.05 to 20")
    return scales


def _check_angles(angles: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= angles[1] - angles[0] <= 360:
        raise ValueError("give the least angle first, and span at most 360 degrees, like -20:20 or 170:190")
    return angles


def _check_box(box: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    if box[0] >= box[2] or box[1] >= box[3]:
        raise ValueError("give x0,y0,x1,y1 with x0 < x1 and y0 < y1")
    return box


Range = Annotated[tuple[float, float], pydantic.BeforeValidator(_as_range)]
Point = Annotated[tuple[float, float], pydantic.BeforeValidator(_numbers)]
Rectangle = Annotated[
    tuple[float, float, float, float], pydantic.BeforeValidator(_numbers), pydantic.AfterValidator(_check_box)
]

Transform = Annotated[
    Literal["translation", "rigid", "similarity", "affine", "projective"],
    param("How a model may be mapped into the image"),
]
Scales = Annotated[
    Range,
    pydantic.AfterValidator(_check_scales),
    param("The sizes to search for, relative to the model: 0.7:1.4, or one number"),
]
Angles = Annotated[
    Range, pydantic.AfterValidator(_check_angles), param("The angles to search, in degrees: -20:20, or one")
]
Slant = Annotated[float, param("The steepest affine or projective view, in degrees", ge=0, le=70)]
Polarity = Annotated[
    Literal["either", "same", "reversed"], param("A part's light and dark, compared with its model's")
]
Mirror = Annotated[bool, param("Find mirror images too")]
Origin = Annotated[
    Point | None, param("The point x,y of a model that is reported, in its pixels or units; else its centre")
]
PixelsPerUnit = Annotated[float, param("The pixels to a unit of a DXF or SVG model, at scale 1", gt=0)]
Region = Annotated[Rectangle | None, param("Report only origins in this box, x0,y0,x1,y1")]
Border = Annotated[
    Literal["exclude", "penalise", "allow"],
    param("A part that the image border cuts is left out, scored as if hidden, or scored on what shows"),
]
MinScore = Annotated[float, param("The least score of a detection", ge=0.3, le=1)]
MaxCount = Annotated[int | None, param("Keep only the best so many of each model in an image", ge=1)]


class ModelSettings(pydantic.BaseModel, extra="forbid", frozen=True, allow_inf_nan=False):
    """What one model says for itself, in its `Template.settings`. It comes before the graph's parameter.

    `label` is reported as the model's name; several models may share one.
    """

    label: str | None = None
    transform: Transform | None = None
    scale: Scales | None = None
    angle: Angles | None = None
    slant: Slant | None = None
    polarity: Polarity | None = None
    mirror: Mirror | None = None
    origin: Origin = None
    pixels_per_unit: PixelsPerUnit | None = None
    region: Region = None
    border: Border | None = None
    min_score: MinScore | None = None
    max_count: MaxCount = None
    # Set by the reader of a drawing: the units to a template pixel, and the place of the template's centre
    # in the drawing's own coordinates. The second step is negative where its y points up.
    unit_steps: Point | None = None
    unit_centre: Point | None = None
    # Set by the reader of a picture: the pixels that it added on every side. `origin` above includes them.
    padding: int = 0
