"""The layers that PyG lacks."""

from functools import partial

import torch

import passband as pb
from benchmarks.common import clock, header, median_time, row, seconds
from benchmarks.layers import SIZES
from benchmarks.steps import Step, skewed_edge_index

BASES = ["chebnet", "monomial", "bernstein", "jacobi", "chebnetii", "heat", "bandpass", "bspline"]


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
