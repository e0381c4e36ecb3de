"""Models whose features are not one matrix: by kind of node, in tables, or in several inputs."""

import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from jacobians import adjacency, assert_gain
from numpy.testing import assert_allclose
from torch.testing import assert_close
from torch_geometric.data import HeteroData
from torch_geometric.transforms import ToUndirected

import passband as pb
from passband.probing import probed_model


class TwoLayers(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.one, self.two = pyg.SAGEConv((-1, -1), 4), pyg.SAGEConv((-1, -1), 3)

    def forward(self, x, edge_index):
        return self.two(self.one(x, edge_index).tanh(), edge_index)


def papers(count, authors, edges):
    """A paper's class is that of its authors."""
    data, written = HeteroData(), torch.arange(edges) % count
    data["paper"].x, data["paper"].y = torch.randn(count, 2), torch.arange(count) % 3
    data["author"].x = torch.randn(authors, 3) + torch.eye(3)[torch.arange(authors) % 3]
    by = 3 * torch.randint(authors // 3, (edges,)) + written % 3
    data["author", "writes", "paper"].edge_index = torch.stack([by, written])
    data["paper", "cites", "paper"].edge_index = torch.randint(count, (2, count))
    return ToUndirected()(data)


def hetero_model(data):
    model = pyg.to_hetero(TwoLayers(), data.metadata())
    model(data.x_dict, data.edge_index_dict)
    return model


def test_a_model_from_to_hetero():
    data = papers(9, 6, 20)
    model = hetero_model(data).double()
    data["paper"].x, data["author"].x = data["paper"].x.double(), data["author"].x.double()
    writes, cites = data["writes"].edge_index, data["cites"].edge_index
    matrix = adjacency(torch.cat([writes + torch.tensor([[0], [6]]), cites + 6], 1), 15)
    x = torch.block_diag(data["author"].x, data["paper"].x)

    def outputs(x):
        return model({"author": x[:6, :3], "paper": x[6:, 3:]}, data.edge_index_dict)

    found = pb.probe(model, data)
    assert_gain(found.overall, lambda x: outputs(x)["paper"], x, matrix)
    layer = model.one.author__writes__paper
    own = found.layers["one.author__writes__paper"]
    assert_gain(own, lambda x: layer((x[:6, :3], x[6:, 3:]), writes), x, matrix)
    found = pb.probe(model, data.x_dict, data.edge_index_dict)
    assert_gain(found.overall, lambda x: torch.cat([*outputs(x).values()]), x, matrix)


def test_a_heterogeneous_model_is_diagnosed_and_repaired():
    data = papers(600, 300, 2400)
    part = torch.randperm(600) % 3
    data["paper"].train_mask, data["paper"].val_mask = part == 0, part == 1
    model = hetero_model(data)
    assert pb.probe(model, data, tolerance=0.9).diagnosis == "untrained"
    reordered = dict(reversed(data.x_dict.items()))
    before, after = (m(reordered, data.edge_index_dict) for m in (model, pb.repair(model, data)))
    assert_close(after["author"], before["author"])
    assert (after["paper"].argmax(1) == data["paper"].y)[part == 2].double().mean() > 0.9


@pytest.mark.parametrize("unconnected", [0, 2])
def test_lightgcn_in_closed_form(unconnected):
    """It averages the powers of ``1 - λ``, in each of its 4 channels."""
    edge_index = torch.tensor(np.array(pb.karate().adjacency.nonzero())).long()
    model = pyg.models.LightGCN(34 + unconnected, 4, 2).double()
    found = pb.probe(model, edge_index, forward=model.get_embedding)
    step = 1 - found.frequencies
    assert_allclose(found.overall.gain, 2 * np.abs(1 + step + step**2) / 3, atol=1e-6)
    assert found.density.sum() == 34 + unconnected
    assert pb.probe(model, edge_index).overall.verdict == "low-pass"


def test_tables_of_users_and_items_are_one_input(small):
    x, edge_index, matrix = small

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.users, self.items = torch.nn.Embedding(5, 4), torch.nn.Embedding(8, 4)
            self.conv = pyg.GATConv(4, 2)

        def forward(self, edge_index):
            return self.conv(torch.cat([self.users.weight, self.items.weight]), edge_index)

    model = Model().double()
    recorder = pb.Recorder(model, edge_index)
    # The tables change after the recorder is made, as they do in training.
    model.users.weight.data, model.items.weight.data = x[:5], x[5:]
    assert_gain(recorder.record().overall, lambda h: model.conv(h, edge_index), x, matrix)


def test_a_second_input_of_the_model_counts(small):
    (x, edge_index, matrix), layer = small, pyg.GCN2Conv(4, alpha=0.99).double()
    found = pb.probe(layer, x, 2 * x, edge_index)
    both = torch.cat([x, 2 * x], 1)
    assert_gain(found.overall, lambda h: layer(*h.chunk(2, 1), edge_index), both, matrix)
    assert found.layers["GCN2Conv"].verdict == "all-pass"


def test_a_large_star_in_closed_form(monkeypatch):
    """Its lowest and highest band hold one eigenvalue each, and its layers take the kernels."""
    monkeypatch.setattr(probed_model, "_ACCELERATED_EDGES", 0)
    leaves = torch.arange(1, 20_000)
    edge_index = torch.stack([0 * leaves, leaves])
    layer = pyg.ChebConv(6, 12, 2)
    found = pb.probe(layer, torch.randn(20_000, 6), torch.cat([edge_index, edge_index.flip(0)], 1))
    first, second = (lin.weight.detach() for lin in layer.lins)
    wanted = [float((first + step * second).norm()) for step in (-1, 0, 1)]
    assert_allclose(found.overall.gain[[0, 16, 32]], wanted, rtol=0.05)
    assert (np.abs(found.overall.gain - np.repeat(wanted, [1, 31, 1])) < 4 * found.overall.stderr)[
        ::16
    ].all()
    assert type(layer) is pyg.ChebConv
