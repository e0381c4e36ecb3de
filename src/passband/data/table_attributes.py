"""An edge table's other columns as the edges' attributes."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data.table import Table
from passband.graph.attributes import Attributes, from_values

# "007" is a code and not the number 7, and a float would round a whole number of 16 digits.
_PADDED = r"^[+-]?0\d"
_LONG_WHOLE = r"^[+-]?\d{16,}$"
_WHOLE = r"^-?\d+$"


def attributes_from_table(table: Table, columns: Sequence[int]) -> Attributes:
    """Each is converted when it is first read.

    A column goes by its name in the header. If it has no name of its own, it is "column 4", for
    its position from 1.
    """
    header = table.header or [""] * len(table.columns)
    uses = Counter(header[column] for column in columns)
    found: dict[str, Any] = {}
    for column in columns:
        name = header[column]
        if not name or uses[name] > 1:
            name = f"column {column + 1}"
            while name in uses:
                name += "_"
        # Only the cells are held, because the table also holds the whole text of the file.
        found[name] = partial(_converted, table.columns[column], table.delimiter)
    return Attributes(found)


def _converted(cells: Any, delimiter: str) -> Array:
    if pa.types.is_nested(cells.type) or pa.types.is_boolean(cells.type):
        return from_values(cells.to_pylist())
    # Parquet has no delimiter. Its columns have types, so its text stays text.
    numbers = _as_numbers(cells, delimiter) if delimiter else None
    return cells.to_numpy() if numbers is None else numbers


def _as_numbers(cells: Any, delimiter: str) -> Array | None:
    """A column of text as integers or floats, or None unless all of it plainly is numbers."""

    def matching(pattern: str) -> int:
        return pc.sum(pc.match_substring_regex(cells, pattern)).as_py()

    if matching(_PADDED):
        return None
    with suppress(pa.ArrowInvalid, PassbandError):
        if matching(_WHOLE) == len(cells):
            return cells.cast("int64").to_numpy()
        if not matching(_LONG_WHOLE):
            return Table([cells], None, lambda record: record, delimiter).numbers(0, "attribute")
    return None
