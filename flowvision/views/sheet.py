"""What is shown of one image: a layer for each node's result, small enough to send and to keep."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from flowvision.engine.boxes import Box
from flowvision.engine.values import Array
from flowvision.views.marks import Marks

Extent = tuple[float, float, float, float]
Role = Literal["output", "rejected", "step"]
SCREEN = 1000  # Pixels along the longer side of a typical view.


@dataclass(frozen=True)
class Detail:
    """The limits of one sheet. With a `folder`, the rest of every result goes to files there."""

    pixels: int = 2**24  # Of the overview.
    places: int = 200_000  # Of each layer's marks.
    rows: int = 5000  # That each layer lists.
    crops: int = 48
    windows: int = 5
    size: float = 24e6  # Bytes, after which further layers are left out.
    charts: bool = True
    is_plot: bool = False  # Pictures are then lossless, charts are left to the caller, and errors are raised.
    folder: str | None = None

    @classmethod
    def shared_by(cls, sheets: int) -> Detail:
        """So many sheets together take about as much as two at the most detail."""
        share, most = min(1.5 / max(sheets, 1), 1), cls()
        return cls(
            pixels=int(most.pixels * share),
            places=max(int(most.places * share), 60_000),
            rows=max(int(most.rows * share), 1500),
            crops=max(int(most.crops * share), 8),
            windows=most.windows if sheets <= 4 else 1,
            size=most.size * share,
        )

    @classmethod
    def full(cls, folder: str) -> Detail:
        return cls(pixels=2**22, rows=20_000, size=math.inf, folder=folder)

    def windows_in(self, frame: Box) -> list[Box]:
        """The parts of a large image that are shown in full: its centre, and those of its quarters."""
        if frame.area <= max(self.pixels // 4, 2**21):
            return [frame]
        (height, width), side = frame.shape, math.isqrt(self.pixels // 16)
        places = [(2, 2, side), *((across, down, side // 2) for down in (1, 3) for across in (1, 3))]
        boxes: list[Box] = []
        for across, down, size in places[: self.windows]:
            left, top = (
                frame.left + (width * across - 2 * size) // 4,
                frame.top + (height * down - 2 * size) // 4,
            )
            box = Box(left, top, left + size, top + size).clip(frame)
            if not any(box.clip(other).area for other in boxes):
                boxes.append(box)
        return boxes


SKETCH = Detail(pixels=2**17, places=3000, rows=30, crops=0, windows=0, size=0.2e6, charts=False)


def extent_of(box: Box) -> Extent:
    """Pixel centres are at integers."""
    return box.left - 0.5, box.top - 0.5, box.right - 0.5, box.bottom - 0.5


def unit_of(extent: Extent | None) -> float:
    """The size in the image of a screen pixel, when all is in view."""
    return max(extent[2] - extent[0], extent[3] - extent[1]) / SCREEN if extent else 1.0


class Picture(NamedTuple):
    """A JPEG or PNG, and where it lies."""

    content: bytes
    extent: Extent


@dataclass
class Layer:
    """One result. `ground` is the title of the layer that lies beneath it, which has an `extent`.

    `columns` list the first of the rows that `marks` stand for, of `total` in all. If `covered` is given,
    nothing is known of the layer outside those boxes. `tiles` and `chunks` name files with the rest.
    """

    node: str
    title: str
    role: Role
    ground: str | None = None
    extent: Extent | None = None
    pictures: list[Picture] = field(default_factory=list)
    marks: Marks = field(default_factory=Marks)
    columns: dict[str, Array] = field(default_factory=dict)
    total: int | None = None
    chart: bytes | None = None
    note: str = ""
    covered: list[Box] = field(default_factory=list)
    tiles: dict[str, object] | None = None
    chunks: list[tuple[str, Extent]] = field(default_factory=list)

    @property
    def size(self) -> float:
        """Roughly its bytes in the report."""
        pictures = sum(len(picture.content) for picture in self.pictures) + len(self.chart or b"")
        marks = sum(4 * len(batch.places) + 2 * len(batch.counts) for batch in self.marks.batches)
        return 4 / 3 * (pictures + marks + sum(5 * len(column) for column in self.columns.values()))


@dataclass
class Sheet:
    name: str
    layers: list[Layer]

    def ground_of(self, layer: Layer) -> Layer | None:
        return next((each for each in self.layers if each.title == layer.ground), None)

    def outputs(self) -> Sheet:
        """Only the outputs, and what lies beneath them."""
        grounds = {layer.ground for layer in self.layers if layer.role == "output"}
        return Sheet(
            self.name, [each for each in self.layers if each.role == "output" or each.title in grounds]
        )
