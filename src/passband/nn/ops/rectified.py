"""A leaky ReLU of a sum on each edge, as in GINE's messages and GATv2's scores."""

from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from passband.kernels import rectified as kernels
from passband.kernels.cuda.formulas import EdgeFormula
from passband.kernels.tiles import tiling
from passband.nn.ops import buffers, card
from passband.nn.ops.batched import slicewise
from passband.nn.ops.dense import mix, weight_gradient
from passband.nn.ops.edge_kernels import check_shape, has_edge_kernels, replayed, run
from passband.nn.ops.pattern import Pattern

# A parameter's gradient is summed in parts of about this many edges, up to a limit.
_EDGES_A_PART, _MOST_PARTS = 1024, 64
# A card's kernels project an edge's features anew in each pass. With more, one dense product wins.
_MOST_PROJECTED = 16
# The gradient of projected features passes through so many numbers at a time.
_NUMBERS_A_PART = 2**24


class EdgeSum(NamedTuple):
    """``z_e = at_source[s] + at_target[t] + at_edge[e] @ projection``."""

    at_source: Tensor
    at_target: Tensor | None
    at_edge: Tensor | None
    projection: Tensor | None
    """``(edge_dim, width)``, or None if the edges' rows are as wide as the nodes'."""


def rectified_sum(pattern: Pattern, z: EdgeSum, slope: float) -> Tensor:
    """``Σ_e leaky_relu(z_e)`` for each target."""
    return _rectified(pattern, z, slope, None)


def rectified_scores(pattern: Pattern, z: EdgeSum, slope: float, vectors: Tensor) -> Tensor:
    """Each head's ``⟨vector, leaky_relu(z_e)⟩``: ``(edges, heads)``."""
    return _rectified(pattern, z, slope, vectors)


def _rectified(pattern: Pattern, z: EdgeSum, slope: float, vectors: Tensor | None) -> Tensor:
    width = z.at_source.shape[-1] if vectors is None else vectors.numel()
    projection = None if z.at_edge is None else z.projection
    edge_dim = width if projection is None else projection.shape[0]
    check_shape("at_source", z.at_source, pattern.shape[1], width)
    check_shape("at_target", z.at_target, pattern.shape[0], width)
    check_shape("at_edge", z.at_edge, pattern.size, edge_dim)
    check_shape("projection", projection, edge_dim, width)
    if projection is not None and edge_dim > _MOST_PROJECTED and card.has_kernels(projection):
        z, projection = z._replace(at_edge=mix(z.at_edge, projection)), None  # type: ignore[arg-type]
    function = _RectifiedFunction.apply if has_edge_kernels(z.at_source) and width else _in_torch
    return function(pattern, float(slope), *z[:3], projection, vectors)


def _in_torch(pattern: Pattern, slope: float, *tensors: Any) -> Tensor:
    at_source, at_target, at_edge, projection, vectors = tensors
    z = at_source[pattern.sources]
    if at_target is not None:
        z = z + at_target[pattern.targets]
    if at_edge is not None:
        z = z + (at_edge if projection is None else at_edge @ projection)
    z = torch.nn.functional.leaky_relu(z, slope) if slope else z.relu()
    if vectors is None:
        return z.new_zeros(pattern.shape[0], z.shape[1]).index_add(0, pattern.targets, z)
    return (z.unflatten(1, vectors.shape) * vectors).sum(2)


def _by_use(at_edge: Tensor | None, projection: Tensor | None) -> tuple[Tensor | None, ...]:
    """The kernels have one argument for rows that are added, and one for those to project."""
    return (at_edge, None) if projection is None else (None, at_edge)


class _RectifiedFunction(torch.autograd.Function):
    """The scores, or without vectors the sums."""

    @staticmethod
    def forward(ctx: Any, pattern: Pattern, slope: float, *tensors: Any) -> Tensor:
        at_source, at_target, at_edge, projection, vectors = tensors
        heads, channels = (1, at_source.shape[1]) if vectors is None else vectors.shape
        ctx.pattern, ctx.slope = pattern, slope
        ctx.save_for_backward(*tensors)
        shape = (pattern.shape[0], channels) if vectors is None else (pattern.size, heads)
        out = buffers.empty(shape, at_source)
        if card.has_kernels(out):
            z = EdgeFormula(at_source, at_target, at_edge, projection, vector=vectors)
            options = _leaky("rectified", slope)
            if vectors is None:
                return card.reduce(pattern, z, out, **options)
            return card.write(pattern, z, out, channels, sums=True, **options)
        tiles = tiling(heads, channels)
        terms = at_target, at_source, *_by_use(at_edge, projection), projection
        if vectors is None:
            run(kernels.sums, pattern.rows, tiles, *terms, out, factor=slope)
        else:
            row = vectors.reshape(1, heads * channels)
            run(kernels.scores, pattern.rows, tiles, *terms, row, out, factor=slope)
        return out

    @staticmethod
    @slicewise
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        pattern, tensors, needs = ctx.pattern, ctx.saved_tensors, ctx.needs_input_grad[2:]
        if torch.is_grad_enabled():
            function = partial(_in_torch, pattern, ctx.slope)
            return None, None, *replayed(function, tensors, [gradient])
        pull_back = _pull_back_on_card if card.has_kernels(gradient) else _pull_back
        return (
            None,
            None,
            *pull_back(pattern, ctx.slope, tensors, needs, buffers.contiguous(gradient)),
        )


def _pull_back(
    pattern: Pattern, slope: float, tensors: Any, needs: tuple[bool, ...], gradient: Tensor
) -> tuple[Tensor | None, ...]:
    at_source, at_target, at_edge, projection, vectors = tensors
    width = at_source.shape[1]
    tiles = tiling(1, width) if vectors is None else tiling(*vectors.shape)
    parts = min(1 + pattern.size // _EDGES_A_PART, _MOST_PARTS)
    of_source, of_target, of_edge = (
        buffers.empty(tensor.shape, tensor) if is_needed else None
        for tensor, is_needed in zip(tensors[:3], needs, strict=False)
    )
    if of_edge is not None and projection is not None:
        of_edge.zero_()
    of_projection = gradient.new_zeros(parts * len(projection), width) if needs[3] else None
    of_vectors = gradient.new_empty(parts, width) if needs[4] else None

    def pull_back(is_transposed: bool, of_own: Tensor | None, is_first: bool) -> None:
        ends = (at_source, at_target) if is_transposed else (at_target, at_source)
        terms = *ends, *_by_use(at_edge, projection), projection
        outputs = (*_by_use(of_edge, projection), of_projection) if is_first else (None,) * 3
        if vectors is None:
            kernel = kernels.pull_back_sums
            rest: Any = (None, gradient) if is_transposed else (gradient, None)
        else:
            kernel = kernels.pull_back_scores
            rest = vectors.reshape(1, width), gradient, of_vectors if is_first else None
        rows = (pattern.T if is_transposed else pattern).rows
        arrays = *terms, *outputs, of_own, *rest
        run(kernel, rows, tiles, *arrays, factor=slope, parts=parts)

    # Either pass can give the gradients of the edges and the parameters.
    if needs[0]:
        pull_back(True, of_source, is_first=True)
    if needs[1] or not needs[0]:
        pull_back(False, of_target, is_first=not needs[0])
    if of_projection is not None:
        of_projection = of_projection.view(parts, *projection.shape).sum(0)
    if of_vectors is not None:
        of_vectors = of_vectors.sum(0).view(vectors.shape)
    return of_source, of_target, of_edge, of_projection, of_vectors


def _pull_back_on_card(
    pattern: Pattern, slope: float, tensors: Any, needs: tuple[bool, ...], gradient: Tensor
) -> tuple[Tensor | None, ...]:
    at_source, _, at_edge, projection, vectors = tensors
    width, options = at_source.shape[1], _leaky("slope", slope)
    heads, channels = (1, width) if vectors is None else vectors.shape
    z = EdgeFormula(*tensors[:4])
    if vectors is None:
        of_z = z._replace(row_factor=gradient)
    else:
        of_z = z._replace(weights=gradient, vector=vectors)
    of_source, of_target, of_edge = (
        tensor.new_empty(tensor.shape) if is_needed else None
        for tensor, is_needed in zip(tensors[:3], needs, strict=False)
    )
    of_projection, of_vectors = projection.new_zeros(projection.shape) if needs[3] else None, None
    if of_source is not None:
        card.reduce(pattern.T, of_z.T, of_source, heads=heads, **options)
    if of_target is not None:
        card.reduce(pattern, of_z, of_target, heads=heads, **options)
    if projection is None:
        if of_edge is not None:
            card.write(pattern, of_z, of_edge, channels, **options)
    elif needs[2] or needs[3]:
        count = _NUMBERS_A_PART // width + 1
        for first in range(0, pattern.size, count):
            features = at_edge[first : first + count]
            part = gradient.new_empty(len(features), width)
            card.write(pattern, of_z, part, channels, first_edge=first, **options)
            if of_edge is not None:
                of_edge[first : first + count].addmm_(part, projection.T, beta=0)
            if of_projection is not None:
                of_projection += weight_gradient(features, part, projection.shape)
    if needs[4]:
        sums, weighted = gradient.new_empty(pattern.shape[0], width), z._replace(weights=gradient)
        card.reduce(pattern, weighted, sums, heads=heads, **_leaky("rectified", slope))
        of_vectors = sums.sum(0).view(vectors.shape)
    return of_source, of_target, of_edge, of_projection, of_vectors


def _leaky(function: str, slope: float) -> dict[str, Any]:
    return {"function": function, "slope": slope}
