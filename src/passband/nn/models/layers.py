"""The layers that a network of each design is made of."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.parametrize import register_parametrization

from passband.base.errors import PassbandError
from passband.designs.gat import GAT
from passband.designs.gin import GIN
from passband.designs.mlp import MLP
from passband.designs.monomial import Monomial
from passband.designs.pagerank import PageRank
from passband.filters.synthesis import DesignedFilter
from passband.graph.graph import as_graph
from passband.nn.bruna import FreeSpectralConv
from passband.nn.curve import SpectralFilter
from passband.nn.dropin.gat import GATConv
from passband.nn.dropin.gin import GINConv
from passband.nn.inputs.checks import check_features
from passband.nn.inputs.features import project
from passband.nn.models.architecture import Architecture, Bruna, model_design
from passband.nn.spectral import SpectralConv

# For curves that are no polynomials. The weights adapt to the series, so a short one will do.
_TOLERANCE = 1e-3


class Dense(torch.nn.Module):
    """torch's ``Linear``, for sparse input too. The weight is ``(in, out)``."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        bound = in_channels**-0.5
        self.weight, self.bias = (
            torch.nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
            for shape in ((in_channels, out_channels), out_channels)
        )

    def forward(self, x: Tensor) -> Tensor:
        check_features(x, len(self.weight), self.weight)
        return project(x, self.weight) + self.bias

    def extra_repr(self) -> str:
        return ", ".join(map(str, self.weight.shape))


def graph_layers(shape: Architecture, widths: list[int], graph: Any) -> list[torch.nn.Module]:
    """One layer between each two widths, and then the curve if there is one."""
    design, pairs = model_design(shape.model), list(pairwise(widths))
    if isinstance(design, Bruna):
        if graph is None:
            raise PassbandError("bruna needs the graph that it is tied to, as graph=")
        graph = as_graph(graph)
        k = min(design.k, graph.num_nodes)
        # A weight for each eigenvector and each of many input features would be far too many.
        last = FreeSpectralConv(*pairs[-1], graph, k, laplacian=shape.laplacian)
        return [*(Dense(*pair) for pair in pairs[:-1]), last]
    if shape.mode == "once":
        return [_layer(shape, design, *pairs[0], True), *(Dense(*pair) for pair in pairs[1:])]
    if shape.has_curve:
        return [*(Dense(*pair) for pair in pairs), _curve(shape, design, widths[-1])]
    last_hidden = len(pairs) - (not shape.has_head)
    return [_layer(shape, design, *pair, i < last_hidden) for i, pair in enumerate(pairs)]


def _layer(shape: Architecture, design: Any, inputs: int, outputs: int, is_hidden: bool) -> Any:
    match design:
        case MLP():
            return Dense(inputs, outputs)
        case GAT():
            heads = shape.heads if is_hidden else 1
            return GATConv(inputs, outputs // heads, heads, dropout=shape.filter_dropout)
        case GIN():
            middle = max(outputs, shape.hidden[-1] if shape.hidden and not is_hidden else 0)
            inner = torch.nn.Linear(inputs, middle), torch.nn.ReLU()
            network = torch.nn.Sequential(*inner, torch.nn.Linear(middle, outputs))
            return GINConv(network, design.eps, train_eps=True)
    return SpectralConv(inputs, outputs, design, **_options(shape, design))


def _curve(shape: Architecture, design: Any, channels: int) -> SpectralFilter:
    started = design if shape.start is None else DesignedFilter(design, shape.start)
    layer = SpectralFilter(channels, started, mode=shape.mode, **_options(shape, design))
    if shape.decay is not None:
        assert layer.coefficients is not None
        torch.nn.init.ones_(layer.coefficients)
        decay = _Decay(len(layer.coefficients), shape.decay)
        register_parametrization(layer, "coefficients", decay)
    return layer


def _options(shape: Architecture, design: Any) -> dict[str, Any]:
    # GPR-GNN and APPNP take powers of GCN's matrix.
    options = {"add_self_loops": isinstance(design, Monomial | PageRank)}
    return {"laplacian": shape.laplacian, "tolerance": _TOLERANCE, **options}


class _Decay(torch.nn.Module):
    """``θ_k = β_k Π_(i ≤ k) γ tanh η_i``, which lets high orders be small in all channels."""

    def __init__(self, count: int, bound: float) -> None:
        super().__init__()
        self.bound = bound
        self.factors = torch.nn.Parameter(torch.full((count - 1,), min(1 / bound, 1.0)))

    def forward(self, free: Tensor) -> Tensor:
        scales = torch.nn.functional.pad((self.bound * self.factors.tanh()), (1, 0), value=1.0)
        return (free.t() * scales.cumprod(0)).t()
