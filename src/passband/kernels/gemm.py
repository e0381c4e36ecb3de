"""Products of a few rows of features with weights, for use while those rows are in the cache.

Weights are a matrix, or a single row that scales the channels.
"""

import numpy as np

from passband.base.arrays import Array
from passband.kernels.jit import helper
from passband.kernels.simd import (
    load,
    multiply_add,
    prefetch,
    splat,
    store,
)
from passband.kernels.spmm import Lanes, column_block

# Six rows of two registers each, and their operands, take AVX2's sixteen registers.
BLOCK_BYTES = 64
_ROWS = 6

# The vector lengths for scaling channels and for a matrix product. Neither may exceed its row.
LanePair = tuple[Lanes, Lanes]


@helper
def apply(x: Array, weight: Array, out: Array, keep: bool, soon: Array, lanes: LanePair) -> None:
    """``out = x @ weight``, or with ``keep``, ``out += x @ weight``. It prefetches ``soon``."""
    if len(weight) > 1:
        _multiply(x.reshape(-1), (x.shape[1], 1), weight, out, keep, (x[_ROWS:], soon), lanes[1])
        return
    wide, zero = lanes[0], splat(0.0, out, lanes[0])
    for done in range(0, out.shape[1], len(wide)):
        j, new = column_block(out, out.shape[1], done, wide)
        scale = load(weight, (0, j), wide) * new if keep else load(weight, (0, j), wide)
        for i in range(len(x)):
            before = load(out, (i, j), wide) if keep else zero
            store(out, (i, j), multiply_add(load(x, (i, j), wide), scale, before))


@helper
def add_gradient(x: Array, y: Array, out: Array, lanes: LanePair) -> None:
    """``out += xᵀ y``, or only its diagonal if ``out`` is a single row."""
    if len(out) > 1:
        _multiply(x.reshape(-1), (1, x.shape[1]), y, out, True, (x[:0], x[:0]), lanes[1])
        return
    wide = lanes[0]
    for done in range(0, out.shape[1], len(wide)):
        j, new = column_block(out, out.shape[1], done, wide)
        total = splat(0.0, out, wide)
        for i in range(len(x)):
            total = multiply_add(load(x, (i, j), wide), load(y, (i, j), wide), total)
        store(out, (0, j), multiply_add(total, new, load(out, (0, j), wide)))


@helper
def add_bias(bias: Array, out: Array, lanes: Lanes) -> None:
    for done in range(0, out.shape[1], len(lanes)):
        j, new = column_block(out, out.shape[1], done, lanes)
        addend = load(bias, (0, j), lanes) * new
        for i in range(len(out)):
            store(out, (i, j), load(out, (i, j), lanes) + addend)


@helper
def _multiply(
    a: Array,
    strides: tuple[int, int],
    b: Array,
    out: Array,
    keep: bool,
    soon: tuple[Array, Array],
    lanes: Lanes,
) -> None:
    """``out (+)= A b``, where ``A[i, k]`` is ``a[i·strides[0] + k·strides[1]]``."""
    last, down, along = len(out) - 1, strides[0], np.uint64(strides[1])
    for r0 in range(0, len(out), _ROWS):
        # A final block of fewer than six rows repeats its last row, which avoids a separate loop.
        r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
        r4, r5 = min(r0 + 4, last), min(r0 + 5, last)
        a0, a1, a2 = np.uint64(r0 * down), np.uint64(r1 * down), np.uint64(r2 * down)
        a3, a4, a5 = np.uint64(r3 * down), np.uint64(r4 * down), np.uint64(r5 * down)
        for done in range(0, out.shape[1], len(lanes)):
            j, new = column_block(out, out.shape[1], done, lanes)
            for row in range(r0, r0 + _ROWS if len(soon[1]) else r0):
                prefetch(out, (row, j), lanes)
                prefetch(soon[0], (row, j), lanes)
                prefetch(soon[1], (row, j), lanes)
            t0 = t1 = t2 = t3 = t4 = t5 = splat(0.0, out, lanes)
            for k in range(np.uint64(len(b))):
                right, at = load(b, (k, j), lanes), k * along
                t0 = multiply_add(splat(a[a0 + at], out, lanes), right, t0)
                t1 = multiply_add(splat(a[a1 + at], out, lanes), right, t1)
                t2 = multiply_add(splat(a[a2 + at], out, lanes), right, t2)
                t3 = multiply_add(splat(a[a3 + at], out, lanes), right, t3)
                t4 = multiply_add(splat(a[a4 + at], out, lanes), right, t4)
                t5 = multiply_add(splat(a[a5 + at], out, lanes), right, t5)
            if keep:
                t0 = multiply_add(t0, new, load(out, (r0, j), lanes))
                t1 = multiply_add(t1, new, load(out, (r1, j), lanes))
                t2 = multiply_add(t2, new, load(out, (r2, j), lanes))
                t3 = multiply_add(t3, new, load(out, (r3, j), lanes))
                t4 = multiply_add(t4, new, load(out, (r4, j), lanes))
                t5 = multiply_add(t5, new, load(out, (r5, j), lanes))
            store(out, (r0, j), t0)
            store(out, (r1, j), t1)
            store(out, (r2, j), t2)
            store(out, (r3, j), t3)
            store(out, (r4, j), t4)
            store(out, (r5, j), t5)
