"""The share of each trace that lies along a few known directions, and is taken exactly."""

from functools import partial

import numpy as np

from passband.analysis.dominant import dominant_directions
from passband.analysis.plan import Plan
from passband.analysis.traces import Traces, null_traces, panel_traces
from passband.base.arrays import Array
from passband.filters.support import Draws, Operator
from passband.kernels import panels

# The draws of random supports are kept if together they have no more entries than this.
_KEPT_ENTRIES = 2**25
# Matrices that share one recurrence on the dominant directions; each takes two panels of memory.
_AT_ONCE = 6


class KnownShares:
    """The directions, and what they add to each moment.

    Attributes:
        directions: Orthonormal columns: the null vector, then any dominant directions.
        density: Their share of the density's moments.
    """

    def __init__(self, plan: Plan, steps: Array) -> None:
        self._plan, self._steps = plan, steps
        self.directions = plan.null[:, None]
        self.density = plan.null_moments(2 * len(steps) + 1)
        entries = sum(draws.count for draws in plan.spatial) * len(plan.matrix.indices)
        self._keeps = entries <= _KEPT_ENTRIES
        self._kept: dict[tuple[int, int], Operator] = {}
        self._null: dict[tuple[int, int], Traces] = {}
        self._dominant: dict[tuple[int, int], Traces] = {}

    @property
    def spatial(self) -> list[Draws]:
        """The plan's spatial supports. Each matrix gives up its null vector's share when it is
        first made, so that a draw too large to keep is not made again just for that.
        """
        supports = enumerate(self._plan.spatial)
        return [Draws(partial(self._matrix, which), draws.count) for which, draws in supports]

    def add_dominant_directions(self, lanes: int, seed: int) -> None:
        spatial = self.spatial
        fixed = [draws.matrix(0) for draws in spatial if draws.count == 1]
        found = dominant_directions(fixed, self._plan.null, lanes, seed)
        if found is None:
            return

        def run(keys: list[tuple[int, int]]) -> Array:
            supports = [(spatial[which], [draw]) for which, draw in keys]
            density, traces = panel_traces(self._plan, self._steps, panels.copy(found), supports)
            for key, parts in zip(keys, traces, strict=True):
                self._dominant[key] = Traces(*(part.sum(axis=0, keepdims=True) for part in parts))
            return density.sum(axis=0)

        every = [
            (which, draw) for which, draws in enumerate(spatial) for draw in range(draws.count)
        ]
        turns = [every[first : first + _AT_ONCE] for first in range(0, len(every), _AT_ONCE)]
        self.density += self._plan.matrix.map_panels(run, turns, lanes)[0]
        self.directions = np.column_stack([self.directions, found])

    def added_to(self, traces: Traces, which: int, draws: Array) -> Traces:
        """A panel's traces of one support, plus the shares of the draw that each lane used."""
        for shares in filter(None, (self._null, self._dominant)):
            by_part = zip(*(shares[which, draw] for draw in draws.tolist()), strict=True)
            traces = Traces(*map(np.add, traces, map(np.concatenate, by_part)))
        return traces

    def _matrix(self, which: int, draw: int) -> Operator:
        key = which, draw
        matrix = self._kept[key] if key in self._kept else self._plan.spatial[which].matrix(draw)
        if self._keeps:
            self._kept[key] = matrix
        if key not in self._null:
            self._null[key] = null_traces(self._plan, matrix)
        return matrix
