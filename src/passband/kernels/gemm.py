"""Dense operations on a tile of rows, while those rows are in the cache. ``sweep`` runs them.

An addend may be null, the output itself, or with a stride of zero a single row such as a bias.
"""

from passband.kernels.codegen import Code, Reals, Value, Variable
from passband.kernels.simd import prefetch_line

TILE_ROWS = 48
# Six rows of sums and their operands take 15 of 16 registers, or at twice the width 29 of 32.
_ROWS = 6


def multiply(
    code: Code,
    rows: Value,
    width: Value,
    depth: Value,
    a: Reals,
    down: Value,
    along: Value,
    b: Reals,
    addend: Reals,
    addend_stride: Value,
    out: Reals,
    soon: Reals,
    soon_width: Value,
    later: Reals,
    later_width: Value,
) -> None:
    """``out = A b + addend``, where ``A[i, k]`` is ``a[i·down + k·along]``.

    Meanwhile it prefetches a tile from ``soon`` and one from ``later``, at an even pace.
    """
    columns = code.registers // 8 * code.lanes
    turns = (width + (columns - 1)) // columns * ((rows + (_ROWS - 1)) // _ROWS) * depth
    streams = [
        (Variable(start), (size * TILE_ROWS + turns - 1) // turns)
        for start, size in ((soon, soon_width), (later, later_width))
    ]
    for block in code.blocks(width, code.registers // 8):
        with code.loop(0, rows, _ROWS) as first:
            # A last group of fewer than six rows repeats its last row, which saves a separate loop.
            group = [(first + i).at_most(rows - 1) for i in range(_ROWS)]
            lefts, totals = [a + row * down for row in group], [block.zero() for _ in group]
            with code.loop(0, depth) as k:
                for place, pace in streams:
                    prefetch_line(code.builder, place.raw)
                    place.set(place + pace)
                right = block.load(b + k * width)
                for left, total in zip(lefts, totals, strict=True):
                    total.set(total + right * left[k * along])
            with code.when(addend):
                for row, total in zip(group, totals, strict=True):
                    total.set(total + block.load(addend + row * addend_stride))
            for row, total in zip(group, totals, strict=True):
                block.store(out + row * width, total)


def scale(
    code: Code,
    rows: Value,
    width: Value,
    x: Reals,
    scales: Reals,
    addend: Reals,
    addend_stride: Value,
    out: Reals,
) -> None:
    """``out = x * scales + addend``, with a scale for each column."""
    for block in code.blocks(width, 4):
        factors = block.load(scales)
        with code.loop(0, rows) as row:
            total = Variable(block.load(x + row * width) * factors)
            with code.when(addend):
                total.set(total + block.load(addend + row * addend_stride))
            block.store(out + row * width, total)


def add_column_sums(
    code: Code, rows: Value, width: Value, stride: Value, x: Reals, y: Reals, out: Reals
) -> None:
    """``out += Σ_i x[i] * y[i]``, or ``Σ_i x[i]`` if y is null."""
    for block in code.blocks(width, 4):
        total = block.zero()
        with code.loop(0, rows) as row:
            term = Variable(block.load(x + row * stride))
            with code.when(y):
                term.set(term * block.load(y + row * stride))
            total.set(total + term)
        block.store(out, total + block.load(out))


def add_chunks(code: Code, others: Value, size: Value, stride_bytes: Value, out: Reals) -> None:
    """Add to ``size`` numbers the same numbers of the chunks that follow."""
    stride = stride_bytes // code.itemsize
    add_column_sums(code, others, size, stride, out + stride, code.value(out.raw.type(None)), out)


def copy(
    code: Code,
    rows: Value,
    width: Value,
    x: Reals,
    x_down: Value,
    x_along: Value,
    out: Reals,
    out_down: Value,
    out_along: Value,
) -> None:
    """``out = x`` for any strides."""
    with code.loop(0, width) as column, code.loop(0, rows) as row:
        out[row * out_down + column * out_along] = x[row * x_down + column * x_along]
