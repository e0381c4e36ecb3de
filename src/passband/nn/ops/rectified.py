"""A leaky ReLU of a sum on each edge, as in GINE's messages and GATv2's scores."""

from typing import NamedTuple

import torch
from torch import Tensor

from passband.nn.ops.pattern import Pattern


class EdgeSum(NamedTuple):
    """``z_e = at_source[s] + at_target[t] + at_edge[e] @ projection``."""

    at_source: Tensor
    at_target: Tensor | None
    at_edge: Tensor | None
    projection: Tensor | None


def rectified_sum(pattern: Pattern, z: EdgeSum, slope: float) -> Tensor:
    """``Σ_e leaky_relu(z_e)`` for each target."""
    zeros = z.at_source.new_zeros(pattern.shape[0], z.at_source.shape[1])
    return zeros.index_add(0, pattern.targets, _rectified(pattern, z, slope))


def rectified_scores(pattern: Pattern, z: EdgeSum, slope: float, vectors: Tensor) -> Tensor:
    """Each head's ``⟨vector, leaky_relu(z_e)⟩``: ``(edges, heads)``."""
    return (_rectified(pattern, z, slope).unflatten(1, vectors.shape) * vectors).sum(2)


def _rectified(pattern: Pattern, z: EdgeSum, slope: float) -> Tensor:
    total = z.at_source[pattern.sources]
    if z.at_target is not None:
        total = total + z.at_target[pattern.targets]
    if z.at_edge is not None:
        total = total + (z.at_edge if z.projection is None else z.at_edge @ z.projection)
    return torch.nn.functional.leaky_relu(total, slope)
