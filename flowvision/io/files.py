"""Files and folders on a disk or at an fsspec URL, and the hash of what they hold."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import xxhash
from fsspec.implementations.local import LocalFileSystem

from flowvision.engine.errors import FlowvisionError, InputError
from flowvision.engine.fingerprint import digest
from flowvision.engine.places import DISK, is_url, locate
from flowvision.engine.store import Store

REMEMBER_FROM_BYTES = 2**22
# A file changed this recently could change again without its times showing it.
SETTLE_SECONDS = 2.0
BLOCK_BYTES = 2**20


@contextmanager
def reading() -> Iterator[None]:
    """Each decoder has errors of its own for a damaged file."""
    try:
        yield
    except (FlowvisionError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', None) or error}") from error


def decoded(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text; save it as UTF-8") from None


class File:
    def __init__(self, url: str) -> None:
        self.url = url
        self.path: str
        self.filesystem, self.path = locate(url) if is_url(url) else (DISK, url)
        self.is_local = isinstance(self.filesystem, LocalFileSystem)
        self.is_folder = os.path.isdir(self.path) if self.is_local else self.filesystem.isdir(self.path)

    def open(self, block_size: int | None = None) -> Any:
        """`block_size` is how far a remote store reads ahead."""
        if self.is_local:
            return open(self.path, "rb")
        return self.filesystem.open(self.path, "rb", block_size=block_size)

    def content(self) -> bytes:
        with self.open() as opened:
            return bytes(opened.read())

    def members(self) -> list[str]:
        """The file itself, or all the files in the folder."""
        return sorted(self.filesystem.find(self.path)) if self.is_folder else [self.path]

    def stamp(self) -> list[tuple[int, int, int, int]]:
        """Changes whenever a local file does: unlike its mtime, its ctime cannot be set back."""
        states = map(os.stat, self.members()) if self.is_local else ()
        return [(state.st_size, state.st_ino, state.st_mtime_ns, state.st_ctime_ns) for state in states]

    def content_digest(self, memory: Store | None) -> str:
        stamp = self.stamp() if memory else []
        if memory is None or sum(size for size, *_ in stamp) < REMEMBER_FROM_BYTES:
            return self._hash()
        key = digest("file hash", self.members(), stamp)
        if known := memory.recall(key):
            memory.touch(key)
            return str(known)
        is_settled = time.time() - max(changed for *_, changed in stamp) / 1e9 > SETTLE_SECONDS
        content = self._hash()
        if is_settled and self.stamp() == stamp:
            memory.remember(key, content)
        return content

    def _hash(self) -> str:
        content = xxhash.xxh3_128()
        for member in self.members():
            with (
                open(member, "rb", 0)
                if self.is_local
                else self.filesystem.open(member, cache_type="none") as file
            ):
                while block := file.read(BLOCK_BYTES):
                    content.update(block)
                content.update(repr((member.removeprefix(self.path), file.tell())).encode())
        return content.hexdigest()
