"""Sparse products with a layer's features, which have any width and may be split into heads.

A row is covered by blocks of ``lanes``, each within one head or spanning ``heads`` whole ones. The
last block of a head is moved back to end with it, so no load or store passes the end of a row.
Entry e of the CSR arrays has its values in row ``order[e]``, or in row e if ``order`` is empty.
"""

from functools import cache
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.kernels.jit import AHEAD, helper, kernel
from passband.kernels.openmp import Team, chunk_rows, share
from passband.kernels.simd import (
    fold,
    if_greater,
    lane_numbers,
    load,
    multiply_add,
    prefetch,
    repeat,
    splat,
    store,
)

Lanes = tuple[int, ...]
# indptr, indices, order, values with a column for each head, and a diagonal that may be empty.
Csr = tuple[Array, Array, Array, Array, Array]

# Half of the registers of AVX2 or NEON.
_BLOCK_BYTES = 256


@cache
def blocking(heads: int, channels: int, itemsize: int) -> tuple[Lanes, Lanes]:
    """The ``heads`` and ``lanes`` of a block. Each different pair is compiled anew."""
    most = _BLOCK_BYTES // itemsize
    if channels > most:
        return (0,), (0,) * most
    together = max(n for n in range(1, most // channels + 1) if heads % n == 0)
    return (0,) * together, (0,) * (together * channels)


@helper
def multiply_rows(
    start: int,
    stop: int,
    shift: int,
    matrix: Csr,
    x: Array,
    previous: Array,
    bias: Array,
    out: Array,
    step: tuple[float, float, float],
    heads: Lanes,
    lanes: Lanes,
) -> None:
    """``out = a·Mx + b·x + c·previous + bias`` on some rows. Row r goes to ``out[r - shift]``.

    The bias is a row, or empty.
    """
    indptr, indices, order, values, diagonal = matrix
    a, b, c = step
    channels, span = x.shape[1] // values.shape[1], len(lanes) // len(heads)
    # With unsigned indices, numba omits its check for negative ones.
    one, ahead, last_edge = np.uint64(1), _ahead(x, lanes), np.uint64(len(indices) - 1)
    up = np.uint64(shift)
    zero = held = splat(0.0, x, lanes)
    for row in range(np.uint64(start), np.uint64(stop)):
        own = b + a * diagonal[row] if len(diagonal) else b
        for head in range(0, values.shape[1], len(heads)):
            first = head * channels
            last = column = first + channels - span
            while True:
                total = zero
                for edge in range(np.uint64(indptr[row]), np.uint64(indptr[row + one])):
                    later, entry = min(edge + ahead, last_edge), edge
                    prefetch(x, (indices[later], column), lanes)
                    if len(order):
                        prefetch(values, (order[later], head), heads)
                        entry = np.uint64(order[edge])  # type: ignore[assignment]
                    weights = repeat(load(values, (entry, head), heads), lanes)
                    total = multiply_add(weights, load(x, (indices[edge], column), lanes), total)
                total = total * splat(a, x, lanes)
                if own:
                    total = multiply_add(splat(own, x, lanes), load(x, (row, column), lanes), total)
                if c:
                    before = load(previous, (row, column), lanes)
                    total = multiply_add(splat(c, x, lanes), before, total)
                if len(bias):
                    total = total + load(bias, (0, column), lanes)
                if first == last:
                    store(out, (row - up, column), total)
                    break
                # ``out`` may be ``previous``, so the overlapping block is read first, stored last.
                if column == last:
                    held, column = total, first
                    continue
                store(out, (row - up, column), total)
                column += span
                if column >= last:
                    store(out, (row - up, last), held)
                    break


@helper
def _multiply_chunk(chunk: int, chunks: int, matrix: Csr, rest: tuple[Any, ...]) -> None:
    start, stop = chunk_rows(matrix[0], chunk, chunks)
    multiply_rows(start, stop, 0, matrix, *rest)


@kernel
def multiply(team: Team, arguments: tuple[Any, ...]) -> None:
    """``multiply_rows`` on all the rows."""
    share(team, _multiply_chunk, arguments)


@helper
def _dot_rows(
    chunk: int,
    chunks: int,
    indptr: Array,
    indices: Array,
    order: Array,
    at_target: Array,
    at_source: Array,
    out: Array,
    heads: Lanes,
    lanes: Lanes,
) -> None:
    channels, span = at_source.shape[1] // out.shape[1], len(lanes) // len(heads)
    one, ahead, last_edge = np.uint64(1), _ahead(at_source, lanes), np.uint64(len(indices) - 1)
    start, stop = chunk_rows(indptr, chunk, chunks)
    for row in range(np.uint64(start), np.uint64(stop)):
        for head in range(0, out.shape[1], len(heads)):
            for done in range(0, channels, span):
                within, new = column_block(out, channels * len(heads), done, lanes)
                column = head * channels + within
                own = load(at_target, (row, column), lanes) * new
                for edge in range(np.uint64(indptr[row]), np.uint64(indptr[row + one])):
                    prefetch(at_source, (indices[min(edge + ahead, last_edge)], column), lanes)
                    dots = fold(own * load(at_source, (indices[edge], column), lanes), heads)
                    place = (np.uint64(order[edge]) if len(order) else edge, head)
                    store(out, place, dots + load(out, place, heads) if done else dots)


@kernel
def edge_dots(team: Team, arguments: tuple[Any, ...]) -> None:
    """For each edge and head, the inner product of the features at the edge's two ends."""
    share(team, _dot_rows, arguments)


@helper
def column_block(like: Array, width: int, done: int, lanes: Lanes) -> tuple[int, Any]:
    """Where the block after ``done`` columns starts, and 1 in those of its lanes that are new."""
    start = min(done, width - len(lanes))
    overlap, numbers = splat(done - start, like, lanes), lane_numbers(like, lanes)
    return start, if_greater(overlap, numbers, splat(0.0, like, lanes), splat(1.0, like, lanes))


@helper
def _ahead(x: Array, lanes: Lanes) -> Any:
    """How many edges ahead to prefetch, so that about ``AHEAD`` cache lines are on their way."""
    return np.uint64(AHEAD // ((len(lanes) * x.itemsize + 63) >> 6))
