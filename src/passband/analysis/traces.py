"""One panel through one recurrence: its Chebyshev moments against each support.

``tr(T_k C)`` is the mean of ``⟨T_k z, Cz⟩`` over random sign vectors z, and ``tr(T_k CᵀC)`` that of
``⟨T_k z, CᵀCz⟩``. So a single recurrence on z serves all the supports.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from passband.analysis.plan import EstimatePlan
from passband.analysis.sampling import doubled_moments, in_range
from passband.base.arrays import Array
from passband.designs.base.design import Draws, Operator
from passband.kernels import panels
from passband.kernels.panels import lane_dots


class Traces(NamedTuple):
    """What a support does to each vector z. The first axis is the vectors."""

    response: Array
    """``⟨T_k z, Cz⟩`` for each k."""
    power: Array
    """``⟨T_k z, CᵀCz⟩`` for each k."""
    total_power: Array
    """``‖Cz‖²``."""
    moved: Array
    """``‖(LC - CL)z‖²``."""


def panel_traces(
    plan: EstimatePlan,
    steps: Array,
    panel: Array,
    supports: Sequence[tuple[Draws, Sequence[int]]],
    on_step: Callable[[], None] = lambda: None,
) -> tuple[Array, list[Traces]]:
    """``⟨z, T_k z⟩``, and each support's traces. The panel is overwritten.

    Each support comes with the draws to use, among which the lanes are shared out evenly.
    """
    squares = lane_dots(panel, panel)
    term = panels.zeros(panel.shape, panel.dtype)
    first = plan.matrix.recur(steps[:1], panel, term)

    probes = panels.zeros((2 * len(supports), *panel.shape), panel.dtype)
    pairs = probes.reshape(-1, 2, *panel.shape)
    extras = [
        _fill_probes(plan, *support, panel, term, pair)
        for support, pair in zip(supports, pairs, strict=True)
    ]
    early = [[lane_dots(start, probe) for probe in probes] for start in (panel, term)]
    dots = plan.matrix.recur(steps[1:], term, panel, probes=probes, on_step=on_step)

    lanes, terms = panel.shape[1], plan.windows.terms
    moments = np.concatenate([np.reshape(early, (2, -1, lanes)), dots[: terms - 2, 2:]])
    by_support = moments.transpose(1, 2, 0).reshape(-1, 2, lanes, terms)
    traces = [
        Traces(response * unit[:, None], power * unit[:, None] ** 2, *norms)
        for (response, power), (unit, *norms) in zip(by_support, extras, strict=True)
    ]
    return doubled_moments(squares, np.concatenate([first, dots[:, :2]])), traces


def null_traces(plan: EstimatePlan, support: Operator) -> Traces:
    """The same for the null vector, whose terms are known without a recurrence."""
    null = plan.null[:, None]
    image, unit, power, moved = _push(plan, support, null, -null)
    signs = plan.null_moments(plan.windows.terms)[None]
    return Traces(lane_dots(null, image) * unit * signs, power * signs, power, moved)


def _fill_probes(
    plan: EstimatePlan,
    draws: Draws,
    chosen: Sequence[int],
    panel: Array,
    first_term: Array,
    probes: Array,
) -> Array:
    """Fill ``probes`` with ``Cz`` and ``CᵀCz``. Returns their unit, and the two norms, by lane."""
    width = panel.shape[1] // len(chosen)

    def fill(group: int) -> Array:
        lanes = slice(group * width, (group + 1) * width)
        support = draws.matrix(chosen[group])
        own = (panels.columns(whole, lanes) for whole in (panel, first_term))
        image, unit, power, moved = _push(plan, support, *own)
        probes[0, :, lanes] = image
        np.divide(support.T @ image, unit, out=probes[1, :, lanes])
        return np.array([np.full(width, unit), power, moved])

    return np.hstack([fill(group) for group in range(len(chosen))])


def _push(
    plan: EstimatePlan, support: Operator, panel: Array, first_term: Array
) -> tuple[Array, float, Array, Array]:
    """``Cz / unit``, that unit, ``‖Cz‖²`` and ``‖(LC - CL)z‖²``."""
    image, unit = in_range(support @ panel)
    commutator = np.array([[1, 0, -1 / unit]])
    moved = plan.matrix.recur(commutator, image, support @ first_term)[0, 0]
    return image, unit, lane_dots(image, image) * unit**2, moved * (unit * plan.reach / 2) ** 2
