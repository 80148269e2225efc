"""How a graph is run. Only `window`, `mask`, `keep_statistics` and `sample` can change a result."""

from __future__ import annotations

import numbers
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from flowvision.engine.boxes import Box
from flowvision.engine.errors import GraphError
from flowvision.engine.sources import Source

# Called with what is being worked on, how many pieces of it are done, and how many there are.
Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Options:
    tile: int | None = None
    workers: int | None = None
    shards: int | None = None
    scheduler: Any = None
    cache: str | os.PathLike[str] | None = None
    force: Sequence[str] = ()
    window: Sequence[int] | None = None
    mask: Source | None = None
    keep_statistics: bool = False
    sample: int | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        for name in ("tile", "workers", "shards", "sample"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, numbers.Integral) and int(value) >= 1):
                raise GraphError(f"{name} must be a whole number, 1 or more, not {value!r}")
        if self.cache is not None and not isinstance(self.cache, str | os.PathLike):
            raise GraphError(f"cache must be a folder, a URL or None, not {self.cache!r}")
        if isinstance(self.force, str):
            object.__setattr__(self, "force", [self.force])
        if self.window is not None:
            is_whole = len(self.window) == 4 and all(
                isinstance(side, numbers.Integral) for side in self.window
            )
            if not is_whole or not Box(*self.window).area:
                raise GraphError("window must be four whole numbers x0, y0, x1, y1 with x0 < x1 and y0 < y1")
