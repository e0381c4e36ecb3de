"""Results as rows of text, for the terminal and for pages."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.base.text_table import TextTable
from passband.results.advice import Advice
from passband.results.findings import kept_share, percent
from passband.results.probes import Gain, Probe
from passband.results.profiles import FullProfile, Profile

READING_ADVICE = (
    "A score is the share of the labels' variance that a regression modelled on the design "
    "explains on held-out items, with its standard error. A trained network usually does better."
)


def of_profile(profile: Profile) -> TextTable:
    each = zip(profile.names, profile.response, profile.spread, profile.verdict, strict=True)
    rows = [[name, *ends(response), number(spread), word] for name, response, spread, word in each]
    return TextTable(["support", "low", "high", "spread", "verdict"], rows, range(1, 4))


def of_full_profile(full: FullProfile) -> TextTable:
    x, rows = full.frequencies, []
    # Neighbouring bands overlap, so energy only counts as moved if it goes more than three bands.
    rise = (x[:, None] - x) / (3 * full.top / (full.bands - 1) if full.bands else 1e-12)
    for name, matrix in zip(full.names, np.nan_to_num(full.matrix), strict=True):
        output, source = np.unravel_index(matrix.argmax(), matrix.shape)
        energy = matrix**2 / ((matrix**2).sum() or 1)
        shares = [f"{energy[side].sum():.1%}" for side in (rise < -1.01, rise > 1.01)]
        rows.append([name, *map(number, (matrix.max(), x[source], x[output])), *shares])
    return TextTable(
        ["support", "largest", "from", "to", "moved down", "moved up"], rows, range(1, 6)
    )


def moved(full: FullProfile) -> str:
    far = "more than three bands" if full.bands else "to another eigenvalue"
    return f"moved: the share of the output's energy that went {far}."


def of_gains(probe: Probe, curves: Iterable[Gain]) -> TextTable:
    rows = [
        [
            curve.name,
            f"{curve.peak:.3g}",
            f"{curve.frequencies[np.nanargmax(curve.gain)]:.2f}",
            percent(kept_share(probe, curve)),
            curve.verdict,
        ]
        for curve in curves
    ]
    headings = ["gain of", "peak", "at frequency", f"kept above {probe.top / 2:.3g}", "verdict"]
    return TextTable(headings, rows, range(1, 4))


def of_advice(advice: Advice) -> TextTable:
    rows = [
        [
            name,
            f"{number(advice.score[row])} ± {advice.stderr[row]:.3f}",
            f"{advice.gap[row]:.3f} ± {advice.gap_stderr[row]:.3f}" if advice.gap[row] else "",
            number(advice.metric_score[row]).replace("nan", "–"),
            _standing(advice, name),
        ]
        for row, name in enumerate(advice.ranking)
    ]
    headings = ["model", "score", "behind the best", advice.metric.replace("_", " "), ""]
    return TextTable(headings, rows, range(1, 4))


def _standing(advice: Advice, name: str) -> str:
    if name == advice.pick:
        return "pick"
    return "tied" if name in advice.tied else ""


def ends(values: Array) -> list[str]:
    """A curve's values at the lowest and the highest frequency that has one."""
    return [number(value) for value in values[np.isfinite(values)][[0, -1]]]


def number(value: Any) -> str:
    # Adding 0 turns a rounded -0.0 into 0.0.
    return f"{round(value, 3) + 0:.3f}" if abs(value) < 100 else f"{value:.4g}"
