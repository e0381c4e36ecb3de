"""The softmax over each CSR row's edges, with the heads side by side in one vector.

An edge's logit is ``LeakyReLU(of_source[s] + of_target[t] + of_edge[e])``. Either the nodes' scores
or the edges' may be left out, and the kernels' factor is the slope. Both kernels read a row twice,
and keep nothing between the passes but the row's largest logit and its sums.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from passband.base.arrays import Array
from passband.kernels.codegen import Value, Variable
from passband.kernels.edge_loops import EdgeLoops, RowMajor, over_edges
from passband.kernels.jit import kernel
from passband.kernels.lanewise import compare, constant, exp, leak, reciprocal, where
from passband.kernels.openmp import Team
from passband.kernels.tiles import SLOTS, Span

# Groups of these sizes get code of their own, without masks.
_UNMASKED = 1, 4, SLOTS


class _Logits(NamedTuple):
    loops: EdgeLoops
    heads: Span
    of_source: RowMajor
    of_target: RowMajor
    of_edge: RowMajor

    def of_row(self, row: Value, *needed: RowMajor) -> Iterator[tuple[Value, Value, Value]]:
        """Each edge, its score and its logit. The first pass names the arrays that both need."""
        code, heads = self.loops.code, self.heads

        def prefetch(source: Value, edge: Value) -> None:
            heads.prefetch(self.of_source[source])
            for array in (self.of_edge, *needed):
                heads.prefetch(array[edge])

        for source, edge in self.loops.edges(row, prefetch if needed else None):
            score = Variable(heads.zero())
            with code.when(self.of_edge.rows):
                score.set(heads.load(self.of_edge[edge]))
            with code.when(self.of_source.rows):
                score.set(
                    heads.load(self.of_source[source]) + heads.load(self.of_target[row]) + score
                )
            yield edge, score, leak(score, self.loops.factor, score)


@cache
def groups(heads: int) -> Array:
    """These kernels' tiles: for each group of heads its case, its first head and its size."""
    sizes = {first: min(heads - first, SLOTS) for first in range(0, heads, SLOTS)}
    rows = [(_UNMASKED.index(n) + 1 if n in _UNMASKED else 0, i, n) for i, n in sizes.items()]
    return np.array(rows, np.int64).reshape(-1, 3)


def _each_group(loops: EdgeLoops) -> Iterator[Span]:
    code = loops.code
    with code.loop(0, loops.tiles.rows) as index:
        kind, first, size = (loops.tiles[index][i] for i in range(3))
        for case in code.cases(kind, len(_UNMASKED) + 1):
            yield Span(code, first, _UNMASKED[case - 1]) if case else Span(code, first, SLOTS, size)


class _RunningSums:
    """Sums of ``exp(logit - peak)`` times a term, where the peak is the largest logit so far."""

    def __init__(self, zero: Value, itemsize: int, count: int) -> None:
        # The peak starts finite, so that a logit of minus infinity gets the weight zero.
        self.peak = Variable(constant(float(np.finfo(f"f{itemsize}").min), zero))
        self.sums = [Variable(zero) for _ in range(count)]

    def add(self, logit: Value, *terms: Value) -> None:
        is_peak = compare(logit, ">", self.peak)
        lower = where(is_peak, self.peak, logit)
        self.peak.set(where(is_peak, logit, self.peak))
        ratio = exp(lower - self.peak)
        old, new = where(is_peak, ratio, 1.0), where(is_peak, constant(1.0, ratio), ratio)
        for total, term in zip(self.sums, terms, strict=True):
            total.set(total * old + term * new)

    def scale(self) -> Value:
        """One over the first sum. An infinite peak makes the whole row NaN, as in torch."""
        return reciprocal(self.sums[0] + (self.peak - self.peak))


@over_edges
def _weights(loops: EdgeLoops) -> None:
    *scores, out = loops.take(4)
    for heads in _each_group(loops):
        logits, one = _Logits(loops, heads, *scores), constant(1.0, heads.zero())
        with loops.rows() as row:
            running = _RunningSums(heads.zero(), loops.code.itemsize, 1)
            for _, _, logit in logits.of_row(row, out):
                running.add(logit, one)
            scale = running.scale()
            for edge, _, logit in logits.of_row(row):
                heads.store(out[edge], exp(logit - running.peak) * scale)


@kernel
def weights(team: Team, arguments: tuple[Any, ...]) -> None:
    _weights(team, arguments)


@over_edges
def _pull_back(loops: EdgeLoops) -> None:
    *scores, gradient, row_sums, out = loops.take(6)
    for heads in _each_group(loops):
        logits, one = _Logits(loops, heads, *scores), constant(1.0, heads.zero())
        with loops.rows() as row:
            running = _RunningSums(heads.zero(), loops.code.itemsize, 2)
            for edge, _, logit in logits.of_row(row, gradient, out):
                running.add(logit, one, heads.load(gradient[edge]))
            scale, total = running.scale(), Variable(heads.zero())
            mean = running.sums[1] * scale
            for edge, score, logit in logits.of_row(row):
                change = exp(logit - running.peak) * scale * (heads.load(gradient[edge]) - mean)
                change = leak(score, loops.factor, change)
                heads.store(out[edge], change)
                total.set(total + change)
            with loops.code.when(row_sums.rows):
                heads.store(row_sums[row], total)


@kernel
def pull_back(team: Team, arguments: tuple[Any, ...]) -> None:
    """From the weights' gradient, that of each edge's score, and its sum over each row."""
    _pull_back(team, arguments)
