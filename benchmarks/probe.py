"""The probe of a trained two-layer model: its error, and its cost in training steps."""

import numpy as np
import torch
import torch_geometric.nn as pyg

import passband as pb
from benchmarks.common import ROUTERS, header, median_time, row, seconds, times
from benchmarks.steps import edges_of, peak_megabytes

MODELS = {
    "GCN, 16 wide": lambda i, o: pyg.GCN(i, 16, 2, o, dropout=0.5),
    "GCN, 64 wide": lambda i, o: pyg.GCN(i, 64, 2, o, dropout=0.5),
    "GAT, 8 heads": lambda i, o: pyg.GAT(i, 64, 2, o, dropout=0.5, heads=8),
    "GraphSAGE": lambda i, o: pyg.GraphSAGE(i, 16, 2, o, dropout=0.5),
    "GIN": lambda i, o: pyg.GIN(i, 16, 2, o, dropout=0.5),
}
# Where the whole Jacobian would take too long.
FINER = {"tolerance": 0.015, "seed": 99}


def trained(make, x, edge_index, y, epochs):
    """The model, and a function that trains it for one more step."""
    torch.manual_seed(0)
    model = make(x.shape[1], int(y.max()) + 1)
    optimizer = torch.optim.Adam(model.parameters(), 0.01, weight_decay=5e-4)

    def step():
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x, edge_index), y).backward()
        optimizer.step()

    for _ in range(epochs):
        step()
    return model, step


def worst_error(found, truth):
    """Over all curves and bands, as a share of the curve's peak."""
    errors = np.nanmax(np.abs(found.gain - truth.gain), axis=1)
    return (errors / np.nanmax(truth.gain, axis=1)).max()


def measure(label, make, x, edge_index, y, epochs, reference, seeds):
    model, step = trained(make, x, edge_index, y, epochs)

    def probe(**options):
        return pb.probe(model, x, edge_index, labels=y, progress=False, **options)

    truth = probe(bands=33, **reference)
    errors = [worst_error(probe(seed=seed), truth) for seed in range(seeds)]
    time, step_time = median_time(probe, seeds), median_time(step, 3 * seeds)
    memory, step_memory = peak_megabytes(probe), peak_megabytes(step)
    row(
        label,
        f"{np.median(errors):.1%} / {max(errors):.1%}",
        seconds(time),
        f"{time / step_time:.0f}",
        f"{memory:.0f} MB, {times(memory / step_memory)}",
    )


def run(data):
    header("Model", "Error, median / worst seed", "Time", "Training steps", "Memory, of a step's")
    cora = pb.load_dataset("cora", data)
    inputs = torch.tensor(cora.features), edges_of(cora), torch.tensor(cora.labels)
    for name, make in MODELS.items():
        reference = {"method": "exact"} if name.startswith("GCN") else FINER
        measure(f"Cora, {name}", make, *inputs, 100, reference, 5)

    graph = pb.read_graph(data / ROUTERS)
    edge_index = edges_of(graph)
    x = torch.randn(graph.num_nodes, 32, generator=torch.Generator().manual_seed(0))
    y = torch.from_numpy(graph.adjacency @ x[:, :7].numpy()).argmax(1)
    for name in ("GCN, 16 wide", "GraphSAGE"):
        reference = FINER | {"tolerance": 0.025}
        measure(f"Routers, {name}", MODELS[name], x, edge_index, y, 20, reference, 2)
