import dense
import graphs
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from graphs import NODES, randomized, to_dense
from jacobians import adjacency
from numpy.testing import assert_allclose
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.utils import get_laplacian

import passband as pb
from benchmarks.catalog import BernsteinPropagation, GPRPropagation, TutorialGCN


def attention(layer, x, edge_index):
    _, (ends, weights) = layer(x, edge_index, return_attention_weights=True)
    return [to_dense(ends, head, len(x)).detach().numpy() for head in weights.T]


def through(layer, edge_index, *weights):
    """The matrices of a one-channel linear layer, read off by setting one weight at a time."""
    found = []
    for weight in weights:
        with torch.no_grad():
            for other in weights:
                other.fill_(other is weight)
            columns = [
                layer(e[:, None], edge_index) - layer(0 * e[:, None], edge_index)
                for e in torch.eye(NODES).double()
            ]
        found.append(torch.cat(columns, 1).numpy())
    return found


LINEAR = {
    "gcn": (lambda: pyg.GCNConv(1, 1, improved=True), lambda c: [c.lin.weight]),
    "reversed": (lambda: pyg.GCNConv(1, 1, flow="target_to_source"), lambda c: [c.lin.weight]),
    "our gcn": (lambda: pb.nn.GCNConv(1, 1, improved=True), lambda c: [c.lin.weight]),
    "gin": (lambda: pyg.GINConv(torch.nn.Linear(1, 1), 0.3), lambda c: [c.nn.weight]),
    "sage": (lambda: pyg.SAGEConv(1, 1), lambda c: [c.lin_l.weight, c.lin_r.weight]),
    "cheb": (lambda: pyg.ChebConv(1, 1, 3, "rw"), lambda c: [each.weight for each in c.lins]),
    "tag": (lambda: pyg.TAGConv(1, 1, 3), lambda c: [each.weight for each in c.lins]),
    "ssg": (lambda: pyg.SSGConv(1, 1, 0.2, 3), lambda c: [c.lin.weight]),
    "graph": (lambda: pyg.GraphConv(1, 1), lambda c: [c.lin_rel.weight, c.lin_root.weight]),
    "by hand": (lambda: TutorialGCN(1, 1), lambda c: [c.lin.weight]),
    "accelerated": (lambda: pb.nn.accelerate(pyg.SGConv(1, 1, 2)), lambda c: [c.lin.weight]),
    "ours": (lambda: pb.nn.SpectralConv(1, 1, ["gin", "jacobi:2"]), lambda c: list(c.weight.data)),
    "shared": (
        lambda: pb.nn.SpectralConv(1, 1, "bernstein:3", mode="shared"),
        lambda c: [c.weight],
    ),
}


def assert_supports(supports, matrices, matrix):
    pools = dense.projectors(dense.laplacian(matrix))[1]
    assert supports.mismatch < 1e-9
    assert len(supports.names) == len(matrices)
    for row, expected in enumerate(matrices):
        _, response, gain = dense.profile(pools, expected)
        assert_allclose(supports.profile.response[row], response, atol=1e-7)
        assert_allclose(supports.profile.gain[row], gain, atol=1e-7)
        assert_allclose(
            supports.full_profile.matrix[row], dense.full_profile(pools, expected), atol=1e-6
        )


@pytest.mark.parametrize("kind", ["undirected", "directed", "duplicated"])
@pytest.mark.parametrize("name", LINEAR)
def test_supports_are_the_layers_own_matrices(name, kind):
    make, weights = LINEAR[name]
    layer, edge_index = randomized(make()), graphs.edges(kind)
    (curve,) = pb.probe(layer, torch.randn(NODES, 1).double(), edge_index).layers.values()
    assert not curve.supports.attention_fixed
    matrices = through(layer, edge_index, *weights(layer))
    assert_supports(curve.supports, matrices, adjacency(edge_index, NODES))


@pytest.mark.parametrize("kind", [pyg.GATConv, pyg.GATv2Conv, pb.nn.GATConv])
@pytest.mark.parametrize("concat", [True, False])
def test_each_attention_head(kind, concat, small):
    x, edge_index, matrix = small
    layer = randomized(kind(4, 4, heads=2, concat=concat, residual=True))
    found = pb.probe(layer, x, edge_index)
    (supports,) = found.supports.values()
    assert supports.attention_fixed
    assert "attention is held fixed" in found.notes[0]
    assert_supports(supports, attention(layer, x, edge_index), matrix)


def test_a_users_polynomial_is_one_support(small):
    x, edge_index, matrix = small
    layer = randomized(GPRPropagation(6))
    (supports,) = pb.probe(layer, x, edge_index).supports.values()
    expected = layer(torch.eye(len(x)).double(), edge_index).detach().numpy()
    assert_supports(supports, [expected], matrix)


def test_a_long_chebyshev_series_keeps_its_digits(small):
    x, edge_index, _ = small
    (supports,) = pb.probe(pyg.ChebConv(4, 2, 16), x.float(), edge_index).supports.values()
    assert supports.names[-1].endswith("T15")
    assert supports.mismatch < 1e-5


def test_a_layer_that_works_between_products_gives_each_matrix_once(small):
    x, edge_index, matrix = small
    (supports,) = pb.probe(BernsteinPropagation().double(), x, edge_index).supports.values()
    high = to_dense(*get_laplacian(edge_index, None, "sym", x.dtype, len(x)), len(x)).numpy()
    assert_supports(supports, [2 * np.eye(len(x)) - high, high], matrix)


def test_the_heads_of_a_transformer(small):
    x, edge_index, matrix = small
    layer = randomized(pyg.TransformerConv(4, 3, heads=2))
    (supports,) = pb.probe(layer, x, edge_index).supports.values()
    assert supports.attention_fixed
    assert_supports(supports, attention(layer, x, edge_index), matrix)


def test_a_plausible_but_wrong_support_is_refused(small):
    class Sneaky(pyg.SAGEConv):
        def aggregate(self, inputs, index, dim_size):
            return pyg.MaxAggregation()(inputs, index, dim_size=dim_size)

    x, edge_index, _ = small
    hooked = pyg.SAGEConv(4, 2)
    hooked.register_message_forward_hook(lambda module, inputs, out: 2 * out)
    causes = {
        "maximum": pyg.SAGEConv(4, 2, "max"),
        "no product with a matrix": Sneaky(4, 2),
        "real output": hooked,
    }
    for cause, layer in causes.items():
        found = pb.probe(layer.double(), torch.ones_like(x), edge_index)
        assert not found.supports
        assert cause in found.notes[0]


def test_supports_of_an_estimate_over_a_loader():
    members = [Data(torch.randn(NODES, 3), graphs.edges(seed=seed)) for seed in range(6)]
    found = pb.probe(pyg.ChebConv(3, 2, 3), DataLoader(members, 4), method="estimate", bands=9)
    expected = pb.profile(members, lambda f: 2 * (f - 1) ** 2 - 1, "exact", 9).response[0]
    assert_allclose(found.supports["ChebConv"].profile.response[2], expected, atol=0.03)


def test_heat_map_counts_every_eigenvalue_of_every_graph_and_head():
    members = [Data(torch.randn(NODES, 3).double(), graphs.edges(seed=s)) for s in range(5)]
    layer = randomized(pyg.GATConv(3, 2, heads=2))
    heat = pb.probe(layer, DataLoader(members, 2), method="estimate").supports["GATConv"].heat_map
    expected = np.zeros_like(heat.counts)
    for data in members:
        values, pools = dense.projectors(dense.laplacian(adjacency(data.edge_index, NODES)))
        for head, matrix in enumerate(attention(layer, data.x, data.edge_index)):
            for value, count, response, _ in zip(
                values, *dense.profile(pools, matrix), strict=True
            ):
                cell = (
                    np.abs(heat.levels - response).argmin(),
                    np.abs(heat.frequencies - value).argmin(),
                )
                expected[head][cell] += count
    assert_allclose(heat.counts, expected, atol=1e-9)


@pytest.mark.parametrize("method", ["exact", "estimate"])
@pytest.mark.parametrize("basis", ["cayleynet:order=1", "chebnet:terms=3", "bspline"])
def test_spectral_supports_have_their_designs_profile(basis, method):
    graph = pb.communities(3)
    given = torch.randn(90, 3), torch.tensor(np.array(graph.adjacency.nonzero()))
    found = pb.probe(
        pb.nn.SpectralConv(3, 3, basis, tolerance=1e-3), *given, method=method, bands=9
    )
    (layer,) = found.layers.values()
    own, wanted = layer.supports, pb.profile(graph, basis, "exact", 9)
    np.testing.assert_allclose(own.profile.response, wanted.response, atol=0.03)
    assert not own.profile.spread.any()
    wanted = pb.full_profile(graph, basis, "exact", 9).matrix
    np.testing.assert_allclose(own.full_profile.matrix, wanted, atol=0.03 * np.nanmax(wanted))
