"""The advisor against training the six designs that PyG has, once each; and its growth."""

from functools import partial

import numpy as np
import torch

import passband as pb
from benchmarks.common import (
    clock,
    header,
    in_new_process,
    median_time,
    peak_gigabytes,
    row,
    seconds,
    skewed,
    times,
)
from benchmarks.labelled import load
from benchmarks.training import LAYERS, fastest, pyg_setups


def in_pyg(task):
    split, total = [torch.from_numpy(np.flatnonzero(mask)) for mask in task.masks[0]], 0
    for name in LAYERS:
        setups = pyg_setups(name, task, compiling=False)
        total += clock(
            partial(setups[fastest(setups, split)[0]], split, 0, epochs=1000, patience=100)
        )
    return total


def large(nodes, edges):
    graph = skewed(nodes, edges)
    x = np.random.default_rng(0).standard_normal((nodes, 64), np.float32)
    task = pb.Task(graph, x, (graph.adjacency @ x[:, :4]).argmax(axis=1))
    pb.advise(pb.Task(skewed(20_000, 100_000), x[:20_000], task.labels[:20_000]))
    return clock(pb.advise, task), peak_gigabytes()


def run(data):
    header("Data", "advise", "PyG", "Ratio")
    for name in ("texas", "cora", "minesweeper"):
        task = load(name, data)
        own, other = median_time(partial(pb.advise, task)), in_pyg(task)
        row(name, seconds(own), seconds(other), times(other / own))
    print()
    header("Nodes", "Edges", "advise", "Peak memory")
    for nodes, edges in ((10**5, 5 * 10**5), (10**6, 5 * 10**6), (10**6, 2 * 10**7)):
        took, peak = in_new_process(large, nodes, edges)
        row(f"{nodes:,}", f"{edges:,}", seconds(took), f"{peak:.1f} GB")
