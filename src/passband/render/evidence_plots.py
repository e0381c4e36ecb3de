"""Plots of a diagnosis's evidence and of a repair. Each function draws on one ``Axes``."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from passband.base.arrays import Array
from passband.render.plots import COLOURS, frequency_axis, legend, literal
from passband.results.bands import BAND_NAMES, SOURCES
from passband.results.evidence import Evidence
from passband.results.repairs import Repair
from passband.results.score_words import gain_unit, is_percent

# The axis reaches at least this far, so that a slight loss or gain does not look like a large one.
_LEAST_REACH = 0.05
_MOST_NAMED = 8


def uses_and_offers(ax: Axes, found: Evidence) -> None:
    bars: dict[str, Any] = {}
    if found.reliance is not None:
        bars["the model uses: lost without it"] = found.reliance, found.reliance_stderr, COLOURS[0]
    offered = found.band_headroom, found.band_headroom_stderr, COLOURS[4]
    _bars(ax, found, bars | {"the task offers: gained by adding it": offered})


def by_source(ax: Axes, found: Evidence) -> None:
    each = zip(found.sources, found.source_headroom, found.source_headroom_stderr, strict=True)
    colours = dict(zip(SOURCES, COLOURS[1:], strict=False))
    _bars(
        ax, found, {SOURCES[name]: (gains, errors, colours[name]) for name, gains, errors in each}
    )


def by_layer(ax: Axes, found: Evidence) -> None:
    assert found.layers is not None
    assert found.layer_reliance is not None
    unit, count = _unit(found), len(found.layers)
    reach = unit * max(np.nan_to_num(np.abs(found.layer_reliance)).max(), _LEAST_REACH)
    image = ax.pcolormesh(unit * found.layer_reliance.T, vmin=-reach, vmax=reach, cmap="RdBu")
    named = np.unique(np.linspace(0, count - 1, min(count, _MOST_NAMED)).round().astype(int))
    names = [literal(found.layers[row][-16:]) for row in named]
    ax.set_xticks(named + 0.5, names, rotation=30, ha="right")
    ax.set_yticks(np.arange(len(BAND_NAMES)) + 0.5, BAND_NAMES)
    ax.invert_yaxis()
    bar = ax.inset_axes((1.04, 0, 0.04, 1))
    ax.figure.colorbar(image, cax=bar, label=f"{gain_unit(found.metric)} lost")


def added_curve(ax: Axes, repair: Repair, row: int) -> None:
    ax.axhline(0, color="0.8", linewidth=0.6, zorder=0)
    ax.plot(repair.frequencies, repair.curves[row], color=COLOURS[0], linewidth=1.4)
    frequency_axis(ax, repair)
    ax.set_xticks([0, 1, 2], [f"{k}\n{BAND_NAMES[2 * k]}" for k in range(3)])
    ax.set_ylabel("factor with which it is added")


def _unit(found: Evidence) -> int:
    return 100 if is_percent(found.metric) else 1


def _bars(ax: Axes, found: Evidence, bars: Mapping[str, tuple[Array, Array, str]]) -> None:
    """A group of bars for each band, from the smoothest at the top. Whiskers are ± 1 s.e."""
    places, unit, height, entries = np.arange(len(BAND_NAMES)), _unit(found), 0.8 / len(bars), {}
    for index, (name, (values, errors, colour)) in enumerate(bars.items()):
        centres = places + (index - (len(bars) - 1) / 2) * height
        whiskers = {"elinewidth": 0.7, "ecolor": "0.25"}
        entries[name] = ax.barh(
            centres, unit * values, height, xerr=unit * errors, color=colour, error_kw=whiskers
        )
    ax.axvline(0, color="0.3", linewidth=0.6)
    ax.set_yticks(places, BAND_NAMES)
    ax.tick_params(axis="y", length=0)
    ax.spines.left.set_visible(False)
    low, high = ax.get_xlim()
    ax.set_xlim(
        low if any((v < 0).any() for v, *_ in bars.values()) else 0, max(high, unit * _LEAST_REACH)
    )
    ax.set(ylim=(len(places) - 0.5, -0.5), xlabel=gain_unit(found.metric))
    legend(ax, entries, loc="upper center", bbox_to_anchor=(0.5, -0.22))
