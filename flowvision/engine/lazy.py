"""Values that have been described but not computed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from flowvision.engine.documents import Document, HeldDocument, InputKind
from flowvision.engine.errors import GraphError
from flowvision.engine.rasters import Image
from flowvision.engine.sources import ArraySource, Source, is_array

if TYPE_CHECKING:
    import xarray

    from flowvision.engine.node import Node


@dataclass(frozen=True, eq=False)
class Input:
    """Where data enters a graph. Without `sources` it is given when the graph is run."""

    kind: InputKind
    sources: tuple[Source, ...] | None = None
    name: str | None = None


@dataclass(frozen=True, eq=False)
class Call:
    """A node with its checked arguments."""

    node: Node
    arguments: dict[str, Any]
    name: str | None = None


@dataclass(frozen=True)
class Lazy:
    """An input or a node's output. Nothing is read until `compute`."""

    producer: Input | Call
    output: int = 0

    @property
    def kind(self) -> Any:
        if isinstance(self.producer, Input):
            return self.producer.kind
        return list(self.producer.node.outputs.values())[self.output]

    @property
    def origin(self) -> str:
        """What makes this value, in words."""
        name = self.producer.name
        if isinstance(self.producer, Input):
            return f"the input '{name}'" if name else "the input"
        return f"node '{name}' ({self.producer.node.op})" if name else self.producer.node.op

    def __repr__(self) -> str:
        return f"<lazy {getattr(self.kind, '__name__', self.kind)} from {self.origin}>"

    def _repr_svg_(self) -> str:
        from flowvision.graph import drawing_of

        return drawing_of(self)

    def __bool__(self) -> bool:
        raise GraphError(f"{self!r} has no value yet; call compute() first")

    def named(self, name: str) -> Lazy:
        """The same value from a node called `name` in settings, drawings and saved graphs."""
        return Lazy(replace(self.producer, name=name), self.output)

    def compute(self, **options: Any) -> Any:
        """Run what this value needs. Takes the options of `Graph.run`.

        A table gives an `xarray.Dataset`; a raster or a number gives an `xarray.DataArray`.
        """
        from flowvision.graph import Graph

        return Graph({"value": self}).run(**options)["value"]

    def plot(self, ax: Any = None, **options: Any) -> Any:
        """Compute this value, and plot it over its image with matplotlib. Returns the axes."""
        from flowvision.graph import Graph

        name = self.producer.name or (self.producer.node.op if isinstance(self.producer, Call) else "image")
        return Graph({name: self}).plot(name, ax, **options)

    def to_xarray(self, **options: Any) -> xarray.DataArray:
        """A raster as a Dask-backed DataArray whose chunks are computed when they are used."""
        from flowvision.graph import Graph

        return Graph({"value": self}).lazy_raster("value", **options)


def placeholder(name: str, kind: InputKind = Image) -> Lazy:
    """An input whose data is given when the graph is bound or run."""
    return Lazy(Input(kind, name=name))


def as_lazy(value: Any, kind: InputKind) -> Any:
    """Data in memory, such as an array, as an input of this kind; anything else as it is."""
    if issubclass(kind, Document):
        return Lazy(Input(kind, (HeldDocument(kind, value),))) if kind.is_one(value) else value
    return Lazy(Input(kind, (ArraySource(value),))) if is_array(value) else value
