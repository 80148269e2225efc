"""Choosing among the pages, channels and pyramid levels of a file. Each choice is an image of its own."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from flowvision.engine.errors import InputError, unknown
from flowvision.engine.placement import Placement
from flowvision.io.formats.base import Page, Reader

ALL, GREY = "all", "grey"
FRAGMENT = re.compile(r"(.+)#((?:page|channel|level)=[^#&]+(?:&(?:page|channel|level)=[^#&]+)*)", re.DOTALL)
NUMBERS = re.compile(r"(\d+)(?:(-)(\d*))?")


class Plane(NamedTuple):
    """None stands for the only one that there is. Pages and channels count from 1, levels from 0."""

    page: int | None = None
    channel: str | None = None
    level: int | None = None

    @property
    def fragment(self) -> str:
        """What follows the path in the image's name."""
        parts = [f"{key}={value}" for key, value in self._asdict().items() if value is not None]
        return "#" + "&".join(parts) if parts else ""

    def locate(self, pages: Sequence[Page]) -> tuple[Page, int, int | None]:
        """The page, and the level and channel to open it with."""
        if self.page is None and len(pages) > 1:
            raise InputError(
                pages[0].doubt or f"it has {len(pages)} pages; add #page=1 to its path for the first"
            )
        if (self.page or 1) > len(pages):
            raise InputError(f"it has no page {self.page}, but only {len(pages)}")
        page, level = pages[(self.page or 1) - 1], self.level or 0
        if level >= len(page.levels):
            raise InputError(f"it has no pyramid level {level}; its last is {len(page.levels) - 1}")
        if self.channel is None and len(usual := _usual_channels(page)) > 1:
            raise InputError(
                f"it has {len(usual)} channels; add #channel={usual[0]} to its path for the first"
            )
        labels, channel = _labels(page), _label(page, self.channel or _usual_channels(page)[0])
        if channel not in labels and not (channel == GREY and page.is_colour):
            raise InputError(unknown("channel", channel, labels))
        return page, level, labels.index(channel) if channel in labels else None

    def open(self, pages: Sequence[Page]) -> Reader:
        page, level, channel = self.locate(pages)
        return page.open(level, channel)

    def placement(self, pages: Sequence[Page], given: Placement | None) -> Placement | None:
        """`given` replaces what the file says of its full size."""
        page, level, _ = self.locate(pages)
        placement = given or page.placement
        return placement and placement.after(page.levels[level])


def _labels(page: Page) -> list[str]:
    return list(_labels_of(tuple(page.channels)))


@functools.lru_cache(maxsize=16)
def _labels_of(channels: tuple[str, ...]) -> list[str]:
    """A channel goes by its name if that can stand for it in a path, and otherwise by its number."""
    names = [name.strip() for name in channels]
    folded = [ALL, GREY, *(name.lower() for name in names)]
    return [
        name
        if re.fullmatch(r"[^#&,/\\]+", name)
        and not NUMBERS.fullmatch(name)
        and folded.count(name.lower()) == 1
        else str(number)
        for number, name in enumerate(names, 1)
    ]


def _label(page: Page, word: str) -> str:
    """For a channel's number or name; the word itself if there is no such channel."""
    labels, word = _labels(page), GREY if word.lower() in (GREY, "gray") else word
    if word == GREY:
        return labels[0] if len(labels) == 1 else GREY
    if word.isdecimal() and 1 <= int(word) <= len(labels):
        return labels[int(word) - 1]
    folded = [name.strip().lower() for name in page.channels]
    return labels[folded.index(word.lower())] if word.lower() in folded else word


def _usual_channels(page: Page) -> list[str]:
    return [GREY, *_labels(page)[3:]] if page.is_colour else _labels(page)


class Choice(NamedTuple):
    """Numbers, ranges and names. Without any: every page and channel, with colour as grey, at full size."""

    pages: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    pyramid: tuple[str, ...] = ()

    @classmethod
    def of(cls, pages: Any = None, channels: Any = None, pyramid: Any = None) -> Choice:
        choice = cls(_words(pages), _words(channels), _words(pyramid))
        for name, words, first in (("pages", choice.pages, 1), ("pyramid levels", choice.pyramid, 0)):
            for word in words:
                span = NUMBERS.fullmatch(word)
                if word != ALL and not (span and first <= int(span[1]) <= int(span[3] or span[1])):
                    raise InputError(
                        f"{name} count from {first}: give them like 2, 1-3,7 or all, not '{word}'"
                    )
        return choice

    @classmethod
    def split_off(cls, path: str) -> tuple[str, Choice]:
        """A path like `scan.tif#page=2&channel=red`, as the file's own path and the choice."""
        if not (parts := FRAGMENT.fullmatch(path)):
            return path, cls()
        named = dict(pair.split("=", 1) for pair in parts[2].split("&"))
        return parts[1], cls.of(named.get("page"), named.get("channel"), named.get("level"))

    def before(self, other: Choice) -> Choice:
        """This choice, with the other's wherever it makes none."""
        return Choice(*(mine or theirs for mine, theirs in zip(self, other, strict=True)))

    def planes(self, pages: Sequence[Page]) -> list[Plane]:
        """One that is asked for but missing is listed too, so that it fails where users see it."""
        if pages[0].doubt and not self.pages:
            return [Plane()]
        planes = []
        for number in map(int, _spelled_out(self.pages or (ALL,), 1, len(pages))):
            if number > len(pages):
                planes.append(Plane(number))
                continue
            page = pages[number - 1]
            usual = _usual_channels(page)
            asked = [_label(page, word) for word in _spelled_out(self.channels, 1, len(page.channels))]
            levels = [int(level) for level in _spelled_out(self.pyramid, 0, len(page.levels) - 1)]
            planes += [
                Plane(
                    number if len(pages) > 1 else None, None if [channel] == usual else channel, level or None
                )
                for channel in asked or usual
                for level in levels or [0]
            ]
        return list(dict.fromkeys(planes))


def _words(given: Any) -> tuple[str, ...]:
    if given is None:
        return ()
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    words = tuple(str(each).strip() for each in (given if is_several else str(given).split(",")))
    if not words or not all(words):
        raise InputError(f"{given!r} chooses no page, channel or level; leave it out, or give 'all'")
    return words


def _spelled_out(words: Iterable[str], first: int, last: int) -> Iterator[str]:
    """A range ends with the last that there is."""
    for word in words:
        span = NUMBERS.fullmatch(f"{first}-" if word == ALL else word)
        if span and span[2]:
            start = int(span[1])
            yield from map(str, range(start, max(min(int(span[3] or last), last), start) + 1))
        else:
            yield word
