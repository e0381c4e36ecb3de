"""How many eigenvalues each band holds, estimated on its own and with its error."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from passband.analysis import sampling
from passband.analysis.measures import Axis
from passband.analysis.plan import EstimatePlan
from passband.analysis.request import Request
from passband.base.arrays import Array
from passband.graph.series import chebyshev_steps

_ALL_UNIT_VECTORS = 512
# Thinner bands are allowed more, as in a profile.
_THICK = 20


class Density(NamedTuple):
    axis: Axis
    stderr: Array


def estimated_density(request: Request, tolerance: float) -> Density:
    """Good enough to divide by, for a root of the ratio that is within the tolerance."""
    key = "density", request.laplacian, request.bands, request.seed, tolerance
    return request.graph.remember(key, lambda: _estimate(replace(request, designs={}), tolerance))


def _estimate(request: Request, tolerance: float) -> Density:
    plan, nodes = EstimatePlan(request), request.graph.num_nodes
    terms, lanes = plan.windows.terms, plan.matrix.widest_panel(np.float32)
    # Only the first round takes the steps that tell which bands are empty.
    long, short = chebyshev_steps(terms), chebyshev_steps(terms // 2 + 1)
    integrands = plan.axis_integrands(2 * len(long) + 1)
    if nodes <= _ALL_UNIT_VECTORS:
        unit = np.eye(nodes, dtype=np.float32)
        each = plan.matrix.map_columns(
            lambda z, _: sampling.own_moments(plan.matrix, long, z), unit
        )
        axis = plan.axis(np.vstack(each).sum(axis=0) @ integrands)
        return Density(axis, 1e-6 * axis.density)

    def moments(steps: Array, indices: range) -> Array:
        def run(index: int) -> Array:
            panel = sampling.sign_panel(plan.null[:, None], lanes, [request.seed, index, 3])
            return sampling.own_moments(plan.matrix, steps, panel)

        found = np.vstack(plan.matrix.map_panels(run, indices, lanes))
        return found + plan.null_moments(found.shape[1])

    most = max(sampling.affordable_vectors(request.graph), lanes)
    first = moments(long, range(max(min(32, most) // lanes, 1)))
    axis, samples = plan.axis(first.mean(axis=0) @ integrands), first @ integrands[0]
    while True:
        density = np.maximum(samples.mean(axis=0), 0)
        error = sampling.standard_error(samples[None])
        relative = error / np.sqrt(np.maximum(density, _THICK) * np.maximum(density, 1))
        excess = relative[axis.occupied].max() / (0.4 * tolerance)
        wanted = sampling.next_count(len(samples), excess, most, lanes)
        if wanted == len(samples):
            occupied = axis.occupied & (density > 0)
            return Density(replace(axis, density=density, occupied=occupied), error)
        more = moments(short, range(len(samples) // lanes, wanted // lanes))
        samples = np.vstack([samples, more[:, :terms] @ integrands[0, :terms]])
