"""The largest or smallest message that each target receives."""

from torch import Tensor

from passband.nn.ops.pattern import Pattern


def extremum(pattern: Pattern, x: Tensor, weights: Tensor | None, largest: bool) -> Tensor:
    """The max or min of ``weights[e, head] * x[source]`` over each target's edges, or else zero."""
    messages = x[pattern.sources]
    if weights is not None:
        messages = (messages.unflatten(1, (weights.shape[1], -1)) * weights[:, :, None]).flatten(1)
    places = pattern.targets.long()[:, None].expand_as(messages)
    zeros, reduce = x.new_zeros(pattern.shape[0], x.shape[1]), "amax" if largest else "amin"
    return zeros.scatter_reduce(0, places, messages, reduce, include_self=False).clone()
