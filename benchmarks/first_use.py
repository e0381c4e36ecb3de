"""The time that a new model spends compiling, in a new process with no kernels on disk."""

import os
import tempfile
from functools import partial
from unittest.mock import patch

import torch
import torch_geometric.nn as pyg
from numba.core import event

import passband as pb
from benchmarks.catalog import EDGE_DIM, mlp
from benchmarks.common import clock, header, in_new_process, row, seconds, selected
from benchmarks.steps import skewed_edge_index

NODES, EDGES, FEATURES, CLASSES = 2708, 5278, 1433, 7


class GINE(torch.nn.Module):
    def __init__(self, inputs, hidden, layers, outputs, dropout):
        super().__init__()
        self.first, self.last = torch.nn.Linear(inputs, hidden), torch.nn.Linear(hidden, outputs)
        self.convs = torch.nn.ModuleList(
            pyg.GINEConv(mlp(hidden, hidden), edge_dim=EDGE_DIM) for _ in range(layers)
        )
        self.dropout = torch.nn.Dropout(dropout)

    def forward(self, x, edge_index, edge_attr):
        x = self.first(x)
        for conv in self.convs:
            x = self.dropout(conv(x, edge_index, edge_attr).relu())
        return self.last(x)


# Each model, and whether it has heads.
MODELS = {
    "GCN": (pyg.GCN, False),
    "GraphSAGE": (pyg.GraphSAGE, False),
    "GAT": (pyg.GAT, True),
    "GATv2": (partial(pyg.GAT, v2=True), True),
    "GINE": (GINE, False),
}


def first_steps(name):
    """Seconds of compiling and in all for a first step and evaluation, at 64 and other widths."""
    make, has_heads = MODELS[name]
    edge_index = skewed_edge_index(NODES, EDGES)
    # Like Cora's, the features are mostly zero.
    x = (torch.rand(NODES, FEATURES) < 0.013).float()
    edges = {"edge_attr": torch.rand(edge_index.shape[1], EDGE_DIM)} if make is GINE else {}

    def use(hidden, heads):
        options = {"heads": heads} if has_heads else {}
        model = pb.nn.accelerate(make(FEATURES, hidden, 2, CLASSES, dropout=0.5, **options))
        # A second step compares the graph with its cached copy, which is a kernel of its own.
        for _ in range(2):
            model(x, edge_index, **edges).square().mean().backward()
        with torch.no_grad():
            model.eval()(x, edge_index, **edges)

    def timed(*shapes):
        compiling = []
        with event.install_timer("numba:compile", compiling.append):
            whole = sum(clock(use, *shape) for shape in shapes)
        return sum(compiling), whole

    return *timed((64, 8)), timed((16, 1), (21, 3), (100, 5), (256, 4))[0]


def run(options):
    header("Model", "Compiling", "Two steps and an evaluation", "Compiling for four other widths")
    for name in selected(MODELS, options):
        with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
            row(name, *map(seconds, in_new_process(first_steps, name)))
