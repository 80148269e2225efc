"""DXF and SVG files, whose libraries are imported only when one is rendered."""

from __future__ import annotations

import copy
import functools
import pkgutil
from collections.abc import Sequence
from importlib.metadata import version

import xxhash

from flowvision.engine.errors import InputError
from flowvision.engine.fingerprint import digest
from flowvision.engine.rasters import Template
from flowvision.engine.store import Store
from flowvision.io.files import File, reading

# Each reader takes a file's bytes and gives a `Drawing`.
READERS = {".dxf": "dxf:read_dxf", ".svg": "svg:read_svg"}
DRAWING_SUFFIXES = tuple(READERS)
MOST_BYTES = 2**25


@functools.cache
def _library_versions() -> list[str]:
    return [version(name) for name in ("cssselect2", "ezdxf", "shapely", "svgelements", "tinycss2")]


class DrawingFile:
    def __init__(self, url: str, name: str) -> None:
        self.url, self.name, self.location = url, name, name
        self.suffix = "." + url.rpartition(".")[2].lower()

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
        return digest(xxhash.xxh3_128_hexdigest(self._content), self.suffix, _library_versions())

    def template(
        self, box: tuple[float, float, float, float] | None = None, layers: Sequence[str] | None = None
    ) -> Template:
        from flowvision.io.models.rendering import render, within

        read = pkgutil.resolve_name(f"{__package__}.{READERS[self.suffix]}")
        with reading():
            drawing = read(self._content) if layers is None else read(self._content, layers)
            return render(within(drawing, box) if box else drawing)
