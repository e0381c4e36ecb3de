"""Where a signal's energy lies among the frequencies."""

from typing import Any

import numpy as np

from passband.analysis.exact import Exact
from passband.analysis.request import Request, make_request
from passband.analysis.sampling import own_moments
from passband.analysis.windows import Windows
from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.base.progress import Progress
from passband.graph.fourier import as_columns, as_signal
from passband.graph.graph import as_graph
from passband.graph.lambda_max import upper_bound
from passband.graph.laplacians import NORMALIZED, laplacian_matrix
from passband.graph.series import chebyshev_steps
from passband.kernels.devices import on_device
from passband.results.energy import EnergySpectrum

_MOST_CLASSES = 64
_MASK_VECTORS = 16


def energy_spectrum(
    graph: Any,
    signal: Any,
    method: str = "auto",
    bands: int | None = None,
    laplacian: str = NORMALIZED,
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
    matrix = laplacian_matrix(request.graph, request.laplacian, columns.dtype, 2 / windows.top, -1)
    matrix = on_device(matrix, request.device)
    steps = chebyshev_steps(windows.terms // 2 + 1)

    def moments(panel: Array, block: slice) -> Array:
        return own_moments(matrix, steps, panel)[: block.stop - block.start, : windows.terms]

    stacked = np.vstack(matrix.map_columns(moments, columns))
    return windows.centres, np.maximum(stacked @ windows.coefficients.T, 0)


def label_energy(request: Request) -> Array | None:
    """Each column's share of the centred labels' energy; None if the labels are all alike."""
    return masked_shares(request, *label_signal(request.graph.labels))


def masked_shares(request: Request, signal: Array, known: Array) -> Array | None:
    """Each column's share of the energy of a signal that is zero where it is not known."""
    if not signal.any():
        return None
    signal = (signal / np.abs(signal).max()).astype(np.float64 if request.exact else np.float32)
    energy = band_energies(request, signal)[1].sum(axis=0)
    if not known.all():
        # The zeros on unlabelled nodes add white noise, which is what scrambling the signs leaves.
        signs = np.random.default_rng(request.seed).choice([-1, 1], (len(known), _MASK_VECTORS))
        scrambled = np.linalg.norm(signal, axis=1, keepdims=True) * signs.astype(signal.dtype)
        noise = band_energies(request, scrambled)[1].mean(axis=0)
        energy = np.maximum(energy - (1 - known.mean()) * noise, 0)
    return energy / (energy.sum() or 1)


def read_labels(labels: Any) -> tuple[Array, Array, bool]:
    """The labels that are known, which nodes have them, and whether they are classes."""
    if labels is None:
        raise PassbandError("the graph has no labels")
    labels = as_columns(labels)
    if labels.dtype.kind == "f" or labels.shape[1] > 1:
        known = np.isfinite(labels).all(axis=1)
        return labels[known].astype(np.float64), known, False
    labels = labels[:, 0]
    if labels.dtype.kind in "iub":
        return labels[labels >= 0], labels >= 0, True
    known = np.not_equal(labels, None) & (labels == labels)  # type: ignore[call-overload]
    return labels[known].astype(str), known, True


def label_signal(labels: Any) -> tuple[Array, Array]:
    """Floats as they are and classes one-hot, centred, with zeros on the unlabelled nodes."""
    values, known, are_classes = read_labels(labels)
    if are_classes:
        _, which, sizes = np.unique(values, return_inverse=True, return_counts=True)
        # The smallest classes share the last column.
        column = np.minimum(np.argsort(np.argsort(-sizes, kind="stable")), _MOST_CLASSES - 1)
        values = np.eye(min(len(sizes), _MOST_CLASSES))[column[which]]
    signal = np.zeros((len(known), values.shape[1]))
    if known.any() and np.ptp(values, axis=0).any():
        signal[known] = values - values.mean(axis=0)
    return signal, known
