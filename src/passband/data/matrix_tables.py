"""Tables that are matrices and not lists of edges: adjacency, biadjacency and ``edge_index``."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data import edge_words as words
from passband.data.edge_ends import is_counter, is_distinct, is_text
from passband.data.numbering import Bipartite, between, kind_names, one_kind, two_kinds
from passband.data.table import Table, is_number
from passband.graph.columns import Column
from passband.graph.edges import EdgeList

# An edge list without names has at most source, target, weight and time.
_MOST_LIST_COLUMNS = 4


def edges_from_matrix_table(table: Table, bipartite: Bipartite) -> EdgeList | None:
    """None unless the table is plainly a matrix."""
    if len(table.columns) < 3 or (table.header is not None and _has_text(table, 1)):
        return None
    if table.header is None and _begins_with_headings(table):
        table = table.under_first_row()
    header = table.header
    has_row_names = header is not None and _has_row_names(table)
    first = int(has_row_names)
    cells = range(first, len(table.columns))
    headings = header[first:] if header else []
    is_numbered = words.are_placeholders(headings)
    if len(cells) < 2 or not (is_numbered or _could_be_nodes(headings)):
        return None
    if any(_has_text(table, column) for column in cells):
        return None
    rows = len(table.columns[0])
    row_names = table.names(0, "row's name") if has_row_names else None
    column_names = _as_names(table, headings) if headings else None
    are_same = has_row_names and _as_set(row_names) == _as_set(column_names)
    is_unnamed = is_numbered and (not has_row_names or is_counter(table, 0))
    is_wide = is_numbered and rows == 2 and len(cells) > _MOST_LIST_COLUMNS
    if is_wide and not _are_bits(table, cells):
        return _from_edge_index(table, cells, bipartite)
    is_square = rows == len(cells)
    # Long and narrow is the shape of a list, so most files are spared the conversion below.
    is_narrow = is_unnamed and not is_square and len(cells) <= _MOST_LIST_COLUMNS
    if is_narrow and not _are_bits(table, cells):
        return None
    if not are_same and not _has_many_zeros(table, cells) and not (is_square and rows > 2):
        return None

    matrix = np.column_stack([_numbers(table, column) for column in cells])
    is_adjacency = is_square and (are_same or (_looks_square(matrix) and not has_row_names))
    is_adjacency |= is_square and is_numbered and has_row_names and _looks_square(matrix)
    if is_adjacency and not bipartite:
        names = column_names if row_names is None else row_names
        edges = _adjacency(matrix, names, column_names if are_same else None)
    elif _has_many_zeros(table, cells) and (bipartite or (has_row_names and not is_unnamed)):
        if bipartite is False:
            raise PassbandError("the matrix's rows and columns are not the same nodes")
        usual = words.kind_name(header[0]) if header and has_row_names and header[0] else "row"
        kinds = kind_names(bipartite, (usual, "column"))
        ids = _ids(row_names, rows), _ids(column_names, len(cells))
        s, t = np.nonzero(matrix)
        edges = replace(between(s, t, *ids, kinds), weights=matrix[s, t])
    elif np.isin(matrix, (0, 1)).all() and rows > 2:
        raise PassbandError(
            f"{rows:,} rows of {len(cells):,} zeros and ones look like a matrix; if its rows and "
            "columns are two kinds of node, give --bipartite, and if it lists edges, --source and "
            "--target (bipartite=True, or source= and target=, in Python)"
        )
    else:
        return None
    what = "an adjacency matrix" if edges.kinds is None else "a matrix between two kinds of node"
    return replace(edges, columns=_roles(table, first, f"a column of {what}"), notes=table.notes)


def _begins_with_headings(table: Table) -> bool:
    """Whether a first row of 0, 1, 2, ... or of names stands above a square of numbers."""
    width, rows = len(table.columns), len(table.columns[0])
    first = [cells[0].as_py() or "" for cells in table.columns]
    if rows == width and first[1:] == table.columns[0][1:].to_pylist():
        return len(set(first[1:])) == width - 1 and width > _MOST_LIST_COLUMNS - 1 + is_number(
            first[0]
        )
    if rows != width + 1 or len(set(first)) < width or not all(map(str.isdecimal, first)):
        return False
    if any(table.numeric_share(column) < 1 for column in range(width)):
        return False
    below = table.under_first_row()
    return _looks_square(np.column_stack([_numbers(below, column) for column in range(width)]))


def _has_text(table: Table, column: int) -> bool:
    cells = table.columns[column][:100].drop_null().to_pylist()
    return not all(isinstance(cell, bool) or is_number(str(cell)) for cell in cells)


def _has_row_names(table: Table) -> bool:
    header, cells = table.header or [], table.columns[0]
    if cells.null_count or pa.types.is_nested(cells.type):
        return False
    is_blank = words.key_of(header[0]) in words.ROW_NUMBERS
    # With as many rows as other columns, or under an id's heading, numbers can be names too.
    is_square = len(cells) == len(header) - 1 and not words.are_placeholders(header)
    is_named = words.is_entity(header[0]) or words.is_id(header[0]) or is_square
    return len(header) > 2 and (is_blank or is_named or is_text(table, 0)) and is_distinct(table, 0)


def _could_be_nodes(headings: list[str]) -> bool:
    """Whether these could be the names of nodes, and not the headings of an edge list."""
    keys = {words.key_of(heading) for heading in headings}
    roles = {*words.WEIGHTS, *words.TYPES, *words.TIMES, *words.MEASURES, "source", "from", "src"}
    is_role = any(len(key) > 1 and key in roles for key in keys)
    are_distinct = all(headings) and len(set(headings)) == len(headings)
    return are_distinct and not is_role and not any(map(words.is_id, headings))


def _has_many_zeros(table: Table, cells: range) -> bool:
    """Most pairs of nodes have no edge. A column of ids, in contrast, has hardly any zeros."""
    shares = []
    for column in cells[:20]:
        sample = table.columns[column][:200].to_pylist()
        shares.append(
            np.mean([bool(re.fullmatch(r"[0.,]*(e\+00)?", str(v or ""))) for v in sample])
        )
    return len(cells) > 2 and bool(np.median(shares) >= 0.25 and np.mean(shares[:2]) >= 0.1)


def _are_bits(table: Table, cells: range) -> bool:
    return all(str(cell) in ("0", "1") for c in cells for cell in table.columns[c][:50].to_pylist())


def _looks_square(matrix: Array) -> bool:
    """Whether a square of numbers is an adjacency matrix, and not a few edges."""
    is_symmetric, is_hollow = np.array_equal(matrix, matrix.T), not matrix.diagonal().any()
    if len(matrix) > _MOST_LIST_COLUMNS:
        return is_symmetric or is_hollow or bool((matrix == 0).mean() >= 0.25)
    return bool(np.isin(matrix, (0, 1)).all()) or (is_symmetric and is_hollow)


def _numbers(table: Table, column: int) -> Array:
    """People leave the cells of absent edges empty."""
    values = table.numbers(column, "matrix entry")
    is_gap = table.columns[column].is_null().to_pylist() if table.columns[column].null_count else []
    return np.where(is_gap, 0.0, values) if is_gap else values


def _adjacency(matrix: Array, names: Any, column_names: Any) -> EdgeList:
    """With ``column_names``, the columns may be in another order than the rows."""
    ids = _ids(names, len(matrix))
    if column_names is not None:
        place = {str(name): column for column, name in enumerate(column_names.to_pylist())}
        matrix = matrix[:, [place[str(name)] for name in ids.tolist()]]
    s, t = np.nonzero(matrix)
    return EdgeList(s, t, len(matrix), matrix[s, t], ids, owns_arrays=True)


def _from_edge_index(table: Table, cells: range, bipartite: Bipartite) -> EdgeList:
    rows = zip(*(table.require_filled(column, "node").to_pylist() for column in cells), strict=True)
    sources, targets = (_as_names(table, list(map(str, row))) for row in rows)
    if bipartite:
        edges = two_kinds(sources, targets, kind_names(bipartite, ("left", "right")))
    else:
        edges = one_kind(sources, targets)
    meaning = "an edge: its source in the first row, and its target in the second"
    columns = [Column("edges", "row 1", "source", meaning), Column("edges", "row 2", "target")]
    return replace(edges, columns=tuple(columns), notes=table.notes)


def _as_names(table: Table, texts: list[str]) -> Any:
    cells = pa.chunked_array([pa.array(texts, pa.string())])
    return Table([cells], None, lambda _: table.row_number(0)).names(0, "node")


def _as_set(names: Any) -> set[str]:
    return set(map(str, names.to_pylist()))


def _ids(names: Any, count: int) -> Array:
    if names is None:
        return np.arange(count)
    return np.array(names.to_pylist(), None if pa.types.is_integer(names.type) else object)


def _roles(table: Table, first: int, meaning: str) -> tuple[Column, ...]:
    names = [
        (table.header and table.header[column]) or f"column {column + 1}"
        for column in range(len(table.columns))
    ]
    return (
        *(Column("edges", name, "source", "the names of the rows") for name in names[:first]),
        *(Column("edges", name, "weight", meaning) for name in names[first:]),
    )
