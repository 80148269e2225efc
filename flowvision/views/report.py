"""A run as one HTML page that opens from disk, offline."""

from __future__ import annotations

import base64
import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flowvision.engine.blueprint import Blueprint
from flowvision.engine.tables import Table
from flowvision.io.tables import Columns
from flowvision.views.drawing import draw_graph
from flowvision.views.geometry import draw_value
from flowvision.views.overlay import Overlay, Thumbnail

SHOWN_IMAGES = 24
SHOWN_ROWS = 12
SHOWN_FAILURES = 200


@dataclass
class Preview:
    """One image's part of the report."""

    name: str
    overlay: Overlay
    counts: dict[str, int] = field(default_factory=dict)
    first_rows: dict[str, list[list[str]]] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, image: Thumbnail, rasters: list[Thumbnail]) -> Preview:
        overlay = Overlay(image)
        for raster in rasters:
            overlay.add_raster(raster)
        return cls(name, overlay)

    def add(self, output: str, block: Any, columns: Columns) -> None:
        if isinstance(block, Table):
            self.overlay.add_table(block)
        else:
            draw_value(block, self.overlay)
        shown = {name: column for name, column in columns.items() if name != "image"}
        rows = self.first_rows.setdefault(output, [list(shown)])
        cells = zip(
            *(column[: SHOWN_ROWS + 1 - len(rows)].tolist() for column in shown.values()), strict=True
        )
        rows += [[f"{cell:.6g}" if isinstance(cell, float) else str(cell) for cell in row] for row in cells]

    def picture_url(self) -> str:
        encoded = io.BytesIO()
        self.overlay.picture.save(encoded, "JPEG", quality=85, subsampling=0)
        return _data_url("image/jpeg", encoded.getvalue())


def _data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def render_report(blueprint: Blueprint, record: dict[str, Any], previews: list[Preview]) -> str:
    """`record` is the content of run.json."""
    import jinja2

    notes = {
        node["name"]: f"{node['computed']} computed, {node['cached']} cached" for node in record["nodes"]
    }
    page = jinja2.Template(Path(__file__).with_name("report.html.jinja").read_text("utf-8"), autoescape=True)
    drawing = _data_url("image/svg+xml", draw_graph(blueprint, "svg", notes))
    return str(
        page.render(
            run=record, drawing=drawing, previews=previews, failures=record["failed"][:SHOWN_FAILURES]
        )
    )
