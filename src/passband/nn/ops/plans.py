"""The programs for a sum of polynomials and for its gradients, written once for each layout.

Each recurrence is a generator that pauses before its last pass. The last passes of all summands
are then written as one, so that a tile of the result is finished while it is in the cache.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from passband.kernels.program import (
    INPUT,
    NOTHING,
    Argument,
    DenseTile,
    Program,
    ProgramWriter,
    Slot,
    Sparse,
    Strided,
)

Factors = tuple[float, float, float]
Steps = tuple[Factors, ...]

Layout = tuple[
    int,
    tuple[tuple[int, bool, bool], ...],
    tuple[tuple[int, Steps, tuple[int, ...], tuple[int, ...]], ...],
]
"""The bytes in a number; for each distinct x its width, whether it has as many rows as the result,
and whether it is compressed; for each summand its x, its steps, and its weights' shape and strides.

A program's inputs are the rows of the result and of each x, then the addresses of each x, of each
summand's weights, and of the bias or the result's gradient. Its matrices are named by a summand and
whether it is transposed, or by an x and None.
"""


def prefers_clenshaw(steps: Steps, shape: Sequence[int]) -> bool:
    """Whether to apply weights of this shape before the sparse products."""
    # Clenshaw runs on the output's width, and the plain recurrence on the input's. If they are
    # equal, Clenshaw saves a buffer; but for a single step the plain recurrence saves a pass.
    inputs, outputs = shape[1:] if len(shape) == 3 else (0, 0)
    return outputs + (len(steps) == 1) <= inputs


def prefers_one_recurrence(inputs: int, outputs: int, needs_x: bool) -> bool:
    """Whether to get the weights' gradient from a recurrence on the output's gradient.

    That gives x's gradient too. If x is much narrower, two recurrences at its width are cheaper.
    """
    return outputs <= 2 * inputs if needs_x else outputs < inputs


class _Total:
    """A matrix that several instructions add to. The first of them overwrites it."""

    def __init__(self, out: DenseTile, start: DenseTile = NOTHING, is_shared: bool = False) -> None:
        self.out, self._addend, self.is_shared = out, start, is_shared

    def operands(self) -> tuple[DenseTile, DenseTile]:
        """The next instruction's addend and output."""
        addend, self._addend = self._addend, self.out
        return addend, self.out


class _Polynomial(NamedTuple):
    """``Σ_k P_k(M) x W_k``, as a program sees it."""

    writer: ProgramWriter
    matrix: tuple[int, bool]
    steps: Steps
    x: DenseTile
    compressed: Sparse | None
    weights: Sequence[Strided]
    shape: tuple[int, ...]
    source: int
    """The input that holds the rows of x."""

    def combine(self, total: _Total) -> Iterator[None]:
        if self.steps and prefers_clenshaw(self.steps, self.shape):
            return self._clenshaw(total)
        return self.recur(total, NOTHING, ())

    def recur(
        self, total: _Total | None, probe: DenseTile | Sparse, gradients: Sequence[Strided]
    ) -> Iterator[None]:
        """Add to any total, and write each ``probeᵀ P_k x`` to any gradients."""
        writer, last, skipped = self.writer, len(self.steps), len(self.steps) + 1 - self.shape[0]

        def use(k: int, term: DenseTile) -> None:
            if k >= skipped and total:
                self._mix(term, k, *total.operands())
            if k >= skipped and gradients:
                if len(self.shape) == 3:
                    writer.inner_products(probe, term, gradients[k - skipped])
                else:
                    assert isinstance(probe, DenseTile)
                    writer.column_sums(probe, term, gradients[k - skipped])

        if last < 2:
            yield
        use(0, self.x)
        previous, current = NOTHING, self.x
        for k, factors in enumerate(self.steps, 1):
            if k == last > 1:
                yield
            operands = writer.sparse(self.matrix), factors, current, previous
            if k == last and total and self.shape[1:] == (1,) and not gradients:
                writer.step(*operands, *total.operands(), self.weights[-1].address)
                return
            width = self.x.width
            term = writer.tile(width) if k == last else previous if k > 2 else self._panel(width)
            writer.step(*operands, NOTHING, term)
            use(k, term)
            if k < last:
                writer.end_pass(self.source)
            previous, current = current, term

    def _clenshaw(self, total: _Total) -> Iterator[None]:
        writer, last = self.writer, len(self.steps)
        odd = self._panel(total.out.width)
        even = self._panel(odd.width) if total.is_shared and last > 1 else total.out
        later, current, c = NOTHING, odd if last % 2 else even, 0.0
        self._mix(self.x, last, NOTHING, current)
        for k in reversed(range(last)):
            writer.end_pass(self.source)
            if k == 0:
                yield
            addend, out = (NOTHING, odd if k % 2 else even) if k else total.operands()
            a, b, next_c = self.steps[k]
            writer.step(writer.sparse(self.matrix), (a, b, c), current, later, addend, out)
            if k > last - self.shape[0]:
                self._mix(self.x, k, out, out)
            later, current, c = current, out, next_c

    def _mix(self, x: DenseTile, k: int, addend: DenseTile, out: DenseTile) -> None:
        weight = self.writer.packed(self.weights[k - len(self.steps) - 1])
        if len(self.shape) == 2:
            self.writer.scale(x, weight, addend, out)
        else:
            factor = self.compressed if self.compressed and x is self.x else x
            self.writer.multiply(factor, weight, addend, out)

    def _panel(self, width: int) -> DenseTile:
        return self.writer.dense(self.writer.allocate(self.source, (width,)), width)


@lru_cache(256)
def forward(layout: Layout, has_bias: bool) -> Program:
    """The result is the program's first array."""
    writer, polynomials, width, last = _read(layout)
    out = writer.dense(writer.allocate(0, (width,)), width)
    bias = DenseTile(Argument(last), width, 0) if has_bias else NOTHING
    total = _Total(out, bias, len(polynomials) > 1)
    _interleave(writer, [(0, polynomial.combine(total)) for polynomial in polynomials])
    return writer.finish()


@lru_cache(256)
def backward(layout: Layout, needs: tuple[bool, ...]) -> Program:
    """The first arrays are the gradients needed among each x, each summand's weights and the bias.

    The gradient of scales has a column for each channel, even where the scales do not.
    """
    writer, polynomials, width, last = _read(layout)
    itemsize, features, summands = layout
    gradient, users = writer.dense(last, width), [summand[0] for summand in summands]
    totals = {
        i: _Total(writer.dense(writer.allocate(1 + i, (n,)), n), is_shared=users.count(i) > 1)
        for i, (n, _, _) in enumerate(features)
        if needs[i]
    }
    of_weights: dict[int, list[Strided]] = {}
    for i, (_, _, shape, strides) in enumerate(summands):
        if needs[len(features) + i]:
            # With the strides of transposed weights, autograd need not copy the gradient.
            shape = shape if len(shape) == 3 else (shape[0], width)
            order = (1, shape[1]) if strides[1] == 1 else (shape[-1], 1)
            strides = (shape[1] * shape[2], *order) if len(shape) == 3 else (width, 1)
            slot = writer.allocate(0, shape, strides)
            of_weights[i] = _unstack(slot, shape, strides, width, itemsize)

    def sum_rows(slot: Slot) -> Iterator[None]:
        yield
        writer.column_sums(gradient, NOTHING, Strided(Argument(slot), (1, width), (width, 1)))

    recurrences = [(0, sum_rows(writer.allocate(0, (width,), (1,))))] if needs[-1] else []
    for i, polynomial in enumerate(polynomials):
        total, wanted, shape = totals.get(users[i]), of_weights.get(i), polynomial.shape
        is_matrix, x = len(shape) == 3, polynomial.x
        transposed = polynomial._replace(
            matrix=(i, True),
            x=gradient,
            compressed=None,
            weights=[weight.T if is_matrix else weight for weight in polynomial.weights],
            shape=(shape[0], *shape[:0:-1]),
            source=0,
        )
        if wanted and prefers_one_recurrence(x.width, width, total is not None):
            probe = polynomial.compressed or x
            recurrences.append((polynomial.source, transposed.recur(total, probe, wanted)))
            continue
        if wanted:
            flipped = [part.T if is_matrix else part for part in wanted]
            recurrences.append((0, polynomial.recur(None, gradient, flipped)))
        if total:
            recurrences.append((polynomial.source, transposed.combine(total)))
    _interleave(writer, recurrences)
    return writer.finish()


@lru_cache(256)
def step(itemsize: int, shape: tuple[int, ...], factors: Factors, has_bias: bool) -> Program:
    """One sparse step. The inputs are the result's rows, x, the previous term and the bias."""
    writer, width = ProgramWriter(4, itemsize), math.prod(shape)
    x, previous = (writer.dense((INPUT, i), width) for i in (1, 2))
    bias = DenseTile(Argument((INPUT, 3)), width, 0) if has_bias else NOTHING
    out = writer.dense(writer.allocate(0, shape), width)
    writer.step(writer.sparse((0, False)), factors, x, previous, bias, out)
    writer.end_pass(0)
    return writer.finish()


def _read(layout: Layout) -> tuple[ProgramWriter, list[_Polynomial], int, Slot]:
    """A writer, the summands, the result's width, and the last input."""
    itemsize, features, summands = layout
    first_x, first_weights = 1 + len(features), 1 + 2 * len(features)
    writer = ProgramWriter(first_weights + len(summands) + 1, itemsize)
    polynomials, widths = [], set()
    for i, (which, steps, shape, strides) in enumerate(summands):
        width, is_square, is_compressed = features[which]
        is_matrix = len(shape) == 3
        suits = shape[1] == width or (shape[1] == 1 and not is_matrix)
        if not (suits and 0 < shape[0] <= len(steps) + 1):
            raise ValueError(f"weights {shape} do not suit {len(steps)} steps on {width} channels")
        if not is_square and (shape[0] > 1 or len(steps) != 1 or steps[0][1]):
            raise ValueError("only a plain product can change the number of rows")
        x = writer.dense((INPUT, first_x + which), width)
        compressed = writer.sparse((which, None), width) if is_compressed and is_matrix else None
        weights = _unstack((INPUT, first_weights + i), shape, strides, width, itemsize)
        source = 0 if is_square else 1 + which
        polynomials.append(
            _Polynomial(writer, (i, False), steps, x, compressed, weights, shape, source)
        )
        widths.add(shape[2] if is_matrix else width)
    if len(widths) != 1:
        raise ValueError(f"the summands differ in their widths: {sorted(widths)}")
    return writer, polynomials, widths.pop(), (INPUT, first_weights + len(summands))


def _unstack(
    slot: Slot, shape: tuple[int, ...], strides: tuple[int, ...], width: int, itemsize: int
) -> list[Strided]:
    """Each matrix of a stack, or each row of scales as wide as the features."""
    addresses = [Argument(slot, k * strides[0] * itemsize) for k in range(shape[0])]
    if len(shape) == 3:
        return [Strided(a, (shape[1], shape[2]), (strides[1], strides[2])) for a in addresses]
    return [Strided(a, (1, width), (0, strides[1] if shape[1] > 1 else 0)) for a in addresses]


def _interleave(writer: ProgramWriter, recurrences: list[tuple[int, Iterator[None]]]) -> None:
    """Write recurrences, each paired with the input that holds the rows of its last pass."""
    for _, recurrence in recurrences:
        next(recurrence)
    for rows in sorted({rows for rows, _ in recurrences}):
        for own_rows, recurrence in recurrences:
            if own_rows == rows:
                next(recurrence, None)
        writer.end_pass(rows)
