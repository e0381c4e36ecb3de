"""Sparse matrices whose entries sit on a graph's edges and its diagonal."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from passband.base.arrays import Array
from passband.graph.graph import Graph
from passband.graph.relations import Relation
from passband.kernels.sparse import SparseMatrix, row_chunks
from passband.kernels.threads import parallel_map


@dataclass(frozen=True)
class EdgeRun:
    """The stored edges of some consecutive rows, for formulas over each edge's two ends."""

    graph: Graph | Relation
    rows: slice

    @property
    def entries(self) -> slice:
        return slice(self._bounds[0], self._bounds[-1])

    def at_target(self, per_node: Array) -> Array:
        return np.repeat(per_node[self.rows], np.diff(self._bounds))

    def at_source(self, per_node: Array) -> Array:
        return per_node.take(self.graph.indices[self.entries], mode="wrap")

    def reduce_into(self, per_node: Array, operation: np.ufunc, per_edge: Array) -> None:
        """Fold each row's edge values into that row of ``per_node``."""
        bounds = self._bounds
        has_edges = np.flatnonzero(np.diff(bounds))
        folded = operation.reduceat(per_edge, bounds[has_edges] - bounds[0])
        rows = per_node[self.rows]
        rows[has_edges] = operation(rows[has_edges], folded)

    @property
    def _bounds(self) -> Array:
        return self.graph.indptr[self.rows.start : self.rows.stop + 1]


def for_each_run(graph: Graph | Relation, visit: Callable[[EdgeRun], None]) -> None:
    chunks = graph.remember("row chunks", lambda: row_chunks(graph.indptr))
    parallel_map(visit, (EdgeRun(graph, rows) for rows in chunks))


def edge_values(
    graph: Graph | Relation, entry: Callable[[EdgeRun], Array], dtype: DTypeLike
) -> Array:
    """``entry(edges)`` for all the stored edges."""
    values = np.empty(len(graph.indices), dtype)
    for_each_run(graph, lambda run: np.copyto(values[run.entries], entry(run)))
    return values


def scaled_adjacency(
    graph: Graph | Relation,
    left: Array | float,
    right: Array | float,
    diagonal: Array | float,
    dtype: DTypeLike,
    *,
    symmetric: bool,
    weighted: bool = True,
) -> SparseMatrix:
    """``diag(left) A diag(right) + diag(diagonal)``."""
    weights = graph.weights if weighted else None
    # Weights may be beyond float32 even where the entries are not.
    precision = dtype if weights is None else np.float64
    row_scale, column_scale = (np.asarray(scale, precision) for scale in (left, right))

    def entry(edges: EdgeRun) -> Array:
        values = edges.at_target(row_scale) if row_scale.ndim else row_scale
        if weights is not None:
            values = values * weights[edges.entries]
        return values * (edges.at_source(column_scale) if column_scale.ndim else column_scale)

    values, full_diagonal = (
        edge_values(graph, entry, dtype),
        np.full(graph.num_nodes, diagonal, dtype),
    )
    return SparseMatrix(graph.indptr, graph.indices, values, full_diagonal, symmetric=symmetric)


@dataclass(frozen=True)
class NormalizedAdjacency:
    """``M = D^target A D^source``: how a node weighs its neighbours.

    On a directed relation, the first D counts incoming edges and the second outgoing ones.

    Attributes:
        self_loops: Whether every node also has an edge to itself, in A and in the degrees D.
        weighted: Whether A holds the edges' weights, or ones.
    """

    target: float = 0.0
    source: float = 0.0
    self_loops: bool = False
    weighted: bool = True

    def matrix(
        self,
        graph: Graph | Relation,
        dtype: DTypeLike,
        scale: Array | float = 1.0,
        shift: Array | float = 0.0,
    ) -> SparseMatrix:
        """``scale·M + shift·I``. A scale for each node must be constant on each component."""
        as_target, as_source = graph.end_degrees(self.weighted)
        is_symmetric = self.target == self.source and graph.is_symmetric
        right = self._power(as_source, self.source)
        left = scale * (right if is_symmetric else self._power(as_target, self.target))
        diagonal = shift + left * right if self.self_loops else shift
        return scaled_adjacency(
            graph, left, right, diagonal, dtype, symmetric=is_symmetric, weighted=self.weighted
        )

    def _power(self, degrees: Array, exponent: float) -> Array | float:
        if not exponent:
            return 1.0
        # An infinite degree gives a node without edges a factor of zero.
        return (
            degrees + 1 if self.self_loops else np.where(degrees > 0, degrees, np.inf)
        ) ** exponent

    def on_regular_graph(self, frequencies: Array, degree: float) -> Array:
        """M's eigenvalues at these normalized frequencies, where all nodes have this degree."""
        looped = degree + self.self_loops
        return (looped - degree * frequencies) * (looped or 1) ** (self.target + self.source)
