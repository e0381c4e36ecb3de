"""A task as named arrays, none of them pickled."""

import os
from collections.abc import Collection, Mapping
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from passband.base.arrays import Array
from passband.data.levels import GRAPHS
from passband.data.splits import Problem
from passband.data.task import PARTS, Task
from passband.graph.attributes import Attributes
from passband.graph.categories import Categories, NodeKinds
from passband.graph.convert import from_edge_index
from passband.graph.edges import EdgeList
from passband.training.stored_files import DATA, readable


def split_arrays(problems: Mapping[int, Problem]) -> dict[str, Array]:
    """``parts`` has for each seed and item 0 if it is unused, or 1 to 3 for its part of the split.

    Splits are stored since a seed's random numbers may change with NumPy's version.
    """
    task = next(iter(problems.values())).task
    parts = np.zeros((len(problems), len(task.names)), np.int8)
    for row, problem in zip(parts, problems.values(), strict=True):
        for number, items in enumerate(problem.split, 1):
            row[items] = number
    return {"parts": parts, "source_files": np.array(task.origin.files if task.origin else [], str)}


def source_files(folder: Path) -> list[Path]:
    """The files that a run was trained from, as far as its copy of the data tells."""
    if not os.access(file := folder / DATA, os.R_OK):
        return []
    with readable(file), np.load(file, allow_pickle=False) as arrays:
        return list(map(Path, arrays.get("source_files", ())))


def to_arrays(task: Task) -> dict[str, Array]:
    edges, x, labels = task.graph.edge_list(), task.features, task.labels
    arrays: dict[str, Any] = {
        "edge_index": np.array([edges.sources, edges.targets], np.int32),
        "edge_weight": edges.weights,
        "offsets": edges.offsets,
        "node_names": edges.names,
        "graph_names": task.names if task.level is GRAPHS else None,
        "feature_names": task.feature_names,
        "labels": labels,
        "masks": task.masks,
    }
    if labels.dtype == object:
        arrays["unlabelled"] = np.equal(labels, None)  # type: ignore[call-overload]
    if sp.issparse(x):
        arrays |= {"x_data": x.data, "x_indices": x.indices, "x_indptr": x.indptr}
        arrays["x_shape"] = x.shape
    else:
        arrays["x"] = x
    return _storable(arrays)


def listing_arrays(task: Task, is_timed: bool, asked: Collection[str]) -> dict[str, Array]:
    """The edges as they were listed, with the nodes' kinds and times; nothing for a plain graph.

    Its ``edge_index`` and ``edge_weight`` take the place of those from ``to_arrays``. Of the
    edges' columns it holds the usual features, and those that some model ``asked`` for.
    """
    edges, kinds = task.graph.listed_edge_list(), task.graph.kinds
    wanted = {*edges.edge_features, "edge_attr", *asked, *(name.split("[")[0] for name in asked)}
    numeric = [name for name in edges.attributes if name in wanted]
    is_plain = not (is_timed or numeric or edges.types or kinds or task.graph.is_directed)
    if is_plain and len(edges.sources) in (task.graph.num_edges, 2 * task.graph.num_edges):
        return {}
    arrays: dict[str, Any] = {
        "edge_index": np.array([edges.sources, edges.targets]),
        "edge_weight": edges.weights,
        "edge_times": edges.times,
        "node_times": task.times,
        "is_timed": is_timed,
        "is_directed": edges.is_directed,
        "edge_columns": np.array(numeric, str),
        "edge_features": np.array(edges.edge_features, str),
        **{f"edge_column_{place}": edges.attributes[name] for place, name in enumerate(numeric)},
    }
    for prefix, each in (("type", edges.types), ("kind", kinds)):
        if each is not None:
            arrays |= {f"{prefix}_codes": each.codes, f"{prefix}_names": each.names}
    return _storable(arrays | {"kind_ids": kinds and kinds.ids})


def from_arrays(arrays: Mapping[str, Array], name: str, regression: bool | None) -> Task:
    offsets, labels, x = arrays["offsets"], arrays["labels"], arrays.get("x")
    ends = from_edge_index(arrays["edge_index"], arrays.get("edge_weight"), int(offsets[-1]))
    edges = EdgeList(
        ends.sources, ends.targets, ends.num_nodes, ends.weights, arrays.get("node_names"),
        offsets=offsets,
    )  # fmt: skip
    if "is_timed" in arrays:
        edges = replace(edges, **_listing(arrays))
    if "x_shape" in arrays:
        parts = arrays["x_data"], arrays["x_indices"], arrays["x_indptr"]
        x = sp.csr_array(parts, tuple(arrays["x_shape"]))
        x.check_format()
    if "unlabelled" in arrays:
        labels = np.where(arrays["unlabelled"], None, labels.astype(object))  # type: ignore[call-overload]
    named: dict[str, Any] = {"graph_names": arrays.get("graph_names")}
    if "masks" in arrays:
        named |= zip(PARTS, arrays["masks"].transpose(1, 2, 0), strict=True)
    if "feature_names" in arrays:
        named["feature_names"] = arrays["feature_names"].tolist()
    task = Task(edges, x, labels, name=name, regression=regression, **named)
    task.times, task.is_timed = arrays.get("node_times"), bool(arrays.get("is_timed"))
    return task


def digest(arrays: Mapping[str, Array]) -> str:
    total = sha256()
    for name, values in sorted(arrays.items()):
        total.update(f"{name} {values.dtype} {values.shape}".encode())
        total.update(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
    return total.hexdigest()


def _listing(arrays: Mapping[str, Array]) -> dict[str, Any]:
    """The fields of an ``EdgeList`` from ``listing_arrays``."""
    names = enumerate(arrays["edge_columns"].tolist())
    found: dict[str, Any] = {
        "times": arrays.get("edge_times"),
        "is_directed": bool(arrays["is_directed"]) if "is_directed" in arrays else None,
        "attributes": Attributes({name: arrays[f"edge_column_{place}"] for place, name in names}),
        "edge_features": tuple(arrays["edge_features"].tolist()),
    }
    if "type_codes" in arrays:
        found["types"] = Categories(arrays["type_codes"], tuple(arrays["type_names"].tolist()))
    if "kind_codes" in arrays:
        kinds = tuple(arrays["kind_names"].tolist())
        found["kinds"] = NodeKinds(arrays["kind_codes"], kinds, arrays["kind_ids"])
    return found


def _storable(arrays: Mapping[str, Any]) -> dict[str, Array]:
    found = {name: np.asarray(values) for name, values in arrays.items() if values is not None}
    return {name: _as_text(a) if a.dtype == object else a for name, a in found.items()}


def _as_text(values: Array) -> Array:
    """Objects as text, unless all of them are integers."""
    items = values.tolist()
    are_integers = all(type(item) is int and abs(item) < 2**63 for item in items)
    return np.array(items if are_integers else list(map(str, items)))
