"""The softmax over each target's edges."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from passband.kernels import softmax as kernels
from passband.nn.ops import buffers, launch
from passband.nn.ops.batched import slicewise
from passband.nn.ops.edge_kernels import check_shape, replayed, run
from passband.nn.ops.pattern import Pattern


def edge_softmax(pattern: Pattern, scores: Tensor) -> Tensor:
    """``(edges, heads)`` weights that sum to one for each target and head."""
    check_shape("scores", scores, pattern.size, scores.shape[-1])
    if launch.has_kernels(scores):
        return _SoftmaxFunction.apply(pattern, scores)
    return softmax_in_torch(pattern, scores)


def softmax_in_torch(pattern: Pattern, scores: Tensor) -> Tensor:
    targets, zeros = pattern.targets.long(), scores.new_zeros(pattern.shape[0], scores.shape[1])
    places = targets[:, None].expand_as(scores)
    peaks = zeros.scatter_reduce(0, places, scores.detach(), "amax", include_self=False)
    weights = (scores - peaks[targets]).exp()
    return weights / zeros.index_add(0, targets, weights)[targets]


class _SoftmaxFunction(torch.autograd.Function):
    """It keeps the scores, not the weights, so the caller may change those in place."""

    @staticmethod
    def forward(ctx: Any, pattern: Pattern, scores: Tensor) -> Tensor:
        ctx.pattern, out = pattern, buffers.empty(scores.shape, scores)
        ctx.save_for_backward(scores)
        run(kernels.weights, pattern.rows, kernels.groups(out.shape[1]), None, None, scores, out)
        return out

    @staticmethod
    @slicewise
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        pattern, (scores,) = ctx.pattern, ctx.saved_tensors
        if torch.is_grad_enabled():
            return None, *replayed(partial(softmax_in_torch, pattern), [scores], [gradient])
        out = buffers.empty(scores.shape, scores)
        run(
            kernels.pull_back,
            pattern.rows,
            kernels.groups(out.shape[1]),
            None,
            None,
            scores,
            gradient,
            None,
            out,
        )
        return None, out
