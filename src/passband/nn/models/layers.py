"""The layers that a network of each design is made of."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.parametrize import register_parametrization

from passband.base.errors import PassbandError
from passband.designs.base.basis import TRAINING_TOLERANCE
from passband.graph.graph import as_graph
from passband.nn.bruna import FreeSpectralConv
from passband.nn.curve import SpectralFilter
from passband.nn.dropin.gat import GATConv
from passband.nn.dropin.gin import GINConv
from passband.nn.inputs.checks import check_features
from passband.nn.inputs.features import project
from passband.nn.models.architecture import Architecture
from passband.nn.models.relational import RelationalAttention, RelationalIsomorphism
from passband.nn.spectral import LayerOptions, SpectralConv

_ALL_ARGUMENTS = 5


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


class NetworkLayer(NamedTuple):
    module: torch.nn.Module
    graph_arguments: int
    """How many of ``edge_index, edge_weight, batch, lambda_max, edge_type`` it takes after x."""


def graph_layers(shape: Architecture, widths: list[int], graph: Any) -> list[NetworkLayer]:
    """One layer between each two widths, and then the curve if there is one."""
    last = len(widths) - 2
    places = [_Layers(shape, *pair, i == last, graph) for i, pair in enumerate(pairwise(widths))]
    if shape.has_curve:
        return [*(place.dense() for place in places), _curve(shape, widths[-1])]
    count = 1 if shape.settings["mode"] == "once" else len(places)
    return [*map(shape.design.layer, places[:count]), *(place.dense() for place in places[count:])]


@dataclass
class _Layers:
    """The ``LayerFactory`` that a design chooses from at one place of the network."""

    shape: Architecture
    inputs: int
    outputs: int
    is_last: bool
    graph: Any

    def convolution(self, design: Any) -> NetworkLayer:
        layer = SpectralConv(self.inputs, self.outputs, design, **_options(self.shape))
        return NetworkLayer(layer, _ALL_ARGUMENTS)

    def dense(self) -> NetworkLayer:
        return NetworkLayer(Dense(self.inputs, self.outputs), 0)

    def attention(self) -> NetworkLayer:
        settings = self.shape.settings
        heads, rate = 1 if self._gives_output else settings["heads"], settings["filter_dropout"]
        make = partial(GATConv, self.inputs, self.outputs // heads, heads, dropout=rate)
        if self.shape.relations:
            return NetworkLayer(RelationalAttention(make, self.shape.relations), _ALL_ARGUMENTS)
        return NetworkLayer(make(), 1)

    def isomorphism(self, design: Any) -> NetworkLayer:
        # The inner layer of the last MLP is as wide as the hidden layer before it.
        middle = (
            max((self.outputs, *self.shape.hidden[-1:])) if self._gives_output else self.outputs
        )
        if self.shape.relations:
            first = SpectralConv(self.inputs, middle, design, **_options(self.shape))
            layer = RelationalIsomorphism(first, torch.nn.Linear(middle, self.outputs))
            return NetworkLayer(layer, _ALL_ARGUMENTS)
        inner = torch.nn.Linear(self.inputs, middle), torch.nn.ReLU()
        network = torch.nn.Sequential(*inner, torch.nn.Linear(middle, self.outputs))
        return NetworkLayer(GINConv(network, design.eps, train_eps=True), 1)

    def free(self, eigenvectors: int) -> NetworkLayer:
        if self.graph is None:
            label = self.shape.design.label
            raise PassbandError(f"{label} needs the graph that it is tied to, as graph=")
        graph, laplacian = as_graph(self.graph), self.shape.settings["laplacian"]
        k = min(eigenvectors, graph.num_nodes)
        return NetworkLayer(
            FreeSpectralConv(self.inputs, self.outputs, graph, k, laplacian=laplacian), 2
        )

    @property
    def _gives_output(self) -> bool:
        return self.is_last and not self.shape.has_head


def _curve(shape: Architecture, channels: int) -> NetworkLayer:
    mode: Any = shape.settings["mode"]
    layer = SpectralFilter(channels, shape.started(), mode=mode, **_options(shape))
    if (bound := shape.settings["decay"]) is not None:
        assert layer.coefficients is not None
        torch.nn.init.ones_(layer.coefficients)
        register_parametrization(layer, "coefficients", _Decay(len(layer.coefficients), bound))
    return NetworkLayer(layer, _ALL_ARGUMENTS)


def _options(shape: Architecture) -> LayerOptions:
    return {
        "laplacian": shape.settings["laplacian"],
        "tolerance": TRAINING_TOLERANCE,
        "directed": shape.relations.directed,
        "edge_types": shape.relations.types,
    }


class _Decay(torch.nn.Module):
    """``θ_k = β_k Π_(i ≤ k) γ tanh η_i``, which lets high orders be small in all channels."""

    def __init__(self, count: int, bound: float) -> None:
        super().__init__()
        self.bound = bound
        self.factors = torch.nn.Parameter(torch.full((count - 1,), min(1 / bound, 1.0)))

    def forward(self, free: Tensor) -> Tensor:
        scales = torch.nn.functional.pad((self.bound * self.factors.tanh()), (1, 0), value=1.0)
        return (free.t() * scales.cumprod(0)).t()
