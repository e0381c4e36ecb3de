"""Sharing a kernel's chunks among the threads of an OpenMP runtime that is already loaded.

torch's workers spin for a while after each of its operations. Threads of our own would compete with
them and take 100 µs to wake; borrowing them takes 2 µs.

A team is ``(launcher, threads, first, last)``: the address of ``GOMP_parallel``, or 0 to stay on
this thread, and the range of chunks to run.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from passband.kernels.codegen import Code, Value, Variable

Team = tuple[int, int, int, int]

# Starting a row costs about as much as this many of its edges.
ROW_COST = 2


def emit_share(builder: Any, team: Any, values: Any, emit_chunk: Callable[..., None]) -> None:
    """Run ``emit_chunk(builder, chunk, *values)`` for each chunk, taken by whoever is free."""
    launcher, threads, first, last = team
    job = cgutils.make_anonymous_struct(builder, [first, last, *values])
    shared = cgutils.alloca_once_value(builder, job)

    kind = ir.FunctionType(ir.VoidType(), [shared.type])
    worker = ir.Function(builder.module, kind, builder.module.get_unique_name("worker"))
    worker.linkage = "internal"
    worker.attributes.add("noinline")
    inner = ir.IRBuilder(worker.append_basic_block())
    counter, end, *packed = (
        cgutils.gep(inner, worker.args[0], 0, i) for i in range(2 + len(values))
    )
    take = worker.append_basic_block()
    inner.branch(take)
    inner.position_at_end(take)
    chunk = inner.atomic_rmw("add", counter, first.type(1), "monotonic")
    with inner.if_then(inner.icmp_signed(">=", chunk, inner.load(end))):
        inner.ret_void()
    emit_chunk(inner, chunk, *map(inner.load, packed))
    inner.branch(take)

    word = cgutils.int32_t
    parallel = ir.FunctionType(ir.VoidType(), [worker.type, shared.type, word, word])
    with builder.if_else(cgutils.is_null(builder, launcher)) as (alone, together):
        with alone:
            builder.call(worker, [shared])
        with together:
            start = builder.inttoptr(launcher, parallel.as_pointer())
            builder.call(start, [worker, shared, builder.trunc(threads, word), word(0)])


@intrinsic
def share(typing: Any, team: Any, function: Any, arguments: Any) -> Any:
    """``function(chunk, *arguments)`` for each of the team's chunks."""
    call = function.get_call_type(typing, (types.intp, *arguments), {})
    compiled = function.dispatcher.overloads[call.args]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def emit_chunk(inner: Any, *values: Any) -> None:
            context.call_internal_no_propagate(inner, compiled.fndesc, compiled.signature, values)

        members, values = (cgutils.unpack_tuple(builder, args[i]) for i in (0, 2))
        emit_share(builder, members, values, emit_chunk)
        context.add_linking_libs([compiled.library])

    return types.void(team, function, arguments), emit


def first_row(code: Code, indptr: Value, rows: Value, chunk: Value, chunks: Value) -> Value:
    """Where one of ``chunks`` runs of rows with about equal work starts."""
    low, high = Variable(code.value(0)), Variable(rows)
    goal = (indptr[rows] + rows * ROW_COST) * chunk
    with code.repeat(lambda: low < high):
        middle = (low + high) // 2
        is_early = (indptr[middle] + middle * ROW_COST) * chunks < goal
        for case in code.cases(is_early, 2):
            if case:
                low.set(middle + 1)
            else:
                high.set(middle)
    return code.value(low.raw)
