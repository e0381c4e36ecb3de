"""From samples of traces to a profile's ratios, their standard errors, and whether they suffice."""

from typing import NamedTuple

import numpy as np

from passband.analysis.measures import Axis, Row
from passband.analysis.sampling import root_with_error, standard_error
from passband.base.arrays import Array

# The worst of some sixty errors should be within the tolerance, and that takes more than three
# standard errors.
_SAFETY = 4
# The tolerance holds for bands of at least this many eigenvalues, against the peak of those bands.
THICKNESSES = (5, 50)
# Rounding in float32 is the same for every vector, so their scatter does not show it.
_ROUNDING = 2e-6


class Samples(NamedTuple):
    """One support's traces, as each random vector sees them. The first axis is the vectors."""

    response: Array
    """``tr(k C)`` for each band."""
    power: Array
    """``tr(k CᵀC)`` for each band."""
    total_power: Array
    moved: Array
    draw: Array


def estimated_row(samples: Samples, density: Array, axis: Axis) -> Row:
    order = np.argsort(samples.draw, kind="stable")
    draws = int(samples.draw.max()) + 1

    def ratio(top: Array, bottom: Array) -> tuple[Array, Array]:
        """The ratio of the means, and each sample's first-order effect on it, by draw."""
        mean = np.where(bottom.mean(axis=0) > 0, bottom.mean(axis=0), 1)
        value = top.mean(axis=0) / mean
        effects = (top - value * bottom) / mean
        return value, effects[order].reshape(draws, -1, *top.shape[1:])

    response, effects = ratio(samples.response, density)
    power, power_effects = ratio(samples.power, density)
    moved, moved_effects = ratio(samples.moved, samples.total_power)
    peak = np.abs(power[axis.occupied]).max()
    rounding = _ROUNDING * np.sqrt(peak)
    power_error = standard_error(power_effects) + _ROUNDING / 10 * peak
    gain, gain_error = root_with_error(power, power_error)
    spread, spread_error = root_with_error(moved, standard_error(moved_effects))
    deviation = np.zeros_like(response)
    if draws > 1:
        noise = effects.var(axis=1, ddof=1).mean(axis=0) / effects.shape[1]
        deviation = np.sqrt(np.maximum(effects.mean(axis=1).var(axis=0, ddof=1) - noise, 0))
    error, gain_error = standard_error(effects) + rounding, gain_error + rounding
    # No response exceeds its gain. Where the estimates disagree, the less certain one gives way.
    excess = np.maximum(np.abs(response) - gain, 0)
    share = np.divide(error**2, error**2 + gain_error**2, out=np.zeros_like(error), where=error > 0)
    response, gain = response - np.sign(response) * share * excess, gain + (1 - share) * excess
    return Row(response, gain, error, gain_error, deviation, float(spread), float(spread_error))


def shortfall(row: Row, axis: Axis, tolerance: float) -> float:
    """How many times too large the worst error is. Thinner bands are allowed more."""
    worst = 0.0
    density = axis.density[axis.occupied]
    for values, errors in ((row.response, row.stderr), (row.gain, row.gain_stderr)):
        for thickness in THICKNESSES:
            thick = density >= min(thickness, density.max())
            peak = np.abs(values[axis.occupied][thick]).max()
            excuse = np.minimum(density / THICKNESSES[0], 1) ** 0.5
            counted = excuse * (thick | (thickness == THICKNESSES[0]))
            if peak > 0:
                worst = max(worst, (errors[axis.occupied] * counted).max() / peak)
    return _SAFETY * worst / tolerance
