"""Writing tables a block at a time, as CSV, Parquet, Zarr or GeoJSON."""

from __future__ import annotations

import json
import operator
import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import numpy as np

from flowvision.engine.errors import GraphError
from flowvision.engine.placement import Placement
from flowvision.engine.places import locate, zarr_store
from flowvision.engine.values import Array
from flowvision.io.formats import OUTPUT_ATTRIBUTE
from flowvision.io.geojson import features

Columns = dict[str, Array]
BUFFERED_ROWS = 2**16
BUFFERED_BLOCKS = 1024
FORMULA = re.compile(r"\s*[-+=@]|[\t\r]")
# Numbers, and bare signs such as a line's label.
HARMLESS = re.compile(r"[-+=@]|[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
PATH_COLUMNS = ("image", "file")


def join_columns(blocks: list[Columns]) -> Columns:
    """Blocks with the same columns, end to end. An empty block's dtypes do not count."""
    blocks = [block for block in blocks if row_count(block)] or blocks[:1]
    for block in blocks:
        _check_names(block, blocks[0])
    return (
        blocks[0]
        if len(blocks) == 1
        else {name: np.concatenate([b[name] for b in blocks]) for name in blocks[0]}
    )


def _check_names(columns: Iterable[str], expected: Iterable[str]) -> None:
    if odd := set(columns) ^ set(expected):
        raise GraphError(
            f"only some images have the column '{min(odd)}'; a node must always return the same ones"
        )


def row_count(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


class TableWriter(ABC):
    """Small blocks are gathered first, since each write has a fixed cost."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._blocks: list[Columns] = []
        self._rows = 0
        self._has_begun = False
        self._dtypes: dict[str, np.dtype[Any]] = {}

    def add(self, columns: Columns, placement: Placement | None = None) -> None:
        """`placement` says where the pixels of these rows lie."""
        if (rows := row_count(columns)) or not self._blocks:
            self._blocks.append(columns)
        self._rows += rows
        if self._rows >= BUFFERED_ROWS or len(self._blocks) >= BUFFERED_BLOCKS:
            self._flush()

    def close(self) -> None:
        if self._rows or not self._has_begun:
            self._flush()
        self._finish()

    def _flush(self) -> None:
        columns = join_columns(self._blocks or [{"image": np.array([], str)}])
        self._dtypes = self._dtypes or {name: column.dtype for name, column in columns.items()}
        _check_names(columns, self._dtypes)
        for name, dtype in self._dtypes.items():
            if dtype.kind not in "OU" and not np.can_cast(columns[name].dtype, dtype):
                raise GraphError(
                    f"the column '{name}' held {dtype} and now {columns[name].dtype}; return one type"
                )
        self._write({name: columns[name] for name in self._dtypes})
        self._blocks, self._rows, self._has_begun = [], 0, True

    def _create(self) -> Any:
        filesystem, path = locate(self.url)
        return filesystem.open(path, "wb")

    @abstractmethod
    def _write(self, columns: Columns) -> None: ...

    @abstractmethod
    def _finish(self) -> None: ...


def _runs(column: Array) -> tuple[list[Any], list[int]]:
    """Cells, and how often each stands in a row: an image's path fills hundreds."""
    starts = np.flatnonzero(np.r_[True, column[1:] != column[:-1]][: len(column)])
    return column[starts].tolist(), np.diff(starts, append=len(column)).tolist()


def _as_arrow(column: Array) -> Any:
    """From buffers where it can be, since `pyarrow.array` imports pandas, which outlasts a small run."""
    import pyarrow

    cells, repeats = _runs(column) if column.dtype.kind in "OU" else (None, [])
    if cells is not None and set(map(type, cells)) <= {str}:
        texts = [cell.encode() for cell in cells]
        ends = np.repeat([0, *map(len, texts)], [1, *repeats]).cumsum(dtype=np.int32)
        kind, parts = pyarrow.string(), [ends, b"".join(map(operator.mul, texts, repeats))]
    elif column.dtype.kind == "b":
        kind, parts = pyarrow.bool_(), [np.packbits(column, bitorder="little")]
    elif column.dtype.kind in "iuf" and column.dtype.isnative and column.ndim == 1:
        kind, parts = pyarrow.from_numpy_dtype(column.dtype), [np.ascontiguousarray(column)]
    else:
        return pyarrow.array(column, None if cells is None else pyarrow.string())
    return pyarrow.Array.from_buffers(kind, len(column), [None, *map(pyarrow.py_buffer, parts)])


class ArrowWriter(TableWriter):
    def _write(self, columns: Columns) -> None:
        import pyarrow

        table = pyarrow.Table.from_arrays([_as_arrow(column) for column in columns.values()], list(columns))
        if not self._has_begun:
            self._file, self._schema = self._create(), table.schema
            self._writer = self._open(self._file, table.schema)
        self._writer.write_table(table if table.schema == self._schema else table.cast(self._schema))

    def _finish(self) -> None:
        self._writer.close()
        self._file.close()

    @abstractmethod
    def _open(self, file: Any, schema: Any) -> Any: ...


def as_text(cell: str, guard: str = "'") -> str:
    """A cell that no spreadsheet takes for a formula."""
    return guard + cell if FORMULA.match(cell) and not HARMLESS.fullmatch(cell) else cell


def _as_texts(name: str, column: Array) -> Array:
    if column.dtype.kind not in "OU":
        return column
    # After ./ a path still leads to its file.
    cells, guard = column.tolist(), "./" if name in PATH_COLUMNS else "'"
    changed = {cell: text for cell in set(cells) if cell and (text := as_text(cell, guard)) != cell}
    return np.array([changed.get(cell, cell) for cell in cells], object) if changed else column


class CsvWriter(ArrowWriter):
    def _write(self, columns: Columns) -> None:
        super()._write({as_text(name): _as_texts(name, column) for name, column in columns.items()})

    def _open(self, file: Any, schema: Any) -> Any:
        from pyarrow import csv

        quoting = "none" if all(name.replace(".", "_").isidentifier() for name in schema.names) else "needed"
        return csv.CSVWriter(file, schema, write_options=csv.WriteOptions(quoting_header=quoting))


class ParquetWriter(ArrowWriter):
    def _open(self, file: Any, schema: Any) -> Any:
        from pyarrow import parquet

        return parquet.ParquetWriter(
            file, schema, use_dictionary=[each.name for each in schema if each.type == "string"]
        )


class ZarrWriter(TableWriter):
    """An array per column along the dimension `row`, as `xarray.open_zarr` expects."""

    def _write(self, columns: Columns) -> None:
        import zarr

        if not self._has_begun:
            self._group = zarr.create_group(
                zarr_store(self.url), attributes={OUTPUT_ATTRIBUTE: 1}, overwrite=True
            )
            self._arrays = {
                name: self._group.create_array(
                    name,
                    shape=(0,),
                    dtype=str if column.dtype.kind in "OU" else column.dtype,
                    chunks=(BUFFERED_ROWS,),
                    dimension_names=["row"],
                )
                for name, column in columns.items()
            }
        for name, column in columns.items():
            self._arrays[name].append(column.astype(self._arrays[name].dtype))

    def _finish(self) -> None:
        import zarr

        # Without this, xarray warns, and lists the store for the columns.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
            zarr.consolidate_metadata(self._group.store)


class GeoJsonWriter(TableWriter):
    """One collection, with a feature on each line."""

    _placement: Placement | None = None

    def add(self, columns: Columns, placement: Placement | None = None) -> None:
        if self._rows and placement != self._placement:
            self._flush()
        self._placement = placement
        super().add(columns)

    def _write(self, columns: Columns) -> None:
        if not self._has_begun:
            self._file, self._comma = self._create(), ""
            self._file.write(b'{"type": "FeatureCollection", "features": [')
        for feature in features(columns, self._placement):
            self._file.write(f"{self._comma}\n{json.dumps(feature, ensure_ascii=False)}".encode())
            self._comma = ","

    def _finish(self) -> None:
        self._file.write(b"\n]}\n")
        self._file.close()


TABLE_WRITERS: dict[str, type[TableWriter]] = {
    "csv": CsvWriter,
    "parquet": ParquetWriter,
    "zarr": ZarrWriter,
    "geojson": GeoJsonWriter,
}
