"""Sorting a TIFF's directories into pages, channels, pyramid levels and masks."""

from __future__ import annotations

import functools
import itertools
import math
from dataclasses import replace
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from flowvision.engine.errors import InputError
from flowvision.engine.placement import reduction
from flowvision.io.files import File
from flowvision.io.formats.arrays import array_pages
from flowvision.io.formats.base import COLOURS, Page, Reader, check_planes, check_whole
from flowvision.io.formats.photo import WholeReader, decode_frame
from flowvision.io.formats.tiff_reader import Directory, PagesAsRows, TiffReader
from flowvision.io.formats.tiff_tags import Notes, read_notes
from flowvision.io.formats.turning import upright

# A slide's photographs of itself and of its label, which are not what was scanned.
ASSOCIATED = ("Label", "Macro", "Overview", "Thumbnail")
MOST_LAST_CHANNELS = 16  # The last axis of a saved array is its width if it is longer.
Levels = list[list[Directory]]  # One page: at each level, the directories that hold its channels.


def open_pages(file: File, opened: Any) -> list[Page]:
    # The other files of an OME set are inputs of their own.
    with tifffile.TiffFile(opened, _multifile=False) as tiff:
        if not tiff.pages:
            return []
        check_planes(len(tiff.pages))
        if _is_described(tiff):
            pages = [page for number in range(len(tiff.series)) for page in _series_pages(file, tiff, number)]
        else:
            pages = [_page(file, each, read_notes(file, each[0][0].key)) for each in _loose_pages(tiff)]
        return pages + [Page(_open_lost)] * _is_cut_short(tiff)


def _is_cut_short(tiff: Any) -> bool:
    """Whether the last directory points to another past the end, which tifffile passes over."""
    if (place := tiff.pages.next_page_offset) is None:
        return False
    tiff.filehandle.seek(place)
    offset = tiff.filehandle.read(tiff.tiff.offsetsize)
    return bool(int.from_bytes(offset, "little" if tiff.byteorder == "<" else "big") >= tiff.filehandle.size)


def _open_lost(level: int, channel: int | None) -> Reader:
    raise InputError("the file is cut short: this page and any later ones are lost")


def _series_pages(file: File, tiff: Any, number: int) -> list[Page]:
    series = tiff.series[number]
    if series.kind not in ("ome", "shaped") and series.name in ASSOCIATED:
        return []
    key, notes = series.keyframe, read_notes(file, series.keyframe, number)
    if series.kind == "shaped" and series.ndim > key.ndim == 2:
        height, width, channels = series.shape[-3:]
        if 1 < channels <= MOST_LAST_CHANNELS and min(height, width) > 4 * channels:
            rows = PagesAsRows(file, _directories(series), series.shape, series.dtype)
            return array_pages([rows], [*[""] * (series.ndim - 3), "y", "x", "c"], placement=notes.placement)
    return [_page(file, list(each), notes) for each in zip(*map(_stack, series.levels), strict=False)]


def _is_described(tiff: Any) -> bool:
    """Whether the file says how its directories belong together. GDAL copies such notes blindly."""
    following = [tiff.pages.get(number) for number in range(1, min(len(tiff.pages), 3))]
    if any(each.is_mask or (each.is_reduced and tiff.is_shaped) for each in following):
        return False
    series = tiff.series
    is_whole = all(None not in each.pages for each in series if each.kind == "ome")
    return bool(series) and series[0].kind not in ("generic", "uniform") and is_whole


def _loose_pages(tiff: Any) -> list[Levels]:
    """In the file's order. Only what is marked as a reduced copy or a mask is no page of its own."""
    pages: list[Levels] = []
    previews: list[Levels] = []
    masks: list[tuple[Levels, Directory]] = []
    for top in map(tiff.pages.get, range(len(tiff.pages))):
        for directory in map(Directory, [top, *(each.aspage() for each in top.pages or ())]):
            if directory.key.is_mask and pages:
                masks.append((pages[-1], directory))
            elif directory.key.is_reduced and not pages:
                previews.append([[directory]])
            elif directory.key.is_reduced and directory.size < pages[-1][0][0].size:
                pages[-1].append([directory])
            else:
                pages.append([[directory]])
    for levels, mask in masks:
        for (directory,) in levels:
            directory.mask = mask if mask.size == directory.size else directory.mask
    return [sorted(levels, key=lambda each: -each[0].size[0]) for levels in pages or previews]


def _directories(series: Any) -> list[Directory]:
    key = series.keyframe
    check_planes(count := series.size // key.size)
    if (start := series.dataoffset) is None:
        return [Directory(page) for page in series]
    return [Directory(key, start + number * key.nbytes) for number in range(count)]


def _stack(series: Any) -> list[list[Directory]]:
    """The directories of each page. Every axis but the channels' counts pages, the last one fastest."""
    count = len(directories := _directories(series))
    leading = next((n for n in range(series.ndim) if math.prod(series.shape[:n]) == count), 0)
    if (axis := series.axes.find("C", 0, leading)) < 0:
        return [[each] for each in directories]
    order = np.moveaxis(np.arange(count).reshape(series.shape[:leading]), axis, -1)
    return [[directories[number] for number in page] for page in order.reshape(-1, series.shape[axis])]


def _page(file: File, levels: Levels, notes: Notes) -> Page:
    key, (width, height) = levels[0][0].key, levels[0][0].size
    if key.imagedepth > 1:
        raise InputError("the TIFF holds a volume in one directory; save it as a stack of pages")
    is_jpeg = (key.photometric, key.compression) == (PHOTOMETRIC.YCBCR, COMPRESSION.JPEG)
    if not (key.photometric <= PHOTOMETRIC.PALETTE or is_jpeg):
        return _converted_page(file, levels[0][0], notes)
    colours = 3 if key.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) else 1
    kinds = enumerate(key.extrasamples, key.samplesperpixel - len(key.extrasamples))
    alpha = [sample for sample, kind in kinds if kind != EXTRASAMPLE.UNSPECIFIED][:1]
    # OpenCV does not say what its fourth sample is.
    alpha = [3] if (colours, key.samplesperpixel, len(key.extrasamples)) == (3, 4, 0) else alpha
    data = [sample for sample in range(key.samplesperpixel) if sample not in alpha]
    is_colour = (colours == 3 or key.photometric == PHOTOMETRIC.PALETTE) and len(levels[0]) == 1
    # Each channel's directory and sample. A palette's three colours all come from the first.
    places = list(itertools.product(range(len(levels[0])), data))
    places[:colours] = places[:1] * 3 if is_colour and colours == 1 else places[:colours]

    def open_channel(level: int, channel: int | None) -> Reader:
        number, sample = places[channel or 0]
        directory = levels[level][number]
        if is_colour and (channel or 0) < 3:
            return TiffReader(file, directory, [*range(colours), *alpha], channel)
        return TiffReader(file, directory, [sample, *alpha])

    names = list(notes.channels) if len(notes.channels) == len(places) else [""] * len(places)
    names[: 3 * is_colour] = COLOURS[: 3 * is_colour]
    # A thumbnail may be coded quite differently.
    levels = [each for each in levels if each[0].key.samplesperpixel == key.samplesperpixel]
    scales = tuple(reduction(width / each[0].size[0], height / each[0].size[1]) for each in levels)
    page = Page(open_channel, tuple(names), is_colour, notes.placement, scales)
    return upright(page, notes.orientation, width, height)


def _converted_page(file: File, directory: Directory, notes: Notes) -> Page:
    """Pillow converts the rarer colour spaces, and turns them upright by itself."""
    size = directory.size[::-1] if notes.orientation > 4 else directory.size

    def open_channel(level: int, channel: int | None) -> Reader:
        check_whole("a picture", *size, 4)
        return WholeReader(functools.partial(decode_frame, file, directory.number), size, channel)

    page = Page(open_channel, COLOURS, True, notes.placement)
    return replace(upright(page, notes.orientation, *directory.size), open=open_channel)
