"""Plots of what a probe or a recorder finds. Each function draws on one ``Axes``."""

from collections.abc import Mapping
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize, PowerNorm
from matplotlib.ticker import MaxNLocator, PercentFormatter

from passband.base.arrays import Array
from passband.render import plots
from passband.results.history import History
from passband.results.probes import FAINT, SIGNALS, Gain, Probe, ResponseMap

_IN_ORDER = ListedColormap(mpl.colormaps["viridis"](np.linspace(0.85, 0, 256)))
_MOST_NAMED = 8
_LONGEST_NAME = 26


def gains(
    ax: Axes, curves: Mapping[str, tuple[Probe, Gain]], log: bool = False, in_order: bool = False
) -> None:
    """On a log axis if that is asked for, or if a linear one would hide that little passes."""
    count, entries = len(curves), {}
    named = set(np.linspace(0, count - 1, min(count, _MOST_NAMED)).round())
    for index, (name, (probe, curve)) in enumerate(curves.items()):
        colour: Any = plots.COLOURS[index % len(plots.COLOURS)]
        if in_order and count > 4:
            colour = _IN_ORDER(index / (count - 1))
        line = _curve(ax, probe, curve, colour)
        if index in named:
            short = name if len(name) <= _LONGEST_NAME else f"…{name[1 - _LONGEST_NAME :]}"
            # Trailing spaces keep two equal labels apart as keys, and do not show.
            entries[short + " " * index] = line
    plots.frequency_axis(ax, max((probe for probe, _ in curves.values()), key=lambda p: p.top))
    _gain_axis(ax, np.concatenate([curve.gain for _, curve in curves.values()]), log)
    _legend_below(ax, entries)


def beside_signals(ax: Axes, probe: Probe) -> None:
    """The whole model's gain, drawn over histograms of the eigenvalues and the signals' energy."""
    shares = probe.density / probe.density.sum()
    entries = {"eigenvalues": plots.bars(ax, probe, shares, color="0.86", fill=True)}
    colours = plots.COLOURS[2], plots.COLOURS[1], plots.COLOURS[5]
    for (name, label), colour in zip(SIGNALS.items(), colours, strict=True):
        if (shares := getattr(probe, name)) is not None:
            entries[label] = plots.bars(ax, probe, shares, color=colour, linewidth=1)
    ax.set_ylabel("share of the energy")
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    if probe.overall:
        right = ax.twinx()
        entries = {"gain": _curve(right, probe, probe.overall, "0.1"), **entries}
        _gain_axis(right, probe.overall.gain)
        right.spines.right.set_visible(True)
    _legend_below(ax, entries, columns=3)


def over_epochs(ax: Axes, history: History, row: int) -> None:
    colours = ScalarMappable(Normalize(history.epochs.min(), history.epochs.max()), _IN_ORDER)
    for epoch, gain in zip(history.epochs, history.gain[:, row], strict=True):
        ax.plot(*plots.line(history, gain), color=colours.to_rgba(epoch), linewidth=1)
    plots.frequency_axis(ax, history)
    _gain_axis(ax, history.gain[:, row], log=True)
    ax.figure.colorbar(colours, cax=ax.inset_axes((1.04, 0, 0.04, 1)), label="epoch")


def responses(ax: Axes, found: ResponseMap) -> None:
    """Each frequency's column sums to one, or the many eigenvalues near 1 would hide the rest."""
    counts = found.counts.sum(axis=0)
    total = counts.sum(axis=0)
    shares = counts / np.where(total > 0, total, np.nan)
    style: dict[str, Any] = {"norm": PowerNorm(0.5, 0), "cmap": "viridis", "rasterized": True}
    mesh = ax.pcolormesh(found.frequencies, found.levels, shares, **style)
    ax.set(xlabel=plots.FREQUENCY, ylabel="response")
    bar = ax.inset_axes((1.04, 0, 0.04, 1))
    ax.figure.colorbar(mesh, cax=bar, label="share at each frequency")


def _curve(ax: Axes, probe: Probe, curve: Gain, colour: Any) -> Any:
    plots.error_bars(ax, probe, curve.gain, curve.stderr, colour)
    return plots.curve(ax, probe, curve.gain, colour, "-")


def _gain_axis(ax: Axes, gains: Array, log: bool = False) -> None:
    """The axis always reaches 1, so that a faint curve looks as faint as it is."""
    peak = float(np.nan_to_num(gains).max())
    ax.set_ylabel("gain")
    if peak and (log or peak < FAINT):
        lowest = np.nanquantile(gains[gains > 0], 0.02)
        ax.set(yscale="log", ylim=(lowest / 2, max(1.5 * peak, 1)))
    else:
        ax.set_ylim(0, 1.08 * max(peak, 1))


def _legend_below(ax: Axes, entries: dict[str, Any], columns: int = 2) -> None:
    columns = 1 if max(map(len, entries)) > 30 else columns
    plots.legend(ax, entries, ncols=columns, loc="upper center", bbox_to_anchor=(0.5, -0.22))
