"""Tables that are matrices and not lists of edges: adjacency, biadjacency and ``edge_index``."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data import edge_words as words
from passband.data.edge_ends import is_counter, is_distinct, is_text
from passband.data.edge_roles import is_empty
from passband.data.numbering import Bipartite, between, kind_names, one_kind, positions, two_kinds
from passband.data.table import Table, is_number, normal_name, to_numpy
from passband.data.table_attributes import column_names
from passband.graph.columns import Column, Role
from passband.graph.edges import EdgeList

# An edge list without names has at most source, target, weight and time.
_MOST_LIST_COLUMNS = 4
_GAPS = ("NA", "N/A", "n/a", "-")


class _Grid(NamedTuple):
    """A table's columns of numbers, and the names of its rows and columns if it has any."""

    table: Table
    cells: list[int]
    row_names: Any
    column_names: list[str] | None
    is_numbered: bool
    """Whether the columns' headings are absent, or only count them."""
    is_unnamed: bool
    """Whether that holds for the rows too."""

    def column_ids(self) -> Any:
        """Converted on demand, because Arrow imports pandas to make an array from a list."""
        return self.column_names and _as_names(self.table, self.column_names)

    def matrix(self) -> Array:
        return np.column_stack([_numbers(self.table, column) for column in self.cells])


def edges_from_matrix_table(table: Table, bipartite: Bipartite) -> EdgeList | None:
    """None unless the table is plainly a matrix."""
    grid = _as_grid(table)
    if grid is None:
        return None
    table, cells, rows = grid.table, grid.cells, len(grid.table.columns[0])
    if _is_edge_index(grid):
        return _from_edge_index(table, cells, bipartite)
    is_square, is_sparse = rows == len(cells), _has_many_zeros(table, cells)
    # Long and narrow is the shape of a list.
    is_narrow = grid.is_unnamed and not is_square and len(cells) <= _MOST_LIST_COLUMNS
    if is_narrow and not _are_bits(table, cells):
        return None
    row_set, column_set = _as_set(grid.row_names), set(grid.column_names or ())
    if bipartite and (is_sparse or (row_set and row_set == column_set)):
        edges = _between_kinds(grid, bipartite)
    elif row_set and row_set == column_set and not grid.is_unnamed:
        edges = _by_names(grid)
    elif (
        is_square
        and rows > 2
        and (grid.is_numbered or not row_set)
        and _looks_square(grid.matrix())
    ):
        edges = _by_places(grid)
    elif is_sparse and row_set and not grid.is_unnamed:
        edges = _by_names(grid) if bipartite is False else _between_kinds(grid, None)
    elif is_sparse and rows > 2 and _are_bits(table, cells):
        raise PassbandError(
            f"{rows:,} rows of {len(cells):,} zeros and ones look like a matrix; if its rows and "
            "columns are two kinds of node, give --bipartite, and if it lists edges, --source and "
            "--target (bipartite=True, or source= and target=, in Python)"
        )
    else:
        return None
    what = "an adjacency matrix" if edges.kinds is None else "a matrix between two kinds of node"
    return replace(edges, columns=_roles(grid, f"a column of {what}"), notes=table.notes)


def _as_grid(table: Table) -> _Grid | None:
    if len(table.columns) < 3:
        return None
    if table.header is None and _begins_with_headings(table):
        table = table.under_first_row()
    header, first = table.header, int(_has_row_names(table))
    # Spreadsheets leave columns without a heading or a value.
    cells = [
        column
        for column in range(first, len(table.columns))
        if (header and header[column]) or not is_empty(table, column)
    ]
    headings = [header[column] for column in cells] if header else []
    if len(cells) < 2 or not all(headings) or len(set(headings)) < len(headings):
        return None
    row_names: Any = table.names(0, "row's name") if first else None
    is_numbered = words.are_placeholders(headings)
    is_square = first and len(table.columns[0]) == len(headings)
    if is_square and _are_respelled(row_names, headings):
        headings = list(map(str, row_names.to_pylist()))
    are_same = is_square and _as_set(row_names) == set(map(normal_name, headings))
    is_plausible = is_numbered or _could_be_nodes(headings)
    if not are_same and (not is_plausible or any(_has_text(table, column) for column in cells)):
        return None
    column_names = [normal_name(heading) for heading in headings] or None
    is_unnamed = is_numbered and (not first or not header or is_counter(table, 0))
    return _Grid(table, cells, row_names, column_names, is_numbered, is_unnamed)


def _are_respelled(row_names: Any, headings: list[str]) -> bool:
    """R makes identifiers of a table's headings: 101 becomes X101, and "Ann Lee" Ann.Lee."""
    names = (re.sub(r"[^\w.]", ".", str(name)) for name in row_names.to_pylist())
    return all(heading in (name, f"X{name}") for name, heading in zip(names, headings, strict=True))


def _is_edge_index(grid: _Grid) -> bool:
    table, cells = grid.table, grid.cells
    is_wide = grid.is_numbered and len(table.columns[0]) == 2 and len(cells) >= _MOST_LIST_COLUMNS
    if not is_wide or _are_bits(table, cells):
        return False
    # Two edges with weights and times would not have the same values in both rows.
    first, second = ({table.columns[column][row].as_py() for column in cells} for row in (0, 1))
    return len(cells) > _MOST_LIST_COLUMNS or first == second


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
    return not all(
        isinstance(cell, bool) or is_number(str(cell)) or cell in _GAPS for cell in cells
    )


def _has_row_names(table: Table) -> bool:
    header, cells = table.header or [], table.columns[0]
    if cells.null_count or pa.types.is_nested(cells.type):
        return False
    if not header:
        return is_text(table, 0) and not _has_text(table, 1) and is_distinct(table, 0)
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


def _has_many_zeros(table: Table, cells: list[int]) -> bool:
    """Most pairs of nodes have no edge. A column of ids, in contrast, has hardly any zeros."""
    shares = []
    for column in cells[:20]:
        sample = table.columns[column][:200].to_pylist()
        shares.append(
            np.mean([bool(re.fullmatch(r"[0.,]*(e\+00)?|NA|-", str(v or ""))) for v in sample])
        )
    return len(cells) > 2 and bool(np.median(shares) >= 0.25 and np.mean(shares[:2]) >= 0.1)


def _are_bits(table: Table, cells: list[int]) -> bool:
    return all(str(cell) in ("0", "1") for c in cells for cell in table.columns[c][:50].to_pylist())


def _looks_square(matrix: Array) -> bool:
    """Whether a square of numbers is an adjacency matrix, and not a few edges."""
    is_symmetric, is_hollow = np.array_equal(matrix, matrix.T), not matrix.diagonal().any()
    if len(matrix) > _MOST_LIST_COLUMNS:
        return is_symmetric or is_hollow or bool((matrix == 0).mean() >= 0.25)
    return bool(np.isin(matrix, (0, 1)).all()) or (is_symmetric and is_hollow)


def _numbers(table: Table, column: int) -> Array:
    """People leave the cells of absent edges empty, or put a dash or R's NA in them."""
    cells = table.columns[column]
    if pa.types.is_string(cells.type):
        cells = pc.replace_substring_regex(cells, f"^({'|'.join(_GAPS)})$", "0")
    values = replace(table, columns=[cells]).numbers(0, "matrix entry")
    return np.where(to_numpy(cells.is_null()), 0.0, values)


def _by_places(grid: _Grid) -> EdgeList:
    """Row i and column i are one node."""
    matrix = grid.matrix()
    ids = _ids(grid.column_ids() if grid.row_names is None else grid.row_names, len(matrix))
    s, t = np.nonzero(matrix)
    return EdgeList(s, t, len(matrix), matrix[s, t], ids, owns_arrays=True)


def _by_names(grid: _Grid) -> EdgeList:
    """A row and a column of one name are one node. A pivot table may lack either."""
    matrix, sides = grid.matrix(), (grid.row_names, grid.column_ids())
    texts = [str(name) for side in sides for name in side.to_pylist()]
    names, (position,) = positions([_as_names(grid.table, texts)])
    s, t = np.nonzero(matrix)
    ends = position[s], position[len(matrix) + t]
    return EdgeList(*ends, len(names), matrix[s, t], names, owns_arrays=True)


def _between_kinds(grid: _Grid, bipartite: Bipartite) -> EdgeList:
    header, matrix = grid.table.header, grid.matrix()
    rows, columns = (
        {name.casefold() for name in _as_set(side)} for side in (grid.row_names, grid.column_ids())
    )
    if not bipartite and 2 * len(rows & columns) >= min(len(rows), len(columns)):
        stray = min(_as_set(grid.row_names) ^ _as_set(grid.column_ids()))
        raise PassbandError(
            f"the matrix's rows and columns share names, but only one of them has {stray!r}; mend "
            "that, or give --no-bipartite if they are one kind of node, or else --bipartite "
            "(bipartite=False or True in Python)"
        )
    heading = header[0] if header and grid.row_names is not None else ""
    kinds = kind_names(bipartite, (words.kind_name(heading) or "row", "column"))
    ids = _ids(grid.row_names, len(matrix)), _ids(grid.column_ids(), len(grid.cells))
    s, t = np.nonzero(matrix)
    return replace(between(s, t, *ids, kinds), weights=matrix[s, t])


def _from_edge_index(table: Table, cells: list[int], bipartite: Bipartite) -> EdgeList:
    rows = zip(*(table.require_filled(column, "node").to_pylist() for column in cells), strict=True)
    sources, targets = (_as_names(table, list(map(str, row))) for row in rows)
    if bipartite:
        edges = two_kinds(sources, targets, kind_names(bipartite, ("left", "right")))
    else:
        edges = one_kind(sources, targets)
    meaning = "each column is an edge"
    columns = [Column("edges", "row 1", "source", meaning), Column("edges", "row 2", "target")]
    return replace(edges, columns=tuple(columns), notes=table.notes)


def _as_names(table: Table, texts: list[str]) -> Any:
    cells = pa.chunked_array([pa.array(texts, pa.string())])
    return Table([cells], None, lambda _: table.row_number(0)).names(0, "node")


def _as_set(names: Any) -> set[str]:
    return set() if names is None else set(map(str, names.to_pylist()))


def _ids(names: Any, count: int) -> Array:
    if names is None:
        return np.arange(count)
    return np.array(names.to_pylist(), None if pa.types.is_integer(names.type) else object)


def _roles(grid: _Grid, meaning: str) -> tuple[Column, ...]:
    found: dict[int, tuple[Role, str]] = dict.fromkeys(grid.cells, ("weight", meaning))
    if grid.row_names is not None:
        found[0] = "source", "the names of the rows"
    named = enumerate(column_names(grid.table))
    return tuple(Column("edges", name, *found.get(c, ("ignored", "empty"))) for c, name in named)
