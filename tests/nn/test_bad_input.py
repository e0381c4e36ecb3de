import numpy as np
import pytest
import torch
from graphs import NODES, edges

import passband as pb
from passband.kernels import lists, sweep
from passband.nn.ops import pattern

X, EDGES = torch.ones(NODES, 8), edges()
COUNT = EDGES.shape[1]
LAYERS = {
    "gcn": lambda: pb.nn.GCNConv(8, 8),
    "cheb": lambda: pb.nn.ChebConv(8, 8, 3),
    "chebnet": lambda: pb.nn.SpectralConv(8, 8, "chebnet"),
    "cayley": lambda: pb.nn.CayleyConv(8, 8),
    "appnp": lambda: pb.nn.APPNP(2, 0.1),
    "gat": lambda: pb.nn.GATConv(8, 8),
    "gin": lambda: pb.nn.GINConv(torch.nn.Linear(8, 8)),
}


@pytest.fixture
def no_kernels(monkeypatch):
    pb.nn.clear_cache()
    for module, name in [(sweep, "sweep"), (lists, "compare")]:
        monkeypatch.setattr(module, name, None)
    monkeypatch.setattr(pattern, "sort_by_row", None)


def csr(starts, columns):
    parts = torch.tensor(starts), torch.tensor(columns), torch.ones(len(columns))
    return torch.sparse_csr_tensor(*parts, (NODES, NODES), check_invariants=False)


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize(
    ("x", "edge_index", "words"),
    [
        (X, torch.tensor([[0, NODES], [1, 2]]), "index 13, which is out of range for 13 nodes"),
        (X, torch.tensor([[0, 1], [2**32, 2]]), "index 4294967296"),
        (X, torch.tensor([[0, 1], [-1, 2]]), "negative index -1"),
        (X, EDGES.T, r"shape \(2, edges\).*transpose it"),
        (X, EDGES[0], r"shape \(2, edges\)"),
        (X, EDGES.float(), "edge_index must have an integer dtype"),
        (X, EDGES.bool(), "edge_index must have an integer dtype"),
        (X, EDGES.numpy(), "edge_index must be a tensor, not ndarray"),
        (X, None, "edge_index must be a tensor"),
        (X, EDGES.to("meta"), "edge_index is on meta"),
        (X, torch.eye(5).to_sparse_csr(), "13"),
        (X, csr([0] * NODES + [1], [NODES]), "out of range for 13 columns"),
        (X, csr([0, 9] + [1] * (NODES - 1), [0]), "row pointers"),
        (X[:, 0], EDGES, r"x must have shape \(nodes"),
        (X.long(), EDGES, "x must have a floating-point dtype"),
        (X.numpy(), EDGES, "x must be a tensor"),
        (None, EDGES, "x must be a tensor"),
    ],
)
def test_bad_graphs_and_features(no_kernels, name, x, edge_index, words):
    with pytest.raises(pb.PassbandError, match=words):
        LAYERS[name]()(x, edge_index)


@pytest.mark.parametrize("name", ["gcn", "cheb", "chebnet", "gat"])
def test_features_that_do_not_suit_the_weights(no_kernels, name):
    with pytest.raises(pb.PassbandError, match=r"\(nodes, 8\), not \(13, 5\)"):
        LAYERS[name]()(X[:, :5], EDGES)
    with pytest.raises(pb.PassbandError, match=r"x has dtype torch\.float64"):
        LAYERS[name]()(X.double(), EDGES)


@pytest.mark.parametrize("name", ["gcn", "cheb", "chebnet", "appnp"])
def test_bad_weights(no_kernels, name):
    for edge_index, weights, words in [
        (EDGES, torch.ones(COUNT - 1), "one for each edge"),
        (EDGES, torch.ones(COUNT, 2), "one for each edge"),
        (EDGES, torch.ones(COUNT).long(), "floating-point"),
        (torch.eye(NODES).to_sparse(), torch.ones(NODES), "holds its own weights"),
    ]:
        with pytest.raises(pb.PassbandError, match=words):
            LAYERS[name]()(X, edge_index, weights)


@pytest.mark.parametrize("name", ["cheb", "chebnet"])
def test_bad_batches(name):
    zeros, two = torch.zeros(NODES).long(), torch.tensor([2.0, 2.0])
    for arguments, words in [
        ({"batch": zeros[1:]}, r"batch must have shape \(13,\)"),
        ({"batch": zeros.float()}, "integer dtype"),
        ({"batch": zeros + 2, "lambda_max": two}, "out of range for 2 values of lambda_max"),
        ({"batch": zeros - 1, "lambda_max": two}, "negative index"),
        ({"lambda_max": two}, "needs the batch vector"),
        ({"lambda_max": "2"}, "number or a tensor"),
    ]:
        with pytest.raises(pb.PassbandError, match=words):
            LAYERS[name]()(X, EDGES, **arguments)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: pb.nn.GCNConv(8, 8, aggr="max"), "aggr='max' is not supported"),
        (lambda: pb.nn.GATConv(8, 8, aggr="mean"), "aggr='mean' is not supported"),
        (lambda: pb.nn.GCNConv(8, 8)((X, X), EDGES), "bipartite"),
        (lambda: pb.nn.GCNConv(8, 8, node_dim=1)(X, EDGES), "node_dim=1"),
        (lambda: LAYERS["gin"]()(X, EDGES, (5, 5)), r"size is \(5, 5\)"),
        (lambda: LAYERS["gin"]()((X, X[:, :3]), EDGES), "targets' x must have shape"),
        (lambda: LAYERS["gat"]()((X, X[:3]), EDGES), "out of range for 3 nodes"),
        (lambda: LAYERS["gat"]()(X[None], EDGES), "two axes"),
        (lambda: pb.nn.GATConv(8, 8, edge_dim=2)(X, EDGES, X), "edge_attr must have shape"),
        (lambda: pb.nn.SpectralConv(8, 8, "chebnot"), "did you mean 'chebnet'"),
        (lambda: pb.nn.SpectralConv(8, 8, "gat"), "GATConv"),
        (lambda: pb.nn.SpectralConv(-1, 8, "heat"), "in_channels"),
        (lambda: pb.nn.SpectralConv(8, 8, "heat", mode="all"), "unknown mode"),
        (lambda: pb.nn.SpectralConv(8, 8, "chebnet", add_self_loops=True), "no add_self_loops"),
        (lambda: pb.nn.SpectralConv(8, 8, "gcn").response([0, 1]), "gcn has no curve"),
        (lambda: pb.nn.SpectralConv(8, 8, np.eye(3))(X), "x has 13 nodes"),
        (lambda: pb.nn.SpectralConv(8, 8, lambda f: f < 1)(X, EDGES), "too sharp"),
        (lambda: pb.nn.CayleyConv(8, 8, h=0), "h must be"),
        (lambda: LAYERS["cayley"]()(X, edges("directed")), "needs an undirected graph"),
        (lambda: LAYERS["cayley"]()(X, EDGES, torch.rand(COUNT)), "needs an undirected graph"),
        (lambda: LAYERS["cayley"]()(X, EDGES, -torch.ones(COUNT)), "not negative"),
        (lambda: LAYERS["chebnet"]()(X, EDGES, batch=torch.arange(NODES)), "joins two different"),
        (lambda: pb.nn.FreeSpectralConv(8, 8, pb.path(3), k=4), "from 1 to 3"),
        (lambda: pb.nn.accelerate("model"), "expected a torch module"),
    ],
)
def test_other_mistakes(call, words):
    with pytest.raises(pb.PassbandError, match=words):
        call()
