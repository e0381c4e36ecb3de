"""Sorting edges by row on the card, without waiting for it."""

from typing import NamedTuple

import torch
from torch import Tensor

# A long row is summed in blocks of at least this many entries, and then over its blocks.
_SHORTEST_BLOCK = 64
# Blocks grow with the graph, so that a row which holds every edge has at most this many.
_MOST_BLOCKS = 2**16


class RankedRows(NamedTuple):
    """CSR arrays in int32, whose entry e is edge ``order[e]``, and how to share out the work."""

    indptr: Tensor
    indices: Tensor
    order: Tensor
    ranked: Tensor
    """The rows, longest first. Threads that run side by side then finish together."""
    block: int
    """A power of two. The entries are cut into blocks at its multiples."""
    block_rows: Tensor
    """The row in which each whole block starts."""


def sort_rows(rows: Tensor, columns: Tensor, count: int) -> RankedRows:
    size = len(rows)
    keys, order = rows.sort(stable=True)
    bounds = torch.arange(count + 1, dtype=torch.int32, device=rows.device)
    indptr = torch.searchsorted(keys, bounds, out_int32=True)
    # Sorting single bytes takes one pass, and the order among very long rows does not matter.
    ranked = indptr.diff().clamp_(max=255).byte().argsort(descending=True, stable=True)
    block = max(_SHORTEST_BLOCK, 1 << (size // _MOST_BLOCKS).bit_length())
    block_rows = keys[: size - size % block : block].clone(memory_format=torch.contiguous_format)
    indices = columns.index_select(0, order)
    return RankedRows(indptr, indices, order.int(), ranked.int(), block, block_rows)
