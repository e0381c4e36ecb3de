"""The layers that PyG lacks, and what a layer's first call in a process costs."""

import os
import tempfile
from functools import partial
from unittest.mock import patch

import torch

import passband as pb
from benchmarks.common import clock, header, in_new_process, median_time, row, seconds
from benchmarks.layers import SIZES, makers
from benchmarks.steps import Step, skewed_edge_index

BASES = ["chebnet", "monomial", "bernstein", "jacobi", "chebnetii", "heat", "bandpass", "bspline"]


def first_step(name):
    layer, x = makers(pb.nn, 64, 64)[name](), torch.randn(2708, 64, requires_grad=True)
    edge_index = skewed_edge_index(2708, 5278)
    return clock(lambda: layer(x, edge_index).sum().backward())


def step_time(layer, x, edge_index):
    step = Step(layer, x, edge_index)
    return seconds(median_time(step, 3 if clock(step) > 0.1 else 30))


def run(_):
    inputs = [
        (torch.randn(nodes, 64, requires_grad=True), skewed_edge_index(nodes, edges))
        for nodes, edges in SIZES.values()
    ]
    header("Basis", *(f"{size}, {mode}" for size in SIZES for mode in ("full", "channel")))
    for basis in [*BASES, "cayleynet:h=100"]:
        make = partial(pb.nn.SpectralConv, 64, 64, basis)
        cells = (step_time(make(mode=m), *given) for given in inputs for m in ("full", "channel"))
        row(f"`{basis}`", *cells)
    print()
    header("First step of", "Compiling", "In later processes")
    for name in ("ChebConv", "GATConv", "GINConv"):
        with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
            row(name, *(seconds(in_new_process(first_step, name)) for _ in range(2)))
