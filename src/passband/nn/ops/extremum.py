"""The largest or smallest message that each target receives."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from passband.kernels import extremum as kernels
from passband.kernels.cuda.formulas import EdgeFormula
from passband.kernels.tiles import tiling
from passband.nn.ops import buffers, card
from passband.nn.ops.batched import slicewise
from passband.nn.ops.edge_kernels import check_shape, has_edge_kernels, replayed, run
from passband.nn.ops.pattern import Pattern


def extremum(pattern: Pattern, x: Tensor, weights: Tensor | None, largest: bool) -> Tensor:
    """The max or min of ``weights[e, head] * x[source]`` over each target's edges, or else zero.

    Ties share the gradient evenly. As in PyG, a result of zero counts as one more tie.
    """
    heads = 1 if weights is None else weights.shape[-1]
    check_shape("weights", weights, pattern.size, heads)
    check_shape("x", x, pattern.shape[1], x.shape[-1] // heads * heads)
    if not (has_edge_kernels(x) and x.shape[1]):
        return _in_torch(pattern, largest, x, weights)
    return _ExtremumFunction.apply(pattern, largest, torch.is_grad_enabled(), x, weights)


def _in_torch(pattern: Pattern, largest: bool, x: Tensor, weights: Tensor | None) -> Tensor:
    messages = x[pattern.sources]
    if weights is not None:
        by_head = messages.unflatten(1, (weights.shape[1], x.shape[1] // weights.shape[1]))
        messages = (by_head * weights[:, :, None]).flatten(1)
    places = pattern.targets.long()[:, None].expand_as(messages)
    zeros, reduce = x.new_zeros(pattern.shape[0], x.shape[1]), "amax" if largest else "amin"
    # torch saves the result for its gradient, and the caller may change it.
    return zeros.scatter_reduce(0, places, messages, reduce, include_self=False).clone()


class _ExtremumFunction(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, pattern: Pattern, largest: bool, has_graph: bool, x: Tensor, weights: Any
    ) -> Tensor:
        out = buffers.empty((pattern.shape[0], x.shape[1]), x)
        find = _find_on_card if card.has_kernels(x) else _find
        found = find(pattern, largest, has_graph and any(ctx.needs_input_grad), x, weights, out)
        ctx.pattern, ctx.largest = pattern, largest
        ctx.save_for_backward(x, weights, *found)
        return out

    @staticmethod
    @slicewise
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        pattern, (x, weights, ties, counts) = ctx.pattern, ctx.saved_tensors
        if torch.is_grad_enabled():
            function = partial(_in_torch, pattern, ctx.largest)
            return None, None, None, *replayed(function, [x, weights], [gradient])
        shares = torch.div(gradient, counts, out=buffers.empty(counts.shape, x))
        of_x = buffers.empty(x.shape, x)
        of_weights = buffers.empty(weights.shape, x) if ctx.needs_input_grad[4] else None
        heads, channels = _heads(x, weights)
        if card.has_kernels(x):
            tied = EdgeFormula(x, row_factor=shares, row_level=ties, scales=weights)
            card.reduce(
                pattern.T, tied._replace(weights=weights).T, of_x, heads=heads, function="tie"
            )
            if of_weights is not None:
                products = tied._replace(column_factor=x)
                card.write(pattern, products, of_weights, channels, function="tie", sums=True)
        else:
            arrays = ties, weights, x, shares, of_weights, of_x
            run(kernels.pull_back, pattern.T.rows, tiling(heads, channels), *arrays)
        return None, None, None, of_x, of_weights


def _heads(x: Tensor, weights: Tensor | None) -> tuple[int, int]:
    """The number of heads, and of channels in each."""
    heads = 1 if weights is None else weights.shape[1]
    return heads, x.shape[1] // heads


def _find(
    pattern: Pattern, largest: bool, is_recorded: bool, x: Tensor, weights: Any, out: Tensor
) -> tuple[Tensor | None, Tensor | None]:
    """Write the result. If it is recorded, returns what tells the ties, and their numbers."""
    tiles = tiling(*_heads(x, weights))
    counts = buffers.empty(out.shape, x) if is_recorded else None
    # The ties are 64 bits for each edge and tile. Only tensors of floats are recycled.
    words = pattern.size if is_recorded else 0, len(tiles) * 8 // x.element_size()
    ties = buffers.empty(words, x)
    sign = 1.0 if largest else -1.0
    run(kernels.extremum, pattern.rows, tiles, ties, weights, x, counts, out, factor=sign)
    return ties, counts


def _find_on_card(
    pattern: Pattern, largest: bool, is_recorded: bool, x: Tensor, weights: Any, out: Tensor
) -> tuple[Tensor | None, Tensor | None]:
    """As ``_find``. The ties are told by comparing with a copy of the result."""
    heads, how = _heads(x, weights)[0], "max" if largest else "min"
    card.reduce(pattern, EdgeFormula(x, weights=weights), out, heads=heads, how=how)
    if not is_recorded:
        return None, None
    tied = EdgeFormula(x, row_level=out, scales=weights)
    counts = card.reduce(pattern, tied, torch.empty_like(out), heads=heads, function="tie")
    return out.clone(), counts.add_(out == 0)
