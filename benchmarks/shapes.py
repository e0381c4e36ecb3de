"""The drop-in layers at other widths and on other graphs, against PyG's fastest set-up."""

import torch
import torch_geometric.nn as pyg
from torch_geometric.utils import to_undirected

import passband as pb
from benchmarks.common import header, row, times
from benchmarks.layers import contestants, makers
from benchmarks.steps import NewGraphStep, edges_of, race, skewed_edge_index

LAYERS = ["ChebConv", "GATConv", "GCNConv", "GINConv", "APPNP"]


def run(data):
    cora, medium = edges_of(pb.load_dataset("cora", data)), skewed_edge_index(30_000, 200_000)
    cases = [("Cora", cora, *widths) for widths in [(1, 1), (7, 7), (100, 100), (1433, 16)]]
    cases += [("30k nodes", medium, width, width) for width in (1, 7, 100)]
    hub = torch.stack([torch.arange(1, 20_000), torch.zeros(19_999).long()])
    cases += [
        ("Tolokers", edges_of(pb.load_dataset("tolokers", data)), 64, 64),
        ("Karate", edges_of(pb.karate()), 16, 16),
        ("Star, 20k nodes", to_undirected(hub), 32, 32),
        ("Grid, 10k nodes", edges_of(pb.grid(100, 100)), 256, 256),
    ]
    header("Graph", "Channels", *LAYERS)
    for label, edge_index, inputs, outputs in cases:
        x = torch.randn(int(edge_index.max()) + 1, inputs, requires_grad=True)
        cells = []
        for name in LAYERS:
            own, _, time = race(*contestants(name, x, edge_index, outputs), budget=0.5)
            cells.append(times(time / own))
        row(label, f"{inputs:,} → {outputs}", *cells)

    x, cells = torch.randn(10_000, 64, requires_grad=True), []
    graphs = [torch.randint(len(x), (2, 50_000)) for _ in range(8)]
    for name in LAYERS:
        torch.compiler.reset()
        ours, theirs = (makers(library, 64, 64)[name] for library in (pb.nn, pyg))
        set_ups = {
            compiled: NewGraphStep(theirs(), x, graphs, compiled) for compiled in (False, True)
        }
        own, _, time = race(NewGraphStep(ours(), x, graphs), set_ups, budget=0.5)
        cells.append(times(time / own))
    row("10k nodes, new edges in every call", "64 → 64", *cells)
