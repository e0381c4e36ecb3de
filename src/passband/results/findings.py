"""A probe's curves as sentences. They describe, and leave all praise and blame to the diagnosis."""

from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.base.words import listed

_MOST_LAYERS_TOLD = 4


def kept_share(probe: Any, curve: Any, is_upper: bool = True) -> float:
    """The root mean square gain in one half of the spectrum, as a share of the peak gain.

    The halves meet at the middle of the axis, which is 1 for the normalized Laplacian.
    """
    curve = curve.in_bands
    weights = _half(curve.frequencies, probe.top, is_upper) * np.isfinite(curve.gain)
    if not weights.any() or curve.peak == 0:
        return np.nan
    relative = np.nan_to_num(curve.gain) / curve.peak
    return float(np.sqrt(np.average(relative**2, weights=weights * curve.density)))


def percent(share: float) -> str:
    return "–" if np.isnan(share) else "under 1%" if 0 < share < 0.005 else f"{share:.0%}"


def findings(probe: Any) -> list[str]:
    told, layers = [], list(probe.layers.values())
    if probe.overall is not None:
        told.append(_passes(probe, probe.overall, "The whole model"))
        if probe.is_pooled and probe.overall.verdict == "low-pass":
            told[0] = (
                "The output is pooled over the nodes, and pooling keeps the lowest frequencies by "
                "itself. So the whole model's curve shows the pooling, not the layers."
            )
    if probe.evidence is not None:
        return told
    if len(layers) > _MOST_LAYERS_TOLD:
        layers = [layers[0], layers[-1]]
    told += [_passes(probe, layer, f"Layer {layer.name}") for layer in layers]
    return told + _signals(probe)


def _half(frequencies: Array, top: float, is_upper: bool) -> Array:
    """A band on the middle itself counts half, since real graphs have many eigenvalues there."""
    side = np.sign(np.round(frequencies / top - 0.5, 9))
    return (1 + side) / 2 if is_upper else (1 - side) / 2


def _passes(probe: Any, curve: Any, subject: str) -> str:
    if curve.peak == 0:
        return f"{subject} passes nothing at this input: its units may be dead or saturated."
    is_upper = curve.verdict != "high-pass"
    kept = kept_share(probe, curve, is_upper)
    peak = float(f"{curve.in_bands.peak:.2g}")
    text = f"{subject} is {curve.verdict}, with a peak gain of {peak:g}"
    where = f"{'above' if is_upper else 'below'} frequency {probe.top / 2:.3g}"
    return f"{text}." if np.isnan(kept) else f"{text}; {where} it keeps {percent(kept)} of that."


def _signals(probe: Any) -> list[str]:
    shares = {
        "the features'": probe.feature_energy,
        "the labels'": probe.label_energy,
        "the errors'": probe.error_energy,
    }
    upper = _half(probe.frequencies, probe.top, is_upper=True)
    if probe.pooling is not None:
        upper = _half(probe.pooling.centres, probe.top, is_upper=True) @ probe.pooling.windows
    parts = [f"{percent(s @ upper)} of {name}" for name, s in shares.items() if s is not None]
    if not parts:
        return []
    noise = percent(probe.density @ upper / probe.density.sum())
    return [
        f"Above frequency {probe.top / 2:.3g} lies {listed(parts)} energy; for white noise it "
        f"would be {noise}."
    ]
