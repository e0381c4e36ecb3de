"""In-memory graphs as edge records. NetworkX and PyG are recognized without importing them."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import scipy.sparse as sp

from passband.base.arrays import Array, check_square, to_array, to_real
from passband.base.errors import PassbandError, check_count
from passband.graph.edges import EdgeList, check_size


def to_edge_list(source: Any) -> EdgeList:
    if isinstance(source, EdgeList):
        return source
    if isinstance(source, str | PathLike):
        raise PassbandError(
            f"expected a graph, not a name; read a file with read_graph({source!r})"
        )
    if hasattr(source, "edge_list"):
        return source.edge_list()
    if hasattr(source, "is_multigraph"):
        return _from_networkx(source)
    if hasattr(source, "num_nodes") and hasattr(source, "to_dict"):
        return _from_pyg(source)
    if _is_collection(source):
        return union([to_edge_list(member) for member in source])
    return from_matrix(source)


def from_edge_index(edge_index: Any, weights: Any = None, num_nodes: int | None = None) -> EdgeList:
    ends = to_array(edge_index)
    if ends.size == 0:
        ends = np.empty((2, 0), np.int64)
    if ends.ndim != 2 or len(ends) != 2:
        hint = "; transpose it" if ends.shape[1:] == (2,) else ""
        raise PassbandError(f"edge_index must have shape (2, edges), not {ends.shape}{hint}")
    if ends.dtype.kind not in "iu":
        raise PassbandError(f"edge_index must hold integers, not {ends.dtype}")
    lowest, highest = (int(ends.min()), int(ends.max())) if ends.size else (0, -1)
    if num_nodes is None:
        num_nodes = max(highest + 1, 0)
    check_count("num_nodes", num_nodes, 0)
    if lowest < 0 or highest >= num_nodes:
        node = lowest if lowest < 0 else highest
        raise PassbandError(f"edge_index holds node {node}, outside 0 to {num_nodes - 1}")
    if weights is not None:
        weights = to_real(weights, "weights").astype(np.float64, copy=False)
        if weights.shape != ends.shape[1:]:
            raise PassbandError(
                f"there are {ends.shape[1]} edges, but the weights have shape {weights.shape}"
            )
    return EdgeList(ends[0], ends[1], int(num_nodes), weights)


def from_matrix(adjacency: Any) -> EdgeList:
    matrix = to_real(adjacency, "an adjacency matrix")
    check_square(matrix.shape, "an adjacency matrix")
    check_size(matrix.shape[0], 0)
    if sp.issparse(matrix):
        entries = matrix.tocoo()
        rows, columns, values = entries.row, entries.col, entries.data
    else:
        rows, columns = np.nonzero(matrix)
        values = matrix[rows, columns]
    if values.dtype == bool:
        return EdgeList(rows[values], columns[values], matrix.shape[0])
    return EdgeList(rows, columns, matrix.shape[0], values.astype(np.float64, copy=False))


def union(members: Sequence[EdgeList]) -> EdgeList:
    """Graphs side by side. Features and labels stay where every graph has them."""
    offsets = np.cumsum([0, *(member.num_nodes for member in members)])
    shifts = np.repeat(offsets[:-1], [len(member.sources) for member in members])
    weights = None
    if any(member.weights is not None for member in members):
        weights = np.concatenate([_explicit_weights(member) for member in members])
    return EdgeList(
        sources=np.concatenate([member.sources for member in members], dtype=np.int64) + shifts,
        targets=np.concatenate([member.targets for member in members], dtype=np.int64) + shifts,
        num_nodes=int(offsets[-1]),
        weights=weights,
        features=_stacked([member.features for member in members]),
        labels=_stacked([member.labels for member in members]),
        offsets=np.unique(offsets),
    )


def _explicit_weights(edges: EdgeList) -> Array:
    """1 for the first listing of an unweighted edge and 0 for repeats, which must not add up."""
    if edges.weights is not None:
        return edges.weights
    weights = np.zeros(len(edges.sources))
    weights[np.unique([edges.sources, edges.targets], axis=1, return_index=True)[1]] = 1
    return weights


def _stacked(parts: list[Any]) -> Any:
    if any(part is None for part in parts) or len({part.shape[1:] for part in parts}) > 1:
        return None
    return sp.vstack(parts) if all(map(sp.issparse, parts)) else np.concatenate(parts)


def _is_collection(source: Any) -> bool:
    """Whether this is a sequence of graphs, as opposed to a matrix or a list of its rows."""
    if hasattr(source, "shape") or not hasattr(source, "__len__") or isinstance(source, dict):
        return False
    first = next(iter(source), None)
    is_graph = hasattr(first, "num_nodes") or hasattr(first, "is_multigraph")
    return is_graph or getattr(first, "ndim", 0) == 2


def _from_networkx(graph: Any) -> EdgeList:
    position = {node: index for index, node in enumerate(graph)}
    records = list(graph.edges(data="weight"))
    sources, targets = (
        np.fromiter((position[record[end]] for record in records), np.int64, len(records))
        for end in (0, 1)
    )
    weights = None
    if any(weight is not None for *_, weight in records):
        listed = [1 if weight is None else weight for *_, weight in records]
        weights = to_real(listed, "the edges' weights").astype(np.float64)
    names = np.fromiter(position, object, len(position))
    return EdgeList(sources, targets, len(position), weights, names)


def _from_pyg(data: Any) -> EdgeList:
    if hasattr(data, "node_types"):
        raise PassbandError("a heterogeneous graph has no single spectrum; use to_homogeneous()")
    if data.edge_index is not None:
        edges = from_edge_index(data.edge_index, data.edge_weight, data.num_nodes)
    elif "adj_t" in data:
        edges = from_matrix(data.adj_t)
    else:
        raise PassbandError("this Data object has neither edge_index nor adj_t")

    def per_node(values: Any) -> Any:
        has_rows = getattr(values, "shape", ())[:1] == (edges.num_nodes,)
        return to_array(values) if has_rows else None

    offsets = np.unique(to_array(data.ptr)) if "ptr" in data else None
    return replace(edges, features=per_node(data.x), labels=per_node(data.y), offsets=offsets)
