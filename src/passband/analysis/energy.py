"""Where a signal's energy lies among the frequencies."""

from typing import Any

import numpy as np

from passband.analysis.exact import Exact
from passband.analysis.request import Request, make_request
from passband.analysis.sampling import own_moments
from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.base.names import LaplacianName, MethodName
from passband.base.progress import Progress
from passband.graph.fourier import as_columns, as_signal
from passband.graph.graph import as_graph
from passband.graph.labels import read_labels
from passband.graph.lambda_max import upper_bound
from passband.graph.series import chebyshev_steps
from passband.graph.windows import Windows
from passband.kernels.devices import on_device
from passband.results.energy import EnergySpectrum

_MASK_VECTORS = 16


def energy_spectrum(
    graph: Any,
    signal: Any,
    method: MethodName = "auto",
    bands: int | None = None,
    laplacian: LaplacianName = "normalized",
) -> EnergySpectrum:
    """``‖Pf‖²`` for each eigenspace, or ``fᵀk(L)f`` for each band. It sums to ``‖f‖²``.

    Nothing here is random: with ``bands``, both methods give the same answer up to rounding.
    """
    graph = as_graph(graph)
    columns = as_columns(as_signal(graph, signal))
    request = make_request(graph, {}, method, bands, 0, laplacian)
    frequencies, energies = band_energies(request, columns)
    detail = "eigenvectors" if request.exact else "Chebyshev moments"
    return EnergySpectrum(frequencies=frequencies, by_column=energies, **request.provenance(detail))


def band_energies(request: Request, columns: Array) -> tuple[Array, Array]:
    """The frequencies, and each column's energy at each: ``(columns, m)``."""
    if request.exact:
        exact = Exact(request, Progress())
        return exact.axis.frequencies, (exact.pool @ exact.basis.forward(columns) ** 2).T
    assert request.bands is not None
    windows = Windows(request.bands, upper_bound(request.graph, request.laplacian))
    matrix = request.laplacian.matrix(request.graph, columns.dtype, 2 / windows.top, -1)
    matrix = on_device(matrix, request.device)
    steps = chebyshev_steps(windows.terms // 2 + 1)

    def moments(panel: Array, block: slice) -> Array:
        return own_moments(matrix, steps, panel)[: block.stop - block.start, : windows.terms]

    stacked = np.vstack(matrix.map_columns(moments, columns))
    return windows.centres, np.maximum(stacked @ windows.coefficients.T, 0)


def label_energy(request: Request) -> Array | None:
    """Each column's share of the centred labels' energy; None if the labels are all alike."""
    if request.graph.labels is None:
        raise PassbandError("the graph has no labels")
    labels = read_labels(request.graph.labels)
    return masked_shares(request, labels.signal(), labels.known)


def masked_shares(request: Request, signal: Array, known: Array) -> Array | None:
    """Each column's share of the energy of a signal that is zero where it is not known."""
    if not signal.any():
        return None
    signal = (signal / np.abs(signal).max()).astype(np.float64 if request.exact else np.float32)
    energy = band_energies(request, signal)[1].sum(axis=0)
    if not known.all():
        # The zeros on unlabelled nodes add white noise. Random signs on the labels leave only
        # noise, so they measure how much to subtract.
        signs = np.random.default_rng(request.seed).choice([-1, 1], (len(known), _MASK_VECTORS))
        scrambled = np.linalg.norm(signal, axis=1, keepdims=True) * signs.astype(signal.dtype)
        noise = band_energies(request, scrambled)[1].mean(axis=0)
        energy = np.maximum(energy - (1 - known.mean()) * noise, 0)
    return energy / (energy.sum() or 1)
