"""GAT's softmax over each CSR row, with the heads side by side in one vector."""

from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.kernels.jit import AHEAD, helper, kernel
from passband.kernels.openmp import Team, chunk_rows, share
from passband.kernels.simd import if_greater, load, multiply_add, prefetch, splat, store
from passband.kernels.spmm import Lanes

# The scores of the sources, of the targets and of the edges. The last may be empty.
Scores = tuple[Array, Array, Array]


@helper
def _score(indices: Array, scores: Scores, row: int, edge: int, heads: Lanes) -> Any:
    of_source, of_target, of_edge = scores
    prefetch(of_source, indices[np.uint64(min(edge + AHEAD, len(indices) - 1))], heads)
    score = load(of_source, indices[np.uint64(edge)], heads) + load(of_target, row, heads)
    return score + load(of_edge, edge, heads) if len(of_edge) else score


@helper
def _logit_rows(
    chunk: int,
    chunks: int,
    indptr: Array,
    indices: Array,
    scores: Scores,
    slope: float,
    out: Array,
    heads: Lanes,
) -> None:
    zero, leak = splat(0.0, out, heads), splat(slope, out, heads)
    start, stop = chunk_rows(indptr, chunk, chunks)
    for row in range(start, stop):
        peak = splat(-np.inf, out, heads)
        for edge in range(indptr[row], indptr[row + 1]):
            score = _score(indices, scores, row, edge, heads)
            logit = if_greater(score, zero, score, score * leak)
            store(out, edge, logit)
            peak = if_greater(logit, peak, logit, peak)
        for edge in range(indptr[row], indptr[row + 1]):
            store(out, edge, load(out, edge, heads) - peak)


@kernel
def logits(team: Team, arguments: tuple[Any, ...]) -> None:
    """``LeakyReLU`` of each edge's score, less the largest in its row."""
    share(team, _logit_rows, arguments)


@helper
def _normalize_rows(chunk: int, chunks: int, indptr: Array, weights: Array, heads: Lanes) -> None:
    start, stop = chunk_rows(indptr, chunk, chunks)
    for row in range(start, stop):
        total = splat(0.0, weights, heads)
        for edge in range(indptr[row], indptr[row + 1]):
            total = total + load(weights, edge, heads)
        scale = splat(1.0, weights, heads) / total
        for edge in range(indptr[row], indptr[row + 1]):
            store(weights, edge, load(weights, edge, heads) * scale)


@kernel
def normalize(team: Team, arguments: tuple[Any, ...]) -> None:
    """Make each row's weights sum to one, in place."""
    share(team, _normalize_rows, arguments)


@helper
def _pull_back_rows(
    chunk: int,
    chunks: int,
    indptr: Array,
    indices: Array,
    scores: Scores,
    slope: float,
    weights: Array,
    gradient: Array,
    row_sums: Array,
    heads: Lanes,
) -> None:
    zero, leak = splat(0.0, weights, heads), splat(slope, weights, heads)
    start, stop = chunk_rows(indptr, chunk, chunks)
    for row in range(start, stop):
        mean = total = zero
        for edge in range(indptr[row], indptr[row + 1]):
            mean = multiply_add(load(weights, edge, heads), load(gradient, edge, heads), mean)
        for edge in range(indptr[row], indptr[row + 1]):
            change = load(weights, edge, heads) * (load(gradient, edge, heads) - mean)
            score = _score(indices, scores, row, edge, heads)
            change = if_greater(score, zero, change, change * leak)
            store(gradient, edge, change)
            total = total + change
        store(row_sums, row, total)


@kernel
def pull_back(team: Team, arguments: tuple[Any, ...]) -> None:
    """Turn the weights' gradient into that of the edges' scores, in place, and sum its rows."""
    share(team, _pull_back_rows, arguments)
