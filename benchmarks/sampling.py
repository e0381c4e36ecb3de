"""Sampled neighbourhoods in the form that PyG's ``NeighborLoader`` gives, which needs pyg-lib."""

import numpy as np
import torch
from torch_geometric.data import Data


class NeighbourSampler:
    """Batches around ``count`` sets of random seed nodes. ``graph`` is undirected and sorted.

    A node with more than ``fanout`` neighbours gets that many, evenly spaced from a random start.
    """

    def __init__(self, graph, seeds, fanouts, count):
        self.graph, self.seeds, self.fanouts, self.count = graph, seeds, fanouts, count
        sources, self.neighbours = graph.edge_index.numpy()
        self.degrees = np.bincount(sources, minlength=graph.num_nodes)
        self.starts = self.degrees.cumsum() - self.degrees
        self.random = np.random.default_rng(0)

    def __iter__(self):
        order = self.random.permutation(self.graph.num_nodes)[: self.count * self.seeds]
        return map(self._batch, order.reshape(self.count, self.seeds))

    def _batch(self, seeds):
        """The seeds come first and then each hop's new nodes. Edges are sorted by target."""
        places = np.full(self.graph.num_nodes, -1)
        places[seeds] = np.arange(len(seeds))
        nodes, edges = [seeds], []
        for fanout in self.fanouts:
            sources, targets = self._draw(nodes[-1], fanout)
            is_new = np.zeros(len(places), bool)
            is_new[sources] = places[sources] < 0
            new = np.flatnonzero(is_new)
            places[new] = sum(map(len, nodes)) + np.arange(len(new))
            nodes.append(new)
            edges.append(np.stack([places[sources], places[targets]]))
        ids = torch.from_numpy(np.concatenate(nodes))
        return Data(
            self.graph.x.index_select(0, ids),
            torch.from_numpy(np.concatenate(edges, axis=1)),
            y=self.graph.y[ids],
            batch_size=len(seeds),
            num_sampled_nodes=[len(hop) for hop in nodes],
            num_sampled_edges=[hop.shape[1] for hop in edges],
        )

    def _draw(self, targets, fanout):
        degrees = self.degrees[targets]
        counts = degrees.clip(max=fanout)
        owners = np.repeat(np.arange(len(targets)), counts)
        turns = np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
        shifts = self.random.integers(degrees.clip(min=1))
        chosen = (turns * degrees[owners] + shifts[owners]) // counts[owners]
        return self.neighbours[self.starts[targets][owners] + chosen], targets[owners]
