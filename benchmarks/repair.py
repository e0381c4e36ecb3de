"""What a diagnosis and a repair cost, beside the model's training in PyG."""

from dataclasses import replace
from functools import partial

import torch
from torch_geometric.data import Data

import passband as pb
from benchmarks import faults, node_sets
from benchmarks.common import clock, header, median_time, row, seconds, skewed_edges
from benchmarks.steps import peak_megabytes


def generated(nodes=200_000, edges=1_000_000, classes=10, width=64):
    """Skewed degrees. Half of the edges stay within a class, and the features hint at it."""
    torch.manual_seed(0)
    ends, y = torch.tensor(skewed_edges(nodes, edges)).long(), torch.arange(nodes) % classes
    within = (ends[1] - y[ends[1]] + y[ends[0]]) % nodes
    ends[1] = torch.where(torch.rand(edges) < 0.5, within, ends[1])
    x = torch.randn(nodes, width) + 0.2 * torch.randn(classes, width)[y]
    place = torch.rand(nodes)
    masks = {"train_mask": place < 0.5, "val_mask": (place >= 0.5) & (place < 0.75)}
    return Data(x, torch.cat([ends, ends.flip(0)], 1), y=y, **masks)


def trained(name, data, epochs, is_fast):
    """The plain PyG model, and the time of 200 epochs, which may be extrapolated from fewer."""
    torch.manual_seed(0)
    recipe = replace(faults.RECIPES[name], epochs=epochs, waits=0)
    model = recipe.make(data.num_features, int(data.y.max()) + 1)
    time = clock(faults.fit, pb.nn.accelerate(model) if is_fast else model, data, recipe)
    return pb.nn.restore(model), time * 200 / epochs


def run(folder):
    header("Model", "Training", "Probe", "Repair", "Share", "Probe's MB", "A call, before / after")
    sets = {"Cora": (node_sets.load("cora", folder), 200, 5), "200,000 nodes": (generated(), 3, 1)}
    for title, (data, epochs, repeats) in sets.items():
        for name in ("GCN", "GraphSAGE", "GAT"):
            training = trained(name, data, epochs, is_fast=False)[1]
            model = trained(name, data, max(epochs, 30), is_fast=True)[0]
            probe = partial(pb.probe, model, data, progress=False)
            repair, times = partial(pb.repair, model, data), []
            memory = peak_megabytes(lambda: times.append(clock(probe)))  # noqa: B023
            costs = [
                median_time(probe, repeats) if repeats > 1 else times[0],
                median_time(repair, repeats),
            ]
            both = pb.nn.accelerate(model), repair()
            with torch.no_grad():
                calls = [median_time(partial(m, data.x, data.edge_index)) for m in both]
            row(
                f"{title}, {name}",
                *map(seconds, (training, *costs)),
                f"{sum(costs) / training:.0%}",
                f"{memory:,.0f}",
                " / ".join(map(seconds, calls)),
            )
