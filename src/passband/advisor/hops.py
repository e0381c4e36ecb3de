"""The input columns and the edges' summaries, passed along each direction and type of edge."""

from functools import reduce
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.data.features import column_scales
from passband.designs.base.edge_use import EdgeUse
from passband.graph.graph import Graph
from passband.graph.matrices import NormalizedAdjacency
from passband.graph.relations import Relations
from passband.kernels.sparse import SparseMatrix

# The blocks of the first hop have this many columns between them, and those of the second half as
# many. No block has fewer than the least.
_SHARED_COLUMNS, _LEAST_COLUMNS = 256, 16
_MOST_SUMMARIES = 128
# With more relations than this, the second hop starts from the sum of the first.
_MOST_PAIRED = 4


class Hops:
    """Each block has a row for each of the sampled ``nodes``."""

    def __init__(self, graph: Graph, columns: Array, nodes: Array) -> None:
        self._graph, self._columns, self._nodes = graph, columns, nodes
        self._blocks: dict[Any, list[list[Array]]] = {}

    @property
    def own(self) -> Array:
        return self._columns[self._nodes]

    def along(self, relations: Relations, adjacency: NormalizedAdjacency, hops: int) -> list[Array]:
        """A block for each relation, and with two hops also one for each pair of them."""
        if (key := (relations, adjacency)) not in self._blocks:
            self._blocks[key] = self._two_hops(self._matrices(relations, adjacency))
        return [block for hop in self._blocks[key][:hops] for block in hop]

    def summaries(self, use: EdgeUse, adjacency: NormalizedAdjacency | None) -> list[Array]:
        """The nodes' own; with an ``adjacency``, also their neighbours'. Empty without features."""
        if not use.features:
            return []
        found = self.summary_columns(use)
        each = self._matrices(use.relations, adjacency) if adjacency else []
        width = _width(len(each))
        return [found[self._nodes], *(self._at_nodes(one, found[:, :width]) for one in each)]

    def summary_columns(self, use: EdgeUse) -> Array:
        """For all nodes."""
        found = use.summaries(self._graph)[:, :_MOST_SUMMARIES]
        shift, scale = column_scales(found)
        # The constant column holds the size of the other columns, which these should match.
        return ((found - shift) * (self._columns[0, 0] / scale)).astype(np.float32)

    def _matrices(self, relations: Relations, adjacency: NormalizedAdjacency) -> list[SparseMatrix]:
        each: Any = relations.of(self._graph) if relations else [self._graph]
        if adjacency.target:
            return [adjacency.matrix(edges, np.float32) for edges in each]
        # Sums over many neighbours grow large, and the regression expects inputs of order one.
        peaks = (max(float(edges.end_degrees(adjacency.weighted)[0].max()), 1) for edges in each)
        return [adjacency.matrix(e, np.float32, 1 / p) for e, p in zip(each, peaks, strict=True)]

    def _two_hops(self, matrices: list[SparseMatrix]) -> list[list[Array]]:
        count = len(matrices)
        width, narrow = _width(count), _width(2 * (count**2 if count <= _MOST_PAIRED else count))
        first = [self._at_nodes(matrix, self._columns[:, :width]) for matrix in matrices]
        leading = self._columns[:, :narrow]
        starts: Any = (_product(matrix, leading) for matrix in matrices)
        starts = starts if count <= _MOST_PAIRED else [reduce(np.add, starts)]
        return [first, [self._at_nodes(matrix, start) for start in starts for matrix in matrices]]

    def _at_nodes(self, matrix: SparseMatrix, columns: Array) -> Array:
        return matrix.scipy[self._nodes] @ columns


def _width(blocks: int) -> int:
    return max(_SHARED_COLUMNS // max(blocks, 2), _LEAST_COLUMNS)


def _product(matrix: SparseMatrix, columns: Array) -> Array:
    found = np.empty(columns.shape, np.float32)

    def run(panel: Array, block: slice) -> None:
        found[:, block] = (matrix @ panel)[:, : block.stop - block.start]

    matrix.map_columns(run, columns)
    return found
