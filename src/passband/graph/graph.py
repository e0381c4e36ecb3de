"""The Graph."""

import logging
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from passband.base.arrays import Array, to_array, to_real
from passband.base.errors import PassbandError
from passband.base.words import counted
from passband.graph.columns import Columns
from passband.graph.convert import from_edge_index, numeric_names, to_edge_list, with_roles
from passband.graph.direction import Listing, judge_listing
from passband.graph.edges import EdgeList, symmetrize, to_listed
from passband.graph.listed import ListedEdges

_log = logging.getLogger("passband")


class Graph:
    """An undirected graph without self-loops, with finite weights ≥ 0. Treat it as read-only.

    An unweighted edge counts once, however it is listed. The weights of an edge that is listed
    several times in one direction add up, and the larger of the two directions' sums is kept.

    Args:
        adjacency: A SciPy sparse matrix, an array, a tensor, a NetworkX graph, or a PyG ``Data``
            or ``HeteroData``.
            A list of these, a PyG data set or a ``Batch`` makes a collection, which is profiled
            as one.
        features: A row for each node. By default a ``Data``'s ``x``.
        labels: For each node, a class (text or integer) or a float to regress on. None, NaN and
            negative integers mark unlabelled nodes. By default a ``Data``'s ``y``.

    Attributes:
        listed: The edges as they were listed, with loops, repeats and direction: their ``sources``,
            ``targets``, ``weights`` and ``attributes``.
        kinds: With several kinds of node: their ``names``, and each node's ``codes`` and ``ids``.
        columns: What each column of its tables was taken to mean.
        offsets: The first node of each graph in the collection, then the number of nodes.

    >>> Graph.from_edges([[0, 1, 1, 2], [1, 0, 2, 2]])
    <Graph: 3 nodes, 2 edges; dropped 1 self-loop; direction is dropped (1 of 2 edges is one-way)>
    """

    is_symmetric = True

    def __init__(self, adjacency: Any, features: Any = None, labels: Any = None) -> None:
        edges = to_edge_list(adjacency)
        if edges.num_nodes == 0:
            raise PassbandError("the graph has no nodes")
        self.listed: ListedEdges = to_listed(edges)
        self.indptr: Array
        self.indices: Array
        self.weights: Array | None
        changes: list[str] = []
        if isinstance(adjacency, Graph):
            self.indptr, self.indices = adjacency.indptr, adjacency.indices
            self.weights = adjacency.weights
        else:
            self.indptr, self.indices, self.weights, changes = symmetrize(
                self.listed, edges.num_nodes, edges.is_directed is False
            )
        self.num_nodes = int(edges.num_nodes)
        self.num_edges = len(self.indices) // 2
        self.offsets = np.array([0, self.num_nodes]) if edges.offsets is None else edges.offsets
        self.num_graphs = len(self.offsets) - 1
        self.features = edges.features if features is None else to_real(features, "features")
        self.labels = edges.labels if labels is None else to_array(labels)
        for what, values in (("features", self.features), ("labels", self.labels)):
            if values is not None and values.shape[:1] != (self.num_nodes,):
                raise PassbandError(
                    f"there are {self.num_nodes} nodes, but the {what} have shape {values.shape}"
                )
        self._changes = [*edges.notes, *changes]
        self.masks = edges.masks
        self.kinds, self.columns = edges.kinds, Columns(edges.columns)
        self.node_attributes = edges.node_attributes
        self._names, self._declared_directed = edges.names, edges.is_directed
        self._memo: dict[Hashable, Any] = {}
        _log.info("%r", self)

    @classmethod
    def from_edges(
        cls,
        edge_index: Any,
        weights: Any = None,
        num_nodes: int | None = None,
        *,
        features: Any = None,
        labels: Any = None,
        attributes: Mapping[str, Any] | None = None,
        types: Any = None,
        times: Any = None,
        directed: bool | None = None,
    ) -> Graph:
        """A graph from a ``(2, edges)`` array of node positions: the sources, then the targets.

        Args:
            attributes: For each name, values with a row for each edge. Models use the numeric ones.
            types, times: For each edge, the name or number of its type, and a number or a date.
            directed: Whether the edges' direction means something. By default that is judged.
        """
        edges = from_edge_index(edge_index, weights, num_nodes, attributes)
        edges = with_roles(edges, types, times, numeric_names(edges.attributes))
        return cls(replace(edges, is_directed=directed), features, labels)

    @property
    def names(self) -> Array:
        """Each node's name in the source, or its position where it had none."""
        if self._names is None and self.kinds is not None:
            self._names = self.kinds.node_names()
        return np.arange(self.num_nodes) if self._names is None else self._names

    @property
    def adjacency(self) -> Any:
        """A new SciPy CSR array, symmetric and float64."""
        weights = np.ones(len(self.indices)) if self.weights is None else self.weights
        shape = (self.num_nodes, self.num_nodes)
        return sp.csr_array((weights, self.indices, self.indptr), shape, copy=True)

    @cached_property
    def degrees(self) -> Array:
        """The sum of each node's edge weights."""
        if self.weights is None:
            return np.diff(self.indptr).astype(np.float64)
        return self.adjacency @ np.ones(self.num_nodes)

    @property
    def is_directed(self) -> bool:
        """Whether its edges have a direction that models can use.

        Edges that are each listed once, lower id first, have none unless the source declares it.
        Taking that order for a direction would leak the order of the ids.
        """
        if self._declared_directed is False:
            return False
        listing = self._listing
        is_mere_order = listing.follows_ids and not self._declared_directed
        return bool(listing.unequal or (listing.one_way and not is_mere_order))

    @property
    def has_one_way_edges(self) -> bool:
        """Whether a model that follows the listed edges would treat their two ends differently."""
        return self._declared_directed is not False and bool(
            self._listing.one_way or self._listing.unequal
        )

    @property
    def has_repeats(self) -> bool:
        """Whether some edge is listed more than once in one direction."""
        return self._listing.repeats > 0

    @property
    def changes(self) -> str:
        """One line on what its undirected form changes or leaves out; empty if nothing."""
        return "; ".join(filter(None, [self.record_changes, self.dropped_direction]))

    @property
    def record_changes(self) -> str:
        """The part of ``changes`` that is not about direction."""
        verb, repeats = (
            "merged" if self.listed.weights is None else "added up",
            self._listing.repeats,
        )
        merged = [f"{verb} {counted(repeats, 'repeated record')}"] if repeats else []
        return ", ".join([*self._changes, *merged])

    @property
    def dropped_direction(self) -> str:
        """The part of ``changes`` that is about direction."""
        if not self.is_directed:
            return ""
        one_way, unequal = self._listing.one_way, self._listing.unequal
        edges = counted(self.num_edges, "edge")
        facts = (
            [f"{one_way:,} of {edges} {'is' if one_way == 1 else 'are'} one-way"] if one_way else []
        )
        if unequal:
            facts.append(f"kept the larger weight of two directions on {counted(unequal, 'edge')}")
        return f"direction is dropped ({', '.join(facts)})"

    @cached_property
    def _listing(self) -> Listing:
        # It may take as long as building the graph did, so it waits until it is asked for.
        return judge_listing(self.listed, self.num_nodes, self.num_edges, self._names, self.kinds)

    def end_degrees(self, weighted: bool) -> tuple[Array, Array]:
        """Each node's degree as a target and as a source, which are the same here."""
        degrees = self.degrees if weighted else np.diff(self.indptr).astype(np.float64)
        return degrees, degrees

    def edge_list(self) -> EdgeList:
        """Each undirected edge once, with the nodes' names, features and labels."""
        sources = np.repeat(np.arange(self.num_nodes), np.diff(self.indptr))
        once = sources < self.indices
        weights = None if self.weights is None else self.weights[once]
        nodes = self._names, self.features, self.labels, self.offsets
        return EdgeList(sources[once], self.indices[once], self.num_nodes, weights, *nodes)

    def listed_edge_list(self) -> EdgeList:
        """The edges as they were listed, with the nodes' names, features and labels."""
        listed, nodes = self.listed, (self._names, self.features, self.labels, self.offsets)
        return EdgeList(
            listed.sources,
            listed.targets,
            self.num_nodes,
            listed.weights,
            *nodes,
            attributes=listed.attributes,
            owns_arrays=True,
            types=listed.types,
            times=listed.times,
            edge_features=listed.features,
            is_directed=self._declared_directed,
            kinds=self.kinds,
            node_attributes=self.node_attributes,
            columns=tuple(self.columns),
            masks=self.masks,
        )

    def remember[Value](self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """``compute()``, worked out once for this graph."""
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    def describe(self) -> str:
        """The graph's size, in words."""
        counts = [(self.num_graphs, "graph")] if self.num_graphs > 1 else []
        kind = "edge" if self.weights is None else "weighted edge"
        counts += [(self.num_nodes, "node"), (self.num_edges, kind)]
        words = [counted(count, noun) for count, noun in counts]
        if self.kinds is not None:
            words[-2] += f" of {counted(len(self.kinds.names), 'kind')}"
        if self.listed.types is not None and len(self.listed.types.names) > 1:
            words[-1] += f" of {len(self.listed.types.names):,} types"
        return ", ".join(words)

    def __repr__(self) -> str:
        changes = f"; {self.changes}" if self.changes else ""
        return f"<Graph: {self.describe()}{changes}>"


def as_graph(graph: Any) -> Graph:
    return graph if isinstance(graph, Graph) else Graph(graph)
