"""What ``SpectralConv`` asks of a design."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from passband.designs.base.design import Design
from passband.nn.filtering import Apply, with_weight
from passband.nn.inputs.edges import Edges, read_edges
from passband.nn.inputs.undirected import as_undirected
from passband.nn.ops.dense import mix


@dataclass
class Call:
    """The arguments of one call of the layer."""

    x: Tensor
    edge_index: Any
    edge_weight: Any
    batch: Tensor | None
    lambda_max: Tensor | None
    edge_type: Tensor | None = None
    has_relations: bool = False
    """Whether some supports take the edges' direction or types. The others then get neither."""
    _edges: Edges | None = None

    @property
    def listed_edges(self) -> Edges:
        return read_edges(self.edge_index, self.edge_weight, self.x)

    @property
    def edges(self) -> Edges:
        """Read on first use, since a layer of given matrices needs none."""
        if self._edges is None:
            self._edges = self.listed_edges
            if self.has_relations and (changed := as_undirected(self._edges)):
                self._edges = read_edges(*changed, self.x)
        return self._edges


class Part(torch.nn.Module):
    """The supports of one design."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design, self.count = design, len(design.parts)

    def convolve(self, call: Call, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        """``Σ_s C_s x W_s + bias``, where each ``W_s`` is a matrix or scales the channels."""
        out = None
        for support, weight in zip(self.supports(call), weights, strict=True):
            if weight.ndim == 2:
                term = with_weight(support, x, weight, bias if out is None else None)
            else:
                term = support(mix(x, weight), bias if out is None else None)
            out = term if out is None else out + term
        assert out is not None
        return out

    def supports(self, call: Call) -> list[Apply]:
        raise NotImplementedError

    def operators(self, call: Call) -> list[Any]:
        """The supports as SciPy matrices or operators, as they stand now."""
        raise NotImplementedError

    def curves(self, frequencies: Tensor, lambda_max: float) -> Tensor:
        """``Φ_s(λ)`` in float64: ``(supports, m)``."""
        return torch.from_numpy(self.design.curves(frequencies.numpy(), lambda_max))

    def reset_parameters(self) -> None:
        pass

    def extra_repr(self) -> str:
        return self.design.label
