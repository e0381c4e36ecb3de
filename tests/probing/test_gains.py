import re

import graphs
import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from graphs import NODES, randomized
from hypothesis import given, settings
from hypothesis import strategies as st
from jacobians import Chain, adjacency, assert_gain
from numpy.testing import assert_allclose
from torch.nn import Linear, Sequential, Tanh
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.utils import to_dense_adj, to_dense_batch, to_torch_csr_tensor

import passband as pb
from passband.probing.passes import Passes

LAYERS = {
    "GCN": lambda: pyg.GCNConv(4, 3),
    "SAGE": lambda: pyg.SAGEConv(4, 3),
    "SAGE max": lambda: pyg.SAGEConv(4, 3, aggr="max"),
    "GAT": lambda: pyg.GATConv(4, 3, heads=2, dropout=0.5),
    "GATv2": lambda: pyg.GATv2Conv(4, 3, heads=2),
    "Transformer": lambda: pyg.TransformerConv(4, 3, heads=2, beta=True),
    "GIN": lambda: pyg.GINConv(Sequential(Linear(4, 5), Tanh(), Linear(5, 3))),
    "Cheb": lambda: pyg.ChebConv(4, 3, 4),
    "APPNP": lambda: pyg.APPNP(5, 0.2),
    "SG cached": lambda: pyg.SGConv(4, 3, 2, cached=True),
    "SSG": lambda: pyg.SSGConv(4, 3, 0.1, 3),
    "ARMA": lambda: pyg.ARMAConv(4, 3, 2, 2),
    "Edge": lambda: pyg.EdgeConv(Sequential(Linear(8, 3), Tanh())),
    "TAG": lambda: pyg.TAGConv(4, 3),
    "Graph": lambda: pyg.GraphConv(4, 3),
    "ResGated": lambda: pyg.ResGatedGraphConv(4, 3),
    "GatedGraph": lambda: pyg.GatedGraphConv(4, 2),
    "AGNN": lambda: pyg.AGNNConv(),
    "GEN": lambda: pyg.GENConv(4, 3),
    "MixHop": lambda: pyg.MixHopConv(4, 2),
    "our GCN": lambda: pb.nn.GCNConv(4, 3),
    "our GAT": lambda: pb.nn.GATConv(4, 4, heads=2),
    "our GIN": lambda: pb.nn.GINConv(Linear(4, 3)),
    "our Cheb": lambda: pb.nn.ChebConv(4, 3, 3),
    "our Cayley": lambda: pb.nn.CayleyConv(4, 3),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layers_agree_with_the_dense_jacobian(name, small):
    x, edge_index, matrix = small
    model = Chain(randomized(LAYERS[name]()))
    model(x, edge_index)
    found = pb.probe(model, x, edge_index)
    model.convs[0].cached = model.convs[0]._cached_x = None
    model.eval()
    assert found.method == "exact"
    assert not found.skipped
    for curve in (found.layers["convs.0"], found.depths["convs.0"], found.overall):
        assert_gain(curve, lambda h: model(h, edge_index), x, matrix)


WIDE = {
    "GCN": lambda: pyg.GCNConv(24, 2),
    "SAGE": lambda: pyg.SAGEConv(24, 2),
    "GIN": lambda: pyg.GINConv(pyg.MLP([24, 3, 2]), 0.4),
    "Cheb": lambda: pyg.ChebConv(24, 2, 4),
    "GATv2": lambda: pyg.GATv2Conv(24, 2, 2),
    "TAG": lambda: pyg.TAGConv(24, 2),
    "our GCN": lambda: pb.nn.GCNConv(24, 3),
    "our GIN": lambda: pb.nn.GINConv(pyg.MLP([24, 3, 2]), 0.4),
    "SAGE max": lambda: pyg.SAGEConv(24, 2, "max"),
}


@pytest.mark.parametrize("name", WIDE)
def test_wide_inputs_are_taken_in_the_span_of_their_weights(name, monkeypatch):
    edge_index, x = graphs.edges("duplicated"), torch.randn(NODES, 24).double()
    layer, widths, pull = randomized(WIDE[name]()).eval(), set(), Passes.__call__

    def spy(self, cotangent):
        widths.update(gradient.shape[1] for gradient in pull(self, cotangent))
        return pull(self, cotangent)

    monkeypatch.setattr(Passes, "__call__", spy)
    found = pb.probe(layer, x, edge_index)
    assert_gain(found.overall, lambda h: layer(h, edge_index), x, adjacency(edge_index, NODES))
    assert (widths == {24}) == (name == "SAGE max")


@pytest.mark.parametrize("kind", [pyg.GCN, pyg.GraphSAGE, pyg.GIN, pyg.GAT])
def test_stock_models_at_every_layer_and_depth(kind, small):
    x, edge_index, matrix = small
    model = randomized(kind(4, 6, 3, 2, dropout=0.5, norm="batch_norm", jk="cat"))
    found = pb.probe(model, x, edge_index)
    model.eval()
    assert list(found.layers) == list(found.depths) == ["convs.0", "convs.1", "convs.2"]
    assert_gain(found.overall, lambda h: model(h, edge_index), x, matrix)
    for name, curve in found.layers.items():
        layer, seen = model.get_submodule(name), []
        with layer.register_forward_hook(lambda _, given, out, s=seen: s.append((given[0], out))):

            def up_to(h, seen=seen):
                model(h, edge_index)
                return seen[-1][1]

            assert_gain(found.depths[name], up_to, x, matrix)
        assert_gain(curve, lambda h, f=layer: f(h, edge_index), seen[0][0], matrix)


def test_a_layers_node_inputs_vary_together(small):
    x, edge_index, matrix = small

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = pyg.GCN2Conv(4, alpha=0.3)

        def forward(self, x, edge_index):
            return self.conv(self.conv(x, x, edge_index).tanh(), x_0=x, edge_index=edge_index)

    model = randomized(Model())
    found = pb.probe(model, x, edge_index)
    assert list(found.layers) == ["conv", "conv #2"]
    assert_gain(found.layers["conv"], lambda h: model.conv(h, h, edge_index), x, matrix)
    both = torch.cat([model.conv(x, x, edge_index).tanh(), x], 1)
    assert_gain(
        found.layers["conv #2"], lambda h: model.conv(*h.chunk(2, 1), edge_index), both, matrix
    )
    assert_gain(found.depths["conv"], lambda h: model.conv(h, h, edge_index), x, matrix)
    assert_gain(found.overall, lambda h: model(h, edge_index), x, matrix)


@settings(max_examples=12)
@given(st.sampled_from(graphs.KINDS), st.integers(0, 99), st.booleans(), st.integers(1, 12))
def test_any_graph_and_width(kind, seed, is_combinatorial, width):
    torch.manual_seed(seed)
    edge_index, laplacian = graphs.edges(kind, seed=seed), ["normalized", "combinatorial"]
    weights, x = torch.rand(edge_index.shape[1]).double(), torch.randn(NODES, width).double()
    model, laplacian = randomized(pyg.GCN(width, 3, 2)).eval(), laplacian[is_combinatorial]
    found = pb.probe(model, x, edge_index, edge_weight=weights, laplacian=laplacian)
    matrix = adjacency(edge_index, NODES, weights)
    assert_gain(found.overall, lambda h: model(h, edge_index, weights), x, matrix, laplacian)


@pytest.mark.parametrize("mode", ["full", "shared", "channel"])
@pytest.mark.parametrize("basis", ["chebnet", "bernstein:4", "cayleynet"])
def test_a_linear_spectral_layer_has_its_closed_form(basis, mode, small):
    _, edge_index, matrix = small
    layer = randomized(pb.nn.SpectralConv(24, 3, basis, mode=mode))
    found = pb.probe(layer, torch.randn(NODES, 24).double(), edge_index)
    expected = layer.gain(found.frequencies, pb.lambda_max(matrix)).detach()
    assert_allclose(found.layers["SpectralConv"].gain, expected, atol=1e-7)


class DenseLayer(torch.nn.Module):
    def __init__(self, inputs, outputs, adj=None):
        super().__init__()
        self.linear = Linear(inputs, outputs)
        self.register_buffer("adj", adj)

    def forward(self, x, adj=None):
        return (self.adj if adj is None else adj) @ self.linear(x)


@pytest.mark.parametrize("where", ["argument", "buffer", "sparse"])
def test_plain_torch_with_an_adjacency_matrix(where, small):
    x, _, matrix = small
    adj = torch.tensor(matrix).to_sparse() if where == "sparse" else torch.tensor(matrix)
    if where == "buffer":
        model, rest = Sequential(DenseLayer(4, 5, adj), Tanh(), DenseLayer(5, 2, adj)).double(), ()
    else:
        model, rest = Chain(DenseLayer(4, 5), DenseLayer(5, 2)).double(), (adj,)
    found = pb.probe(model, x, *rest)
    assert len(found.layers) == 2
    assert_gain(found.overall, lambda h: model(h, *rest), x, matrix)


def test_ways_to_give_the_arguments_agree(small):
    x, edge_index, matrix = small
    model = randomized(pyg.GCN(4, 3, 2))

    class TakesData(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = model

        def forward(self, data):
            data.x = self.inner(data.x, data.edge_index)
            return {"count": 3, "logits": data.x}

    data, csr = Data(x, edge_index), to_torch_csr_tensor(edge_index, size=(NODES, NODES)).double()
    expected = pb.probe(model, x, edge_index).overall.gain
    for found in (
        pb.probe(model, edge_index=edge_index, x=x),
        pb.probe(model, data),
        pb.probe(model, [data]),
        pb.probe(TakesData(), data),
        pb.probe(model, x, csr),
        pb.probe(model, x.to_sparse(), edge_index),
        pb.probe(model, x, forward=lambda h: model(h, edge_index), graph=matrix),
        pb.probe(torch.compile(model), x, edge_index),
    ):
        assert_allclose(found.overall.gain, expected, atol=1e-9)
        assert [name.removeprefix("inner.") for name in found.layers] == ["convs.0", "convs.1"]
    assert data.x is x


class Pooled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gnn = pyg.GAT(4, 4, 2, heads=2)

    def forward(self, x, edge_index, batch):
        return pyg.global_max_pool(self.gnn(x, edge_index), batch).log_softmax(1)


def collection(count=5):
    sizes = 4 + np.arange(count) % 7
    edges = [graphs.edges(nodes=n, count=2 * n, seed=s) for s, n in enumerate(sizes.tolist())]
    return [
        Data(torch.randn(n, 4).double(), e, y=torch.zeros(1))
        for n, e in zip(sizes, edges, strict=True)
    ]


def test_a_loader_with_pooled_outputs():
    model, members = randomized(Pooled()).eval(), collection()
    whole = Batch.from_data_list(members)
    matrix = adjacency(whole.edge_index, whole.num_nodes)
    for source in (whole, DataLoader(members, 2, shuffle=True), members):
        found = pb.probe(model, source)
        assert found.graph.startswith("5 graphs")
        assert found.label_energy is None
        assert_gain(
            found.overall, lambda h: model(h, whole.edge_index, whole.batch), whole.x, matrix
        )


def test_graphs_that_a_norm_couples_are_still_exact():
    whole = Batch.from_data_list(collection())
    model = randomized(Chain(pyg.GCNConv(4, 3), pyg.GCNConv(3, 2), between=pyg.PairNorm()))
    matrix = adjacency(whole.edge_index, whole.num_nodes)
    assert_gain(
        pb.probe(model, whole).overall, lambda h: model(h, whole.edge_index), whole.x, matrix
    )


def test_a_dense_batch_loses_its_padding():
    whole = Batch.from_data_list(collection())
    sparse, padded = randomized(pyg.GCNConv(4, 3)), pyg.DenseGCNConv(4, 3).double()
    padded.load_state_dict(sparse.state_dict())
    x, mask = to_dense_batch(whole.x, whole.batch)
    found = pb.probe(padded, x, to_dense_adj(whole.edge_index, whole.batch).double(), mask=mask)
    assert_allclose(found.overall.gain, pb.probe(sparse, whole).overall.gain, atol=1e-9)


def assert_covers(found, exact, tolerance=0.05):
    for curve, truth in zip(found.curves, exact.curves, strict=True):
        error = np.abs(curve.gain - truth.gain)
        assert np.nanmax(error[exact.density > 5]) < tolerance * truth.peak
        assert np.nansum(error > 3 * curve.stderr) <= 1


@pytest.mark.parametrize("make", [pyg.GCN, pyg.GraphSAGE, pyg.GAT])
def test_an_estimate_is_within_its_error_bars(make, skewed):
    graph = skewed(600, 1500, power=0.3)
    arguments = (
        make(80, 20, 2, 3),
        torch.randn(600, 80),
        torch.tensor(np.array(graph.adjacency.nonzero())).long(),
    )
    found = pb.probe(*arguments)
    assert found.method == "estimate"
    assert_covers(found, pb.probe(*arguments, method="exact", bands=33))
    assert_allclose(pb.probe(*arguments).gain, found.gain, rtol=1e-4)


@pytest.mark.parametrize("count", [1, 40])
def test_an_estimate_of_pooled_outputs(count):
    model, loader = randomized(Pooled()), DataLoader(collection(count), 16)
    found = pb.probe(model, loader, method="estimate", bands=9, tolerance=0.05)
    exact = pb.probe(model, loader, method="exact", bands=9)
    assert np.nanmax(np.abs(found.overall.gain - exact.overall.gain)) < 0.05 * exact.overall.peak


def test_an_estimate_on_cora_has_the_closed_form(dataset):
    graph, layer = dataset("cora"), pb.nn.SpectralConv(1433, 8, "jacobi:4")
    edge_index = torch.tensor(np.array(graph.adjacency.nonzero()))
    found = pb.probe(layer, torch.tensor(graph.features), edge_index).overall
    expected = pb.profile(graph, layer.gain, "exact", 33).gain[0]
    assert np.abs(found.gain - expected).max() < 0.05 * expected.max()


def test_a_lone_towering_eigenvalue_is_judged_against_itself():
    ends = torch.from_numpy(np.array(pb.communities(1, 150).adjacency.nonzero())).long()
    found = pb.probe(pb.nn.Network(8, 3, hidden=8), torch.randn(150, 8), ends, method="estimate")
    (miss,) = re.findall(r"within ([\d.]+)%", found.note)
    assert float(miss) < 300 * np.nanmax(found.stderr.T / np.nanmax(found.gain, axis=1))
