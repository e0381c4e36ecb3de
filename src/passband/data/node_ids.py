"""Which column of a node table names the nodes, and which node each row is."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.base.words import listed
from passband.data.table import Table, normal_name, plain, to_numpy

ID_WORDS = ("id", "nodeid", "node", "name", "vertex", "vertexid", "nodename")
_ENDS_IN_ID = re.compile(
    r"(?i:[\W_](id|key|uuid))(\(.*\))?$|[a-z](Id|ID)$|^[a-z]{4,}(?<![aeiou])id$"
)
# The headings under which pandas, R, Spark and Polars save row numbers, or read them back.
_ROW_NUMBERS = re.compile(
    r"|Unnamed: \d+(\.\d+)?|_+index_level_\d+_+|index|level_\d+|X(\.\d+)?|\.\.\.1|_c0"
    r"|row[_.]?(names?|nr|number)"
)
_FIRST_LOOK = 1000


def holds_row_numbers(table: Table, column: int) -> bool:
    """Whether a program added this column to number the rows, perhaps before they were shuffled."""
    if table.header is None or not _ROW_NUMBERS.fullmatch(table.header[column]):
        return False
    if table.header[column] == "X" and table.find(["y"]) is not None and column > 0:
        return False
    if not table.header[column] or table.header[column].startswith(("Unnamed", "_")):
        return True
    ids = _ids(table, column, _FIRST_LOOK)
    return ids is not None and pa.types.is_integer(ids.type) and _are_distinct(ids)


def is_named_as_id(table: Table, column: int) -> bool:
    name = table.header[column] if table.header else ""
    return plain(name) in ID_WORDS or _ENDS_IN_ID.search(name) is not None


def as_arrow(names: Array) -> Any:
    """A graph's names in the types that ``Table.names`` gives."""
    if names.dtype.kind in "iu" or all(isinstance(n, int | np.integer) for n in names):
        with suppress(OverflowError, pa.ArrowInvalid):
            return pa.array(names, pa.int64())
    with suppress(pa.ArrowException):
        if pc.all(pc.string_is_ascii(texts := pa.array(names, pa.string()))).as_py():
            return texts
    return pa.array([normal_name(str(name)) for name in names.tolist()], pa.string())


def count_found(table: Table, column: int, known: Any) -> int:
    """How many of the graph's nodes the column names."""
    ids = _ids(table, column)
    return 0 if ids is None else int(pc.sum(pc.is_in(*_alike(known, ids))).as_py() or 0)


def id_candidates(table: Table, free: list[int]) -> list[int]:
    """The columns that could name the nodes, to judge by their names and their first rows."""

    def could(column: int) -> bool:
        if table.header and plain(table.header[column]) in ID_WORDS:
            return True
        ids = _ids(table, column, _FIRST_LOOK)
        # A few rows that are listed twice should be reported as such.
        is_likely = column == 0 or is_named_as_id(table, column)
        least = (0.7 if is_likely else 1) * len(ids or ())
        return ids is not None and pc.count_distinct(ids).as_py() >= least

    return [column for column in free if could(column)]


def find_id(table: Table, free: list[int], known: Any, is_indexed: bool) -> int | None:
    """The column whose values are the graph's names. None stands for a plain index.

    Args:
        is_indexed: Whether this is a ``DataFrame`` whose index is 0, 1, 2, ...
    """
    rows, candidates = len(table.columns[0]), id_candidates(table, free)
    named = [c for c in candidates if is_named_as_id(table, c)]
    if len(candidates) == 1 and named and plain((table.header or [])[named[0]]) in ID_WORDS:
        return named[0]
    found = {column: count_found(table, column, known) for column in candidates}
    most, enough = max(found.values(), default=0), min(rows, len(known)) / 2
    best = [column for column in candidates if found[column] == most > enough]
    by_index = is_indexed and _are_positions(known, rows)
    if by_index and not any(found[column] > enough for column in named):
        # Under a plain index, a column of ranks is no id. Only the first column usually is one.
        for column in (c for c in best if most == len(known) and not _counts_rows(table, c)):
            if column == 0:
                return column
            raise PassbandError(
                f"the index and the column {table.title(column)} could each name the nodes; say "
                f"id={table.title(column)}, or name the index with rename_axis('id')"
            )
        return 0 if 0 in best and _counts_rows(table, 0) else None
    if not best:
        # Joining on a column that is called "id" then shows which ids disagree.
        for column in (c for c in named if plain((table.header or [])[c]) in ID_WORDS):
            return column
        example = known[0].as_py() if len(known) else ""
        advice = "add one, or name it with --id (id=)"
        if is_indexed:
            advice = "make them its index, or give Task an array if the rows are in their order"
        raise PassbandError(
            f"no column holds the names of the graph's nodes, such as {example!r}; {advice}"
        )
    if table.header is None and 0 in best:
        return 0
    rivals = [column for column in best if column in named]
    if not rivals:
        rivals = best + [column for column in named if found[column] > enough]
    distinct = [rivals[0], *(c for c in rivals[1:] if not _are_equal(table, rivals[0], c))]
    if len(distinct) > 1:
        raise PassbandError(
            f"the columns {listed([_title(table, column) for column in distinct])} could each "
            "name the nodes; choose one with --id (id=)"
        )
    return next((c for c in rivals if not holds_row_numbers(table, c)), rivals[0])


def join(table: Table, column: int | None, known: Any) -> tuple[Array, Any]:
    """The position of each row's node, and the names of the nodes that only the table lists.

    Those take the positions after the ``known`` ones.
    """
    rows = np.arange(len(table.columns[0]))
    ids = pa.chunked_array([rows]) if column is None else table.names(column, "node id")
    known, ids = _alike(known, ids)
    if len(ids) == len(known) and pc.all(pc.equal(ids, known)).as_py():
        return rows, ids[:0]
    position = to_numpy(pc.index_in(ids, known).fill_null(-1)).astype(np.intp)
    new = np.flatnonzero(position < 0)
    added = ids.take(new) if len(new) else ids[:0]
    position[new] = len(known) + to_numpy(pc.index_in(added, added)) if len(new) else 0
    if np.bincount(position).max() > 1:
        repeat = int(np.flatnonzero(to_numpy(pc.index_in(ids, ids)) != rows)[0])
        raise table.error(repeat, f"node {ids[repeat].as_py()!r} is listed twice")
    # Strays on both sides mean that the two tables spell their ids differently.
    if len(new) and (lack := describe_missing(known, position)):
        stray = added[0].as_py()
        raise table.error(int(new[0]), f"node {stray!r} is not in the graph, while {lack}")
    return position, added


def describe_missing(known: Any, position: Array) -> str:
    """Of the graph's nodes without a row; empty if there are none."""
    has_row = np.zeros(len(known), bool)
    has_row[position[position < len(known)]] = True
    if not (missing := len(known) - np.count_nonzero(has_row)):
        return ""
    return (
        f"{missing:,} of the graph's nodes {'has' if missing == 1 else 'have'} no row "
        f"(the first is {known[int(has_row.argmin())].as_py()!r})"
    )


def _ids(table: Table, column: int, rows: int | None = None) -> Any:
    """The filled cells as names, or None if the column holds fractions, dates or lists."""
    cells = table.columns[column][:rows].drop_null()
    if not len(cells) or pa.types.is_nested(cells.type) or pa.types.is_boolean(cells.type):
        return None
    is_fraction = pc.match_substring_regex(cells[:20].cast("string"), r"^-?\d+[.,]\d*[1-9]\d*$")
    if pc.mean(is_fraction).as_py() > 0.5 and not (column == 0 or is_named_as_id(table, column)):
        return None
    try:
        return replace(table, columns=[cells]).names(0, "node id")
    except PassbandError:
        return None


def _alike(first: Any, second: Any) -> tuple[Any, Any]:
    if first.type == second.type:
        return first, second
    return first.cast("string"), second.cast("string")


def _are_distinct(ids: Any) -> bool:
    return bool(pc.count_distinct(ids).as_py() == len(ids))


def _are_equal(table: Table, first: int, second: int) -> bool:
    one, other = _alike(_ids(table, first), _ids(table, second))
    return bool(one.equals(other))


def _are_positions(known: Any, rows: int) -> bool:
    if not pa.types.is_integer(known.type):
        # NetworkX and GraphML keep numbers as text, where a file had them so.
        return pc.all(pc.is_in(known, pa.array(np.arange(rows)).cast("string"))).as_py() is True
    return bool(pc.min(known).as_py() >= 0 and pc.max(known).as_py() < rows)


def _counts_rows(table: Table, column: int) -> bool:
    ids = _ids(table, column)
    return pa.types.is_integer(ids.type) and np.array_equal(to_numpy(ids), np.arange(len(ids)))


def _title(table: Table, column: int) -> str:
    """By position where it has no name, since that is how ``--id`` can name it."""
    return table.title(column) if table.header and table.header[column] else str(column + 1)
