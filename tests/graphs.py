"""Edge lists as PyG users have them, and a comparison of outputs and gradients."""

import torch
from torch.testing import assert_close

NODES = 13
KINDS = ["undirected", "directed", "looped", "duplicated", "empty", "star"]


def edges(kind="undirected", nodes=NODES, count=30, seed=0):
    """The last node has no edges, except in the star."""
    random = torch.Generator().manual_seed(seed)
    ends = torch.randint(nodes - 1, (2, count), generator=random)
    ends = ends[:, ends[0] != ends[1]].unique(dim=1)
    ends = ends[:, torch.randperm(ends.shape[1], generator=random)]
    others = torch.arange(1, nodes)
    return {
        "undirected": torch.cat([ends, ends.flip(0)], 1).unique(dim=1),
        "directed": ends,
        "looped": torch.cat([ends[:, :9], torch.tensor([[0, 3], [0, 3]]), ends[:, 9:]], 1),
        "duplicated": torch.cat([ends, ends[:, :7], torch.tensor([[2, 2], [2, 2]])], 1),
        "empty": ends[:, :0],
        "star": torch.stack([others, 0 * others]),
    }[kind]


def symmetric_weights(edge_index):
    return 0.5 + (edge_index.sum(0) % 5).double() / 3


def to_dense(edge_index, weights=None, nodes=NODES):
    """``C[target, source]``."""
    weights = torch.ones(edge_index.shape[1]).double() if weights is None else weights
    return weights.new_zeros(nodes, nodes).index_put(tuple(edge_index.flip(0)), weights, True)


def features(*shape, dtype=torch.float64):
    return torch.randn(*shape, dtype=dtype, requires_grad=True)


def randomized(layer):
    """In float64, with no parameter left at a start such as zero."""
    with torch.no_grad():
        for parameter in layer.double().parameters():
            parameter += 0.3 * torch.randn_like(parameter)
    return layer


def assert_same(out, expected, inputs, expected_inputs=None, tolerance=1e-9):
    """Equal outputs, and equal gradients for every input."""
    assert_close(out, expected, rtol=tolerance, atol=tolerance)
    direction = torch.randn_like(out)
    found, wanted = (
        torch.autograd.grad(y, list(wrt), direction, materialize_grads=True, retain_graph=True)
        for y, wrt in ((out, inputs), (expected, expected_inputs or inputs))
    )
    assert_close(found, wanted, rtol=tolerance, atol=tolerance)
