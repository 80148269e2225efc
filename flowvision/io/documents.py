"""The files of inputs that are no rasters. A new kind of input is a `Document` and a line in `FORMATS`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from flowvision.engine.documents import Document, DocumentSource
from flowvision.engine.errors import InputError
from flowvision.io.files import File
from flowvision.io.points import parse_points
from flowvision.vision.points.sets import Points


class Format(NamedTuple):
    """`suffixes` pick the files of a folder. `parse` turns a file into what `Document.of` takes."""

    suffixes: tuple[str, ...]
    parse: Callable[[bytes], Any]


FORMATS: dict[type[Document], Format] = {Points: Format((".csv", ".tsv"), parse_points)}


def format_of(kind: type[Document]) -> Format:
    for base in kind.__mro__:
        if base in FORMATS:
            return FORMATS[base]
    raise InputError(f"{kind.__name__} has no file format; give the value itself")


class DocumentFile(DocumentSource):
    def __init__(self, kind: type[Document], url: str, name: str) -> None:
        self.kind, self.url, self.name, self._shown = kind, url, name, name

    @property
    def location(self) -> str:
        return self._shown

    def load(self) -> Document:
        try:
            with File(self.url).open() as file:
                content = file.read()
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror or error}") from error
        return self.kind.of(format_of(self.kind).parse(content))
