"""Applying an encoding: from columns to a matrix of features."""

from collections.abc import Callable, Sequence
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

# Whole columns of features would be written to fresh memory, which costs more than the arithmetic.
_ROWS_AT_ONCE = 20_000
_CELLS_IN_CACHE = 2**17

type Rows = slice | Array


class Entries(NamedTuple):
    """One entry in each of some rows of a matrix. Either part may be the same for all rows."""

    columns: Array | int
    values: Array | float


def column_encoder(code: ColumnCode, cells: Cells, first: int) -> Callable[[Rows], list[Entries]]:
    """It gives some rows' features, as ``column_features`` names them, from the ``first`` on."""
    name, has_gaps = code["name"], bool(cells.gaps.any())
    if "number" in code and has_gaps and "fill" not in code:
        raise PassbandError(f"the column {name!r} has gaps, which this model cannot take")
    if "length" in code and cells.values.shape[1] != code["length"] and not cells.gaps.all():
        raise PassbandError(
            f"the column {name!r} held lists of {code['length']} numbers in training, and now "
            f"holds lists of {cells.values.shape[1]}"
        )
    places = category_places(code, cells) if "categories" in code else None

    def entries(rows: Rows) -> list[Entries]:
        gaps = cells.gaps[rows]
        dense = [] if cells.holds == "text" else _quantities(code, cells.values[rows], gaps)
        found = [Entries(first + place, each) for place, each in enumerate(dense)]
        start = first + len(dense)
        if places is not None:
            own = places.take(cells.coded[0][rows])
            found.append(Entries(start + np.maximum(own, 0), own >= 0))
            start += len(code["categories"])
        return [*found, Entries(start, gaps)] if code.get("flags_gaps") else found

    return entries


def to_matrix(
    entries: Callable[[slice], Sequence[Entries]], rows: int, width: int, is_sparse: bool
) -> Any:
    """In float32. ``entries`` gives those of some rows, and as many for any rows."""
    slots = len(entries(slice(1)))
    require_memory(rows * (8 * slots if is_sparse else 4 * width), f"{width:,} features a node")
    data = np.zeros((rows, slots if is_sparse else width), np.float32)
    indices = np.empty((rows, slots if is_sparse else 0), np.int32)
    step = max(_CELLS_IN_CACHE // max(slots, 1), 256)

    def fill(start: int) -> None:
        span = slice(start, start + _ROWS_AT_ONCE)
        own, block, places = entries(span), data[span], indices[span]
        values = np.empty((slots, len(block)), np.float32)
        for slot, each in enumerate(own):
            values[slot] = each.values
        fixed = np.array([e.columns if isinstance(e.columns, int) else 0 for e in own], np.int32)
        varying = [(s, e.columns) for s, e in enumerate(own) if not isinstance(e.columns, int)]
        # Columns become rows a few at a time, which stay in the cache.
        for part in (slice(row, row + step) for row in range(0, len(block), step)):
            columns = places[part] if is_sparse else np.empty((len(block[part]), slots), np.int32)
            columns[:] = fixed
            for slot, chosen in varying:
                columns[:, slot] = chosen[part]
            if is_sparse:
                block[part] = values[:, part].T
            else:
                np.put_along_axis(block[part], columns, values[:, part].T, axis=1)

    parallel_map(fill, range(0, rows if slots else 0, _ROWS_AT_ONCE))
    if not is_sparse:
        return data
    starts = np.arange(rows + 1, dtype=np.int32 if data.size < 2**31 else np.int64) * slots
    matrix = sp.csr_array((data.ravel(), indices.ravel(), starts), (rows, width))
    matrix.eliminate_zeros()
    return matrix


def _quantities(code: ColumnCode, values: Array, gaps: Array) -> list[Array]:
    """The features that come before the categories."""
    name, dense = code["name"], []
    if "number" in code:
        values = np.where(gaps, code["fill"], values) if gaps.any() else values
        dense.append(_scaled(name, values, code["number"]))
    if "log" in code:
        dense.append(_scaled(name, np.arcsinh(values / code["unit"]), code["log"]))
    for cycle in code.get("cycles", []):
        turns = values / PERIODS[cycle]
        angle = (2 * np.pi * (turns - np.floor(turns))).astype(np.float32)
        dense += [np.where(gaps, 0, wave(angle)) for wave in (np.sin, np.cos)]
    if "length" in code:
        rows = _scaled(name, np.nan_to_num(values), {"shift": 0, "scale": 1})
        dense += list(np.broadcast_to(rows, (len(rows), code["length"])).T)
    return dense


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
    """Each distinct value's place among the categories, or -1; and last a -1 for the gaps."""
    distinct = cells.coded[1]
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
    return np.append(to_numpy(found.fill_null(-1)), np.int32(-1))
