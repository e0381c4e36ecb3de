"""Curves, bars and heat maps. Each function draws on one matplotlib ``Axes``."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from passband.base.arrays import Array
from passband.results.error_bars import COVERAGE
from passband.results.pooling import cell_means, cell_sums
from passband.results.profiles import FullProfile, Profile
from passband.results.result import Result, SampledResult

FREQUENCY = "frequency λ"
# Okabe and Ito's colours, which stay distinct with any kind of colour vision.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#8C510A")

_MOST_LINE_POINTS = 64
_MOST_LEGEND_ENTRIES = 16
_CELLS = 41


def literal(text: str) -> str:
    """A user's text, escaped so that matplotlib does not read a $ as the start of a formula."""
    return text.replace("$", r"\$")


def curves(ax: Axes, profile: Profile, rows: Sequence[int], labels: Sequence[str]) -> None:
    """Responses with error bars; gains, theories and deviations where they add something."""
    ax.axhline(0, color="0.8", linewidth=0.6, zorder=0)
    entries: dict[str, Any] = {}
    keys: dict[str, Any] = {}
    alone = len(rows) == 1
    for index, (row, label) in enumerate(zip(rows, labels, strict=True)):
        colour = COLOURS[index % len(COLOURS)]
        response, gain = profile.response[row], profile.gain[row]
        entries["response" if alone else label] = curve(ax, profile, response, colour, "-")
        keys |= error_bars(ax, profile, response, profile.stderr[row], colour)
        if profile.spread[row] > 1e-6 * profile.top:
            gain_colour = COLOURS[1] if alone else colour
            keys = {"gain": curve(ax, profile, gain, gain_colour, "--"), **keys}
            error_bars(ax, profile, gain, profile.gain_stderr[row], gain_colour)
        if np.nanmax(profile.deviation[row]) > 0:
            (x, middle), (_, reach) = (line(profile, y) for y in (response, profile.deviation[row]))
            keys["± deviation of draws"] = ax.fill_between(
                x, middle - reach, middle + reach, color=colour, alpha=0.18, linewidth=0
            )
        if np.isfinite(gap := profile.theory_gap[row]):
            (x, theory), (_, measured) = (line(profile, y) for y in (profile.theory[row], response))
            keys["theory"] = ax.plot(x, theory, ":", color="0.15" if alone else colour)[0]
            if alone:
                keys[f"difference (rms {gap if gap > 1e-9 else 0:.2g})"] = ax.fill_between(
                    x, theory, measured, color="0.5", alpha=0.2, linewidth=0
                )
    frequency_axis(ax, profile)
    ax.set_ylabel("response and gain")
    if not alone:
        # Room for the legend, which has no empty corner among many curves.
        low, high = ax.get_ylim()
        ax.set_ylim(low, high + (high - low) * 0.11 * -(-len(entries | keys) // 4))
    entries = (entries if len(entries) <= _MOST_LEGEND_ENTRIES else {}) | keys
    if entries:
        place: dict[str, Any] = {} if alone else {"ncols": 4, "loc": "upper center"}
        legend(ax, entries, **place)


def density(ax: Axes, profile: Profile, with_legend: bool) -> None:
    shares = profile.density / profile.density.sum()
    entries = {"eigenvalues": bars(ax, profile, shares, color="0.72", fill=True)}
    if profile.label_energy is not None:
        entries["label energy"] = bars(ax, profile, profile.label_energy, color=COLOURS[2])
    ax.set(ylim=(0, ax.get_ylim()[1] * 1.4), ylabel="share")
    if with_legend:
        legend(ax, entries, ncols=2, loc="upper right", borderaxespad=0)


def energy(ax: Axes, spectrum: Any) -> None:
    bars(ax, spectrum, spectrum.share, color=COLOURS[0], fill=True)
    ax.set_ylabel("share of the energy")


def bars(ax: Axes, result: Result, shares: Array, **style: Any) -> Any:
    if result.bands is None:
        shares = cell_sums(result.frequencies, shares, result.top, _CELLS)
    frequency_axis(ax, result)
    edges = (np.arange(len(shares) + 1) - 0.5) * result.top / (len(shares) - 1)
    return ax.stairs(shares, edges, **style)


def heat_map(ax: Axes, full: FullProfile, row: int) -> None:
    x, matrix = full.frequencies, full.matrix[row]
    edges = np.r_[0, (x[1:] + x[:-1]) / 2, max(x[-1], full.top if len(x) == 1 else 0)]
    # On a linear scale the diagonal would hide all that leaks off it.
    norm = PowerNorm(0.5, 0, float(np.nanmax(matrix)) or 1)
    mesh = ax.pcolormesh(edges, edges, matrix, norm=norm, cmap="viridis", rasterized=True)
    ax.set(xlabel=f"input {FREQUENCY}", ylabel=f"output {FREQUENCY}", aspect="equal")
    ax.figure.colorbar(mesh, cax=ax.inset_axes((1.04, 0, 0.05, 1)))
    ax.locator_params(nbins=4)


def line(profile: SampledResult, values: Array) -> tuple[Array, Array]:
    """The points of a curve. Many single eigenvalues would zigzag, so they give local means."""
    if profile.bands is not None or len(values) <= _MOST_LINE_POINTS:
        return profile.frequencies, values
    pool = profile.frequencies, profile.density
    x, y = (cell_means(*pool, v, profile.top, _CELLS) for v in (profile.frequencies, values))
    return x[np.isfinite(x)], y[np.isfinite(x)]


def curve(ax: Axes, profile: SampledResult, values: Array, colour: Any, style: str) -> Any:
    x, y = line(profile, values)
    is_cloud = len(x) != len(values)
    if is_cloud:
        faint = float(np.clip(150 / len(values), 0.04, 0.4))
        dots: dict[str, Any] = {"s": 3, "linewidths": 0, "rasterized": len(values) > 2000}
        ax.scatter(profile.frequencies, values, color=colour, alpha=faint, **dots)
    # A marker keeps a band visible when both its neighbours are empty.
    marker = "" if is_cloud or len(x) > _MOST_LINE_POINTS + 1 else "o"
    return ax.plot(x, y, style, color=colour, linewidth=1.2, marker=marker, markersize=2)[0]


def error_bars(
    ax: Axes, profile: SampledResult, values: Array, errors: Array, colour: Any
) -> dict[str, Any]:
    if profile.method == "exact":
        return {}
    style: dict[str, Any] = {"fmt": "none", "elinewidth": 0.8, "capsize": 0}
    drawn = ax.errorbar(profile.frequencies, values, COVERAGE * errors, color=colour, **style)
    return {f"± {COVERAGE} s.e.": drawn}


def frequency_axis(ax: Axes, result: Result) -> None:
    ax.set(xlim=(-0.02 * result.top, 1.02 * result.top), xlabel=FREQUENCY)


def legend(ax: Axes, entries: dict[str, Any], **style: Any) -> None:
    style |= {"handlelength": 1.6, "handletextpad": 0.4, "columnspacing": 0.9, "labelspacing": 0.25}
    style |= {"fontsize": "small", "edgecolor": "none", "framealpha": 0.75, "borderpad": 0.2}
    ax.legend(list(entries.values()), [literal(label) for label in entries], **style)
