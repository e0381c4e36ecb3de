"""Graphs saved as matrices or named arrays by NumPy, SciPy and MATLAB."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from passband.base.arrays import Array, to_real
from passband.base.errors import PassbandError, unknown_name
from passband.data.contents import parsing, require_room
from passband.data.numbering import Bipartite, between, kind_names, two_kinds_of
from passband.graph.attributes import Attributes
from passband.graph.columns import Column, Role
from passband.graph.convert import from_edge_index, from_matrix
from passband.graph.edges import EdgeList, check_size

_ADJACENCY = ("a", "adj", "adjacency", "adj_matrix", "network", "w")
_EDGES = ("edge_index", "edges")
_WEIGHTS = ("edge_weight", "weights")
_FEATURES = ("x", "node_features", "features", "attributes", "attr", "attr_matrix")
_LABELS = ("y", "node_labels", "labels", "label")
_PARTS = {"train": ("train",), "validation": ("val", "valid"), "test": ("test",)}
_CSR_PARTS = ("data", "indices", "indptr", "shape")
_FACEBOOK_COLUMNS = ("status", "gender", "major", "minor", "dorm", "year", "school")


def read_numpy(path: Path, key: str | None, bipartite: Bipartite) -> EdgeList:
    with parsing("NumPy arrays"):
        # Memory-mapping an .npy file fails at once if it is shorter than its header declares.
        stored = np.load(path, "r", allow_pickle=False)
        if isinstance(stored, np.ndarray):
            if _is_list_of_pairs(stored):
                return _from_pairs(np.array(stored), len(stored) != 2, None, bipartite)
            return from_stored_matrix(stored, bipartite)
        with stored:
            require_room(sum(member.file_size for member in stored.zip.infolist()) / 2)
            if "format" not in stored or "shape" not in stored:
                return _from_named_arrays(_NamedArrays(stored), key, bipartite, is_matlab=False)
            check_size(int(stored["shape"].max()), 0)
        return from_stored_matrix(sp.load_npz(path), bipartite)


def read_matlab(path: Path, key: str | None, bipartite: Bipartite) -> EdgeList:
    from scipy.io import loadmat, whosmat

    with parsing("a MATLAB file (save it with -v7)"):
        declared = (shape for _, shape, kind in whosmat(path) if kind not in ("sparse", "logical"))
        require_room(sum(math.prod(map(int, shape)) for shape in declared))
        stored = loadmat(path, spmatrix=False)
        variables = {k: v for k, v in stored.items() if not k.startswith("__")}
        # The SuiteSparse collection keeps its matrix in a struct, as Problem.A.
        for value in list(variables.values()):
            if value.dtype.names and value.size == 1:
                variables |= {name: value[name].item() for name in value.dtype.names}
        return _from_named_arrays(_NamedArrays(variables), key, bipartite, is_matlab=True)


def from_stored_matrix(matrix: Any, bipartite: Bipartite, first_id: int = 0) -> EdgeList:
    """An adjacency matrix, or with ``bipartite`` one whose rows and columns are two kinds."""
    if sp.issparse(matrix) and matrix.format in ("csr", "csc", "bsr"):
        matrix.check_format()
    shape = np.shape(matrix)
    if len(shape) == 2 and bipartite:
        check_size(sum(shape), 0)
        entries = sp.coo_array(to_real(matrix, "the matrix"))
        rows, columns = (np.arange(size) + first_id for size in shape)
        names = kind_names(bipartite, ("row", "column"))
        edges = between(entries.row, entries.col, rows, columns, names)
        return replace(edges, weights=entries.data.astype(np.float64))
    if len(shape) == 2 and shape[0] != shape[1]:
        raise PassbandError(
            f"an adjacency matrix must be square, and this one is {shape[0]:,} by {shape[1]:,}; if "
            "its rows and columns are two kinds of node, give --bipartite (bipartite=True)"
        )
    edges = from_matrix(matrix)
    return replace(edges, names=np.arange(edges.num_nodes) + first_id) if first_id else edges


class _NamedArrays:
    """A file's arrays, each loaded when it is asked for, and the role that each was given.

    Four arrays such as ``adj_data``, ``adj_indices``, ``adj_indptr`` and ``adj_shape`` are one
    sparse matrix, ``adj``.
    """

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._stored = stored
        prefixes = (name.removesuffix("indptr") for name in stored if name.endswith("indptr"))
        self._sparse = {
            prefix.rstrip("_.") or "adj": [prefix + part for part in _CSR_PARTS]
            for prefix in prefixes
            if all(prefix + part in stored for part in _CSR_PARTS)
        }
        parts = {part for own in self._sparse.values() for part in own}
        self.names = [*self._sparse, *(name for name in stored if name not in parts)]
        self.roles: dict[str, tuple[Role, str]] = dict.fromkeys(self.names, ("ignored", "not used"))

    def __getitem__(self, name: str) -> Any:
        if name not in self._sparse:
            return self._stored[name]
        data, indices, indptr, shape = (self._stored[part] for part in self._sparse[name])
        matrix = sp.csr_array((data, indices, indptr), tuple(shape.tolist()))
        matrix.check_format()
        return matrix

    def first(self, wanted: tuple[str, ...]) -> str | None:
        """The earliest of these names that the file has, in any letter case."""
        spelling = {name.lower(): name for name in self.names}
        return next((spelling[name] for name in wanted if name in spelling), None)

    def take(self, wanted: tuple[str, ...], role: Role) -> Any:
        if (name := self.first(wanted)) is None:
            return None
        self.roles[name] = role, ""
        return self[name]

    def per_node(self, values: Any, wanted: tuple[str, ...], nodes: int) -> Any:
        """With a row for each node. MATLAB's users often keep a column for each."""
        shape = np.shape(values)
        if values is None or shape[:1] == (nodes,):
            return values
        if len(shape) == 2 and shape[1] == nodes:
            return values.T
        self.roles[str(self.first(wanted))] = "ignored", f"its shape {shape} fits no nodes"
        return None


def _from_named_arrays(
    arrays: _NamedArrays, key: str | None, bipartite: Bipartite, is_matlab: bool
) -> EdgeList:
    chosen = _graph_name(arrays, key)
    array = arrays[chosen]
    features, labels = arrays.take(_FEATURES, "feature"), arrays.take(_LABELS, "label")
    if is_matlab and isinstance(labels, np.ndarray) and 1 in labels.shape:
        labels = labels.ravel()  # MATLAB has no vectors, only matrices of one row or column.
    if chosen.lower() in _EDGES or (key and _is_list_of_pairs(array)):
        weights = arrays.take(_WEIGHTS, "weight")
        is_edge_index = chosen.lower() == "edge_index"
        # Nodes without edges show only in the labels or the features.
        nodes = next((np.shape(v)[0] for v in (labels, features) if np.ndim(v)), 0)
        edges = _from_pairs(array, not is_edge_index, weights, bipartite)
        if not bipartite:
            edges = _with_known_nodes(edges, nodes, counts_from_1=is_matlab and not is_edge_index)
        arrays.roles[chosen] = "source", "sources and targets"
    else:
        edges = from_stored_matrix(array, bipartite)
        arrays.roles[chosen] = "weight", "the graph's matrix"

    # MATLAB saves classes as doubles, so whole numbers become integers again.
    if isinstance(labels, np.ndarray) and _are_whole(labels) and labels.min(initial=0) >= 0:
        labels = labels.astype(np.int64)
    return replace(
        edges,
        features=arrays.per_node(features, _FEATURES, edges.num_nodes),
        labels=arrays.per_node(labels, _LABELS, edges.num_nodes),
        masks=_masks(arrays, edges.num_nodes),
        node_attributes=_facebook_columns(arrays, edges.num_nodes),
        columns=tuple(Column("arrays", name, *role) for name, role in arrays.roles.items()),
    )


def _graph_name(arrays: _NamedArrays, key: str | None) -> str:
    if key is not None and key not in arrays.names:
        raise unknown_name("variable", key, arrays.names)
    if chosen := key or arrays.first((*_EDGES, *_ADJACENCY)):
        return chosen
    square = [name for name in arrays.names if _is_square(arrays[name])]
    if len(square) != 1:
        shapes = ", ".join(f"{name} {np.shape(arrays[name])}" for name in arrays.names)
        problem = "several square matrices" if square else "no square matrix"
        raise PassbandError(f"{problem} among {shapes}; name the graph with --key (key=)")
    return square[0]


def _is_square(array: Any) -> bool:
    shape = np.shape(array)
    return len(shape) == 2 and shape[0] == shape[1] > 1 and array.dtype.kind in "biuf"


def _is_list_of_pairs(array: Any) -> bool:
    shape = np.shape(array)
    is_narrow = isinstance(array, np.ndarray) and len(shape) == 2 and shape.count(2) == 1
    return (
        is_narrow and (array.dtype.kind in "iu" or _are_whole(array)) and array.max(initial=0) > 1
    )


def _are_whole(values: Array) -> bool:
    """Whether these are floats that hold whole numbers."""
    is_float = values.dtype.kind == "f"
    return is_float and bool((np.abs(values) < 2**31).all() and (values == values.round()).all())


def _from_pairs(pairs: Array, by_row: bool, weights: Any, bipartite: Bipartite) -> EdgeList:
    """``by_row`` settles whether the rows or the columns are the edges, if the shape does not."""
    pairs = pairs.T if by_row else pairs
    pairs = pairs if len(pairs) == 2 or (by_row and pairs.shape[1:] != (2,)) else pairs.T
    if len(pairs) == 3 and weights is None:
        pairs, weights = pairs[:2], pairs[2]
    pairs = pairs.astype(np.int64) if _are_whole(pairs) else pairs
    edges = from_edge_index(pairs, None if weights is None else np.ravel(weights))
    if not bipartite:
        return edges
    kinds = two_kinds_of(edges.sources, edges.targets, kind_names(bipartite, ("left", "right")))
    return replace(kinds, weights=edges.weights)


def _with_known_nodes(edges: EdgeList, nodes: int, counts_from_1: bool) -> EdgeList:
    """Ids without a 0 count from 1 if that is the format's habit, or if only then they fit."""
    has_no_zero = len(edges.sources) > 0 and min(edges.sources.min(), edges.targets.min()) > 0
    if not has_no_zero or not (counts_from_1 or edges.num_nodes == nodes + 1):
        return replace(edges, num_nodes=max(edges.num_nodes, nodes))
    nodes = max(edges.num_nodes - 1, nodes)
    check_size(nodes, 0)
    return replace(
        edges,
        sources=edges.sources - 1,
        targets=edges.targets - 1,
        num_nodes=nodes,
        names=np.arange(1, nodes + 1),
        notes=("counted the nodes from 1",),
    )


def _masks(arrays: _NamedArrays, nodes: int) -> dict[str, Array] | None:
    """From masks such as ``train_mask``, or from positions such as ``train_idx``."""
    found = {}
    for part, words in _PARTS.items():
        masks = tuple(f"{word}_{form}" for word in words for form in ("mask", "masks"))
        lists = tuple(form.format(word) for word in words for form in ("{}_idx", "idx_{}"))
        if (mask := arrays.take(masks, "split")) is not None:
            found[part] = np.squeeze(mask).astype(bool)
        elif (name := arrays.first(lists)) and arrays[name].ndim == 1:
            members = arrays.take(lists, "split")
            if members.dtype.kind not in "iu" or not np.isin(members, np.arange(nodes)).all():
                raise PassbandError(f"{name} must hold positions from 0 to {nodes - 1:,}")
            found[part] = np.isin(np.arange(nodes), members)
    return found or None


def _facebook_columns(arrays: _NamedArrays, nodes: int) -> Attributes:
    """Facebook100's ``local_info``. Its numbers are codes, so they become text. 0 is a gap."""
    if "local_info" not in arrays.names or arrays["local_info"].shape != (nodes, 7):
        return Attributes()
    del arrays.roles["local_info"]
    codes = arrays["local_info"].astype(np.int64).T
    texts = np.where(codes == 0, np.array(None), codes.astype(str).astype(object))
    return Attributes(dict(zip(_FACEBOOK_COLUMNS, texts, strict=True)))
