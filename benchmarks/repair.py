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


def run(folder):
    header("Model", "Training", "Probe", "Repair", "Share", "Peak MB", "A call, before / after")
    sets = {"Cora": (node_sets.load("cora", folder), 5), "200,000 nodes": (generated(), 1)}
    for title, (data, repeats) in sets.items():
        for name in ("GCN", "GraphSAGE", "GAT"):
            torch.manual_seed(0)
            recipe = faults.RECIPES[name]
            model = recipe.make(data.num_features, int(data.y.max()) + 1)
            # On the large graph, 200 epochs are extrapolated from 20.
            epochs = 200 if repeats > 1 else 20
            training = clock(faults.fit, model, data, replace(recipe, epochs=epochs, waits=0))
            training *= 200 / epochs
            probe, repair = (
                partial(pb.probe, model, data, progress=False),
                partial(pb.repair, model, data),
            )
            memory, better = peak_megabytes(probe), repair()
            costs = [median_time(each, repeats) for each in (probe, repair)]
            with torch.no_grad():
                calls = [median_time(partial(m, data.x, data.edge_index)) for m in (model, better)]
            row(
                f"{title}, {name}",
                *map(seconds, (training, *costs)),
                f"{sum(costs) / training:.0%}",
                f"{memory:,.0f}",
                " / ".join(map(seconds, calls)),
            )
