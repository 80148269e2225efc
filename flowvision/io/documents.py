"""The files of inputs that are no rasters. A new kind of input is a `Document` and a line in `FORMATS`."""

from __future__ import annotations

import copy
import importlib
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from flowvision.engine.documents import Document, DocumentSource, HeldDocument
from flowvision.engine.errors import InputError
from flowvision.engine.sources import Source
from flowvision.io import feature_tables, meshes
from flowvision.io.curves import parse_curves
from flowvision.io.files import File, reading
from flowvision.io.images import as_entries, find_source, short_names, sources_in
from flowvision.io.points import parse_points
from flowvision.io.training import find_examples
from flowvision.vision.curves.traced import Traced
from flowvision.vision.points.sets import Points
from flowvision.vision.solids.mesh import Mesh
from flowvision.vision.statistics.samples import Examples, FeatureTable

SHIPPED = Path(__file__).with_name("shipped")


class Format(NamedTuple):
    """`suffixes` pick the files of a folder. `parse` turns a file into what `Document.of` takes."""

    suffixes: tuple[str, ...]
    parse: Callable[..., Any]
    needs_suffix: bool = False
    most_bytes: int = -1  # No more is read, so `parse` must refuse a file of this size.
    pictures: tuple[str, ...] = ()  # A file with one of these suffixes gives its pixels instead.


FORMATS: dict[type[Document], Format] = {
    Points: Format((".csv", ".tsv"), parse_points),
    Traced: Format((".svg", ".csv", ".tsv"), parse_curves),
    Mesh: Format(meshes.SUFFIXES, meshes.parse_mesh, needs_suffix=True, most_bytes=meshes.MOST_BYTES + 1),
    FeatureTable: Format(feature_tables.SUFFIXES, feature_tables.parse_table),
}
# These modules have `FORMATS` of their own for a stage, which other runs then need not import.
LATE = {
    "flowvision.vision.networks": "flowvision.io.networks",
    "flowvision.vision.syntax": "flowvision.io.grammars",
}


def _format_of(kind: type[Document]) -> Format:
    for base in kind.__mro__:
        late = LATE.get(base.__module__.rpartition(".")[0])
        if base in (formats := importlib.import_module(late).FORMATS if late else FORMATS):
            return formats[base]
    raise InputError(f"{kind.__name__} has no file format; give the value itself")


class DocumentFile(DocumentSource):
    def __init__(self, kind: type[Document], url: str, name: str) -> None:
        self.kind, self.url, self.name, self._shown = kind, url, name, name

    @property
    def location(self) -> str:
        return self._shown

    def load(self) -> Document:
        form, suffix = _format_of(self.kind), os.path.splitext(self.url)[1].lower()
        if suffix in form.pictures:
            picture = find_source(self.url)
            return self.kind.of(picture.read(picture.frame()))
        with reading(), File(self.url).open() as file:
            return self.kind.of(form.parse(file.read(form.most_bytes), *[suffix] * form.needs_suffix))


def find_documents(given: Any, kind: type[Document], repeats: bool = False) -> tuple[Source, ...]:
    """Scenes are named by their path as given; models by their stem, and sorted. Nothing is opened.

    A file that is given twice counts once, unless `repeats` is set.
    """
    if issubclass(kind, Examples):
        return find_examples(given, kind)
    found: dict[object, Source] = {}
    if isinstance(given, Mapping) and not kind.is_one(given):
        for name, each in given.items():
            if len(sources := _sources(each, str(name), kind)) != 1:
                raise InputError(f"{each} holds {len(sources)} files where one is needed")
            found[name], sources[0].name = sources[0], str(name)
    else:
        for array_name, each in [("array", given)] if kind.is_one(given) else as_entries(given):
            for source in _sources(each, array_name, kind):
                found.setdefault(len(found) if repeats else getattr(source, "url", len(found)), source)
        files = [source for source in found.values() if kind.is_model and isinstance(source, DocumentFile)]
        for source, name in zip(files, short_names(files), strict=True):
            source.name = name
    if not found:
        raise InputError(f"no {'models' if kind.is_model else 'scenes'} were given")
    return tuple(sorted(found.values(), key=lambda source: source.name) if kind.is_model else found.values())


def _sources(given: Any, array_name: str, kind: type[Document]) -> list[Source]:
    if isinstance(given, DocumentSource):
        return [copy.copy(given)]
    if not isinstance(given, str | os.PathLike):
        return [HeldDocument(kind, given, array_name)]
    suffixes = _format_of(kind).suffixes
    try:
        files: list[Any] = sources_in(given, array_name, suffixes)
    except InputError as error:
        shipped = {path.stem: path for path in SHIPPED.glob(f"*{suffixes[0]}") if kind.is_model}
        if isinstance(given, str) and given in shipped:
            return [DocumentFile(kind, str(shipped[given]), given)]
        if shipped:
            error = InputError(f"{error}, nor is it one of the shipped {', '.join(sorted(shipped))}")
        raise InputError(f"{error} (looked for {' and '.join(suffixes)} files)") from None
    return [DocumentFile(kind, file.url, file.name) for file in files]


def read_document(path: str | os.PathLike[str], kind: type[Document]) -> Document:
    source: Any = find_documents({"only": path}, kind)[0]
    try:
        return kind.of(source.load())
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
