"""A layer's whole recurrence in one call, with the dense products done on tiles in the cache."""

from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.kernels import gemm
from passband.kernels.jit import helper, kernel
from passband.kernels.openmp import Team, chunk_rows, share
from passband.kernels.spmm import Csr, multiply_rows

_TILE = 48


@helper
def _visit_rows(
    chunk: int,
    chunks: int,
    matrix: Csr,
    step: tuple[float, float, float],
    terms: tuple[Array, Array, Array, bool],
    mixed: tuple[Array, Array, Array, Array, bool],
    probe: Array,
    parts: Array,
    lanes: gemm.LanePair,
) -> None:
    """Compute one term on a chunk of rows, and its dense products tile by tile.

    An empty array turns off the part that uses it. The weight multiplies ``source``, or the term
    itself if ``source`` is empty.
    """
    (previous, current, term, is_needed_later), (source, weight, total, bias, keep) = terms, mixed
    start, stop = chunk_rows(matrix[0], chunk, chunks)
    for first in range(start, stop, _TILE):
        last = min(first + _TILE, stop)
        # If no later step reads the term, every tile reuses the first tile's cached memory.
        shift = 0 if is_needed_later else first - start
        tile = term[first - shift : last - shift]
        if len(current):
            operands = matrix, current, previous, bias[:0], term, step, (0,), lanes[0]
            multiply_rows(first, last, shift, *operands)
        if len(weight):
            rows, soon = source[first:last] if len(source) else tile, probe if len(probe) else total
            gemm.apply(rows, weight, total[first:last], keep, soon[first:last], lanes)
        if len(probe):
            gemm.add_gradient(probe[first:last], tile, parts[chunk], lanes)
        if len(bias):
            gemm.add_bias(bias, total[first:last], lanes[1])


@kernel
def sweep(team: Team, arguments: tuple[Any, ...]) -> None:
    """Go through the terms ``P_k(M)``, of which the last ``count`` have weights.

    With ``is_clenshaw``, the last of ``even`` and ``odd`` to be written is ``Σ P_k x W_k + bias``.
    Otherwise they hold each ``P_k x`` in turn: ``total`` becomes ``Σ (P_k x) W_k + bias``, and
    ``gradients[k]`` gains ``probeᵀ P_k x``. Weights, bias and probe may each be empty.
    """
    chunks, matrix, steps, count, is_clenshaw, x, even, odd = arguments[:8]
    weights, bias, total, probe, gradients, lanes = arguments[8:]
    parts = np.empty((chunks, gradients.shape[1], gradients.shape[2]), x.dtype)
    previous, current = x[:0], x[:0]
    for i in range(len(steps) + 1):
        term = x if i == 0 and not is_clenshaw else odd if i % 2 else even
        k = len(steps) - i if is_clenshaw else i
        a = b = c = 0.0
        if i > 0:
            a, b, _ = steps[k if is_clenshaw else k - 1]
        if i > 1:
            c = steps[k + 1 if is_clenshaw else k - 1, 2]
        k -= len(steps) + 1 - count
        weight = weights[k] if k >= 0 and len(weights) else x[:0]
        offset = bias if i == len(steps) else x[:0]
        source, target, keep = (x, term, i > 0) if is_clenshaw else (x[:0], total, k > 0)
        terms = previous, current, term, is_clenshaw or i == 0 or i < len(steps)
        mixed, other = (source, weight, target, offset, keep), probe if k >= 0 else x[:0]
        parts.fill(0)
        share(team, _visit_rows, (chunks, matrix, (a, b, c), terms, mixed, other, parts, lanes))
        if len(other):
            for chunk in range(chunks):
                for row in range(parts.shape[1]):
                    for column in range(parts.shape[2]):
                        gradients[k, row, column] += parts[chunk, row, column]
        previous, current = current, term
