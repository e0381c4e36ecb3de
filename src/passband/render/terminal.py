"""Results as tables for a terminal. Every cell is ``Text``, so that no name is read as markup."""

import numpy as np
import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from passband.base.arrays import Array
from passband.render import tables
from passband.render.tables import TextTable, ends, number
from passband.results.advice import Advice
from passband.results.pooling import cell_means, cell_sums
from passband.results.probes import SIGNALS, Probe
from passband.results.result import FullProfile, Profile, SampledResult

_CELLS = 17


def show_profile(console: Console, profile: Profile) -> None:
    marks, plain, gaps = _Marks(console, profile), tables.of_profile(profile), profile.theory_gap
    table = _with_curves(plain, f"response, 0 to {profile.top:.3g}")
    for row, (name, *cells) in enumerate(plain.rows):
        response, theory = marks.pooled(profile.response[row]), marks.pooled(profile.theory[row])
        span = min(np.nanmin([response, theory]), 0), max(np.nanmax([response, theory]), 0)
        _add_row(table, [name, marks.curve(response, *span), *cells])
        if np.isfinite(gaps[row]):
            drawn = [marks.curve(theory, *span), *ends(profile.theory[row]), ""]
            _add_row(table, ["  theory", *drawn, f"rms gap {number(gaps[row])}"], "dim")
    marks.add_histograms(table, {"label energy": profile.label_energy})
    console.print(table)
    legend = "low, high: the response at the graph's lowest and highest frequency."
    console.print(Text(legend, "dim"))


def show_full_profile(console: Console, full: FullProfile) -> None:
    show_table(console, tables.of_full_profile(full))
    console.print(Text(tables.moved(full), "dim"))


def show_probe(console: Console, probe: Probe) -> None:
    marks, plain = _Marks(console, probe), tables.of_gains(probe, probe.curves)
    table = _with_curves(plain, f"0 to {probe.top:.3g}")
    for curve, (name, *cells) in zip(probe.curves, plain.rows, strict=True):
        _add_row(table, [name, marks.curve(marks.pooled(curve.gain), 0, curve.peak), *cells])
    marks.add_histograms(table, {label: getattr(probe, name) for name, label in SIGNALS.items()})
    console.print(table, "")
    for text in (*probe.findings, *probe.notes):
        console.print(Text(f"- {text}"), soft_wrap=True)


def show_advice(console: Console, advice: Advice) -> None:
    scores = ["–" if np.isnan(score) else f"{max(score, 0):.2f}" for score in advice.band_score]
    filter_there = np.interp(advice.frequencies, np.linspace(0, 2, len(advice.curve)), advice.curve)
    rows = [["score", *scores], ["best filter", *(f"{value:.2f}" for value in filter_there)]]
    headings = ["band at λ", *(f"{x:g}" for x in advice.frequencies)]
    for table in (TextTable(headings, rows, range(1, len(headings))), tables.of_advice(advice)):
        show_table(console, table)
        console.print()
    console.print(Text(tables.READING_ADVICE, "dim"))
    for text in ("", *(f"- {told}" for told in advice.findings), "", advice.python, ""):
        console.print(Text(text), soft_wrap=True)
    console.print(Text(advice.command, "bold"), soft_wrap=True)


def show_table(console: Console, plain: TextTable) -> None:
    table = _table(plain.headings, plain.numeric)
    for cells in plain.rows:
        _add_row(table, cells)
    console.print(table)


class _Marks:
    """Curves and histograms over a result's frequencies, as lines of characters."""

    def __init__(self, console: Console, result: SampledResult) -> None:
        self._levels = "_.:-=+*#" if console.options.ascii_only else "▁▂▃▄▅▆▇█"
        self._result = result

    def pooled(self, values: Array) -> Array:
        result = self._result
        return cell_means(result.frequencies, result.density, values, result.top, _CELLS)

    def curve(self, pooled: Array, low: float, high: float) -> str:
        heights = np.clip((pooled - low) / (high - low or 1), 0, 1)
        steps = np.rint(heights * (len(self._levels) - 1))
        return "".join(" " if np.isnan(step) else self._levels[int(step)] for step in steps)

    def add_histograms(self, table: rich.table.Table, shares: dict[str, Array | None]) -> None:
        table.add_section()
        for label, weights in ({"eigenvalues": self._result.density} | shares).items():
            if weights is not None:
                sums = cell_sums(self._result.frequencies, weights, self._result.top, _CELLS)
                sums[sums <= 1e-9 * (peak := sums.max())] = np.nan
                _add_row(table, [label, self.curve(sums, 0, peak)])


def _with_curves(plain: TextTable, heading: str) -> rich.table.Table:
    """An empty table with one more column, after the names."""
    numeric = range(plain.numeric.start + 1, plain.numeric.stop + 1)
    return _table([plain.headings[0], heading, *plain.headings[1:]], numeric)


def _table(headings: list[str], numeric: range) -> rich.table.Table:
    table = rich.table.Table(
        box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False
    )
    for index, heading in enumerate(headings):
        # Only the names may wrap, in a narrow terminal.
        justify = "right" if index in numeric else "left"
        table.add_column(Text(heading), justify=justify, no_wrap=index > 0, overflow="fold")  # type: ignore[arg-type]
    return table


def _add_row(table: rich.table.Table, cells: list[str], style: str = "") -> None:
    table.add_row(*map(Text, cells), style=style)
