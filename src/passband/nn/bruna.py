from typing import Any

import numpy as np
import torch
from torch import Tensor

from passband.base.errors import PassbandError, check_count
from passband.base.memory import require_memory
from passband.base.names import LaplacianName
from passband.graph.graph import as_graph
from passband.graph.laplacians import as_laplacian
from passband.graph.lowest import lowest_eigenpairs
from passband.nn.inputs.checks import check_features
from passband.nn.inputs.edges import read_edges
from passband.nn.inputs.features import dense, nodes_first, restored
from passband.nn.inputs.undirected import undirected_graph
from passband.nn.weights import initialize


class FreeSpectralConv(torch.nn.Module):
    """Bruna's layer, ``H'_j = Σ_i U diag(F_ij) Uᵀ H_i + bias``: a free weight for each eigenvector.

    It is tied to one graph. Its eigenvectors are part of its state, because the weights mean
    nothing beside another choice of them.

    Args:
        graph: A ``Graph``, or whatever makes one.
        k: Keep only the lowest k eigenvectors, which large graphs need.

    Attributes:
        weight: F, shape ``(k, in, out)``.
        frequencies, eigenvectors: Shapes ``(k,)`` and ``(nodes, k)``.
    """

    frequencies: Tensor
    eigenvectors: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        graph: Any,
        k: int | None = None,
        *,
        laplacian: LaplacianName = "normalized",
        bias: bool = True,
    ) -> None:
        super().__init__()
        check_count("in_channels", in_channels, 1)
        check_count("out_channels", out_channels, 1)
        graph, kind = as_graph(graph), as_laplacian(laplacian)
        count = graph.num_nodes if k is None else k
        check_count("k", count, 1, graph.num_nodes)
        require_memory(4.0 * count * in_channels * out_channels, "the layer's weight", "lower k")
        values, vectors = graph.remember(
            ("lowest", count, kind), lambda: lowest_eigenpairs(graph, count, kind)
        )
        self.in_channels, self.out_channels = in_channels, out_channels
        self._edges = graph.indptr, graph.indices, graph.weights
        self.register_buffer("frequencies", torch.tensor(values))
        self.register_buffer("eigenvectors", torch.tensor(vectors).contiguous())
        self.weight = torch.nn.Parameter(torch.empty(count, in_channels, out_channels))
        self.bias = torch.nn.Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        initialize(self.weight, self.bias)

    def forward(
        self, x: Tensor, edge_index: Tensor | None = None, edge_weight: Tensor | None = None
    ) -> Tensor:
        """Edges need not be given. If they are, they must be those of the layer's own graph."""
        check_features(x, self.in_channels, self.weight)
        x = nodes_first(dense(x)).to(self.weight.dtype)
        vectors = self.eigenvectors.to(x.dtype)
        if len(x) != len(vectors):
            raise PassbandError(f"x has {len(x)} nodes, but the layer's graph has {len(vectors)}")
        if edge_index is not None or edge_weight is not None:
            self._check_graph(edge_index, edge_weight, x)
        transform = (vectors.T @ x.flatten(1)).view(len(self.weight), -1, self.in_channels)
        out = (vectors @ (transform @ self.weight).flatten(1)).view(*x.shape[:-1], -1)
        return restored(out if self.bias is None else out + self.bias, self.weight.dtype)

    def response(self) -> Tensor:
        """The learned curves at ``frequencies``: ``(in, out, k)``."""
        return self.weight.permute(1, 2, 0)

    def gain(self) -> Tensor:
        """How much of each of ``frequencies`` the whole layer passes: ``(k,)``."""
        return torch.linalg.matrix_norm(self.weight)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, k={len(self.weight)}"

    @torch.compiler.disable
    def _check_graph(self, edge_index: Any, edge_weight: Any, x: Tensor) -> None:
        edges = read_edges(edge_index, edge_weight, nodes_first(x, 0))
        if torch.is_grad_enabled() and getattr(edges.weights, "requires_grad", False):
            raise PassbandError("this layer's graph is fixed, so edge weights have no gradient")
        given, (indptr, indices, weights) = undirected_graph(edges), self._edges
        is_same = np.array_equal(given.indptr, indptr) and np.array_equal(given.indices, indices)
        found, own = (1 if values is None else values for values in (given.weights, weights))
        if not (is_same and np.allclose(found, own, rtol=1e-6, atol=0)):
            raise PassbandError("this layer is tied to the graph that it was built on")
