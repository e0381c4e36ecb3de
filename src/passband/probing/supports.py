"""The supports of the layers that have explicit ones, each checked against the real output."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing

from passband.base.errors import PassbandError
from passband.graph.operators import weighted_sum
from passband.nn.inputs.features import dense, widened
from passband.nn.lazy.tensor import BypassError
from passband.nn.spectral import SpectralConv
from passband.probing.arguments import Arguments
from passband.probing.isolation import copied, isolated
from passband.probing.lazy_supports import Readout, product, read_messages
from passband.probing.probed_model import Visit


@dataclass(frozen=True)
class Extracted:
    matrices: dict[str, Any]
    """SciPy matrices or operators, with ``C[target, source]``."""
    is_attention: bool
    mismatch: float
    """The rebuilt output's distance from the real one, relative to the real one's norm."""


def extract(visit: Visit, position: int, x: Tensor, output: Tensor) -> Extracted | str | None:
    """The supports; or why they do not hold here; or None for a kind of layer that has none."""
    if not isinstance(visit.module, MessagePassing | SpectralConv) or x.ndim != 2:
        return None
    try:
        if isinstance(visit.module, SpectralConv):
            supports, rebuilt, is_attention = _read_spectral(visit, dense(x))
        else:
            supports, rebuilt, is_attention = _read_on_cpu(visit, position, dense(x))
    except (PassbandError, BypassError, RuntimeError, TypeError) as error:
        return str(error).splitlines()[0]
    if any(support.shape != (len(x), len(x)) for support in supports.values()):
        return "its messages pass between different sets of nodes"
    real, distance = output.detach().cpu().double(), np.inf
    if rebuilt is not None and rebuilt.shape == real.shape:
        distance = float((rebuilt.detach().cpu() - real).norm())
    mismatch = distance / (float(real.norm()) or 1)
    if not mismatch <= max(torch.finfo(output.dtype).eps ** 0.5, 1e-6):
        return f"those that were found miss its real output by {min(mismatch, 1):.1%}"
    return Extracted(supports, is_attention, mismatch)


def _read_on_cpu(visit: Visit, position: int, x: Tensor) -> Readout:
    features = widened(x.detach()).cpu().requires_grad_()
    arguments = Arguments(*copied(tuple(visit.arguments.replacing(position, None)), {}, "cpu"))
    with isolated(visit.module, 0, "cpu"):
        # A copy of the features may be changed in place, which the leaf itself may not.
        given = arguments.replacing(position, features.clone())
        return read_messages(visit.module.to(features.dtype), given)


def _read_spectral(visit: Visit, x: Tensor) -> Readout:
    layer: Any = visit.module
    given, h = visit.named.get, widened(x)
    call = layer.call(
        h, *map(given, ("edge_index", "edge_weight", "batch", "lambda_max", "edge_type"))
    )
    named = [
        (f"{part.design.label} {name}".strip(), operator)
        for part in layer.parts
        for name, operator in zip(part.design.parts, part.operators(call), strict=True)
    ]
    is_distinct = len(dict(named)) == len(named)
    matrices = {name if is_distinct else f"{name} #{k + 1}": c for k, (name, c) in enumerate(named)}
    weights = layer.weight
    if layer.mode == "shared":
        factors = widened(layer.coefficients).cpu().numpy()
        matrices, weights = {"": weighted_sum(list(matrices.values()), factors)}, weights[None]
    elif layer.mode == "channel":
        weights = weights * layer.coefficients[:, None]

    parts = map(product, matrices.values(), (x @ weight for weight in weights), strict=True)
    return Readout(matrices, sum(parts, x.new_zeros(()) if layer.bias is None else layer.bias))
