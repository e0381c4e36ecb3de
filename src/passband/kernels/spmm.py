"""Sparse products on a tile of rows, for features of any width. ``sweep`` runs them.

Row r of a matrix has the entries from ``starts[r]`` up to ``stops[r]``. A null pointer or a zero
factor leaves out the term that it belongs to.
"""

from passband.base.arrays import Array
from passband.kernels.codegen import Code, Factor, Indices, Reals, Value, Variable
from passband.kernels.jit import AHEAD

# indptr, indices, order, values with a column for each head, and a diagonal that may be empty.
Csr = tuple[Array, Array, Array, Array, Array]

# Half of the registers of AVX2.
_REGISTERS = 8


def multiply(
    code: Code,
    rows: Value,
    width: Value,
    starts: Indices,
    stops: Indices,
    indices: Indices,
    values: Reals,
    entries: Value,
    diagonal: Reals,
    first: Value,
    x: Reals,
    previous: Reals,
    a: Factor,
    b: Factor,
    c: Factor,
    scale: Reals,
    addend: Reals,
    addend_stride: Value,
    out: Reals,
) -> None:
    """``out = (a·Mx + b·x + c·previous)·scale + addend``. The tile starts at row ``first``."""
    last_entry = entries - 1
    for block in code.blocks(width, _REGISTERS):
        with code.loop(0, rows) as row:
            total = block.zero()
            with code.loop(starts[row], stops[row]) as entry:
                later = (entry + AHEAD // block.cache_lines).at_most(last_entry)
                block.prefetch(x + indices[later] * width)
                total.set(total + block.load(x + indices[entry] * width) * values[entry])
            total.set(total * a)
            factor = Variable(b)
            with code.when(diagonal):
                factor.set(b + a * diagonal[first + row])
            with code.when(factor):
                total.set(total + block.load(x + (first + row) * width) * factor)
            with code.when(c):
                total.set(total + block.load(previous + row * width) * c)
            with code.when(scale):
                total.set(total * scale[0])
            with code.when(addend):
                total.set(total + block.load(addend + row * addend_stride))
            block.store(out + row * width, total)


def scatter(
    code: Code,
    rows: Value,
    width: Value,
    starts: Indices,
    stops: Indices,
    indices: Indices,
    values: Reals,
    x: Reals,
    out: Reals,
) -> None:
    """``out += Mᵀx``, for the tile's rows of both M and x."""
    for block in code.blocks(width, _REGISTERS // 2):
        with code.loop(0, rows) as row:
            features = block.load(x + row * width)
            with code.loop(starts[row], stops[row]) as entry:
                target = out + indices[entry] * width
                block.store(target, block.load(target) + features * values[entry])
