"""The roles of an edge table's columns other than its ends: weight, type, time and features."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data import edge_words as words
from passband.data.edge_ends import Ends, is_counter, is_text, unnamed_columns
from passband.data.encoding.dates import parse_dates
from passband.data.numbering import positions
from passband.data.table import Table, is_date, to_numpy
from passband.graph.categories import Categories
from passband.graph.columns import Role

_UNIX_SECONDS = 6e8, 4e9
# A column with more values than this is taken for types only if they repeat.
_FEW_TYPES = 20
_DIRECTIONS = {"directed": True, "undirected": False, "mutual": False}
_SAY_WHICH = (
    "; give that column a role with --weight, --type or --time, or read the graph with "
    "--unweighted (weight=False in Python)"
)


def is_empty(table: Table, column: int) -> bool:
    return table.columns[column].null_count == len(table.columns[column])


def named_column(table: Table, names: tuple[str, ...], free: Collection[int]) -> int | None:
    """The free column with the earliest of these names. Gephi's sheets keep empty ones."""
    keys = {c: words.key_of(table.header[c]) for c in free if table.header}
    for name in names:
        found = [c for c, key in keys.items() if key == name and not is_empty(table, c)]
        if len(found) > 1 and names is words.WEIGHTS:
            raise PassbandError(f"two columns are called {name!r}")
        if len(found) == 1:
            return found[0]
    return None


def guess_weight(table: Table, ends: Ends, free: Collection[int]) -> int | None:
    if unnamed_columns(table) is None:
        return named_column(table, words.WEIGHTS, free)
    column = max(ends) + 1
    return column if column in free and not is_empty(table, column) else None


def read_weights(table: Table, column: int, is_guess: bool) -> Array:
    """With ``is_guess``, nothing but its place says that the column holds weights."""
    table.require_filled(column, "weight")
    hint = _SAY_WHICH if is_guess else "; to do without weights, give --unweighted (weight=False)"
    weights = table.numbers(column, "weight", hint)
    if is_guess and _are_unix_times(weights):
        title = table.title(column)
        raise table.error(0, f"column {title} looks like times ({weights[0]:.0f}){_SAY_WHICH}")
    return weights


def find_directions(table: Table, free: Collection[int]) -> tuple[int, Array] | None:
    """Gephi's column ``Type``, and whether it calls each edge directed."""
    column = named_column(table, ("type",), free)
    if column is None or not pa.types.is_string(table.columns[column].type):
        return None
    cells = table.columns[column]
    if not all(each.lower() in _DIRECTIONS for each in pc.unique(cells).drop_null().to_pylist()):
        return None
    cells = cells.fill_null("directed") if cells.null_count else cells  # Gephi's default.
    return column, to_numpy(pc.match_like(cells, "directed", ignore_case=True))


def guess_type(table: Table, ends: Ends | None, free: Collection[int]) -> int | None:
    column = named_column(table, words.TYPES, free)
    if ends and ends[0] + 2 == ends[1] and unnamed_columns(table) is not None:
        # Without names, the middle of "ann knows bob" is its relation.
        middle = ends[0] + 1
        column = middle if middle in free and is_text(table, middle) else None
    if column is None or pa.types.is_nested(table.columns[column].type):
        return None
    count = pc.count_distinct(table.columns[column]).as_py()
    return column if count <= max(_FEW_TYPES, len(table.columns[column]) // 2) else None


def read_types(table: Table, column: int) -> Categories:
    cells = table.columns[column]
    if cells.null_count and not pa.types.is_nested(cells.type):
        cells = cells.cast("string").fill_null("no type")
    own = Table([cells], None, table.row_number, table.delimiter)
    names, (codes,) = positions([own.names(0, "type")])
    return Categories(codes, tuple(map(str, names.tolist())))


def guess_time(table: Table, free: Collection[int]) -> tuple[int, Array] | None:
    """The column that is named like a time and can be read as one, with its times."""
    if unnamed_columns(table) is not None:
        found = [c for c in free if table.numeric_share(c) == 1]
    else:
        named = named_column(table, words.TIMES, free)
        dates = [c for c in free if words.is_time((table.header or [])[c])]
        # A "travel_time" in minutes is a measure, so under such names only dates count.
        found = [c for c in dates if is_text(table, c)] if named is None else [named]
    with suppress(PassbandError):
        if len(found) == 1 and not is_empty(table, found[0]):
            times = read_times(table, found[0])
            if unnamed_columns(table) is None or _are_unix_times(times):
                return found[0], times
    return None


def read_times(table: Table, column: int) -> Array:
    """Numbers as they are, and dates in seconds since 1970. A gap is NaN."""
    cells = table.columns[column]
    if pa.types.is_string(cells.type) and is_text(table, column):
        try:
            cells = cells.cast(pa.timestamp("us"))
        except pa.ArrowInvalid:
            return parse_dates(cells, table.title(column))[0]
    if not pa.types.is_timestamp(cells.type) and not pa.types.is_date(cells.type):
        return table.numbers(column, "time")
    # By way of a table, the usual form of date is read without importing pandas.
    zone = getattr(cells.type, "tz", None)
    ticks = cells.cast(pa.timestamp("us", zone), safe=False).cast("int64")
    return Table([ticks], None, table.row_number).numbers(0, "time") / 1e6


def other_role(table: Table, column: int, values: Any) -> tuple[Role, str]:
    """A feature, or the reason why not. ``values()`` converts the column."""
    heading = table.header[column] if table.header else ""
    key, kind = words.key_of(heading), table.columns[column].type
    if is_empty(table, column):
        return "ignored", "empty"
    if column in (unnamed_columns(table) or ()):
        return "ignored", "it has no name"
    is_long = len(table.columns[column]) >= _FEW_TYPES
    if key in words.ROW_NUMBERS or (is_long and is_counter(table, column)):
        return "ignored", "row numbers"
    if words.is_id(heading):
        return "ignored", "an id"
    if key == "y" or set(words.words_of(heading)[-1:]) & set(words.ANSWERS):
        return "ignored", "it labels the edges, and could give the answers away"
    if pa.types.is_nested(kind):
        return "ignored", "lists"
    first = table.columns[column][:1000].drop_null()[:10].to_pylist()
    has_dates = bool(first) and all(is_date(str(cell)) for cell in first)
    if (
        pa.types.is_temporal(kind)
        or has_dates
        or (words.is_time(heading) and is_text(table, column))
    ):
        return "ignored", "times that are not used; choose them with --time"
    has_numbers = not first or table.numeric_share(column) > 0
    if not has_numbers or values().dtype.kind not in "biuf":
        return "ignored", _why_not_numbers(table, column)
    if np.isinf(values()).any():
        return "ignored", "some values are infinite"
    return "feature", "numbers"


def _why_not_numbers(table: Table, column: int) -> str:
    if is_text(table, column):
        return "text; --type makes it the edges' types"
    try:
        table.numbers(column, "value")
    except PassbandError as error:
        return str(error)
    return "codes, and not quantities"


def _are_unix_times(values: Array) -> bool:
    """In seconds or in milliseconds, since about 1990."""
    low, high = _UNIX_SECONDS
    return any(low * unit < values.min() and values.max() < high * unit for unit in (1, 1000))
