"""Timing a training step of a layer against the fastest of its peer's set-ups."""

import ctypes
import gc
import itertools
import statistics
import warnings
from pathlib import Path

import numpy as np
import torch
from torch_geometric.utils import remove_self_loops, to_torch_csr_tensor, to_undirected

import passband as pb
from benchmarks.common import clock, peak_gigabytes, skewed_edges

warnings.filterwarnings("ignore", module="torch")
# Freeing one such block makes glibc keep smaller ones for reuse, which spares PyG its page faults
# on small graphs and about doubles its speed there.
torch.empty(2**25 - 2**16, dtype=torch.uint8)


def edges_of(graph):
    return torch.from_numpy(np.array(graph.adjacency.nonzero())).long()


def skewed_edge_index(nodes, edges):
    """Each edge both ways and sorted, as PyG's data sets have them."""
    ends = torch.from_numpy(skewed_edges(nodes, edges)).long()
    return to_undirected(remove_self_loops(ends)[0], num_nodes=nodes)


def peak_megabytes(*calls):
    """The most memory that these calls take beyond what is in use. Linux and glibc only."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak_gigabytes()
    for call in calls:
        call()
    return 1000 * (peak_gigabytes() - before)


class Step:
    """Forward and backward, with gradients for x and for every parameter."""

    def __init__(self, layer, x, graph, compiled=False):
        self.layer, self.x, self.graph = layer, x, graph
        with torch.no_grad():
            # This also fills the cache of a layer that has one.
            self.direction = torch.randn_like(layer(x, graph))
        self.call = torch.compile(layer) if compiled else layer

    def __call__(self):
        self.call(self.x, self.graph).backward(self.direction)
        self.x.grad = None
        self.layer.zero_grad()

    def peak_megabytes(self):
        """Over two steps from empty caches, beyond the inputs."""
        if self.call is self.layer and getattr(self.layer, "cached", False):
            self.layer.reset_parameters()
        pb.nn.clear_cache()
        return peak_megabytes(self, self)


class NewGraphStep(Step):
    """As in mini-batch training, where no graph comes twice. ``graph`` is a list of them."""

    def __init__(self, layer, x, graph, compiled=False):
        super().__init__(layer, x, graph[0], compiled)
        self.graphs = itertools.cycle(graph)

    def __call__(self):
        self.graph = next(self.graphs).clone()
        super().__call__()


def pyg_steps(make, x, edge_index, can_cache=False, takes_csr=True, compiling=True):
    """PyG's set-ups by name. ``make(**options)`` builds the layer."""
    options, suffix = ({"cached": True}, ", cached") if can_cache else ({}, "")
    torch.compiler.reset()
    steps = {f"edge_index{suffix}": Step(make(**options), x, edge_index)}
    if compiling:
        steps[f"compiled{suffix}"] = Step(make(**options), x, edge_index, compiled=True)
    if takes_csr:
        matrix = to_torch_csr_tensor(edge_index, size=(len(x), len(x)))
        steps[f"CSR{suffix}"] = Step(make(**options), x, matrix)
    return steps


def race(ours, theirs, budget=2.0):
    """Our time, and the name and time of the fastest of theirs: medians, taken in turns."""
    calls = {**theirs, None: ours}
    for call in calls.values():
        call()
    first = {name: clock(call) for name, call in calls.items()}
    # A slow set-up that is far behind need not run again.
    best = min(first[name] for name in theirs)
    calls = {n: call for n, call in calls.items() if n is None or first[n] < max(2 * best, 0.2)}
    found = {name: [] for name in calls}
    for _ in range(5 if best < 2 else 3 if best < 20 else 1):
        for name, call in calls.items():
            found[name] += [clock(call) for _ in range(1 + int(budget / 5 / first[name]))]
    medians = {name: statistics.median(values) for name, values in found.items()}
    own = medians.pop(None)
    return own, *min(medians.items(), key=lambda item: item[1])
