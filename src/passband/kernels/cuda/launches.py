"""Starting the kernels. They trust the shapes that they are given."""

from typing import Any

import torch
from torch import Tensor

from passband.kernels.cuda import programs
from passband.kernels.cuda.formulas import Addends, EdgeFormula
from passband.kernels.cuda.rows import RankedRows

# A program has 128 threads, and each reads up to four numbers in one instruction.
_THREADS, _GROUP = 128, 4
# A program that has no loop over edges takes this many tiles' worth, so that starting it pays.
_EDGE_TILES = 4
_NO_ADDENDS = Addends()


def reduce_rows(
    rows: RankedRows,
    formula: EdgeFormula,
    out: Tensor,
    heads: int = 1,
    function: str = "linear",
    slope: float = 1.0,
    how: str = "sum",
    addends: Addends = _NO_ADDENDS,
    factors: tuple[float, float, float] = (1.0, 0.0, 0.0),
    is_in_order: bool = False,
) -> Tensor:
    """Fill ``out`` with the sum, max or min over each row's edges, or zero where there are none.

    Args:
        factors: The a, b and c of ``Addends``.
        is_in_order: Whether the formula's tables for edges are in the order of the entries.
    """
    if not out.numel():
        return out
    channels = out.numel() // (out.shape[0] * heads)
    groups, tile = _tile(channels)
    formula, addends = _readable(formula, out), _readable(addends, out)
    reads_edges = formula.weights is not None or formula.at_edge is not None
    order = rows.order if (reads_edges or formula.scales is not None) and not is_in_order else None
    partials = out.new_empty(rows.block_rows.shape[0], heads * channels)
    shared = rows.indptr, rows.indices, order, formula, addends, slope, *factors
    sizes = heads, groups, _edge_dim(formula), rows.block
    for is_blocks, items in ((1, rows.block_rows), (0, rows.ranked)):
        count = items.shape[0]
        lines = count * heads * -(-channels // tile[2])
        arguments = partials, items, *shared, count, *sizes, is_blocks, function, how, *tile
        _launch(programs.over_rows, -(-lines // tile[1]), out, arguments)
    return out


def map_edges(
    rows: Tensor,
    columns: Tensor,
    formula: EdgeFormula,
    out: Tensor,
    channels: int,
    function: str = "linear",
    slope: float = 1.0,
    sums: bool = False,
    first_edge: int = 0,
) -> Tensor:
    """Fill ``out`` with the formula of as many edges as it has rows, or with each head's sum."""
    if not out.numel():
        return out
    count, heads = out.shape[0], out.shape[1] // (1 if sums else channels)
    groups, (group, lines, width) = _tile(channels)
    lines *= _EDGE_TILES
    ends = rows.contiguous(), columns.contiguous()
    sizes = first_edge, count, heads, groups, _edge_dim(formula)
    arguments = *ends, _readable(formula, out), slope, *sizes, function, sums, group, lines, width
    _launch(programs.over_edges, -(-count * heads // lines), out, arguments)
    return out


def _tile(channels: int) -> tuple[int, tuple[int, int, int]]:
    """The groups in a head, and the kernels' GROUP, LINES and CHANNELS."""
    group = 1 if channels % _GROUP else _GROUP
    width = min(1 << (channels - 1).bit_length(), _THREADS)
    return channels // group, (group, _THREADS * group // width, width)


def _edge_dim(formula: EdgeFormula) -> int:
    return 0 if formula.projection is None else formula.projection.shape[0]


def _readable(tensors: Any, out: Tensor) -> Any:
    """The same named tuple, with each tensor's entries in C order."""
    found, dtype, device = [], out.dtype, out.device
    for tensor in tensors:
        if tensor is not None:
            if tensor.dtype is not dtype or tensor.device != device:
                raise TypeError(
                    f"the tensors must have one dtype and device, not {dtype} on {device} "
                    f"and {tensor.dtype} on {tensor.device}"
                )
            # Some of torch's gradients are zeros that have no memory.
            if not (tensor.is_contiguous() and tensor.data_ptr()) or tensor.is_neg():
                tensor = out.new_empty(tensor.shape).copy_(tensor)
        found.append(tensor)
    return tensors._make(found)


def _launch(kernel: Any, count: int, out: Tensor, arguments: tuple[Any, ...]) -> None:
    if count:
        # Triton starts a kernel on the current card, wherever its tensors are.
        with torch.cuda.device(out.get_device()):
            kernel[(count,)](out, *arguments)
