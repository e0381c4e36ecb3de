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
    places: Array,
    values: Array,
    shift: int,
    factor: float,
    panel: Array,
    out: Array,
    lanes: tuple[int, ...],
) -> None:
    """``out += factor · M panel``, for M's entries at ``row << shift | column``."""
    zero, scale = splat(0.0, panel, lanes), splat(factor, panel, lanes)
    ahead, last_edge = np.uint64(AHEAD), np.uint64(len(places) - 1)
    bits, mask = np.uint64(shift), np.uint64((1 << shift) - 1)
    for edge in range(np.uint64(len(places))):
        prefetch(panel, places[min(edge + ahead, last_edge)] & mask, lanes)
        row, x = places[edge] >> bits, load(panel, places[edge] & mask, lanes)
        weight = multiply_add(scale, splat(values[edge], panel, lanes), zero)
        store(out, row, multiply_add(weight, x, load(out, row, lanes)))


@kernel
def split_into_strips(
    indptr: Array,
    indices: Array,
    values: Array,
    shift: int,
    ends: Array,
    places: Array,
    entries: Array,
) -> None:
    """A counting sort of some CSR rows by ``column >> shift``. ``ends`` must start as zeros."""
    for edge in range(indptr[0], indptr[-1]):
        ends[indices[edge] >> shift] += 1
    total = 0
    for strip in range(len(ends)):
        ends[strip], total = total, total + ends[strip]
    for row in range(len(indptr) - 1):
        for edge in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            own = np.uint64(indices[edge] >> shift)
            free = np.uint64(ends[own])
            places[free] = row << shift | indices[edge] & ((1 << shift) - 1)
            entries[free] = values[edge]
            ends[own] += 1
