"""Turning what users give (files, folders, globs, URLs and arrays) into sources."""

from __future__ import annotations

import copy
import os
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any

from flowvision.engine.boxes import Box
from flowvision.engine.errors import InputError
from flowvision.engine.lazy import Input, Lazy
from flowvision.engine.places import locate
from flowvision.engine.rasters import Image, Patch
from flowvision.engine.sources import ArraySource, Source, is_array
from flowvision.engine.store import Store
from flowvision.io.files import File, reading
from flowvision.io.formats import OUTPUT_ATTRIBUTE, OUTPUT_MARKER, SUFFIXES, ZARR_MARKERS, open_reader
from flowvision.io.formats.base import Reader

_opening = threading.Lock()


class ImageFile(Source):
    """Opened on first use, in whichever process uses it."""

    def __init__(self, url: str, name: str) -> None:
        self.url, self.name, self._shown = url, name, name
        self._file: File | None = None
        self._reader: Reader | None = None
        self._stamp: object = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_file": None, "_reader": None}

    @property
    def location(self) -> str:
        return self._shown

    @contextmanager
    def _reading(self, check: bool = True) -> Iterator[File]:
        with reading():
            if (file := self._file) is None:
                file = File(self.url)
                self._stamp = self._stamp or file.is_folder or file.stamp()
                self._file = file
            yield file
            # Otherwise new pixels could be cached under the hash of the old.
            # A Zarr store has too many files to look at for each tile.
            if check and not file.is_folder and file.stamp() != self._stamp:
                raise InputError("the file changed while it was being read")

    def _opened(self, file: File) -> Reader:
        if (reader := self._reader) is None:
            reader = open_reader(file)
            with _opening:
                reader = self._reader = self._reader or reader
        return reader

    def frame(self) -> Box:
        with self._reading(check=False) as file:
            return self._opened(file).frame

    def read(self, box: Box) -> Patch:
        with self._reading() as file:
            return self._opened(file).read(box)

    def content_digest(self, memory: Store | None) -> str:
        with self._reading() as file:
            return file.content_digest(memory)

    def fresh(self) -> Source:
        return copy.copy(self)


def read(images: Any) -> Lazy:
    """A lazy image, or a collection of them: files, folders, globs, URLs or arrays.

    Colour becomes grey. Transparent, NaN and no-data pixels are invalid.
    """
    return Lazy(Input(Image, find_images(images)))


def as_entries(given: Any) -> list[tuple[str, Any]]:
    """One thing or several, each with the name that it gets if it is an array."""
    if isinstance(given, str | os.PathLike | Source) or is_array(given) or not isinstance(given, Iterable):
        return [("array", given)]
    return [(f"array{number}", each) for number, each in enumerate(given)]


def find_images(given: Any, repeats: bool = False) -> tuple[Source, ...]:
    """Images are named by their path as given. Nothing is opened.

    A file that is given twice counts once, unless `repeats` is set.
    """
    found: dict[object, Source] = {}
    if isinstance(given, Mapping):
        for name, each in given.items():
            found[name] = find_source(each)
            found[name].name = str(name)
    else:
        for array_name, each in as_entries(given):
            for source in sources_in(each, array_name):
                found.setdefault(len(found) if repeats else getattr(source, "url", len(found)), source)
    if not found:
        raise InputError("no images were given")
    return tuple(found.values())


def find_source(given: Any) -> Source:
    if len(sources := sources_in(given, "array")) != 1:
        raise InputError(f"{given} holds {len(sources)} images where one is needed")
    return sources[0]


def short_names(sources: Sequence[Source]) -> list[str]:
    """Stems, lengthened by their folders, and then by their suffixes, only where they would collide."""
    urls = [getattr(getattr(source, "source", source), "url", source.name) for source in sources]
    # A name from a dict can be any text, and must not lead out of the folder that it is used in.
    paths = [PurePath(*[part for part in PurePath(url).parts if part != ".."] or ["image"]) for url in urls]
    stems = [path.with_suffix("") for path in paths]
    twins = Counter(stems)
    parts = [(path if twins[stem] > 1 else stem).parts for path, stem in zip(paths, stems, strict=True)]
    depths = [1] * len(parts)
    while True:
        names = ["/".join(each[-depth:]).lstrip("/") for each, depth in zip(parts, depths, strict=True)]
        counts = Counter(names)
        longer = [
            depth + (counts[name] > 1 and depth < len(each))
            for name, each, depth in zip(names, parts, depths, strict=True)
        ]
        if longer == depths:
            return names
        depths = longer


def sources_in(given: Any, array_name: str, suffixes: tuple[str, ...] = SUFFIXES) -> list[Source]:
    """Of a folder or a glob, the files with these `suffixes`."""
    if isinstance(given, Source):
        return [copy.copy(given)]
    if is_array(given):
        return [ArraySource(given, array_name)]
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"an image is a path, a URL or an array, not {given!r:.60}")
    text = os.fspath(given)
    try:
        paths = _expand(text, suffixes)
    except Exception as error:  # Each remote store has errors of its own.
        raise InputError(f"{text}: {error}") from None
    # Workers may have another working folder; and bytes that are not text cannot go into a table.
    return [
        ImageFile(
            path if "://" in path else os.path.abspath(path),
            os.fsencode(path).decode(errors="backslashreplace"),
        )
        for path in paths
    ]


def _expand(text: str, suffixes: tuple[str, ...]) -> list[str]:
    is_url = "://" in text
    if not is_url and os.path.isfile(text := os.path.expanduser(text)):
        return [text]
    filesystem, path = locate(text)

    def as_given(found: str) -> str:
        return (
            str(filesystem.unstrip_protocol(found))
            if is_url
            else found
            if os.path.isabs(text)
            else os.path.relpath(found)
        )

    def images_in(entry: str, is_folder: bool, depth: int) -> list[str]:
        if depth and entry.rpartition("/")[2].startswith("."):
            return []
        if not is_folder:
            return [entry] if entry.lower().endswith(suffixes) else []
        for marker in ZARR_MARKERS:
            if filesystem.isfile(f"{entry}/{marker}"):
                # An earlier run's results count as images only if their own folder is given.
                is_result = OUTPUT_ATTRIBUTE.encode() in filesystem.cat_file(f"{entry}/{marker}")
                return [] if is_result and depth > entry.endswith(".ome.zarr") else [entry]
        entries = sorted(filesystem.ls(entry, detail=True), key=lambda each: each["name"])
        if depth and any(each["name"].endswith(f"/{OUTPUT_MARKER}") for each in entries):
            return []
        inner = [(each["name"].rstrip("/"), each["type"] == "directory") for each in entries]
        return [image for name, kind in inner if name != entry for image in images_in(name, kind, depth + 1)]

    if filesystem.isfile(path):
        return [text]
    if filesystem.isdir(path):
        found, problem = images_in(path.rstrip("/"), True, 0), "this folder holds no images"
    elif any(sign in text for sign in "*?["):
        matches = sorted(filesystem.glob(path))
        found = [image for match in matches for image in images_in(match, filesystem.isdir(match), 1)]
        problem = "no image matches this pattern"
    else:
        found, problem = [], "no such file or folder"
    if not found:
        raise InputError(problem)
    return [as_given(each) for each in found]
