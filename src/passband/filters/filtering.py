"""Filtering signals by a curve, through eigenvectors or without them."""

from typing import Any, get_args

import numpy as np

from passband.base.arrays import Array
from passband.base.errors import PassbandError, check_between, unknown_name
from passband.base.names import LaplacianName, MethodName
from passband.designs.base.design import Design
from passband.designs.registry import resolve
from passband.graph import series
from passband.graph.fourier import as_columns, as_signal
from passband.graph.graph import Graph, as_graph
from passband.graph.laplacians import as_laplacian
from passband.graph.spectrum import Eigenbasis, eigenbasis

METHODS = get_args(MethodName)
_EXACT_NODES = 200


def check_method(method: str) -> None:
    if method not in METHODS:
        raise unknown_name("method", method, METHODS)


def filter_signal(
    graph: Any,
    signal: Any,
    curve: Any,
    method: MethodName = "auto",
    tolerance: float = 1e-6,
    laplacian: LaplacianName = "normalized",
) -> Array:
    """``U diag(curve(λ)) Uᵀ signal``.

    Args:
        curve: A function of λ, or a spectral design or its name. A design with several supports
            adds a leading axis to the result.
        method: "exact" uses eigenvectors. "estimate" uses a Chebyshev series, in time linear in
            the edges. "auto" uses the series unless the graph is tiny or the curve too sharp.
        tolerance: The series' error is at most ``tolerance · max|curve| · ‖signal‖``.
    """
    check_method(method)
    check_between("tolerance", tolerance, 1e-14, 1)
    graph = as_graph(graph)
    values = as_signal(graph, signal)
    design = resolve(curve)
    if not design.has_curves:
        raise PassbandError(f"{design.label} has no curve; multiply by support_matrices() instead")
    kind = design.own_laplacian(as_laplacian(laplacian))

    filtered, advice = None, 'use method="estimate"'
    if method == "estimate" or (method == "auto" and graph.num_nodes > _EXACT_NODES):
        matrix, fit = design.as_series(graph, kind, tolerance, np.float64)
        advice = series.too_sharp(design.label, fit.error, tolerance)
        if fit.error <= tolerance:
            filtered = series.apply_series(matrix, fit.coefficients, as_columns(values))
        elif method == "estimate":
            raise PassbandError(advice)
    if filtered is None:
        basis = eigenbasis(graph, kind, advice)
        transform = basis.forward(as_columns(values))
        curves = eigenvalue_curves(graph, basis, design)
        filtered = np.array([basis.inverse(row[:, None] * transform) for row in curves])
    return filtered.reshape(values.shape if len(filtered) == 1 else (-1, *values.shape))


def eigenvalue_curves(graph: Graph, basis: Eigenbasis, design: Design) -> Array:
    """The design's curves at each eigenvalue, with the λmax of that eigenvalue's own graph."""
    member = np.searchsorted(graph.offsets, basis.order, side="right") - 1
    largest = np.zeros(graph.num_graphs)
    np.maximum.at(largest, member, basis.snapped)
    return design.curves(basis.snapped, largest[member])
