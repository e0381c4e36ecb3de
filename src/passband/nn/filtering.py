"""``Σ_s C_s x W_s + bias``, with the sparse products on the narrower side of the weights."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from passband.nn.inputs.features import is_sparse, project
from passband.nn.ops.dense import mix
from passband.nn.ops.pattern import Matrix
from passband.nn.ops.polynomial import clenshaw, polynomial, terms_of
from passband.nn.ops.sparse import Steps

Apply = Callable[[Tensor, Tensor | None], Tensor]
"""A support as a function of features and a bias."""

# The most numbers in all the terms of a series, if they are to be held at once.
_MOST_HELD = 2**24


class Series(NamedTuple):
    """Supports ``C_s = Σ_k mixing[s, k] P_k(matrix)``. Without a mixing, each term is one."""

    matrix: Matrix
    steps: Steps
    mixing: Tensor | None = None


def with_weight(support: Apply, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """One support and one weight matrix."""
    if is_sparse(x) or weight.shape[0] >= weight.shape[1]:
        return support(project(x, weight), bias)
    return add_bias(mix(support(x, None), weight), bias)


def add_bias(out: Tensor, bias: Tensor | None) -> Tensor:
    return out if bias is None else out.add_(bias)


def apply_series(series: Series, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
    """Weights are ``(supports, in, out)``, or ``(supports, channels or 1)`` to scale channels."""
    matrix, steps, mixing = series
    if weights.ndim == 3:
        supports, inputs, outputs = weights.shape
        if supports == 1 and mixing is not None:
            one = weights.new_ones(1, 1)
            return with_weight(lambda h, b: apply_series(series, h, one, b), x, weights[0], bias)
        if is_sparse(x) or supports * outputs <= inputs:
            # All the weights in one pass over x, which is the widest thing here.
            sources = project(x, weights.transpose(0, 1).flatten(1)).unflatten(-1, (supports, -1))
            return sum_of_supports(series, sources, bias)
        is_narrow = supports * inputs <= outputs and x.numel() * len(steps) <= _MOST_HELD
        if is_narrow and mixing is not None and len(steps) > 2 * supports:
            # Many terms become a few supports before anything is as wide as the output.
            terms = torch.stack([*terms_of(matrix, steps, x, mixing.shape[1])]).flatten(1)
            filtered = mix(mixing, terms).view(supports, *x.shape).movedim(0, -2)
            return add_bias(mix(filtered.flatten(-2), weights.flatten(0, 1)), bias)
    if mixing is not None:
        weights = mix(mixing.T, weights.flatten(1)).view(-1, *weights.shape[1:])
    return polynomial(matrix, steps, x, weights, bias)


def sum_of_supports(series: Series, sources: Tensor, bias: Tensor | None) -> Tensor:
    """``Σ_s C_s sources[:, s] + bias``."""
    return clenshaw(series.matrix, series.steps, _source_adder(sources, series.mixing), bias)


def _source_adder(sources: Tensor, mixing: Tensor | None) -> Callable[[int, Tensor | None], Tensor]:
    by_support = sources.movedim(-2, 0)
    if mixing is None or by_support[0].numel() * mixing.shape[1] <= _MOST_HELD:
        if mixing is not None:
            by_support = mix(mixing.T, by_support.flatten(1)).view(-1, *by_support.shape[1:])
        each = by_support.unbind()
        return lambda k, total: each[k].clone() if total is None else total.add_(each[k])
    side_by_side, columns = by_support.flatten(1), mixing.T.unsqueeze(1).unbind()

    def add(k: int, total: Tensor | None) -> Tensor:
        source = mix(columns[k], side_by_side).view_as(sources[..., 0, :])
        return source if total is None else total.add_(source)

    return add
