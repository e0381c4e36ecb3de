"""Profiles from the eigenvectors."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from passband.analysis.measures import Axis, Row
from passband.analysis.request import Request
from passband.analysis.slabs import Slabs
from passband.base.arrays import Array
from passband.base.memory import require_memory
from passband.base.progress import Progress
from passband.designs.base.design import Draws, Operator
from passband.filters.filtering import eigenvalue_curves
from passband.graph.spectrum import eigenbasis
from passband.graph.windows import Windows, is_occupied
from passband.kernels.threads import parallel_map


class Exact:
    """One eigendecomposition, pooled into eigenspaces or bands, for any number of supports."""

    def __init__(self, request: Request, progress: Progress) -> None:
        progress.stage("Eigendecomposition")
        self._request, self._progress = request, progress
        self.basis = eigenbasis(request.graph, request.laplacian, 'use method="estimate"')
        distinct, which = self.basis.distinct
        self.pool: Any
        """How much of each eigenvalue goes to each column: ``(columns, eigenvalues)``."""
        if request.bands is None:
            frequencies = distinct
            self.pool = sp.csc_array((np.ones(len(which)), which, np.arange(len(which) + 1)))
            self.detail = f"{len(distinct):,} distinct eigenvalue{'s' * (len(distinct) > 1)}"
        else:
            windows = Windows(request.bands, request.laplacian.axis_top(distinct[-1]))
            frequencies = windows.centres
            self.pool = np.maximum(windows.at(self.basis.snapped), 1e-150)
            self.detail = f"{request.bands} bands"
        density = self.pool.sum(axis=1)
        centroids = self.pool @ self.basis.snapped / density
        self.axis = Axis(frequencies, density, centroids, is_occupied((self.pool**2).sum(axis=1)))

    def rows(self) -> list[Row]:
        return [
            self._spatial_row(support)
            if isinstance(support, Draws)
            else self._row(support[None], support**2, 0.0)
            for support in self._supports()
        ]

    def diagonals(self) -> list[Array]:
        """``uᵀCu`` for each eigenvector u, of each spatial support's first draw."""
        return [self._sums(draws.matrix(0))[0] for draws in self._supports()]

    def energies(self) -> Array:
        """``tr(k_a C k_b Cᵀ)`` for each support: ``(supports, outputs, inputs)``."""
        columns = len(self.axis.frequencies)
        count = sum(len(design.parts) for design in self._request.designs.values())
        work = f"a full profile of {columns:,} frequencies"
        require_memory(8.0 * (3 * count + 2) * columns**2, work, "use bands=33")
        energies = np.zeros((count, columns, columns))
        for energy, support in zip(energies, self._supports(), strict=True):
            if isinstance(support, Draws):
                for draw in range(support.count):
                    self._add_energy(energy, support.matrix(draw))
                    self._progress.advance()
                energy /= support.count
            else:
                energy += _dense(self.pool @ sp.diags_array(support**2) @ self.pool.T)
        return energies

    @cached_property
    def _slabs(self) -> Slabs:
        """Only spatial supports need these; curves and signals do without."""
        return Slabs(self._request.graph, self._request.laplacian, self.basis)

    def _supports(self) -> Any:
        """Each support, as its curve at every eigenvalue or as its ``Draws``."""
        graph, kind = self._request.graph, self._request.laplacian
        for label, design in self._request.designs.items():
            if design.is_spectral(kind):
                yield from eigenvalue_curves(graph, self.basis, design)
            else:
                for draws in design.on(graph, np.float64, self._request.seed, kind):
                    self._progress.stage(label, draws.count)
                    yield draws

    def _spatial_row(self, draws: Draws) -> Row:
        sums = parallel_map(lambda draw: self._sums(draws.matrix(draw)), range(draws.count))
        diagonal, power, moved = np.swapaxes(sums, 0, 1)
        spread = np.sqrt(moved.sum() / (power.sum() or 1))
        return self._row(diagonal, power.mean(axis=0), float(spread))

    def _sums(self, support: Operator) -> Array:
        """``uᵀCu``, ``‖Cu‖²`` and ``‖(LC - CL)u‖²`` for each eigenvector u."""
        sums = np.empty((3, len(self.basis.values)))
        for slab in self._slabs.of(support):
            images = slab.images
            moved = (slab.laplacian @ images.reshape(-1, images.shape[2])).reshape(images.shape)
            moved -= images * self.basis.values[slab.inputs][:, None]
            pairs = (slab.vectors, images), (images, images), (moved, moved)
            sums[:, slab.inputs] = [np.einsum("cnk,cnk->ck", *pair) for pair in pairs]
        self._progress.advance()
        return sums

    def _row(self, diagonals: Array, power: Array, spread: float) -> Row:
        responses = (self.pool @ diagonals.T).T / self.axis.density
        gain = np.sqrt(self.pool @ power / self.axis.density)
        no_error = np.zeros_like(gain)
        deviation = responses.std(axis=0, ddof=1) if len(responses) > 1 else no_error
        return Row(responses.mean(axis=0), gain, no_error, no_error, deviation, spread)

    def _add_energy(self, energy: Array, support: Operator) -> None:
        for slab in self._slabs.of(support):
            squares = slab.transform(slab.images) ** 2
            blocks = np.arange(len(squares) + 1)
            between = sp.bsr_array((squares, blocks[:-1], blocks))
            outputs, inputs = (self.pool[:, ends.ravel()] for ends in (slab.outputs, slab.inputs))
            part = outputs @ ((between.tocsr() if sp.issparse(inputs) else between) @ inputs.T)
            energy += _dense(part)


def _dense(matrix: Any) -> Array:
    return matrix.toarray() if sp.issparse(matrix) else matrix
