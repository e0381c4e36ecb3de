"""The supports of the layers that have explicit ones, each checked against the real output."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
import torch_geometric.nn as pyg
from torch import Tensor
from torch_geometric.nn.aggr import MeanAggregation, SumAggregation
from torch_geometric.utils import to_edge_index

from passband.base.errors import PassbandError
from passband.graph.operators import Polynomial, weighted_sum
from passband.graph.series import chebyshev_steps
from passband.nn.inputs.checks import read_lambda_max
from passband.nn.inputs.edges import Edges, read_edges
from passband.nn.inputs.features import dense, is_sparse, widened
from passband.nn.inputs.matrices import adjacency, gcn_matrix, scaled_laplacian
from passband.nn.ops.pattern import Matrix
from passband.nn.spectral import SpectralConv
from passband.probing.arguments import main_output
from passband.probing.probed_model import Visit

ApplySupport = Callable[[str, Tensor], Tensor]
Reading = tuple[dict[str, Any], Callable[[ApplySupport], Tensor]]
"""A layer's supports by name, and a function that rebuilds its output from products with them."""


@dataclass(frozen=True)
class Extracted:
    matrices: dict[str, Any]
    """SciPy matrices or operators, with ``C[target, source]``."""
    is_attention: bool
    mismatch: float
    """The rebuilt output's distance from the real one, relative to the real one's norm."""


def extract(visit: Visit, position: int, x: Tensor, output: Tensor) -> Extracted | str | None:
    """The supports; or why they do not hold here; or None for a kind of layer that has none."""
    layer = visit.module
    read = next((read for kind, read in _READERS.items() if isinstance(layer, kind)), None)
    if read is None or x.ndim != 2:
        return None
    trials = [(visit, dense(x), output)]
    if not type(layer).__module__.startswith(("torch_geometric.", "passband.")):
        # A user's subclass may compute something else, which the given features might hide: on
        # constant ones, a maximum equals a mean. So it is also checked on random features.
        noise = torch.randn(x.shape).to(x.device, x.dtype)
        other = replace(visit, arguments=visit.arguments.replacing(position, noise))
        trials.insert(0, (other, noise, main_output(other.arguments.call(other.forward))))  # type: ignore[arg-type]
    for call, features, real in trials:
        try:
            matrices, rebuild = read(call, features)
            rebuilt = rebuild(lambda name, h, m=matrices: _product(m[name], h))  # type: ignore[misc]
            distance = (rebuilt - real).double().norm() if rebuilt.shape == real.shape else np.inf
        except (PassbandError, RuntimeError, TypeError, KeyError, AttributeError) as error:
            return str(error).splitlines()[0]
        mismatch = float(distance) / (float(real.double().norm()) or 1)
        allowed = max(torch.finfo(real.dtype).eps ** 0.5, 1e-6)
        if not mismatch <= allowed:
            return f"those of its kind miss its real output by {min(mismatch, 1):.1%}"
    return Extracted(matrices, read is _attention, mismatch)


def _product(support: Any, h: Tensor) -> Tensor:
    return torch.from_numpy(np.asarray(support @ widened(h).cpu().contiguous().numpy())).to(h)


def _edges(visit: Visit, x: Tensor, weighted: bool) -> Edges:
    weights = visit.named.get("edge_weight") if weighted else None
    reverse = getattr(visit.module, "flow", "") == "target_to_source"
    return read_edges(visit.named["edge_index"], weights, widened(x), reverse=reverse)


def _plus(out: Tensor, addend: Tensor | None) -> Tensor:
    return out if addend is None else out + addend


def _gcn(visit: Visit, x: Tensor) -> Reading:
    layer: Any = visit.module
    edges = _edges(visit, x, weighted=True)
    # PyG ignores ``improved`` without edge weights, and passband does not.
    is_improved = layer.improved and (edges.weights is not None or hasattr(layer, "was_swapped"))
    loop = (2.0 if is_improved else 1.0) if layer.add_self_loops else None
    matrix = gcn_matrix(edges, loop) if layer.normalize else adjacency(edges)
    return {"": matrix.to_scipy()}, lambda apply: _plus(apply("", layer.lin(x)), layer.bias)


def _gin(visit: Visit, x: Tensor) -> Reading:
    layer: Any = visit.module
    _require_linear(layer, SumAggregation)
    matrix = adjacency(_edges(visit, x, weighted=False))
    own = matrix.values.new_full((len(x),), 1 + float(layer.eps))
    return {"": matrix.with_diagonal(own).to_scipy()}, lambda apply: layer.nn(apply("", x))


def _sage(visit: Visit, x: Tensor) -> Reading:
    layer: Any = visit.module
    _require_linear(layer, SumAggregation, MeanAggregation)
    edges = adjacency(_edges(visit, x, weighted=False))
    values, targets = edges.values, edges.pattern.targets
    if isinstance(layer.aggr_module, MeanAggregation):
        values = values / targets.bincount(minlength=len(x))[targets]
    matrices = {"neighbours": Matrix(edges.pattern, values).to_scipy()}
    if layer.root_weight:
        matrices["self"] = sp.eye_array(len(x), format="csr", dtype=np.float32)

    def rebuild(apply: ApplySupport) -> Tensor:
        sent = layer.lin(x).relu() if layer.project else x
        out = _plus(apply("neighbours", sent @ layer.lin_l.weight.T), layer.lin_l.bias)
        out = out + apply("self", layer.lin_r(x)) if layer.root_weight else out
        return torch.nn.functional.normalize(out) if layer.normalize else out

    return matrices, rebuild


def _chebyshev(visit: Visit, x: Tensor) -> Reading:
    layer: Any = visit.module
    named, terms = visit.named, len(layer.lins)
    edges = read_edges(named["edge_index"], named.get("edge_weight"), widened(x))
    largest = read_lambda_max(named.get("lambda_max"), widened(x))
    # PyG's own default for λmax takes no notice of the batch.
    batch = named.get("batch") if largest is not None or hasattr(layer, "was_swapped") else None
    matrix = scaled_laplacian(edges, layer.normalization, largest, batch)
    scaled = (matrix.T if layer.flow == "target_to_source" else matrix).to_scipy()
    each = Polynomial.family(scaled, chebyshev_steps(terms))
    matrices = {f"T{k}": operator for k, operator in enumerate(each)}

    def rebuild(apply: ApplySupport) -> Tensor:
        parts = map(apply, matrices, (linear(x) for linear in layer.lins))
        return _plus(sum(parts, x.new_zeros(())), layer.bias)

    return matrices, rebuild


def _attention(visit: Visit, x: Tensor) -> Reading:
    layer: Any = visit.module
    named = visit.named | {"return_attention_weights": True}
    _, (ends, weights) = visit.forward(**named)
    if is_sparse(ends):
        ends = to_edge_index(ends)[0].flip(0)
    sources, targets = ends.flip(0) if layer.flow == "target_to_source" else ends
    places, shape = (targets.cpu().numpy(), sources.cpu().numpy()), (len(x), len(x))
    matrices = {
        f"head {head + 1}": sp.csr_array((values, places), shape)
        for head, values in enumerate(widened(weights).T.cpu().numpy())
    }

    def rebuild(apply: ApplySupport) -> Tensor:
        linear = layer.lin_l if isinstance(layer, pyg.GATv2Conv) else layer.lin or layer.lin_src
        heads = list(map(apply, matrices, linear(x).chunk(layer.heads, 1)))
        out = torch.cat(heads, 1) if layer.concat else torch.stack(heads).mean(0)
        residual = getattr(layer, "res", None)
        return _plus(_plus(out, residual and residual(x)), layer.bias)

    return matrices, rebuild


def _spectral(visit: Visit, x: Tensor) -> Reading:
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

    def rebuild(apply: ApplySupport) -> Tensor:
        parts = map(apply, matrices, (x @ weight for weight in weights))
        return _plus(sum(parts, x.new_zeros(())), layer.bias)

    return matrices, rebuild


def _require_linear(layer: Any, *kinds: type) -> None:
    if type(layer.aggr_module) not in kinds:
        raise PassbandError(f"aggr={layer.aggr!r} is no product with a matrix")


_READERS: dict[Any, Callable[[Visit, Tensor], Reading]] = {
    pyg.GCNConv: _gcn,
    pyg.GINConv: _gin,
    pyg.SAGEConv: _sage,
    pyg.ChebConv: _chebyshev,
    (pyg.GATConv, pyg.GATv2Conv): _attention,
    SpectralConv: _spectral,
}
