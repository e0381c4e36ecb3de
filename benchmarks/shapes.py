"""The drop-in layers at other widths and on other graphs, against PyG's fastest set-up."""

import torch
from torch_geometric.utils import grid, remove_self_loops, to_undirected

import passband as pb
from benchmarks.common import header, row, times
from benchmarks.layers import contestants
from benchmarks.steps import race, skewed_edge_index

LAYERS = ["ChebConv", "GATConv", "GCNConv", "GINConv", "APPNP"]


def edge_index_of(graph):
    return torch.tensor(graph.adjacency.tocoo().coords).long()


def run(data):
    cora, medium = edge_index_of(pb.load_dataset("cora", data)), skewed_edge_index(30_000, 200_000)
    cases = [("Cora", cora, *widths) for widths in [(1, 1), (7, 7), (100, 100), (1433, 16)]]
    cases += [("30k nodes", medium, width, width) for width in (1, 7, 100)]
    hub = torch.stack([torch.arange(1, 20_000), torch.zeros(19_999).long()])
    cases += [
        ("Tolokers", edge_index_of(pb.load_dataset("tolokers", data)), 64, 64),
        ("Karate", edge_index_of(pb.karate()), 16, 16),
        ("Star, 20k nodes", to_undirected(hub), 32, 32),
        ("Grid, 40k nodes", remove_self_loops(grid(200, 200)[0])[0], 256, 256),
    ]
    header("Graph", "Channels", *LAYERS)
    for label, edge_index, inputs, outputs in cases:
        x = torch.randn(int(edge_index.max()) + 1, inputs, requires_grad=True)
        cells = []
        for name in LAYERS:
            own, _, time = race(*contestants(name, x, edge_index, outputs), budget=0.5)
            cells.append(times(time / own))
        row(label, f"{inputs:,} → {outputs}", *cells)
