"""PyG's ``HeteroData`` as one graph, whose nodes have kinds and whose edges have types."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from passband.base.arrays import Array, to_array
from passband.base.errors import PassbandError
from passband.graph.attributes import concatenated, copied_attributes
from passband.graph.categories import Categories, NodeKinds
from passband.graph.edges import EdgeList

MASKS = {"train": "train_mask", "validation": "val_mask", "test": "test_mask"}


def from_hetero_data(data: Any) -> EdgeList:
    """The nodes are in the order of ``to_homogeneous``. Each kind's x has columns of its own."""
    if not data.node_types:
        raise PassbandError("the HeteroData has no nodes and no edges")
    if "ptr" in data.node_stores[0]:
        raise PassbandError("a batch of heterogeneous graphs is not supported; give one HeteroData")
    sizes = {kind: _node_count(data, kind) for kind in data.node_types}
    first = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
    codes = np.repeat(np.arange(len(sizes), dtype=np.int32), list(sizes.values()))
    kinds = NodeKinds(codes, tuple(sizes), np.concatenate([np.arange(n) for n in sizes.values()]))
    edges = _edges(data, sizes, first)
    labelled = labelled_kind(data)
    edges = replace(edges, kinds=kinds, features=_features(data, sizes, codes))
    if labelled is None:
        return edges
    own, rows = data[labelled], slice(first[labelled], first[labelled] + sizes[labelled])
    y = to_array(own.y)
    masks = {
        part: _placed(to_array(own[key]), rows, len(codes), False)
        for part, key in MASKS.items()
        if key in own
    }
    y = y.astype(np.int64) if y.dtype.kind in "ub" else y
    labels = _placed(y, rows, len(codes), np.nan if y.dtype.kind == "f" else -1)
    return replace(edges, labels=labels, masks=masks or None)


def labelled_kind(data: Any) -> str | None:
    """The kind of node that has a ``y``. Among several, the one that also has a ``train_mask``."""
    labelled = [kind for kind in data.node_types if "y" in data[kind]]
    if len(labelled) > 1:
        labelled = [kind for kind in labelled if "train_mask" in data[kind]] or labelled
    if len(labelled) > 1:
        raise PassbandError(
            f"both {labelled[0]} and {labelled[1]} have a y; keep the one to predict"
        )
    return labelled[0] if labelled else None


def _node_count(data: Any, kind: str) -> int:
    if (count := data[kind].num_nodes) is None:
        raise PassbandError(f"the number of {kind} nodes is not known; set its num_nodes")
    return int(count)


def _edges(data: Any, sizes: dict[str, int], first: dict[str, int]) -> EdgeList:
    """A relation's reverse, as ``ToUndirected`` adds it, holds no further edges."""
    triples = [
        t
        for t in data.edge_types
        if (t[2], t[1].removeprefix("rev_"), t[0]) not in data.edge_types
        or not t[1].startswith("rev_")
    ]
    if not triples:
        raise PassbandError("this HeteroData has no edges")
    ends, stores = [], [data[triple] for triple in triples]
    for (source, relation, target), store in zip(triples, stores, strict=True):
        if "edge_index" not in store or not {source, target} <= sizes.keys():
            raise PassbandError(
                f"the relation {relation} needs an edge_index, and nodes at both ends"
            )
        own = to_array(store.edge_index).astype(np.int64)
        if (own < 0).any() or (own >= [[sizes[source]], [sizes[target]]]).any():
            raise PassbandError(f"the edge_index of {relation} holds a node that does not exist")
        ends.append(own + np.array([[first[source]], [first[target]]]))
    counts, uses = [own.shape[1] for own in ends], Counter(triple[1] for triple in triples)
    names = tuple(t[1] if uses[t[1]] == 1 else " ".join(t) for t in triples)
    weights = None
    if any("edge_weight" in store for store in stores):
        each = [
            to_array(s.get("edge_weight", np.ones(n))) for s, n in zip(stores, counts, strict=True)
        ]
        weights = np.concatenate(each, dtype=np.float64)
    attributes = [
        copied_attributes({"edge_attr": store.edge_attr} if "edge_attr" in store else {}, count)
        for store, count in zip(stores, counts, strict=True)
    ]
    sources, targets = np.hstack(ends)
    return EdgeList(
        sources,
        targets,
        sum(sizes.values()),
        weights,
        attributes=concatenated(attributes, counts),
        owns_arrays=True,
        types=Categories(np.repeat(np.arange(len(names), dtype=np.int32), counts), names),
    )


def _features(data: Any, sizes: dict[str, int], codes: Array) -> Any:
    """Each kind's x in a block of its own, then a flag for each kind.

    The blocks go by the kinds' names, since new data may have been built in another order.
    """
    by_name = np.argsort(list(sizes))
    blocks = [
        sp.csr_array(
            to_array(data[kind].x).reshape(size, -1) if "x" in data[kind] else (size, 0),
            dtype=np.float32,
        )
        for kind, size in sizes.items()
    ]
    flags = sp.csr_array((np.ones(len(codes), np.float32), (np.arange(len(codes)), codes)))
    owners = np.repeat(np.argsort(by_name), [block.shape[1] for block in blocks])
    x = sp.csr_array(sp.block_diag(blocks))[:, np.argsort(owners, kind="stable")]
    return sp.hstack([x, flags[:, by_name]], "csr").sorted_indices()


def _placed(values: Array, rows: slice, count: int, blank: Any) -> Array:
    placed = np.full((count, *values.shape[1:]), blank, values.dtype)
    placed[rows] = values
    return placed
