"""Layers and charts on matplotlib's axes."""

from __future__ import annotations

import io
import threading
from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from PIL import Image

from flowvision.engine.values import Array
from flowvision.views.declared import chart_of
from flowvision.views.marks import GREY, TINT, Batch, Marks
from flowvision.views.overlay import BLANK
from flowvision.views.sheet import Extent, Layer

POINTS_PER_PIXEL = 0.6
TABLE_ROWS, TABLE_COLUMNS = 15, 8
_drawing = threading.Lock()  # matplotlib's fonts are shared by all figures.


def chart_picture(value: Any) -> bytes:
    """A PNG, whose size does not grow with the data as an SVG's would."""
    with _drawing:
        figure = Figure((5.6, 4.2), dpi=140, layout="constrained")
        chart_of(value, figure.subplots())
        figure.savefig(file := io.BytesIO(), format="png")
    return file.getvalue()


def _plot_batch(axes: Any, batch: Batch, colour: str | None) -> None:
    colours: Any = colour or np.array(batch.palette)[batch.colours]
    size, (x, y) = batch.size * POINTS_PER_PIXEL, (batch.places.real, batch.places.imag)
    if batch.texts is not None:
        halo = [patheffects.withStroke(linewidth=2, foreground="black")]
        style = {"ha": "center", "va": "center", "size": size, "path_effects": halo, "parse_math": False}
        lift = 0, batch.lift * POINTS_PER_PIXEL
        for place, text, own in zip(
            zip(x, y, strict=True), batch.texts, np.broadcast_to(colours, len(x)), strict=True
        ):
            axes.annotate(text, place, lift, textcoords="offset points", color=own, **style)
    elif batch.kind == "dots":
        axes.scatter(x, y, (2 * size) ** 2, color=colours, linewidths=0)
    elif batch.kind == "rings":
        axes.scatter(x, y, (2 * size) ** 2, facecolors="none", edgecolors=colours)
    else:
        shapes = [np.column_stack([shape.real, shape.imag]) for shape in batch.shapes()]
        if batch.kind in ("areas", "tints"):
            axes.add_collection(PolyCollection(shapes, facecolors=colours, alpha=TINT, antialiaseds=False))
        else:
            axes.add_collection(LineCollection(shapes, colors=colours, linewidths=size))


def _plot_marks(axes: Any, marks: Marks, colour: str | None = None) -> None:
    for batch in marks.batches:
        _plot_batch(axes, batch, colour)


def _plot_table(axes: Any, columns: dict[str, Array], total: int) -> None:
    """For a result with neither a place nor a chart."""
    shown = dict(list(columns.items())[:TABLE_COLUMNS])
    rows = zip(*(column[:TABLE_ROWS].tolist() for column in shown.values()), strict=True)
    cells = [[f"{cell:.5g}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
    axes.set_axis_off()
    if cells:
        for cell in axes.table(cells, colLabels=list(shown), loc="center").get_celld().values():
            cell.get_text().set_parse_math(False)
    axes.text(0.5, 0, f"{total:,} row{'s' * (total != 1)}", ha="center", transform=axes.transAxes)


def plot_layer(axes: Any, layer: Layer, ground: Layer | None) -> None:
    """A chart, or marks and pictures over their ground, or else the first rows."""
    axes.set_title(layer.title, parse_math=False)
    if layer.marks.axes:
        _plot_marks(axes, layer.marks)
        axes.set(xlabel=layer.marks.axes[0], ylabel=layer.marks.axes[1], ymargin=0.1)
        axes.autoscale_view()
        axes.set_ylim(bottom=0)
        return
    if not (layer.marks.batches or layer.pictures or (ground and not layer.total)):
        _plot_table(axes, layer.columns, layer.total or 0)
        return
    for each in filter(None, (ground, layer)):
        for content, (left, top, right, bottom) in each.pictures[: None if each is ground else 1]:
            picture = Image.open(io.BytesIO(content))
            pixels = np.asarray(picture if picture.mode == "L" else picture.convert("RGBA"))
            axes.imshow(pixels, "gray", vmin=0, vmax=255, extent=(left, right, bottom, top))
        _plot_marks(axes, each.marks, GREY if each is ground else None)
    axes.set(xlabel="x", ylabel="y", aspect="equal", facecolor=BLANK)
    extent: Extent | None = (ground or layer).extent
    if extent:
        axes.set(xlim=extent[::2], ylim=extent[::-2])
    else:
        axes.autoscale_view()
        axes.yaxis.set_inverted(True)
