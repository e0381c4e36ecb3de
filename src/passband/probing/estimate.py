"""Estimated gains, which need no eigenvectors.

For random signs z on the output, the energy of ``Jᵀz`` in a band has the mean ``tr(k JᵀJ)``. Rounds
of such backward passes are added, route by route, until the errors are small enough.

Each gradient is split in two. Its part along the few lone eigenvectors is cheap to measure and
needs many passes. The rest is sketched and filtered, which is costly and needs few.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from passband.analysis import sampling
from passband.analysis.density import Density
from passband.analysis.energy import band_energies
from passband.analysis.lone import lone_eigenvectors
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
_DEFAULT_BUDGET, _WIDENED_BUDGET = 128, 64
# An output this small, as after pooling, gets one pass for each entry in place of random signs.
_FEW_ENTRIES = 16
# Bounds on nodes times columns: for one pass's sketch, and for all sketches held at once.
_SKETCH_SIZE = 2**17
_WAITING_SIZE = 2**24
_WIDEST = 16
# A narrow sketch is given up if its errors are this many times too large.
_WORTH_WIDENING = 1.5
# Rounding in float32 can put this share of a signal's total energy into any band.
_ROUNDING = 3e-8


@dataclass
class _Samples:
    """One route's band energies, from each pass."""

    width: int
    """Of its sketch."""
    filtered: list[Array] = field(default_factory=list)
    lone: list[Array] = field(default_factory=list)


class _Counts(NamedTuple):
    passes: int
    filtered: int
    """How many of those passes are also filtered."""


class _Excess(NamedTuple):
    """How many times too large an error is: in all, and the parts that more samples would lower."""

    whole: float
    of_passes: float
    of_filtered: float


class GainEstimate:
    """Runs backward passes until each route meets the tolerance or the budget is spent.

    Attributes:
        gains, errors: For each route, the gain in each band and its standard error.
        density: The one that was given, made more precise where that was cheap.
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
        self._is_random, self._progress = is_random, progress
        self._random = torch.Generator().manual_seed(request.seed)
        self._goal = tolerance or DEFAULT_TOLERANCE
        self._most = sampling.MOST_VECTORS if tolerance else _DEFAULT_BUDGET
        width = 2 ** int(np.clip(math.log2(_SKETCH_SIZE / request.graph.num_nodes), 1, 4))
        is_large = width < _WIDEST and len(surveyed) == 1
        self._lone = lone_eigenvectors(request, density) if is_large else None
        self.density = self._lone.refined(request, density) if self._lone else density
        self._first_width = width
        self._samples = {route: _Samples(width) for route in routes}
        self._runs = 0
        self.gains: dict[Route, Array] = {}
        self.errors: dict[Route, Array] = {}
        self.misses: dict[Route, float] = {}

        wanted = dict.fromkeys(routes, _Counts(_FIRST_ROUND, _FIRST_ROUND))
        while wanted:
            self._add_samples({route: self._next_run(route, wanted) for route in wanted})
            for route, counts in list(wanted.items()):
                if self._counts(route) == counts:
                    wanted[route] = self._judge(route)
                    if wanted[route] == self._counts(route):
                        del wanted[route]
        self.passes = max(len(samples.lone) for samples in self._samples.values())

    def _counts(self, route: Route) -> _Counts:
        return _Counts(len(self._samples[route].lone), len(self._samples[route].filtered))

    def _next_run(self, route: Route, wanted: dict[Route, _Counts]) -> _Counts:
        """How many of the missing samples the next run of the model takes."""
        passes, filtered = np.subtract(wanted[route], self._counts(route)).tolist()
        size = self._request.graph.num_nodes * self._samples[route].width * len(wanted)
        # A random model needs a run for each sample, so that the errors include its draws.
        fitting = 1 if self._is_random else max(_WAITING_SIZE // size, 1)
        passes = min(passes, fitting) if filtered or self._is_random else passes
        return _Counts(max(passes, min(filtered, fitting)), min(filtered, fitting))

    def _judge(self, route: Route) -> _Counts:
        """Store the route's gain. Returns how many samples it should have after the next round."""
        samples, used = self._samples[route], self._counts(route)
        excess, of_passes, of_filtered = self._summarize(route)
        if of_filtered > _WORTH_WIDENING and samples.width < _WIDEST:
            # Much of the noise may be the narrow sketch's, and a pass costs more than a wide one.
            samples.width, samples.filtered = _WIDEST, []
            return _Counts(used.passes + _FIRST_ROUND, _FIRST_ROUND)
        # The default budget is one of work, and a widened sketch takes more of it.
        is_widened = self._most == _DEFAULT_BUDGET and samples.width > self._first_width
        most = _WIDENED_BUDGET if is_widened else self._most
        # Where the lone vectors add an error, the filtered samples may take only half the variance.
        share = math.sqrt(2) if self._lone and of_passes > 1 else 1
        filtered = sampling.next_count(used.filtered, share * of_filtered, most, 4)
        if filtered == used.filtered and of_filtered > 1:
            # The filtered samples' error is there to stay, and it is no use to go far below it.
            of_passes /= share * of_filtered
        passes = sampling.next_count(used.passes, of_passes, self._most, 4)
        if self._lone is None:
            passes = used.passes + filtered - used.filtered
        if passes == used.passes and excess > 1:
            self.misses[route] = excess * self._goal
        return _Counts(passes, min(filtered, used.filtered + passes - used.passes))

    def _add_samples(self, counts: dict[Route, _Counts]) -> None:
        self._runs += 1
        self._progress.stage(f"Backward passes, round {self._runs}", len(self._surveyed))
        by_call = []
        for call, survey in self._surveyed:
            by_call.append(self._gradients(call, survey, counts))
            self._progress.advance()
        bands = len(self.density.axis.density)
        for route, (passes, filtered) in counts.items():
            parts, lone = zip(*(found.pop(route) for found in by_call), strict=True)
            samples = self._samples[route]
            samples.lone += list(
                lone[0] @ self._lone.windows if self._lone else np.zeros((passes, bands))
            )
            if filtered:
                columns = parts[0] if len(parts) == 1 else _stacked(parts)
                energies = self._energies(columns.flatten(1))
                samples.filtered += list(energies.reshape(filtered, -1, bands).sum(1))

    def _gradients(
        self, call: ModelCall, survey: Survey, counts: dict[Route, _Counts]
    ) -> dict[Route, tuple[Tensor, Array]]:
        """Each route's sketches, ``(nodes, samples, columns)``, and its lone vectors' energies."""
        found: dict[Route, tuple[Tensor, Array]] = {}
        with tapped(self._probed, call, survey, self._runs) as run:
            for passes in by_output(run, list(counts), call.nodes):
                found |= self._sketched(passes, counts)
        return found

    def _sketched(
        self, passes: Passes, counts: dict[Route, _Counts]
    ) -> dict[Route, tuple[Tensor, Array]]:
        # One tensor holds all of a route's results, since many small ones would fragment the heap.
        found: dict[Route, Tensor] = {}
        sketches: dict[Route, Sketch] = {}
        vectors = self._lone.vectors if self._lone else np.empty((0, 0))
        lone = {route: np.zeros((counts[route].passes, len(vectors))) for route in passes.routes}
        for sample in range(max(counts[route].passes for route in passes.routes)):
            cotangents = self._cotangents(passes.output)
            for index, cotangent in enumerate(cotangents):
                for route, gradient in zip(passes.routes, passes(cotangent), strict=True):
                    count, width = counts[route], self._samples[route].width
                    if route not in found:
                        sketches[route] = Sketch(gradient, width, self._random)
                        each = len(cotangents), min(gradient.shape[1], width)
                        shape = len(gradient), count.filtered, *each
                        found[route] = torch.empty(shape, dtype=gradient.dtype)
                    if sample < count.filtered:
                        found[route][:, sample, index] = sketches[route](gradient)
                    if sample < count.passes and self._lone:
                        along = torch.from_numpy(vectors).to(gradient) @ gradient
                        lone[route][sample] += along.double().square().sum(1).cpu().numpy()
        return {route: (columns.flatten(2), lone[route]) for route, columns in found.items()}

    def _cotangents(self, output: Tensor) -> list[Tensor]:
        """The vectors z of one sample. On average their outer products sum to the identity."""
        if output.numel() <= _FEW_ENTRIES and len(self._surveyed) == 1:
            return list(torch.eye(output.numel()))
        return [signs(output.shape, self._random)]

    def _energies(self, columns: Tensor) -> Array:
        """Of each column in each band, less what lies along the lone eigenvectors."""
        unit = float(max(columns.max(), -columns.min()))
        if not math.isfinite(unit):
            return np.full((columns.shape[1], len(self.density.axis.density)), np.nan)
        scaled = columns.div_(unit or 1).float().numpy()
        if self._lone:
            return self._lone.other_energies(self._request, scaled) * unit**2
        return band_energies(self._request, scaled)[1] * unit**2

    def _summarize(self, route: Route) -> _Excess:
        """Store the gain and its error."""
        axis = self.density.axis
        filtered, lone = (
            np.array(self._samples[route].filtered),
            np.array(self._samples[route].lone),
        )
        density = np.where(axis.occupied, axis.density, 1)
        energy = filtered.mean(axis=0) + lone.mean(axis=0)
        power = energy / density
        own, of_lone = (sampling.standard_error(each[None]) for each in (filtered, lone))
        of_density, rounding = power * self.density.stderr, _ROUNDING * energy.sum()

        def rooted(error: Array) -> tuple[Array, Array]:
            return sampling.root_with_error(power, (error + rounding) / density)

        both = np.hypot(own, of_lone)
        self.gains[route], self.errors[route] = rooted(np.hypot(both, of_density))
        if np.isnan(energy).any():
            return _Excess(0.0, 0.0, 0.0)
        # No pass lowers the density's error, so it counts only as far as the passes' own.
        reducible = (np.hypot(each, np.minimum(of_density, each)) for each in (both, own))
        whole = self._excess(self.gains[route], self.errors[route])
        return _Excess(whole, *(self._excess(*rooted(error)) for error in reducible))

    def _excess(self, gain: Array, error: Array) -> float:
        # The peak leaves out bands with few eigenvalues, whose gain may be far above the rest. Such
        # a band's error is judged against its own gain.
        axis = self.density.axis
        is_thick = axis.occupied & (axis.density >= min(THICKNESSES[0], axis.density.max()))
        peak = gain[is_thick].max(initial=0)
        judged = error * np.divide(peak, gain, out=np.ones_like(gain), where=gain > peak)
        return shortfall(Row(gain, gain, judged, judged, gain), axis, self._goal)


def _stacked(parts: Sequence[Tensor]) -> Tensor:
    """The calls' rows, one below the other. A dense batch's padding can change its width."""
    width = max(part.shape[2] for part in parts)
    return torch.cat([torch.nn.functional.pad(p, (0, width - p.shape[2])) for p in parts])
