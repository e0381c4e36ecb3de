"""The softmax over each CSR row's edges, with the heads side by side in one vector.

An edge's logit is ``LeakyReLU(of_source[s] + of_target[t] + of_edge[e])``. Either the nodes' scores
or the edges' may be left out, and the kernels' factor is the slope. The backward kernel computes
the weights again, so they need not be kept.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from passband.base.arrays import Array
from passband.kernels.codegen import Value, Variable
from passband.kernels.edge_loops import EdgeLoops, RowMajor, over_edges
from passband.kernels.jit import kernel
from passband.kernels.lanewise import constant, exp, larger, leak, reciprocal
from passband.kernels.openmp import Team
from passband.kernels.tiles import SLOTS, Span, pick

# Groups of these sizes get code of their own, without masks.
_UNMASKED = 1, 4, SLOTS


class _Logits(NamedTuple):
    loops: EdgeLoops
    heads: Span
    of_source: RowMajor
    of_target: RowMajor
    of_edge: RowMajor

    def scores(self, row: Value, *needed: RowMajor) -> Iterator[tuple[Value, Value]]:
        """A loop over each edge and its score. It prefetches if it is told of arrays to come."""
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
                of_nodes = heads.load(self.of_source[source]) + heads.load(self.of_target[row])
                score.set(of_nodes + score)
            yield edge, score

    def powers(self, row: Value, *needed: RowMajor) -> Iterator[tuple[Value, Value]]:
        """A loop over each edge and the exponential of its logit, less the row's largest."""
        slope, peak = self.loops.factor, Variable(constant(-math.inf, self.heads.zero()))
        for _, score in self.scores(row, *needed):
            peak.set(larger(leak(score, slope, score), peak))
        for edge, score in self.scores(row):
            yield edge, exp(leak(score, slope, score) - peak)


@cache
def groups(heads: int) -> Array:
    """These kernels' tiles: for each group of heads its case, its first head and its size."""
    sizes = {first: min(heads - first, SLOTS) for first in range(0, heads, SLOTS)}
    rows = [(_UNMASKED.index(n) + 1 if n in _UNMASKED else 0, i, n) for i, n in sizes.items()]
    return np.array(rows, np.int64).reshape(-1, 3)


class _OneHead(Span):
    """One number in a vector of four. On scalars, LLVM would turn each choice into a branch."""

    def zero(self) -> Value:
        return pick(super().zero(), [0] * 4)

    def load(self, row: Value) -> Value:
        return pick(super().load(row), [0, 1, 1, 1])

    def store(self, row: Value, value: Value) -> None:
        super().store(row, pick(value, [0]))


def _each_group(loops: EdgeLoops) -> Iterator[Span]:
    code = loops.code
    with code.loop(0, loops.tiles.rows) as index:
        kind, first, size = (loops.tiles[index][i] for i in range(3))
        for case in code.cases(kind, len(_UNMASKED) + 1):
            lanes = _UNMASKED[case - 1] if case else SLOTS
            yield (_OneHead if lanes == 1 else Span)(code, first, lanes, None if case else size)


@over_edges
def _weights(loops: EdgeLoops) -> None:
    *scores, out = loops.take(4)
    for heads in _each_group(loops):
        logits = _Logits(loops, heads, *scores)
        with loops.rows() as row:
            total = Variable(heads.zero())
            for edge, power in logits.powers(row, out):
                heads.store(out[edge], power)
                total.set(total + power)
            scale = reciprocal(total)
            for _, edge in loops.edges(row):
                heads.store(out[edge], heads.load(out[edge]) * scale)


@kernel
def weights(team: Team, arguments: tuple[Any, ...]) -> None:
    _weights(team, arguments)


@over_edges
def _pull_back(loops: EdgeLoops) -> None:
    *scores, gradient, row_sums, out = loops.take(6)
    for heads in _each_group(loops):
        logits = _Logits(loops, heads, *scores)
        with loops.rows() as row:
            total, weighted, changes = (Variable(heads.zero()) for _ in range(3))
            for edge, power in logits.powers(row, gradient, out):
                weighted.set(weighted + power * heads.load(gradient[edge]))
                heads.store(out[edge], power)
                total.set(total + power)
            scale = reciprocal(total)
            mean = weighted * scale
            for edge, score in logits.scores(row):
                change = heads.load(out[edge]) * scale * (heads.load(gradient[edge]) - mean)
                change = leak(score, loops.factor, change)
                heads.store(out[edge], change)
                changes.set(changes + change)
            with loops.code.when(row_sums.rows):
                heads.store(row_sums[row], changes)


@kernel
def pull_back(team: Team, arguments: tuple[Any, ...]) -> None:
    """From the weights' gradient, that of each edge's score, and its sum over each row."""
    _pull_back(team, arguments)
