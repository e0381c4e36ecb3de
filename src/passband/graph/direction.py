"""Whether the direction in which a graph's edges are listed means anything."""

from typing import NamedTuple

import numpy as np

from passband.base.arrays import Array
from passband.graph.categories import NodeKinds
from passband.graph.edges import directed_adjacency
from passband.graph.listed import ListedEdges


class Listing(NamedTuple):
    repeats: int
    """Records that repeat another in the same direction."""
    one_way: int
    """Edges between nodes of one kind that are listed in one direction only."""
    unequal: int
    """Edges whose two directions have different weights."""
    follows_ids: bool
    """Whether every edge runs from the lower id to the higher, or every one the other way."""


def judge_listing(
    listed: ListedEdges, nodes: int, edges: int, names: Array | None, kinds: NodeKinds | None
) -> Listing:
    """``edges`` is the number of the graph's undirected edges."""
    keep = listed.sources != listed.targets
    if listed.weights is not None:
        keep &= listed.weights > 0
    kept = int(np.count_nonzero(keep))
    if kept == edges:
        # No two records share their nodes, so no matrix is needed to compare them.
        sources, targets, distinct, unequal = listed.sources[keep], listed.targets[keep], kept, 0
    else:
        forward = directed_adjacency(listed, nodes)
        reverse, distinct = forward.T.tocsr(), forward.nnz
        differing = (forward != reverse).nnz // 2
        unequal = differing - (2 * edges - distinct)
        sources, targets = (forward.astype(bool) > reverse.astype(bool)).nonzero()
    if kinds is not None:
        # Between two kinds, an edge's direction says no more than the kinds of its ends do.
        is_within = kinds.codes[sources] == kinds.codes[targets]
        sources, targets = sources[is_within], targets[is_within]
    follows_ids = distinct == edges and _follow_ids(sources, targets, names)
    return Listing(kept - distinct, len(sources), unequal, follows_ids)


def _follow_ids(sources: Array, targets: Array, names: Array | None) -> bool:
    def are_ordered(ranks: Array | None) -> bool:
        rises = sources < targets if ranks is None else ranks[sources] < ranks[targets]
        return bool(rises.all() or not rises.any())

    if are_ordered(None):
        return True
    if names is None or names.dtype != object:
        return names is not None and are_ordered(names)
    # Text is compared by its length first, which puts "n9" before "n10", and then as it sorts.
    texts = list(map(str, names.tolist()))
    keys = texts, [(len(text), text) for text in texts]
    return any(are_ordered(np.argsort(sorted(range(len(k)), key=k.__getitem__))) for k in keys)
