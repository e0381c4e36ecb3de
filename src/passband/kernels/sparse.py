"""A square sparse matrix that runs three-term recurrences."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from passband.base.arrays import Array
from passband.kernels import panels
from passband.kernels.strips import Strips, strip_shift
from passband.kernels.threads import parallel_map, thread_count

# While nodes and entries, each times the bytes in a panel's row, stay below these, SciPy finishes
# before numba would have loaded.
_COMPILED_NODES = 2**17
_COMPILED_ENTRIES = 2**23
# Entries in one chunk of rows: enough to be worth handing to a thread, and few enough that NumPy's
# temporaries stay in the cache.
_CHUNK = 2**17
# Up to this many nodes each thread takes whole panels; beyond it, threads share one panel's rows.
_OWN_PANEL_NODES = 50_000
_WIDEST_PANEL = 256
# Cutting the matrix into strips pays for itself after about this many steps.
_STEPS_FOR_STRIPS = 12
_PRODUCT = np.array([[1.0, 0.0, 0.0]])


def row_chunks(indptr: Array, most: int | None = None) -> list[slice]:
    """Runs of rows with about equal work. They do not depend on the number of threads."""
    rows = len(indptr) - 1
    count = (int(indptr[-1]) + 2 * rows) // _CHUNK
    if count < 2:
        return [slice(0, rows)]
    work = indptr + np.arange(0, 2 * rows + 1, 2)
    marks = np.linspace(0, work[-1], min(count, most or count) + 1).astype(np.int64)
    cuts = np.unique(np.searchsorted(work, marks))
    return [slice(start, stop) for start, stop in pairwise(cuts.tolist())]


class SparseMatrix:
    """``diag(diagonal)`` plus a CSR matrix with valid int32 indices."""

    def __init__(
        self, indptr: Array, indices: Array, values: Array, diagonal: Array, *, symmetric: bool
    ) -> None:
        self.indptr, self.indices, self.values, self.diagonal = indptr, indices, values, diagonal
        self.shape = (len(diagonal), len(diagonal))
        self._symmetric = symmetric
        self._chunks = row_chunks(indptr, most=16 * -(-len(indices) // 2**24))
        self._strips: dict[int, Strips] = {}

    @classmethod
    def from_scipy(cls, matrix: Any, dtype: DTypeLike) -> SparseMatrix:
        csr = sp.csr_array(matrix, dtype=dtype)
        csr.check_format()
        indptr, indices = (np.ascontiguousarray(a, np.int32) for a in (csr.indptr, csr.indices))
        diagonal = np.zeros(csr.shape[0], dtype)
        return cls(indptr, indices, np.ascontiguousarray(csr.data), diagonal, symmetric=False)

    @property
    def T(self) -> SparseMatrix | _Transposed:
        return self if self._symmetric else _Transposed(self)

    @cached_property
    def scipy(self) -> Any:
        """The same matrix as a SciPy CSR array."""
        nodes = self.shape[0]
        steps = np.arange(nodes + 1, dtype=np.int32)
        diagonal = sp.csr_array((self.diagonal, steps[:-1], steps), self.shape)
        return sp.csr_array((self.values, self.indices, self.indptr), self.shape) + diagonal

    def widest_panel(self, dtype: DTypeLike) -> int:
        """Lanes in a panel: a cache line for the kernel, or more for SciPy to save Python calls."""
        lanes = panels.CACHE_LINE // np.dtype(dtype).itemsize
        while lanes < _WIDEST_PANEL and self._is_small(2 * lanes):
            lanes *= 2
        return lanes

    def map_panels[Item, Result](
        self, run: Callable[[Item], Result], items: Sequence[Item], lanes: int
    ) -> list[Result]:
        """``run`` for each item, where each does recurrences on its own panel of this width."""
        fills_cores = len(items) >= thread_count() or len(self._chunks) == 1
        if self._is_worth_compiling(lanes) and self.shape[0] <= _OWN_PANEL_NODES and fills_cores:
            return parallel_map(run, items)
        return [run(item) for item in items]

    def map_columns[Result](
        self, run: Callable[[Array, slice], Result], columns: Array
    ) -> list[Result]:
        """``run(panel, block)`` for each block of columns, copied to a panel padded with zeros."""
        count = columns.shape[1]
        # Powers of two only, since each width is compiled anew.
        lanes = min(self.widest_panel(columns.dtype), 1 << (count - 1).bit_length())
        blocks = [slice(start, min(start + lanes, count)) for start in range(0, count, lanes)]
        return self.map_panels(lambda b: run(panels.padded(columns[:, b], lanes), b), blocks, lanes)

    def __matmul__(self, panel: Array) -> Array:
        if not self._is_worth_compiling(panel.shape[1]):
            return (self.scipy @ panel).astype(panel.dtype, copy=False)
        product = panels.zeros(panel.shape, panel.dtype)
        self.recur(_PRODUCT, np.ascontiguousarray(panel), product)
        return product

    def recur(
        self,
        steps: Array,
        current: Array,
        previous: Array,
        *,
        probes: Array | None = None,
        weights: Array | None = None,
        sums: Array | None = None,
        on_step: Callable[[], None] = lambda: None,
    ) -> Array:
        """Run ``term = a·M current + b·current + c·previous`` for each row ``(a, b, c)`` of steps.

        Each term overwrites ``previous``, and the two panels then swap roles. Term k is added to
        ``sums[j]`` with ``weights[k, j]``. Returns each term's inner products, lane by lane, with
        itself, the term before it, and each of ``probes``: shape ``(steps, 2 + probes, lanes)``.
        """
        none = np.empty((0, *current.shape), current.dtype)
        probes, sums = (none if stack is None else stack for stack in (probes, sums))
        steps = np.ascontiguousarray(steps, np.float64)
        weights = np.zeros((len(steps), 0)) if weights is None else weights
        weights = np.ascontiguousarray(weights, np.float64)
        for array in (current, previous, probes, sums):
            fits = array.shape[-2:] == (self.shape[0], current.shape[1])
            if not (fits and array.dtype == current.dtype and array.flags.c_contiguous):
                raise ValueError("panels must be C-contiguous and agree in shape and type")
        if steps.shape[1:] != (3,) or weights.shape != (len(steps), len(sums)):
            raise ValueError("there must be three factors a step, and a weight a step and sum")
        return self._recur(steps, current, previous, probes, weights, sums, on_step)

    def terms_at(self, steps: Array, panel: Array, rows: Array) -> Array:
        """Some rows of the panel, which is overwritten, and of each term after it."""
        found = np.empty((len(steps) + 1, len(rows), panel.shape[1]), panel.dtype)
        previous = panels.zeros(panel.shape, panel.dtype)
        for k in range(len(found)):
            if k:
                self.recur(steps[k - 1 : k], panel, previous)
                panel, previous = previous, panel
            panel.take(rows, axis=0, out=found[k], mode="wrap")
        return found

    def _recur(
        self,
        steps: Array,
        current: Array,
        previous: Array,
        probes: Array,
        weights: Array,
        sums: Array,
        on_step: Callable[[], None],
    ) -> Array:
        compiled = self._is_worth_compiling(current.shape[1])
        run = self._compiled_steps if compiled else self._scipy_step
        if compiled and len(steps) >= _STEPS_FOR_STRIPS:
            run = partial(self._compiled_steps, strips=self._strips_for(current))
        # A small panel's steps go in one call, so that threads do not compete for the GIL.
        stride = max(len(steps), 1) if compiled and len(self._chunks) == 1 else 1
        dots = np.zeros((len(steps), 2 + len(probes), current.shape[1]))
        for first in range(0, len(steps), stride):
            now = slice(first, first + stride)
            dots[now] = run(steps[now], current, previous, probes, weights[now], sums)
            current, previous = previous, current
            for _ in range(stride):
                on_step()
        return dots

    def _is_worth_compiling(self, lanes: int) -> bool:
        # The kernel's prefetch reads an edge, so there must be at least one.
        return len(self.indices) > 0 and not self._is_small(lanes)

    def _is_small(self, lanes: int) -> bool:
        row = lanes * self.values.itemsize
        nodes, entries = self.shape[0] * row, len(self.indices) * row
        return nodes <= _COMPILED_NODES and entries <= _COMPILED_ENTRIES

    def _strips_for(self, panel: Array) -> Strips | None:
        shift = strip_shift(self.indptr, self.indices, panel)
        if shift is not None and shift not in self._strips:
            self._strips[shift] = Strips(self.indptr, self.indices, self.values, shift)
        return None if shift is None else self._strips[shift]

    @cached_property
    def _no_edges(self) -> Array:
        return np.zeros_like(self.indptr)

    def _compiled_steps(
        self,
        steps: Array,
        current: Array,
        previous: Array,
        probes: Array,
        weights: Array,
        sums: Array,
        strips: Strips | None = None,
    ) -> Array:
        from passband.kernels.fused import recur_rows  # Small graphs never import numba.

        a, _, c = steps[0]
        # Strips add the edges' product into ``previous`` first, so the kernel is given no edges.
        indptr = self._no_edges if strips and c else self.indptr
        matrix = indptr, self.indices, self.values, self.diagonal
        state = steps, current, previous, probes, weights, sums
        lanes = current.shape[1]

        def run(rows: slice) -> Array:
            dots = np.zeros((len(steps), 2 + len(probes), lanes))
            recur_rows(*matrix, *state, dots, rows.start, rows.stop, (0,) * lanes)
            return dots

        if strips and c:
            return np.sum(strips.add_product(a / c, current, previous, run), axis=0)
        return np.sum(parallel_map(run, self._chunks), axis=0)

    def _scipy_step(
        self,
        steps: Array,
        current: Array,
        previous: Array,
        probes: Array,
        weights: Array,
        sums: Array,
    ) -> Array:
        a, b, c = steps[0].tolist()
        previous *= c
        previous += a * (self.scipy @ current)
        if b:
            previous += b * current
        for weight, total in zip(weights[0].tolist(), sums, strict=True):
            total += weight * previous
        return np.array(
            [panels.lane_dots(previous, other) for other in (previous, current, *probes)]
        )


@dataclass(frozen=True)
class _Transposed:
    """A transpose that is never built: most are used once, and building costs many products."""

    T: SparseMatrix

    def __matmul__(self, panel: Array) -> Array:
        matrix, lanes = self.T, panel.shape[1]
        if not matrix._is_worth_compiling(lanes):
            return (matrix.scipy.T @ panel).astype(panel.dtype, copy=False)
        from passband.kernels.scatter import add_transposed_product

        out = panels.zeros(panel.shape, panel.dtype)
        np.multiply(matrix.diagonal[:, None], panel, out=out)
        edges = matrix.indptr, matrix.indices, matrix.values
        add_transposed_product(*edges, np.ascontiguousarray(panel), out, (0,) * lanes)
        return out
