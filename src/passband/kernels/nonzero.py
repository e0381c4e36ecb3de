"""Listing the entries of a dense matrix that are not zero, as fast as it can be read."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from passband.kernels.codegen import INTEGER, Code, Value, Variable
from passband.kernels.jit import kernel
from passband.kernels.openmp import Team, emit_share
from passband.kernels.panels import CACHE_LINE
from passband.kernels.simd import prefetch_line

# The entries tested at once, one for each bit of an integer.
_SPAN = 64
# Columns are listed so many at a time, needed or not, since a branch for each is hard to predict.
_BATCH = 4
_AHEAD_BYTES = 4096


@kernel
def compress(team: Team, arguments: tuple[Any, ...]) -> None:
    """Given ``chunks, x, ends, indices, values, is_full``, list the rows of x, at least 64 wide.

    Row r gets the places from ``ends[0, r]`` up to ``ends[1, r]``. Each chunk has an equal part of
    the lists, and sets ``is_full[0]`` and stops if that may not be enough.
    """
    _compress(team, arguments)


@intrinsic
def _compress(_: Any, team: Any, arguments: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        chunks, *given = cgutils.unpack_tuple(builder, args[1])
        arrays = [
            context.make_array(kind)(context, builder, array)
            for kind, array in zip(arguments[1:], given, strict=True)
        ]
        sizes = [chunks, *cgutils.unpack_tuple(builder, arrays[0].shape), arrays[2].nitems]

        def emit_chunk(inner: Any, *values: Any) -> None:
            code = Code(context, inner, context.get_value_type(arguments[1].dtype))
            _compress_chunk(code, *map(code.value, values))

        members = cgutils.unpack_tuple(builder, args[0])
        emit_share(builder, members, [*sizes, *(array.data for array in arrays)], emit_chunk)

    return types.void(team, arguments), emit


def _compress_chunk(code: Code, *arguments: Value) -> None:
    chunk, chunks, rows, width, room, x, ends, indices, values, is_full = arguments
    count, limit = Variable(room * chunk // chunks), room * (chunk + 1) // chunks - width - _BATCH
    row, stop = Variable(rows * chunk // chunks), rows * (chunk + 1) // chunks
    with code.repeat(lambda: (row < stop) & (count < limit)):
        entries, first = x + row * width, code.value(count.raw)
        with code.loop(0, width, _SPAN) as column:
            _list_span(code, entries, column, width, indices, count)
        with code.loop(first, count) as place:
            values[place] = entries[indices[place]]
        ends[row], ends[rows + row] = first, count
        row.set(row + 1)
    with code.when(row < stop):
        is_full[0] = 1


def _list_span(
    code: Code, entries: Value, column: Value, width: Value, indices: Value, count: Variable
) -> None:
    builder, kind = code.builder, ir.VectorType(code.real, _SPAN)
    # The last span is moved back to end with the row, and its repeated bits are shifted out.
    start = column.at_most(width - _SPAN)
    for offset in range(0, _SPAN * code.itemsize, CACHE_LINE):
        prefetch_line(builder, (entries + (start + (offset + _AHEAD_BYTES) // code.itemsize)).raw)
    span = builder.load(builder.bitcast((entries + start).raw, kind.as_pointer()), align=1)
    found = builder.bitcast(builder.fcmp_unordered("!=", span, kind(None)), INTEGER)
    bits = Variable(code.value(builder.lshr(found, (column - start).raw)))
    end = count + code.value(builder.ctpop(bits.raw))

    def list_batch(place: Value) -> None:
        for i in range(_BATCH):
            indices[place + i] = column + code.value(builder.cttz(bits.raw, cgutils.false_bit))
            bits.set(bits & (bits - 1))

    list_batch(count)
    with code.loop(count + _BATCH, end, _BATCH) as place:
        list_batch(place)
    count.set(end)
