"""The two kernels: one reduces a formula over each row's edges, and one writes it for each edge.

Both work on tiles. A tile's lines each belong to one head of one row or edge, and run along that
head's channels. So the number of heads, like every size of the graph, needs no code of its own.
Triton compiles a kernel for each set of arguments that are None and of those in capitals.
"""

import triton
import triton.language as tl
from triton.language.extra import libdevice

_IS_INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)
# So many entries of a row are read at once, since each read takes long to arrive.
_UNROLLED = tl.constexpr(4)
_SIZES = ["count", "heads", "groups", "edge_dim"]


@triton.jit
def _read(table: tl.tensor, index: tl.tensor, place: tl.tensor, mask: tl.tensor) -> tl.tensor:
    """A tile of a table's rows. ``place`` holds the table's width and the tile's columns."""
    width, columns = place
    return tl.load(table + index.to(tl.int64) * width + columns, mask)


@triton.jit
def _leak(z: tl.tensor, slope: tl.tensor, x: tl.tensor) -> tl.tensor:
    """x times the derivative of a leaky ReLU at z. A ReLU gives zero even for an infinite x."""
    return tl.where(z <= 0, tl.where(slope == 0, 0.0, x * slope), x)


@triton.jit
def _message(
    formula: tl.tensor,
    FUNCTION: tl.constexpr,
    slope: tl.tensor,
    edge_dim: tl.tensor,
    ends: tl.tensor,
    place: tl.tensor,
    head: tl.tensor,
    is_channel: tl.tensor,
) -> tl.tensor:
    """A tile of an ``EdgeFormula``. Every line must have ends and an edge that exist."""
    row, column, edge = ends
    z = tl.zeros(is_channel.shape, slope.dtype)
    if formula.at_column is not None:
        z = _read(formula.at_column, column, place, is_channel)
    if formula.at_row is not None:
        z += _read(formula.at_row, row, place, is_channel)
    if formula.projection is not None:
        features = formula.at_edge + edge.to(tl.int64) * edge_dim
        for k in range(edge_dim):
            line = tl.load(formula.projection + k * place[0] + place[1], is_channel)
            z += tl.load(features + k) * line
    elif formula.at_edge is not None:
        z += _read(formula.at_edge, edge, place, is_channel)

    factor = tl.full(is_channel.shape, 1.0, slope.dtype)
    if formula.weights is not None:
        factor *= _read(formula.weights, edge, head, None)
    if formula.row_mean is not None:
        factor = _leak(z, slope, factor - _read(formula.row_mean, row, head, None))
    if formula.row_factor is not None:
        factor *= _read(formula.row_factor, row, place, is_channel)
    if formula.column_factor is not None:
        factor *= _read(formula.column_factor, column, place, is_channel)
    if formula.vector is not None:
        factor *= tl.load(formula.vector + place[1], is_channel)
    if formula.row_level is not None:
        level = _read(formula.row_level, row, place, is_channel)
    if formula.column_level is not None:
        level = _read(formula.column_level, column, place, is_channel)

    if FUNCTION == "linear":
        value = z * factor
    elif FUNCTION == "rectified":
        value = _leak(z, slope, z) * factor
    elif FUNCTION == "slope":
        value = _leak(z, slope, factor)
    elif FUNCTION == "power":
        # Triton's own exponential loses digits far from zero, but its interpreter has no other.
        exponent = _leak(z, slope, z) - level
        value = (tl.exp(exponent) if _IS_INTERPRETED else libdevice.exp(exponent)) * factor
    else:
        if formula.scales is not None:
            z *= _read(formula.scales, edge, head, None)
        # A product, as in torch, so that all messages of a NaN get a NaN gradient.
        value = (z == level).to(slope.dtype) * factor
    return value


@triton.jit
def _reduced(total: tl.tensor, value: tl.tensor, counts: tl.tensor, HOW: tl.constexpr) -> tl.tensor:
    if HOW == "sum":
        total += tl.where(counts, value, 0.0)
    else:
        wins = value > total if HOW == "max" else value < total
        total = tl.where(counts & (wins | (value != value)), value, total)
    return total


@triton.jit(do_not_specialize=[*_SIZES, "block", "is_blocks"])
def over_rows(
    out: tl.tensor,
    partials: tl.tensor,
    rows: tl.tensor,
    indptr: tl.tensor,
    indices: tl.tensor,
    order: tl.tensor,
    formula: tl.tensor,
    addends: tl.tensor,
    slope: tl.float64,
    a: tl.float64,
    b: tl.float64,
    c: tl.float64,
    count: tl.int32,
    heads: tl.int32,
    groups: tl.int32,
    edge_dim: tl.int32,
    block: tl.int32,
    is_blocks: tl.int32,
    FUNCTION: tl.constexpr,
    HOW: tl.constexpr,
    GROUP: tl.constexpr,
    LINES: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    """Run twice. With ``is_blocks``, it reduces each block within one row into ``partials``.

    Then it reduces each row's other entries and its blocks, in an order that is always the same.
    A head has ``groups · GROUP`` channels, and the GROUP of them are read in one instruction.
    """
    dtype: tl.constexpr = out.dtype.element_ty
    channels = groups * GROUP
    parts = tl.cdiv(channels, CHANNELS)
    line = tl.program_id(0).to(tl.int64) * LINES + tl.arange(0, LINES)[:, None]
    item, within = (line // (heads * parts)).to(tl.int32), (line % (heads * parts)).to(tl.int32)
    head = heads, within // parts
    channel = within % parts * CHANNELS + tl.arange(0, CHANNELS)[None, :]
    place, is_channel = (heads * channels, head[1] * channels + channel), channel < channels

    is_item = item < count
    row = tl.load(rows + item, is_item, 0)
    start, end = tl.load(indptr + row), tl.load(indptr + row + 1)
    if is_blocks:
        start = item * block
        is_item &= end - start >= block
        end = start + block
    length = tl.where(is_item, end - start, 0)
    before = -start & (block - 1)
    blocks = tl.where(is_blocks != 0, 0, tl.maximum(length - before, 0) // block)
    length -= blocks * block

    slope = tl.full((), slope, dtype)
    total = tl.zeros((LINES, CHANNELS), dtype)
    if HOW != "sum":
        total += float("-inf") if HOW == "max" else float("inf")
    for first in range(0, tl.max(length), _UNROLLED):
        # All the indices are read before any features, and those before any is used.
        ends: tl.tuple = ()
        values: tl.tuple = ()
        for k in tl.static_range(_UNROLLED):
            entry = start + first + k + tl.where(first + k < before, 0, blocks * block)
            # The first entry stands in for a missing one, so that no read needs a mask.
            entry = tl.where(first + k < length, entry, 0)
            edge = entry if order is None else tl.load(order + entry)
            ends += ((row, tl.load(indices + entry), edge),)
        for k in tl.static_range(_UNROLLED):
            value = _message(formula, FUNCTION, slope, edge_dim, ends[k], place, head, is_channel)
            values += (value,)
        for k in tl.static_range(_UNROLLED):
            total = _reduced(total, values[k], first + k < length, HOW)
    first_block = (start + before) // block
    for first in range(0, tl.max(blocks), _UNROLLED):
        for k in tl.static_range(_UNROLLED):
            is_block = first + k < blocks
            value = _read(partials, first_block + first + k, place, is_block & is_channel)
            total = _reduced(total, value, is_block, HOW)

    mask = is_item & is_channel
    if is_blocks:
        tl.store(partials + item.to(tl.int64) * place[0] + place[1], total, mask)
    else:
        total = tl.where(end > start, total, 0.0) * tl.full((), a, dtype)
        if addends.own is not None:
            share = tl.full((LINES, 1), b, dtype)
            if addends.diagonal is not None:
                share += tl.full((), a, dtype) * tl.load(addends.diagonal + row)
            total += share * _read(addends.own, row, place, mask)
        if addends.previous is not None:
            total += tl.full((), c, dtype) * _read(addends.previous, row, place, mask)
        if addends.bias is not None:
            total += tl.load(addends.bias + place[1], mask, 0.0)
        tl.store(out + row.to(tl.int64) * place[0] + place[1], total, mask)


@triton.jit(do_not_specialize=[*_SIZES, "first_edge"])
def over_edges(
    out: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    formula: tl.tensor,
    slope: tl.float64,
    first_edge: tl.int32,
    count: tl.int32,
    heads: tl.int32,
    groups: tl.int32,
    edge_dim: tl.int32,
    FUNCTION: tl.constexpr,
    SUMS: tl.constexpr,
    GROUP: tl.constexpr,
    LINES: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    """Write the formula for ``count`` edges, or with ``SUMS`` the sum over each head's channels."""
    channels = groups * GROUP
    line = tl.program_id(0).to(tl.int64) * LINES + tl.arange(0, LINES)[:, None]
    item, head = (line // heads).to(tl.int32), (heads, (line % heads).to(tl.int32))
    is_edge, edge = item < count, first_edge + tl.minimum(item, count - 1)
    ends = tl.load(rows + edge), tl.load(columns + edge), edge
    slope = tl.full((), slope, out.dtype.element_ty)
    total = tl.zeros((LINES, CHANNELS), slope.dtype)
    for first in range(0, channels, CHANNELS):
        channel = tl.broadcast_to(first + tl.arange(0, CHANNELS)[None, :], total.shape)
        place, is_channel = (heads * channels, head[1] * channels + channel), channel < channels
        value = _message(formula, FUNCTION, slope, edge_dim, ends, place, head, is_channel)
        if SUMS:
            total += tl.where(is_channel, value, 0.0)
        else:
            tl.store(out + line * channels + channel, value, is_edge & is_channel)
    if SUMS:
        tl.store(out + line, tl.sum(total, 1, keep_dims=True), is_edge)
