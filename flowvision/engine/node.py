"""A node is one annotated function: its signature gives the ports, parameters and help."""

from __future__ import annotations

import functools
import importlib
import inspect
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints, overload

import pydantic
from pydantic.fields import FieldInfo

from flowvision.engine.boxes import Tile
from flowvision.engine.documents import is_input_kind
from flowvision.engine.errors import GraphError, unknown
from flowvision.engine.lazy import Call, Lazy, as_lazy
from flowvision.engine.patterns import Local, Pattern, Whole
from flowvision.engine.patterns.base import Reach, is_spatial
from flowvision.engine.preconditions import Needed
from flowvision.engine.rasters import Raster
from flowvision.engine.tables import Table

DEFAULT_TILE = 2048
CONSTANT_TYPES = (float, int, bool)
STRICTNESS = pydantic.ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)


def param(help: str, **limits: Any) -> Any:
    """Help and limits (`gt`, `ge`, `lt`, `le`) for an argument: `Annotated[float, param("...", gt=0)]`."""
    return pydantic.Field(description=help, **limits)


@dataclass(frozen=True)
class Argument:
    """A port, which takes another node's output, or a parameter, which takes a plain value."""

    name: str
    annotation: Any
    default: Any
    is_port: bool

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty or Needed.within(self.annotation) is not None

    @functools.cached_property
    def plain_type(self) -> Any:
        """The annotation without its help, limits and `| None`."""
        kind = self.annotation
        while get_origin(kind) in (Annotated, Union, types.UnionType):
            kind = get_args(kind)[0]
        return kind

    @functools.cached_property
    def pool(self) -> Any:
        """`list` or `dict` for a port that takes a whole collection's values; otherwise None."""
        container = get_origin(self.plain_type)
        return container if self.is_port and container in (list, dict) else None

    @property
    def kind(self) -> Any:
        """The type that a port takes from each image or model."""
        return get_args(self.plain_type)[-1] if self.pool else self.plain_type

    @property
    def takes_constant(self) -> bool:
        return not self.is_port or self.plain_type in CONSTANT_TYPES

    @property
    def _field(self) -> FieldInfo:
        extras = getattr(self.annotation, "__metadata__", ())
        return next((extra for extra in extras if isinstance(extra, FieldInfo)), FieldInfo())

    @property
    def help(self) -> str:
        return self._field.description or ""

    @property
    def accepts(self) -> str:
        """The type or the choices, and any limits, in words."""
        if get_origin(self.plain_type) is Literal:
            return " or ".join(map(str, get_args(self.plain_type)))
        signs = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}
        limits = [
            f"{sign} {getattr(each, name)}"
            for each in self._field.metadata
            for name, sign in signs.items()
            if hasattr(each, name)
        ]
        return ", ".join([f"every {type_name(self.kind)}" if self.pool else type_name(self.kind), *limits])

    def validate(self, value: Any) -> Any:
        try:
            # In a list, because pydantic takes no settings for a bare dataclass, such as a camera.
            listed: Any = types.GenericAlias(list, self.annotation)
            return pydantic.TypeAdapter[list[Any]](listed, config=STRICTNESS).validate_python([value])[0]
        except pydantic.ValidationError as error:
            reason = (
                error.errors()[0]["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            )
            raise GraphError(f"'{self.name}' cannot be {value!r}: {reason}") from None


def type_name(kind: Any) -> str:
    return kind.__name__ if isinstance(kind, type) else str(kind).replace("typing.", "")


def fits(given: Any, wanted: Any) -> bool:
    if isinstance(given, type) and isinstance(wanted, type):
        return issubclass(given, wanted) or (given, wanted) == (int, float)
    return bool(given == wanted)


@dataclass(frozen=True, eq=False)
class Node:
    """A declared operation. Calling it builds a lazy value; `function` is the plain function."""

    function: Callable[..., Any]
    split: Pattern
    store: bool
    tile: int
    ordered: bool
    arguments: dict[str, Argument]
    outputs: dict[str, Any]
    returned: Any
    tile_argument: str | None
    variants: tuple[Node, ...] = ()

    @property
    def op(self) -> str:
        return self.function.__name__

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\n\n")[0].replace("\n", " ")

    @property
    def declaration(self) -> tuple[Any, ...]:
        """All that its results depend on, for hashing."""
        kinds = [*(each.kind for each in self.arguments.values()), *self.outputs.values()]
        return self.function, self.split, list(map(type_name, kinds))

    @functools.cached_property
    def forms(self) -> tuple[type | None, ...]:
        """For each output `Raster`, `Table`, or None for a small value."""
        return tuple(
            (Raster if issubclass(kind, Raster) else Table) if is_spatial(kind) else None
            for kind in self.outputs.values()
        )

    @property
    def is_built_in(self) -> bool:
        return self.function.__module__.startswith("flowvision.")

    def __repr__(self) -> str:
        return f"<node {self.op}({', '.join(self.arguments)})>"

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self.is_built_in:
            return _built_in, (self.function.__module__, self.op)
        return super().__reduce_ex__(protocol)

    def __call__(self, *ports: Any, **named: Any) -> Any:
        """A lazy value, or a named tuple of them if the node has several outputs."""
        port_names = [name for name, argument in self.arguments.items() if argument.is_port]
        if len(ports) > len(port_names):
            raise GraphError(f"{self.op} has the ports {', '.join(port_names)}; give parameters by name")
        given = dict(zip(port_names, ports, strict=False))
        if twice := given.keys() & named.keys():
            raise GraphError(f"{self.op} got '{min(twice)}' twice")
        call = self.connect(given | named)
        values = [Lazy(call, index) for index in range(len(self.outputs))]
        return values[0] if "" in self.outputs else self.returned(*values)

    def connect(self, given: Mapping[str, Any], name: str | None = None) -> Call:
        """Check what is given against the declaration, and fill in the defaults."""
        if self.variants:
            return max(self.variants, key=lambda variant: variant._suits(given)).connect(given, name)
        try:
            for key in given.keys() - self.arguments.keys():
                raise GraphError(unknown("port or parameter", key, self.arguments))
            checked = {
                key: self.check(key, given.get(key, each.default)) for key, each in self.arguments.items()
            }
        except GraphError as error:
            where = f"node '{name}' ({self.op})" if name else self.op
            raise GraphError(f"{where}: {error}") from None
        return Call(self, checked, name)

    def _suits(self, given: Mapping[str, Any]) -> int:
        wired = {key: value for key, value in given.items() if isinstance(value, Lazy)}
        return sum(
            fits(wired[key].kind, self.arguments[key].kind) for key in wired.keys() & self.arguments.keys()
        )

    def check(self, name: str, value: Any) -> Any:
        """The value for one argument: a lazy value of the right type, or a validated constant."""
        argument = self.arguments[name]
        if value is inspect.Parameter.empty:
            raise GraphError(f"'{name}' is missing; give it {type_name(argument.kind)}")
        if value is None and argument.default is None:
            return None
        if not isinstance(value, Lazy) and argument.takes_constant:
            return argument.validate(value)
        if not argument.is_port:
            raise GraphError(f"'{name}' is a parameter, so it takes a plain value, not a node's output")
        if is_input_kind(argument.kind):
            value = as_lazy(value, argument.kind)
        if not isinstance(value, Lazy):
            raise GraphError(
                f"'{name}' needs {type_name(argument.kind)} from another node, not {value!r:.40}"
            )
        if not fits(value.kind, argument.kind):
            raise GraphError(
                f"'{name}' needs {type_name(argument.kind)}, but {value.origin} gives "
                f"{type_name(value.kind)}; connect something that gives {type_name(argument.kind)}"
            )
        return value


def either(first: Node, *others: Node) -> Node:
    """One op for several nodes with the same name and ports. The types that it is given choose among them."""
    joint = replace(first, variants=(first, *others))
    vars(joint).update({key: value for key, value in vars(first).items() if key.startswith("__")})
    return joint


def _built_in(module: str, op: str) -> Node:
    found: Node = getattr(importlib.import_module(module), op)
    return found


def _declare(function: Callable[..., Any], split: Pattern, store: bool, tile: int, ordered: bool) -> Node:
    hints = get_type_hints(function, include_extras=True)
    signature = inspect.signature(function)
    if missing := [name for name in [*signature.parameters, "return"] if name not in hints]:
        raise GraphError(f"node {function.__name__}: annotate the type of {', '.join(map(repr, missing))}")
    arguments = {
        name: Argument(
            name,
            hints[name],
            None if Needed.within(hints[name]) else each.default,
            each.kind is not each.KEYWORD_ONLY,
        )
        for name, each in signature.parameters.items()
        if hints[name] is not Tile
    }
    returned = split.output_type(hints["return"])
    outputs = get_type_hints(returned) if hasattr(returned, "_fields") else {"": returned}
    tile_argument = next((name for name in signature.parameters if hints[name] is Tile), None)
    declared = Node(function, split, store, tile, ordered, arguments, outputs, returned, tile_argument)
    vars(declared).update(__doc__=function.__doc__, __name__=function.__name__, __signature__=signature)
    try:
        split.check(declared)
    except GraphError as error:
        raise GraphError(f"node {declared.op}: {error}") from None
    return declared


@overload
def node(function: Callable[..., Any], /) -> Node: ...
@overload
def node(
    *,
    halo: Reach | None = None,
    split: Pattern | None = None,
    store: bool = True,
    tile: int = DEFAULT_TILE,
    ordered: bool = False,
) -> Callable[[Callable[..., Any]], Node]: ...
def node(
    function: Callable[..., Any] | None = None,
    /,
    *,
    halo: Reach | None = None,
    split: Pattern | None = None,
    store: bool = True,
    tile: int = DEFAULT_TILE,
    ordered: bool = False,
) -> Node | Callable[[Callable[..., Any]], Node]:
    """Declare a node. Arguments before `*` are ports and those after it are parameters.

    `split` says how the work is divided; by default the node sees whole values. `halo=n` is short for
    `split=Local(n)`. `store=False` marks a result that is cheaper to compute again than to read.
    `tile` is the size that suits the node; a run takes the smallest that its nodes ask for, unless it is
    given one. `ordered` promises rows in the raster order of their anchors, which spares checking.
    """
    if halo is not None and split is not None:
        raise GraphError("give a node either halo or split, not both")
    pattern = split or (Whole() if halo is None else Local(halo))
    declare = functools.partial(_declare, split=pattern, store=store, tile=tile, ordered=ordered)
    return declare(function) if function else declare
