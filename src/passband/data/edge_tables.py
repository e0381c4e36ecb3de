"""An edge list in a table: finding what each column holds, and numbering the nodes."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.base.words import plural
from passband.data.table import Table, plain, to_numpy
from passband.data.table_attributes import attributes_from_table
from passband.graph.edges import EdgeList, WeightError, check_weights
from passband.kernels.threads import parallel_map

_SOURCES = ("source", "from", "src", "start", "origin", "sender")
_TARGETS = ("target", "to", "dst", "dest", "destination", "end", "receiver", "recipient", "tgt")
_WEIGHTS = ("weight", "weights", "edgeweight", "w", "value", "strength")
_NOT_ENDS = ("", "id", "index", "edge", "edgeid", "unnamed0", *_WEIGHTS)
# Words that head a column of nodes, but that a node could also be called.
_NODE_WORD = re.compile(
    r"(node|vertex|id|name|user|item|person|friend|gene|protein|author|paper|page|member|actor|"
    r"head|tail|parent|child|citing|cited|follower|followee|left|right|col|column)(id)?[012ab]?"
)
_UNIX_SECONDS = 6e8, 4e9
_SAY_WHICH = "; name the weight column, or read the graph as unweighted"


def is_edge_header(cells: list[str], below: set[str]) -> bool:
    names = [_role(cell) for cell in cells]
    if set(names) & set(_SOURCES) and set(names) & set(_TARGETS):
        # If the words come up again below, they are nodes that are called "start" or "end".
        return below.isdisjoint(filter(None, cells)) or {"source", "target"} <= set(names)
    ends = [plain(cell) for cell in cells if plain(cell) not in _NOT_ENDS][:2]
    are_node_words = len(ends) == 2 and all(map(_NODE_WORD.fullmatch, ends))
    has_weight = len(cells) > 2 and bool(set(names) & set(_WEIGHTS[:3]))
    return (are_node_words or has_weight) and below.isdisjoint(filter(None, cells))


def edges_from_table(
    table: Table,
    source: str | int | None,
    target: str | int | None,
    weight: str | int | bool | None,
    header: bool | None,
) -> EdgeList:
    if len(table.columns) < 2:
        raise PassbandError(f"row {table.row_number(0)}: an edge needs two columns, found one")
    if len(table.columns[0]) == 0:
        raise PassbandError("there is a header, but no edges")
    if table.header is None and source is None and target is None:
        _refuse_matrix(table)
    ends = _end_columns(table, source, target)
    weight_column = _weight_column(table, ends, weight)
    columns = parallel_map(lambda end: table.names(ends[end], ("source", "target")[end]), (0, 1))
    if table.comments and re.match(r"%\s*bip\b", table.comments[0]):
        # KONECT numbers each side of a bipartite graph from 1.
        sides = zip(columns, ("left ", "right "), strict=True)
        columns = [pc.utf8_replace_slice(c.cast("string"), 0, 0, side) for c, side in sides]
    names, (sources, targets) = _positions(columns)
    if table.header is None and header is None and names.dtype == object:
        _refuse_doubtful_header(table, names, sources, targets)

    weights = None
    if weight_column is not None:
        table.require_filled(weight_column, "weight")
        is_guess = weight is None and table.header is None
        weights = table.numbers(weight_column, "weight", _SAY_WHICH if is_guess else "")
        if is_guess and _UNIX_SECONDS[0] < weights.min() and weights.max() < _UNIX_SECONDS[1]:
            raise table.error(0, f"column 3 looks like times ({weights[0]:.0f}){_SAY_WHICH}")
    others = [
        column
        for column, cells in enumerate(table.columns)
        if column not in (*ends, weight_column) and cells.null_count < len(cells)
    ]
    # They are kept as attributes, but no model uses those.
    ignored = f"ignored {plural('column', len(others))} {' and '.join(map(table.title, others))}"
    edges = EdgeList(
        sources,
        targets,
        len(names),
        weights,
        names,
        notes=(*table.notes, ignored) if others else table.notes,
        attributes=attributes_from_table(table, others),
        owns_arrays=True,
    )
    try:
        check_weights(edges)
    except WeightError as error:
        raise table.error(error.record, str(error)) from None
    return edges


def _role(name: str) -> str:
    """``FromNodeId`` and ``source_id`` as ``from`` and ``source``."""
    return re.sub(r"^(node|id)+|(node|id|name|vertex|index)+$", "", plain(name))


def _end_columns(table: Table, source: str | int | None, target: str | int | None) -> list[int]:
    header = table.header or ["?"] * len(table.columns)
    roles = [_role(name) for name in header]

    def named(wanted: str | int | None, words: tuple[str, ...]) -> int | None:
        if wanted is not None:
            return table.column(wanted)
        exact = table.find(words[:1])
        return next((roles.index(w) for w in words if w in roles), None) if exact is None else exact

    ends = [named(source, _SOURCES), named(target, _TARGETS)]
    others = [column for column in range(len(header)) if column not in ends]
    # Without known names, take the first columns that are not a row number, weight or blank.
    others.sort(key=lambda c: table.columns[c].null_count == len(table.columns[c]))
    if table.header and len(header) > 2:
        others.sort(key=lambda column: plain(header[column]) in _NOT_ENDS)
    chosen = [others.pop(0) if column is None else column for column in ends]
    if chosen[0] == chosen[1]:
        raise PassbandError(f"column {table.title(chosen[0])} cannot be both source and target")
    if None in (source, target) and table.find(_WEIGHTS[:3]) in chosen:
        raise PassbandError("the header has a weight, but not both a source and a target")
    return chosen


def _weight_column(table: Table, ends: list[int], weight: str | int | bool | None) -> int | None:
    if weight is False:
        return None
    if weight is not None:
        return table.column(weight)
    column = table.find(_WEIGHTS) if table.header else max(ends) + 1
    if column is None or column in ends or column >= len(table.columns):
        return None
    # Gephi's sheets keep an empty weight column, and a trailing delimiter makes one.
    cells = table.columns[column]
    return column if cells.null_count < len(cells) else None


def _positions(columns: list[Any]) -> tuple[Array, list[Array]]:
    """The sorted names, and each column as positions among them."""
    if all(pa.types.is_integer(column.type) for column in columns):
        ids = [to_numpy(column) for column in columns]
        lowest, highest = min(int(c.min()) for c in ids), max(int(c.max()) for c in ids)
        if lowest >= 0 and highest < 16 * len(ids[0]) + 1024:
            is_used = np.zeros(highest + 1, bool)
            is_used[ids[0]] = is_used[ids[1]] = True
            position = np.cumsum(is_used, dtype=np.int32) - 1
            return np.flatnonzero(is_used), [position.take(column) for column in ids]
    else:
        columns = [column.cast("string") for column in columns]
    both = pa.chunked_array([chunk for column in columns for chunk in column.chunks])
    encoded = both.dictionary_encode().combine_chunks()
    order = pc.sort_indices(encoded.dictionary)
    names = encoded.dictionary.take(order)
    position = np.argsort(to_numpy(order)).astype(np.int32).take(to_numpy(encoded.indices))
    is_integer = pa.types.is_integer(names.type)
    return np.array(names.to_pylist(), None if is_integer else object), np.split(position, 2)


def _refuse_matrix(table: Table) -> None:
    size = len(table.columns)
    if size != len(table.columns[0]) or size < 3:
        return
    cells = np.array([column.to_pylist() for column in table.columns], object)
    is_hollow = all(re.fullmatch(r"0([.,]0*(e\+00)?)?", cell or "") for cell in cells.diagonal())
    if size > 4 or (is_hollow and (cells == cells.T).all()):
        raise PassbandError(
            f"{size} rows of {size} columns look like an adjacency matrix, not an edge list; save "
            "it as .mtx or .npy, or name the source and target columns"
        )


def _refuse_doubtful_header(table: Table, names: Array, sources: Array, targets: Array) -> None:
    """Two words in the first row may well be a header if they are the file's only lone edge."""
    records = np.bincount(sources, minlength=len(names)) + np.bincount(
        targets, minlength=len(names)
    )
    is_stray = (records[sources] == 1) & (records[targets] == 1)
    first = names[sources[0]], names[targets[0]]
    are_words = all(re.match(r"[^\W\d]{3}", name) for name in first)
    if are_words and is_stray[0] and len(is_stray) > 3 and is_stray.sum() == 1:
        raise table.error(
            0,
            f"{first[0]!r} and {first[1]!r} appear nowhere else, so they could be column names or "
            "an edge; say which with --header or --no-header (header= in Python)",
        )
