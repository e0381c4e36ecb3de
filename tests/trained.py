"""Small seeded graphs with labels, and PyG models trained on them."""

import copy

import numpy as np
import torch
from torch.nn import functional
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected


def blocks(within, nodes=900, classes=3, degree=6, signal=1.0, seed=0, directed=False):
    """A share ``within`` of the edges stays in a class, and noisy features hint at the class."""
    random = torch.Generator().manual_seed(seed)
    y = torch.arange(nodes) % classes
    ends = torch.randint(nodes, (2, nodes * degree // 2), generator=random)
    stays = torch.rand(ends.shape[1], generator=random) < within
    ends[1] = torch.where(stays, ends[1] - y[ends[1]] + y[ends[0]], ends[1])
    x = torch.randn(nodes, 8, generator=random) + signal * torch.eye(8)[y]
    part = torch.randperm(nodes, generator=random) % 3
    masks = {f"{name}_mask": part == k for k, name in enumerate(("train", "val", "test"))}
    return Data(x, ends if directed else to_undirected(ends), y=y, **masks)


def changed(data, **values):
    other = copy.copy(data)
    other.update(values)
    return other


def fit(model, data, epochs=60, rate=0.02, decay=0.0, loss=functional.cross_entropy):
    optimizer = torch.optim.Adam(model.parameters(), rate, weight_decay=decay)
    for _ in range(epochs):
        optimizer.zero_grad()
        output = model.train()(data.x, data.edge_index)
        loss(output[data.train_mask], data.y[data.train_mask]).backward()
        optimizer.step()
    return model.eval()


def accuracy(output, data, part="test"):
    mask = data[f"{part}_mask"]
    return float((output.argmax(1) == data.y)[mask].double().mean())


def dense_bands(data, windows):
    """Each band's matrix, from NumPy's eigenvectors."""
    adjacency = np.zeros((data.num_nodes,) * 2)
    adjacency[*data.edge_index.numpy()] = 1
    adjacency = np.maximum(adjacency, adjacency.T) * (1 - np.eye(data.num_nodes))
    scale = np.where(adjacency.any(1), adjacency.sum(1), np.inf) ** -0.5
    values, vectors = np.linalg.eigh(np.eye(data.num_nodes) - scale[:, None] * adjacency * scale)
    return [(vectors * window) @ vectors.T for window in windows.at(values)]


class Edgeless(torch.nn.Sequential):
    def __init__(self, inputs, outputs):
        super().__init__(torch.nn.Linear(inputs, 16), torch.nn.ReLU(), torch.nn.Linear(16, outputs))

    def forward(self, x, edge_index):
        return super().forward(x)
