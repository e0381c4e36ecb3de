"""The sparse products in torch's own operations, for devices that have no kernel."""

import torch
from torch import Tensor

from passband.nn.ops.pattern import Matrix, Pattern

# The most numbers gathered at once, so that no tensor holds a message for every edge.
_GATHERED = 2**24


def multiply(matrix: Matrix, x: Tensor, out: Tensor) -> None:
    """``out = M x`` for ``(nodes, width)`` features."""
    pattern = matrix.pattern
    places, place_of_edge = pattern.remember("places", lambda: _places(pattern))
    values = matrix.values if matrix.values.ndim == 2 else matrix.values[:, None]
    summed = values.new_zeros(places.shape[1], values.shape[1]).index_add_(0, place_of_edge, values)
    parts = (tensor.tensor_split(values.shape[1], 1) for tensor in (x, out))
    for entries, source, target in zip(summed.T, *parts, strict=True):
        sparse = torch.sparse_coo_tensor(
            places, entries.contiguous(), pattern.shape, is_coalesced=True, check_invariants=False
        )
        if target.is_contiguous():
            torch.mm(sparse, source, out=target)
        else:
            target.copy_(torch.mm(sparse, source, out=target.new_empty(target.shape)))
    if matrix.diagonal is not None:
        out.addcmul_(matrix.diagonal[:, None], x)


def edge_dots(pattern: Pattern, at_target: Tensor, at_source: Tensor, out: Tensor) -> None:
    heads, width = out.shape[1], at_source.shape[1]
    count = _GATHERED // max(width, 1) + 1
    for start in range(0, pattern.size, count):
        edges = slice(start, start + count)
        products = at_target[pattern.targets[edges]] * at_source[pattern.sources[edges]]
        out[edges] = products.unflatten(1, (heads, width // heads)).sum(2)


def _places(pattern: Pattern) -> tuple[Tensor, Tensor]:
    """The distinct ``(target, source)`` pairs in order, and which of them each edge is."""
    columns = max(pattern.shape[1], 1)
    keys, which = (pattern.targets.long() * columns + pattern.sources).unique(return_inverse=True)
    return torch.stack([keys // columns, keys % columns]), which
