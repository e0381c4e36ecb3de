"""The profiles of matrices that come from a layer, each worked out when it is first asked for."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import DTypeLike

from passband.analysis.exact import Exact
from passband.analysis.profiles import full_profile, pooled_if_many, profile
from passband.analysis.request import Request
from passband.base.arrays import Array
from passband.base.progress import Progress
from passband.designs.base.basis import Basis
from passband.designs.base.custom import GivenMatrix
from passband.designs.base.design import Design, Draws
from passband.graph.graph import Graph
from passband.graph.lambda_max import axis_tolerance, lambda_max
from passband.graph.laplacians import NORMALIZED, Laplacian
from passband.graph.operators import Polynomial, is_family, side_by_side
from passband.graph.spectrum import component_sizes
from passband.results.probes import ResponseMap, Supports

_LEVELS = 61
_CELLS = 81
_LARGEST_MAPPED_GRAPH = 2000


@dataclass(frozen=True)
class _LayerMatrices(Design):
    """For each batch, its supports by name."""

    batches: list[dict[str, Any]] = field(repr=False)

    @property
    def parts(self) -> list[str]:
        return list(self.batches[0])

    def on(
        self, graph: Graph, dtype: DTypeLike, seed: int, laplacian: Laplacian = NORMALIZED
    ) -> list[Draws]:
        whole = (side_by_side([batch[part] for batch in self.batches]) for part in self.parts)
        return [GivenMatrix(matrix).on(graph, dtype, seed)[0] for matrix in whole]


@dataclass(frozen=True)
class _LayerCurves(Basis):
    """Polynomials of ``slope·L + offset``, which cost far less to profile than operators do."""

    polynomials: dict[str, Polynomial] = field(repr=False)
    slope: float
    """For ``λ / λmax``."""
    offset: float

    relative = True

    @property
    def parts(self) -> list[str]:
        return list(self.polynomials)

    def shapes(self, x: Array) -> Array:
        return np.array([p.at(self.slope * x + self.offset) for p in self.polynomials.values()])


def _design(request: Request, batches: list[dict[str, Any]]) -> Design:
    graph, supports = request.graph, list(batches[0].values())
    first, is_alone = supports[0], len(batches) == graph.num_graphs == 1
    if is_alone and is_family(supports) and first.shape[0] == graph.num_nodes:
        z = np.random.default_rng(0).standard_normal(graph.num_nodes)
        known, image = np.c_[request.laplacian.matrix(graph).scipy @ z, z], first.matrix @ z
        line = np.linalg.lstsq(known, image)[0]
        if np.abs(known @ line - image).max() <= 1e-5 * np.abs(image).max():
            largest = lambda_max(graph, request.laplacian, axis_tolerance(graph))
            return _LayerCurves(batches[0], line[0] * largest, line[1])
    return _LayerMatrices(batches)


def explicit_supports(
    request: Request, label: str, batches: list[dict[str, Any]], is_attention: bool, mismatch: float
) -> Supports:
    """On the same graph and columns as the request."""
    request = replace(request, designs={label: _LayerMatrices(batches)}, reason="")
    return Supports(
        request.support_names()["names"],
        is_attention,
        mismatch,
        profile=partial(_analysed, profile, request, batches),
        full_profile=partial(_analysed, full_profile, request, batches),
        heat_map=partial(_response_map, request),
    )


def _analysed(analysis: Any, request: Request, batches: list[dict[str, Any]]) -> Any:
    bands = (pooled_if_many(request) if analysis is full_profile else request).bands
    designs = dict.fromkeys(request.designs, _design(request, batches))
    method = "exact" if request.exact else "estimate"
    return analysis(
        request.graph, designs, method, bands, request.seed, laplacian=request.laplacian.name
    )


def _response_map(request: Request) -> ResponseMap | None:
    """Every graph's response at each of its eigenvalues, for every matrix, as a histogram."""
    graph, design = request.graph, next(iter(request.designs.values()))
    are_matrices = all(map(sp.issparse, design.batches[0].values()))  # type: ignore[attr-defined]
    is_collection = graph.num_graphs > 1 and component_sizes(graph)[0][-1] <= _LARGEST_MAPPED_GRAPH
    if not (is_collection and are_matrices):
        return None
    request = replace(request, exact=True, bands=None)
    exact = Exact(request, Progress())
    basis = exact.basis
    # Average over each eigenspace of each graph, as single responses depend on the eigenvectors.
    member = np.searchsorted(graph.offsets, basis.order, side="right")
    space = np.unique(member * len(basis.values) + basis.distinct[1], return_inverse=True)[1]
    responses = [(np.bincount(space, d) / np.bincount(space))[space] for d in exact.diagonals()]
    top = request.laplacian.axis_top(basis.values.max())
    low, high = min(np.min(responses), 0), max(np.max(responses), 1e-12)
    frequencies, levels = np.linspace(0, top, _CELLS), np.linspace(low, high, _LEVELS)
    counts = np.zeros((len(responses), _LEVELS, _CELLS))
    for count, response in zip(counts, responses, strict=True):
        row = np.rint((response - low) / (high - low) * (_LEVELS - 1)).astype(int)
        np.add.at(count, (row, np.rint(basis.snapped / top * (_CELLS - 1)).astype(int)), 1)
    return ResponseMap(
        names=request.support_names()["names"],
        frequencies=frequencies,
        levels=levels,
        counts=counts,
        **request.provenance("every eigenvalue of every graph"),
    )
