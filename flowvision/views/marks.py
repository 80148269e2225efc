"""What a result looks like, as shapes that the report, matplotlib and Pillow all draw."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from flowvision.engine.tables import spans
from flowvision.engine.values import Array

PALETTE = ("#00e05a", "#ff9f1c", "#2ec4ff", "#ff5cc8", "#f5e400", "#a78bff")
GREEN, ORANGE, BLUE, PINK, YELLOW, VIOLET = PALETTE
UNCONFIRMED, WHITE, GREY = "#ff3b30", "#ffffff", "#a0a6b0"
TINT = 0.43  # The opacity of what is filled.

Kind = Literal["paths", "areas", "boxes", "tints", "dots", "rings", "texts"]
# A colour's name, or a number that counts through the palette; one for all shapes, or an array.
Colour = Any
# The row that each shape stands for: "each" if shape i is row i, None for no row, or numbers.
Rows = Any


@dataclass(frozen=True)
class Batch:
    """Shapes of one kind. Each has `counts` of the `places`, a colour in `palette`, and a row or -1."""

    kind: Kind
    places: Array
    counts: Array
    palette: tuple[str, ...]
    colours: Array
    size: float
    rows: Array
    texts: Array | None = None
    lift: float = 0

    @property
    def starts(self) -> Array:
        return np.cumsum(self.counts) - self.counts  # type: ignore[no-any-return]

    def take(self, shapes: Array) -> Batch:
        return replace(
            self,
            places=self.places[spans(self.starts[shapes], self.counts[shapes])],
            counts=self.counts[shapes],
            colours=self.colours[shapes],
            rows=self.rows[shapes],
            texts=None if self.texts is None else self.texts[shapes],
        )

    def thinned(self, stride: int) -> Batch:
        """Long paths lose points, and anything else loses shapes."""
        if self.kind not in ("paths", "areas") or self.counts.mean() < 2 * stride:
            return self.take(np.arange(0, len(self.counts), stride))
        along = np.arange(len(self.places)) - np.repeat(self.starts, self.counts)
        kept = (along % stride == 0) | (along == np.repeat(self.counts - 1, self.counts))
        return replace(self, places=self.places[kept], counts=np.add.reduceat(kept, self.starts, dtype=int))

    def shapes(self) -> list[Array]:
        """Each shape's places. A box has its four corners, and then the first again."""
        if self.kind not in ("boxes", "tints"):
            return np.split(self.places, self.starts[1:])
        low, high = self.places.reshape(-1, 2).T
        return list(np.stack([low, high.real + 1j * low.imag, high, low.real + 1j * high.imag, low], axis=1))


@dataclass
class Marks:
    """Collects shapes. Places are complex, x + iy, in the image; widths and sizes are in screen pixels.

    `unit` is the size of a screen pixel in the image when all of that is in view. A shape with a place
    that is not finite is left out.
    """

    unit: float = 1.0
    batches: list[Batch] = field(default_factory=list)
    axes: tuple[str, str] | None = None

    def on_axes(self, across: str, up: str) -> None:
        """The places lie on a chart with these axes, not in the image."""
        self.axes = across, up

    def lines(
        self, starts: Any, ends: Any, colour: Colour = 0, width: float = 2, rows: Rows = "each"
    ) -> None:
        self._add("paths", _pairs(starts, ends), 2, colour, width, rows)

    def paths(
        self, places: Any, counts: Any, colour: Colour = 0, width: float = 2, rows: Rows = "each"
    ) -> None:
        """Polylines, one after the other, of so many places each."""
        self._add("paths", places, counts, colour, width, rows)

    def areas(self, places: Any, counts: Any, colour: Colour = 0, rows: Rows = "each") -> None:
        """Polygons, tinted."""
        self._add("areas", places, counts, colour, 0, rows)

    def boxes(self, lows: Any, highs: Any, colour: Colour = 0, width: float = 1, rows: Rows = "each") -> None:
        """Upright rectangles between two corners. With a width of 0 they are tinted."""
        self._add("boxes" if width else "tints", _pairs(lows, highs), 2, colour, width, rows)

    def dots(self, places: Any, colour: Colour = 0, radius: float = 2, rows: Rows = "each") -> None:
        self._add("dots", places, 1, colour, radius, rows)

    def rings(self, places: Any, colour: Colour = 0, radius: float = 5, rows: Rows = "each") -> None:
        self._add("rings", places, 1, colour, radius, rows)

    def texts(
        self,
        places: Any,
        texts: Any,
        colour: Colour = WHITE,
        size: float = 13,
        rows: Rows = "each",
        lift: float = 0,
    ) -> None:
        """Each is centred `lift` screen pixels above its place."""
        self._add("texts", places, 1, colour, size, rows, np.ravel(texts).astype(str), lift)

    def _add(
        self,
        kind: Kind,
        places: Any,
        counts: Any,
        colour: Colour,
        size: float,
        rows: Rows,
        texts: Array | None = None,
        lift: float = 0,
    ) -> None:
        places = np.ravel(places).astype(complex)
        if not len(places):
            return
        counts = np.asarray(counts, int) if np.ndim(counts) else np.full(len(places) // counts, counts)
        colours, palette = np.asarray(colour), tuple(PALETTE)
        if colours.dtype.kind in "UO":
            names, colours = np.unique(colours, return_inverse=True)
            palette = tuple(names.tolist())
        rows = np.arange(len(counts)) if isinstance(rows, str) else -1 if rows is None else rows
        colours, rows = (np.broadcast_to(each, len(counts)) for each in (colours % len(palette), rows))
        batch = Batch(kind, places, counts, palette, colours, size, rows, texts, lift)
        if not (counts.all() and np.isfinite(places).all()):
            faults = np.r_[0, np.cumsum(~np.isfinite(places))]
            batch = batch.take(
                np.flatnonzero((faults[batch.starts + counts] == faults[batch.starts]) & (counts > 0))
            )
        if len(batch.counts):
            self.batches.append(batch)

    def thin(self, most_places: int) -> bool:
        """Keep to about so many places. True if any had to go."""
        stride = -(-sum(len(batch.places) for batch in self.batches) // most_places)
        if stride > 1:
            self.batches = [batch.thinned(stride) for batch in self.batches]
        return stride > 1

    def extent(self) -> tuple[float, float, float, float] | None:
        """The left, top, right and bottom of all places."""
        if not self.batches:
            return None
        places = np.concatenate([batch.places for batch in self.batches])
        return places.real.min(), places.imag.min(), places.real.max(), places.imag.max()


def _pairs(firsts: Any, seconds: Any) -> Array:
    return np.stack(np.broadcast_arrays(np.ravel(firsts), np.ravel(seconds)), axis=1)


def places_of(columns: Any, x: str = "x", y: str = "y") -> Array:
    """Two columns as complex numbers."""
    places = np.empty(np.shape(columns[x]), complex)
    places.real, places.imag = columns[x], columns[y]
    return places
