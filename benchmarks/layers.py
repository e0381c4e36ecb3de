"""Each layer against the faster of PyG and DGL, forward and backward.

DGL needs an environment of its own. Set ``DGL_PYTHON`` to its interpreter, or it is left out.
"""

from dataclasses import replace
from functools import partial

import torch
import torch_geometric.nn as pyg
from torch_geometric.utils import to_torch_csr_tensor

import passband as pb
from benchmarks.catalog import CASES, Case, Example
from benchmarks.common import header, row, seconds, selected, times
from benchmarks.dgl_client import DGL_PYTHON, dgl_steps
from benchmarks.steps import Step, pyg_steps, race_peers, skewed_edge_index

SIZES = {"Cora's size": (2708, 5278), "169k nodes": (169_343, 1_166_243)}
SMALL, LARGE = SIZES
# The huge graph is for cards.
GRAPHS = {"small": (SMALL, *SIZES[SMALL]), "large": (LARGE, *SIZES[LARGE])}
GRAPHS["huge"] = "1M nodes", 1_000_000, 5_000_000
CHANNELS = 64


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
    cached = {"cached": True} if name in ("GCNConv", "APPNP") else None
    matrix = None if name == "ChebConv" else (x, to_torch_csr_tensor(edge_index, size=len(x)))
    example = Example(ours(), (x, edge_index), theirs, cached, matrix)
    return Step(example.layer, x, edge_index), pyg_steps(example, compiling)


class LinearAPPNP(pyg.APPNP):
    """What ``SpectralConv`` computes on PageRank."""

    def __init__(self, **options):
        super().__init__(10, 0.1, **options)
        self.lin, self.bias = pyg.Linear(64, 64, bias=False), torch.nn.Parameter(torch.zeros(64))

    def forward(self, x, edge_index):
        return super().forward(self.lin(x), edge_index) + self.bias


_NAMES = ["SAGEConv", "SAGEConv, max", "GraphConv", "GCN2Conv", "TAGConv", "LGConv", "A user's GPR"]
_NAMES += ["GATv2Conv", "TransformerConv", "GINEConv", "GINEConv, edge_dim", "RGCNConv", "GINConv"]
_NAMES += ["GCNConv", "GATConv", "ChebConv", "APPNP"]
ROWS = {name: CASES[name] for name in _NAMES}
# These accept a CSR matrix, though they still make a message for each edge.
ROWS |= {
    name: replace(ROWS[name], csr=True) for name in ("GATConv", "GATv2Conv", "TransformerConv")
}
ROWS["PageRank"] = Case(lambda _, **options: LinearAPPNP(**options), cached=True, csr=True)


def measure(name, nodes, edge_index, options, with_memory):
    """The cells of one row."""
    example = ROWS[name](nodes, edge_index, CHANNELS)
    if name == "PageRank":
        layer = pb.nn.SpectralConv(CHANNELS, CHANNELS, "pagerank", add_self_loops=True)
        layer.to(edge_index.device)
    else:
        layer = pb.nn.accelerate(example.layer)
    ours = Step(layer, *example.arguments)
    with dgl_steps(name, example.arguments) as in_dgl:
        peers = [pyg_steps(example, not options.no_compile), *([in_dgl] if in_dgl else [])]
        own, best = race_peers(ours, peers, options.budget)
        cells = [f"{seconds(time)} ({set_up})" for set_up, time in best]
        memory = []
        if with_memory:
            steps = [ours, *(peer[set_up] for peer, (set_up, _) in zip(peers, best, strict=True))]
            memory = [f"{step.peak_megabytes():,.0f}" for step in steps]
    ratio = times(min(time for _, time in best) / own)
    return seconds(own), *[*cells, ""][:2], ratio, *[*memory, "", "", ""][:3]


def run(options):
    if not DGL_PYTHON:
        print("DGL is left out, since DGL_PYTHON is not set.\n")
    header("Layer", "Graph", "passband", "PyG", "DGL", "Ratio", "Peak MB", "PyG's", "DGL's")
    sizes = ["small", "large"] if options.device == "cpu" else GRAPHS
    for size, nodes, edges in map(GRAPHS.get, [options.size] if options.size else sizes):
        edge_index = skewed_edge_index(nodes, edges).to(options.device)
        for name in selected(ROWS, options):
            row(name, size, *measure(name, nodes, edge_index, options, size != SMALL))
