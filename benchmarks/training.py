"""Whole runs of ``train`` against the same model, settings and splits in a PyG loop."""

import copy
import statistics
import time
from functools import partial

import numpy as np
import torch
import torch_geometric.nn as pyg
from torch.nn import functional
from torch_geometric.utils import to_torch_csr_tensor

import passband as pb
from benchmarks.common import clock, header, row, seconds, times
from benchmarks.steps import edges_of

EPOCHS, SEEDS = 200, 3
LAYERS = {
    "gcn": lambda i, o: [pyg.GCNConv(i, 64, cached=True), pyg.GCNConv(64, o, cached=True)],
    "gat": lambda i, o: [pyg.GATConv(i, 8, 8), pyg.GATConv(64, o)],
    "pagerank": lambda i, o: [Linear(i, 64), Linear(64, o, pyg.APPNP(10, 0.1, cached=True))],
    "mlp": lambda i, o: [Linear(i, 64), Linear(64, o)],
    "gin": lambda i, o: [pyg.GINConv(pyg.MLP([i, 64, 64])), pyg.GINConv(pyg.MLP([64, 64, o]))],
    "chebnet": lambda i, o: [pyg.ChebConv(i, 64, 5), pyg.ChebConv(64, o, 5)],
}


class Linear(torch.nn.Linear):
    def __init__(self, inputs, outputs, propagation=None):
        super().__init__(inputs, outputs)
        self.propagation = propagation

    def forward(self, x, graph):
        x = super().forward(x)
        return x if self.propagation is None else self.propagation(x, graph)


class TwoLayers(torch.nn.Module):
    def __init__(self, layers):
        super().__init__()
        self.first, self.second = layers

    def forward(self, x, graph):
        if x.layout is torch.strided:
            x = functional.dropout(x, 0.5, self.training)
        elif self.training:
            values = functional.dropout(x.values(), 0.5)
            x = torch.sparse_csr_tensor(x.crow_indices(), x.col_indices(), values, x.shape)
        x = self.first(x, graph)
        x = functional.elu(x) if isinstance(self.first, pyg.GATConv) else x.relu()
        return self.second(functional.dropout(x, 0.5, self.training), graph)


def pyg_run(name, x, graph, y, split, seed, compiled, epochs=EPOCHS, patience=EPOCHS):
    """The test accuracy at the epoch of least validation loss."""
    torch.manual_seed(seed)
    model = TwoLayers(LAYERS[name](x.shape[1], int(y.max()) + 1))
    optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4, fused=True)
    call, (train, validation, test) = torch.compile(model) if compiled else model, split
    best = np.inf, None, 0
    for epoch in range(epochs):
        if epoch - best[2] > patience:
            break
        model.train()
        optimizer.zero_grad()
        functional.cross_entropy(call(x, graph)[train], y[train]).backward()
        optimizer.step()
        model.eval()
        with torch.no_grad():
            loss = functional.cross_entropy(call(x, graph)[validation], y[validation]).item()
        if loss < best[0]:
            best = loss, copy.deepcopy(model.state_dict()), epoch
    model.load_state_dict(best[1])
    return (model(x, graph)[test].argmax(1) == y[test]).float().mean().item()


def fastest(setups, split):
    """By a few epochs after a warm-up, so compiling costs PyG nothing."""
    found = {}
    for label, run in setups.items():
        run(split, 0, epochs=2)
        found[label] = clock(partial(run, split, 0, epochs=8)) / 8
    return min(found, key=found.get), found


def pyg_setups(name, task, compiling=True):
    """Each way in which PyG can train this model, as a function of a split and a seed."""
    is_sparse = hasattr(task.features, "toarray")
    x = torch.tensor(task.features.toarray() if is_sparse else task.features)
    y, edge_index = torch.tensor(task.labels), edges_of(task.graph)
    matrix = to_torch_csr_tensor(edge_index, size=(len(x), len(x)))
    inputs = {"dense": (x, edge_index, False)}
    if compiling:
        inputs["dense, compiled"] = x, edge_index, True
    if is_sparse and name not in ("gin", "chebnet"):
        inputs["sparse features"] = (x := x.to_sparse_csr()), edge_index, False
    if name not in ("gat", "chebnet"):
        inputs[f"{list(inputs)[-1].split(',')[0]}, CSR"] = x, matrix, False
    return {
        label: partial(pyg_run, name, features, graph, y, compiled=compiled)
        for label, (features, graph, compiled) in inputs.items()
    }


def run(data):
    header("Data", "Model", "passband", "PyG", "Its set-up", "Ratio", "Against dense", "Accuracy")
    for title in ("Cora", "Actor"):
        task = pb.read_task(title, data_dir=data)
        for name in ("gcn", "gat", "pagerank"):
            torch.compiler.reset()
            setups = pyg_setups(name, task)
            train = partial(pb.train, task, name, split="random", patience=EPOCHS, progress=False)
            splits = train(seeds=SEEDS, epochs=1).split
            best, each = fastest(setups, splits(0))
            own, other, scores = [], [], []
            for seed in range(SEEDS):
                start = time.perf_counter()
                ours = train(seeds=[seed], epochs=EPOCHS).test_score[name]
                middle = time.perf_counter()
                scores.append((ours, setups[best](map(torch.from_numpy, splits(seed)), seed)))
                own.append(middle - start)
                other.append(time.perf_counter() - middle)
            own, other = statistics.median(own), statistics.median(other)
            accuracy = "{:.1%} / {:.1%}".format(*np.mean(scores, axis=0))
            ratios = times(other / own), times(EPOCHS * each["dense"] / own)
            row(title, name, seconds(own), seconds(other), best, *ratios, accuracy)
