"""Where the pieces of one image wait between phases."""

from __future__ import annotations

import math
import uuid
from typing import Any

from flowvision.engine.codec import size_of
from flowvision.engine.fingerprint import digest
from flowvision.engine.store import Address, Store

MEMORY_BUDGET = 64 * 2**20


class Shelf:
    """Pieces go to the cache if there is one. Memory holds them as far as its budget goes, and a
    scratch store takes what is left. A shelf that other processes use needs a budget of 0."""

    def __init__(self, cache: Store | None, scratch: Store, keys: dict[str, str], budget: float) -> None:
        self.cache = cache
        self.scratch = scratch
        self.keys = keys
        self.budget = budget
        self.memory: dict[tuple[str, Address], Any] = {}
        self.spilled = not budget
        self.token = uuid.uuid4().int if budget < math.inf else 0

    def put(self, step: str, address: Address, value: Any) -> int:
        """Returns the bytes added to the cache."""
        if self.budget == math.inf:
            self.memory[step, address] = value
        elif self.budget and (size := size_of(value)) <= self.budget:
            self.budget -= size
            self.memory[step, address] = value
        elif self.cache is None:
            self.spilled = True
            self.scratch.put(digest(self.token, step), address, value)
        return self.cache.put(self.keys[step], address, value) if self.cache else 0

    def get(self, step: str, address: Address) -> Any:
        if (value := self.memory.get((step, address))) is not None:
            return value
        if self.cache:
            return self.cache.get(self.keys[step], address)
        return self.scratch.get(digest(self.token, step), address) if self.spilled else None

    def clear(self, steps: list[str]) -> None:
        self.memory.clear()
        if self.spilled and self.cache is None:
            keys = {digest(self.token, step) for step in steps}
            self.scratch.remove([file.path for file in self.scratch.files() if file.key in keys])
