"""Figures: how results are laid out on a page, and written to files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from passband.base.errors import PassbandError
from passband.report import plots
from passband.report.results import EnergySpectrum, FullProfile, Profile, Result

_STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    # Text stays text, and fonts are embedded in the form that publishers accept.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
}


def draw(
    result: Result, title: str | None, new_figure: Callable[..., Figure] | None = None
) -> Figure:
    """A new figure with a panel for each design."""
    if new_figure is None:
        from matplotlib.pyplot import figure as new_figure  # Saving needs no GUI backend.
    assert new_figure is not None
    with mpl.rc_context(_STYLE):
        figure = new_figure(layout="constrained")
        if isinstance(result, Profile):
            _lay_out_profile(figure, result)
        elif isinstance(result, FullProfile):
            _lay_out_full_profile(figure, result)
        else:
            figure.set_size_inches(4.2, 2.8)
            draw_on(result, figure.add_subplot(), None)
        if title:
            figure.suptitle(plots.literal(title), fontsize=10.5, wrap=True)
    return figure


def draw_on(result: Result, ax: Axes, title: str | None) -> Axes:
    """The whole result in the caller's axes, in the caller's style."""
    if isinstance(result, Profile):
        plots.curves(ax, result, range(len(result.names)), result.names)
        ax.set_ylabel("response and gain")
    elif isinstance(result, FullProfile):
        if len(result.names) > 1:
            raise PassbandError(
                f"one axes holds one heat map, and there are {len(result.names)} supports; "
                "profile a single support, or call plot() without ax"
            )
        plots.heat_map(ax, result, 0)
    elif isinstance(result, EnergySpectrum):
        plots.bars(ax, result, result.share, color=plots.COLOURS[0], fill=True)
        ax.set_ylabel("share of the energy")
    if not isinstance(result, FullProfile):
        ax.set_xlabel(plots.FREQUENCY)
    if title:
        ax.set_title(plots.literal(title))
    return ax


def write(result: Result, path: Path, file_format: str, title: str | None) -> None:
    figure = draw(result, title, Figure)
    with mpl.rc_context(_STYLE):
        figure.savefig(path, format=file_format, dpi=200)


def _grid_shape(panels: int, widest: int) -> tuple[int, int]:
    rows = -(-panels // widest)
    return rows, -(-panels // rows)


def _lay_out_profile(figure: Figure, profile: Profile) -> None:
    designs, verdicts = profile.by_design(), profile.verdict
    rows, columns = _grid_shape(len(designs), 3)
    figure.set_size_inches(max(3.2 * columns, 4.4), 2.35 * rows + 1.2)
    axes = figure.subplots(rows + 1, columns, squeeze=False, height_ratios=[*[3] * rows, 1])
    panels = axes[:-1].ravel()
    for ax, (design, members) in zip(panels, designs.items(), strict=False):
        parts = [profile.names[row].removeprefix(design).strip() for row in members]
        plots.curves(ax, profile, members, parts)
        heading = f"{design}: {verdicts[members[0]]}" if len(members) == 1 else design
        ax.set_title(plots.literal(heading), loc="left")
        ax.tick_params(labelbottom=False)
    for ax in panels[len(designs) :]:
        ax.remove()
    for ax in axes[:-1, 0]:
        ax.set_ylabel("response and gain")
    for column, ax in enumerate(axes[-1]):
        plots.density(ax, profile, with_legend=column == 0)
        ax.set_xlabel(plots.FREQUENCY)
    axes[-1, 0].set_ylabel("share")
    figure.align_ylabels()


def _lay_out_full_profile(figure: Figure, full: FullProfile) -> None:
    rows, columns = _grid_shape(len(full.names), 4)
    figure.set_size_inches(3.0 * columns + 0.5, 2.55 * rows + 0.3)
    axes = np.ravel(figure.subplots(rows, columns))
    for row, name in enumerate(full.names):
        plots.heat_map(axes[row], full, row)
        axes[row].set_title(plots.literal(name), loc="left")
    for ax in axes[len(full.names) :]:
        ax.remove()
