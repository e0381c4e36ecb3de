"""Trained PyG models, each built with a known fault or with none.

Their weights are kept beside the data, so that they are trained once.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import safetensors.torch
import torch
import torch_geometric.nn as pyg
from torch.nn import functional

import passband as pb
from benchmarks import node_sets
from passband.data.metrics import METRICS

WIDTH = 64


class Perceptron(pyg.MLP):
    def __init__(self, inputs, outputs):
        super().__init__([inputs, WIDTH, outputs], dropout=0.5, norm=None)

    def forward(self, x, edge_index):
        return super().forward(x)


class Propagated(Perceptron):
    """APPNP. Without teleports it is plain smoothing."""

    def __init__(self, inputs, outputs, hops, teleport):
        super().__init__(inputs, outputs)
        self.smooth = pyg.APPNP(hops, teleport)

    def forward(self, x, edge_index):
        return self.smooth(super().forward(x, edge_index), edge_index)


class Deep(torch.nn.Module):
    def __init__(self, inputs, outputs, layers):
        super().__init__()
        self.first, self.last = torch.nn.Linear(inputs, WIDTH), torch.nn.Linear(WIDTH, outputs)
        self.convs = torch.nn.ModuleList(layers)


class GCNII(Deep):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs, [pyg.GCN2Conv(WIDTH, 0.1, 0.5, k + 1) for k in range(16)])

    def forward(self, x, edge_index):
        x = start = self.first(x).relu()
        for conv in self.convs:
            x = conv(functional.dropout(x, 0.5, self.training), start, edge_index).relu()
        return self.last(x).log_softmax(1)


class Residual(Deep):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs, [pyg.SAGEConv(WIDTH, WIDTH) for _ in range(4)])
        self.norms = torch.nn.ModuleList(torch.nn.BatchNorm1d(WIDTH) for _ in self.convs)

    def forward(self, x, edge_index):
        x = self.first(x)
        for conv, norm in zip(self.convs, self.norms, strict=True):
            x = x + functional.dropout(norm(conv(x, edge_index)).relu(), 0.2, self.training)
        return self.last(x)


class Embedded(torch.nn.Module):
    def __init__(self, nodes, network):
        super().__init__()
        self.table, self.network = torch.nn.Embedding(nodes, WIDTH), network
        torch.nn.init.normal_(self.table.weight, std=0.1)

    def forward(self, x, edge_index):
        return self.network(self.table(x), edge_index)


@dataclass(frozen=True)
class Recipe:
    make: Callable
    decay: float = 5e-4
    rate: float = 0.01
    epochs: int = 200
    edges: Callable = lambda edge_index: edge_index
    keeps_best: bool = True
    waits: int = 10


def _stock(kind, layers=2, dropout=0.5, **options):
    return lambda i, o: kind(i, WIDTH, layers, o, dropout=dropout, **options)


RECIPES = {
    "GCN": Recipe(_stock(pyg.GCN)),
    "GAT": Recipe(_stock(pyg.GAT, heads=8)),
    "GraphSAGE": Recipe(_stock(pyg.GraphSAGE)),
    "MLP": Recipe(Perceptron),
    "APPNP": Recipe(lambda i, o: Propagated(i, o, 10, 0.1)),
    "GCNII": Recipe(GCNII),
    "residual GraphSAGE": Recipe(Residual, decay=0),
    "GCN, reversed edges": Recipe(_stock(pyg.GCN), decay=0, edges=lambda e: e.flip(0)),
    "GCN, edges listed once": Recipe(_stock(pyg.GCN), edges=lambda e: e[:, e[0] < e[1]]),
    "8-layer GCN": Recipe(_stock(pyg.GCN, 8), decay=0),
    "16-layer GCN": Recipe(_stock(pyg.GCN, 16, 0.0), decay=0, rate=0.003),
    "128 hops": Recipe(lambda i, o: Propagated(i, o, 128, 0.0)),
    "GCN, no steps": Recipe(_stock(pyg.GCN), epochs=0),
    "GraphSAGE, tiny rate": Recipe(_stock(pyg.GraphSAGE), rate=1e-7, epochs=10),
    "8-layer GCN, decayed": Recipe(_stock(pyg.GCN, 8), decay=0.05, epochs=100, keeps_best=False),
}
USUAL = "GCN", "GAT", "GraphSAGE", "MLP"

_BROKEN = {
    "untrained": ["GCN, no steps", "GraphSAGE, tiny rate"],
    "collapsed": ["8-layer GCN, decayed"],
}
_SMOOTH = _BROKEN | {
    "healthy": ["GCN", "GAT", "GraphSAGE", "APPNP"],
    "missing-bands": ["MLP"],
    "over-smoothing": ["16-layer GCN", "128 hops"],
    "direction": ["GCN, edges listed once"],
}
_CITATIONS = _SMOOTH | {
    "healthy": [*_SMOOTH["healthy"], "GCNII"],
    "over-smoothing": ["8-layer GCN", *_SMOOTH["over-smoothing"]],
}
_OWN_FEATURES = _BROKEN | {"healthy": ["MLP"], "missing-bands": ["GCN", "GAT"]}
_CONTRASTS = _BROKEN | {"healthy": ["residual GraphSAGE"], "missing-bands": ["MLP", "GCN"]}
_DIRECTED = _BROKEN | {"healthy": ["GCN, reversed edges"], "direction": ["GCN", "GAT", "GraphSAGE"]}

# For each data set and diagnosis, the models that are built to have it. The rules were settled on
# the first half. Sets without an entry have no design that is right or wrong by construction.
SETTLED = {
    "cora": _CITATIONS,
    "photo": _SMOOTH,
    "texas": _OWN_FEATURES,
    "actor": _OWN_FEATURES,
    "minesweeper": _CONTRASTS,
    "chameleon": _DIRECTED,
    "chameleon_filtered": {},
    "amherst": {},
    "lastfm": {},
    "telegram": {},
}
HELD_OUT = {
    "citeseer": _CITATIONS,
    "computers": _SMOOTH,
    "wisconsin": _OWN_FEATURES,
    "cornell": _OWN_FEATURES,
    "tolokers": _CONTRASTS,
    "squirrel": _DIRECTED,
    "squirrel_filtered": {},
    "cs": {},
    "reddit": {},
    "airports": {},
    "pubmed": {},
}


def score(output, data, part, metric=None):
    """By passband's default metric: accuracy, or ROC AUC for two unbalanced classes."""
    y, mask = data.y, data[f"{part}_mask"]
    shares = y[data.train_mask | data.val_mask].bincount().double()
    is_unbalanced = len(shares) == 2 and shares.max() >= 0.7 * shares.sum()
    metric = METRICS[metric or ("roc_auc" if is_unbalanced else "accuracy")]
    return metric.score(output.detach()[mask].numpy(), y[mask].numpy())


def fit(model, data, recipe):
    """It keeps the epoch with the best validation score, among those after the first few."""
    optimizer = torch.optim.Adam(model.parameters(), recipe.rate, weight_decay=recipe.decay)
    best, kept = -np.inf, None
    for epoch in range(recipe.epochs):
        optimizer.zero_grad()
        output = model.train()(data.x, data.edge_index)
        functional.cross_entropy(output[data.train_mask], data.y[data.train_mask]).backward()
        optimizer.step()
        if recipe.keeps_best and epoch >= recipe.waits:
            with torch.no_grad():
                found = score(model.eval()(data.x, data.edge_index), data, "val")
            if found > best:
                best, kept = found, copy.deepcopy(model.state_dict())
    if kept:
        model.load_state_dict(kept)
    return model.eval()


def trained(set_name, data, name, folder):
    """The model, and the data as it was given to the model."""
    recipe, data = RECIPES[name], copy.copy(data)
    data.edge_index = recipe.edges(data.edge_index).contiguous()
    torch.manual_seed(0)
    is_embedded, outputs = data.x.ndim == 1, int(data.y.max()) + 1
    model = recipe.make(WIDTH if is_embedded else data.x.shape[1], outputs)
    model = pb.nn.accelerate(Embedded(data.num_nodes, model) if is_embedded else model)
    file = folder / "faults" / f"{set_name}, {name}.safetensors"
    if not file.exists():
        file.parent.mkdir(exist_ok=True)
        # With thousands of training nodes, weight decay only keeps a model from fitting them.
        if recipe.keeps_best and data.train_mask.sum() > 2000:
            recipe = replace(recipe, decay=recipe.decay / 10)
        # Hundreds of ones in a row make the first layer's steps that much larger.
        if not is_embedded and data.x.sum(1).mean() > 100:
            recipe = replace(recipe, rate=min(recipe.rate, 0.003))
        safetensors.torch.save_model(fit(model, data, recipe), file)
    safetensors.torch.load_model(model, file)
    return model.eval(), data


def models(sets, folder):
    """Each data set's name, a model's name, its diagnosis or None, the model and its data."""
    for set_name, built in sets.items():
        data = node_sets.load(set_name, folder)
        truths = dict.fromkeys(USUAL) | {n: truth for truth, names in built.items() for n in names}
        for name, truth in truths.items():
            yield set_name, name, truth, *trained(set_name, data, name, folder)
