"""Deflation: the share of each trace that lies along a few known directions is taken exactly.

The null vector is one such direction. Hubs give an unnormalized support others, which it amplifies
so much that a random vector's chance overlap with them drowns the rest of the trace. Any
orthonormal directions leave the estimate unbiased, so rough ones are enough.
"""

from functools import partial

import numpy as np

from passband.analysis.plan import EstimatePlan
from passband.analysis.sampling import in_range, sign_panel
from passband.analysis.traces import Traces, null_traces, panel_traces
from passband.base.arrays import Array
from passband.designs.base.design import Draws, Operator
from passband.kernels import panels
from passband.kernels.panels import lane_dots

# The draws of random supports are kept if together they have no more entries than this.
_KEPT_ENTRIES = 2**25
# Matrices that share one recurrence on the dominant directions; each takes two panels of memory.
_AT_ONCE = 6
# n Σσ⁴ / (Σσ²)² over the singular values is 1 if all are equal, and 2 or 3 for GCN.
_DOMINATED = 6
_ITERATIONS = 3


class Deflation:
    """The directions, and what they add to each moment.

    Attributes:
        directions: Orthonormal columns: the null vector, then any dominant directions.
        density: Their share of the density's moments.
    """

    def __init__(self, plan: EstimatePlan, steps: Array) -> None:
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
        found = _dominant_directions(fixed, self._plan.null, lanes, seed)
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
            traces = Traces(*map(np.add, traces, map(np.concatenate, by_part), strict=True))
        return traces

    def _matrix(self, which: int, draw: int) -> Operator:
        key = which, draw
        matrix = self._kept[key] if key in self._kept else self._plan.spatial[which].matrix(draw)
        if self._keeps:
            self._kept[key] = matrix
        if key not in self._null:
            self._null[key] = null_traces(self._plan, matrix)
        return matrix


def _dominant_directions(
    supports: list[Operator], null: Array, lanes: int, seed: int
) -> Array | None:
    """An orthonormal panel, orthogonal to ``null``, or None if no support calls for one."""
    if not supports or len(null) < 8 * lanes:
        return None
    # A stream of its own keeps these vectors independent of those that the estimate uses.
    panel = sign_panel(null[:, None], lanes, [seed, 0, 2])
    unevenness = [_unevenness(support, panel) for support in supports]
    if max(unevenness) < _DOMINATED:
        return None
    support = supports[int(np.argmax(unevenness))]
    for _ in range(_ITERATIONS):
        pulled = support.T @ in_range(support @ panel)[0]
        orthonormal = np.linalg.qr(np.column_stack([null, pulled])).Q
        panel = panels.copy(orthonormal[:, 1:].astype(np.float32))
    return panel


def _unevenness(support: Operator, panel: Array) -> float:
    image, unit = in_range(support @ panel)
    back = support.T @ image / unit
    second, fourth = lane_dots(image, image).mean(), lane_dots(back, back).mean()
    return float(len(panel) * fourth / second**2) if second else 0.0
