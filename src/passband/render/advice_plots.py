"""Plots of the advisor's evidence. Each function draws on one matplotlib ``Axes``."""

import numpy as np
from matplotlib.axes import Axes

from passband.render.plots import COLOURS, frequency_axis, legend
from passband.results.advice import Advice

_SCORE = "variance explained, ± 2 s.e."


def bands(ax: Axes, advice: Advice) -> None:
    x = advice.frequencies
    ax.bar(x, advice.band_score, 0.85 * x[1], yerr=2 * advice.band_stderr, color=COLOURS[5])
    frequency_axis(ax, advice)
    ax.set(xlim=(-x[1] / 2, x[-1] + x[1] / 2), ylim=(0, None), ylabel=_SCORE)


def curve(ax: Axes, advice: Advice) -> None:
    x, designed = np.linspace(0, 2, 200), advice.filter
    ax.axhline(0, color="0.8", linewidth=0.6, zorder=0)
    points = np.linspace(0, 2, len(advice.curve)), advice.curve
    entries = {
        "evidence": ax.plot(*points, "o", color=COLOURS[0], markersize=3)[0],
        designed.model: ax.plot(x, designed.curves(x)[0], color=COLOURS[1], linewidth=1.2)[0],
    }
    frequency_axis(ax, advice)
    ax.set_ylabel("response")
    legend(ax, entries)


def ranking(ax: Axes, advice: Advice) -> None:
    places, is_tied = np.arange(len(advice.ranking)), np.isin(advice.ranking, advice.tied)
    colours = np.where(is_tied, COLOURS[2], "0.72")
    ax.barh(places, advice.score, xerr=2 * advice.stderr, color=colours)
    ax.set_yticks(places, advice.ranking)
    ax.set(xlim=(0, None), ylim=(len(places) - 0.4, -0.6), xlabel=_SCORE)
