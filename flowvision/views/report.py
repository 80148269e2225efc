"""A run as one HTML page that opens from disk, offline."""

from __future__ import annotations

import math
import platform
import shlex
import sys
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from flowvision.engine.fingerprint import RESULT_LIBRARIES
from flowvision.views.drawing import node_ids, svg_element
from flowvision.views.packing import as_script, packed_sheet
from flowvision.views.sample import MERITS
from flowvision.views.sheet import Sheet
from flowvision.views.words import in_seconds, without_secrets

PAGE = Path(__file__).with_name("page")
STYLES = ("leaflet/leaflet.css", "report.css")
SCRIPTS = (
    "leaflet/leaflet.js",
    *(f"{name}.js" for name in ("dom", "sheets", "painting", "map", "lists", "report")),
)
MOST_LISTED = 10_000  # Of the ordinary images, and again of those that failed or were unexpected.
LONGEST_CAUSE, LONGEST_COMMAND = 400, 4000


def command() -> str:
    """The command line; of a program that calls flowvision only the name, since its arguments are its own."""
    program = Path(sys.argv[0] if sys.argv else "")
    if program.stem == "flowvision" or program.parts[-2:] == ("flowvision", "__main__.py"):
        return shlex.join(["flowvision", *map(without_secrets, sys.argv[1:])])
    return f"python {program.name}".strip()


def versions() -> dict[str, str]:
    names = sorted({*RESULT_LIBRARIES, "dask", "xarray", "zarr"})
    own = {"flowvision": version("flowvision"), "Python": platform.python_version()}
    return own | {name: version(name) for name in names}


class Gallery:
    """The images that the page lists. Each has a sheet in the page, a sheet in a file, or none."""

    def __init__(self) -> None:
        self.entries: list[dict[str, Any]] = []
        self.sheets: list[str] = []
        self._notable = 0

    def embed(self, sheet: Sheet, limit: float = math.inf) -> int | None:
        """Its number; None if it would take all the sheets past `limit` bytes."""
        script = as_script(packed_sheet(sheet))
        if sum(map(len, self.sheets)) + len(script) > limit:
            return None
        self.sheets.append(script)
        return len(self.sheets) - 1

    def add(
        self, name: str, status: str, remark: str, counts: Iterable[int], sheet: int | str | None
    ) -> dict[str, Any]:
        name, remark = without_secrets(name), without_secrets(remark)[:LONGEST_CAUSE]
        entry = {"name": name, "status": status, "remark": remark, "counts": list(counts), "sheet": sheet}
        listed = len(self.entries) - self._notable if status == "ok" else self._notable
        if sheet is not None or listed < MOST_LISTED:
            self._notable += status != "ok"
            self.entries.append(entry)
        return entry


def _node(node: dict[str, Any]) -> dict[str, Any]:
    plain = {name: node[name] for name in ("name", "op", "computed", "cached", "size")}
    return plain | {"seconds": round(node["seconds"], 4)}


def render_report(record: dict[str, Any], gallery: Gallery, **facts: Any) -> str:
    """`record` is the content of run.json, and `facts` are whatever else the page's scripts read."""
    import jinja2

    ids = {own: name for name, own in node_ids(record).items()}
    data = {
        **{name: record[name] for name in ("description", "images", "rows", "versions")},
        **facts,
        "command": record["command"][:LONGEST_COMMAND] + " …" * (len(record["command"]) > LONGEST_COMMAND),
        "time": in_seconds(record["seconds"]),
        "failed": len(record["failed"]),
        "unexpected": len(record["unexpected"]),
        "nodes": list(map(_node, record["nodes"])),
        "ids": ids | {f"out{n}": wire["from"] for n, wire in enumerate(record["outputs"].values())},
        "merits": MERITS,
        "entries": gallery.entries,
    }
    # Every name reaches the page in its data or in the drawing, so the template has nothing to escape.
    page = jinja2.Template(_read("report.html.jinja")).render(
        licence=_read("leaflet/LICENSE"),
        styles=map(_read, STYLES),
        scripts=map(_read, SCRIPTS),
        drawing=svg_element(record),
        data=as_script(data),
        sheets=gallery.sheets,
    )
    return str(page)


def _read(name: str) -> str:
    return (PAGE / name).read_text("utf-8")
