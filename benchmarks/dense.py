"""GCN's profile against a dense eigendecomposition and ``diag(UᵀCU)``."""

from functools import partial

import numpy as np
import scipy.linalg

import passband as pb
from benchmarks.common import gcn_matrix, graph_time, header, median_time, row, seconds, times


def dense_profile(laplacian, support):
    _, vectors = scipy.linalg.eigh(laplacian, driver="evd", check_finite=False)
    return np.einsum("ij,ij->j", vectors, support @ vectors)


def run(data):
    header("Graph", "passband", "Dense, float64", "Ratio", "Dense, float32", "Ratio")
    for name, repeats in (("Cora", 3), ("Minesweeper", 1)):
        graph = pb.load_dataset(name, data)
        ours = graph_time(lambda copy: pb.profile(copy, "gcn"), graph, 21)
        cells = []
        for dtype in (np.float64, np.float32):
            matrices = pb.laplacian(graph).toarray().astype(dtype), gcn_matrix(graph).astype(dtype)
            theirs = median_time(partial(dense_profile, *matrices), repeats)
            cells += [seconds(theirs), times(theirs / ours)]
        row(name, seconds(ours), *cells)
