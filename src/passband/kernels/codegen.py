"""Writing LLVM IR with Python's operators, for kernels that numba would take seconds to compile.

A function that is given a ``Code`` runs once, while compiling. Its own loops and conditions are
unrolled; those of the kernel are written as ``with code.loop(...)`` and ``with code.when(...)``.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from llvmlite import ir
from numba.core import cgutils

from passband.kernels.panels import CACHE_LINE
from passband.kernels.simd import call_masked, first_lanes, prefetch_line, shuffle

INTEGER = ir.IntType(64)

type Operand = Value | float


class Value:
    """A 64-bit integer, a float, a pointer, or a run of floats in one or more registers."""

    def __init__(self, builder: Any, *parts: Any) -> None:
        self.builder, self._parts = builder, parts

    @property
    def parts(self) -> tuple[Any, ...]:
        return self._parts

    @property
    def raw(self) -> Any:
        return self.parts[0]

    def __add__(self, other: Operand) -> Value:
        if isinstance(self.raw.type, ir.PointerType):
            return Value(self.builder, self.builder.gep(self.raw, [_raw(other)]))
        return self._apply("add", other)

    def __sub__(self, other: Operand) -> Value:
        return self._apply("sub", other)

    def __mul__(self, other: Operand) -> Value:
        return self._apply("mul", other)

    def __floordiv__(self, other: Operand) -> Value:
        return self._apply("udiv", other)

    def __and__(self, other: Operand) -> Value:
        return self._apply("and_", other)

    def __lt__(self, other: Operand) -> Value:
        return Value(self.builder, self.builder.icmp_signed("<", self.raw, _raw(other)))

    def __getitem__(self, index: Operand) -> Value:
        entry = self.builder.load((self + index).raw)
        is_integer = isinstance(entry.type, ir.IntType)
        return Value(self.builder, self.builder.sext(entry, INTEGER) if is_integer else entry)

    def __setitem__(self, index: Operand, value: Operand) -> None:
        entry, place = _raw(value), (self + index).raw
        if isinstance(entry.type, ir.IntType):
            entry = self.builder.trunc(entry, place.type.pointee)
        self.builder.store(entry, place)

    def at_most(self, limit: Operand) -> Value:
        return Value(self.builder, self.builder.select((self < limit).raw, self.raw, _raw(limit)))

    def as_pointer(self, element: Any) -> Value:
        return Value(self.builder, self.builder.inttoptr(self.raw, element.as_pointer()))

    def _apply(self, operation: str, other: Operand) -> Value:
        """The operation on each part. A single float on the right applies to every lane."""
        builder, left = self.builder, self.parts
        kind = left[0].type
        right = other.parts if isinstance(other, Value) else (kind(other),)
        if isinstance(kind, ir.IntType):
            return Value(builder, getattr(builder, operation)(left[0], right[0]))
        if right[0].type != kind:
            first = builder.insert_element(kind(None), right[0], cgutils.int32_t(0))
            right = (shuffle(builder, first, [0] * kind.count),) * len(left)
        emit, pairs = getattr(builder, f"f{operation}"), zip(left, right, strict=True)
        return Value(builder, *(emit(a, b, flags=["contract"]) for a, b in pairs))


class Variable(Value):
    def __init__(self, first: Value) -> None:
        self.builder = first.builder
        self._places = [cgutils.alloca_once_value(self.builder, part) for part in first.parts]

    @property
    def parts(self) -> tuple[Any, ...]:
        return tuple(self.builder.load(place) for place in self._places)

    def set(self, value: Value) -> None:
        for part, place in zip(value.parts, self._places, strict=True):
            self.builder.store(part, place)


def _raw(value: Operand) -> Any:
    return value.raw if isinstance(value, Value) else INTEGER(value)


class Code:
    """The body of a function, for one precision and for the processor that numba compiles for."""

    def __init__(self, context: Any, builder: Any, real: Any = None) -> None:
        self.context, self.builder, self.real = context, builder, real
        triple, _, features = context.codegen().magic_tuple()
        has_avx512 = "+avx512f" in features
        self.register_bytes = 64 if has_avx512 else 32 if "+avx" in features else 16
        self.registers = 32 if has_avx512 or triple.startswith(("aarch64", "arm64")) else 16
        self.itemsize = 4 if real == ir.FloatType() else 8
        self.lanes = self.register_bytes // self.itemsize

    def value(self, raw: Any) -> Value:
        return Value(self.builder, INTEGER(raw) if isinstance(raw, int) else raw)

    def when(self, condition: Value) -> Any:
        """A block that runs unless the condition is false, zero or null."""
        return self.builder.if_then(self._is_true(condition))

    @contextmanager
    def repeat(self, condition: Callable[[], Value]) -> Iterator[None]:
        builder = self.builder
        test, body, end = (builder.append_basic_block() for _ in range(3))
        builder.branch(test)
        builder.position_at_end(test)
        builder.cbranch(self._is_true(condition()), body, end)
        builder.position_at_end(body)
        yield
        builder.branch(test)
        builder.position_at_end(end)

    @contextmanager
    def loop(self, start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Value]:
        index = Variable(self.value(_raw(start)))
        with self.repeat(lambda: index < stop):
            yield self.value(index.raw)
            index.set(index + step)

    def cases(self, number: Value, count: int) -> Iterator[int]:
        """Each case in turn. What is written meanwhile runs if ``number`` is that case."""
        builder, end = self.builder, self.builder.append_basic_block()
        switch = builder.switch(number.raw, end)
        for case in range(count):
            builder.position_at_end(builder.append_basic_block())
            switch.add_case(case, builder.block)
            yield case
            builder.branch(end)
        builder.position_at_end(end)

    def blocks(self, width: Value, registers: int) -> Iterator[ColumnBlock]:
        """Cover a row with blocks of up to so many registers. Each size gets its own code."""
        lanes = self.lanes
        with self.loop(0, width, registers * lanes) as start:
            size = (width - start).at_most(registers * lanes)
            rounded_up = (size + (lanes - 1)) // lanes
            case = self.builder.select((size < lanes).raw, INTEGER(0), rounded_up.raw)
            for count in self.cases(self.value(case), registers + 1):
                yield ColumnBlock(self, start, size, count)

    def _is_true(self, condition: Value) -> Any:
        raw = condition.raw
        if isinstance(raw.type, ir.FloatType | ir.DoubleType):
            return self.builder.fcmp_unordered("!=", raw, raw.type(0))
        return cgutils.is_not_null(self.builder, raw)


class ColumnBlock:
    """``size`` columns from ``start``, in ``count`` registers, or in part of one if that is 0.

    The last register is moved back to end with the block, since some processors have only slow
    masks. It may then overlap the one before, so read a row of the block before writing to it.
    """

    def __init__(self, code: Code, start: Value, size: Value, count: int) -> None:
        self._builder, self._align, lanes = code.builder, code.itemsize, code.lanes
        self._kind = ir.VectorType(code.real, lanes)
        self._mask = None if count else first_lanes(code.builder, size.raw, lanes)
        self._columns = [start + i * lanes for i in range(count - 1)]
        self._columns.append(start + size - lanes if count else start)
        # A row need not start on a cache line, so the block may reach into one more.
        offsets = range(0, max(count, 1) * lanes, CACHE_LINE // code.itemsize)
        self._lines = [*(start + offset for offset in offsets), start + size - 1]
        self.cache_lines = len(offsets)

    def zero(self) -> Variable:
        return Variable(Value(self._builder, *(self._kind(None) for _ in self._columns)))

    def load(self, row: Value) -> Value:
        builder, kind, places = self._builder, self._kind, self._places(row)
        if self._mask is None:
            return Value(builder, *(builder.load(place, align=self._align) for place in places))
        operands = [places[0], cgutils.int32_t(self._align), self._mask, kind(None)]
        return Value(builder, call_masked(builder, "load", kind, kind, operands))

    def store(self, row: Value, value: Value) -> None:
        for part, place in zip(value.parts, self._places(row), strict=True):
            if self._mask is None:
                self._builder.store(part, place, align=self._align)
            else:
                operands = [part, place, cgutils.int32_t(self._align), self._mask]
                call_masked(self._builder, "store", self._kind, ir.VoidType(), operands)

    def prefetch(self, row: Value) -> None:
        for column in self._lines:
            prefetch_line(self._builder, (row + column).raw)

    def _places(self, row: Value) -> list[Any]:
        kind = self._kind.as_pointer()
        return [self._builder.bitcast((row + column).raw, kind) for column in self._columns]


# What a routine's parameters hold, if not an integer. ``sweep`` reads these annotations.
Reals = Annotated[Value, "a pointer to floats"]
Indices = Annotated[Value, "a pointer to 32-bit integers"]
Factor = Annotated[Value, "a float"]
