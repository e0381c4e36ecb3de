"""Whole training steps and epochs of PyG's stock models with Adam, before and after ``accelerate``.

The sampled neighbourhoods come from ``sampling.py``, so their loader's time is that file's.
"""

import itertools
from functools import cache, partial
from operator import attrgetter

import torch
import torch_geometric.nn as pyg
from torch.nn.functional import cross_entropy
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.utils import to_torch_csr_tensor

import passband as pb
from benchmarks.common import header, row, seconds, selected, times
from benchmarks.layers import CHANNELS, LARGE, SIZES
from benchmarks.sampling import NeighbourSampler
from benchmarks.steps import race_peers, skewed_edge_index
from passband.data.datasets import pyg_dataset

STOCK = {"GCN": pyg.GCN, "GraphSAGE": pyg.GraphSAGE, "GAT": partial(pyg.GAT, heads=8)}
# More than the cache of graphs holds, so that every batch is new to it.
BATCHES = 72
CLASSES = 40


def trainer(model, loss, epochs, device):
    """Each call takes a step for each batch of the next epoch."""
    optimizer = torch.optim.Adam(model.to(device).parameters(), 0.01)
    epochs = itertools.cycle(epochs)

    def train():
        for batch in next(epochs):
            optimizer.zero_grad()
            loss(model, batch).backward()
            optimizer.step()

    return train


def contest(make, loss, epochs, options):
    """Our call, and PyG's set-ups that every model has."""
    theirs = {"edge_index": trainer(make(), loss, epochs, options.device)}
    if not options.no_compile:
        torch.compiler.reset()
        theirs["compiled"] = trainer(torch.compile(make()), loss, epochs, options.device)
    return trainer(pb.nn.accelerate(make()), loss, epochs, options.device), theirs


def as_csr(batch):
    return to_torch_csr_tensor(batch.edge_index.flip(0), size=batch.num_nodes)


def whole_graph_step(name, dataset, options):
    graph = large_graph().clone() if dataset == LARGE else pyg_dataset(dataset, options.data)
    graph = graph.to(options.device)
    sizes = graph.num_features, CHANNELS, 2, int(graph.y.max()) + 1
    make, mask = partial(STOCK[name], *sizes, dropout=0.5), graph.train_mask

    def loss(model, arguments):
        return cross_entropy(model(*arguments)[mask], graph.y[mask])

    ours, theirs = contest(make, loss, [[(graph.x, graph.edge_index)]], options)
    features = {"": graph.x}
    if name != "GraphSAGE" and dataset != LARGE:
        # Its first layer aggregates the features themselves, so it cannot take sparse ones.
        features[", sparse x"] = graph.x.to_sparse_csr()
    edges = {"edge_index": graph.edge_index, "CSR": as_csr(graph)}
    cached, suffix = ({"cached": True}, ", cached") if name == "GCN" else ({}, "")
    for form, layout in itertools.product(edges, features):
        set_up = trainer(make(**cached), loss, [[(features[layout], edges[form])]], options.device)
        theirs.setdefault(form + suffix + layout, set_up)
    return ours, theirs


class GraphClassifier(torch.nn.Module):
    def __init__(self, inputs, classes):
        super().__init__()
        self.gin = pyg.GIN(inputs, CHANNELS, 3)
        self.head = torch.nn.Linear(CHANNELS, classes)

    def forward(self, x, edge_index, batch, graphs):
        return self.head(pyg.global_add_pool(self.gin(x, edge_index), batch, graphs))


def stream(make, loss, loader, is_loading, options):
    """An epoch. ``loss`` is also given the edges, which one set-up converts to a CSR matrix."""
    epochs = [loader]
    if not is_loading:
        epochs = []
        while sum(map(len, epochs)) < BATCHES:
            epochs.append([batch.to(options.device) for batch in loader])

    def loss_on(edges_of, model, batch):
        batch = batch if batch.x.device.type == options.device else batch.to(options.device)
        return loss(model, batch, edges_of(batch))

    ours, theirs = contest(make, partial(loss_on, attrgetter("edge_index")), epochs, options)
    return ours, theirs | {"CSR": trainer(make(), partial(loss_on, as_csr), epochs, options.device)}


def proteins_epoch(is_loading, options):
    graphs = pyg_dataset("proteins", options.data)

    def loss(model, batch, edges):
        return cross_entropy(model(batch.x, edges, batch.batch, batch.num_graphs), batch.y)

    make = partial(GraphClassifier, graphs.num_features, graphs.num_classes)
    return stream(make, loss, DataLoader(graphs, 64, shuffle=True), is_loading, options)


@cache
def large_graph():
    nodes, edges = SIZES[LARGE]
    x, labels = torch.randn(nodes, CHANNELS), torch.randint(CLASSES, (nodes,))
    return Data(x, skewed_edge_index(nodes, edges), y=labels, train_mask=torch.rand(nodes) < 0.5)


def sampled_epoch(is_loading, is_trimmed, options):
    """With ``is_trimmed``, each layer skips the hops that can no longer reach the seeds."""

    def loss(model, batch, edges):
        hops = {}
        if is_trimmed:
            hops["num_sampled_nodes_per_hop"] = batch.num_sampled_nodes
            hops["num_sampled_edges_per_hop"] = batch.num_sampled_edges
        seeds = slice(batch.batch_size)
        return cross_entropy(model(batch.x, edges, **hops)[seeds], batch.y[seeds])

    make = partial(pyg.GraphSAGE, CHANNELS, CHANNELS, 2, CLASSES, dropout=0.5)
    loader = NeighbourSampler(large_graph(), 512, (15, 10), BATCHES)
    ours, theirs = stream(make, loss, loader, is_loading, options)
    if is_trimmed:
        # PyG cannot trim torch's sparse matrices.
        del theirs["CSR"]
    return ours, theirs


ROWS = {
    f"{name} on {dataset}, a step": partial(whole_graph_step, name, dataset)
    for dataset in ("Cora", "CiteSeer", LARGE)
    for name in STOCK
} | {
    "GIN on PROTEINS, an epoch": partial(proteins_epoch, False),
    "GIN on PROTEINS, an epoch with loading": partial(proteins_epoch, True),
    "GraphSAGE on samples, an epoch": partial(sampled_epoch, False, False),
    "GraphSAGE on samples, an epoch with loading": partial(sampled_epoch, True, False),
    "GraphSAGE on trimmed samples, an epoch": partial(sampled_epoch, False, True),
}


def run(options):
    header("Model", "passband", "PyG", "Ratio", "PyG's best", "Its set-up", "Ratio")
    for name in selected(ROWS, options):
        ours, theirs = ROWS[name](options)
        same = {"edge_index": theirs["edge_index"]}
        own, ((_, plain), (best, time)) = race_peers(ours, [same, theirs], options.budget)
        cells = seconds(plain), times(plain / own), seconds(time), best, times(time / own)
        row(name, seconds(own), *cells)
        pb.nn.clear_cache()
