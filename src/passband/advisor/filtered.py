"""The input columns under each design's filters, at the sampled items' nodes."""

import numpy as np

from passband.base.arrays import Array
from passband.base.memory import require_memory
from passband.designs.base.design import Design
from passband.graph import series
from passband.graph.graph import Graph
from passband.graph.laplacians import NORMALIZED
from passband.graph.matrices import NormalizedAdjacency
from passband.graph.windows import Windows
from passband.kernels.devices import on_device
from passband.kernels.sparse import SparseMatrix

BANDS = Windows(9, 2.0)


class Filtered:
    """
    Attributes:
        terms: ``T_k(L - I)`` of the columns, from which any curve follows: ``(terms, nodes, d)``.
    """

    def __init__(self, graph: Graph, columns: Array, nodes: Array, device: str | None) -> None:
        self._graph, self._columns, self._nodes, self._device = graph, columns, nodes, device
        require_memory(8.0 * BANDS.terms * len(nodes) * columns.shape[1], "the advice")
        matrix = NORMALIZED.matrix(graph, np.float32, 1.0, -1.0)
        self.terms = self._recur(matrix, series.chebyshev_steps(BANDS.terms))
        self._powers: dict[NormalizedAdjacency, tuple[Array, float]] = {}

    def by_series(self, coefficients: Array, width: int | None = None) -> Array:
        """One curve or a stack of them, on the first ``width`` columns."""
        return _combined(coefficients, self.terms, width)

    def by_design(self, design: Design, layers: int = 1, width: int | None = None) -> Array:
        """What a stack of such layers can reach, on the first ``width`` columns.

        A single support is applied once for each layer. Several are set side by side.
        """
        is_single = len(design.parts) == 1
        if design.is_spectral(NORMALIZED) or (found := design.power_series()) is None:
            if not design.has_curves:
                return self._by_matrices(design, layers if is_single else 1)[..., :width]
            # Curves of λ/λmax take λmax as 2.
            values = design.curves(series.points(4 * BANDS.terms) + 1) ** (
                layers if is_single else 1
            )
            return self.by_series(series.to_coefficients(values)[:, : BANDS.terms], width)
        adjacency, coefficients = found
        if is_single:
            coefficients = np.polynomial.polynomial.polypow(coefficients[0], layers)[None]
        elif not design.has_curves:
            # Layers that mix several such supports reach every power up to their number.
            coefficients = np.eye(layers * (coefficients.shape[1] - 1) + 1)
        powers, step = self._powers_of(adjacency, coefficients.shape[1])
        scaled = coefficients / step ** np.arange(coefficients.shape[1])
        filtered = _combined(scaled / np.abs(scaled).max(axis=1, keepdims=True), powers, width)
        # Sums over many neighbours grow large, and the regression expects inputs of order one.
        peaks = np.abs(filtered).max(axis=(1, 2), keepdims=True)
        return filtered if adjacency.target else filtered / np.where(peaks > 0, peaks, 1)

    def _powers_of(self, adjacency: NormalizedAdjacency, count: int) -> tuple[Array, float]:
        """The first powers of ``step·M``, and that step, which keeps them from overflowing."""
        if adjacency not in self._powers or len(self._powers[adjacency][0]) < count:
            matrix = adjacency.matrix(self._graph, np.float32)
            step = 1 / max(float(np.abs(matrix.values).max(initial=0)), 1)
            powers = self._recur(matrix, np.tile([step, 0.0, 0.0], (count - 1, 1)))
            # Designs on one matrix follow each other in the ranking, so the latest is enough.
            self._powers = {adjacency: (powers, step)}
        return self._powers[adjacency]

    def _by_matrices(self, design: Design, layers: int) -> Array:
        found = []
        for draws in design.on(self._graph, np.float32, 0):
            support, product = draws.matrix(0), self._columns
            for _ in range(layers):
                product = support @ product
            found.append(product[self._nodes] / (np.abs(product).max() or 1))
        return np.array(found)

    def _recur(self, matrix: SparseMatrix, steps: Array) -> Array:
        found = np.empty((len(steps) + 1, len(self._nodes), self._columns.shape[1]), np.float32)
        matrix = on_device(matrix, self._device)

        def run(panel: Array, block: slice) -> None:
            terms = matrix.terms_at(steps, panel, self._nodes)
            found[..., block] = terms[..., : block.stop - block.start]

        matrix.map_columns(run, self._columns)
        return found


def _combined(coefficients: Array, terms: Array, width: int | None) -> Array:
    """Terms whose coefficients are mere rounding are left out, which saves the MLP all but one."""
    sizes = np.abs(np.atleast_2d(coefficients)).max(axis=0)
    used = np.flatnonzero(sizes >= 1e-12 * sizes.max())
    span = slice(used[0], used[-1] + 1)
    return np.tensordot(coefficients[..., span].astype(np.float32), terms[span, :, :width], 1)
