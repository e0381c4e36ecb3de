"""Every public feature as a call, beside its peers' calls for the same job.

A job takes a ``Case``, and returns passband's call and a dict of its peers'.
"""

from functools import cached_property, partial

import networkx as nx
import numpy as np
import pygsp
import scipy.sparse as sp
import torch
import torch_geometric.nn as pyg
from scipy.sparse import csgraph, linalg

import passband as pb
from benchmarks import common
from benchmarks.scale import scipy_moments
from passband.graph import series

EPOCHS, WIDTH = 10, 32
# Beyond this many nodes in a component, nothing dense is attempted.
DENSE_NODES = 2500
JOBS = {}


class Case:
    def __init__(self, ends, folder):
        self.ends, self.folder, self.graph = ends, folder, pb.Graph.from_edges(ends)
        self.nodes, self.adjacency = self.graph.num_nodes, self.graph.adjacency
        self.x = np.random.default_rng(0).standard_normal((self.nodes, WIDTH), np.float32)
        self.signal = self.x[:, :8].astype(float)

    def uncached(self, function, *arguments, **options):
        """A call on the graph, which remembers nothing from the call before."""

        def call():
            self.graph._memo.clear()
            return function(self.graph, *arguments, **options)

        return call

    @cached_property
    def task(self):
        around = self.adjacency @ self.x[:, 3:6] / self.graph.degrees.max()
        labels = (self.x[:, :3] + around).argmax(1)
        part = np.arange(self.nodes) % 5
        return pb.Task(self.graph, self.x, labels, train=part < 3, validation=part == 3)

    @cached_property
    def tensors(self):
        return torch.tensor(self.x), torch.tensor(np.array(self.adjacency.nonzero())).long()

    def laplacian(self):
        return csgraph.laplacian(self.adjacency, normed=True).tocsr()


def job(function):
    JOBS[function.__name__] = function
    return function


def heat(frequencies):
    return np.exp(-5 * frequencies)


@job
def from_edges(case):
    def in_scipy():
        directed = sp.csr_array((np.ones(case.ends.shape[1], bool), case.ends), (case.nodes,) * 2)
        return directed + directed.T

    return partial(pb.Graph.from_edges, case.ends), {"SciPy": in_scipy}


@job
def read_graph(case):
    np.savetxt(file := case.folder / "edges.txt", case.ends.T, "%d")
    return partial(pb.read_graph, file), {"NetworkX": partial(nx.read_edgelist, file, data=False)}


@job
def laplacian(case):
    return case.uncached(pb.laplacian), {"SciPy": case.laplacian}


@job
def smoothness(case):
    def in_scipy():
        return np.einsum("ij,ij->j", case.signal, case.laplacian() @ case.signal)

    return case.uncached(pb.smoothness, case.signal), {"SciPy": in_scipy}


@job
def lambda_max(case):
    def in_scipy():
        return linalg.eigsh(case.laplacian(), 1, which="LA", tol=1e-4, return_eigenvectors=False)

    return case.uncached(pb.lambda_max, tolerance=1e-4), {"SciPy": in_scipy}


def dense_job(case, ours, routine):
    if np.bincount(csgraph.connected_components(case.adjacency)[1]).max() > DENSE_NODES:
        return None
    peers = {"NumPy": lambda: routine(case.laplacian().toarray())}
    return ours, peers if case.nodes <= DENSE_NODES else {}


@job
def spectrum(case):
    return dense_job(case, case.uncached(pb.spectrum), np.linalg.eigvalsh)


@job
def fourier(case):
    ours = case.uncached(pb.fourier, case.signal)
    return dense_job(case, ours, lambda matrix: np.linalg.eigh(matrix)[1].T @ case.signal)


@job
def filter_signal(case):
    order = series.fit(lambda x: heat(x + 1)[None], 1e-6, 99).coefficients.shape[1] - 1
    peer = pygsp.graphs.Graph(case.adjacency, lap_type="normalized")
    peer.estimate_lmax("bounds")
    in_pygsp = partial(pygsp.filters.Filter(peer, heat).filter, case.signal, order=order)
    return case.uncached(pb.filter_signal, case.signal, heat), {"PyGSP": in_pygsp}


@job
def energy_spectrum(case):
    return case.uncached(pb.energy_spectrum, case.signal, bands=33), {}


@job
def profile(case):
    """Both sides take 16 vectors. SciPy's matrices are built beforehand."""
    doubled = (2 * (pb.laplacian(case.graph) - sp.eye_array(case.nodes))).astype("f")
    in_scipy = partial(scipy_moments, doubled, common.gcn_matrix(case.graph).astype("f"))
    return case.uncached(pb.profile, "gcn", "estimate", vectors=16), {"SciPy": in_scipy}


@job
def profile_of_six(case):
    return case.uncached(pb.profile), {}


@job
def full_profile(case):
    return case.uncached(pb.full_profile, "gcn"), {}


def layer_job(name, case):
    from benchmarks.layers import contestants

    x, edge_index = case.tensors
    return contestants(name, x.requires_grad_(), edge_index, WIDTH, compiling=False)


for layer in ("ChebConv", "GATConv", "GCNConv", "GINConv", "APPNP"):
    JOBS[layer] = partial(layer_job, layer)


@job
def probe(case):
    return partial(pb.probe, pyg.GCN(WIDTH, 16, 2, 3), *case.tensors), {}


@job
def advise(case):
    return partial(pb.advise, case.task), {}


@job
def train(case):
    from benchmarks.training import pyg_setups

    part = torch.arange(case.nodes) % 5
    split = [mask.nonzero()[:, 0] for mask in (part < 3, part == 3, part == 4)]
    setups = pyg_setups("gcn", case.task, compiling=False)
    peers = {f"PyG, {name}": partial(run, split, 0, epochs=EPOCHS) for name, run in setups.items()}
    return partial(pb.train, case.task, seeds=1, epochs=EPOCHS, input_dropout=0.5), peers


@job
def precompute(case):
    return partial(pb.train, case.task, "chebnet", seeds=1, epochs=2, precompute=True), {}


@job
def predict(case):
    return pb.train(case.task, seeds=1, epochs=1).predict, {}


@job
def report(case):
    return pb.Report(pb.profile(case.graph, "gcn")).to_html, {}
