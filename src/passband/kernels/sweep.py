"""The one compiled kernel of the layers: an interpreter for the programs of ``program.py``.

A program is a list of passes over rows. In a pass, each thread takes a tile of rows through all of
the pass's instructions, so what one instruction writes is in the cache for the next. Shapes and
addresses are data, so nothing is compiled for a new layer or width. Nothing here checks bounds.
"""

import inspect
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from passband.kernels import gemm, spmm
from passband.kernels.codegen import INTEGER, Code, Factor, Indices, Reals, Value, Variable
from passband.kernels.jit import kernel
from passband.kernels.openmp import Team, emit_share, first_row

ROUTINES: tuple[Callable[..., None], ...] = (
    spmm.multiply,
    spmm.scatter,
    gemm.multiply,
    gemm.scale,
    gemm.add_column_sums,
    gemm.add_chunks,
    gemm.copy,
)

# A pass starts with its length, whether threads share it, the rows in a tile, and four arguments:
# its rows, an indptr to balance the chunks by or null, and the address and size of memory to clear.
# An instruction is its routine, its number of arguments, and those.
# An argument is ``table[slot] + constant + i·first row + j·rows in the tile + table[k]·chunk``.
ARGUMENT = 5
_HEADER = 3 + 4 * ARGUMENT
_MOST_ARGUMENTS = max(routine.__code__.co_argcount for routine in ROUTINES)


@kernel
def sweep(team: Team, arguments: tuple[Any, ...]) -> None:
    """Run a program on a table of addresses and sizes. The last argument gives the precision."""
    _interpret(team, arguments)


@intrinsic
def _interpret(_: Any, team: Any, arguments: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code, real = Code(context, builder), context.get_value_type(arguments[3])
        launcher, *others = cgutils.unpack_tuple(builder, args[0])
        chunks, *arrays, _ = cgutils.unpack_tuple(builder, args[1])
        program, table = (
            context.make_array(arguments[i + 1])(context, builder, array)
            for i, array in enumerate(arrays)
        )

        def emit_chunk(inner: Any, *values: Any) -> None:
            _run_chunk(Code(context, inner, real), *(Value(inner, value) for value in values))

        position = Variable(code.value(0))
        with code.repeat(lambda: position < code.value(program.nitems)):
            header = code.value(program.data) + position
            members = [(header[1] * code.value(launcher)).raw, *others]
            emit_share(builder, members, [chunks, header.raw, table.data], emit_chunk)
            position.set(position + header[0])

    return types.void(team, arguments), emit


def _run_chunk(code: Code, chunk: Value, chunks: Value, header: Value, table: Value) -> None:
    def evaluate(argument: Value, first: Value | int = 0, count: Value | int = 0) -> Value:
        fixed = table[argument[0]] + argument[1] + table[argument[4]] * chunk
        return fixed + argument[2] * first + argument[3] * count

    rows, indptr, cleared, size = (evaluate(header + (3 + i * ARGUMENT)) for i in range(4))
    cgutils.memset(code.builder, cleared.as_pointer(cgutils.int8_t).raw, size.raw, 0)
    start, stop = (Variable(rows * (chunk + i) // chunks) for i in (0, 1))
    with code.when(indptr):
        for i, end in enumerate((start, stop)):
            end.set(first_row(code, indptr.as_pointer(cgutils.int32_t), rows, chunk + i, chunks))

    values = code.value(cgutils.alloca_once(code.builder, INTEGER, _MOST_ARGUMENTS))
    with code.loop(start, stop, header[2]) as first:
        count, position = (stop - first).at_most(header[2]), Variable(code.value(_HEADER))
        with code.repeat(lambda: position < header[0]):
            instruction = header + position
            with code.loop(0, instruction[1]) as index:
                values[index] = evaluate(instruction + 2 + index * ARGUMENT, first, count)
            for case in code.cases(instruction[0], len(ROUTINES)):
                code.builder.call(_define(code, ROUTINES[case]), [values.raw])
            position.set(position + 2 + instruction[1] * ARGUMENT)


def _define(caller: Code, routine: Callable[..., None]) -> Any:
    """A routine as a function of an array of 64-bit arguments."""
    module, kind = caller.builder.module, ir.FunctionType(ir.VoidType(), [INTEGER.as_pointer()])
    function = ir.Function(module, kind, module.get_unique_name(routine.__name__))
    function.linkage = "internal"
    function.attributes.add("noinline")
    # The loops are already unrolled and vectorized, and LLVM's own attempts only take time.
    function.attributes.add("optsize")
    builder = ir.IRBuilder(function.append_basic_block())
    code, arguments = Code(caller.context, builder, caller.real), []
    for i, parameter in enumerate([*inspect.signature(routine).parameters.values()][1:]):
        value = code.value(function.args[0])[i]
        if parameter.annotation is Factor:
            value = code.value(
                builder.fptrunc(builder.bitcast(value.raw, ir.DoubleType()), code.real)
            )
        elif parameter.annotation is not Value:
            value = value.as_pointer(
                {Reals: code.real, Indices: cgutils.int32_t}[parameter.annotation]
            )
        arguments.append(value)
    routine(code, *arguments)
    builder.ret_void()
    return function
