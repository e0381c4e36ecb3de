"""The layer that covers every design."""

from collections.abc import Sequence
from typing import Any, TypedDict, get_args

import numpy as np
import torch
from torch import Tensor

from passband.base.arrays import to_finite
from passband.base.errors import PassbandError, check_between, check_count, unknown_name
from passband.base.names import DirectionName, LaplacianName, LayerMode
from passband.base.settings import as_direction
from passband.designs.base.design import Design
from passband.designs.base.relational import with_relations
from passband.designs.registry import resolve_all
from passband.graph.laplacians import as_laplacian
from passband.graph.relations import Relations
from passband.nn.filtering import with_weight
from passband.nn.inputs.checks import check_batch, check_features, read_lambda_max
from passband.nn.inputs.features import nodes_first, project, restored, widened
from passband.nn.parts.factory import Parts
from passband.nn.parts.part import Call, Part
from passband.nn.weights import initialize

MODES = get_args(LayerMode)


class LayerOptions(TypedDict, total=False):
    """The options of ``SpectralConv`` that its subclasses pass on."""

    laplacian: LaplacianName
    add_self_loops: bool | None
    tolerance: float | None
    directed: bool | DirectionName
    edge_types: int | Sequence[str]


class SpectralConv(torch.nn.Module):
    """``H' = Σ_s C_s H W_s + bias``, for any basis or list of supports.

    Args:
        basis: Whatever ``profile`` takes as a support, or a list of them. What ``design_filter``
            returns brings its basis, and the layer starts with its curve in any mode.
        mode: "full" learns a matrix ``W_s`` for each support, in a ``(supports, in, out)`` weight.
            "shared" learns one ``(in, out)`` matrix and one curve ``Σ_s θ_s Φ_s(λ)``; "channel", a
            curve for each output channel. The θ are ``coefficients``, and start as an all-pass.
        laplacian: "normalized" or "combinatorial".
        add_self_loops: Whether a basis takes the Laplacian of ``A + I``. By default its design
            decides: ``PageRank`` and ``Monomial`` do, as APPNP and GPR-GNN do, and the others not.
        tolerance: For a basis that is not a polynomial, the largest error relative to each curve's
            peak. By default 1e-5, and in float64 as near to 1e-9 as 4,096 terms come.
        directed, edge_types: Further supports, for incoming and for outgoing edges (or only
            "in" or "out"), and for each of this many types of edge, or of these names. The layer
            then reads its edges as a ``Graph`` does, and ``edge_type`` gives each edge's position
            among the types.

    Shapes:
        x is ``(nodes, in)`` or ``(..., nodes, in)``; the output has ``out`` in place of ``in``.
    """

    _start: tuple[float, ...] | None = None

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        basis: Any,
        *,
        mode: LayerMode = "full",
        laplacian: LaplacianName = "normalized",
        add_self_loops: bool | None = None,
        tolerance: float | None = None,
        directed: bool | DirectionName = False,
        edge_types: int | Sequence[str] = 0,
        bias: bool = True,
    ) -> None:
        super().__init__()
        check_count("in_channels", in_channels, 1)
        check_count("out_channels", out_channels, 1)
        if mode not in MODES:
            raise unknown_name("mode", mode, MODES)
        if tolerance is not None:
            check_between("tolerance", tolerance, 1e-14, 1)
        self.in_channels, self.out_channels, self.mode = in_channels, out_channels, mode
        if isinstance(basis, Design):
            basis, self._start = basis.trainable()
        factory = Parts(as_laplacian(laplacian), add_self_loops, tolerance)
        self.relations = relations = as_relations(directed, edge_types)
        designs = resolve_all(basis).values()
        parts = [each.part(factory) for d in designs for each in with_relations(d, relations)]
        self.parts: Any = torch.nn.ModuleList(parts)
        count, shape = sum(each.count for each in parts), (in_channels, out_channels)
        self.weight = torch.nn.Parameter(torch.empty((count, *shape) if mode == "full" else shape))
        curves = (count,) if mode == "shared" else (count, out_channels)
        self.coefficients = None if mode == "full" else torch.nn.Parameter(torch.empty(curves))
        self.bias = torch.nn.Parameter(torch.empty(out_channels)) if bias else None
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        initialize(self.weight, self.bias)
        for part in self.parts:
            part.reset_parameters()
        given = self._start
        if self.coefficients is not None:
            # The relations' supports beside a basis start at zero, so that its curve is the start.
            parts = [p for p in self.parts if p.design.has_curves] if self.relations else []
            parts = parts or list(self.parts)
            flat = torch.cat([_all_pass(p) * (p in parts) for p in self.parts]) / len(parts)
            if given is not None:
                flat[: len(given)] = flat.new_tensor(given)
            self.coefficients.copy_(flat if self.mode == "shared" else flat[:, None])
        elif given is not None:
            scales = self.weight.new_zeros(len(self.weight))
            scales[: len(given)] = scales.new_tensor(given)
            self.weight.copy_(scales[:, None, None] * self.weight[0])

    @torch.compiler.disable
    def forward(
        self,
        x: Tensor,
        edge_index: Tensor | None = None,
        edge_weight: Tensor | None = None,
        batch: Tensor | None = None,
        lambda_max: Tensor | float | None = None,
        edge_type: Tensor | None = None,
    ) -> Tensor:
        """``batch`` gives each graph its own λmax, which is computed unless it is given."""
        check_features(x, self.in_channels, self.weight)
        weight = widened(self.weight)
        x = nodes_first(x).to(weight.dtype)
        bias = None if self.bias is None else widened(self.bias)
        check_batch(batch, x)
        call = self.call(x, edge_index, edge_weight, batch, lambda_max, edge_type)
        if self.coefficients is None:
            out = self._convolve(call, x, weight, bias)
        elif self.mode == "channel":
            out = self._convolve(call, project(x, weight), widened(self.coefficients), bias)
        else:
            scales = widened(self.coefficients)[:, None]
            out = with_weight(lambda h, b: self._convolve(call, h, scales, b), x, weight, bias)
        return restored(out, self.weight.dtype)

    def filtered(
        self,
        x: Tensor,
        edge_index: Tensor | None = None,
        edge_weight: Tensor | None = None,
        batch: Tensor | None = None,
        lambda_max: Tensor | float | None = None,
        edge_type: Tensor | None = None,
    ) -> Tensor:
        """``C_s x`` for each support, as ``(nodes, supports, columns)``, for x of any width."""
        check_features(x, None, self.weight)
        call = self.call(x, edge_index, edge_weight, batch, lambda_max, edge_type)
        count, width = sum(part.count for part in self.parts), x.shape[1]
        placing = torch.eye(count * width, dtype=x.dtype, device=x.device).view(count, width, -1)
        return self._convolve(call, x, placing, None).view(-1, count, width)

    def call(
        self,
        x: Tensor,
        edge_index: Any,
        edge_weight: Any,
        batch: Any,
        lambda_max: Any,
        edge_type: Any,
    ) -> Call:
        largest = read_lambda_max(lambda_max, x)
        return Call(x, edge_index, edge_weight, batch, largest, edge_type, bool(self.relations))

    def response(self, frequencies: Any, lambda_max: float = 2.0) -> Tensor:
        """The learned curves at m frequencies. They are differentiable.

        The shape is ``(m,)`` for "shared", ``(out, m)`` for "channel" and ``(in, out, m)`` for
        "full". Only bases that scale with the graph's λmax use ``lambda_max``.
        """
        points = torch.tensor(to_finite(frequencies, "the frequencies"), dtype=torch.float64)
        if points.ndim > 1:
            raise PassbandError(f"the frequencies must be a vector, not {tuple(points.shape)}")
        curves = torch.cat(
            [part.curves(points.flatten(), float(lambda_max)) for part in self.parts]
        )
        learned = self.weight if self.coefficients is None else self.coefficients
        return torch.tensordot(learned, curves.to(learned.dtype).to(learned.device), ([0], [0]))

    def gain(self, frequencies: Any, lambda_max: float = 2.0) -> Tensor:
        """``‖Σ_s Φ_s(λ) W_s‖_F``: how much of each frequency the whole layer passes, ``(m,)``."""
        response = self.response(frequencies, lambda_max)
        if self.coefficients is not None:
            response = self.weight.norm(dim=0)[None, :, None] * response
        return torch.linalg.vector_norm(response, dim=(0, 1))

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}, mode={self.mode!r}"

    def _convolve(self, call: Call, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        first, *others = self.parts
        if not others:
            return first.convolve(call, x, weights, bias)
        own, *rest = weights.split([part.count for part in self.parts])
        terms = (part.convolve(call, x, w, None) for part, w in zip(others, rest, strict=True))
        return sum(terms, first.convolve(call, x, own, bias))


def as_relations(directed: bool | DirectionName, edge_types: Any) -> Relations:
    """From a number of types, or their names."""
    if not isinstance(edge_types, list | tuple):
        check_count("edge_types", int(edge_types) if edge_types is False else edge_types, 0, 1024)
        edge_types = [f"type {number}" for number in range(edge_types)]
    return Relations(as_direction("directed", directed), tuple(map(str, edge_types)))


def _all_pass(part: Part) -> Tensor:
    """Coefficients whose curve is about 1. A lone or spatial support starts as itself."""
    if part.count == 1 or not part.design.has_curves:
        return torch.full((part.count,), 1 / part.count, dtype=torch.float64)
    curves = part.design.curves(1 - np.cos(np.linspace(0, np.pi, 8 * part.count)))
    if np.allclose(curves[0], 1):
        return torch.eye(part.count, dtype=torch.float64)[0]
    # Equal weights are exact for curves that sum to one. Least squares would give overlapping
    # curves large weights that cancel.
    total = curves.sum(axis=0)
    return torch.full((part.count,), total.sum() / (total @ total or 1), dtype=torch.float64)
