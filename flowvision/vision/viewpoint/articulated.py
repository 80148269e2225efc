"""A model whose shape depends on named lengths and angles (Lowe 7.6)."""

from __future__ import annotations

import graphlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from flowvision.engine.errors import InputError, unknown
from flowvision.engine.values import Array
from flowvision.vision.viewpoint.joints import HINGE, JOINT, NO_JOINT, SLIDE, STRETCH, articulate_all
from flowvision.vision.viewpoint.parts import (
    Hinge,
    Joint,
    Parameter,
    Part,
    Slide,
    Stretch,
    direction,
    numbers,
    triangles,
)

KINDS = {Hinge: HINGE, Slide: SLIDE, Stretch: STRETCH}
SHORTEST_STRETCH = 0.01  # Of the drawn length. A negative length would mirror the part.


class ArticulatedModel:
    """Rigid parts on hinges, slides and stretches. Joints that name the same parameter move together.

    `parameters` holds a `Parameter` for each name, or just the value at which the model is drawn.
    """

    def __init__(
        self, parts: Mapping[str, Part], parameters: Mapping[str, Parameter | float] | None = None
    ) -> None:
        self.parts = dict(parts)
        self.parameters = {name: _checked(name, each) for name, each in (parameters or {}).items()}
        self.joints = np.empty(0, JOINT)
        self._first_joints: dict[str, int] = {}
        self._points: dict[str, tuple[Array, int]] = {}
        self._meshes: dict[str, tuple[Array, Array]] = {}
        for name in self._parents_first():
            try:
                self._add(name, self.parts[name])
            except InputError as error:
                raise InputError(f"the part '{name}': {error}") from None
        if not self._points and not any(len(vertices) for vertices, _ in self._meshes.values()):
            raise InputError("the model has no points and no vertices")
        self.is_angle = np.zeros(len(self.parameters), bool)
        self.limits = np.array([_limits(each) for each in self.parameters.values()]).reshape(-1, 2)
        for index, name in enumerate(self.parameters):
            joints = self.joints[self.joints["parameter"] == index]
            if not len(joints):
                raise InputError(f"no joint uses the parameter '{name}'")
            self.is_angle[index] = (joints["kind"] == HINGE).all()
            if (joints["kind"] == STRETCH).any() and self.parameters[name].min is None:
                self.limits[index, 0] = SHORTEST_STRETCH * self.parameters[name].value

    def __repr__(self) -> str:
        parameters = ", ".join(self.parameters) or "none"
        return f"<ArticulatedModel of {', '.join(self.parts)}; parameters: {parameters}>"

    def mesh(self, values: Mapping[str, float] | None = None) -> tuple[Array, Array]:
        """The vertices (n, 3) and triangles (m, 3) of all parts in turn. Other parameters stay as drawn."""
        meshes = [self._meshes[name] for name in self.parts]
        offsets = np.cumsum([0, *(len(vertices) for vertices, _ in meshes[:-1])])
        faces = np.concatenate([faces + offset for (_, faces), offset in zip(meshes, offsets, strict=True)])
        return articulate_all(*self._vertices(), self.joints, self.values(values)), faces

    def points(self, names: Sequence[Any], values: Mapping[str, float] | None = None) -> Array:
        """Where these named points, or numbered vertices, lie (n, 3) for some parameter values."""
        return articulate_all(*self.locate(names), self.joints, self.values(values))

    def values(self, given: Mapping[str, float] | None = None) -> Array:
        """A value for each parameter in turn, checked against its limits."""
        values = {name: each.value for name, each in self.parameters.items()}
        for name, value in (given or {}).items():
            if name not in values:
                raise InputError(unknown("parameter", name, values))
            low, high = self.limits[list(values).index(name)]
            values[name] = float(numbers(f"the parameter '{name}'", value))
            if not low <= values[name] <= high:
                raise InputError(
                    f"the parameter '{name}' runs from {low:g} to {high:g}, so cannot be {value}"
                )
        return np.array(list(values.values()), float)

    def locate(self, names: Sequence[Any]) -> tuple[Array, Array]:
        """Points as drawn, and the first joint of each. A name is `part.point`, or a unique `point`."""
        vertices, first_joints = self._vertices()
        found = []
        for name in names:
            if isinstance(name, str):
                found.append(self._points[self._full_name(name)])
            elif isinstance(name, int | np.integer) and 0 <= name < len(vertices):
                found.append((vertices[name], first_joints[name]))
            else:
                raise InputError(
                    f"{name!r:.40} is neither the name of a model's point nor the number of one of its "
                    f"{len(vertices)} vertices"
                )
        points = np.array([point for point, _ in found], float).reshape(-1, 3)
        return points, np.array([joint for _, joint in found], np.int64)

    def _full_name(self, name: str) -> str:
        fitting = [name] if name in self._points else [n for n in self._points if n.endswith(f".{name}")]
        if not fitting:
            raise InputError(unknown("point", str(name), self._points))
        if len(fitting) > 1:
            raise InputError(f"several parts have the point '{name}'; say {' or '.join(fitting)}")
        return fitting[0]

    def _vertices(self) -> tuple[Array, Array]:
        vertices = [self._meshes[name][0] for name in self.parts]
        first_joints = np.array([self._first_joints[name] for name in self.parts], np.int64)
        return np.concatenate(vertices), np.repeat(first_joints, list(map(len, vertices)))

    def _parents_first(self) -> list[str]:
        for name, part in self.parts.items():
            if part.parent is not None and part.parent not in self.parts:
                raise InputError(f"the part '{name}': {unknown('parent', part.parent, self.parts)}")
        parents = {name: [part.parent] if part.parent else [] for name, part in self.parts.items()}
        try:
            return list(graphlib.TopologicalSorter(parents).static_order())
        except graphlib.CycleError as error:
            raise InputError(f"the parts hang on each other in a loop: {', '.join(error.args[1])}") from None

    def _add(self, name: str, part: Part) -> None:
        origin = numbers("the origin", part.origin, 3)
        chain = np.array([self._row(joint, origin) for joint in part.joints], JOINT)
        if part.parent:
            chain = np.concatenate([chain, self._carrying(part.parent, origin)])
        first = self._first_joints[name] = len(self.joints) if len(chain) else NO_JOINT
        chain["next"] = [*range(first + 1, first + len(chain)), NO_JOINT][: len(chain)]
        self.joints = np.concatenate([self.joints, chain])
        for point, xyz in part.points.items():
            self._points[f"{name}.{point}"] = numbers(f"the point '{point}'", xyz, 3), first
        vertices = numbers("the vertices", part.vertices, -1, 3)
        self._meshes[name] = vertices, triangles(part.faces, len(vertices))

    def _carrying(self, parent: str, origin: Array) -> Array:
        """The joints of a parent, with each stretch turned into the slide that it gives to `origin`."""
        indices, index = [], self._first_joints[parent]
        while index != NO_JOINT:
            indices.append(index)
            index = self.joints["next"][index]
        chain = self.joints[indices]
        is_stretch = chain["kind"] == STRETCH
        chain["rate"] *= np.where(is_stretch, ((origin - chain["origin"]) * chain["axis"]).sum(axis=1), 1)
        chain["kind"][is_stretch] = SLIDE
        return chain

    def _row(self, joint: Joint, origin: Array) -> tuple[Any, ...]:
        if type(joint) not in KINDS:
            raise InputError(f"a joint is a Hinge, a Slide or a Stretch, not {joint!r:.40}")
        if joint.parameter not in self.parameters:
            raise InputError(unknown("parameter", joint.parameter, self.parameters))
        kind, drawn = KINDS[type(joint)], self.parameters[joint.parameter].value
        if kind == STRETCH and drawn <= 0:
            raise InputError(f"'{joint.parameter}' stretches it, so its value must be the length as drawn")
        unit = math.radians(1) if kind == HINGE else 1 / drawn if kind == STRETCH else 1
        rate, axis = unit * numbers("a factor", joint.factor), direction("an axis", joint.axis)
        return kind, list(self.parameters).index(joint.parameter), NO_JOINT, rate, drawn, origin, axis


def _limits(parameter: Parameter) -> tuple[float, float]:
    low, high = parameter.min, parameter.max
    return -math.inf if low is None else low, math.inf if high is None else high


def _checked(name: str, given: Parameter | float) -> Parameter:
    fields = (given.value, given.min, given.max) if isinstance(given, Parameter) else (given, None, None)
    what = f"the parameter '{name}'"
    low, high = (None if limit is None else float(numbers(what, limit)) for limit in fields[1:])
    parameter = Parameter(float(numbers(what, fields[0])), low, high)
    if not _limits(parameter)[0] <= parameter.value <= _limits(parameter)[1]:
        raise InputError(f"{what} has the value {parameter.value:g}, which is not between its min and max")
    return parameter
