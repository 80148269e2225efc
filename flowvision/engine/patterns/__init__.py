"""The ways in which a node's work is split. Each is written once and serves every node."""

from flowvision.engine.patterns.base import Pattern
from flowvision.engine.patterns.cells import Cells
from flowvision.engine.patterns.gather import Gather, InOrder, PerObject
from flowvision.engine.patterns.local import Local
from flowvision.engine.patterns.reduce import Reduce
from flowvision.engine.patterns.stitch import Fragments, Stitch
from flowvision.engine.patterns.whole import Whole

__all__ = [
    "Cells",
    "Fragments",
    "Gather",
    "InOrder",
    "Local",
    "Pattern",
    "PerObject",
    "Reduce",
    "Stitch",
    "Whole",
]
