"""Products whose edges have a value for each head. Nothing here is differentiable."""

import numpy as np
from torch import Tensor

from passband.kernels import heads as kernels
from passband.kernels.cuda.formulas import EdgeFormula
from passband.kernels.tiles import tiling
from passband.nn.ops import card
from passband.nn.ops.edge_kernels import check_shape, run
from passband.nn.ops.pattern import Matrix, Pattern, Rows


def multiply(matrix: Matrix, x: Tensor, bias: Tensor | None, out: Tensor) -> None:
    """``out = M x + bias``, for ``(edges, heads)`` values. The bias is one row, or all rows."""
    heads, width = matrix.values.shape[1], x.shape[1]
    addend = None if bias is None else bias.reshape(-1, width)
    if card.has_kernels(x):
        previous, bias = (bias, None) if bias is not None and bias.ndim == 2 else (None, bias)
        card.step(matrix, (1.0, 0.0, 1.0), x, previous, bias, out)
        return
    tiles = tiling(heads, width // heads)
    run(kernels.multiply, matrix.pattern.rows, tiles, matrix.values, x, addend, out)


def dots(pattern: Pattern, at_target: Tensor, at_source: Tensor, out: Tensor) -> None:
    """For each edge and head, the inner product of the features at the edge's two ends."""
    heads, channels = out.shape[1], at_source.shape[1] // out.shape[1]
    if card.has_kernels(out):
        check_shape("at_target", at_target, pattern.shape[0], heads * channels)
        check_shape("at_source", at_source, pattern.shape[1], heads * channels)
        card.write(pattern, EdgeFormula(at_source, row_factor=at_target), out, channels, sums=True)
        return
    tiles = tiling(heads, channels)
    run(kernels.edge_dots, pattern.rows, tiles, at_target, at_source, out)


def sum_edges(pattern: Pattern, values: Tensor, out: Tensor) -> None:
    """The sum of the ``(edges, heads)`` values over each target's edges."""
    if card.has_kernels(out):
        card.reduce(pattern, EdgeFormula(at_edge=values), out, heads=values.shape[1])
        return
    indptr, _, order = pattern.rows
    edges = order if len(order) else np.arange(pattern.size, dtype=np.int32)
    # The edges are the columns of a product with one head, whose entries all read the same one.
    firsts = pattern.remember("firsts", lambda: np.zeros(pattern.size, np.int32))
    one, tiles = values.new_ones(1, 1), tiling(1, values.shape[1])
    run(kernels.multiply, Rows(indptr, edges, firsts), tiles, one, values, None, out)
