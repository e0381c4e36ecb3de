"""Products whose edges have a value for each head. Nothing here is differentiable."""

import numpy as np
from torch import Tensor

from passband.kernels import heads as kernels
from passband.kernels.tiles import tiling
from passband.nn.ops.edge_kernels import run
from passband.nn.ops.pattern import Matrix, Pattern, Rows


def multiply(matrix: Matrix, x: Tensor, bias: Tensor | None, out: Tensor) -> None:
    """``out = M x + bias``, for ``(edges, heads)`` values. The bias is one row, or all rows."""
    heads, width = matrix.values.shape[1], x.shape[1]
    addend = None if bias is None else bias.reshape(-1, width)
    tiles = tiling(heads, width // heads)
    run(kernels.multiply, matrix.pattern.rows, tiles, matrix.values, x, addend, out)


def dots(pattern: Pattern, at_target: Tensor, at_source: Tensor, out: Tensor) -> None:
    """For each edge and head, the inner product of the features at the edge's two ends."""
    tiles = tiling(out.shape[1], at_source.shape[1] // out.shape[1])
    run(kernels.edge_dots, pattern.rows, tiles, at_target, at_source, out)


def sum_edges(pattern: Pattern, values: Tensor, out: Tensor) -> None:
    """The sum of the ``(edges, heads)`` values over each target's edges."""
    indptr, _, order = pattern.rows
    edges = order if len(order) else np.arange(pattern.size, dtype=np.int32)
    # The edges are the columns of a product with one head, whose entries all read the same one.
    firsts = pattern.remember("firsts", lambda: np.zeros(pattern.size, np.int32))
    one, tiles = values.new_ones(1, 1), tiling(1, values.shape[1])
    run(kernels.multiply, Rows(indptr, edges, firsts), tiles, one, values, None, out)
