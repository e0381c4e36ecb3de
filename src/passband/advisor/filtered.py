"""The input columns under each design's filters, at the sampled items' nodes."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from passband.analysis.windows import Windows
from passband.base.arrays import Array, spans
from passband.base.memory import require_memory
from passband.data.task import Task
from passband.designs.base.design import Basis, SpatialSupport
from passband.designs.gcn import GCN
from passband.graph import series
from passband.graph.laplacians import NORMALIZED, laplacian_matrix
from passband.kernels.devices import on_device
from passband.kernels.sparse import SparseMatrix

BANDS = Windows(9, 2.0)
_DEPTH = 2


class Filtered:
    """
    Attributes:
        terms: ``T_k(L - I)`` of the columns, from which any curve follows: ``(terms, nodes, d)``.
        pool: For a collection, the matrix that averages over each sampled graph's nodes.
    """

    def __init__(self, task: Task, columns: Array, items: Array, device: str | None) -> None:
        self._graph, self._columns, self._nodes = task.graph, columns, items
        self._device, self.pool = device, None
        if task.per_graph:
            first, last = task.graph.offsets[items], task.graph.offsets[items + 1]
            self._nodes, sizes = spans(first, last), last - first
            shares = np.repeat(1 / np.maximum(sizes, 1), sizes).astype(np.float32)
            self.pool = sp.csc_array(
                sp.csr_array((shares, np.arange(len(shares)), np.r_[0, np.cumsum(sizes)]))
            )
        require_memory(8.0 * BANDS.terms * len(self._nodes) * columns.shape[1], "the advice")
        matrix = laplacian_matrix(task.graph, NORMALIZED, np.float32, 1.0, -1.0)
        self.terms = self._terms(matrix, series.chebyshev_steps(BANDS.terms))

    def by_series(self, coefficients: Array, width: int | None = None) -> Array:
        """One curve or a stack of them, on the first ``width`` columns."""
        terms = self.terms[: coefficients.shape[-1], :, :width]
        return np.tensordot(coefficients.astype(np.float32), terms, 1)

    def by_basis(self, design: Basis, width: int | None = None) -> Array:
        """Each support, with λmax taken as 2."""
        values = design.curves(series.points(4 * BANDS.terms) + 1)
        return self.by_series(series.to_coefficients(values)[:, : BANDS.terms], width)

    def by_layers(self, design: SpatialSupport) -> Array:
        """Two layers of a single support."""
        if isinstance(design, GCN):
            return self.gcn_powers[_DEPTH]
        found = self._powers(design, _DEPTH)[-1]
        return found / (np.abs(found).max() or 1)

    @cached_property
    def gcn_powers(self) -> Array:
        return self._powers(GCN(), 10)

    def _powers(self, design: SpatialSupport, highest: int) -> Array:
        matrix = design.on(self._graph, np.float32, 0)[0].matrix(0)
        assert isinstance(matrix, SparseMatrix)
        # No power may overflow, whatever the edges' weights.
        step = 1 / max(float(np.abs(matrix.values).max(initial=0)), 1)
        return self._terms(matrix, np.tile([step, 0.0, 0.0], (highest, 1)))

    def _terms(self, matrix: SparseMatrix, steps: Array) -> Array:
        found = np.empty((len(steps) + 1, len(self._nodes), self._columns.shape[1]), np.float32)

        matrix = on_device(matrix, self._device)

        def run(panel: Array, block: slice) -> None:
            terms = matrix.terms_at(steps, panel, self._nodes)
            found[..., block] = terms[..., : block.stop - block.start]

        matrix.map_columns(run, self._columns)
        return found
