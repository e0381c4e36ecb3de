"""The fused sparse step, and the edge products that are its gradient.

The gradient of each is written with these same two operations, so derivatives of every order exist
and none stores a message for each edge.

Features are ``(nodes, ...)``, in the matrix's precision.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from passband.nn.ops import buffers, card, fused, launch, portable
from passband.nn.ops import heads as by_head
from passband.nn.ops.batched import slicewise
from passband.nn.ops.edge_kernels import has_edge_kernels
from passband.nn.ops.pattern import Matrix, Pattern
from passband.nn.ops.plans import Factors as Factors
from passband.nn.ops.plans import Steps as Steps

PRODUCT = (1.0, 0.0, 0.0)


def as_steps(rows: Any) -> Steps:
    return tuple(map(tuple, np.asarray(rows, float).reshape(-1, 3).tolist()))


def step(
    matrix: Matrix,
    x: Tensor,
    factors: Factors = PRODUCT,
    previous: Tensor | None = None,
    bias: Tensor | None = None,
) -> Tensor:
    """``a·Mx + b·x + c·previous + bias``."""
    if torch.is_grad_enabled():
        return StepFunction.apply(
            matrix, factors, x, previous, bias, matrix.values, matrix.diagonal
        )
    return _step(matrix, factors, x, previous, bias)


def edge_dots(pattern: Pattern, at_target: Tensor, at_source: Tensor, heads: int) -> Tensor:
    """``⟨at_target[t], at_source[s]⟩`` for each edge and head: ``(edges, heads)``."""
    if torch.is_grad_enabled():
        return _EdgeDotsFunction.apply(pattern, heads, at_target, at_source)
    at_target, at_source = at_target.flatten(1), at_source.flatten(1)
    out, width = buffers.empty((pattern.size, heads), at_source), at_source.shape[1]
    if has_edge_kernels(out) and width:
        by_head.dots(pattern, at_target, at_source, out)
    else:
        portable.edge_dots(pattern, at_target, at_source, out)
    return out


def sum_rows(tensor: Tensor) -> Tensor:
    """The gradient of a bias."""
    return tensor.sum(tuple(range(tensor.ndim - 1)))


def _step(
    matrix: Matrix, factors: Factors, x: Tensor, previous: Tensor | None, bias: Tensor | None
) -> Tensor:
    a, b, c = factors
    rows, width = matrix.pattern.shape[0], math.prod(x.shape[1:])
    has_kernels = launch.has_kernels(x) and width > 0
    # Values with a column for each head are read in the order of the edges, even for one head.
    has_heads = matrix.values.ndim == 2 and factors == PRODUCT and matrix.diagonal is None
    if has_kernels and not has_heads:
        return fused.step(matrix, factors, x, previous, bias)
    out = buffers.empty((rows, *x.shape[1:]), x)
    if has_kernels:
        by_head.multiply(matrix, x.flatten(1), bias, out.flatten(1))
        return out
    if card.has_kernels(x):
        return card.step(matrix, factors, x, previous, bias, out)
    portable.multiply(matrix, x.flatten(1), out.flatten(1))
    if a != 1:
        out *= a
    for factor, addend in ((b, x), (c, previous), (1, bias)):
        if factor and addend is not None:
            out.add_(addend, alpha=factor)
    return out


class StepFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: Matrix, factors: Factors, *tensors: Any) -> Tensor:
        x, previous, bias, values, diagonal = tensors
        ctx.matrix, ctx.factors = matrix, factors
        if matrix.requires_grad:
            ctx.save_for_backward(x, values, diagonal)
        if values.requires_grad:
            # Only the pattern is kept: saved tensors are freed after backward, but attributes stay.
            ctx.matrix = matrix.pattern
        return _step(matrix, factors, x, previous, bias)

    @staticmethod
    @slicewise
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        matrix, (a, b, c) = ctx.matrix, ctx.factors
        saved: Any = ctx.saved_tensors or (None,) * 3
        x, values, diagonal = saved
        if isinstance(matrix, Pattern):
            matrix = Matrix(matrix, values, diagonal)
        gradient = buffers.contiguous(gradient)

        def of_entries(pattern: Pattern, entries: Tensor) -> Tensor:
            dots = edge_dots(pattern, gradient, x, math.prod(entries.shape[1:])).view(entries.shape)
            return dots if a == 1 else a * dots

        needs = ctx.needs_input_grad[2:]
        return (
            None,
            None,
            step(matrix.T, gradient, (a, b, 0.0)) if needs[0] else None,
            c * gradient if needs[1] else None,
            sum_rows(gradient) if needs[2] else None,
            of_entries(matrix.pattern, values) if needs[3] else None,
            of_entries(matrix.pattern.identity, diagonal) if needs[4] else None,
        )


class _EdgeDotsFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, heads: int, *ends: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(*ends)
        return edge_dots(pattern, ends[0], ends[1], heads)

    @staticmethod
    @slicewise
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        at_target, at_source = ctx.saved_tensors
        matrix, needs = Matrix(ctx.pattern, gradient), ctx.needs_input_grad[2:]
        return (
            None,
            None,
            step(matrix, at_source) if needs[0] else None,
            step(matrix.T, at_target) if needs[1] else None,
        )
