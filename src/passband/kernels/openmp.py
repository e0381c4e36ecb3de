"""Sharing a kernel's chunks among the threads of an OpenMP runtime that is already loaded.

torch's workers spin for a while after each of its operations. Threads of our own would compete with
them and take 100 µs to wake; borrowing them takes 2 µs.

A team is ``(launcher, threads, first, last)``: the address of ``GOMP_parallel``, or 0 to stay on
this thread, and the range of chunks to run.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from passband.base.arrays import Array
from passband.kernels.jit import helper

Team = tuple[int, int, int, int]

# Starting a row costs about as much as this many of its edges.
ROW_COST = 2


@intrinsic
def share(typing: Any, team: Any, function: Any, arguments: Any) -> Any:
    """``function(chunk, *arguments)`` for each of the team's chunks, taken by whoever is free."""
    call = function.get_call_type(typing, (types.intp, *arguments), {})
    compiled = function.dispatcher.overloads[call.args]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        launcher, threads, first, last = cgutils.unpack_tuple(builder, args[0])
        job = cgutils.make_anonymous_struct(builder, [first, last, args[2]])
        shared = cgutils.alloca_once_value(builder, job)

        kind = ir.FunctionType(ir.VoidType(), [shared.type])
        worker = ir.Function(builder.module, kind, builder.module.get_unique_name("worker"))
        worker.linkage = "internal"
        inner = ir.IRBuilder(worker.append_basic_block())
        counter, end, packed = (cgutils.gep(inner, worker.args[0], 0, i) for i in range(3))
        take = worker.append_basic_block()
        inner.branch(take)
        inner.position_at_end(take)
        chunk = inner.atomic_rmw("add", counter, first.type(1), "monotonic")
        with inner.if_then(inner.icmp_signed(">=", chunk, inner.load(end))):
            inner.ret_void()
        values = [chunk, *cgutils.unpack_tuple(inner, inner.load(packed))]
        context.call_internal_no_propagate(inner, compiled.fndesc, compiled.signature, values)
        context.add_linking_libs([compiled.library])
        inner.branch(take)

        word = cgutils.int32_t
        parallel = ir.FunctionType(ir.VoidType(), [worker.type, shared.type, word, word])
        with builder.if_else(cgutils.is_null(builder, launcher)) as (alone, together):
            with alone:
                builder.call(worker, [shared])
            with together:
                start = builder.inttoptr(launcher, parallel.as_pointer())
                builder.call(start, [worker, shared, builder.trunc(threads, word), word(0)])

    return types.void(team, function, arguments), emit


@helper
def chunk_rows(indptr: Array, chunk: int, chunks: int) -> tuple[int, int]:
    """Where one of ``chunks`` runs of rows with about equal work starts and stops."""
    return _first_row(indptr, chunk, chunks), _first_row(indptr, chunk + 1, chunks)


@helper
def _first_row(indptr: Array, chunk: int, chunks: int) -> int:
    low, high = 0, len(indptr) - 1
    goal = (indptr[high] + ROW_COST * high) * chunk
    while low < high:
        middle = (low + high) >> 1
        if (indptr[middle] + ROW_COST * middle) * chunks < goal:
            low = middle + 1
        else:
            high = middle
    return low
