"""The gradient of λmax for learned edge weights: that of ``vᵀLv``, with the eigenvector held."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from passband.base.arrays import Array
from passband.graph.graph import Graph
from passband.graph.laplacians import Laplacian
from passband.nn.inputs.undirected import undirected_pairs

_DENSE_NODES = 100


def top_eigenvectors(graph: Graph, kind: Laplacian) -> Array:
    """Each member's unit eigenvector for its λmax, end to end."""
    from scipy.sparse.linalg import eigsh  # A slow import that few models need.

    matrix, vectors = kind.matrix(graph).scipy, []
    for first, last in pairwise(graph.offsets):
        member = matrix[first:last, first:last]
        if last - first <= _DENSE_NODES:
            vectors.append(np.linalg.eigh(member.toarray())[1][:, -1])
        elif graph.degrees[first:last].any():
            start = np.random.default_rng(0).standard_normal(last - first)
            vectors.append(eigsh(member, 1, which="LA", v0=start, tol=1e-9)[1][:, 0])
        else:
            vectors.append(np.zeros(last - first))
    return np.concatenate(vectors)


def quotient_terms(
    sources: Tensor, targets: Tensor, weights: Tensor, vector: Tensor, kind: Laplacian
) -> tuple[Tensor, Tensor]:
    """One end of each undirected edge, and that edge's term of ``vᵀLv``."""
    low, high, undirected = undirected_pairs(sources, targets, weights, len(vector))
    degrees = torch.zeros_like(vector).index_add(0, low, undirected).index_add(0, high, undirected)
    vector = vector * kind.mass(degrees.masked_fill(degrees == 0, 1)).rsqrt()
    return low, undirected * (vector[low] - vector[high]).square()
