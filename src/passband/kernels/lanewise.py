"""Comparisons, the exponential and other operations on ``codegen``'s values of one vector."""

import math
from typing import Any

from llvmlite import ir

from passband.kernels.codegen import Operand, Value


def constant(number: float, like: Value) -> Value:
    return Value(like.builder, like.raw.type(number))


def _raw(operand: Operand, like: Value) -> Any:
    return operand.raw if isinstance(operand, Value) else like.raw.type(operand)


def compare(left: Value, relation: str, right: Operand) -> Value:
    """A mask, which is false wherever either side is NaN."""
    return Value(left.builder, left.builder.fcmp_ordered(relation, left.raw, _raw(right, left)))


def where(mask: Value, then: Value, otherwise: Operand) -> Value:
    return Value(mask.builder, mask.builder.select(mask.raw, then.raw, _raw(otherwise, then)))


def larger(left: Value, right: Value) -> Value:
    """The right one wherever either is NaN, as in the processor's own instruction."""
    return where(compare(left, ">", right), left, right)


def as_numbers(mask: Value, like: Value) -> Value:
    return where(mask, constant(1.0, like), 0.0)


def reciprocal(x: Value) -> Value:
    return Value(x.builder, x.builder.fdiv(x.raw.type(1.0), x.raw))


def leak(z: Value, slope: Value, x: Value) -> Value:
    """x times the derivative of a leaky ReLU at z. With z for x, that is the function itself."""
    # A ReLU gives zero even for an infinite x.
    below = where(compare(slope, "==", 0.0), constant(0.0, x), x * slope)
    return where(compare(z, "<=", 0.0), below, x)


def exp(x: Value) -> Value:
    """The exponential of numbers that are not positive. Results too small to be normal are zero."""
    builder, kind = x.builder, x.raw.type
    is_single = kind.element == ir.FloatType()
    width, mantissa, bias, degree = (32, 23, 127, 7) if is_single else (64, 52, 1023, 13)
    # Adding this rounds to an integer n, and leaves the exponent field of 2ⁿ in the lowest bits.
    shift = 1.5 * 2**mantissa + bias
    shifted = x * math.log2(math.e) + shift
    n = shifted - shift
    # ln 2 is split in two, so that the first product is exact.
    rest = x - n * 0.693359375 + n * 2.1219444005469058e-4
    series = constant(1 / math.factorial(degree), x)
    for power in reversed(range(degree)):
        series = series * rest + 1 / math.factorial(power)
    integers = ir.VectorType(ir.IntType(width), kind.count)
    bits = builder.shl(builder.bitcast(shifted.raw, integers), integers(mantissa))
    result = series * Value(builder, builder.bitcast(bits, kind))
    return where(compare(x, "<", (1 - bias) * math.log(2)), constant(0.0, x), result)
