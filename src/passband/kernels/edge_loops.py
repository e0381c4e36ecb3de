"""The frame of a kernel that passes over each row's edges: its arguments, threads and loops."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from passband.kernels.codegen import INTEGER, Code, Value
from passband.kernels.jit import AHEAD
from passband.kernels.lanewise import where
from passband.kernels.openmp import emit_share, first_row


@dataclass
class RowMajor:
    """An array with two axes. One without rows stands for an argument that was left out."""

    data: Value
    rows: Value
    width: Value

    def __getitem__(self, row: Value | int) -> Value:
        """The address of a row."""
        return self.data + self.width * row


class EdgeLoops:
    """A kernel's arguments, and loops over one part of the rows of a CSR pattern."""

    def __init__(
        self, code: Code, part: Value, parts: Value, factor: Value, *arrays: RowMajor
    ) -> None:
        self.code, self.part, self.factor = code, part, factor
        indptr, self._indices, self._order, self.tiles, table = arrays
        self._indptr, self._table = indptr.data, table.data + 1
        self._bounds = [
            first_row(code, indptr.data, indptr.rows - 1, part + i, parts) for i in (0, 1)
        ]

    def take(self, count: int) -> list[RowMajor]:
        """The next arrays in the table."""
        table, self._table = self._table, self._table + 3 * count
        # An array that is left out is still prefetched, which is slow unless its address is mapped.
        mapped = self.code.value(self.code.builder.ptrtoint(table.raw, INTEGER))
        arrays = [[table[3 * i + field] for field in range(3)] for i in range(count)]
        return [
            RowMajor(where(rows < 1, mapped, address).as_pointer(self.code.real), rows, width)
            for address, rows, width in arrays
        ]

    def rows(self) -> Any:
        return self.code.loop(*self._bounds)

    def degree(self, row: Value) -> Value:
        return self._indptr[row + 1] - self._indptr[row]

    def edges(
        self, row: Value, prefetch: Callable[[Value, Value], None] | None = None, ahead: int = AHEAD
    ) -> Iterator[tuple[Value, Value]]:
        """A loop that gives each entry's column and edge. ``prefetch`` gets a later entry's."""
        with self.code.loop(self._indptr[row], self._indptr[row + 1]) as entry:
            if prefetch is not None:
                prefetch(*self._entry((entry + ahead).at_most(self._indices.rows - 1)))
            yield self._entry(entry)

    def _entry(self, entry: Value) -> tuple[Value, Value]:
        # Without an order, the column is read twice, which costs less than a branch.
        is_in_place, columns = self._order.rows < 1, self._indices.data
        order = where(is_in_place, columns, self._order.data)
        return columns[entry], where(is_in_place, entry, order[entry])


def over_edges(body: Callable[[EdgeLoops], None]) -> Any:
    """An intrinsic of ``(team, arguments)`` that runs the body on each part of the rows.

    The arguments are the number of chunks, a factor of the kernel's precision, CSR's ``indptr``,
    ``indices`` and ``order``, the tiles, and a table. The table holds the number of parts, or zero
    for one a chunk, and then each array's address, rows and width. numba would take longer to
    compile the unpacking of those arrays than the kernel itself.
    """

    def declare(_: Any, team: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            def emit_chunk(inner: Any, *values: Any) -> None:
                # Unrolled and duplicated loops would take longer to compile, and gain nothing.
                inner.function.attributes.add("optsize")
                code = Code(context, inner, context.get_value_type(arguments[1]))
                chunk, chunks, factor = map(code.value, values[:3])
                arrays = [
                    _read(code, *pair) for pair in zip(arguments[2:], values[3:], strict=True)
                ]
                parts = where(arrays[-1].data[0] < 1, chunks, arrays[-1].data[0])
                with code.loop(chunk * parts // chunks, (chunk + 1) * parts // chunks) as part:
                    body(EdgeLoops(code, part, parts, factor, *arrays))

            members, values = (cgutils.unpack_tuple(builder, each) for each in args)
            emit_share(builder, members, values, emit_chunk)

        return types.void(team, arguments), emit

    return intrinsic(declare)


def _read(code: Code, kind: Any, raw: Any) -> RowMajor:
    array = code.context.make_array(kind)(code.context, code.builder, raw)
    shape = [*cgutils.unpack_tuple(code.builder, array.shape), 1]
    return RowMajor(*map(code.value, (array.data, *shape[:2])))
