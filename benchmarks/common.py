"""Inputs, clocks and tables for the benchmarks."""

import multiprocessing
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import passband as pb

ROUTERS = Path("large") / "tech-RL-caida.edges.gz"


def skewed_edges(nodes, edges, seed=1):
    """Both ends of each edge drawn with probability ∝ (rank + 10)^-0.6, with the ids shuffled."""
    random = np.random.default_rng(seed)
    chance = (np.arange(nodes) + 10.0) ** -0.6
    counts = random.multinomial(2 * edges, chance / chance.sum())
    ends = np.repeat(random.permutation(nodes).astype(np.int32), counts)
    random.shuffle(ends)
    return ends.reshape(2, edges)


def skewed(nodes, edges):
    return pb.Graph.from_edges(skewed_edges(nodes, edges), num_nodes=nodes)


def gcn_matrix(graph):
    scale = sp.diags_array((graph.degrees + 1) ** -0.5)
    return (scale @ (graph.adjacency + sp.eye_array(graph.num_nodes)) @ scale).tocsr()


def clock(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def median_time(function, repeats=5):
    return statistics.median(clock(function) for _ in range(repeats))


def graph_time(function, graph, repeats=5):
    """After a warm-up, each time on a new copy of the graph, which has nothing cached."""
    function(pb.Graph(graph))
    return statistics.median(clock(function, pb.Graph(graph)) for _ in range(repeats))


def peak_gigabytes(status="/proc/self/status"):
    """Linux only. Unlike ``getrusage``, it does not inherit the parent process's peak."""
    return int(Path(status).read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def selected(names, options):
    """The rows that ``--only`` asks for."""
    return [name for name in names if re.search(options.only, name, re.IGNORECASE)]


def seconds(value):
    return f"{value * 1000:.3g} ms" if value < 1 else f"{value:.3g} s"


def times(ratio):
    return f"{ratio:,.0f}×" if ratio >= 20 else f"{ratio:.1f}×"


def header(*cells):
    row(*cells)
    print("|---" * len(cells) + "|")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
