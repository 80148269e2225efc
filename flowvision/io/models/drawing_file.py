"""DXF and SVG files, whose libraries are imported only when one is rendered."""

from __future__ import annotations

import copy
import functools
from collections.abc import Sequence
from importlib.metadata import version

import xxhash

from flowvision.engine.errors import InputError
from flowvision.engine.fingerprint import digest
from flowvision.engine.rasters import Template
from flowvision.engine.store import Store
from flowvision.io.files import File, reading

DRAWING_SUFFIXES = (".dxf", ".svg")
MOST_BYTES = 2**25


@functools.cache
def _library_versions() -> list[str]:
    return [version(name) for name in ("cssselect2", "ezdxf", "shapely", "svgelements", "tinycss2")]


class DrawingFile:
    def __init__(self, url: str, name: str) -> None:
        self.url, self.name, self.location = url, name, name
        self.is_dxf = url.lower().endswith(".dxf")

    def fresh(self) -> DrawingFile:
        return copy.copy(self)

    @functools.cached_property
    def _content(self) -> bytes:
        """Read once, so that the hash is of what is rendered."""
        with reading(), File(self.url).open() as file:
            content: bytes = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise InputError(f"a drawing may have {MOST_BYTES >> 20} MB; save the part in a file of its own")
        return content

    def content_digest(self, memory: Store | None) -> str:
        return digest(xxhash.xxh3_128_hexdigest(self._content), self.is_dxf, _library_versions())

    def template(
        self, box: tuple[float, float, float, float] | None = None, layers: Sequence[str] | None = None
    ) -> Template:
        from flowvision.io.models.rendering import render, within

        with reading():
            if self.is_dxf:
                from flowvision.io.models.dxf import read_dxf

                drawing = read_dxf(self._content, layers)
            else:
                from flowvision.io.models.svg import read_svg

                drawing = read_svg(self._content)
            return render(within(drawing, box) if box else drawing)
