"""GAT's sum over each target's edges, weighted by the softmax of their leaky scores."""

from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from passband.nn.ops import buffers, softmax
from passband.nn.ops import heads as by_head
from passband.nn.ops.batched import slicewise
from passband.nn.ops.dense import weight_gradient
from passband.nn.ops.edge_kernels import has_edge_kernels, replayed
from passband.nn.ops.pattern import Matrix, Pattern
from passband.nn.ops.sparse import edge_dots, step, sum_rows


class AttentionInputs(NamedTuple):
    h: Tensor
    """``(sources, heads · channels)``."""
    vectors: Tensor
    """``(1 or 2, heads, channels)``: the vectors a that score h as a source, and as a target."""
    of_target: Tensor | None
    """``(targets, heads)`` scores of the targets, or None if the second vector gives them."""
    of_edge: Tensor | None
    mask: Tensor | None
    """What dropout multiplies each weight by."""
    bias: Tensor | None


def attend(pattern: Pattern, slope: float, inputs: AttentionInputs) -> tuple[Tensor, Tensor]:
    """The sums, and the ``(edges, heads)`` weights."""
    if has_edge_kernels(inputs.h):
        return _AttendFunction.apply(pattern, float(slope), *inputs)
    return _in_torch(pattern, slope, *inputs)


def head_scores(h: Tensor, vectors: Tensor) -> Tensor:
    """Each head's product with each of its vectors: ``(vectors, nodes, heads)``."""
    return (h.unflatten(1, vectors.shape[1:]) * vectors[:, None]).sum(-1)


def _in_torch(pattern: Pattern, slope: float, *inputs: Any) -> tuple[Tensor, Tensor]:
    h, vectors, of_target, of_edge, mask, bias = inputs
    own, targets = head_scores(h, vectors), pattern.targets.long()
    of_target = own[1] if of_target is None else of_target
    scores = own[0][pattern.sources] + of_target[targets]
    logits = torch.nn.functional.leaky_relu(scores if of_edge is None else scores + of_edge, slope)
    weights = softmax.softmax_in_torch(pattern, logits)
    weights = weights if mask is None else weights * mask
    return step(Matrix(pattern, weights), h, bias=bias), weights


def _scoring(pattern: Pattern, count: int) -> Pattern:
    """A pattern that joins each vector to each source, so that ``edge_dots`` gives the scores."""

    def build() -> Pattern:
        nodes = pattern.shape[1]
        pairs = torch.arange(count * nodes, dtype=torch.int32, device=pattern.sources.device)
        return Pattern(pairs // nodes, pairs % nodes, (nodes, count))

    return pattern.remember(f"scoring {count}", build)


class _AttendFunction(torch.autograd.Function):
    """All of attention as one autograd node. Several would take twice as long on small graphs."""

    @staticmethod
    def forward(ctx: Any, pattern: Pattern, slope: float, *tensors: Any) -> tuple[Tensor, Tensor]:
        h, vectors, _, _, mask, bias = inputs = AttentionInputs(*tensors)
        count, heads, _ = vectors.shape
        own = edge_dots(_scoring(pattern, count), h, vectors, heads)
        weights = buffers.empty((pattern.size, heads), h)
        by_target = softmax.weigh(pattern, slope, _scores(own, inputs), weights)
        if mask is not None:
            weights *= mask
        ctx.pattern, ctx.slope = pattern, slope
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(own, by_target, weights, *inputs)
        return _product(pattern, weights, h, bias), weights

    @staticmethod
    @slicewise
    def backward(ctx: Any, of_out: Any, of_weights: Tensor | None) -> tuple[Tensor | None, ...]:
        pattern, slope = ctx.pattern, ctx.slope
        own, by_target, weights, *tensors = ctx.saved_tensors
        h, vectors, _, _, mask, bias = inputs = AttentionInputs(*tensors)
        if of_out is None:
            of_out = own.new_zeros(pattern.shape[0], h.shape[1])
        if torch.is_grad_enabled():
            function = partial(_in_torch, pattern, slope)
            return None, None, *replayed(function, inputs, [of_out, of_weights])

        of_out, (count, heads, channels) = buffers.contiguous(of_out), vectors.shape
        of_kept = edge_dots(pattern, of_out, h, heads)
        if of_weights is not None:
            of_kept += of_weights
        if mask is not None:
            of_kept *= mask
        of_own, sources = buffers.empty(own.shape, own), h.shape[0]
        is_own = inputs.of_target is None
        of_target = of_own[sources:] if is_own else buffers.empty((pattern.shape[0], heads), h)
        scores = _scores(own, inputs)
        of_edge = softmax.pull_back(pattern, slope, scores, by_target, of_kept, of_target)
        by_head.sum_edges(pattern.T, of_edge, of_own[:sources])

        of_h = _product(pattern.T, weights, of_out, None)
        by_head.multiply(Matrix(_scoring(pattern, count), of_own), vectors.flatten(1), of_h, of_h)
        # One dense product pairs every head with every head's features. The diagonal is wanted.
        side_by_side = of_own.view(count, sources, heads).transpose(0, 1).flatten(1)
        products = weight_gradient(side_by_side, h, (count * heads, heads * channels))
        return (
            None,
            None,
            of_h,
            products.view(count, heads, heads, channels).diagonal(0, 1, 2).mT,
            None if is_own else of_target,
            None if inputs.of_edge is None else of_edge,
            None,
            None if bias is None else sum_rows(of_out),
        )


def _product(pattern: Pattern, weights: Tensor, x: Tensor, bias: Tensor | None) -> Tensor:
    out = buffers.empty((pattern.shape[0], x.shape[1]), x)
    by_head.multiply(Matrix(pattern, weights), x, bias, out)
    return out


def _scores(own: Tensor, inputs: AttentionInputs) -> softmax.Scores:
    of_target = own[inputs.h.shape[0] :] if inputs.of_target is None else inputs.of_target
    return own, of_target, inputs.of_edge
