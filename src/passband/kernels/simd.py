"""Explicit SIMD vectors for numba. LLVM lowers them to whatever the processor has.

A vector is one row of a C-contiguous ``(nodes, lanes)`` array. ``lanes`` is passed as a tuple of
that length, because a tuple's length is part of its numba type and so known when compiling.
Nothing here checks bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype} x {lanes})")


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _row_pointer(context: Any, builder: Any, signature: Any, args: Any, lanes: int) -> Any:
    """The address of row ``args[1]`` of array ``args[0]``, as a pointer to a vector."""
    array_type, row_type = signature.args[:2]
    data = context.make_array(array_type)(context, builder, args[0]).data
    row = context.cast(builder, args[1], row_type, types.intp)
    first = builder.gep(data, [builder.mul(row, row.type(lanes))])
    vector = context.get_value_type(Vector(array_type.dtype, lanes))
    return builder.bitcast(first, vector.as_pointer())


@intrinsic
def load(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _row_pointer(context, builder, signature, args, lanes.count)
        return builder.load(pointer, align=array.dtype.bitwidth // 8)

    return Vector(array.dtype, lanes.count)(array, row, lanes), emit


@intrinsic
def store(_: Any, array: Any, row: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _row_pointer(context, builder, signature, args, vector.lanes)
        builder.store(args[2], pointer, align=array.dtype.bitwidth // 8)

    return types.void(array, row, vector), emit


@intrinsic
def accumulate(_: Any, array: Any, row: Any, vector: Any) -> Any:
    """``array[row] += vector`` for a float64 array, whatever the vector's precision."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _row_pointer(context, builder, signature, args, vector.lanes)
        total = builder.load(pointer, align=8)
        wide = args[2] if vector.dtype == array.dtype else builder.fpext(args[2], total.type)
        builder.store(builder.fadd(total, wide), pointer, align=8)

    return types.void(array, row, vector), emit


@intrinsic
def prefetch(_: Any, array: Any, row: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _row_pointer(context, builder, signature, args, lanes.count)
        word = cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read, keep_in_all_levels, data = word(0), word(3), word(1)
        address = builder.bitcast(pointer, cgutils.voidptr_t)
        builder.call(function, [address, read, keep_in_all_levels, data])

    return types.void(array, row, lanes), emit


@intrinsic
def splat(_: Any, value: Any, like: Any, lanes: Any) -> Any:
    """A vector of ``like``'s precision with ``value`` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        scalar = context.cast(builder, args[0], value, like.dtype)
        empty = context.get_value_type(signature.return_type)(ir.Undefined)
        first = builder.insert_element(empty, scalar, cgutils.int32_t(0))
        everywhere = ir.VectorType(cgutils.int32_t, lanes.count)(None)
        return builder.shuffle_vector(first, empty, everywhere)

    return Vector(like.dtype, lanes.count)(value, like, lanes), emit


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.fmul(args[0], args[1], flags=["contract"])
        return builder.fadd(product, args[2], flags=["contract"])

    return addend(left, right, addend), emit
