"""A probe's answer from the dense Jacobian and NumPy's eigenvectors."""

import dense
import numpy as np
import torch
from graphs import to_dense
from numpy.testing import assert_allclose


def adjacency(edge_index, nodes, weights=None):
    matrix = to_dense(edge_index, weights, nodes).numpy()
    matrix = np.maximum(matrix, matrix.T) * (1 - np.eye(nodes))
    return matrix if weights is not None else np.sign(matrix)


def gain(function, x, matrix, kind="normalized"):
    """The distinct eigenvalues, and the gain at each."""
    jacobian = torch.autograd.functional.jacobian(function, x.detach())
    by_node = jacobian.reshape(-1, len(matrix), x.numel() // len(matrix)).double().numpy()
    gram = np.einsum("oic,ojc->ij", by_node, by_node)
    values, pools = dense.projectors(dense.laplacian(matrix, kind))
    return values, np.sqrt([max(np.trace(p @ gram), 0) / np.trace(p) for p in pools])


def assert_gain(curve, function, x, matrix, kind="normalized", tolerance=1e-7):
    values, expected = gain(function, x, matrix, kind)
    assert_allclose(curve.frequencies, values, atol=1e-8)
    assert_allclose(curve.gain, expected, atol=tolerance * expected.max())


class Chain(torch.nn.Module):
    """Layers with an activation between them."""

    def __init__(self, *layers, between=torch.relu_):
        super().__init__()
        self.convs, self.between = torch.nn.ModuleList(layers), between

    def forward(self, x, edge_index, upto=None):
        for index, conv in enumerate(self.convs[:upto]):
            x = conv(self.between(x) if index else x, edge_index)
        return x
