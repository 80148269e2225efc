"""Values as bytes, without pickle: a JSON description followed by the raw arrays."""

import functools
import json
import struct
from collections import Counter
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from flowvision.engine.boxes import Box
from flowvision.engine.errors import StorageError
from flowvision.engine.rasters import Raster
from flowvision.engine.values import Array, Value

ALIGNMENT = 8
# Describing a table's fields takes NumPy longer than writing a small table does.
_described = functools.lru_cache(maxsize=256)(dtype_to_descr)


def encode(value: Any) -> list[bytes | Array]:
    """Buffers whose concatenation `decode` turns back into `value`. Arrays are not copied."""
    encoder = _Encoder()
    header = json.dumps(encoder.describe(value)).encode()
    header += b" " * (-len(header) % ALIGNMENT)
    return [struct.pack("<Q", len(header)) + header, *encoder.buffers]


class _Encoder:
    """Not a recursive closure, whose cycle would keep the arrays alive until a garbage collection."""

    def __init__(self) -> None:
        self.buffers: list[bytes | Array] = []
        self.size = 0

    def describe(self, part: Any) -> Any:
        # A subclass would come back as its base, and behave differently from the fresh value.
        if (type(part) is np.ndarray or isinstance(part, Raster | np.generic)) and not part.dtype.hasobject:
            start, padding = self.size, -part.nbytes % ALIGNMENT
            self.buffers += [np.ascontiguousarray(part).reshape(-1).view(np.uint8), bytes(padding)]
            self.size += part.nbytes + padding
            shape = part.shape if isinstance(part, np.ndarray) else None
            return {"array": [_described(part.dtype), shape, start, part.nbytes]}
        if part is None or type(part) in (bool, int, float, str):
            return part
        if type(part) is list:
            return [self.describe(entry) for entry in part]
        if type(part) in (tuple, Box):
            return {type(part).__name__: self.describe(list(part))}
        if type(part) in (dict, Counter):
            return {type(part).__name__: [self.describe(list(pair)) for pair in part.items()]}
        if isinstance(part, Value):
            named = {field.name: self.describe(getattr(part, field.name)) for field in fields(part)}
            return {"value": [part.type_name(), named]}
        raise StorageError(
            f"a {type(part).__name__} cannot be stored; return numbers, text, arrays, lists, dicts "
            "or a dataclass that derives from fv.Value"
        )


def describe_encoded(data: memoryview) -> Any:
    """The JSON description alone, in which numbers, text and lists stand as they are."""
    return json.loads(bytes(data[8 : _arrays_start(data)]))


def decode(data: memoryview) -> Any:
    """The value that was encoded. Its arrays are read-only views of `data`."""
    return _build(describe_encoded(data), data[_arrays_start(data) :])


def _arrays_start(data: memoryview) -> int:
    return 8 + int.from_bytes(data[:8], "little")


def _build(part: Any, arrays: memoryview) -> Any:
    match part:
        case list():
            return [_build(entry, arrays) for entry in part]
        case {"array": [descr, shape, start, size]}:
            array = np.frombuffer(arrays[start : start + size], descr_to_dtype(descr))
            return array[0] if shape is None else array.reshape(shape)
        case {"tuple": entries}:
            return tuple(_build(entries, arrays))
        case {"Box": entries}:
            return Box(*_build(entries, arrays))
        case {"dict": pairs}:
            return dict(_build(pairs, arrays))
        case {"Counter": pairs}:
            return Counter(dict(_build(pairs, arrays)))
        case {"value": [name, named]}:
            value = object.__new__(Value.named(name))
            vars(value).update({key: _build(entry, arrays) for key, entry in named.items()})
            return value
    return part


def size_of(value: Any) -> int:
    """Roughly the memory that a value holds."""
    if isinstance(value, np.ndarray):
        return value.nbytes + 100
    if isinstance(value, Value):
        return sum(size_of(getattr(value, name)) for name in value.__dataclass_fields__)
    return sum(map(size_of, value)) if isinstance(value, list | tuple) else 100
