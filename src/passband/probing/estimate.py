"""Estimated gains, which need no eigenvectors.

For random signs z on the output, the energy of ``Jᵀz`` in a band has the mean ``tr(k JᵀJ)``. Rounds
of such backward passes are added, route by route, until the errors are small enough.
"""

import math

import numpy as np
import torch
from torch import Tensor

from passband.analysis import sampling
from passband.analysis.density import Density
from passband.analysis.energy import band_energies
from passband.analysis.measures import Row
from passband.analysis.ratios import THICKNESSES, shortfall
from passband.analysis.request import Request
from passband.base.arrays import Array
from passband.base.progress import Progress
from passband.probing.model_calls import ModelCall
from passband.probing.passes import Passes, by_output
from passband.probing.probed_model import ProbedModel
from passband.probing.sketching import Sketch, signs
from passband.probing.survey import Survey
from passband.probing.tapping import Route, tapped

DEFAULT_TOLERANCE = 0.05
_FIRST_ROUND = 8
_DEFAULT_BUDGET = 128
# An output this small, as after pooling, gets one pass for each entry in place of random signs.
_FEW_ENTRIES = 16
# Bounds on nodes times columns: for one pass's sketch, and for all sketches held at once.
_SKETCH_SIZE = 2**17
_WAITING_SIZE = 2**23
# Rounding in float32 can put this share of a signal's total energy into any band.
_ROUNDING = 3e-8


class GainEstimate:
    """Runs backward passes until each route meets the tolerance or the budget is spent.

    Attributes:
        gains, errors: For each route, the gain in each band and its standard error.
        passes: The most samples that any route took.
        misses: For each route that missed the tolerance, the error that it reached.
    """

    def __init__(
        self,
        probed: ProbedModel,
        surveyed: list[tuple[ModelCall, Survey]],
        routes: list[Route],
        request: Request,
        density: Density,
        tolerance: float | None,
        is_random: bool,
        progress: Progress,
    ) -> None:
        self._probed, self._surveyed, self._request = probed, surveyed, request
        self._density, self._is_random, self._progress = density, is_random, progress
        self._random = torch.Generator().manual_seed(request.seed)
        nodes = request.graph.num_nodes
        self._width = 2 ** int(np.clip(math.log2(_SKETCH_SIZE / nodes), 1, 4))
        self._samples: dict[Route, list[Array]] = {route: [] for route in routes}
        self._runs = 0
        self.gains: dict[Route, Array] = {}
        self.errors: dict[Route, Array] = {}
        self.misses: dict[Route, float] = {}

        goal = tolerance or DEFAULT_TOLERANCE
        most = sampling.MOST_VECTORS if tolerance else _DEFAULT_BUDGET
        wanted = dict.fromkeys(routes, _FIRST_ROUND)
        while short := {r: n - len(self._samples[r]) for r, n in wanted.items()}:
            # A random model needs a run for each sample, so that the errors include its draws.
            fitting = (
                1 if is_random else max(_WAITING_SIZE // (nodes * self._width * len(short)), 1)
            )
            self._add_samples({route: min(count, fitting) for route, count in short.items()})
            for route in short:
                if (used := len(self._samples[route])) == wanted[route]:
                    excess = self._summarize(route, goal)
                    wanted[route] = sampling.next_count(used, excess, most, 4)
                    if wanted[route] == used:
                        del wanted[route]
                        self.misses |= {route: excess * goal} if excess > 1 else {}
        self.passes = max(map(len, self._samples.values()))

    def _add_samples(self, counts: dict[Route, int]) -> None:
        self._runs += 1
        self._progress.stage(f"Backward passes, round {self._runs}", len(self._surveyed))
        by_call = []
        for call, survey in self._surveyed:
            by_call.append(self._gradients(call, survey, counts))
            self._progress.advance()
        for route, count in counts.items():
            parts = [found.pop(route) for found in by_call]
            columns = parts[0] if len(parts) == 1 else _stacked(parts)
            self._samples[route] += list(
                self._energies(columns.flatten(1))
                .reshape(count, -1, len(self._density.axis.density))
                .sum(1)
            )

    def _gradients(
        self, call: ModelCall, survey: Survey, counts: dict[Route, int]
    ) -> dict[Route, Tensor]:
        """Each route's sketched gradients, as ``(nodes, samples, columns)``."""
        found: dict[Route, Tensor] = {}
        with tapped(self._probed, call, survey, self._runs) as run:
            for passes in by_output(run, list(counts), call.nodes):
                found |= self._sketched(passes, counts)
        return found

    def _sketched(self, passes: Passes, counts: dict[Route, int]) -> dict[Route, Tensor]:
        # One tensor holds all of a route's results, since many small ones would fragment the heap.
        found: dict[Route, Tensor] = {}
        sketches: dict[Route, Sketch] = {}
        for sample in range(max(counts[route] for route in passes.routes)):
            cotangents = self._cotangents(passes.output)
            for index, cotangent in enumerate(cotangents):
                for route, gradient in zip(passes.routes, passes(cotangent), strict=True):
                    if route not in found:
                        sketches[route] = Sketch(gradient, self._width, self._random)
                        each = len(cotangents), min(gradient.shape[1], self._width)
                        shape = len(gradient), counts[route], *each
                        found[route] = torch.empty(shape, dtype=gradient.dtype)
                    if sample < counts[route]:
                        found[route][:, sample, index] = sketches[route](gradient)
        return {route: columns.flatten(2) for route, columns in found.items()}

    def _cotangents(self, output: Tensor) -> list[Tensor]:
        """The vectors z of one sample. On average their outer products sum to the identity."""
        if output.numel() <= _FEW_ENTRIES and len(self._surveyed) == 1:
            return list(torch.eye(output.numel()))
        return [signs(output.shape, self._random)]

    def _energies(self, columns: Tensor) -> Array:
        unit = float(max(columns.max(), -columns.min()))
        if not math.isfinite(unit):
            return np.full((columns.shape[1], len(self._density.axis.density)), np.nan)
        scaled = columns.div_(unit or 1).float().numpy()
        return band_energies(self._request, scaled)[1] * unit**2

    def _summarize(self, route: Route, goal: float) -> float:
        """Store the gain and its error. Returns how many times too large that error is."""
        samples, axis = np.array(self._samples[route]), self._density.axis
        density = np.where(axis.occupied, axis.density, 1)
        power = samples.mean(axis=0) / density
        error = sampling.standard_error(samples[None]) / density
        error = np.hypot(error, power * self._density.stderr / density)
        error += _ROUNDING * samples.mean(axis=0).sum() / density
        gain, gain_error = sampling.root_with_error(power, error)
        self.gains[route], self.errors[route] = gain, gain_error
        if np.isnan(samples).any():
            return 0.0
        # The peak leaves out bands with few eigenvalues, whose gain may be far above the rest. Such
        # a band's error is judged against its own gain.
        peak = gain[axis.occupied & (density >= min(THICKNESSES[0], density.max()))].max(initial=0)
        judged = gain_error * np.divide(peak, gain, out=np.ones_like(gain), where=gain > peak)
        return shortfall(Row(gain, gain, judged, judged, gain), axis, goal)


def _stacked(parts: list[Tensor]) -> Tensor:
    """The calls' rows, one below the other. A dense batch's padding can change its width."""
    width = max(part.shape[2] for part in parts)
    return torch.cat([torch.nn.functional.pad(p, (0, width - p.shape[2])) for p in parts])
