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
from flowvision.engine.errors import FlowvisionError, InputError
from flowvision.engine.lazy import Input, Lazy
from flowvision.engine.places import locate
from flowvision.engine.rasters import Image, Patch, Raster, Template
from flowvision.engine.sources import ArraySource, Source, is_array
from flowvision.engine.store import Store
from flowvision.io.files import File
from flowvision.io.formats import OUTPUT_ATTRIBUTE, SUFFIXES, ZARR_MARKERS, open_reader
from flowvision.io.formats.base import Reader

_opening = threading.Lock()


class ImageFile(Source):
    """Opened on first use, in whichever process uses it."""

    def __init__(self, url: str, name: str) -> None:
        self.url, self.name, self._shown = url, name, name
        self._opened: tuple[File, Reader] | None = None
        self._stamp: object = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_opened": None}

    @property
    def location(self) -> str:
        return self._shown

    @contextmanager
    def _reading(self, check: bool = True) -> Iterator[tuple[File, Reader]]:
        try:
            if (opened := self._opened) is None:
                file = File(self.url)
                self._stamp = self._stamp or file.is_folder or file.stamp()
                opened = file, open_reader(file)
                with _opening:
                    opened = self._opened = self._opened or opened
            yield opened
            # Otherwise new pixels could be cached under the hash of the old.
            # A Zarr store has too many files to look at for each tile.
            if check and not opened[0].is_folder and opened[0].stamp() != self._stamp:
                raise InputError("the file changed while it was being read")
        except (FlowvisionError, MemoryError):
            raise
        except Exception as error:
            raise InputError(f"cannot be read: {getattr(error, 'strerror', None) or error}") from error

    def frame(self) -> Box:
        with self._reading(check=False) as (_, reader):
            return reader.frame

    def read(self, box: Box) -> Patch:
        with self._reading() as (_, reader):
            return reader.read(box)

    def content_digest(self, memory: Store | None) -> str:
        with self._reading() as (file, _):
            return file.content_digest(memory)

    def fresh(self) -> Source:
        return copy.copy(self)


def read(images: Any) -> Lazy:
    """A lazy image, or a collection of them: files, folders, globs, URLs or arrays.

    Colour becomes grey. Transparent, NaN and no-data pixels are invalid.
    """
    return Lazy(Input(Image, find_sources(images, Image)))


def read_models(models: Any) -> Lazy:
    """A lazy set of templates, given as for `read`, or as a dict from name to file or array."""
    return Lazy(Input(Template, find_sources(models, Template)))


def find_sources(given: Any, kind: type[Raster], repeats: bool = False) -> tuple[Source, ...]:
    """Images are named by their path as given, and models by their stem. Nothing is opened.

    A file that is given twice counts once, unless `repeats` is set.
    """
    if isinstance(given, Mapping):
        named = [(str(name), find_source(each)) for name, each in given.items()]
    else:
        is_one = (
            isinstance(given, str | os.PathLike | Source)
            or is_array(given)
            or not isinstance(given, Iterable)
        )
        found: dict[object, Source] = {}
        for number, each in enumerate([given] if is_one else given):
            for source in _sources(each, "array" if is_one else f"array{number}"):
                found.setdefault(len(found) if repeats else getattr(source, "url", len(found)), source)
        if not (named := [(source.name, source) for source in found.values()]):
            raise InputError(f"no {'models' if kind is Template else 'images'} were given")
        if kind is Template:
            named = list(zip(short_names(list(found.values())), found.values(), strict=True))
    for name, source in named:
        source.name = name
    return tuple(
        source for _, source in (sorted(named, key=lambda pair: pair[0]) if kind is Template else named)
    )


def find_source(given: Any) -> Source:
    if len(sources := _sources(given, "array")) != 1:
        raise InputError(f"{given} holds {len(sources)} images where one is needed")
    return sources[0]


def short_names(sources: Sequence[Source]) -> list[str]:
    """Stems, lengthened by their folders, and then by their suffixes, only where they would collide."""
    paths = [PurePath(getattr(getattr(source, "source", source), "url", source.name)) for source in sources]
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


def _sources(given: Any, array_name: str) -> list[Source]:
    if isinstance(given, Source):
        return [copy.copy(given)]
    if is_array(given):
        return [ArraySource(given, array_name)]
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"an image is a path, a URL or an array, not {given!r:.60}")
    text = os.fspath(given)
    try:
        paths = _expand(text)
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


def _expand(text: str) -> list[str]:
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
            return [entry] if entry.lower().endswith(SUFFIXES) else []
        for marker in ZARR_MARKERS:
            if filesystem.isfile(f"{entry}/{marker}"):
                # An earlier run's results count as images only if their own folder is given.
                is_result = OUTPUT_ATTRIBUTE.encode() in filesystem.cat_file(f"{entry}/{marker}")
                return [] if is_result and depth > entry.endswith(".ome.zarr") else [entry]
        entries = sorted(filesystem.ls(entry, detail=True), key=lambda each: each["name"])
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
