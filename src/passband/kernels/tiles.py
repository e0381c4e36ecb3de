"""Vectors over rows that are split into heads, where the sizes are known only at run time.

A tile is a vector of up to eight slots of eight lanes. A head takes 1, 2, 4 or 8 slots, or several
tiles, and the lanes that it leaves over are zero. So fixed shuffles can spread a number over each
head and sum each head. Nothing here checks bounds.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from passband.base.arrays import Array
from passband.kernels.codegen import Code, Value, Variable
from passband.kernels.edge_loops import EdgeLoops, RowMajor
from passband.kernels.jit import AHEAD
from passband.kernels.panels import CACHE_LINE
from passband.kernels.simd import call_masked, first_lanes, prefetch_line, shuffle

SLOTS = SLOT_LANES = 8

# Each layout gets its own code: its number of slots, and whether they are all full and adjacent.
# Those are read without masks, which some processors lack.
_LAYOUTS = (1, False), (4, False), (8, False), (8, True)


@cache
def tiling(heads: int, channels: int) -> Array:
    """A row for each tile, which ``Tile`` reads."""
    doublings = min(((channels - 1) // SLOT_LANES).bit_length(), 3)
    together, room, tiles = SLOTS >> doublings, SLOT_LANES << doublings, []
    head, place = np.divmod(np.arange(SLOTS) * SLOT_LANES, room)
    for first in range(0, heads, together):
        count = min(together, heads - first)
        for done in range(0, channels, room):
            counts = np.where(head < count, (channels - done - place).clip(0, SLOT_LANES), 0)
            offsets, used = (
                np.where(counts, head * channels + place, 0),
                counts.nonzero()[0][-1] + 1,
            )
            slots = min(slots for slots, _ in _LAYOUTS if slots >= used)
            layout = _LAYOUTS.index((slots, counts.min() == SLOT_LANES))
            column, reach = first * channels + done, offsets.max() + SLOT_LANES
            tiles.append([layout, column, reach, first, count, doublings, done, *offsets, *counts])
    return np.array(tiles, np.int64).reshape(-1, 7 + 2 * SLOTS)


class Span:
    """A vector of adjacent entries of a row. With a count, the lanes after so many are left out."""

    def __init__(self, code: Code, start: Value | int, lanes: int, count: Value | None = None):
        self._code, self._start, self._kind = code, start, ir.VectorType(code.real, lanes)
        self._mask = None if count is None else first_lanes(code.builder, count.raw, lanes)

    def zero(self) -> Value:
        return self._code.value(self._kind(None))

    def load(self, row: Value) -> Value:
        builder, kind, align = self._code.builder, self._kind, self._code.itemsize
        if self._mask is None:
            return Value(builder, builder.load(self._pointer(row), align=align))
        operands = [self._pointer(row), cgutils.int32_t(align), self._mask, kind(None)]
        return Value(builder, call_masked(builder, "load", kind, kind, operands))

    def store(self, row: Value, value: Value) -> None:
        builder, align = self._code.builder, self._code.itemsize
        if self._mask is None:
            builder.store(value.raw, self._pointer(row), align=align)
        else:
            operands = [value.raw, self._pointer(row), cgutils.int32_t(align), self._mask]
            call_masked(builder, "store", self._kind, ir.VoidType(), operands)

    def prefetch(self, row: Value) -> None:
        prefetch_line(self._code.builder, self._pointer(row))
        # A masked load waits for every cache line that it spans, wanted or not.
        if self._mask is not None:
            prefetch_line(self._code.builder, self._pointer(row + (self._kind.count - 1)))

    def _pointer(self, row: Value) -> Any:
        return self._code.builder.bitcast((row + self._start).raw, self._kind.as_pointer())


def each_tile(loops: EdgeLoops) -> Iterator[Tile]:
    """A loop over the rows of a ``tiling``, whose body is written once for each layout."""
    tiles = loops.tiles
    with loops.code.loop(0, tiles.rows) as index:
        for layout in loops.code.cases(tiles[index][0], len(_LAYOUTS)):
            yield Tile(loops, index, tiles[index], *_LAYOUTS[layout])


class Tile:
    def __init__(
        self, loops: EdgeLoops, index: Value, fields: Value, slots: int, is_full: bool
    ) -> None:
        self._loops, code = loops, loops.code
        self.index, self.lanes = index, slots * SLOT_LANES
        self._code, self._slots, self._is_full = code, slots, is_full
        self._column, self._reach, self._head, self._count, self._doublings, self._done = (
            fields[i] for i in range(1, 7)
        )
        self._spans = [Span(code, self._column, self.lanes)]
        if not is_full:
            self._spans = [
                Span(code, self._column + fields[7 + i], SLOT_LANES, fields[7 + SLOTS + i])
                for i in range(slots)
            ]

    def zero(self) -> Value:
        return self._code.value(ir.VectorType(self._code.real, self.lanes)(None))

    def load(self, row: Value) -> Value:
        builder, vectors = self._code.builder, [span.load(row).raw for span in self._spans]
        while len(vectors) > 1:
            count = 2 * vectors[0].type.count
            lanes = ir.VectorType(cgutils.int32_t, count)(list(range(count)))
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            vectors = [builder.shuffle_vector(left, right, lanes) for left, right in pairs]
        return Value(builder, vectors[0])

    def load_or_zero(self, array: RowMajor, row: Value | int) -> Value:
        result = Variable(self.zero())
        with self._code.when(array.rows):
            result.set(self.load(array[row]))
        return self._code.value(result.raw)

    def store(self, row: Value, value: Value) -> None:
        lanes = self.lanes // len(self._spans)
        for index, span in enumerate(self._spans):
            span.store(row, pick(value, range(index * lanes, (index + 1) * lanes)))

    def edges(
        self,
        row: Value,
        by_column: Sequence[RowMajor] = (),
        by_edge: Sequence[RowMajor] = (),
        by_head: Sequence[RowMajor] = (),
        whole: Sequence[RowMajor] = (),
    ) -> Iterator[tuple[Value, Value]]:
        """A loop over a row's columns and edges, which prefetches from the given arrays.

        Their rows hold a column's features, an edge's features, an edge's number for each head,
        or a few numbers of an edge that are not split into heads.
        """
        code, lines = self._code, -(-self.lanes * self._code.itemsize // CACHE_LINE)
        last = self.lanes - 1 if self._is_full else self._reach - 1
        # Even steps from the first entry to the last touch every cache line.
        columns = [self._column + last * line // lines for line in range(lines + 1)]
        heads = (
            [self._head] if len(self._spans) == 1 else [self._head, self._head + self._slots - 1]
        )

        def prefetch(column: Value, edge: Value) -> None:
            groups = (by_column, column, columns), (by_edge, edge, columns), (by_head, edge, heads)
            for arrays, index, offsets in (*groups, (whole, edge, [0])):
                for array in arrays:
                    with code.when(array.rows) if len(offsets) > 2 else nullcontext():
                        for offset in offsets:
                            prefetch_line(code.builder, (array[index] + offset).raw)

        return self._loops.edges(row, prefetch, AHEAD // lines)

    def spread(self, row: Value) -> Value:
        """From a row with a number for each head, that number in all of the head's lanes."""
        result = Variable(self.zero())
        for heads, span in self._heads():
            picks = (lane * heads // self.lanes for lane in range(self.lanes))
            result.set(pick(span.load(row), picks))
        return self._code.value(result.raw)

    def store_sums(self, row: Value, value: Value) -> None:
        """Write each head's sum to a row, adding to what the head's earlier tiles have written."""
        for heads, span in self._heads():
            sums = Variable(fold(value, heads))
            if heads == 1:
                with self._code.when(self._done):
                    sums.set(sums + span.load(row))
            span.store(row, sums)

    def _heads(self) -> Iterator[tuple[int, Span]]:
        """A case for each number of heads that the tile may have room for."""
        most = self._slots.bit_length() - 1
        for doublings in self._code.cases(self._doublings.at_most(most), most + 1):
            heads = self._slots >> doublings
            count = None if self._is_full or heads == 1 else self._count
            yield heads, Span(self._code, self._head, heads, count)


def pick(value: Value, lanes: Iterable[int]) -> Value:
    return Value(value.builder, shuffle(value.builder, value.raw, lanes))


def fold(value: Value, groups: int) -> Value:
    """The sum of each of so many equal runs of lanes."""
    while (count := value.raw.type.count) > groups:
        half = count // groups // 2
        low = [lane for lane in range(count) if not lane & half]
        value = pick(value, low) + pick(value, (lane + half for lane in low))
    return value
