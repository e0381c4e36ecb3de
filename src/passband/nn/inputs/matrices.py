"""The matrices that layers multiply by, with PyG's conventions and gradients for the weights."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from passband.base.errors import PassbandError
from passband.graph.laplacians import Laplacian
from passband.graph.matrices import NormalizedAdjacency
from passband.nn.inputs.checks import MOST_GRAPHS, check_range
from passband.nn.inputs.edges import Edges
from passband.nn.ops.pattern import Matrix, Pattern


def adjacency(edges: Edges) -> Matrix:
    return _derived(edges, Matrix, ())


def gcn_matrix(edges: Edges, loop: float | None = 1.0) -> Matrix:
    """``D^-1/2 A D^-1/2`` with degrees by target, after each node without a loop has got one."""
    return _derived(edges, _normalized, (loop, -0.5, -0.5))


def normalized_adjacency(edges: Edges, stated: NormalizedAdjacency) -> Matrix:
    """A design's matrix, with degrees by target. A node that has a loop gets no second one."""
    edges = edges if stated.weighted else edges._replace(weights=None)
    if not (stated.self_loops or stated.target or stated.source):
        return adjacency(edges)
    loop = 1.0 if stated.self_loops else None
    return _derived(edges, _normalized, (loop, stated.target, stated.source))


def laplacian(edges: Edges, kind: Laplacian) -> Matrix:
    """With self-loops, ``I`` less GCN's matrix. Otherwise PyG's: no loops, degrees by source."""
    if kind.self_loops:
        return _derived(edges, _looped_laplacian, ())
    return _derived(edges, _laplacian, (kind.normalization,))


def scaled_laplacian(
    edges: Edges, normalization: str | None, lambda_max: Tensor | None, batch: Tensor | None
) -> Matrix:
    """``2L/λmax - I``, for one λmax or one for each graph. By default, twice L's largest entry."""
    return _derived(edges, _scaled_laplacian, (normalization,), lambda_max, batch)


def default_lambda_max(
    pattern: Pattern, weights: Tensor, normalization: str | None, batch: Tensor | None
) -> Tensor:
    return _bound(_laplacian(pattern, weights, normalization), batch if not normalization else None)


def _derived(
    edges: Edges, build: Callable[..., Matrix], settings: tuple[Any, ...], *inputs: Tensor | None
) -> Matrix:
    pattern = edges.graph.pattern

    def run(weights: Tensor | None, *rest: Tensor | None) -> Matrix:
        if weights is None:
            one = torch.ones((), dtype=edges.dtype, device=pattern.sources.device)
            weights = one.expand(pattern.size)
        return build(pattern, weights, *settings, *rest)

    return edges.graph.derive((build, edges.dtype, settings), run, edges.weights, *inputs)


def _without_loops(pattern: Pattern, weights: Tensor) -> Tensor:
    """Loops stay in the pattern, which every layer shares, with a weight of zero."""
    loops = pattern.own_loops
    return weights.index_fill(0, loops, 0) if len(loops) else weights


def _power(degrees: Tensor, exponent: float) -> Tensor:
    """Zero for a degree of zero, with a gradient that is not NaN."""
    is_zero = degrees == 0
    return degrees.masked_fill(is_zero, 1).pow(exponent).masked_fill(is_zero, 0)


def _scaled(
    pattern: Pattern, weights: Tensor, degrees: Tensor, at_target: float, at_source: float
) -> Tensor:
    """The entries of ``D^at_target A D^at_source``, in a new tensor."""
    for exponent, ends in ((at_target, pattern.targets), (at_source, pattern.sources)):
        if exponent:
            weights = _power(degrees, exponent).index_select(0, ends).mul_(weights)
    return weights


def _normalized(
    pattern: Pattern, weights: Tensor, loop: float | None, at_target: float, at_source: float
) -> Matrix:
    own = weights.new_full(pattern.shape[:1], loop or 0)
    if loop is not None and len(loops := pattern.own_loops):
        own = own.index_put((pattern.sources[loops],), weights[loops])
        weights = _without_loops(pattern, weights)
    degrees = own.index_add(0, pattern.targets, weights)
    diagonal = None if loop is None else own * _power(degrees, at_target + at_source)
    return Matrix(pattern, _scaled(pattern, weights, degrees, at_target, at_source), diagonal)


def _looped_laplacian(pattern: Pattern, weights: Tensor) -> Matrix:
    matrix = _normalized(pattern, weights, 1.0, -0.5, -0.5)
    assert matrix.diagonal is not None
    return Matrix(pattern, -matrix.values, 1 - matrix.diagonal)


def _laplacian(pattern: Pattern, weights: Tensor, normalization: str | None) -> Matrix:
    weights = _without_loops(pattern, weights)
    degrees = weights.new_zeros(pattern.shape[0]).index_add(0, pattern.sources, weights)
    if normalization is None:
        return Matrix(pattern, -weights, degrees)
    exponents = (-0.5, -0.5) if normalization == "sym" else (0.0, -1.0)
    return Matrix(
        pattern, _scaled(pattern, weights, degrees, *exponents).neg_(), torch.ones_like(degrees)
    )


def _bound(matrix: Matrix, batch: Tensor | None) -> Tensor:
    """Twice the largest entry, of each graph if there is a batch."""
    assert matrix.diagonal is not None
    if not len(matrix.diagonal):
        return matrix.diagonal.new_ones(())
    if batch is None:
        peak = matrix.diagonal.max()
        return 2 * (torch.maximum(peak, matrix.values.max()) if len(matrix.values) else peak)
    entries = torch.cat([matrix.values, matrix.diagonal])
    check_range("batch", batch, MOST_GRAPHS, "graphs")
    graphs = torch.cat([batch[matrix.pattern.sources], batch]).long()
    peaks = entries.new_zeros(int(batch.max()) + 1)
    return 2 * peaks.scatter_reduce(0, graphs, entries, "amax")


def _scaled_laplacian(
    pattern: Pattern,
    weights: Tensor,
    normalization: str | None,
    lambda_max: Tensor | None,
    batch: Tensor | None,
) -> Matrix:
    matrix = _laplacian(pattern, weights, normalization)
    assert matrix.diagonal is not None
    if lambda_max is None:
        lambda_max = _bound(matrix, None if normalization else batch)
    scale = at_edges = 2 * _power(lambda_max.flatten().to(weights.dtype), -1)
    if len(scale) != 1:
        if batch is None:
            raise PassbandError(f"lambda_max has {len(scale)} values, so it needs the batch vector")
        check_range("batch", batch, len(scale), "values of lambda_max")
        scale = scale[batch.long()]
        at_edges = scale.index_select(0, pattern.sources)
    return Matrix(pattern, at_edges * matrix.values, scale * matrix.diagonal - 1)
