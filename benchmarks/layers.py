"""Each layer against PyG, forward and backward."""

from functools import partial

import torch
import torch_geometric.nn as pyg

import passband as pb
from benchmarks.common import header, row, seconds, times
from benchmarks.steps import Step, pyg_steps, race, skewed_edge_index

SIZES = {"Cora's size": (2708, 5278), "169k nodes": (169_343, 1_166_243)}


def makers(library, inputs, outputs):
    heads = 8 if outputs % 8 == 0 else 1
    return {
        "ChebConv": partial(library.ChebConv, inputs, outputs, 5),
        "GATConv": partial(library.GATConv, inputs, outputs // heads, heads),
        "GCNConv": partial(library.GCNConv, inputs, outputs),
        "GINConv": lambda: library.GINConv(torch.nn.Linear(inputs, outputs)),
        "APPNP": partial(library.APPNP, 10, 0.1),
    }


def contestants(name, x, edge_index, outputs, compiling=True):
    ours, theirs = (makers(library, x.shape[1], outputs)[name] for library in (pb.nn, pyg))
    can_cache = name in ("GCNConv", "APPNP")
    return Step(ours(), x, edge_index), pyg_steps(
        theirs, x, edge_index, can_cache, name != "ChebConv", compiling
    )


class LinearAPPNP(pyg.APPNP):
    """What ``SpectralConv`` computes on PageRank."""

    def __init__(self, **options):
        super().__init__(10, 0.1, **options)
        self.lin, self.bias = pyg.Linear(64, 64, bias=False), torch.nn.Parameter(torch.zeros(64))

    def forward(self, x, edge_index):
        return super().forward(self.lin(x), edge_index) + self.bias


def run(_):
    header("Layer", "Graph", "passband", "PyG", "Its set-up", "Ratio", "Peak MB", "PyG's peak MB")
    for size, (nodes, edges) in SIZES.items():
        x, edge_index = torch.randn(nodes, 64, requires_grad=True), skewed_edge_index(nodes, edges)
        for name in ["ChebConv", "GATConv", "GCNConv", "GINConv", "PageRank"]:
            if name == "PageRank":
                layer = pb.nn.SpectralConv(64, 64, "pagerank", add_self_loops=True)
                ours, theirs = (
                    Step(layer, x, edge_index),
                    pyg_steps(LinearAPPNP, x, edge_index, True),
                )
            else:
                ours, theirs = contestants(name, x, edge_index, 64)
            own, best, time = race(ours, theirs)
            memory = ["", ""]
            if nodes > 100_000:
                memory = [f"{step.peak_megabytes():,.0f}" for step in (ours, theirs[best])]
            row(name, size, seconds(own), seconds(time), best, times(time / own), *memory)
