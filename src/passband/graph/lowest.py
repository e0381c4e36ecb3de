"""The lowest eigenpairs of a graph that is too large for all of them."""

import math

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.base.memory import require_memory
from passband.graph.graph import Graph
from passband.graph.lambda_max import upper_bound
from passband.graph.laplacians import Laplacian
from passband.graph.series import apply_series
from passband.graph.spectrum import component_sizes, eigenbasis

_DENSE_NODES = 1500
_RESIDUAL = 1e-9
# How much one round may amplify λ = 0 over the unwanted frequencies.
_GROWTH = 1e7
_MOST_ROUNDS = 100


def lowest_eigenpairs(graph: Graph, count: int, kind: Laplacian) -> tuple[Array, Array]:
    """The ``count`` lowest eigenvalues, ascending, and their eigenvectors as columns."""
    require_memory(48.0 * graph.num_nodes * (count + 8), f"a basis of {count:,} eigenvectors")
    if component_sizes(graph)[0][-1] > max(_DENSE_NODES, 16 * count):
        return _subspace_iteration(graph, count, kind)
    basis = eigenbasis(graph, kind, "keep fewer eigenvectors")
    which = basis.ascending[:count]
    return basis.values[which], basis.dense(which)


def _subspace_iteration(graph: Graph, count: int, kind: Laplacian) -> tuple[Array, Array]:
    """With a Chebyshev filter. Unlike Lanczos, a block finds every copy of an eigenvalue."""
    top, laplacian = upper_bound(graph, kind), kind.matrix(graph).scipy
    block = np.random.default_rng(0).standard_normal((graph.num_nodes, count + count // 2 + 8))
    for _ in range(_MOST_ROUNDS):
        block = np.linalg.qr(block).Q
        image = laplacian @ block
        values, rotation = np.linalg.eigh(block.T @ image)
        block = block @ rotation
        residuals = image @ rotation[:, :count] - block[:, :count] * values[:count]
        if np.linalg.norm(residuals, axis=0).max() <= _RESIDUAL * top:
            return values[:count].clip(0), block[:, :count]
        # The filter damps all above the cut. Keep the cut clear of the wanted eigenvalues, even
        # if the last of them has more copies than the block has columns.
        cut = min(max(values[-1], values[count - 1] + 1e-5 * top), 0.9 * top)
        shift = (top + cut) / (top - cut)
        coefficients = np.zeros((1, math.ceil(math.acosh(_GROWTH) / math.acosh(shift)) + 1))
        coefficients[0, -1] = 1
        unwanted = kind.matrix(graph, np.float64, 2 / (top - cut), -shift)
        block = apply_series(unwanted, coefficients, block)[0]
    raise PassbandError(
        f"the lowest {count} eigenvalues lie too close to the next ones to separate"
    )
