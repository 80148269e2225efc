"""Compiling kernels: serial, free of the GIL, without fast-math, and cached on disk."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import cgutils, event
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.extending import intrinsic

from flowvision.engine.fingerprint import PACKAGE, digest

Function = TypeVar("Function", bound=Callable[..., Any])

IMPORT = re.compile(r"^from flowvision\.(vision[\w.]+|engine\.tables) import (\w*)", re.MULTILINE)


@functools.cache
def _source_digest(module: str) -> str:
    """Numba notices edits only in a kernel's own file; this covers all that the file imports."""
    source = (PACKAGE / f"{module.replace('.', '/')}.py").read_text(encoding="utf-8")
    imported = [
        f"{parent}.{name}" if (PACKAGE / parent.replace(".", "/")).is_dir() else parent
        for parent, name in IMPORT.findall(source)
    ]
    return digest(source, [_source_digest(each) for each in imported])


@functools.cache
def _cache_folder(source_digest: str) -> str | None:
    """None if nothing can be written there; kernels are then compiled by each process."""
    root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("flowvision"))
    folder = root / "kernels" / source_digest
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file in folder.glob("*/*.nb[ic]"):
            # A crash can leave a file cut short, on which Numba would fail for ever. Pickles end in a dot.
            if not file.read_bytes().endswith(b"."):
                file.unlink()
    except OSError:
        return None
    return str(folder) if os.access(folder, os.W_OK) else None


def _ignore_literals(compiled: Any) -> None:
    """Numba would compile a kernel anew for each constant that another kernel passes to it."""
    if typed := getattr(compiled, "get_call_template", None):
        compiled.get_call_template = lambda given, named: typed(
            tuple(map(numba.types.unliteral, given)), named
        )


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first load its compiler and SciPy's BLAS. Machine code needs just the runtime."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def _cache_on_first_use(compiled: Any, source_digest: str) -> None:
    """Opening a cache touches the disk, and a run uses few of the kernels that it imports."""

    def compile_first(signature: Any) -> Any:
        with global_compiler_lock:
            if vars(compiled).pop("compile", None) and (folder := _cache_folder(source_digest)):
                settings = vars(numba.config)
                users_folder, settings["CACHE_DIR"] = settings["CACHE_DIR"], folder
                try:
                    compiled._cache = _Cache(compiled.py_func)
                finally:
                    settings["CACHE_DIR"] = users_folder
        return compiled.compile(signature)

    compiled.compile = compile_first


def _compile(function: Function, **options: Any) -> Function:
    compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
    _ignore_literals(compiled)
    # Hashed now, since the file may be edited before the kernel is first used.
    _cache_on_first_use(compiled, _source_digest(function.__module__.removeprefix("flowvision.")))
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    # Left unsaid, `_nrt` would be inherited from whichever kernel first calls this one.
    return _compile(function, no_cfunc_wrapper=True, _nrt=True)


def inlined(function: Function) -> Function:
    """A small kernel for inner loops, where a call would cost more than its work."""
    return _compile(function, no_cfunc_wrapper=True, forceinline=True)


def borrowing(function: Function) -> Function:
    """A kernel that neither makes nor returns an array, and so need not count references to its arguments.

    Counting is atomic, and can take a third of the time of a kernel that passes arrays to others.
    """
    return _compile(function, no_cfunc_wrapper=True, _nrt=False)


@contextmanager
def announcing_compilation(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once if a kernel has to be compiled, so that the wait is explained."""
    unsaid = [announce]

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            if unsaid:
                unsaid.pop()()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield


def _bit_counter(count: Callable[[Any, Any, Any], Any]) -> Any:
    def typer(typing_context: Any, word: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return count(builder, arguments[0], context.get_constant(numba.boolean, False))

        return numba.int64(numba.uint64), generate

    return intrinsic(typer)


trailing_zeros = _bit_counter(lambda builder, word, false: builder.cttz(word, false))
count_ones = _bit_counter(lambda builder, word, false: builder.ctpop(word))


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def on_stack(typing_context: Any, count: Any, kind: Any) -> Any:
    """Room for `numba.carray`. The compiler knows that it overlaps nothing, and so can vectorise freely."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(kind.dtype), count.literal_value)

    return numba.types.CPointer(kind.dtype)(count, kind), generate
