"""Tables for training: a graph with its labels, and any splits, times and graph ids beside them."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data.column_choices import ColumnChoices
from passband.data.encoding.stored import Encoding
from passband.data.files import as_source, format_of, opened, parsing
from passband.data.node_data import NodeData
from passband.data.node_sources import open_nodes
from passband.data.node_tables import join_node_tables
from passband.data.origin import EdgeOptions
from passband.data.reading import applicable, has_column, read_collection_labels, read_edge_list
from passband.data.relation_tables import check_relations, merged_relations
from passband.data.shared_columns import read_edges_beside, require_shared_columns
from passband.data.split_columns import PART_WORDS, mask_names
from passband.data.table import plain
from passband.graph.edges import EdgeList
from passband.graph.graph import Graph


class Labelled(NamedTuple):
    """
    Attributes:
        arguments: Those of a ``Task``.
        data: What the node tables gave, if there were any.
    """

    arguments: dict[str, Any]
    data: NodeData | None


def read_labelled(
    source: Any,
    nodes: Any,
    choices: ColumnChoices,
    options: EdgeOptions,
    isolated: bool,
    *,
    earlier_options: EdgeOptions | None = None,
    encoding: Encoding | None = None,
) -> Labelled:
    """``earlier_options`` and ``encoding`` are those of the data that a model was trained on."""
    sources = open_nodes(nodes, choices, options.get("encoding"))

    def read(given: Any, fixed: dict[str, Any]) -> EdgeList:
        own: Any = {**applicable(earlier_options or {}, as_source(given)), **options, **fixed}
        return read_edges_beside(
            sources,
            choices,
            lambda time, ignore: read_edge_list(given, **own | {"time": time}, ignore=ignore),
            lambda name: has_column(given, name, own),
        )

    found: dict[str, Any] = {}
    if isinstance(source, Mapping):
        check_relations(source)
        edges = merged_relations(
            {
                key: read(given, {"bipartite": key[0] != key[2] and key[::2]})
                for key, given in source.items()
            }
        )
    else:
        edges = read(source, {})
        if format_of(source) == ".npz":
            with opened(source):
                found = _stored_masks(as_source(source))
        elif edges.offsets is not None:
            found = read_collection_labels(source)
    if not choices.are_lenient:
        require_shared_columns(edges, sources, choices)
    edges = join_node_tables(edges, sources, choices, encoding=encoding, allows_strays=isolated)

    data = edges.node_attributes if isinstance(edges.node_attributes, NodeData) else None
    if data is not None:
        edges = _without_namesake(edges, data.label)
        found = {} if data.labels is not None and "labels" in found else found
        found = dict(data.masks or found)
        if data.graph_ids is not None:
            edges, found = _as_collection(edges, data, found)
    if isinstance(source, Mapping):
        return Labelled({"data": Graph(edges), **found}, data)
    with opened(source):
        return Labelled({"data": Graph(edges), **found}, data)


def _without_namesake(edges: EdgeList, label: str | int | None) -> EdgeList:
    """Where the nodes' label is ``is_fraud``, so is the answer in the edges' ``isFraud``."""
    name = plain(label.rpartition(".")[2]) if isinstance(label, str) else None
    if not (leaks := [each for each in edges.edge_features if plain(each) == name]):
        return edges
    reason = "it has the label's name, and could give the answers away"
    of_nodes = getattr(edges.node_attributes, "columns", ())
    columns = [
        c._replace(role="ignored", encoding=reason) if c.name in leaks and c not in of_nodes else c
        for c in edges.columns
    ]
    kept = tuple(each for each in edges.edge_features if each not in leaks)
    return replace(edges, edge_features=kept, columns=tuple(columns))


def _stored_masks(file: Path) -> dict[str, Array]:
    with parsing("NumPy arrays"), np.load(file, allow_pickle=False) as stored:
        spelling = {plain(key): key for key in stored}
        return {
            part: stored[spelling[name]]
            for part in PART_WORDS
            for name in reversed(mask_names(part))
            if name in spelling
        }


def _as_collection(
    edges: EdgeList, data: NodeData, found: dict[str, Any]
) -> tuple[EdgeList, dict[str, Any]]:
    """Nodes in order of their graphs. Labels that never vary within a graph are the graphs'."""
    assert data.graph_ids is not None
    names, member = np.unique(data.graph_ids, return_inverse=True)
    node_names = np.arange(edges.num_nodes) if edges.names is None else edges.names
    if len(crossing := np.flatnonzero(member[edges.sources] != member[edges.targets])):
        ends = node_names[[edges.sources[crossing[0]], edges.targets[crossing[0]]]].tolist()
        raise PassbandError(f"nodes {ends[0]!r} and {ends[1]!r} share an edge, but not a graph")
    order = np.argsort(member, kind="stable")
    place, offsets = np.argsort(order), np.r_[0, np.cumsum(np.bincount(member))]
    data = data.reordered(order)
    has_own = data.features is None and edges.features is not None
    edges = replace(
        edges,
        sources=place[edges.sources],
        targets=place[edges.targets],
        names=node_names[order],
        features=edges.features[order] if has_own else data.features,
        labels=None if edges.labels is None else edges.labels[order],
        offsets=offsets,
        node_attributes=data,
    )
    masks = {part: mask[order] for part, mask in found.items()}

    def is_uniform(values: Array) -> bool:
        first = np.repeat(values[offsets[:-1]], np.diff(offsets), axis=0)
        return bool(((values == first) | ((values != values) & (first != first))).all())

    if len(names) == 1 or (edges.labels is not None and not is_uniform(edges.labels)):
        return edges, masks
    if not all(map(is_uniform, masks.values())):
        raise PassbandError("the labels belong to whole graphs, but the split divides a graph")
    labels = None if edges.labels is None else edges.labels[offsets[:-1]]
    per_graph = {part: mask[offsets[:-1]] for part, mask in masks.items()}
    return replace(edges, labels=None), per_graph | {"labels": labels, "graph_names": names}
