"""The frame of a kernel that passes over each row's edges: its arguments, threads and loops."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from passband.kernels.codegen import Code, Value, Variable
from passband.kernels.jit import AHEAD
from passband.kernels.lanewise import where
from passband.kernels.openmp import emit_share, first_row


class RowMajor:
    """An array with two axes. One without rows stands for an argument that was left out."""

    def __init__(self, data: Value, rows: Value, width: Value) -> None:
        self.data, self.rows, self.width = data, rows, width

    def __getitem__(self, row: Value | int) -> Value:
        """The address of a row."""
        return self.data + self.width * row


class EdgeLoops:
    """One part of the rows of a CSR pattern."""

    def __init__(self, code: Code, part: Value, parts: Value, *csr: RowMajor) -> None:
        self.code, self.part = code, part
        self._indptr, self._indices, self._order = csr
        indptr, rows = self._indptr.data, self._indptr.rows - 1
        self._bounds = [first_row(code, indptr, rows, part + i, parts) for i in (0, 1)]

    def rows(self) -> Any:
        return self.code.loop(*self._bounds)

    def degree(self, row: Value) -> Value:
        return self._indptr.data[row + 1] - self._indptr.data[row]

    def edges(
        self, row: Value, prefetch: Callable[[Value, Value], None] | None = None, ahead: int = AHEAD
    ) -> Iterator[tuple[Value, Value]]:
        """A loop that gives each entry's column and edge. ``prefetch`` gets a later entry's."""
        with self.code.loop(self._indptr.data[row], self._indptr.data[row + 1]) as entry:
            if prefetch is not None:
                prefetch(*self._entry((entry + ahead).at_most(self._indices.rows - 1)))
            yield self._entry(entry)

    def _entry(self, entry: Value) -> tuple[Value, Value]:
        edge = Variable(entry)
        with self.code.when(self._order.rows):
            edge.set(self._order.data[entry])
        return self._indices.data[entry], self.code.value(edge.raw)


def over_edges(body: Callable[..., None]) -> Any:
    """An intrinsic of ``(team, arguments)`` that runs ``body(loops, *rest)`` on each part.

    The arguments are the numbers of chunks and of parts, CSR's ``indptr``, ``indices`` and
    ``order``, and the rest. The last is an array of the kernel's precision. Each chunk is one part,
    unless the caller chooses their number, in order to have a partial sum for each.
    """

    def declare(_: Any, team: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            real = context.get_value_type(arguments[-1].dtype)

            def emit_chunk(inner: Any, index: Any, *values: Any) -> None:
                code = Code(context, inner, real)
                chunks, chosen, *rest = map(partial(_argument, code), arguments, values)
                chunk, parts = code.value(index), where(chosen < 1, chunks, chosen)
                with code.loop(chunk * parts // chunks, (chunk + 1) * parts // chunks) as part:
                    body(EdgeLoops(code, part, parts, *rest[:3]), *rest[3:])

            members, values = (cgutils.unpack_tuple(builder, each) for each in args)
            emit_share(builder, members, values, emit_chunk)

        return types.void(team, arguments), emit

    return intrinsic(declare)


def _argument(code: Code, kind: Any, raw: Any) -> Any:
    if isinstance(kind, types.Float):
        return code.value(code.builder.fptrunc(raw, code.real))
    if not isinstance(kind, types.Array):
        return code.value(raw)
    array = code.context.make_array(kind)(code.context, code.builder, raw)
    shape = [*cgutils.unpack_tuple(code.builder, array.shape), 1]
    return RowMajor(*map(code.value, (array.data, *shape[:2])))
