"""The files of inputs that are no rasters. A new kind of input is a `Document` and a line in `FORMATS`."""

from __future__ import annotations

import copy
import os
import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from flowvision.engine.documents import Document, DocumentSource, HeldDocument
from flowvision.engine.errors import InputError
from flowvision.engine.sources import Source
from flowvision.io import meshes
from flowvision.io.files import File, reading
from flowvision.io.formats import SUFFIXES as PICTURES
from flowvision.io.images import as_entries, find_source, short_names, sources_in

SHIPPED = Path(__file__).with_name("shipped")


class Format(NamedTuple):
    """`suffixes` pick the files of a folder. `parser` turns a file into what `Document.of` takes.

    It is named as `module:function` within `io`, so that a run imports only the stages that it uses.
    """

    suffixes: tuple[str, ...]
    parser: str
    needs_suffix: bool = False
    most_bytes: int = -1  # No more is read, so the parser must refuse a file of this size.
    pictures: tuple[str, ...] = ()  # A file with one of these suffixes gives its pixels instead.


NETWORK_SUFFIXES = (".toml", ".graphml")
# By the name of the built-in type. A subclass has its base's format.
FORMATS = {
    "Points": Format((".csv", ".tsv"), "points:parse_points"),
    "Traced": Format((".svg", ".csv", ".tsv"), "curves:parse_curves"),
    "Mesh": Format(meshes.SUFFIXES, "meshes:parse_mesh", needs_suffix=True, most_bytes=meshes.MOST_BYTES + 1),
    "FeatureTable": Format((".csv", ".tsv", ".parquet"), "feature_tables:parse_table"),
    "Grammar": Format((".grammar", ".txt", ".bnf"), "grammars:parse_grammar"),
    "Network": Format(NETWORK_SUFFIXES, "networks:parse_network", needs_suffix=True),
    "NetworkModel": Format(
        (*NETWORK_SUFFIXES, *PICTURES), "networks:parse_network", needs_suffix=True, pictures=PICTURES
    ),
}


def _built_in_names(kind: type[Document]) -> list[str]:
    return [base.__name__ for base in kind.__mro__ if base.__module__.startswith("flowvision.")]


def _format_of(kind: type[Document]) -> Format:
    for name in _built_in_names(kind):
        if name in FORMATS:
            return FORMATS[name]
    raise InputError(f"{kind.__name__} has no file format; give the value itself")


def _function(name: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{name}")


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
            return self.kind.of(
                _function(form.parser)(file.read(form.most_bytes), *[suffix] * form.needs_suffix)
            )


def find_documents(given: Any, kind: type[Document], repeats: bool = False) -> tuple[Source, ...]:
    """Scenes are named by their path as given; models by their stem, and sorted. Nothing is opened.

    A file that is given twice counts once, unless `repeats` is set.
    """
    if "Examples" in _built_in_names(kind):
        return tuple(_function("training:find_examples")(given, kind))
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
