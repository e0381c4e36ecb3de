"""Signal processing beside its peers, and profiles of graphs with awkward shapes."""

import logging

import numpy as np
import pygsp
import scipy.sparse as sp
import scipy.sparse.linalg

import passband as pb
from benchmarks import common
from benchmarks.common import graph_time, header, median_time, row, seconds, times
from passband.filters import series


def heat(frequencies):
    return np.exp(-5 * frequencies)


def compare(job, ours, peer, theirs):
    row(job, seconds(ours), peer, seconds(theirs), times(theirs / ours))


def compare_filter(name, graph, columns):
    signal = np.random.default_rng(0).standard_normal((graph.num_nodes, columns))
    peer = pygsp.graphs.Graph(graph.adjacency, lap_type="normalized")
    peer.estimate_lmax("bounds")
    order = series.fit(lambda x: heat(x + 1)[None], 1e-6, 99).coefficients.shape[1] - 1
    kernel = pygsp.filters.Filter(peer, heat)
    compare(
        f"Heat filter, {name}, {columns} column{'s' * (columns > 1)}",
        graph_time(lambda g: pb.filter_signal(g, signal, heat), graph),
        "PyGSP, same order",
        median_time(lambda: kernel.filter(signal, order=order)),
    )


def scipy_graph(ends):
    directed = sp.csr_array((np.ones(ends.shape[1], bool), ends), (10**6, 10**6))
    return directed + directed.T


def run(data):
    logging.disable(logging.WARNING)
    routers, cora = pb.read_graph(data / common.ROUTERS), pb.load_dataset("cora", data)
    header("Job", "passband", "Peer", "Its time", "Ratio")
    for name, graph, columns in (
        ("Cora", cora, 64),
        ("routers", routers, 1),
        ("routers", routers, 64),
    ):
        compare_filter(name, graph, columns)
    laplacian = pb.laplacian(routers)
    compare(
        "λmax to 1e-9, routers",
        graph_time(pb.lambda_max, routers, 3),
        "SciPy `eigsh`",
        median_time(lambda: scipy.sparse.linalg.eigsh(laplacian, 1, which="LA", tol=1e-9), 3),
    )
    dense = pb.laplacian(cora).toarray()
    compare(
        "Eigenvectors, Cora",
        graph_time(pb.eigenvectors, cora, 3),
        "NumPy `eigh`",
        median_time(lambda: np.linalg.eigh(dense), 3),
    )
    compare(
        "Spectrum, Cora",
        graph_time(pb.spectrum, cora, 3),
        "NumPy `eigvalsh`",
        median_time(lambda: np.linalg.eigvalsh(dense), 3),
    )
    ends = common.skewed_edges(10**6, 5 * 10**6)
    compare(
        "`from_edges`, 5M edges",
        median_time(lambda: pb.Graph.from_edges(ends)),
        "SciPy `A + Aᵀ`",
        median_time(lambda: scipy_graph(ends)),
    )

    print()
    header("Graph", "Method", "GCN", "All six designs", "Full profile of GCN")
    nodes = np.arange(500_000)
    partners = nodes // 5 * 5 + np.random.default_rng(0).integers(0, 5, len(nodes))
    for name, graph in {
        "Karate club": pb.karate(),
        "Cora": cora,
        "Routers": routers,
        "Dense: 3,000 nodes, 2.2M edges": pb.communities(1, 3000),
        "100,000 separate groups of 5 nodes": pb.Graph.from_edges([nodes, partners]),
        "Grid of 1M nodes": pb.grid(1000),
        "Star of 1M nodes": pb.Graph.from_edges([np.zeros(10**6, int), np.arange(10**6)]),
    }.items():
        jobs = lambda g: pb.profile(g, "gcn"), pb.profile, lambda g: pb.full_profile(g, "gcn")
        row(
            name, pb.profile(graph, "gcn").method, *(seconds(graph_time(j, graph, 1)) for j in jobs)
        )
