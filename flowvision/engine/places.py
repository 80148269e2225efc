"""Folders at a path or URL, and the temporary ones that a killed run leaves behind."""

from __future__ import annotations

import os
import re
import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import fsspec
from fsspec.implementations.local import LocalFileSystem, make_path_posix

from flowvision.engine.errors import StorageError
from flowvision.engine.fingerprint import digest

DISK = LocalFileSystem()
_HOST = digest(socket.gethostname())[:8]


def is_url(place: str) -> bool:
    return "://" in place


def absolute(place: str) -> str:
    """The same place for a worker, which may have another working folder."""
    return place if is_url(place) else os.path.abspath(os.path.expanduser(place))


def locate(url: str) -> tuple[Any, str]:
    """The file system and the path in it."""
    if not is_url(url):
        # In a plain path, fsspec would take "::" for a chain of file systems.
        return DISK, make_path_posix(absolute(url))
    try:
        # Other processes write there too, so a remembered listing would go stale.
        filesystem, path = fsspec.url_to_fs(url, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise StorageError(f"cannot use {url}: {error}") from None
    return filesystem, path.rstrip("/") or path


def zarr_store(url: str) -> str | Path:
    """Zarr hands text that holds "::" to fsspec, even if it is a plain path."""
    return url if is_url(url) else Path(url)


def own_name() -> str:
    """A unique name that says which process chose it."""
    return f"{_HOST}-{os.getpid()}-{uuid.uuid4().hex}"


def is_abandoned(name: str) -> bool:
    """Whether `own_name` gave this to a process on this machine that has since ended."""
    import psutil

    owner = re.fullmatch(rf"{_HOST}-(\d+)-[0-9a-f]{{32}}", name)
    return owner is not None and not psutil.pid_exists(int(owner[1]))


def remove_abandoned(filesystem: Any, prefix: str) -> None:
    """Remove the folders called `prefix` and then an abandoned name."""
    with suppress(OSError):
        for path in filesystem.ls(prefix.rpartition("/")[0], detail=False):
            if path.startswith(prefix) and is_abandoned(path.removeprefix(prefix)):
                filesystem.rm(path, recursive=True)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `path` only once it is whole."""
    draft = path.with_name(f".flowvision-draft-{own_name()}")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            draft.unlink()
