"""Graphs saved as matrices or arrays: Matrix Market, NumPy, SciPy and MATLAB."""

import io
import math
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from passband.base.arrays import check_square
from passband.base.errors import PassbandError, unknown_name
from passband.data.contents import parsing, read_bytes, require_room
from passband.graph.convert import from_edge_index, from_matrix
from passband.graph.edges import EdgeList, WeightError, check_size, check_weights

_ADJACENCY = ("a", "adj", "adjacency", "network", "w")
_EDGES = ("edge_index", "edges")
_WEIGHTS = ("edge_weight", "weights")
_FEATURES = ("x", "node_features", "features", "attributes")
_LABELS = ("y", "node_labels", "labels", "label")


def read_matrix_market(path: Path, weighted: bool) -> EdgeList:
    from scipy.io import mminfo, mmread  # A slow import that other formats do not need.

    data = read_bytes(path).removeprefix(b"\xef\xbb\xbf").rstrip()
    lines = data.splitlines() if b"\r" in data else None
    data = (data if lines is None else b"\n".join(lines)) + b"\n"
    with parsing("Matrix Market"):
        rows, columns, entries, layout, field, _ = mminfo(io.BytesIO(data))
        check_square((rows, columns), "an adjacency matrix")
        check_size(rows, entries)
        if entries > 2 * len(data):
            raise PassbandError(f"the file declares {entries:,} entries, but is too short for them")
        # SciPy reads a number as far as it can and drops the rest: "2,5" or an integer "2.5" is 2.
        _refuse_stray_characters(data)
        as_real = re.sub(rb"(?i)\A(.*)integer", rb"\1real", data) if field == "integer" else data
        edges = from_matrix(mmread(io.BytesIO(as_real)))
    weights = None if field == "pattern" else edges.weights
    edges = replace(edges, weights=weights, names=np.arange(1, rows + 1))
    if not weighted:
        return edges
    try:
        check_weights(edges)
    except WeightError as error:
        filled = (n for n, line in enumerate(data.splitlines(), 1) if line.strip()[:1] not in b"%")
        listed = list(filled)[1:]
        is_listed = layout == "coordinate" and error.record < len(listed)
        raise PassbandError(
            f"row {listed[error.record]}: {error}" if is_listed else error
        ) from None
    return edges


def _refuse_stray_characters(data: bytes) -> None:
    start = re.search(rb"(?m)^[ \t]*\d", data)
    body = data[start.start() :] if start else b""
    if stray := body.translate(None, b"0123456789+-.eEnNaAiIfF \t\n")[:1]:
        row = data.count(b"\n", 0, len(data) - len(body) + body.index(stray)) + 1
        raise PassbandError(f"row {row}: {stray.decode('latin-1')!r} is no part of a number")


def read_numpy(path: Path, key: str | None) -> EdgeList:
    with parsing("NumPy arrays"):
        # Memory-mapping an .npy file fails at once if it is shorter than its header declares.
        stored = np.load(path, "r", allow_pickle=False)
        if isinstance(stored, np.ndarray):
            return _from_stored_matrix(stored)
        with stored:
            require_room(sum(member.file_size for member in stored.zip.infolist()) / 2)
            if "format" not in stored or "shape" not in stored:
                return _from_named_arrays(stored, key)
            check_size(int(stored["shape"].max()), 0)
        return _from_stored_matrix(sp.load_npz(path))


def read_matlab(path: Path, key: str | None) -> EdgeList:
    from scipy.io import loadmat, whosmat

    with parsing("a MATLAB file (save it with -v7)"):
        declared = (shape for _, shape, kind in whosmat(path) if kind not in ("sparse", "logical"))
        require_room(sum(math.prod(map(int, shape)) for shape in declared))
        variables = {k: v for k, v in loadmat(path).items() if not k.startswith("__")}
        # The SuiteSparse collection keeps its matrix in a struct, as Problem.A.
        for value in list(variables.values()):
            if value.dtype.names and value.size == 1:
                variables |= {name: value[name].item() for name in value.dtype.names}
        return _from_named_arrays(variables, key)


def _from_named_arrays(arrays: Mapping[str, Any], key: str | None) -> EdgeList:
    spelling = {name.lower(): name for name in arrays}

    def first(names: tuple[str, ...]) -> Any:
        return next((arrays[spelling[name]] for name in names if name in spelling), None)

    if key is not None and key not in arrays:
        raise unknown_name("variable", key, list(arrays))
    chosen = key or next((spelling[n] for n in (*_EDGES, *_ADJACENCY) if n in spelling), None)
    if chosen is None:
        square = [name for name in arrays if _is_square(arrays[name])]
        if len(square) != 1:
            shapes = ", ".join(f"{name} {np.shape(arrays[name])}" for name in arrays)
            problem = "several square matrices" if square else "no square matrix"
            raise PassbandError(f"{problem} among {shapes}; name the graph with --key (key=)")
        chosen = square[0]

    features, labels = first(_FEATURES), first(_LABELS)
    array = arrays[chosen]
    if chosen.lower() in _EDGES:
        # Nodes without edges show only in the features or labels.
        nodes = max(len(values) if np.ndim(values) else 0 for values in (features, labels))
        edges = _from_pairs(array.T if chosen.lower() == "edges" else array, first(_WEIGHTS), nodes)
    else:
        edges = _from_stored_matrix(array)

    def per_node(values: Any) -> Any:
        return values if np.shape(values)[:1] == (edges.num_nodes,) else None

    # MATLAB saves classes as doubles, so whole numbers become integers again.
    if isinstance(labels, np.ndarray) and labels.dtype.kind == "f":
        is_whole = (np.abs(labels) < 2**31).all() and (labels == labels.round()).all()
        labels = labels.astype(np.int64) if is_whole and labels.min(initial=0) >= 0 else labels
    return replace(edges, features=per_node(features), labels=per_node(labels))


def _is_square(array: Any) -> bool:
    shape = np.shape(array)
    return len(shape) == 2 and shape[0] == shape[1] > 1 and array.dtype.kind in "biuf"


def _from_stored_matrix(array: Any) -> EdgeList:
    if sp.issparse(array) and array.format in ("csr", "csc", "bsr"):
        array.check_format()
    return from_matrix(array)


def _from_pairs(pairs: Any, weights: Any, nodes: int) -> EdgeList:
    edges = from_edge_index(pairs if len(pairs) == 2 else pairs.T, weights)
    return replace(edges, num_nodes=max(edges.num_nodes, nodes))
