"""Giving named nodes their positions, with one kind of node or with several."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data.table import to_numpy
from passband.graph.categories import NodeKinds
from passband.graph.edges import EdgeList

type Bipartite = bool | Sequence[str] | None
"""Whether the two ends are different kinds of node, or the names of those two kinds."""


def check_bipartite(bipartite: object) -> None:
    names = bipartite if isinstance(bipartite, list | tuple) else ()
    is_pair = [type(name) for name in names] == [str, str] and len(set(names)) == 2
    if not (is_pair or bipartite is None or isinstance(bipartite, bool)):
        raise PassbandError(
            f"bipartite must be True, False or two different names; got {bipartite!r}"
        )


def kind_names(bipartite: Bipartite, usual: Sequence[str]) -> tuple[str, ...]:
    """The user's names for the two kinds, or else the usual ones."""
    return tuple(bipartite if isinstance(bipartite, Sequence) else usual)


def positions(columns: list[Any]) -> tuple[Array, list[Array]]:
    """The sorted names in Arrow columns of one length, and each column as positions among them."""
    if all(pa.types.is_integer(column.type) for column in columns):
        ids = [to_numpy(column) for column in columns]
        lowest, highest = min(int(c.min()) for c in ids), max(int(c.max()) for c in ids)
        if lowest >= 0 and highest < 16 * len(ids[0]) + 1024:
            is_used = np.zeros(highest + 1, bool)
            for column in ids:
                is_used[column] = True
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
    found = np.array(names.to_pylist(), None if is_integer else object)
    return found, np.split(position, len(columns))


def one_kind(sources: Any, targets: Any) -> EdgeList:
    names, ends = positions([sources, targets])
    return EdgeList(ends[0], ends[1], len(names), names=names, owns_arrays=True)


def two_kinds(sources: Any, targets: Any, names: Sequence[str]) -> EdgeList:
    (left, (rows,)), (right, (columns,)) = positions([sources]), positions([targets])
    return between(rows, columns, left, right, names)


def two_kinds_of(sources: Array, targets: Array, names: Sequence[str]) -> EdgeList:
    """``two_kinds`` for NumPy arrays."""
    (left, rows), (right, columns) = (np.unique(e, return_inverse=True) for e in (sources, targets))
    return between(rows, columns, left, right, names)


def between(
    rows: Array, columns: Array, left: Array, right: Array, names: Sequence[str]
) -> EdgeList:
    """Edges from positions among the ``left`` ids to positions among the ``right`` ones."""
    codes = np.repeat(np.arange(2, dtype=np.int32), [len(left), len(right)])
    kinds = NodeKinds(codes, tuple(names), np.concatenate([left, right]))
    return EdgeList(rows, columns + len(left), len(codes), kinds=kinds, owns_arrays=True)


def split_by_kind(edges: EdgeList, source_kinds: Any, target_kinds: Any) -> EdgeList:
    """With a node for each kind that an id comes in, if any id comes in several."""
    assert edges.names is not None
    names, codes = positions([source_kinds, target_kinds])
    keys = np.concatenate(codes).astype(np.int64) * edges.num_nodes
    nodes, ends = np.unique(keys + np.r_[edges.sources, edges.targets], return_inverse=True)
    if len(nodes) == edges.num_nodes:
        return edges
    kind, node = np.divmod(nodes, edges.num_nodes)
    kinds = NodeKinds(kind.astype(np.int32), tuple(map(str, names.tolist())), edges.names[node])
    sources, targets = np.split(ends, 2)
    changed: dict[str, Any] = {"sources": sources, "targets": targets, "num_nodes": len(nodes)}
    return replace(edges, names=None, kinds=kinds, **changed)
