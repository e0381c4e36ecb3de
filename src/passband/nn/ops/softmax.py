"""The softmax over each target's edges."""

from torch import Tensor

from passband.nn.ops.pattern import Pattern


def edge_softmax(pattern: Pattern, scores: Tensor) -> Tensor:
    """``(edges, heads)`` weights that sum to one for each target and head."""
    targets, zeros = pattern.targets.long(), scores.new_zeros(pattern.shape[0], scores.shape[1])
    places = targets[:, None].expand_as(scores)
    peaks = zeros.scatter_reduce(0, places, scores.detach(), "amax", include_self=False)
    weights = (scores - peaks[targets]).exp()
    return weights / zeros.index_add(0, targets, weights)[targets]
