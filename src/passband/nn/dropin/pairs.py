"""Bipartite input: a pair of features, for sources and for targets."""

from typing import Any

from torch import Tensor

from passband.base.errors import PassbandError
from passband.nn.inputs.features import is_sparse

PAIR_TYPES = (tuple, list)


def as_pair(x: Any) -> tuple[Any, Any]:
    if not isinstance(x, PAIR_TYPES):
        return x, x
    if len(x) != 2:
        raise PassbandError(f"x must be a tensor, or a pair for sources and targets; got {len(x)}")
    return x[0], x[1]


def bipartite_shape(
    sources: int, targets: int | None, size: Any, edge_index: Any
) -> tuple[int, int]:
    """The numbers of targets and of sources, on which x, ``size`` and the edges must agree."""
    if isinstance(edge_index, Tensor) and is_sparse(edge_index):
        size = size or edge_index.shape[1::-1]
    elif hasattr(edge_index, "as_tensor"):
        size = size or edge_index.sparse_size()
    stated, found = tuple(size or (None, None)), (sources, targets)
    claims = zip(stated, found, strict=False)
    if len(stated) != 2 or any(None not in pair and pair[0] != pair[1] for pair in claims):
        raise PassbandError(f"the graph's size is {stated}, but x has {found} sources and targets")
    return next(n for n in (targets, stated[1], sources) if n is not None), sources
