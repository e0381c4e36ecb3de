"""Small seeded tasks whose answers are known."""

import networkx as nx
import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.utils import from_networkx

import passband as pb


def communities(features=4, seed=0, **options):
    """Three communities, whose features say little until neighbours are averaged."""
    graph = pb.communities(3, 40, 0.3, 0.01, seed)
    x = np.random.default_rng(seed).normal(size=(120, features))
    x[np.arange(120), graph.labels] += 1
    return pb.Task(graph, x, **options)


def words(seed=0):
    """The same, with sparse features."""
    graph = pb.communities(3, 40, 0.3, 0.01, seed)
    chance = np.where(np.arange(90) // 30 == graph.labels[:, None], 0.1, 0.03)
    return pb.Task(graph, np.random.default_rng(seed).random(chance.shape) < chance)


def molecules(count=60, seed=0):
    """Rings (class 0) and trees (class 1) of many sizes, with features that say nothing."""
    random, found = np.random.default_rng(seed), []
    for index in range(count):
        size = int(random.integers(5, 12))
        graph = nx.star_graph(size - 1) if index % 2 else nx.cycle_graph(size)
        x = torch.tensor(np.c_[np.ones(size), random.normal(size=size)], dtype=torch.float32)
        found.append(Data(x, from_networkx(graph).edge_index, y=torch.tensor([index % 2])))
    return found


def edge_index(graph):
    return torch.from_numpy(np.array(graph.adjacency.nonzero())).long()


def tables(task, write, splits=None):
    """The task as an edge file and a node file in another order, with names as text."""
    edges, classes = task.graph.edge_list(), ["ant", "bee", "=cat"]
    pairs = "".join(f"n{s},n{t}\n" for s, t in zip(edges.sources, edges.targets, strict=True))
    rows = [["id", "class", *(f"f{c}" for c in range(task.features.shape[1]))]]
    for node in np.random.default_rng(0).permutation(task.graph.num_nodes):
        label = "" if node % 10 == 9 else classes[task.labels[node]]
        rows.append([f"n{node}", label, *map(str, task.features[node])])
        if splits:
            rows[-1].append(splits[node % len(splits)])
    rows[0] += ["split"] * bool(splits)
    nodes = "".join(",".join(row) + "\n" for row in rows)
    return write("source,target\n" + pairs), write(nodes, "nodes.csv")


def planted(curve, nodes=600, values=False, seed=0, **options):
    """On a random graph, labels that follow from the features through this filter."""
    random = np.random.default_rng(seed)
    graph = pb.Graph.from_edges(random.integers(nodes, size=(2, 2 * nodes)), num_nodes=nodes)
    frequencies, vectors = np.linalg.eigh(pb.laplacian(graph).toarray())
    x = random.normal(size=(nodes, 3))
    y = vectors @ (curve(frequencies) * (vectors.T @ (x[:, 0] - x[:, 1])))
    y = y / y.std() + 0.3 * random.normal(size=nodes)
    part = random.permutation(nodes) % 5
    masks = {"train": part < 3, "validation": part == 3, "test": part == 4}
    return pb.Task(graph, x, y if values else y > 0, **masks | options)


def with_other_test_labels(task, labels):
    train, validation, test = task.masks.transpose(1, 2, 0)
    changed = np.where(test[:, 0], labels, task.labels)
    return pb.Task(
        task.graph, task.features, changed, train=train, validation=validation, test=test
    )
