"""Profiles without eigenvectors: random vectors are added until the errors are small enough."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from passband.analysis import sampling
from passband.analysis.deflation import Deflation
from passband.analysis.measures import Axis, Row
from passband.analysis.plan import EstimatePlan, FittedCurve
from passband.analysis.ratios import Samples, estimated_row, shortfall
from passband.analysis.request import Request
from passband.analysis.traces import panel_traces
from passband.base.arrays import Array
from passband.base.memory import require_memory
from passband.base.progress import Progress
from passband.designs.base.design import Draws
from passband.graph import series
from passband.results.error_bars import COVERAGE

DEFAULT_TOLERANCE = 0.01
_FIRST_ROUND = 32
# Dominant directions cost a panel, which a smaller budget cannot spare.
_BUDGET_FOR_DIRECTIONS = 64


class Estimate:
    """Each trace is an exact share, over a few known directions, plus a mean over the rest."""

    def __init__(
        self, request: Request, tolerance: float | None, vectors: int | None, progress: Progress
    ) -> None:
        progress.stage("Preparing the supports")
        self._seed, self._ranks, self._progress = request.seed, request.ranks, progress
        budget = sampling.MOST_VECTORS if tolerance else sampling.affordable_vectors(request.graph)
        self._most = int(vectors or budget)
        plan = self._plan = EstimatePlan(request)
        self._lanes = min(plan.matrix.widest_panel(np.float32), 1 << (self._most.bit_length() - 1))
        panel_bytes = 4.0 * request.graph.num_nodes * self._lanes
        require_memory(panel_bytes * (6 + 2 * len(plan.spatial)), "the estimate")

        # Each step gives two moments of the density, and a squared curve has twice the degree.
        terms = plan.windows.terms
        self._steps = series.chebyshev_steps(max(terms, terms // 2 + plan.curve_degree + 1))
        self._moments = 2 * len(self._steps) + 1
        self._axis_integrands = plan.axis_integrands(self._moments)
        self._integrands = [self._integrand(support) for support in plan.supports]
        self._deflation = Deflation(plan, self._steps)
        if self._most >= _BUDGET_FOR_DIRECTIONS:
            self._deflation.add_dominant_directions(self._lanes, self._seed)

        goal = tolerance or DEFAULT_TOLERANCE
        shortfalls = self._refine(vectors, goal)
        self.detail = request.estimate_detail(terms, self.vectors, shortfalls, goal)

    def _refine(self, vectors: int | None, goal: float) -> list[float]:
        """Add rounds of vectors. Returns each support's worst error as a multiple of the goal."""
        # Every draw must get as many vectors as any other.
        turns = (self._lanes_per_draw(draws) * draws.count for draws in self._plan.spatial)
        multiple = math.lcm(self._lanes, *turns)
        first_round = vectors or max(min(self._most // 8, _FIRST_ROUND), self._lanes)
        wanted = -(-first_round // multiple) * multiple
        results: list[tuple[Array, list[Samples]]] = []
        self.vectors = 0
        while wanted > self.vectors:
            results += self._run(range(len(results), wanted // self._lanes))
            self.vectors = wanted
            self.axis, self._rows = self._summarize(results)
            shortfalls = [shortfall(row, self.axis, goal) for row in self._rows]
            wanted = sampling.next_count(wanted, max(shortfalls), self._most, multiple)
        return shortfalls

    def rows(self) -> list[Row]:
        rows = []
        plan = self._plan
        overlaps = np.abs(plan.band_pairs(self._density)) if any(plan.is_spectral) else 0
        for row, support, spectral in zip(self._rows, plan.supports, plan.is_spectral, strict=True):
            if isinstance(support, FittedCurve):
                misfit = np.dot(overlaps, support.misfit) / np.maximum(self.axis.density, 1e-12)
                bias = np.sqrt(misfit) / COVERAGE
                row = replace(row, stderr=row.stderr + bias, gain_stderr=row.gain_stderr + bias)
            rows.append(replace(row, spread=0.0, spread_stderr=0.0) if spectral else row)
        return rows

    def _integrand(self, support: FittedCurve | Draws) -> Array:
        """From the support's moments to its traces over each window."""
        if isinstance(support, Draws):
            return self._axis_integrands[0, : self._plan.windows.terms]
        k = series.to_values(self._axis_integrands[0].T, self._moments)
        curve = series.to_values(support.coefficients, self._moments)
        return series.to_coefficients(np.array([k * curve, k * curve**2])).mT

    def _lanes_per_draw(self, draws: Draws) -> int:
        """Several, so that the noise of the vectors can be told from the draws' deviation."""
        return max(self._lanes >> (draws.count - 1).bit_length(), min(4, self._lanes // 4))

    def _run(self, indices: range) -> list[tuple[Array, list[Samples]]]:
        steps = len(self._steps) - 1
        text = f"Estimating with {indices.stop * self._lanes:,} vectors"
        self._progress.stage(text, indices.stop * steps, indices.start * steps)
        run = partial(self._plan.matrix.map_panels, self._sample, lanes=self._lanes)
        return self._ranks.share_out(run, indices)

    def _sample(self, index: int) -> tuple[Array, list[Samples]]:
        """One panel's samples of the density's moments, and of each support's traces."""
        plan, lanes, deflation = self._plan, self._lanes, self._deflation
        panel = sampling.sign_panel(deflation.directions, lanes, [self._seed, index, 1])
        supports = []
        for draws in deflation.spatial:
            groups = lanes // self._lanes_per_draw(draws)
            supports.append((draws, [(index * groups + g) % draws.count for g in range(groups)]))
        density, traces = panel_traces(plan, self._steps, panel, supports, self._progress.advance)
        density += deflation.density
        spatial = enumerate(zip(supports, traces, strict=True))

        samples = []
        for support, integrand in zip(plan.supports, self._integrands, strict=True):
            if isinstance(support, FittedCurve):
                samples.append(Samples(*(density @ integrand), *np.zeros((3, lanes))))
                continue
            which, ((_, chosen), found) = next(spatial)
            draw = np.repeat(chosen, lanes // len(chosen))
            response, power, total, moved = deflation.added_to(found, which, draw)
            samples.append(Samples(response @ integrand, power @ integrand, total, moved, draw))
        return density, samples

    def _summarize(self, results: list[tuple[Array, list[Samples]]]) -> tuple[Axis, list[Row]]:
        self._density = np.mean([density for density, _ in results], axis=(0, 1))
        traces = np.concatenate([density @ self._axis_integrands for density, _ in results], axis=1)
        axis = self._plan.axis(traces.mean(axis=1))
        by_support = zip(*(samples for _, samples in results), strict=True)
        joined = (Samples(*map(np.concatenate, zip(*parts, strict=True))) for parts in by_support)
        return axis, [estimated_row(samples, traces[0], axis) for samples in joined]
