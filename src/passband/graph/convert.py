"""In-memory graphs as edge records. NetworkX and PyG are recognized without importing them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
import scipy.sparse as sp

from passband.base.arrays import Array, check_square, to_array, to_real
from passband.base.errors import PassbandError, check_count
from passband.graph.attributes import Attributes, concatenated, copied_attributes, from_values
from passband.graph.categories import Categories
from passband.graph.edges import EdgeList, check_size
from passband.graph.hetero import from_hetero_data
from passband.graph.times import as_times

# PyG's tensors that are no attribute of the edges, even if they happen to have a row for each.
_NOT_ATTRIBUTES = ("edge_index", "adj_t", "edge_label_index", "x", "y", "pos", "batch", "ptr")
# The attributes of NetworkX's edges that hold their types, and their times.
_ROLES = ("edge_type", "relation", "type"), ("time", "timestamp")


def to_edge_list(source: Any) -> EdgeList:
    if isinstance(source, EdgeList):
        return source
    if isinstance(source, str | PathLike):
        raise PassbandError(
            f"expected a graph, not a name; read a file with read_graph({source!r})"
        )
    if hasattr(source, "listed_edge_list"):
        return source.listed_edge_list()
    if hasattr(source, "is_multigraph"):
        return _from_networkx(source)
    if hasattr(source, "num_nodes") and hasattr(source, "to_dict"):
        return _from_pyg(source)
    if _is_collection(source):
        return union([to_edge_list(member) for member in source])
    return from_matrix(source)


def from_edge_index(
    edge_index: Any, weights: Any = None, num_nodes: int | None = None, attributes: Any = None
) -> EdgeList:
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
    copied = copied_attributes({} if attributes is None else attributes, ends.shape[1])
    return EdgeList(ends[0], ends[1], int(num_nodes), weights, attributes=copied)


def from_matrix(adjacency: Any) -> EdgeList:
    """The entry in row s and column t is an edge from s to t, as in SciPy and NetworkX."""
    matrix = to_real(adjacency, "an adjacency matrix")
    check_square(matrix.shape, "an adjacency matrix")
    check_size(matrix.shape[0], 0)
    if sp.issparse(matrix):
        entries = matrix.tocoo(copy=True)
        rows, columns, values = entries.row, entries.col, entries.data
    else:
        rows, columns = np.nonzero(matrix)
        values = matrix[rows, columns]
    if values.dtype == bool:
        return EdgeList(rows[values], columns[values], matrix.shape[0], owns_arrays=True)
    weights = values.astype(np.float64, copy=False)
    return EdgeList(rows, columns, matrix.shape[0], weights, owns_arrays=True)


def union(members: Sequence[EdgeList]) -> EdgeList:
    """Graphs side by side. Features and labels are kept only if every graph has them."""
    offsets = np.cumsum([0, *(member.num_nodes for member in members)])
    sizes = [len(member.sources) for member in members]
    check_size(int(offsets[-1]), sum(sizes))
    shifts = np.repeat(offsets[:-1].astype(np.int32), sizes)
    declared, weights = {member.is_directed for member in members}, None
    if any(member.weights is not None for member in members):
        weights = np.concatenate([_explicit_weights(member) for member in members])
    return EdgeList(
        sources=np.concatenate([member.sources for member in members], dtype=np.int32) + shifts,
        targets=np.concatenate([member.targets for member in members], dtype=np.int32) + shifts,
        num_nodes=int(offsets[-1]),
        weights=weights,
        features=_stacked([member.features for member in members]),
        labels=_stacked([member.labels for member in members]),
        offsets=np.unique(offsets),
        attributes=concatenated([member.attributes for member in members], sizes),
        owns_arrays=True,
        types=_joined_types(members),
        times=_stacked([member.times for member in members]),
        edge_features=tuple(dict.fromkeys(n for member in members for n in member.edge_features)),
        is_directed=declared.pop() if len(declared) == 1 else None,
    )


def with_roles(edges: EdgeList, types: Any, times: Any, features: Sequence[str]) -> EdgeList:
    """With a type and a time for each record, where those are given."""
    count = len(edges.sources)
    if types is not None and (shape := np.shape(to_array(types))) != (count,):
        raise PassbandError(f"there are {count} edges, but the types have shape {shape}")
    return replace(
        edges,
        types=None if types is None else Categories.of(types),
        times=None if times is None else as_times(times, count, "edge"),
        edge_features=tuple(features),
    )


def numeric_names(attributes: Attributes) -> list[str]:
    return [name for name, values in attributes.items() if values.dtype.kind in "biuf"]


def _joined_types(members: Sequence[EdgeList]) -> Categories | None:
    each = [member.types for member in members if member.types is not None]
    if len(each) < len(members):
        return None
    names = sorted({name for own in each for name in own.names}, key=lambda name: (len(name), name))
    places = {name: place for place, name in enumerate(names)}
    codes = [np.array([places[name] for name in own.names], np.int32)[own.codes] for own in each]
    return Categories(np.concatenate(codes), tuple(names))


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
    # Not list(...), which would first walk all the edges to count them.
    records = [record for record in graph.edges(data=True)]  # noqa: C416
    sources, targets = (
        np.fromiter((position[record[end]] for record in records), np.int64, len(records))
        for end in (0, 1)
    )
    data = [record[2] for record in records]
    keys = dict.fromkeys(chain.from_iterable(data))
    columns = {key: [each.get(key) for each in data] for key in keys}
    given, weights = columns.pop("weight", []), None
    if any(weight is not None for weight in given):
        filled = [1 if weight is None else weight for weight in given]
        weights = to_real(filled, "the edges' weights").astype(np.float64)
    names = np.fromiter(position, object, len(position))
    attributes = Attributes({str(key): from_values(values) for key, values in columns.items()})
    nodes = [own for _, own in graph.nodes(data=True)]
    of_nodes = {key: [own.get(key) for own in nodes] for key in dict.fromkeys(chain(*nodes))}
    edges = EdgeList(
        sources,
        targets,
        len(position),
        weights,
        names,
        attributes=attributes,
        owns_arrays=True,
        is_directed=graph.is_directed(),
        node_attributes=Attributes({str(key): from_values(own) for key, own in of_nodes.items()}),
    )
    types, times = (next((attributes[n] for n in own if n in attributes), None) for own in _ROLES)
    features = [name for name in numeric_names(attributes) if name not in (*chain(*_ROLES), "id")]
    return with_roles(
        edges, types, times if times is None or times.dtype != object else None, features
    )


def _from_pyg(data: Any) -> EdgeList:
    if hasattr(data, "node_types"):
        return from_hetero_data(data)
    stored = data.to_dict()
    if stored.get("edge_index") is not None:
        edges = from_edge_index(
            stored["edge_index"], stored.pop("edge_weight", None), data.num_nodes
        )
    elif "adj_t" in stored:
        # The rows of adj_t are the targets.
        edges = from_matrix(stored["adj_t"])
        edges = replace(edges, sources=edges.targets, targets=edges.sources)
    else:
        raise PassbandError("this Data object has neither edge_index nor adj_t")

    def per_node(values: Any) -> Any:
        has_rows = getattr(values, "shape", ())[:1] == (edges.num_nodes,)
        return to_array(values) if has_rows else None

    edges = replace(
        edges,
        features=per_node(stored.get("x")),
        labels=per_node(stored.get("y")),
        offsets=np.unique(to_array(stored["ptr"])) if "ptr" in stored else None,
        attributes=_pyg_attributes(stored, edges),
    )
    attributes = edges.attributes
    return with_roles(edges, attributes.get("edge_type"), attributes.get("edge_time"), ())


def _pyg_attributes(stored: dict[str, Any], edges: EdgeList) -> Attributes:
    """The tensors with a row for each edge."""
    count, graphs = len(edges.sources), len(stored["ptr"]) - 1 if "ptr" in stored else 1
    # With as many edges as nodes or graphs, only a name with "edge" in it shows what the rows are.
    is_ambiguous = count in (edges.num_nodes, graphs)
    found = {
        name: values
        for name, values in stored.items()
        if name not in _NOT_ATTRIBUTES
        and getattr(values, "shape", ())[:1] == (count,)
        and ("edge" in name or not is_ambiguous)
    }
    if "edge_label_index" in stored:
        found.pop("edge_label", None)  # It labels the pairs to predict, and not these edges.
    return copied_attributes(found, count)
