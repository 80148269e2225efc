"""Values with one number per pixel."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from flowvision.engine.boxes import Box
from flowvision.engine.errors import InputError
from flowvision.engine.survey import Range, Survey
from flowvision.engine.values import Array, Value, read_only


@dataclass(frozen=True, eq=False)
class Patch(Value):
    """A rectangle of a raster as the engine holds it. `valid` is None where every pixel is.

    Only a source's patch has `alpha`, the opacity in any unit, from which a model's outline may be taken.
    """

    pixels: Array
    box: Box
    valid: Array | None = None
    alpha: Array | None = None

    @classmethod
    def of(cls, pixels: Array, box: Box, valid: Array | None = None, alpha: Array | None = None) -> Patch:
        """A patch in which NaN and infinite pixels count as invalid too."""
        if pixels.dtype.kind == "f":
            valid = np.isfinite(pixels) if valid is None else valid & np.isfinite(pixels)
        return cls(pixels, box, None if valid is None or valid.all() else valid, alpha)

    @classmethod
    def assemble(cls, patches: list[Patch], box: Box) -> Patch:
        """The part `box` of a raster, from patches that cover it."""
        if len(patches) == 1:
            return patches[0].crop(box)
        pixels = np.empty(box.shape, np.result_type(*(patch.pixels.dtype for patch in patches)))
        valid = np.ones(box.shape, bool) if any(patch.valid is not None for patch in patches) else None
        alpha = None if patches[0].alpha is None else np.empty(box.shape, patches[0].alpha.dtype)
        for patch in patches:
            part = patch.crop(box.clip(patch.box))
            pixels[part.box.within(box)] = part.pixels
            if valid is not None and part.valid is not None:
                valid[part.box.within(box)] = part.valid
            if alpha is not None:
                alpha[part.box.within(box)] = 0 if part.alpha is None else part.alpha
        return cls.of(pixels, box, valid, alpha)

    def crop(self, box: Box) -> Patch:
        if box == self.box:
            return self
        part = box.within(self.box)
        alpha = None if self.alpha is None else self.alpha[part]
        if self.valid is None:
            return Patch(self.pixels[part], box, None, alpha)
        return Patch.of(self.pixels[part], box, self.valid[part], alpha)


class Raster(np.ndarray[Any, Any]):
    """A read-only 2D array that knows its place in the image and which of its pixels hold data.

    Slices and arithmetic give plain arrays.
    """

    box: Box
    valid: Array | None
    _survey: Callable[[], Survey] | None

    def __new__(
        cls,
        pixels: Array,
        valid: Array | None = None,
        box: Box | None = None,
        survey: Callable[[], Survey] | None = None,
    ) -> Self:
        pixels = np.asarray(pixels)
        if pixels.ndim != 2:
            raise InputError(f"{cls.__name__} needs a 2D array, not one of shape {pixels.shape}")
        self = read_only(pixels).view(cls)
        self.box = box or Box(0, 0, pixels.shape[1], pixels.shape[0])
        self.valid = valid
        self._survey = survey
        return self

    def __reduce_ex__(self, protocol: Any) -> Any:
        return type(self), (self.pixels, getattr(self, "valid", None), getattr(self, "box", None))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __getitem__(self, key: Any) -> Any:
        return self.pixels[key]

    @property
    def pixels(self) -> Array:
        return np.asarray(self)

    def crop(self, box: Box) -> Self:
        """The part in `box`, which is in the coordinates of the whole image."""
        part = Patch(self.pixels, self.box, self.valid).crop(box)
        return type(self)(part.pixels, part.valid, box, lambda: self.survey)

    def filled(self) -> Array:
        """The pixels, with NaN (or 0, if they are not floats) in place of the invalid ones."""
        if self.valid is None:
            return self.pixels
        return np.where(self.valid, self.pixels, self.dtype.type(np.nan if self.dtype.kind == "f" else 0))

    @functools.cached_property
    def survey(self) -> Survey:
        """Of the whole image, not only of this window."""
        return self._survey() if self._survey else Survey.of(self.pixels, self.valid)

    @property
    def extremes(self) -> Range:
        """The least and greatest valid pixel of the whole image."""
        return self.survey.extremes


class Image(Raster):
    """Grey values in their native dtype."""

    read_colours: Callable[[Box], list[Array]] | None = None

    def colours(self) -> list[Array]:
        """Red, green and blue, read on demand. Empty for a grey image, and for one that a node made."""
        return self.read_colours(self.box) if self.read_colours else []

    def crop(self, box: Box) -> Self:
        part = super().crop(box)
        part.read_colours = self.read_colours
        return part

    @property
    def value_range(self) -> Range:
        """The values that stand for black and white in the whole image. Hot and dead pixels do not count.

        Unsigned integers get the smallest usual bit depth that holds them, so 12-bit data in 16 bits
        has 0 to 4095. Other data gets 0 to 1 or 0 to 255 where it fills a fair part of that, and its
        extremes otherwise.
        """
        # Nearly every window of bytes shows by itself that the image is no mask, which spares a pass.
        if self.dtype == np.uint8 and any(self.filled()[::step].max(initial=0) > 1 for step in (64, 1)):
            return 0.0, 255.0
        low, high = self.survey.without_outliers()
        if self.dtype.kind == "u":
            if self.extremes[1] == 1:
                return 0.0, 1.0
            depths = (16,) if self.survey.is_widened else (8, 10, 12, 14, 16)
            return 0.0, next((2.0**bits - 1 for bits in depths if high < 2**bits), high)
        for white in (1.0, 255.0):
            if low >= 0 and white / 8 < high <= white:
                return 0.0, white
        return (low, high) if low < high else (0.0, 1.0)


class Template(Image):
    """A picture of a model. An input of this type is a model set, apart from the images searched.

    `settings` are what the model says for itself, such as its label and limits, as plain JSON values.
    """

    settings: dict[str, Any]

    def __new__(
        cls,
        pixels: Array,
        valid: Array | None = None,
        box: Box | None = None,
        survey: Callable[[], Survey] | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> Self:
        self = super().__new__(cls, pixels, valid, box, survey)
        self.settings = dict(settings or {})
        return self

    def __array_finalize__(self, original: Any) -> None:
        self.settings = getattr(original, "settings", {})

    def __reduce_ex__(self, protocol: Any) -> Any:
        kind, arguments = super().__reduce_ex__(protocol)
        return kind, (*arguments, None, self.settings)

    def crop(self, box: Box) -> Self:
        part = super().crop(box)
        part.settings = self.settings
        return part


class Mask(Raster):
    """True or false per pixel."""


class Labels(Raster):
    """The number of the object that covers each pixel, or 0."""
