"""Skewed graphs of millions of edges, against the same recurrence on SciPy."""

import statistics

import numpy as np
import scipy.sparse as sp

import passband as pb
from benchmarks import common
from benchmarks.common import clock, header, row, seconds, times
from passband.designs.registry import SIX_DESIGNS

SIZES = [(10**5, 5 * 10**5), (10**6, 5 * 10**5), (10**6, 5 * 10**7), (10**7, 5 * 10**7)]


def scipy_moments(doubled, support):
    """64 terms on 16 float32 vectors, in place, for the response alone. ``doubled`` is 2(L - I)."""
    previous = np.random.default_rng(0).choice(np.float32([-1, 1]), (doubled.shape[0], 16))
    probe, current = support @ previous, doubled @ previous / 2
    moments = [np.vdot(probe, previous), np.vdot(probe, current)]
    for _ in range(62):
        following = doubled @ current
        following -= previous
        previous, current = current, following
        moments.append(np.vdot(probe, current))
    return moments


def time_and_memory(nodes, edges, supports):
    graph = common.skewed(nodes, edges)
    vectors = pb.profile(graph, supports).vectors
    peak = common.peak_gigabytes()
    return common.graph_time(lambda g: pb.profile(g, supports), graph, 1), peak, vectors


def run(data):
    graph = common.skewed(10**6, 5 * 10**6)
    doubled = (2 * (pb.laplacian(graph) - sp.eye_array(10**6))).astype(np.float32)
    support = common.gcn_matrix(graph).astype(np.float32)
    pb.profile(graph, SIX_DESIGNS)
    # Taking turns exposes all three to the same moods of the machine.
    rounds = [
        (
            clock(scipy_moments, doubled, support),
            clock(pb.profile, pb.Graph(graph), "gcn"),
            clock(pb.profile, pb.Graph(graph), SIX_DESIGNS),
        )
        for _ in range(5)
    ]
    theirs, one, six = map(statistics.median, zip(*rounds, strict=True))
    header("1M nodes, 5M edges", "Time", "Ratio", "Peak memory", "Vectors")
    row("SciPy recurrence", seconds(theirs), "", "", 16)
    for name, supports, time, ratio in (
        ("GCN", "gcn", one, f"{times(theirs / one)} faster"),
        ("All six designs", SIX_DESIGNS, six, f"{times(six / one)} GCN alone"),
    ):
        _, peak, vectors = common.in_new_process(time_and_memory, 10**6, 5 * 10**6, supports)
        row(name, seconds(time), ratio, f"{peak:.2f} GB", vectors)

    print()
    header("Nodes", "Edges", "GCN", "Ten times the edges", "Peak memory", "Vectors")
    for nodes, edges in SIZES:
        time, peak, vectors = common.in_new_process(time_and_memory, nodes, edges, "gcn")
        growth = time / one if edges > 5 * 10**6 else one / time
        row(f"{nodes:,}", f"{edges:,}", seconds(time), times(growth), f"{peak:.2f} GB", vectors)
