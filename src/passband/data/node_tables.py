"""Features and labels from a node table, joined to a graph by node name."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data.table import Table, is_number, plain, to_numpy
from passband.graph.edges import EdgeList

_IDS = ("id", "nodeid", "node", "name", "vertex")
_LABELS = ("class", "label", "labels", "y", "target", "category")
_NO_LABEL = ("NA", "N/A", "NaN", "nan", "null", "NULL", "None", "?", "-")


def is_node_header(cells: list[str], below: set[str]) -> bool:
    named = [cell for cell in cells if plain(cell) in (*_IDS, *_LABELS) and cell not in below]
    return bool(named) and len(cells) > 1 and not is_number(cells[0])


class Joined(NamedTuple):
    edges: EdgeList
    """With the features and labels. A node that only the table lists is isolated, and last."""
    position: Array
    """Of the node in each row of the table."""
    feature_names: list[str] | None


def join_node_table(
    edges: EdgeList,
    table: Table,
    label: int | None,
    reserved: Collection[int] = (),
    are_values: bool = False,
) -> Joined:
    """``reserved`` columns are not features. With ``are_values``, whole numbers are no classes."""
    if len(table.columns[0]) == 0:
        raise PassbandError("there is a header, but no nodes")
    free = [c for c in range(len(table.columns)) if c not in reserved]
    id_column = free[0] if (named := table.find(_IDS)) is None else named
    others = [c for c in free if c not in (id_column, label)]
    # pandas saves its row numbers in a column without a name.
    numeric = [c for c in others if table.numeric_share(c) >= 0.5 and table.title(c) != "''"]
    if not (numeric or reserved) and label is None:
        raise PassbandError("there is no column of numbers and none of labels")

    names, position = _join(edges, table, id_column, must_cover=bool(numeric))
    notes = [*edges.notes, *table.notes]
    if added := len(names) - edges.num_nodes:
        count, last = f"{added:,} node{'s' * (added > 1)}", names[-1:].tolist()[0]
        notes.append(f"added {count} that only the node table lists (the last is {last!r})")
    if ignored := [table.title(c) for c in others if c not in numeric]:
        notes.append(f"ignored node column{'s' * (len(ignored) > 1)} {' and '.join(ignored)}")
    features = labels = None
    if numeric:
        features = np.empty((len(names), len(numeric)))
        features[position] = np.column_stack([_feature(table, column) for column in numeric])
    if label is not None:
        values, unlabelled = _labels(table, label, are_values)
        labels = np.full(len(names), unlabelled, values.dtype)
        labels[position] = values
    nodes: dict[str, Any] = {"names": names, "features": features, "labels": labels}
    edges = replace(edges, num_nodes=len(names), notes=tuple(notes), **nodes)
    return Joined(edges, position, table.header and [table.header[c] for c in numeric])


def label_column(table: Table, label: str | int | None) -> int | None:
    """The one that the user named, or else the one that its name or place suggests."""
    if label is not None:
        return table.column(label)
    id_column, last = table.find(_IDS) or 0, len(table.columns) - 1
    if table.header is None:
        return last if last == 1 or (last and table.numeric_share(last) < 0.5) else None
    for word in _LABELS:
        column = table.find([word])
        # Beside an "x", a "y" is a coordinate.
        if column is None or column == id_column or (word == "y" and table.find(["x"])):
            continue
        # Gephi's "Label" is a display name, different for every node.
        cells = table.columns[column]
        is_unique = len(cells) > 2 and pc.count_distinct(cells).as_py() == len(cells)
        if not is_unique or table.numeric_share(column) >= 0.5:
            return column
    return None


def _join(edges: EdgeList, table: Table, column: int, must_cover: bool) -> tuple[Array, Array]:
    """All the nodes' names, and the position of the node in each row of the table."""
    names = np.arange(edges.num_nodes) if edges.names is None else edges.names
    known, ids = pa.array(names), table.names(column, "node id")
    if known.type != ids.type:
        known, ids = known.cast("string"), ids.cast("string")
    repeats = np.flatnonzero(to_numpy(pc.index_in(ids, ids)) != np.arange(len(ids)))
    if len(repeats):
        raise table.error(int(repeats[0]), f"node {ids[repeats[0]].as_py()!r} is listed twice")

    position = to_numpy(pc.index_in(ids, known).fill_null(-1)).astype(np.intp)
    new = np.flatnonzero(position < 0)
    if missing := len(names) - len(position) + len(new):
        example = np.delete(names, position[position >= 0])[:1].tolist()[0]
        lack = f"{missing:,} of the graph's nodes {'has' if missing == 1 else 'have'} no row"
        lack += f" (the first is {example!r})"
        # Strays on both sides mean that the two files spell their ids differently.
        if len(new):
            stray = ids[new[0]].as_py()
            raise table.error(int(new[0]), f"node {stray!r} is not in the graph, while {lack}")
        if must_cover:
            raise PassbandError(f"{lack}, and so no features")
    position[new] = len(names) + np.arange(len(new))
    if len(new):
        names = pa.chunked_array([known, *ids.take(new).chunks]).to_numpy()
    return names, position


def _feature(table: Table, column: int) -> Array:
    what = f"feature {table.title(column)}"
    table.require_filled(column, what)
    values = table.numbers(column, f"{what} value")
    if not np.isfinite(values).all():
        record = int(np.flatnonzero(~np.isfinite(values))[0])
        raise table.error(record, f"the {what} is {values[record]}")
    return values


def _labels(table: Table, column: int, are_values: bool) -> tuple[Array, Any]:
    """The labels, and the mark for a node without one. Only fractions are values, not classes."""
    cells = table.columns[column].cast("string")
    cells = pc.if_else(pc.is_in(cells, pa.array(_NO_LABEL)), None, cells)
    filled = replace(table, columns=[cells])
    if are_values:
        return filled.numbers(0, "label"), np.nan
    if not all(map(is_number, pc.unique(cells).drop_null().to_pylist())):
        return np.array(cells.to_pylist(), object), None
    values = filled.numbers(0, "label")
    known = values[np.isfinite(values)]
    if (known != np.round(known)).any() or np.abs(known).max(initial=0) > 2**53:
        return values, np.nan
    if (known.min(initial=0) < 0 and len(np.unique(known[known != -1])) < 2) or (known < -1).any():
        # Classes such as -1 and 1: here a negative number does not mean "unlabelled".
        return np.array(cells.to_pylist(), object), None
    return np.nan_to_num(values, nan=-1, posinf=-1).astype(np.int64), -1
