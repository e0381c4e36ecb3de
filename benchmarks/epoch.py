"""A whole ChebNet epoch over 3,000 shuffled planar graphs of 200 nodes, batching included."""

from functools import partial
from itertools import pairwise

import numpy as np
import torch
import torch_geometric.nn as pyg
from scipy.spatial import Delaunay
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.utils import to_undirected

import passband as pb
from benchmarks.common import clock, header, row, seconds, times
from benchmarks.steps import race


def planar_graphs(count=3000, nodes=200):
    random = np.random.default_rng(0)
    for label in random.integers(2, size=count):
        faces = torch.from_numpy(Delaunay(random.random((nodes, 2))).simplices).long()
        edge_index = to_undirected(torch.stack([faces.flatten(), faces.roll(1, 1).flatten()]))
        yield Data(torch.randn(nodes, 1), edge_index, y=torch.tensor([float(label)]))


class ChebNet(torch.nn.Module):
    """Three layers of 32, 64 and 64 channels, mean pooling, and two linear layers."""

    def __init__(self, make, dropout):
        super().__init__()
        self.convs = torch.nn.ModuleList(make(*widths) for widths in pairwise([1, 32, 64, 64]))
        self.dropout = torch.nn.Dropout(dropout)
        self.head = torch.nn.Sequential(
            torch.nn.Linear(64, 10), torch.nn.ReLU(), torch.nn.Linear(10, 1)
        )

    def forward(self, x, edge_index, batch, graphs):
        for conv in self.convs:
            x = conv(self.dropout(x), edge_index, batch=batch).relu()
        return self.head(pyg.global_mean_pool(x, batch, graphs))[:, 0]


def trainer(model, graphs):
    optimizer = torch.optim.Adam(model.parameters(), 0.001)
    loader = DataLoader(graphs, 64, shuffle=True)

    def epoch():
        for batch in loader:
            optimizer.zero_grad()
            out = model(batch.x, batch.edge_index, batch.batch, batch.num_graphs)
            torch.nn.functional.binary_cross_entropy_with_logits(out, batch.y).backward()
            optimizer.step()

    return epoch


def run(_):
    graphs = list(planar_graphs())
    header("Layers", "Dropout", "passband", "PyG", "Its set-up", "Ratio")
    for dropout in (0.0, 0.2):
        torch.compiler.reset()
        make = partial(ChebNet, partial(pyg.ChebConv, K=5), dropout)
        theirs = {
            "edge_index": trainer(make(), graphs),
            "compiled": trainer(torch.compile(make(), dynamic=True), graphs),
        }
        own, best, time = race(trainer(pb.nn.accelerate(make()), graphs), theirs)
        row("ChebConv", dropout, seconds(own), seconds(time), best, times(time / own))
        if not dropout:
            exact = trainer(ChebNet(partial(pb.nn.SpectralConv, basis="chebnet"), 0), graphs)
            for label in ("first epoch", "later"):
                own = clock(exact)
                row(
                    f"True λmax, {label}", 0.0, seconds(own), seconds(time), best, times(time / own)
                )
