"""GAT's sum over each target's edges, weighted by the softmax of their leaky scores."""

from itertools import compress
from typing import Any, NamedTuple

import torch
from torch import Tensor

from passband.kernels import heads as by_head
from passband.kernels import softmax
from passband.nn.ops import buffers, launch
from passband.nn.ops.dense import weight_gradient
from passband.nn.ops.pattern import Matrix, Pattern, Rows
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
    """The sums, and the ``(edges, heads)`` weights. On the CPU, edges must be sorted by target."""
    if launch.has_kernels(inputs.h):
        return _AttendFunction.apply(pattern, float(slope), *inputs)
    return _in_torch(pattern, slope, inputs)


def head_scores(h: Tensor, vectors: Tensor) -> Tensor:
    """Each head's product with each of its vectors: ``(vectors, nodes, heads)``."""
    return (h.unflatten(1, vectors.shape[1:]) * vectors[:, None]).sum(-1)


def _in_torch(pattern: Pattern, slope: float, inputs: AttentionInputs) -> tuple[Tensor, Tensor]:
    h, vectors, of_target, of_edge, mask, bias = inputs
    own, targets = head_scores(h, vectors), pattern.targets.long()
    of_target = own[1] if of_target is None else of_target
    scores = own[0][pattern.sources] + of_target[targets]
    logits = torch.nn.functional.leaky_relu(scores if of_edge is None else scores + of_edge, slope)
    places, zeros = targets[:, None].expand_as(logits), torch.zeros_like(of_target)
    peaks = zeros.scatter_reduce(0, places, logits.detach(), "amax", include_self=False)
    weights = (logits - peaks[targets]).exp()
    weights = weights / zeros.index_add(0, targets, weights)[targets]
    weights = weights if mask is None else weights * mask
    return step(Matrix(pattern, weights), h, bias=bias), weights


def _scoring_rows(pattern: Pattern, count: int) -> Rows:
    """A pattern that joins each vector to each source, so that ``edge_dots`` gives the scores."""

    def build() -> Rows:
        nodes = torch.arange(pattern.shape[1], dtype=torch.int32, device="cpu")
        vectors = torch.arange(count, dtype=torch.int32, device="cpu").repeat_interleave(len(nodes))
        return Pattern(vectors, nodes.repeat(count), (len(nodes), count)).rows

    return pattern.remember(f"scoring {count}", build)


class _AttendFunction(torch.autograd.Function):
    """All of attention as one autograd node. Several would take twice as long on small graphs."""

    @staticmethod
    def forward(ctx: Any, pattern: Pattern, slope: float, *tensors: Any) -> tuple[Tensor, Tensor]:
        inputs = AttentionInputs(*tensors)
        h, (count, heads, channels) = inputs.h, inputs.vectors.shape
        own = buffers.empty((count, h.shape[0], heads), h)
        weights = buffers.empty((pattern.size, heads), h)
        launch.launch(
            by_head.edge_dots,
            count * h.numel(),
            *_scoring_rows(pattern, count),
            launch.array(h).reshape(pattern.shape[1], heads * channels),
            launch.array(inputs.vectors).reshape(count, -1),
            own.numpy().reshape(-1, heads),
            *by_head.blocking(heads, channels, h.element_size()),
        )
        (indptr, indices, _), work, lanes = pattern.rows, 4 * weights.numel(), (0,) * heads
        array, scores = weights.numpy(), _scores(own, inputs)
        launch.launch(softmax.logits, work, indptr, indices, scores, slope, array, lanes)
        weights.exp_()
        launch.launch(softmax.normalize, work, indptr, array, lanes)

        ctx.pattern, ctx.slope = pattern, slope
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(own, weights, *inputs)
        kept = _masked(weights, inputs.mask)
        return step(Matrix(pattern, kept), h, bias=inputs.bias), kept

    @staticmethod
    def backward(ctx: Any, of_out: Any, of_kept: Tensor | None) -> tuple[Tensor | None, ...]:
        pattern, slope, (own, weights, *tensors) = ctx.pattern, ctx.slope, ctx.saved_tensors
        inputs = AttentionInputs(*tensors)
        if of_out is None:
            of_out = own.new_zeros(pattern.shape[0], inputs.h.shape[1])
        if torch.is_grad_enabled():
            return None, None, *_replayed(pattern, slope, inputs, of_out, of_kept)

        of_out = buffers.contiguous(of_out)
        of_source, of_target, of_edge = _pull_back_sum(ctx, own, weights, inputs, of_out, of_kept)
        of_h = step(Matrix(pattern.T, _masked(weights, inputs.mask)), of_out)
        of_own = torch.stack([of_source, of_target][: len(own)])
        of_vectors = _pull_back_scoring(pattern, inputs, of_own, of_h)
        of_target = None if inputs.of_target is None else of_target
        of_bias = None if inputs.bias is None else sum_rows(of_out)
        return None, None, of_h, of_vectors, of_target, of_edge, None, of_bias


def _pull_back_scoring(
    pattern: Pattern, inputs: AttentionInputs, of_own: Tensor, of_h: Tensor
) -> Tensor:
    """Add the scores' share to the gradient of h, and return that of the vectors."""
    count, heads, channels = inputs.vectors.shape
    total, vectors = of_h.numpy(), launch.array(inputs.vectors).reshape(count, -1)
    csr = *_scoring_rows(pattern, count), of_own.numpy().reshape(-1, heads), total.ravel()[:0]
    blocks = by_head.blocking(heads, channels, total.itemsize)
    rest = vectors, total, total[:0], total, (1.0, 0.0, 1.0), *blocks
    launch.launch(by_head.multiply, count * total.size, csr, rest)
    # One dense product pairs every head with every head's features. The diagonal is what is wanted.
    side_by_side = of_own.transpose(0, 1).flatten(1)
    products = weight_gradient(side_by_side, inputs.h, (count * heads, heads * channels))
    return products.view(count, heads, heads, channels).diagonal(0, 1, 2).mT


def _pull_back_sum(
    ctx: Any,
    own: Tensor,
    weights: Tensor,
    inputs: AttentionInputs,
    of_out: Tensor,
    of_kept: Tensor | None,
) -> tuple[Tensor, Any, Tensor | None]:
    """The gradients of the scores of the sources, the targets, and the edges if they have any."""
    pattern, heads = ctx.pattern, weights.shape[1]
    of_edge = edge_dots(pattern, of_out, inputs.h, heads)
    if of_kept is not None:
        of_edge += of_kept
    if inputs.mask is not None:
        of_edge *= inputs.mask
    of_target = buffers.empty((pattern.shape[0], heads), weights)
    arrays = map(launch.array, (weights, of_edge, of_target))
    state = _scores(own, inputs), ctx.slope, *arrays, (0,) * heads
    launch.launch(softmax.pull_back, 4 * weights.numel(), *pattern.rows[:2], *state)
    of_source = step(Matrix(pattern.T, of_edge), torch.ones_like(of_target))
    return of_source, of_target, None if inputs.of_edge is None else of_edge


def _scores(own: Tensor, inputs: AttentionInputs) -> softmax.Scores:
    arrays = own.numpy()
    of_target = arrays[1] if inputs.of_target is None else launch.array(inputs.of_target)
    of_edge = arrays[0, :0] if inputs.of_edge is None else launch.array(inputs.of_edge)
    return arrays[0], of_target, of_edge


def _masked(weights: Tensor, mask: Tensor | None) -> Tensor:
    if mask is None:
        return weights
    return torch.mul(weights, mask, out=buffers.empty(weights.shape, weights))


def _replayed(
    pattern: Pattern, slope: float, inputs: AttentionInputs, of_out: Tensor, of_kept: Tensor | None
) -> list[Tensor | None]:
    """The gradients, recomputed in torch's operations so that they can be differentiated again."""
    # One input may have been computed from another. Views keep their gradients separate.
    aliases: Any = [t.view_as(t) if t is not None and t.requires_grad else t for t in inputs]
    wanted = [alias is not None and alias.requires_grad for alias in aliases]
    outputs = _in_torch(pattern, slope, AttentionInputs(*aliases))
    given = [of_out] if of_kept is None or not outputs[1].requires_grad else [of_out, of_kept]
    leaves = [*compress(aliases, wanted)]
    found = iter(torch.autograd.grad(outputs[: len(given)], leaves, given, create_graph=True))
    return [next(found) if is_wanted else None for is_wanted in wanted]
