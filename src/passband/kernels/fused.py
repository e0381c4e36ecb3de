"""The compiled recurrence: sparse product, three-term sum and inner products in one pass."""

import numpy as np

from passband.base.arrays import Array
from passband.kernels.jit import AHEAD, kernel
from passband.kernels.simd import accumulate, load, multiply_add, prefetch, splat, store

# Rows whose inner products are summed in working precision before they are widened to float64.
_TILE = 128


@kernel
def recur_rows(
    indptr: Array,
    indices: Array,
    values: Array,
    diagonal: Array,
    steps: Array,
    current: Array,
    previous: Array,
    probes: Array,
    weights: Array,
    sums: Array,
    dots: Array,
    start: int,
    stop: int,
    lanes: tuple[int, ...],
) -> None:
    """``SparseMatrix.recur`` on rows ``start`` to ``stop``. Several steps need all the rows."""
    nodes = len(diagonal)
    # With unsigned indices, numba omits its check for negative ones.
    one, ahead, last_edge = np.uint64(1), np.uint64(AHEAD), np.uint64(len(indices) - 1)
    zero = splat(0.0, current, lanes)
    for k in range(len(steps)):
        a = splat(steps[k, 0], current, lanes)
        b = splat(steps[k, 1], current, lanes)
        c = splat(steps[k, 2], current, lanes)
        first_dot = k * dots.shape[1]
        for tile in range(start, stop, _TILE):
            end = min(tile + _TILE, stop)
            square, cross = zero, zero
            for row in range(np.uint64(tile), np.uint64(end)):
                x = load(current, row, lanes)
                product = multiply_add(splat(diagonal[row], current, lanes), x, zero)
                for edge in range(np.uint64(indptr[row]), np.uint64(indptr[row + one])):
                    prefetch(current, indices[min(edge + ahead, last_edge)], lanes)
                    neighbour = load(current, indices[edge], lanes)
                    product = multiply_add(splat(values[edge], current, lanes), neighbour, product)
                rest = multiply_add(b, x, multiply_add(c, load(previous, row, lanes), zero))
                term = multiply_add(a, product, rest)
                store(previous, row, term)
                square = multiply_add(term, term, square)
                cross = multiply_add(term, x, cross)
            accumulate(dots, first_dot, square)
            accumulate(dots, first_dot + 1, cross)
            for probe in range(len(probes)):
                dot = zero
                for i in range(tile, end):
                    term = load(previous, i, lanes)
                    dot = multiply_add(term, load(probes, probe * nodes + i, lanes), dot)
                accumulate(dots, first_dot + 2 + probe, dot)
            for output in range(len(sums)):
                weight = splat(weights[k, output], current, lanes)
                for i in range(tile, end):
                    total = load(sums, output * nodes + i, lanes)
                    total = multiply_add(weight, load(previous, i, lanes), total)
                    store(sums, output * nodes + i, total)
        current, previous = previous, current
