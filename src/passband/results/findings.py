"""A probe's numbers as sentences."""

from itertools import pairwise
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.base.words import listed
from passband.results.error_bars import COVERAGE

# A frequency counts as blocked below this share of the peak gain.
_BLOCKED = 0.25
_MOST_LAYERS_TOLD = 8


def upper_half(result: Any) -> Array:
    """A mask of the frequencies above the middle of the axis: 1, for the normalized Laplacian."""
    return result.frequencies > result.top / 2 * (1 + 1e-9)


def kept_share(curve: Any, columns: Array) -> float:
    """The root mean square gain at the frequencies in the mask, as a share of the peak gain."""
    columns = columns & np.isfinite(curve.gain)
    if not columns.any() or curve.peak == 0:
        return np.nan
    relative = curve.gain[columns] / curve.peak
    return float(np.sqrt(np.average(relative**2, weights=curve.density[columns])))


def percent(share: float) -> str:
    return "–" if np.isnan(share) else "under 1%" if 0 < share < 0.005 else f"{share:.0%}"


def findings(probe: Any) -> list[str]:
    upper, cut = upper_half(probe), f"frequency {probe.top / 2:.3g}"
    told = []
    if probe.overall is not None:
        told += [_passes(probe, probe.overall, "The whole model", upper, cut), *_fit(probe)]
    told += _smoothing(probe, upper, cut)
    told += _signals(probe, upper, cut)
    layers = list(probe.layers.values())
    if len(layers) > _MOST_LAYERS_TOLD:
        layers = [layers[0], layers[-1]]
    return told + [_passes(probe, layer, f"Layer {layer.name}", upper, cut) for layer in layers]


def _passes(probe: Any, curve: Any, subject: str, upper: Array, cut: str) -> str:
    if curve.peak == 0:
        return f"{subject} passes nothing at this input: its units may be dead or saturated."
    side, columns = ("at and below", ~upper) if curve.verdict == "high-pass" else ("above", upper)
    kept = kept_share(curve, columns)
    if np.isnan(kept):
        return f"{subject} is {curve.verdict}."
    where = f"{side} {cut}"
    text = f"{subject} is {curve.verdict}: it keeps {percent(kept)} of its peak gain {where}"
    if probe.label_energy is not None:
        text += f", where {percent(probe.label_energy[columns].sum())} of the label energy lies"
    return text + "."


def _fit(probe: Any) -> list[str]:
    whole = probe.overall
    if probe.label_energy is None or whole.peak == 0:
        return []
    is_blocked = whole.gain + COVERAGE * whole.stderr < _BLOCKED * whole.peak
    lost = probe.label_energy[is_blocked].sum()
    where = "at frequencies where the model keeps less than a quarter of its peak gain"
    if lost < 0.25:
        share = percent(lost) if lost else "none"
        return [f"The model fits the labels' spectrum: {share} of it is {where}."]
    return [
        f"{percent(lost)} of the label energy is {where}. If the features predict the labels "
        "there, a model that passes those frequencies would do better."
    ]


def _smoothing(probe: Any, upper: Array, cut: str) -> list[str]:
    kept = {name: kept_share(curve, upper) for name, curve in probe.depths.items()}
    if len(kept) < 2 or np.isnan(list(kept.values())).any():
        return []
    (first, early), *_, (last, late) = kept.items()
    change = (
        f"the share of the peak gain that is left above {cut} goes from {percent(early)} after "
        f"{first} to {percent(late)} after {last}"
    )
    if late > 0.7 * early:
        return [f"Depth does not smooth the signal further: {change}."]
    steps = pairwise(kept.items())
    worst = min(steps, key=lambda step: step[1][1] / (step[0][1] or np.inf))[1][0]
    verb = "over-smooths" if late < 0.05 else "smooths with depth"
    where = f" The steepest loss after {first} is in {worst}." if len(kept) > 2 else ""
    return [f"The network {verb}: {change}.{where}"]


def _signals(probe: Any, upper: Array, cut: str) -> list[str]:
    shares = {
        "the features'": probe.feature_energy,
        "the labels'": probe.label_energy,
        "the errors'": probe.error_energy,
    }
    parts = [f"{percent(s[upper].sum())} of {name}" for name, s in shares.items() if s is not None]
    if not parts or not upper.any():
        return []
    noise = percent(probe.density[upper].sum() / probe.density.sum())
    return [f"Above {cut} lies {listed(parts)} energy; for white noise it would be {noise}."]
