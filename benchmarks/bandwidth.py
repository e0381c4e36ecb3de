"""The sparse step as a share of the memory's bandwidth."""

from functools import partial

import numpy as np
import torch

import passband as pb
from benchmarks import graphs
from benchmarks.common import header, median_time, row, seconds, skewed
from passband.graph.laplacians import NORMALIZED
from passband.graph.series import chebyshev_steps
from passband.kernels import panels

LANES, STEPS = 16, 16


def run(_):
    one, other = torch.ones(2, 2**27)
    stream = 3 * one.nbytes / median_time(lambda: one.add_(other), 9) / 1e9
    print(f"Adding one large array to another moves {stream:.0f} GB/s.\n")
    header("Graph", "A step", "Each array once", "Share", "A row for each edge", "Share")
    for name, graph in {
        "Mesh, 4M nodes": pb.Graph.from_edges(graphs.mesh(4 * 10**6)),
        "Skewed, 1M nodes, 5M edges": skewed(10**6, 5 * 10**6),
        "Skewed, 10M nodes, 50M edges": skewed(10**7, 5 * 10**7),
    }.items():
        matrix = NORMALIZED.matrix(graph, "f", 1, -1)
        pair = [panels.copy(np.ones((graph.num_nodes, LANES), "f")) for _ in range(2)]
        step = median_time(partial(matrix.recur, chebyshev_steps(STEPS + 1), *pair), 3) / STEPS
        # Two panels are read and one is written; an entry is an index and a value.
        least = 3 * pair[0].nbytes + 8 * graph.num_nodes + 8 * len(graph.indices)
        rates = np.array([least, least + 4 * LANES * len(graph.indices)]) / step / 1e9
        cells = [text for rate in rates for text in (f"{rate:.0f} GB/s", f"{rate / stream:.0%}")]
        row(name, seconds(step), *cells)
