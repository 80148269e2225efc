from typing import Protocol

from flowvision.engine.boxes import Box
from flowvision.engine.rasters import Patch


class Reader(Protocol):
    """Made from a file's header alone. Several threads may read at once; no file stays open."""

    frame: Box

    def read(self, box: Box) -> Patch: ...
