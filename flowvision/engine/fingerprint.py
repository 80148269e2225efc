"""Hashes of code and parameters that are the same in every process."""

from __future__ import annotations

import dis
import functools
import importlib
import importlib.metadata
import importlib.util
import inspect
import logging
import platform
import site
import sys
import sysconfig
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

PACKAGE = Path(__file__).parents[1]
RESULT_LIBRARIES = (
    "imagecodecs",
    "llvmlite",
    "numba",
    "numpy",
    "pillow",
    "scikit-image",
    "scipy",
    "tifffile",
)
# Entries of a class that follow its place in the file or are derived from the others.
CLASS_BOOKKEEPING = {"__dict__", "__doc__", "__firstlineno__", "__module__", "__weakref__", "__slotnames__"}
CLASS_BOOKKEEPING |= {"__dataclass_fields__", "__dataclass_params__", "__annotations__", "_abc_impl"}


def digest(*parts: object) -> str:
    """A key: 108 bits of the hash of plain values."""
    return xxhash.xxh3_128_hexdigest(repr(parts).encode(errors="backslashreplace"))[:27]


@functools.cache
def package_digest() -> str:
    """Covers flowvision's sources, the libraries that shape its results, and the kind of machine."""
    sources = [xxhash.xxh3_128_hexdigest(path.read_bytes()) for path in sorted(PACKAGE.rglob("*.py"))]
    versions = [importlib.metadata.version(name) for name in RESULT_LIBRARIES]
    return digest(sources, versions, platform.machine())


def fingerprint(value: Any) -> str:
    """Covers a value and the user's functions, classes and constants that it reaches, but no comment."""
    function = getattr(value, "function", value)
    return digest(_Walk(_top_package(getattr(function, "__module__", None))).visit(value))


def _top_package(module: str | None) -> str:
    return (module or "").partition(".")[0]


@functools.cache
def _library_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return (*folders, str(PACKAGE) + "/")


@functools.cache
def _library_version(package: str) -> str:
    if package == "flowvision" or package in sys.stdlib_module_names:
        return ""
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        owners = importlib.metadata.packages_distributions().get(package, [])
        return " ".join(importlib.metadata.version(owner) for owner in sorted(owners))


def is_library(module: str) -> bool:
    """Whether a module is installed code, which its version identifies, rather than the user's own."""
    package = _top_package(module)
    if package == "__main__":
        return False
    loaded = getattr(sys.modules.get(package), "__dict__", {})
    file = loaded.get("__file__") or next(iter(loaded.get("__path__", ())), None)
    return file.startswith(_library_folders()) if file else package in sys.stdlib_module_names


def is_users_module(name: str) -> bool:
    """Whether a loaded module is Python source of the user's own."""
    module = sys.modules.get(name)
    if not isinstance(module, types.ModuleType) or is_library(name):
        return False
    return vars(module).get("__name__") == name and str(vars(module).get("__file__")).endswith(".py")


def _code_objects(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _code_objects(constant)


class _Walk:
    """Turns a value into nested plain data, following references into the user's code."""

    def __init__(self, home: str) -> None:
        # A node's own package is followed even if it is installed.
        self.home = home if home != "flowvision" and home not in sys.stdlib_module_names else None
        self.path: list[int] = []
        self.definitions: dict[Any, int] = {}

    def is_foreign(self, module: str | None) -> bool:
        return module is not None and _top_package(module) != self.home and is_library(module)

    def visit(self, value: Any, names: tuple[str, ...] | None = None) -> Any:
        """`names` are all that may be read from the value, if it is a module; None for anything."""
        if value is None or type(value) in (bool, int, float, complex, str, bytes, range):
            return repr(value)
        if isinstance(value, types.FunctionType | type):
            if value in self.definitions:
                return "defined", self.definitions[value]
            self.definitions[value] = len(self.definitions)
        if id(value) in self.path:
            return "cycle", self.path.index(id(value))
        self.path.append(id(value))
        try:
            return self.describe(value, names)
        finally:
            self.path.pop()

    def describe(self, value: Any, names: tuple[str, ...] | None) -> Any:
        if (type(value) is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
            return str(value.dtype), value.shape, xxhash.xxh3_128_hexdigest(value.tobytes())
        if type(value) in (list, tuple):
            return type(value).__name__, [self.visit(entry) for entry in value]
        if type(value) in (set, frozenset):
            return "set", [self.visit(entry) for entry in sorted(value, key=repr)]
        if type(value) in (dict, types.MappingProxyType):
            return "dict", [(self.visit(key), self.visit(entry)) for key, entry in value.items()]
        if isinstance(value, types.ModuleType):
            return self.describe_module(value, names)
        if isinstance(value, types.FunctionType):
            # Of a dispatcher's attributes, only its overloads matter; the rest is its own bookkeeping.
            attributes = vars(value).get("registry", vars(value))
            if not self.is_foreign(value.__module__):
                return self.describe_function(value), self.visit(attributes)
        if isinstance(value, types.FunctionType | type) and self.is_foreign(value.__module__):
            if isinstance(value, types.FunctionType) and "<locals>" in value.__qualname__:
                # A library made it, perhaps from values and functions of the user's.
                return value.__module__, value.__qualname__, self.visit(_closure(value))
            return value.__module__, value.__qualname__, _library_version(_top_package(value.__module__))
        if isinstance(value, type):
            members = {name: entry for name, entry in vars(value).items() if name not in CLASS_BOOKKEEPING}
            return value.__qualname__, self.visit(value.__bases__), self.visit(members)
        return self.describe_object(value)

    def describe_module(self, module: types.ModuleType, names: tuple[str, ...] | None) -> Any:
        if self.is_foreign(module.__name__):
            return module.__name__, _library_version(_top_package(module.__name__))
        members = vars(module)
        used = [name for name in members if not name.startswith("__")] if names is None else names
        return [(name, self.visit(members[name], names)) for name in used if name in members]

    def describe_function(self, function: types.FunctionType) -> Any:
        if self.is_foreign(function.__globals__.get("__name__")):
            # A library's decorator has taken the name of a function of the user's, and wraps it.
            closure = [cell for cell in _closure(function) if np.isscalar(cell)]
            return (
                function.__code__.co_qualname,
                self.visit(closure),
                self.visit(vars(function).get("__wrapped__")),
            )
        codes = list(_code_objects(function.__code__))
        names = tuple(dict.fromkeys(name for code in codes for name in code.co_names))
        described: list[Any] = [
            self.visit((function.__defaults__, function.__kwdefaults__, _closure(function)))
        ]
        for code in codes:
            steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
            described += [code.co_exceptiontable, code.co_varnames]
            for index, step in enumerate(steps[:-1]):
                # A module that is passed around may have anything read from it.
                read = (
                    names if steps[index + 1].opname in ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM") else None
                )
                if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                    described.append(self.visit(function.__globals__.get(step.argval), read))
                elif step.opname == "IMPORT_NAME":
                    described.append(
                        self.visit(_imported(step.argval, steps[index - 2].argval, function), read)
                    )
            described += [
                (step.opname, None if isinstance(step.argval, types.CodeType) else self.visit(step.argval))
                for step in steps
            ]
        return described

    def describe_object(self, value: Any) -> Any:
        if isinstance(value, logging.Logger) or inspect.isdatadescriptor(value):
            return self.visit(getattr(value, "fget", None))
        if isinstance(value, types.MethodType):
            return self.visit((value.__func__, value.__self__))
        if self.is_foreign(type(value).__module__):
            # Nodes, Numba dispatchers, cached functions, and static and class methods.
            for attribute in ("declaration", "py_func", "__wrapped__"):
                if inspect.getattr_static(value, attribute, None) is not None:
                    return type(value).__name__, self.visit(getattr(value, attribute))
        try:
            # What pickle would save is the object's class and its whole state.
            recipe = value.__reduce_ex__(4)
        except Exception:
            return self.visit((type(value), getattr(value, "pattern", None)))
        if isinstance(recipe, str):
            return recipe, _library_version(_top_package(getattr(value, "__module__", None) or "numpy"))
        return self.visit([list(part) if isinstance(part, Iterator) else part for part in recipe])


def _closure(function: types.FunctionType) -> list[Any]:
    """A variable that has not been assigned yet has an empty cell."""
    return [None if cell == types.CellType() else cell.cell_contents for cell in function.__closure__ or ()]


def _imported(name: str, level: object, function: types.FunctionType) -> types.ModuleType | None:
    """The module that an import inside a function will load."""
    try:
        dots = "." * level if isinstance(level, int) else ""
        return importlib.import_module(dots + name, function.__globals__.get("__package__"))
    except ImportError:
        return None
