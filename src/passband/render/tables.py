"""Results as rows of text, for the terminal and for pages."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from passband.base.arrays import Array
from passband.base.text_table import TextTable
from passband.results.advice import Advice
from passband.results.bands import BAND_MEANINGS, BAND_NAMES, BANDS, SOURCES
from passband.results.evidence import Evidence
from passband.results.findings import kept_share, percent
from passband.results.probes import Gain, Probe
from passband.results.profiles import FullProfile, Profile
from passband.results.repairs import Repair
from passband.results.score_words import (
    gain_figures,
    gain_text,
    gain_unit,
    metric_name,
    named_score,
    score_text,
)

READING_ADVICE = (
    "Each design is judged by a regression modelled on it, on held-out items; a trained network "
    "usually does better. They are ranked by the share of the labels' variance that is explained, "
    "which is the less noisy figure (± one standard error)."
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
            f"{curve.in_bands.peak:.3g}",
            f"{curve.in_bands.frequencies[np.nanargmax(curve.in_bands.gain)]:.2f}",
            percent(kept_share(probe, curve)),
            curve.verdict,
        ]
        for curve in curves
    ]
    headings = ["gain of", "peak", "at frequency", f"kept above {probe.top / 2:.3g}", "verdict"]
    return TextTable(headings, rows, range(1, 4))


def of_evidence(found: Evidence) -> TextTable:
    """A row for each band."""
    columns = {"gained with": (found.band_headroom, found.band_headroom_stderr)}
    if found.reliance is not None and found.reliance_stderr is not None:
        columns = {"lost without": (found.reliance, found.reliance_stderr), **columns}
    cells = [_gains(found.metric, *column) for column in columns.values()]
    bands = map(": ".join, zip(BAND_NAMES, BAND_MEANINGS, strict=True))
    rows = [list(row) for row in zip(bands, *cells, strict=True)]
    return TextTable(["band", *columns], rows, range(1, 1 + len(columns)))


def of_layer_reliance(found: Evidence) -> TextTable:
    parts: Any = found.layers, found.layer_reliance, found.layer_reliance_stderr
    rows = [[name, *_gains(found.metric, *own)] for name, *own in zip(*parts, strict=True)]
    return TextTable(["lost at", *BAND_NAMES], rows, range(1, 1 + len(BAND_NAMES)))


def reading_evidence(found: Evidence) -> str:
    return (
        "A band is one kind of pattern on the graph. The figures are what the model loses without "
        "it in its features, and what a repair with it alone would gain, in "
        f"{gain_unit(found.metric)} ± one standard error; {found.note}."
    )


def of_diagnoses(judged: Mapping[str, Evidence]) -> TextTable:
    rows = [
        [
            name,
            found.diagnosis,
            named_score(found.metric, found.score),
            gain_text(found.metric, found.headroom, found.headroom_stderr)
            if found.headroom
            else "–",
        ]
        for name, found in judged.items()
    ]
    return TextTable(["model", "diagnosis", "score", "a repair adds"], rows, range(2, 4))


def of_repair(repair: Repair) -> TextTable:
    """The curves at the middle of each band."""
    rows = [
        [SOURCES[name], *map(number, np.interp(BANDS.centres, repair.frequencies, curve))]
        for name, curve in zip(repair.sources, repair.curves, strict=True)
    ]
    return TextTable(["factor added from", *BAND_NAMES], rows, range(1, 1 + len(BAND_NAMES)))


def _gains(metric: str, values: Array, errors: Array) -> list[str]:
    pairs = zip(values, errors, strict=True)
    return [gain_figures(metric, *pair) if pair[1] > 0 else "–" for pair in pairs]


def of_advice(advice: Advice) -> TextTable:
    rows = [
        [
            name,
            score_text(advice.metric, own) if np.isfinite(own := advice.metric_score[row]) else "–",
            f"{number(advice.score[row])} ± {advice.stderr[row]:.3f}",
            f"{advice.gap[row]:.3f} ± {advice.gap_stderr[row]:.3f}" if advice.gap[row] else "",
            _standing(advice, name),
        ]
        for row, name in enumerate(advice.ranking)
    ]
    headings = ["model", metric_name(advice.metric), "explained", "behind the best", ""]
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
