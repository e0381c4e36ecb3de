"""The full profile without eigenvectors.

Over random sign vectors z, ``tr(k_a C k_b Cᵀ)`` is the mean of ``⟨Cᵀ k_a z, k_b Cᵀ z⟩``.
"""

import math

import numpy as np

from passband.analysis import sampling
from passband.analysis.plan import EstimatePlan, FittedCurve
from passband.analysis.request import Request
from passband.base.arrays import Array
from passband.base.memory import require_memory
from passband.base.progress import Progress
from passband.designs.base.design import Draws, Operator
from passband.graph import series
from passband.kernels import panels
from passband.results.error_bars import COVERAGE

_DEFAULT_TOLERANCE = 0.02
_FEWEST_PANELS = 8


class FullEstimate:
    """Each sample is a whole panel, so that its sum over nodes and lanes is one matrix product."""

    def __init__(
        self, request: Request, tolerance: float | None, vectors: int | None, progress: Progress
    ) -> None:
        progress.stage("Preparing the supports")
        graph, self._seed = request.graph, request.seed
        plan = self._plan = EstimatePlan(request)
        bands, terms = plan.windows.count, plan.windows.terms
        # Every term is kept, so large graphs take narrow panels.
        narrow = 4 if graph.num_nodes <= 300_000 else 1
        widest = min(plan.matrix.widest_panel(np.float32), 64)
        self._lanes = widest if graph.num_nodes <= 30_000 else narrow
        panel_bytes = 4.0 * graph.num_nodes * self._lanes
        require_memory(panel_bytes * (terms + 3 * bands), "the full profile", "use fewer bands")
        self._steps = series.chebyshev_steps(terms + plan.curve_degree)
        self._moments = 2 * len(self._steps) + 1
        self._integrands = plan.axis_integrands(self._moments)
        self._null_shares: dict[tuple[int, int], Array] = {}

        counts = [draws.count for draws in plan.spatial]
        budget = sampling.MOST_VECTORS if tolerance else sampling.affordable_vectors(graph) // 2
        most = -(-(vectors or budget) // self._lanes)
        goal = tolerance or _DEFAULT_TOLERANCE
        multiple = math.lcm(*counts)
        fewest = max(_FEWEST_PANELS, 2 * multiple, most if vectors else 0)
        wanted = -(-fewest // multiple) * multiple
        samples: list[tuple[Array, Array]] = []

        def run(indices: range) -> list[tuple[Array, Array]]:
            return [self._sample(index, progress) for index in indices]

        while wanted > len(samples):
            progress.stage(
                f"Estimating with {wanted * self._lanes:,} vectors", wanted, len(samples)
            )
            samples += request.ranks.share_out(run, range(len(samples), wanted))
            densities, energies = map(np.array, zip(*samples, strict=True))
            density = densities.mean(axis=0)
            self.axis = plan.axis(density @ self._integrands)
            self.matrix, self.stderr = self._summarize(energies, plan.band_pairs(density))
            peaks = np.maximum(self.matrix.max(axis=(1, 2)), 1e-300)
            shortfalls = COVERAGE * (self.stderr.max(axis=(1, 2)) / peaks) / goal
            wanted = sampling.next_count(wanted, shortfalls.max(), most, multiple)
        self.vectors = len(samples) * self._lanes
        self.detail = request.estimate_detail(terms, self.vectors, shortfalls, goal)

    def _sample(self, index: int, progress: Progress) -> tuple[Array, Array]:
        plan = self._plan
        z = sampling.sign_panel(plan.null[:, None], self._lanes, [self._seed, index, 1])
        density = sampling.own_moments(plan.matrix, self._steps, panels.copy(z)).mean(axis=0)
        density += plan.null_moments(self._moments)
        banded = self._banded(z) if plan.spatial else z

        energies = []
        for which, support in enumerate(plan.supports):
            if isinstance(support, FittedCurve):
                curve = series.to_values(support.coefficients, self._moments)
                energies.append(plan.band_pairs(density, curve**2))
                continue
            draw = index % support.count
            matrix = support.matrix(draw)
            if (which, draw) not in self._null_shares:
                self._null_shares[which, draw] = self._null_share(matrix)
            share = self._null_shares[which, draw]
            energies.append(self._energy(matrix, z, banded) / self._lanes + share)
        progress.advance()
        return density, np.array(energies)

    def _energy(self, support: Operator, z: Array, banded: Array) -> Array:
        pulled, unit = sampling.in_range(support.T @ z)
        inputs = self._banded(pulled).reshape(len(banded), -1)
        outputs = np.empty_like(banded)
        for band, panel in enumerate(banded):
            np.divide(support.T @ panel, unit, out=outputs[band])
        return (outputs.reshape(len(banded), -1) @ inputs.T).astype(np.float64) * unit**2

    def _null_share(self, support: Operator) -> Array:
        """The null vector's part of the trace: ``k_a(0) ⟨Cᵀu, k_b Cᵀu⟩``."""
        plan = self._plan
        pulled = support.T @ plan.null[:, None]
        steps = self._steps[: plan.windows.terms // 2]
        moments = sampling.own_moments(plan.matrix, steps, pulled)[0]
        return np.outer(plan.windows.at(np.zeros(1)), moments @ self._integrands[0, : len(moments)])

    def _banded(self, panel: Array) -> Array:
        """``k_a(L) panel`` for each band a."""
        count = self._plan.windows.terms
        terms = panels.zeros((count, *panel.shape), panel.dtype)
        terms[0] = panel
        for k in range(1, count):
            if k > 1:
                terms[k] = terms[k - 2]
            self._plan.matrix.recur(self._steps[k - 1 : k], terms[k - 1], terms[k])
        coefficients = self._integrands[0, :count].T.astype(panel.dtype)
        banded = panels.zeros((len(coefficients), *panel.shape), panel.dtype)
        np.matmul(coefficients, terms.reshape(count, -1), out=banded.reshape(len(banded), -1))
        return banded

    def _summarize(self, energies: Array, overlaps: Array) -> tuple[Array, Array]:
        roots = []
        for support, samples in zip(self._plan.supports, energies.swapaxes(0, 1), strict=True):
            draws = support.count if isinstance(support, Draws) else 1
            by_draw = samples.reshape(-1, draws, *samples.shape[1:]).swapaxes(0, 1)
            mean = samples.mean(axis=0)
            error = sampling.standard_error(by_draw) + 1e-6 * np.abs(mean).max()
            root, error = sampling.root_with_error(mean, error)
            if isinstance(support, FittedCurve):
                bias = np.sqrt(np.abs(overlaps) * np.maximum.outer(support.misfit, support.misfit))
                error += bias / COVERAGE
            roots.append((root, error))
        matrix, stderr = np.swapaxes(roots, 0, 1)
        return matrix, stderr
