"""Counts and numeric attributes of edges, as features of the nodes at their ends.

An attribute a is a support whose entries are its values, so the sum over a node's edges is ``C 1``.
The mean, the deviation and the extremes stand beside that sum.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError, unknown_name
from passband.base.memory import require_memory
from passband.graph.graph import Graph
from passband.graph.relations import Relations

COUNT, WEIGHT = "count", "weight"
_STATISTICS = 5
_OF_COUNT = 3


def chosen_features(graph: Graph, wanted: bool | Sequence[str]) -> tuple[str, ...]:
    """The names of single columns, such as "amount" or "edge_attr[2]", after that of the count."""
    if wanted is False or (wanted is not True and not wanted):
        return ()
    listed = graph.listed
    if wanted is True:
        # A reader has said which of a table's columns are features. Other sources have no roles.
        numeric = (name for name in listed.attributes if name == "edge_attr")
        wanted = [*listed.features, *numeric, *([] if graph.weights is None else [WEIGHT])]
    names = [COUNT]
    for name in (name for name in wanted if name != COUNT):
        is_whole = name in listed.attributes and listed.attributes[name].ndim == 2
        width = listed.attributes[name].shape[1] if is_whole else None
        names += [name] if width is None else [f"{name}[{column}]" for column in range(width)]
    edge_columns(graph, names)
    return tuple(dict.fromkeys(names))


def attribute_names(names: Sequence[str]) -> tuple[str, ...]:
    """Those of the chosen features that are neither the count nor the edges' weight."""
    return tuple(name for name in names if name not in (COUNT, WEIGHT))


def edge_columns(graph: Graph, names: Sequence[str]) -> list[Array]:
    """The values of each but the count, for each listed edge."""
    attributes, columns = graph.listed.attributes, []
    for name in names[1:]:
        base, column = re.fullmatch(r"(?s)(.*?)(?:\[(\d+)\])?", name).groups()  # type: ignore[union-attr]
        if name == WEIGHT and name not in attributes:
            weights = graph.listed.weights
            values = np.ones(len(graph.listed)) if weights is None else weights
        elif name in attributes:
            values = attributes[name]
        elif base in attributes and int(column) < attributes[base][0].size:
            values = attributes[base].reshape(len(graph.listed), -1)[:, int(column)]
        elif attributes:
            raise unknown_name("column of the edges", name, list(attributes))
        else:
            raise PassbandError(f"the edges have no column {name!r}")
        if values.dtype.kind not in "biuf" or values.ndim > 1:
            raise PassbandError(f"the edges' column {name!r} must hold a number for each edge")
        columns.append(values)
    return columns


def feature_count(relations: Relations, names: Sequence[str]) -> int:
    return (
        len(_both_ways(relations).names) * (_OF_COUNT + _STATISTICS * (len(names) - 1))
        if names
        else 0
    )


def edge_features(graph: Graph, relations: Relations, names: tuple[str, ...]) -> Array:
    """``(nodes, feature_count)``, on a logarithmic scale. Each relation has its own columns."""
    return graph.remember(
        ("edge features", relations, names), lambda: _features(graph, _both_ways(relations), names)
    )


def _both_ways(relations: Relations) -> Relations:
    """A model that passes features along one direction still counts the edges of both."""
    return replace(relations, directed=bool(relations.directed))


def _features(graph: Graph, relations: Relations, names: tuple[str, ...]) -> Array:
    listed, nodes, columns = graph.listed, graph.num_nodes, edge_columns(graph, names)
    require_memory(12.0 * nodes * feature_count(relations, names), "the edges' features")
    found, each = [], iter(relations.of(graph))
    for records in relations.records(graph):
        ends = listed.targets[records], listed.sources[records]
        own = [column[records] for column in columns]
        if not relations.directed:
            ends, own = (np.concatenate(ends),), [np.tile(values, 2) for values in own]  # type: ignore[assignment]
        for owners in ends:
            count, neighbours = np.bincount(owners, minlength=nodes), np.diff(next(each).indptr)
            # The third column shows how often a node's edges repeat.
            found += [np.log1p(count), np.log1p(neighbours), np.log((count + 1) / (neighbours + 1))]
            for values in own:
                found += _statistics(owners, values.astype(np.float64), nodes)
    return np.stack(found, axis=1, dtype=np.float32)


def _statistics(owners: Array, values: Array, nodes: int) -> list[Array]:
    """Gaps are passed over. A node without values gets zeros."""
    if not (is_known := np.isfinite(values)).all():
        owners, values = owners[is_known], values[is_known]
    logs, count = _signed_log(values), np.maximum(np.bincount(owners, minlength=nodes), 1)
    mean = np.bincount(owners, logs, nodes) / count
    deviation = np.sqrt(np.bincount(owners, np.square(logs - mean[owners]), nodes) / count)
    least, most = mean.copy(), mean.copy()
    np.minimum.at(least, owners, logs)
    np.maximum.at(most, owners, logs)
    return [_signed_log(np.bincount(owners, values, nodes)), mean, deviation, least, most]


def _signed_log(values: Array) -> Array:
    return np.sign(values) * np.log1p(np.abs(values))
