"""Turning what users give (files, folders, globs, URLs and arrays) into sources."""

from __future__ import annotations

import copy
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePath
from typing import Any

from flowvision.engine.errors import InputError
from flowvision.engine.lazy import Input, Lazy
from flowvision.engine.placement import Placement
from flowvision.engine.places import absolute, is_url, locate
from flowvision.engine.rasters import Image
from flowvision.engine.sources import CHANNEL_NAMES, ArraySource, Source, is_array
from flowvision.io.formats import OUTPUT_ATTRIBUTE, OUTPUT_MARKER, SUFFIXES, ZARR_MARKERS
from flowvision.io.formats.arrays import array_pages, channel_names
from flowvision.io.formats.calibration import given_size
from flowvision.io.image_file import ImageFile
from flowvision.io.planes import FRAGMENT, Choice, Plane

USUAL = Choice()
REMOTE_HEADERS_AT_ONCE = 32
# What archivers, file servers and Windows leave among the pictures.
STRAY_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information")


def read(
    images: Any, *, pages: Any = None, channels: Any = None, pyramid: Any = None, pixel_size: Any = None
) -> Lazy:
    """A lazy image, or a collection of them: files, folders, globs, URLs or arrays.

    Colour becomes grey. Transparent, NaN and no-data pixels are invalid. Each page of a file, and each
    channel that is no colour, is an image of its own; of a pyramid, the full size is read.

    `pages` and `channels` (from 1) and `pyramid` (levels from 0) choose otherwise. Each takes a number, a
    list, text like "1-3,7", or "all"; channels also their names. `pixel_size`, like "0.25um", replaces
    what the files say.
    """
    size = None if pixel_size is None else given_size(pixel_size)
    return Lazy(Input(Image, find_images(images, False, Choice.of(pages, channels, pyramid), size)))


def as_entries(given: Any) -> list[tuple[str, Any]]:
    """One thing or several, each with the name that it gets if it is an array."""
    if isinstance(given, str | os.PathLike | Source) or is_array(given) or not isinstance(given, Iterable):
        return [("array", given)]
    return [(f"array{number}", each) for number, each in enumerate(given)]


def find_images(
    given: Any, repeats: bool = False, choice: Choice = USUAL, pixel_size: Placement | None = None
) -> tuple[Source, ...]:
    """Images are named by their path as given, and by their page and channel. Only headers are read.

    An image that is given twice counts once, unless `repeats` is set.
    """
    is_named = isinstance(given, Mapping)
    entries = [(str(name), each) for name, each in given.items()] if is_named else as_entries(given)
    listed: list[Source] = []
    for name, each in entries:
        sources = _array_planes(each, name, choice, pixel_size) if is_array(each) else _listed(each, name)
        if is_named and not is_array(each):
            if len(sources) != 1:
                raise InputError(f"{each} holds {len(sources)} images where one is needed")
            sources[0].name = name
        listed += sources

    def planes(source: Any) -> Sequence[Source]:
        return source.planes(choice, pixel_size) if _is_unread(source) else [source]

    if sum(_is_unread(source) and is_url(identity(source)) for source in listed) > 1:
        with ThreadPoolExecutor(REMOTE_HEADERS_AT_ONCE) as pool:
            images = [image for each in pool.map(planes, listed) for image in each]
    else:
        images = [image for source in listed for image in planes(source)]
    if not images:
        raise InputError("no images were given")
    keys = (None if repeats or is_named else identity(image) for image in images)
    found: dict[object, Source] = {}
    for key, image in zip(keys, images, strict=True):
        found.setdefault(key or len(found), image)
    return tuple(found.values())


def _is_unread(source: Source) -> bool:
    return isinstance(source, ImageFile) and source.choice is not None


def identity(source: Any) -> str:
    """The same for one image of a file, however it was named. Empty for what is no file."""
    return str(getattr(source, "url", "") + getattr(source, "plane", Plane()).fragment)


def _array_planes(array: Any, name: str, choice: Choice, pixel_size: Placement | None) -> list[Source]:
    if len(array.shape) == 2 and choice == USUAL and not pixel_size:
        return [ArraySource(array, name)]
    coordinates = getattr(array, "coords", {})
    labels = next((coordinates[each].values for each in CHANNEL_NAMES if each in coordinates), ())
    placement = Placement.of_coordinates(coordinates, getattr(array, "attrs", {}))
    pages = array_pages([array], getattr(array, "dims", ()), channel_names(labels), placement=placement)
    sources: list[Any] = []
    for plane in choice.planes(pages):
        sources.append(source := plane.open(pages))
        vars(source).update(name=name + plane.fragment, placement=plane.placement(pages, pixel_size))
    return sources


def find_source(given: Any) -> Source:
    if len(sources := sources_in(given, "array")) != 1:
        raise InputError(f"{given} holds {len(sources)} images where one is needed")
    return sources[0]


def short_names(sources: Sequence[Source]) -> list[str]:
    """Stems, lengthened by their folders, and then by their suffixes, only where they would collide."""
    plain = [getattr(source, "source", source) for source in sources]
    urls = [
        _with_plane_in_stem(identity(each) or source.name)
        for each, source in zip(plain, sources, strict=True)
    ]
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


def _with_plane_in_stem(name: str) -> str:
    """`scan.tif#page=2` as `scan-page2.tif`."""
    if not (parts := FRAGMENT.fullmatch(name)):
        return name
    stem, suffix = os.path.splitext(parts[1])
    plane = re.sub(r"[^\w-]", "_", parts[2].replace("=", "").replace("&", "-"))
    return f"{stem}-{plane}{suffix}"


def sources_in(given: Any, array_name: str, suffixes: tuple[str, ...] = SUFFIXES) -> list[Source]:
    """Of a folder or a glob, the files with these `suffixes`. Only a path that names planes is opened."""
    sources: list[Any] = _listed(given, array_name, suffixes)
    return [
        image
        for source in sources
        for image in (source.planes(USUAL) if _is_unread(source) and source.choice != USUAL else [source])
    ]


def _listed(given: Any, array_name: str, suffixes: tuple[str, ...] = SUFFIXES) -> list[Source]:
    if isinstance(given, Source):
        return [copy.copy(given)]
    if is_array(given):
        return [ArraySource(given, array_name)]
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"an image is a path, a URL or an array, not {given!r:.60}")
    text = os.fspath(given)
    try:
        place, choice = (text, USUAL) if "#" not in text or os.path.exists(text) else Choice.split_off(text)
        paths, is_folder = _expand(place, suffixes)
    except Exception as error:  # Each remote store has errors of its own.
        raise InputError(f"{text}: {error}") from None
    # Bytes that are not text cannot go into a table.
    names = (os.fsencode(path).decode(errors="backslashreplace") for path in paths)
    return [
        ImageFile(absolute(path), name, choice, is_folder) for path, name in zip(paths, names, strict=True)
    ]


def _expand(text: str, suffixes: tuple[str, ...]) -> tuple[list[str], bool]:
    """The files, and whether they were picked from a folder, so that some may be strays."""
    if not is_url(text) and os.path.isfile(text := os.path.expanduser(text)):
        return [text], False
    filesystem, path = locate(text)

    def as_given(found: str) -> str:
        return (
            str(filesystem.unstrip_protocol(found))
            if is_url(text)
            else found
            if os.path.isabs(text)
            else os.path.relpath(found)
        )

    def images_in(entry: str, is_folder: bool, depth: int) -> list[str]:
        if depth and ((own := entry.rpartition("/")[2]).startswith(".") or own in STRAY_FOLDERS):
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
        return [text], False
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
    return [as_given(each) for each in found], not text.lower().endswith(suffixes)
