"""Applying an encoding: from columns to a matrix of features."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.base.memory import require_memory
from passband.data.encoding.cells import Cells
from passband.data.encoding.fitting import category_keys
from passband.data.encoding.stored import PERIODS, ColumnCode, Scaling
from passband.data.table import is_number, to_numpy
from passband.kernels.threads import parallel_map

_CELLS_IN_CACHE = 2**17


class Entries(NamedTuple):
    """One entry in each row of a matrix. Either part may be the same for all rows."""

    columns: Array | int
    values: Array | float


def column_entries(code: ColumnCode, cells: Cells, first: int) -> list[Entries]:
    """The column's features, as ``column_features`` names them, from the ``first`` on."""
    name, values, gaps = code["name"], cells.values, cells.gaps
    dense: list[Array] = []
    if "number" in code:
        if gaps.any():
            if "fill" not in code:
                raise PassbandError(f"the column {name!r} has gaps, which this model cannot take")
            values = np.where(gaps, code["fill"], values)
        dense.append(_scaled(name, values, code["number"]))
    if "log" in code:
        dense.append(_scaled(name, np.arcsinh(values / code["unit"]), code["log"]))
    for cycle in code.get("cycles", []):
        turns = values / PERIODS[cycle]
        angle = (2 * np.pi * (turns - np.floor(turns))).astype(np.float32)
        dense += [np.where(gaps, 0, wave(angle)) for wave in (np.sin, np.cos)]
    if "length" in code:
        if values.shape[1] != code["length"] and not gaps.all():
            raise PassbandError(
                f"the column {name!r} held lists of {code['length']} numbers in training, and now "
                f"holds lists of {values.shape[1]}"
            )
        rows = _scaled(name, np.nan_to_num(values), {"shift": 0, "scale": 1})
        dense += list(np.broadcast_to(rows, (len(rows), code["length"])).T)
    entries = [Entries(first + place, each) for place, each in enumerate(dense)]
    first += len(dense)
    if "categories" in code:
        places = category_places(code, cells)
        entries.append(Entries(first + np.maximum(places, 0), places >= 0))
        first += len(code["categories"])
    return [*entries, Entries(first, gaps)] if code.get("flags_gaps") else entries


def to_matrix(entries: Sequence[Entries], rows: int, width: int, is_sparse: bool) -> Any:
    """In float32. It is filled a few rows at a time, which stay in the cache."""
    slots = len(entries)
    require_memory(rows * (8 * slots if is_sparse else 4 * width), f"{width:,} features a node")
    data = np.zeros((rows, slots if is_sparse else width), np.float32)
    indices = np.empty((rows, slots if is_sparse else 0), np.int32)
    step = max(_CELLS_IN_CACHE // max(slots, 1), 256)
    each_values = [np.broadcast_to(each.values, rows) for each in entries]
    fixed = np.array([e.columns if isinstance(e.columns, int) else 0 for e in entries], np.int32)
    varying = [
        (slot, e.columns) for slot, e in enumerate(entries) if not isinstance(e.columns, int)
    ]

    def fill(start: int) -> None:
        span = slice(start, start + step)
        values = np.array([each[span] for each in each_values], np.float32).T
        columns = indices[span] if is_sparse else np.empty(values.shape, np.int32)
        columns[:] = fixed
        for slot, each in varying:
            columns[:, slot] = each[span]
        if is_sparse:
            data[span] = values
        else:
            np.put_along_axis(data[span], columns, values, axis=1)

    parallel_map(fill, range(0, rows if slots else 0, step))
    if not is_sparse:
        return data
    starts = np.arange(rows + 1, dtype=np.int32 if data.size < 2**31 else np.int64) * slots
    matrix = sp.csr_array((data.ravel(), indices.ravel(), starts), (rows, width))
    matrix.eliminate_zeros()
    return matrix


def _scaled(name: str, values: Array, scaling: Scaling) -> Array:
    if scaling["shift"] or scaling["scale"] != 1:
        values = values - scaling["shift"]
        values /= scaling["scale"]
    with np.errstate(over="ignore"):
        values = values.astype(np.float32)
    if not np.isfinite(values).all():
        raise PassbandError(f"the column {name!r} holds a number that is too large for float32")
    return values


def category_places(code: ColumnCode, cells: Cells) -> Array:
    """Each cell's place among the categories, or -1 for a gap or an unknown value."""
    codes, distinct = cells.coded
    keys = pa.array(category_keys(distinct, code.get("is_hashed", False)), pa.string())
    found = pc.index_in(keys, pa.array(code["categories"], pa.string()))
    if cells.holds == "text" and len(found) and found.null_count == len(found):
        # Unseen values are fine. Only numbers in place of all the text show another kind of column.
        examples = distinct[:100].to_pylist()
        are_numbers = all(is_number(text) or text in ("true", "false") for text in examples)
        if are_numbers and not code.get("has_numerals"):
            raise PassbandError(
                f"the column {code['name']!r} held text in training, and now holds numbers such "
                f"as {examples[0]}"
            )
    return np.append(to_numpy(found.fill_null(-1)), np.int32(-1))[codes]
