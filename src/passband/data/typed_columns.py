"""The columns of a DataFrame or a Parquet file, brought to the few types that readers expect.

Those are strings, numbers, booleans, dates, durations and lists. Categories become strings.
"""

import uuid
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

type Named = list[tuple[str, Any]]
"""Arrow columns with their names."""


def frame_columns(frame: Any) -> Named:
    """An index comes first, unless it has no name and only counts the rows."""
    index = frame.index
    is_numbered = index.names == [None] and index.dtype.kind in "iu"
    is_count = is_numbered and np.array_equal(index, np.arange(len(index)))
    levels = [] if is_count else [index.get_level_values(n) for n in range(index.nlevels)]
    # set_index(drop=False) leaves the same column in both places.
    levels = [level for level in levels if level.name is None or level.name not in frame.columns]
    named = [(level.name, level.to_series()) for level in levels] + list(frame.items())
    return [(_name(name), _from_series(series)) for name, series in named]


def stored_columns(table: Any) -> Named:
    """The columns of an Arrow table. The index that pandas stored in it comes first."""
    stored = (table.schema.pandas_metadata or {}).get("index_columns", [])
    named = [(name, simplified(table.column(n))) for n, name in enumerate(table.column_names)]
    named.sort(key=lambda pair: not (pair[0] in stored or pair[0].startswith("__index_level_")))
    named = [("" if name.startswith("__index_level_") else name, cells) for name, cells in named]
    # pandas stores a RangeIndex as its three numbers, and not as a column.
    for index in (each for each in stored if isinstance(each, dict)):
        rows = range(index["start"], index["stop"], index["step"])
        is_count = index["name"] is None and rows == range(len(rows))
        if len(rows) == table.num_rows and not is_count and index["name"] not in table.column_names:
            named.insert(0, (_name(index["name"]), pa.chunked_array([pa.array(rows)])))
    return named


def from_objects(values: list[Any]) -> Any:
    """Python values as a column. If they differ in type, they become text."""
    try:
        cells = pa.array(values, from_pandas=True)
    except pa.ArrowException, OverflowError, TypeError:
        cells = _as_text(values)
    return simplified(pa.chunked_array([cells]))


def simplified(cells: Any) -> Any:
    kind = cells.type
    if pa.types.is_dictionary(kind):
        cells = simplified(cells.cast(kind.value_type))
        return cells.cast("string")
    if isinstance(kind, pa.BaseExtensionType):
        storage = [chunk.storage for chunk in cells.chunks]
        return simplified(pa.chunked_array(storage, kind.storage_type))
    if kind == pa.binary(16):
        values = [value and uuid.UUID(bytes=value) for value in cells.to_pylist()]
        return pa.chunked_array([_as_text(values)])
    if "binary" in str(kind) and not pa.types.is_nested(kind):
        try:
            return cells.cast("string")
        except pa.ArrowException:
            return pa.chunked_array([_as_text([v and v.hex() for v in cells.to_pylist()])])
    if pa.types.is_decimal(kind):
        with suppress(pa.ArrowInvalid):
            return cells.cast("float64" if kind.scale else "int64")
        return cells.cast("string")
    if pa.types.is_float16(kind):
        return cells.cast("float32")
    is_text = pa.types.is_large_string, pa.types.is_string_view, pa.types.is_null
    return cells.cast("string") if any(test(kind) for test in is_text) else cells


def _from_series(series: Any) -> Any:
    if hasattr(series, "sparse"):
        series = series.sparse.to_dense()
    values_type = getattr(series.dtype, "categories", series).dtype
    # Arrow would keep only the inner numbers of periods and intervals.
    if not str(values_type).startswith(("period", "interval")):
        with suppress(pa.ArrowException, OverflowError, TypeError):
            cells = pa.array(series, from_pandas=True)
            return simplified(cells if hasattr(cells, "chunks") else pa.chunked_array([cells]))
    values = series.astype(object).where(series.notna(), None).tolist()
    return pa.chunked_array([_as_text(values)])


def _as_text(values: list[Any]) -> Any:
    return pa.array([None if value is None else str(value) for value in values], pa.string())


def _name(label: Any) -> str:
    """A column's label as text. That of several levels, as ``agg`` makes it, is joined."""
    parts = label if isinstance(label, tuple) else [label]
    return " ".join(str(part) for part in parts if part is not None).strip()
