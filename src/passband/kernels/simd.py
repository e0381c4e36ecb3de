"""Explicit SIMD vectors for numba. LLVM lowers them to whatever the processor has.

A vector is a run of entries in a C-contiguous array. Its place is ``(row, column)``, or just the
row where a vector fills it. ``lanes`` is passed as a tuple of that length, because a tuple's length
is part of its numba type and so known when compiling. Nothing here checks bounds.
"""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from passband.kernels.panels import CACHE_LINE


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        # Padded to a power of two: LLVM splits other lengths into scalars between basic blocks.
        self.padded = 1 << (lanes - 1).bit_length()
        super().__init__(f"Vector({dtype} x {lanes})")


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.padded))


def _pointer(context: Any, builder: Any, signature: Any, args: Any, lanes: int) -> Any:
    """The address of place ``args[1]`` in array ``args[0]``, as a pointer to a vector."""
    array_type, place_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, args[0])
    if isinstance(place_type, types.BaseTuple):
        parts = zip(cgutils.unpack_tuple(builder, args[1]), place_type, strict=True)
        row, column = (context.cast(builder, value, kind, types.intp) for value, kind in parts)
        offset = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
    else:
        row = context.cast(builder, args[1], place_type, types.intp)
        offset = builder.mul(row, row.type(lanes))
    vector = ir.VectorType(context.get_value_type(array_type.dtype), lanes)
    return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())


def shuffle(builder: Any, vector: Any, picks: Iterable[int], padded: int = 0) -> Any:
    """The given lanes of a vector, then zeros up to ``padded``. The lane after its last is zero."""
    lanes = [cgutils.int32_t(pick) for pick in picks]
    lanes += [cgutils.int32_t(vector.type.count)] * (padded - len(lanes))
    mask = ir.VectorType(cgutils.int32_t, len(lanes))(lanes)
    return builder.shuffle_vector(vector, vector.type(None), mask)


@intrinsic
def load(_: Any, array: Any, place: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _pointer(context, builder, signature, args, lanes.count)
        vector = builder.load(pointer, align=array.dtype.bitwidth // 8)
        return shuffle(builder, vector, range(lanes.count), signature.return_type.padded)

    return Vector(array.dtype, lanes.count)(array, place, lanes), emit


@intrinsic
def store(_: Any, array: Any, place: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _pointer(context, builder, signature, args, vector.lanes)
        exact = shuffle(builder, args[2], range(vector.lanes))
        builder.store(exact, pointer, align=array.dtype.bitwidth // 8)

    return types.void(array, place, vector), emit


def first_lanes(builder: Any, count: Any, lanes: int) -> Any:
    """A mask that is true in the first ``count`` lanes."""
    kind = ir.VectorType(cgutils.int32_t, lanes)
    limit = builder.insert_element(kind(None), builder.trunc(count, kind.element), kind.element(0))
    return builder.icmp_signed("<", kind(list(range(lanes))), shuffle(builder, limit, [0] * lanes))


def call_masked(builder: Any, name: str, vector: Any, returns: Any, arguments: list[Any]) -> Any:
    suffix = f"v{vector.count}{vector.element.intrinsic_name}.p0"
    kind = ir.FunctionType(returns, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.masked.{name}.{suffix}")
    return builder.call(function, arguments)


@intrinsic
def accumulate(_: Any, array: Any, place: Any, vector: Any) -> Any:
    """``array[place] += vector`` for a float64 array, whatever the vector's precision."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _pointer(context, builder, signature, args, vector.lanes)
        total = builder.load(pointer, align=8)
        exact = shuffle(builder, args[2], range(vector.lanes))
        wide = exact if vector.dtype == array.dtype else builder.fpext(exact, total.type)
        builder.store(builder.fadd(total, wide), pointer, align=8)

    return types.void(array, place, vector), emit


def prefetch_line(builder: Any, pointer: Any) -> None:
    word = cgutils.int32_t
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    read, keep_in_all_levels, data = word(0), word(3), word(1)
    address = builder.bitcast(pointer, cgutils.voidptr_t)
    builder.call(function, [address, read, keep_in_all_levels, data])


@intrinsic
def prefetch(_: Any, array: Any, place: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _pointer(context, builder, signature, args, lanes.count)
        address = builder.bitcast(pointer, cgutils.voidptr_t)
        size = lanes.count * array.dtype.bitwidth // 8
        # Vectors of any other size than a power of two may reach into one more line.
        last_byte = [size - 1] if size.bit_count() > 1 else []
        for offset in [*range(0, size, CACHE_LINE), *last_byte]:
            prefetch_line(builder, builder.gep(address, [cgutils.int32_t(offset)]))

    return types.void(array, place, lanes), emit


@intrinsic
def splat(_: Any, value: Any, like: Any, lanes: Any) -> Any:
    """A vector of ``like``'s precision with ``value`` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scalar = context.cast(builder, args[0], value, like.dtype)
        empty = context.get_value_type(signature.return_type)(ir.Undefined)
        first = builder.insert_element(empty, scalar, cgutils.int32_t(0))
        return shuffle(builder, first, [0] * signature.return_type.padded)

    return Vector(like.dtype, lanes.count)(value, like, lanes), emit


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.fmul(args[0], args[1], flags=["contract"])
        return builder.fadd(product, args[2], flags=["contract"])

    return addend(left, right, addend), emit
