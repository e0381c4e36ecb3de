"""Results as tables for a terminal. Every cell is ``Text``, so that no name is read as markup."""

from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from passband.base.arrays import Array
from passband.report.pooling import cell_means, cell_sums
from passband.report.results import FullProfile, Profile

_CELLS = 17


def show_profile(console: Console, profile: Profile) -> None:
    levels = "_.:-=+*#" if console.options.ascii_only else "▁▂▃▄▅▆▇█"
    x, top = profile.frequencies, profile.top

    def curve(values: Array, low: float, high: float) -> str:
        means = cell_means(x, profile.density, values, top, _CELLS)
        return _sparkline((means - low) / (high - low or 1), levels)

    def histogram(weights: Array) -> str:
        sums = cell_sums(x, weights, top, _CELLS)
        return _sparkline(
            np.where(sums > 1e-9 * sums.max(), sums / (sums.max() or 1), np.nan), levels
        )

    headings = ["support", f"response, 0 to {top:.3g}", "low", "high", "spread", "verdict"]
    table = _table(headings, numeric=range(2, 5))
    verdicts, gaps = profile.verdict, profile.theory_gap
    for row, name in enumerate(profile.names):
        response, theory = profile.response[row], profile.theory[row]
        pooled = [cell_means(x, profile.density, y, top, _CELLS) for y in (response, theory)]
        low, high = min(np.nanmin(pooled), 0), max(np.nanmax(pooled), 0)
        drawn = [curve(response, low, high), *_ends(response), _number(profile.spread[row])]
        _add_row(table, [name, *drawn, verdicts[row]])
        if np.isfinite(gaps[row]):
            drawn = [curve(theory, low, high), *_ends(theory), ""]
            _add_row(table, ["  theory", *drawn, f"rms gap {_number(gaps[row])}"], "dim")
    table.add_section()
    _add_row(table, ["eigenvalues", histogram(profile.density)])
    if profile.label_energy is not None:
        _add_row(table, ["label energy", histogram(profile.label_energy)])
    console.print(table)
    legend = "low, high: the response at the graph's lowest and highest frequency."
    console.print(Text(legend, "dim"))


def show_full_profile(console: Console, full: FullProfile) -> None:
    headings = ["support", "largest", "from", "to", "moved down", "moved up"]
    table = _table(headings, numeric=range(1, 6))
    x = full.frequencies
    # Neighbouring windows overlap, so only a longer move is the support's doing.
    rise = (x[:, None] - x) / (3 * full.top / (full.bands - 1) if full.bands else 1e-12)
    for name, matrix in zip(full.names, np.nan_to_num(full.matrix), strict=True):
        output, source = np.unravel_index(matrix.argmax(), matrix.shape)
        energy = matrix**2 / ((matrix**2).sum() or 1)
        moved = [f"{energy[side].sum():.1%}" for side in (rise < -1.01, rise > 1.01)]
        _add_row(table, [name, *map(_number, (matrix.max(), x[source], x[output])), *moved])
    console.print(table)
    far = "more than three bands" if full.bands else "to another eigenvalue"
    console.print(Text(f"moved: the share of the output's energy that went {far}.", "dim"))


def _table(headings: list[str], numeric: range) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for index, heading in enumerate(headings):
        # Only the names may wrap, in a narrow terminal.
        justify = "right" if index in numeric else "left"
        table.add_column(heading, justify=justify, no_wrap=index > 0, overflow="fold")  # type: ignore[arg-type]
    return table


def _add_row(table: Table, cells: list[str], style: str = "") -> None:
    table.add_row(*map(Text, cells), style=style)


def _sparkline(heights: Array, levels: str) -> str:
    steps = np.rint(np.clip(heights, 0, 1) * (len(levels) - 1))
    return "".join(" " if np.isnan(step) else levels[int(step)] for step in steps)


def _ends(values: Array) -> list[str]:
    return [_number(value) for value in values[np.isfinite(values)][[0, -1]]]


def _number(value: Any) -> str:
    return f"{round(value, 3) + 0:.3f}" if abs(value) < 100 else f"{value:.4g}"
