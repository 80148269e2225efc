"""Checksummed pieces in Zarr, on a disk or at any fsspec URL.

A store holds up to 16 sparse Zarr arrays of byte strings. A piece is one chunk, and its key and
address are that chunk's coordinates, so it costs one file and no metadata. Chunks are written and
read directly: Zarr's array API funnels every thread through one event loop, at 0.5 ms a chunk.
"""

from __future__ import annotations

import json
import os
import re
import struct
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import google_crc32c
import numpy as np
from fsspec.implementations.local import LocalFileSystem

from flowvision.engine.codec import decode, encode
from flowvision.engine.errors import StorageError
from flowvision.engine.places import locate

FORMAT_VERSION = 1
FOLDER = f"v{FORMAT_VERSION}.zarr"
GROUP = {"zarr_format": 3, "node_type": "group", "attributes": {"flowvision_cache": FORMAT_VERSION}}
ARRAY = {
    "zarr_format": 3,
    "node_type": "array",
    "dimension_names": ["key_high", "key_low", "tile_size", "layers", "layer", "index"],
    "shape": [2**52] * 6,
    "data_type": "variable_length_bytes",
    "fill_value": "",
    "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [1] * 6}},
    "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
    "codecs": [{"name": "vlen-bytes", "configuration": {}}, {"name": "crc32c"}],
}
CHUNK_NAME = re.compile(r"/([0-9a-f])/c\.(\d+)\.(\d+)((?:\.\d+){4})(\.[0-9a-f]{32}\.partial)?$")


class Address(NamedTuple):
    """A piece's place under its key. Working data that is no part of the value has `layers` 0."""

    tile_size: int
    layers: int
    layer: int
    piece: int


RECORD = Address(0, 0, 0, 0)


class StoredFile(NamedTuple):
    path: str
    key: str
    address: Address | None  # None for what an interrupted write left behind.
    size: int
    modified: float


def _read_local(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read()


class Store:
    """Pieces by key (27 hex digits) and address. A piece is read whole and intact, or not at all."""

    def __init__(self, url: str | os.PathLike[str]) -> None:
        self.url = os.fspath(url)
        self.filesystem, root = locate(self.url)
        self.root = f"{root}/{FOLDER}"
        self.is_local = isinstance(self.filesystem, LocalFileSystem)
        self.is_written = False  # By this process, or at least tried.
        self._prepared: set[str] = set()

    def path(self, key: str, address: Address) -> str:
        coordinates = ".".join(map(str, (int(key[1:14], 16), int(key[14:27], 16), *address)))
        return f"{self.root}/{key[0]}/c.{coordinates}"

    def put(self, key: str, address: Address, value: Any) -> int:
        """Store a piece, and return its size."""
        buffers = encode(value)
        size = sum(map(len, buffers))
        if size >= 2**32:
            raise StorageError("one piece of a result exceeds 4 GB; split the node or use a smaller --tile")
        buffers.insert(0, struct.pack("<II", 1, size))
        checksum = 0
        for buffer in buffers:
            checksum = google_crc32c.extend(checksum, buffer)
        if key[0] not in self._prepared:
            self._describe_array(key[0])
        self.write(self.path(key, address), [*buffers, struct.pack("<I", checksum)])
        return size

    def get(self, key: str, address: Address) -> Any:
        """A piece's value, or None if it is missing or damaged."""
        payload = self.read_checked(self.path(key, address))
        return None if payload is None else decode(payload)

    def remember(self, key: str, note: Any) -> None:
        """Keep a small note, which is listed and evicted like any entry."""
        self.put(key, RECORD, [["(note)", "", True], note])

    def recall(self, key: str) -> Any:
        record = self.get(key, RECORD)
        return None if record is None else record[1]

    def read_checked(self, path: str) -> memoryview | None:
        try:
            data = _read_local(path) if self.is_local else self.filesystem.cat_file(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        checksum = google_crc32c.value(np.frombuffer(data, np.uint8)[:-4])
        return memoryview(data)[8:-4] if len(data) > 12 and struct.pack("<I", checksum) == data[-4:] else None

    def write(self, path: str, buffers: Iterable[Any]) -> None:
        """Write a file that readers see whole or not at all. Object stores do that by themselves."""
        self.is_written = True
        draft = f"{path}.{uuid.uuid4().hex}.partial" if self.is_local else path
        try:
            try:
                file = self._open(draft, "wb")
            except FileNotFoundError:
                self.filesystem.makedirs(path.rpartition("/")[0], exist_ok=True)
                file = self._open(draft, "wb")
            with file:
                for buffer in buffers:
                    file.write(memoryview(buffer))
            if self.is_local:
                os.replace(draft, path)
        except Exception as error:  # Each remote store has errors of its own.
            self.remove([draft] if self.is_local else [])
            raise StorageError(
                f"cannot write to the cache {self.url}: {getattr(error, 'strerror', None) or error}"
            ) from error

    def _open(self, path: str, mode: str) -> Any:
        return open(path, mode) if self.is_local else self.filesystem.open(path, mode)

    def touch(self, key: str) -> None:
        """Mark an entry as just used, where the file system allows it."""
        if self.is_local:
            with suppress(OSError):
                os.utime(self.path(key, RECORD))

    def remove(self, paths: Iterable[str]) -> None:
        for path in paths:
            with suppress(FileNotFoundError, NotADirectoryError):
                self.filesystem.rm_file(path)

    def files(self) -> Iterator[StoredFile]:
        """The files that a store wrote, and no others."""
        self.filesystem.invalidate_cache()
        for path, details in self.filesystem.find(self.root, maxdepth=2, detail=True).items():
            if name := CHUNK_NAME.fullmatch(path.removeprefix(self.root)):
                array, high, low, place, partial = name.groups()
                address = None if partial else Address(*map(int, place[1:].split(".")))
                key = f"{array}{int(high):013x}{int(low):013x}"
                modified = (
                    details.get("mtime") if self.is_local else self.filesystem.modified(path).timestamp()
                )
                yield StoredFile(path, key, address, details["size"], modified)

    def _describe_array(self, array: str) -> None:
        for path, metadata in ((f"{self.root}/zarr.json", GROUP), (f"{self.root}/{array}/zarr.json", ARRAY)):
            if not self.filesystem.exists(path):
                self.write(path, [json.dumps(metadata).encode()])
        self._prepared.add(array)
