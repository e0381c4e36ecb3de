"""Compiled products that add into their output edge by edge."""

import numpy as np

from passband.base.arrays import Array
from passband.kernels.jit import AHEAD, kernel
from passband.kernels.simd import load, multiply_add, prefetch, splat, store


@kernel
def add_transposed_product(
    indptr: Array, indices: Array, values: Array, panel: Array, out: Array, lanes: tuple[int, ...]
) -> None:
    """``out += Mᵀ panel`` for a CSR matrix M."""
    ahead, last_edge = np.uint64(AHEAD), np.uint64(len(indices) - 1)
    for row in range(len(panel)):
        x = load(panel, row, lanes)
        for edge in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            prefetch(out, indices[min(edge + ahead, last_edge)], lanes)
            weight = splat(values[edge], panel, lanes)
            store(out, indices[edge], multiply_add(weight, x, load(out, indices[edge], lanes)))


@kernel
def add_product(
    rows: Array,
    columns: Array,
    values: Array,
    factor: float,
    panel: Array,
    out: Array,
    lanes: tuple[int, ...],
) -> None:
    """``out += factor · M panel`` for a matrix M given by its entries."""
    zero, scale = splat(0.0, panel, lanes), splat(factor, panel, lanes)
    ahead, last_edge = np.uint64(AHEAD), np.uint64(len(rows) - 1)
    for edge in range(np.uint64(len(rows))):
        prefetch(panel, columns[min(edge + ahead, last_edge)], lanes)
        weight = multiply_add(scale, splat(values[edge], panel, lanes), zero)
        x = load(panel, columns[edge], lanes)
        store(out, rows[edge], multiply_add(weight, x, load(out, rows[edge], lanes)))


@kernel
def split_into_strips(
    indptr: Array,
    indices: Array,
    values: Array,
    start: int,
    stop: int,
    shift: int,
    ends: Array,
    rows: Array,
    columns: Array,
    entries: Array,
) -> None:
    """A counting sort of some CSR rows by ``column >> shift``. ``ends`` must start as zeros."""
    for edge in range(indptr[start], indptr[stop]):
        ends[indices[edge] >> shift] += 1
    total = 0
    for strip in range(len(ends)):
        ends[strip], total = total, total + ends[strip]
    for row in range(start, stop):
        for edge in range(indptr[row], indptr[row + 1]):
            strip = indices[edge] >> shift
            place = ends[strip]
            rows[place], columns[place], entries[place] = row, indices[edge], values[edge]
            ends[strip] = place + 1
