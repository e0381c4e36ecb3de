"""GAT's attention weights: over each target's edges, the softmax of their leaky scores."""

from typing import Any

import torch
from torch import Tensor

from passband.kernels import softmax
from passband.nn.ops import buffers, launch
from passband.nn.ops.pattern import Matrix, Pattern
from passband.nn.ops.sparse import step


def attention(
    pattern: Pattern,
    slope: float,
    of_source: Tensor,
    of_target: Tensor,
    of_edge: Tensor | None,
    *,
    private: bool,
) -> Tensor:
    """``(edges, heads)`` weights from scores with a column for each head.

    On the CPU the pattern must be sorted by target. ``private`` promises that no user sees the
    result, so that its gradient may be overwritten.
    """
    if not launch.has_kernels(of_source):
        return _in_torch(pattern, slope, of_source, of_target, of_edge)
    of_edge = of_source.new_empty(0, of_source.shape[1]) if of_edge is None else of_edge
    scores = (buffers.contiguous(score) for score in (of_source, of_target, of_edge))
    return _Attention.apply(pattern, float(slope), private, *scores)


def _in_torch(
    pattern: Pattern, slope: float, of_source: Tensor, of_target: Tensor, of_edge: Tensor | None
) -> Tensor:
    targets = pattern.targets.long()
    scores = of_source[pattern.sources] + of_target[targets]
    logits = torch.nn.functional.leaky_relu(scores if of_edge is None else scores + of_edge, slope)
    places, zeros = targets[:, None].expand_as(logits), torch.zeros_like(of_target)
    peaks = zeros.scatter_reduce(0, places, logits.detach(), "amax", include_self=False)
    weights = (logits - peaks[targets]).exp()
    return weights / zeros.index_add(0, targets, weights)[targets]


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, slope: float, private: bool, *scores: Tensor) -> Tensor:
        weights = buffers.empty((pattern.size, scores[0].shape[1]), scores[0])
        indptr, indices, _ = pattern.rows
        heads, work = (0,) * weights.shape[1], 4 * weights.numel()
        arrays = tuple(map(launch.array, scores))
        launch.launch(softmax.logits, work, indptr, indices, arrays, slope, weights.numpy(), heads)
        launch.launch(softmax.normalize, work, indptr, weights.exp_().numpy(), heads)
        ctx.pattern, ctx.slope, ctx.private = pattern, slope, private
        ctx.save_for_backward(weights, *scores)
        return weights

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        pattern, slope, (weights, *scores) = ctx.pattern, ctx.slope, ctx.saved_tensors
        of_source, of_target, of_edge = scores
        if torch.is_grad_enabled():
            # The kernel's work in operations that have derivatives of their own.
            targets, weighted = pattern.targets, weights * gradient
            means = torch.zeros_like(of_target).index_add(0, targets, weighted)
            score = (
                of_source[pattern.sources] + of_target[targets] + (of_edge if len(of_edge) else 0)
            )
            gradient = weighted - weights * means[targets]
            gradient = torch.where(score > 0, gradient, slope * gradient)
            at_target = torch.zeros_like(of_target).index_add(0, targets, gradient)
        else:
            if not (ctx.private and gradient.is_contiguous()):
                gradient = buffers.empty(gradient.shape, gradient).copy_(gradient)
            at_target = buffers.empty(of_target.shape, of_target)
            arrays = tuple(map(launch.array, scores))
            state = (
                slope,
                *map(launch.array, (weights, gradient, at_target)),
                (0,) * weights.shape[1],
            )
            launch.launch(softmax.pull_back, 4 * weights.numel(), *pattern.rows[:2], arrays, *state)
        at_source = step(Matrix(pattern, gradient).T, torch.ones_like(of_target))
        return None, None, None, at_source, at_target, gradient if len(of_edge) else None
