"""``polynomial``'s passes as single calls of the compiled sweep. Nothing here is differentiable."""

from functools import cache, lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from passband.base.arrays import Array
from passband.kernels import gemm, spmm, sweep
from passband.nn.ops import buffers, launch
from passband.nn.ops.pattern import Matrix
from passband.nn.ops.sparse import Steps

# Larger weights leave the second-level cache, and BLAS overtakes the kernel.
_MOST_WEIGHT_BYTES = 2**17


def takes(x: Tensor, weights: Tensor) -> bool:
    """Whether the compiled sweep can do these products, and is the faster way."""
    if not launch.has_kernels(x) or x.ndim != 2 or not x.numel():
        return False
    return weights.ndim == 2 or _takes_matrix(*weights.shape[1:], x.element_size())


@cache
def _takes_matrix(rows: int, columns: int, size: int) -> bool:
    lanes = len(_dense_lanes(min(rows, columns), size))
    # The shorter side sets the vector length, and short vectors are slow along a long other side.
    # The kernel also reads a matrix of one row as a scale for each channel, which rules those out.
    longest = 32 * lanes if lanes > 1 else 1
    suits = lanes * size == gemm.BLOCK_BYTES or max(rows, columns) <= longest
    return suits and 0 < rows * columns * size <= _MOST_WEIGHT_BYTES


@cache
def _dense_lanes(width: int, itemsize: int) -> spmm.Lanes:
    """The vector length for dense products: a power of two, so that few kernels are compiled."""
    return (0,) * min(1 << width.bit_length() >> 1, gemm.BLOCK_BYTES // itemsize)


def clenshaw(
    matrix: Matrix, steps: Steps, x: Tensor, weights: Tensor, bias: Tensor | None
) -> Tensor:
    shape = x.shape if weights.ndim == 2 else (x.shape[0], weights.shape[2])
    out, spare = buffers.empty(shape, x), buffers.empty(shape, x)
    panels = (spare, out) if len(steps) % 2 else (out, spare)
    _sweep(matrix, steps, True, x, panels, weights, bias, None, None)
    return out


def recur(
    matrix: Matrix,
    steps: Steps,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    probe: Tensor | None,
    needs_total: bool,
) -> tuple[Tensor | None, Tensor | None]:
    shape = x.shape if weights.ndim == 2 else (x.shape[0], weights.shape[2])
    total = buffers.empty(shape, x) if needs_total else None
    odd = buffers.empty(x.shape, x)
    panels = buffers.empty(x.shape, x) if len(steps) > 1 else odd, odd
    gradients = _sweep(matrix, steps, False, x, panels, weights, bias, total, probe)
    if probe is None:
        return total, None
    result = torch.from_numpy(gradients)
    return total, result if weights.ndim == 3 else result[:, 0].sum_to_size(weights.shape)


def _sweep(
    matrix: Matrix,
    steps: Steps,
    is_clenshaw: bool,
    x: Tensor,
    panels: tuple[Tensor, Tensor],
    weights: Tensor,
    bias: Tensor | None,
    total: Tensor | None,
    probe: Tensor | None,
) -> Array:
    features, (even, odd) = launch.array(x), (panel.numpy() for panel in panels)
    stack: Any = weights.numpy(force=True)
    if stack.ndim == 2:
        stack = stack.repeat(features.shape[1] // stack.shape[1], 1)[:, None]
    (count, rows, columns), (nodes, width), none = stack.shape, odd.shape, features[:0]
    shape = (count, 1, columns) if weights.ndim == 2 else (count, columns, rows)
    inputs = columns if weights.ndim == 2 else rows
    if features.shape != (matrix.pattern.shape[1], inputs) or not 0 < count <= len(steps) + 1:
        raise ValueError(
            f"weights {stack.shape} do not suit {len(steps)} steps on {features.shape}"
        )
    narrowest = width if weights.ndim == 2 else min(rows, columns)
    gradients = np.zeros((0, 0, 0) if probe is None else shape, odd.dtype)
    launch.launch(
        sweep.sweep,
        (matrix.pattern.size + nodes) * (width + 16) + nodes * rows * columns // 8,
        matrix.csr,
        _as_array(steps),
        count,
        is_clenshaw,
        features,
        even,
        odd,
        np.ascontiguousarray(stack if is_clenshaw or total is not None else stack[:0]),
        none if bias is None else launch.array(bias).reshape(1, columns),
        none if total is None else total.numpy(),
        none if probe is None else launch.array(probe),
        gradients,
        (spmm.blocking(1, width, odd.itemsize)[1], _dense_lanes(narrowest, odd.itemsize)),
        one_pass=False,
    )
    return gradients


@lru_cache(256)
def _as_array(steps: Steps) -> Array:
    return np.array(steps, float).reshape(-1, 3)
