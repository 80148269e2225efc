"""Fixed cells and their surroundings in, whatever the tile size."""

from __future__ import annotations

from dataclasses import dataclass

from flowvision.engine.patterns.local import Local


@dataclass(frozen=True)
class Cells(Local):
    """Like `Local`, but on squares of `size` pixels that do not follow the run's tile size.

    The node always meets the same windows, so it is exact even if one row can affect another through any
    number of rows between them. Only what reaches farther than `halo` can show a cell's border.
    """

    size: int = 2048

    @property
    def cell_size(self) -> int | None:
        return self.size
