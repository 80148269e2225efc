"""Files for an output folder, which take their names only once all are whole."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from flowvision.engine.errors import StorageError
from flowvision.engine.places import locate, own_name, remove_abandoned
from flowvision.io.formats import OUTPUT_MARKER

DRAFT_PREFIX = ".flowvision-draft-"
MARKER = ".unfinished"


def file_name(text: str) -> str:
    """A model's name or label, as any file system takes it."""
    return re.sub(r"[^\w+-]+", "_", text)[:60]


class Draft:
    """`files` are the names, in the folder at `url`, of what is to be moved there."""

    def __init__(self, url: str | os.PathLike[str]) -> None:
        self.url = os.fspath(url).rstrip("/") or "/"
        self.filesystem, self.path = locate(self.url)
        self._folder = f"{self.path}/{DRAFT_PREFIX}{own_name()}"
        self.folder_url = self.filesystem.unstrip_protocol(self._folder).removeprefix("file://")
        self.files: list[str] = []

    def reserve(self, name: str) -> str:
        """The URL at which to write this file."""
        self.files.append(name)
        return f"{self.folder_url}/{name}"

    def reserve_pictures(self, name: str) -> None:
        """A folder that replaces an earlier run's, and that a search for images passes over."""
        target = f"{self.path}/{name}"
        if self.filesystem.find(target) and not self.filesystem.exists(f"{target}/{OUTPUT_MARKER}"):
            raise StorageError(f"{self.url}/{name} holds files that no run wrote; choose another folder")
        self.reserve(name)
        self.write(f"{name}/{OUTPUT_MARKER}", b"")

    def write(self, name: str, content: bytes) -> None:
        """A reserved file, or one in a reserved folder."""
        path = f"{self._folder}/{name}"
        self.filesystem.makedirs(path.rpartition("/")[0], exist_ok=True)
        self.filesystem.pipe_file(path, content)

    @contextmanager
    def opened(self) -> Iterator[None]:
        try:
            self.write(MARKER, b"")
            remove_abandoned(self.filesystem, f"{self.path}/{DRAFT_PREFIX}")
            try:
                yield
                for name in self.files:
                    source, target = f"{self._folder}/{name}", f"{self.path}/{name}"
                    if self.filesystem.isdir(source) and self.filesystem.exists(target):
                        self.filesystem.rm(target, recursive=True)
                    self.filesystem.makedirs(target.rpartition("/")[0], exist_ok=True)
                    self.filesystem.mv(source, target, recursive=True)
            finally:
                self.filesystem.rm(self._folder, recursive=True)
        except OSError as error:
            raise StorageError(f"cannot write to {self.url}: {error.strerror or error}") from error
