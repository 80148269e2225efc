"""What every splitting pattern provides."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from flowvision.engine.errors import GraphError, unknown
from flowvision.engine.outcome import Outcome, TiledOutcome
from flowvision.engine.rasters import Raster
from flowvision.engine.tables import Table

if TYPE_CHECKING:
    from flowvision.engine.blueprint import Step
    from flowvision.engine.boxes import Box
    from flowvision.engine.evaluation import Evaluation
    from flowvision.engine.node import Node
    from flowvision.engine.task import Task

# Pixels, or a function that gives them from some of the node's parameters and small inputs, by name.
Reach = int | Callable[..., float]


def is_spatial(kind: Any) -> bool:
    """Whether values of this type lie in the image, and so can be cut into tiles."""
    return isinstance(kind, type) and issubclass(kind, (Raster, Table))


def wanted_names(function: Callable[..., Any], skip: int = 0) -> tuple[str, ...]:
    code = function.__code__
    return code.co_varnames[skip : code.co_argcount + code.co_kwonlyargcount]


def pick(function: Callable[..., Any], arguments: Mapping[str, Any], skip: int = 0) -> dict[str, Any]:
    """Those of a node's arguments that one of its helper functions names."""
    return {name: arguments[name] for name in wanted_names(function, skip) if name in arguments}


def pixels_of(reach: Reach, arguments: Mapping[str, Any]) -> int:
    return math.ceil(reach(**pick(reach, arguments)) if callable(reach) else reach)


class Pattern(ABC):
    """All that the engine asks of a way of splitting. Only `run` has no default."""

    is_tiled: ClassVar[bool] = True
    is_statistic: ClassVar[bool] = False

    @property
    def sharded_port(self) -> str | None:
        """The port whose value is cut into shards, if any is."""
        return None

    def shard_count(self, whole: Any, wanted: int | None) -> int:
        """Into how many shards the value on that port is cut."""
        return 1

    @property
    def can_fuse(self) -> bool:
        """Whether `compute` gives the same on any window, so that other steps' tasks may call it."""
        return False

    def compute(self, task: Task, step: Step, core: Box) -> list[Any]:
        """The step's outputs in `core`."""
        raise NotImplementedError(f"{type(self).__name__} cannot compute a window by itself")

    @abstractmethod
    def run(self, evaluation: Evaluation, step: Step) -> Outcome | TiledOutcome:
        """Compute a step whose inputs are ready, as phases of tasks."""

    def output_type(self, returned: Any) -> Any:
        """The type that later nodes get, given the type that the function returns."""
        return returned

    def check(self, node: Node) -> None:
        """Refuse a declaration that this pattern cannot serve."""
        if not any(
            is_spatial(each.kind) and each.is_port and not each.pool for each in node.arguments.values()
        ):
            raise GraphError("a node that is split into tiles needs a port that takes a raster or a table")
        if any(is_spatial(kind) == self.is_statistic for kind in node.outputs.values()):
            wanted = "a small value, not a raster or table" if self.is_statistic else "rasters or tables"
            raise GraphError(f"a node split by {type(self).__name__} returns {wanted}")

    @staticmethod
    def check_reach(reach: Reach, node: Node) -> None:
        if not callable(reach):
            if reach < 0:
                raise GraphError("a halo or margin cannot be negative")
            return
        small = [name for name, each in node.arguments.items() if not is_spatial(each.kind)]
        for name in wanted_names(reach)[: -len(reach.__defaults__ or ()) or None]:
            if name not in small:
                raise GraphError(f"its halo or margin asks for an {unknown('argument', name, small)}")
