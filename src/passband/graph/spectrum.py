"""The dense eigendecomposition, one connected component at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.base.memory import require_memory
from passband.base.names import LaplacianName
from passband.graph.graph import Graph, as_graph
from passband.graph.laplacians import Laplacian, as_laplacian

# Eigenvalues closer than this, relative to λmax, count as one.
_SAME_EIGENVALUE = 1e-9
# Below this many nodes, finding the components takes longer than ignoring them.
_WORTH_SPLITTING = 200


@dataclass(frozen=True)
class Block:
    """The eigenpairs of ``count`` components that have ``size`` nodes each."""

    span: slice
    """Where these nodes stand in ``Eigenbasis.order``, and these eigenvalues in ``values``."""
    vectors: Array
    """Shape ``(count, size, size)``; eigenvectors are columns."""


@dataclass(frozen=True)
class Eigenbasis:
    """A block-diagonal U. Eigenvalues are in block order, not sorted."""

    order: Array
    blocks: list[Block]
    values: Array

    @cached_property
    def distinct(self) -> tuple[Array, Array]:
        """The distinct eigenvalues, ascending, and which of them each eigenvalue is."""
        ascending = self.ascending
        unit = self.values.max() or 1.0
        is_new = np.diff(self.values[ascending], prepend=-np.inf) > _SAME_EIGENVALUE * unit
        which = np.empty(len(ascending), np.intp)
        which[ascending] = np.cumsum(is_new) - 1
        means = np.bincount(which, self.values) / np.bincount(which)
        # Rounding puts λ = 1 on the same side of a cut-off at 1 for every numbering of the nodes.
        decade = 10 ** np.floor(np.log10(unit))
        return np.round(means / decade, 13) * decade, which

    @property
    def snapped(self) -> Array:
        """``values``, with the copies of each eigenvalue made equal."""
        distinct, which = self.distinct
        return distinct[which]

    def forward(self, signals: Array) -> Array:
        """``Uᵀ signals`` for ``(nodes, columns)`` signals."""
        return self._multiply(signals[self.order], transposed=True)

    def inverse(self, coefficients: Array) -> Array:
        """``U coefficients``."""
        signals = np.empty(coefficients.shape)
        signals[self.order] = self._multiply(coefficients, transposed=False)
        return signals

    def add_energy(self, total: Array, nodes: Array, signals: Array) -> None:
        """Add the row sums of ``(Uᵀ signals)²``, for signals given on these nodes and else zero."""
        places = self._places[nodes]
        for start in np.unique(starts := self._starts[places]).tolist():
            block = next(block for block in self.blocks if start < block.span.stop)
            size, own = block.vectors.shape[1], starts == start
            vectors = block.vectors[(start - block.span.start) // size][places[own] - start]
            rows = signals[own].astype(np.float64)
            # The triangular factor has the same energies, in no more columns than rows.
            if rows.shape[1] > 2 * len(rows):
                rows = np.asarray(np.linalg.qr(rows.T, mode="r")).T
            transform = rows.T @ vectors
            total[start : start + size] += np.einsum("ij,ij->j", transform, transform)

    @cached_property
    def _places(self) -> Array:
        return np.argsort(self.order)

    @cached_property
    def _starts(self) -> Array:
        """For each place in ``order``, where its component begins."""
        spans = ((block.span, block.vectors.shape[1]) for block in self.blocks)
        return np.concatenate([np.arange(s.start, s.stop, size).repeat(size) for s, size in spans])

    def dense(self, which: Array) -> Array:
        """The eigenvectors of ``values[which]``, as columns over all the nodes."""
        matrix = np.zeros((len(self.order), len(which)))
        for block in self.blocks:
            columns = np.flatnonzero((block.span.start <= which) & (which < block.span.stop))
            size = block.vectors.shape[1]
            component, vector = np.divmod(which[columns] - block.span.start, size)
            rows = self.order[block.span].reshape(-1, size)[component]
            matrix[rows, columns[:, None]] = block.vectors[component, :, vector]
        return matrix

    @property
    def ascending(self) -> Array:
        """The positions of ``values`` from the smallest to the largest."""
        return np.argsort(self.values, kind="stable")

    def _multiply(self, columns: Array, transposed: bool) -> Array:
        product = np.empty(columns.shape)
        for block in self.blocks:
            vectors = block.vectors.mT if transposed else block.vectors
            stacked = columns[block.span].reshape(*vectors.shape[:2], -1)
            product[block.span] = (vectors @ stacked).reshape(-1, columns.shape[1])
        return product


def component_sizes(graph: Graph) -> tuple[Array, Array]:
    """The sizes that the blocks' components have, ascending, and how many have each."""
    return np.unique(np.bincount(components(graph)), return_counts=True)


def eigenbasis_bytes(graph: Graph) -> float:
    sizes, counts = component_sizes(graph)
    entries = counts * sizes.astype(np.float64) ** 2
    # Beside the result, LAPACK holds the input, a copy of it and two matrices of workspace.
    return 8 * float(entries.sum() + entries.max() + 3 * float(sizes[-1]) ** 2)


def eigenbasis(graph: Graph, kind: Laplacian, advice: str = "") -> Eigenbasis:
    """The graph's eigenbasis, computed once. ``advice`` ends the error if it would not fit."""
    return graph.remember(("eigenbasis", kind), lambda: _solve(graph, kind, advice))


def spectrum(graph: Any, laplacian: LaplacianName | Laplacian = "normalized") -> Array:
    """All eigenvalues of the Laplacian, ascending."""
    kind = as_laplacian(laplacian)
    blocks = _dense_blocks(as_graph(graph), kind, "an estimated profile gives the density")
    values = np.concatenate([np.linalg.eigvalsh(dense).ravel() for _, dense in blocks])
    return np.sort(_in_bounds(values, kind))


def components(graph: Graph) -> Array:
    """A label for each node, such that no edge joins two labels."""
    if graph.num_nodes <= _WORTH_SPLITTING and graph.num_graphs == 1:
        return np.zeros(graph.num_nodes, np.intp)
    from scipy.sparse.csgraph import connected_components  # A slow import for small graphs.

    # On a symmetric matrix, "strong" finds the same components without making the transpose.
    return graph.remember(
        "components", lambda: connected_components(graph.adjacency, connection="strong")[1]
    )


def _dense_blocks(graph: Graph, kind: Laplacian, advice: str) -> Iterator[tuple[Array, Array]]:
    """For each size of component: the nodes, and their Laplacians as ``(count, size, size)``."""
    sizes, counts = component_sizes(graph)
    require_memory(
        eigenbasis_bytes(graph), f"the eigendecomposition of {sizes[-1]:,} nodes", advice
    )
    component = components(graph)
    order = np.lexsort((component, np.bincount(component)[component]))
    matrix = kind.matrix(graph).scipy[order][:, order]
    start = 0
    for size, count in zip(sizes.tolist(), counts.tolist(), strict=True):
        span = slice(start, start + size * count)
        entries = matrix[span].tocoo()
        dense = np.zeros((count * size, size))
        dense[entries.row, (entries.col - start) % size] = entries.data
        yield order[span], dense.reshape(count, size, size)
        start = span.stop


def _solve(graph: Graph, kind: Laplacian, advice: str) -> Eigenbasis:
    order, values = np.empty(graph.num_nodes, np.intp), np.empty(graph.num_nodes)
    blocks, span = [], slice(0, 0)
    for nodes, dense in _dense_blocks(graph, kind, advice):
        span = slice(span.stop, span.stop + len(nodes))
        eigenvalues, vectors = np.linalg.eigh(dense)
        order[span], values[span] = nodes, eigenvalues.ravel()
        blocks.append(Block(span, vectors))
    return Eigenbasis(order, blocks, _in_bounds(values, kind))


def _in_bounds(values: Array, kind: Laplacian) -> Array:
    """Rounding must not hand a user's curve a negative λ."""
    return values.clip(0, kind.bound)
