"""One image in a file, as a source."""

from __future__ import annotations

import copy
import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from flowvision.engine.boxes import Box
from flowvision.engine.errors import InputError
from flowvision.engine.fingerprint import digest
from flowvision.engine.placement import Placement
from flowvision.engine.rasters import Patch
from flowvision.engine.sources import Source
from flowvision.engine.store import Store
from flowvision.engine.values import Array
from flowvision.io.files import File, reading
from flowvision.io.formats import open_pages
from flowvision.io.formats.base import COLOURS, Page, Reader
from flowvision.io.planes import Choice, Plane

Fact = TypeVar("Fact")


@functools.lru_cache(maxsize=8)
def _facts(run: str, url: str, stamp: str) -> tuple[threading.Lock, dict[str, Any]]:
    """What a run has learned of a file, so that its thousandth page need not parse and hash it again."""
    return threading.Lock(), {}


class ImageFile(Source):
    """Opened on first use, in whichever process uses it.

    With a `choice`, it stands for a file whose header is yet to be read, and `planes` gives its images.
    """

    plane = Plane()
    pixel_size: Placement | None = None
    _run = ""

    def __init__(self, url: str, name: str, choice: Choice | None = None, may_be_stray: bool = False) -> None:
        self.url, self.name, self._shown = url, name, name
        self.choice, self.may_be_stray = choice, may_be_stray
        self._file: File | None = None
        self._pages: list[Page] | None = None
        self._readers: dict[Plane, Reader] = {}
        self._stamp: object = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_file": None, "_pages": None, "_readers": {}}

    @property
    def location(self) -> str:
        return self._shown

    def planes(self, choice: Choice, pixel_size: Placement | None = None) -> list[ImageFile]:
        """The images in this file, by its header. One that cannot be read fails when its turn comes."""
        try:
            with reading():
                pages = open_pages(File(self.url), will_decode=False)
        except InputError:
            return [self]
        if self.may_be_stray and not any(page.is_picture for page in pages):
            return []
        images = []
        for plane in (self.choice or choice).before(choice).planes(pages):
            image = ImageFile(self.url, self.name + plane.fragment)
            image.plane, image.pixel_size, image._shown = plane, pixel_size, self._shown + plane.fragment
            with suppress(InputError):
                image.placement = plane.placement(pages, pixel_size)
            images.append(image)
        return images

    def for_run(self, run: str) -> Source:
        if self.plane == Plane():
            return self
        source = copy.copy(self)
        source._run = run
        return source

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

    def _learn(self, name: str, find: Callable[[], Fact]) -> Fact:
        if not self._run:
            return find()
        lock, facts = _facts(self._run, self.url, repr(self._stamp))
        with lock:
            if name not in facts:
                facts[name] = find()
            fact: Fact = facts[name]
            return fact

    def _listed(self, file: File) -> list[Page]:
        if self._pages is None:
            pages = self._learn("pages", lambda: open_pages(file))
            self.placement, self._pages = self.plane.placement(pages, self.pixel_size), pages
        return self._pages

    def _opened(self, file: File, plane: Plane) -> Reader:
        return self._readers.get(plane) or self._readers.setdefault(plane, plane.open(self._listed(file)))

    def frame(self) -> Box:
        with self._reading(check=False) as file:
            return self._opened(file, self.plane).frame()

    def read(self, box: Box) -> Patch:
        with self._reading() as file:
            return self._opened(file, self.plane).read(box)

    def read_colours(self, box: Box) -> list[Array]:
        with self._reading() as file:
            _, _, channel = self.plane.locate(self._listed(file))
            planes = [self.plane._replace(channel=name) for name in COLOURS] if channel is None else []
            return [self._opened(file, plane).read(box).pixels for plane in planes]

    def content_digest(self, memory: Store | None) -> str:
        with self._reading() as file:
            content = self._learn("digest", lambda: file.content_digest(memory))
        return content if self.plane == Plane() else digest(content, tuple(self.plane))

    def fresh(self) -> Source:
        return copy.copy(self)
