"""Figures: how results are laid out on a page, and written to files."""

import io
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from passband.base.errors import PassbandError
from passband.render import plots
from passband.render.panels import Panel, design_panels, panels
from passband.results.profiles import FullProfile, Profile
from passband.results.result import Result

STYLE: dict[Any, Any] = {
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
# A panel's width and height in inches, and the most in a row.
_SIZES = {"full_profile": (3.0, 2.55, 4), "probe": (3.9, 3.0, 3), "advice": (3.2, 2.5, 3)}
_SIZES |= {"evidence": (3.9, 3.0, 3), "repair": (3.0, 2.4, 3)}


def draw(
    result: Result, title: str | None, new_figure: Callable[..., Figure] | None = None
) -> Figure:
    """A new figure with all the result's panels."""
    if new_figure is None:
        from matplotlib.pyplot import figure as new_figure  # Saving needs no GUI backend.
    assert new_figure is not None
    with mpl.rc_context(STYLE):
        figure = new_figure(layout="constrained")
        if isinstance(result, Profile):
            _lay_out_profile(figure, result)
        else:
            _lay_out(figure, panels(result), *_SIZES.get(result.kind, (4.0, 2.6, 3)))
        if title:
            figure.suptitle(plots.literal(title), fontsize=10.5, wrap=True)
    return figure


def draw_on(result: Result, ax: Axes, title: str | None) -> Axes:
    """Draw in the caller's axes and style: all of a profile, or any other result's last panel."""
    if isinstance(result, Profile):
        plots.curves(ax, result, range(len(result.names)), result.names)
    elif isinstance(result, FullProfile) and len(result.names) > 1:
        raise PassbandError(
            f"one axes holds one heat map, and there are {len(result.names)} supports; "
            "profile a single support, or call plot() without ax"
        )
    else:
        panels(result)[-1].draw(ax)
    if title:
        ax.set_title(plots.literal(title))
    return ax


def to_svg(panel: Panel) -> str:
    """One panel without its title, as an element of a page."""
    text = io.StringIO()
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        # The browser draws the text, with fonts that have these characters.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((3.7, 2.2))
        panel.draw(figure.add_axes((0.15, 0.15, 0.8, 0.8)))
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", dpi=120, bbox_inches="tight", metadata=metadata)
    # Inside HTML, the prologue and the namespaces are not needed.
    svg = re.sub(r' xmlns(:\w+)?="[^"]*"', "", text.getvalue(), count=2)
    return svg[svg.index("<svg") :].replace("'DejaVu Sans'", "system-ui")


def write(result: Result, path: Path, file_format: str, title: str | None) -> None:
    figure = draw(result, title, Figure)
    with mpl.rc_context(STYLE):
        figure.savefig(path, format=file_format, dpi=200)


def _grid_shape(panels: int, widest: int) -> tuple[int, int]:
    rows = -(-panels // widest)
    return rows, -(-panels // rows)


def _lay_out_profile(figure: Figure, profile: Profile) -> None:
    """A panel for each design, above a strip that shows where the eigenvalues lie."""
    designs = design_panels(profile)
    rows, columns = _grid_shape(len(designs), 3)
    figure.set_size_inches(max(3.2 * columns, 4.4), 2.35 * rows + 1.2)
    axes = figure.subplots(rows + 1, columns, squeeze=False, height_ratios=[*[3] * rows, 1])
    _fill(axes[:-1].ravel(), designs)
    for column, ax in enumerate(axes[-1]):
        plots.density(ax, profile, with_legend=column == 0)
    for ax in axes[:-1].ravel():
        ax.set_xlabel("")
        ax.tick_params(labelbottom=False)
    for ax in axes[:, 1:].ravel():
        ax.set_ylabel("")
    figure.align_ylabels()


def _lay_out(figure: Figure, each: list[Panel], width: float, height: float, widest: int) -> None:
    rows, columns = _grid_shape(len(each), widest)
    figure.set_size_inches(width * columns + 0.5, height * rows + 0.3)
    _fill(np.ravel(figure.subplots(rows, columns)), each)


def _fill(axes: Any, each: list[Panel]) -> None:
    for ax, panel in zip(axes, each, strict=False):
        panel.draw(ax)
        ax.set_title(plots.literal(panel.title), loc="left")
    for ax in axes[len(each) :]:
        ax.remove()
