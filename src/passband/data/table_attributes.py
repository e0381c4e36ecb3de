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
from passband.data.table import Table, to_numpy
from passband.graph.attributes import Attributes, from_values

# "007" is a code and not the number 7, and a float would round a whole number of 16 digits.
_PADDED = r"^[+-]?0\d"
_LONG_WHOLE = r"^[+-]?\d{16,}$"
_WHOLE = r"^-?\d+$"
_GAP = r"^(NA|N/A|n/a|#N/A|null|NULL|None|\\N)$"


def column_names(table: Table) -> list[str]:
    """The headings. A column without one of its own is "column 4", for its position from 1.

    Outside text files, only an index comes first without a name.
    """
    header = table.header or [""] * len(table.columns)
    uses, names = Counter(header), []
    for column, name in enumerate(header):
        if not name or uses[name] > 1:
            is_index = not (column or name or table.delimiter or table.header is None)
            name = "index" if is_index else f"column {column + 1}"
            while name in uses:
                name += "_"
        names.append(name)
    return names


def attributes_from_table(table: Table, columns: Sequence[int]) -> Attributes:
    """Each is converted when it is first read."""
    names = column_names(table)
    # Only the cells are held, because the table also holds the whole text of the file.
    return Attributes(
        {names[c]: partial(_converted, table.columns[c], table.delimiter) for c in columns}
    )


def _converted(cells: Any, delimiter: str) -> Array:
    if pa.types.is_nested(cells.type) or pa.types.is_boolean(cells.type):
        return from_values(cells.to_pylist())
    # Parquet has no delimiter. Its columns have types, so its text stays text.
    numbers = _as_numbers(cells, delimiter) if delimiter else None
    return cells.to_numpy() if numbers is None else numbers


def _as_numbers(cells: Any, delimiter: str) -> Array | None:
    """A column of text as integers or floats, or None unless all of it plainly is numbers."""

    # R and other programs spell a gap. Only a file that has one pays for the replacement.
    if pc.any(is_gap := pc.match_substring_regex(cells, _GAP)).as_py():
        cells = pc.if_else(is_gap, None, cells)

    def matching(pattern: str) -> int:
        return pc.sum(pc.match_substring_regex(cells, pattern)).as_py()

    if matching(_PADDED):
        return None
    with suppress(pa.ArrowInvalid, PassbandError):
        if matching(_WHOLE) == len(cells):
            return to_numpy(cells.cast("int64"))
        if not matching(_LONG_WHOLE):
            return Table([cells], None, lambda record: record, delimiter).numbers(0, "attribute")
    return None
