"""Looking after a cache: listing, verifying and pruning it, and knowing which runs are using it."""

from __future__ import annotations

import json
import math
import os
import re
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from flowvision.engine.codec import describe_encoded
from flowvision.engine.errors import GraphError, StorageError
from flowvision.engine.places import is_abandoned, own_name
from flowvision.engine.store import RECORD, Store, StoredFile

DEFAULT_LIMIT = "20GB"
HEARTBEAT_SECONDS = 60
LEASE_SECONDS = 10 * HEARTBEAT_SECONDS
CLOCK_SLACK_SECONDS = 0.05  # File times follow a coarser clock than time.time().
LEASE_NAME = re.compile(r"-[0-9a-f]{32}\.lease$")


def size_limit() -> int:
    from dask.utils import parse_bytes

    text = os.environ.get("FLOWVISION_CACHE_SIZE", DEFAULT_LIMIT)
    try:
        return parse_bytes(text)
    except ValueError:
        raise GraphError(f"FLOWVISION_CACHE_SIZE is '{text}'; give a size such as 50GB") from None


@dataclass(frozen=True)
class Entry:
    """All the files of one key."""

    key: str
    files: list[StoredFile]

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def last_used(self) -> float:
        return max(file.modified for file in self.files)


@dataclass(frozen=True)
class Label:
    op: str = "unknown"
    image: str = ""
    complete: bool = False
    tile_size: int = 0
    layers: int = 0
    pieces: int = 0
    seconds: float = 0
    size: int = 0


class Cache:
    """The upkeep of a cache. Removing anything is always safe: a run computes again what it misses."""

    def __init__(self, url: str | os.PathLike[str]) -> None:
        self.store = Store(url)
        self._usage_path = f"{self.store.root}/usage.json"

    def entries(self) -> list[Entry]:
        """Least recently used first."""
        files = defaultdict(list)
        for file in self.store.files():
            files[file.key].append(file)
        return sorted((Entry(key, found) for key, found in files.items()), key=lambda entry: entry.last_used)

    def label(self, entry: Entry) -> Label:
        record = self.store.read_checked(self.store.path(entry.key, RECORD))
        return Label(*describe_encoded(record)[0]) if record else Label()

    def verify(self) -> list[str]:
        """Check every piece, remove what is damaged, and say what was wrong."""
        problems = []
        for entry in self.entries():
            pieces = [file for file in entry.files if file.address is not None]
            damaged = [file for file in pieces if self.store.read_checked(file.path) is None]
            problems += [f"{file.path} is damaged" for file in damaged]
            self.store.remove(file.path for file in damaged)
            label = self.label(entry)
            intact = [file.address[:2] for file in pieces if file.address and file not in damaged]
            if (lacking := label.pieces - intact.count((label.tile_size, label.layers))) > 0:
                problems += [] if damaged else [f"{label.op} of {label.image} lacks {lacking} of its pieces"]
                self.store.remove([self.store.path(entry.key, RECORD)])
        return problems

    def prune(self, max_size: float = math.inf, max_age: float = math.inf) -> list[Entry]:
        """Remove the least recently used entries, sparing those of live runs. Returns what went."""
        entries = self.entries()
        size, spared_from, removed = sum(entry.size for entry in entries), self._oldest_live_run(), []
        for entry in entries:
            if entry.last_used < spared_from and (size > max_size or time.time() - entry.last_used > max_age):
                # The record goes first, so that an interruption leaves no entry that claims to be whole.
                self.store.remove(
                    file.path for file in sorted(entry.files, key=lambda file: file.address != RECORD)
                )
                size -= entry.size
                removed.append(entry)
        if entries:
            self._write_json(self._usage_path, size)
        return removed

    def account(self, written: int, limit: int) -> None:
        """Note a run's writes, and evict if they took the cache past `limit`.

        Listing a large cache takes seconds, so a running total stands in for it until then.
        """
        usage = self._read_json(self._usage_path)
        if usage is None or usage + written > limit:
            self.prune(limit if usage is None else 0.8 * limit)
        elif written:
            self._write_json(self._usage_path, usage + written)

    def _oldest_live_run(self) -> float:
        starts = [math.inf]
        for path in filter(LEASE_NAME.search, self.store.filesystem.find(f"{self.store.root}/live")):
            started, renewed = self._read_json(path) or (0, 0)
            if (
                is_abandoned(path.rpartition("/")[2].removesuffix(".lease"))
                or time.time() - renewed > LEASE_SECONDS
            ):
                self.store.remove([path])
            else:
                starts.append(started - CLOCK_SLACK_SECONDS)
        return min(starts)

    def _read_json(self, path: str) -> Any:
        with suppress(FileNotFoundError, ValueError):
            return json.loads(self.store.filesystem.cat_file(path))
        return None

    def _write_json(self, path: str, content: object) -> None:
        self.store.write(path, [json.dumps(content).encode()])

    @contextmanager
    def lease(self) -> Iterator[None]:
        """While this is held, whatever has been used or written since it began is spared."""
        path, started, ended = (
            f"{self.store.root}/live/{own_name()}.lease",
            time.time(),
            threading.Event(),
        )

        def renew() -> None:
            self._write_json(path, [started, time.time()])

        def keep_alive() -> None:
            while not ended.wait(HEARTBEAT_SECONDS):
                with suppress(StorageError):
                    renew()

        if self.store.is_local and not os.path.exists(self.store.root):
            self._write_json(self._usage_path, 0)  # So that a new cache need not be listed to learn its size.
        renew()
        if self.store.is_local and len(os.listdir(os.path.dirname(path))) > 1:
            # The other run may have been killed before it could add its writes to the total.
            self.store.remove([self._usage_path])
        threading.Thread(target=keep_alive, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
            self.store.remove([path])
