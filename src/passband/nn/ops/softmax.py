"""The softmax over each target's edges."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from passband.kernels import softmax as kernels
from passband.kernels.cuda.formulas import EdgeFormula
from passband.nn.ops import buffers, card
from passband.nn.ops import heads as by_head
from passband.nn.ops.batched import slicewise
from passband.nn.ops.edge_kernels import check_shape, has_edge_kernels, replayed, run
from passband.nn.ops.pattern import Pattern

Scores = tuple[Tensor | None, Tensor | None, Tensor | None]
"""Those of the sources, of the targets and of the edges. An edge's logit is their leaky sum."""


def edge_softmax(pattern: Pattern, scores: Tensor) -> Tensor:
    """``(edges, heads)`` weights that sum to one for each target and head."""
    check_shape("scores", scores, pattern.size, scores.shape[-1])
    if has_edge_kernels(scores):
        return _SoftmaxFunction.apply(pattern, scores)
    return softmax_in_torch(pattern, scores)


def softmax_in_torch(pattern: Pattern, scores: Tensor) -> Tensor:
    targets, zeros = pattern.targets.long(), scores.new_zeros(pattern.shape[0], scores.shape[1])
    places = targets[:, None].expand_as(scores)
    peaks = zeros.scatter_reduce(0, places, scores.detach(), "amax", include_self=False)
    weights = (scores - peaks[targets]).exp()
    return weights / zeros.index_add(0, targets, weights)[targets]


def weigh(pattern: Pattern, slope: float, scores: Scores, out: Tensor) -> Tensor | None:
    """Write the weights. On a card, returns each target's peak and scale for ``pull_back``."""
    heads = out.shape[1]
    if not card.has_kernels(out):
        run(kernels.weights, pattern.rows, kernels.groups(heads), *scores, out, factor=slope)
        return None
    peaks, scales = by_target = out.new_empty(2, pattern.shape[0], heads)
    logits, options = EdgeFormula(*scores), {"heads": heads, "slope": slope}
    card.reduce(pattern, logits, peaks, function="rectified", how="max", **options)
    powers = logits._replace(row_level=peaks)
    card.reduce(pattern, powers, scales, function="power", **options).reciprocal_()
    card.write(pattern, powers._replace(row_factor=scales), out, 1, function="power", slope=slope)
    return by_target


def pull_back(
    pattern: Pattern,
    slope: float,
    scores: Scores,
    by_target: Tensor | None,
    gradient: Tensor,
    of_target: Tensor | None = None,
) -> Tensor:
    """From the weights' gradient, that of the edges' scores. It writes that of the targets'."""
    out, heads = buffers.empty(gradient.shape, gradient), gradient.shape[1]
    if by_target is None:
        arrays = *scores, gradient, of_target, out
        run(kernels.pull_back, pattern.rows, kernels.groups(heads), *arrays, factor=slope)
        return out
    peaks, scales = by_target
    terms = EdgeFormula(*scores, weights=gradient, row_factor=scales, row_level=peaks)
    means = torch.empty_like(peaks)
    card.reduce(pattern, terms, means, heads=heads, function="power", slope=slope)
    card.write(pattern, terms._replace(row_mean=means), out, 1, function="power", slope=slope)
    if of_target is not None:
        by_head.sum_edges(pattern, out, of_target)
    return out


class _SoftmaxFunction(torch.autograd.Function):
    """It keeps the scores, not the weights, so the caller may change those in place."""

    @staticmethod
    def forward(ctx: Any, pattern: Pattern, scores: Tensor) -> Tensor:
        ctx.pattern, out = pattern, buffers.empty(scores.shape, scores)
        ctx.save_for_backward(scores, weigh(pattern, 1.0, (None, None, scores), out))
        return out

    @staticmethod
    @slicewise
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        pattern, (scores, by_target) = ctx.pattern, ctx.saved_tensors
        if torch.is_grad_enabled():
            return None, *replayed(partial(softmax_in_torch, pattern), [scores], [gradient])
        return None, pull_back(pattern, 1.0, (None, None, scores), by_target, gradient)
