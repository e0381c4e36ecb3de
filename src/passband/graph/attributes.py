"""The attributes of edges or of nodes: named arrays with a row for each."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from passband.base.arrays import Array, to_array
from passband.base.errors import PassbandError


class Attributes(Mapping[str, Array]):
    """A read-only mapping from names to arrays.

    Args:
        columns: Arrays that the caller gives up. A function in place of one is called when that
            attribute is first read, so a file's unused columns cost no time to convert.
    """

    def __init__(self, columns: Mapping[str, Array | Callable[[], Array]] | None = None) -> None:
        self._columns = dict(columns or {})

    def __getitem__(self, name: str) -> Array:
        column = self._columns[name]
        if callable(column):
            column = self._columns[name] = column()
        return read_only(column)

    def __contains__(self, name: object) -> bool:
        return name in self._columns  # Mapping's own method would convert the column.

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def select(self, rows: Array) -> Attributes:
        """With only these rows."""
        return Attributes({name: partial(self._rows, name, rows) for name in self})

    def _rows(self, name: str, rows: Array) -> Array:
        return self[name][rows]

    def __repr__(self) -> str:
        return f"<Attributes: {', '.join(self) or 'none'}>"


def read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


def copied_attributes(given: Any, edges: int) -> Attributes:
    """A copy of a user's dict or ``DataFrame`` of attributes, checked against the edges' number."""
    if not hasattr(given, "items"):
        raise PassbandError(
            f"attributes must be a dict from names to arrays, not {type(given).__name__}"
        )
    columns = {}
    for name, values in given.items():
        if str(name) in columns:
            raise PassbandError(f"two attributes are called {str(name)!r}")
        column = columns[str(name)] = _copied(values)
        if column.shape[:1] != (edges,):
            raise PassbandError(
                f"there are {edges} edges, but the attribute {name!r} has shape {column.shape}"
            )
    return Attributes(columns)


def from_values(values: Sequence[Any]) -> Array:
    """Python values, with None for a gap, as an array of the simplest type that holds them all.

    Numbers with gaps become floats with NaN, and vectors of one length become rows. Anything else
    is kept as objects.
    """
    kinds = set(map(type, values))
    has_gaps = type(None) in kinds
    kinds.discard(type(None))
    with suppress(ValueError, OverflowError):  # Ragged vectors, or integers past any float.
        if all(issubclass(kind, Real | np.bool_) for kind in kinds):
            return np.array(values, np.float64 if has_gaps else None)
        if all(kind in (list, tuple) or hasattr(kind, "shape") for kind in kinds):
            rows = np.array([to_array(value) for value in values if value is not None])
            if rows.dtype.kind in "biuf":
                is_filled = np.array([value is not None for value in values])
                return _with_gaps(rows, is_filled) if has_gaps else rows
    return np.fromiter(values if kinds <= {str} else deepcopy(values), object, len(values))


def concatenated(parts: Sequence[Mapping[str, Array]], sizes: Sequence[int]) -> Attributes:
    """The attributes of several graphs, end to end. A graph that lacks one leaves gaps in it."""
    columns = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        column = _concatenate([part[name] for part in parts if name in part])
        if len(column) < sum(sizes):
            column = _with_gaps(column, np.repeat([name in part for part in parts], sizes))
        columns[name] = column
    return Attributes(columns)


def _copied(values: Any) -> Array:
    if isinstance(values, list | tuple):
        return from_values(values)
    array = to_array(values)
    if sp.issparse(array):
        return array.toarray()
    return deepcopy(array) if array.dtype == object else np.array(array)


def _concatenate(arrays: list[Array]) -> Array:
    # An empty array's type and shape are arbitrary, so they must not decide the result's.
    arrays = [array for array in arrays if len(array)] or arrays[:1]
    kinds = {array.dtype.kind for array in arrays}
    if len({array.shape[1:] for array in arrays}) == 1 and (len(kinds) == 1 or kinds <= {*"biuf"}):
        return np.concatenate(arrays)
    return np.fromiter((row for array in arrays for row in array), object)


def _with_gaps(rows: Array, is_filled: Array) -> Array:
    """The rows, placed where ``is_filled`` is true. The other places hold NaN, NaT or None."""
    shape = len(is_filled), *rows.shape[1:]
    if rows.dtype.kind in "biuf":
        column = np.full(shape, np.nan, rows.dtype if rows.dtype.kind == "f" else np.float64)
    else:
        column = np.full(shape, None, rows.dtype if rows.dtype.kind in "mM" else object)
    column[is_filled] = rows
    return column
