"""Results as tables for a terminal, whatever its encoding."""

from collections.abc import Container

import numpy as np
import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from passband.base.arrays import Array
from passband.base.text_table import TextTable
from passband.base.words import printable
from passband.render import tables
from passband.render.tables import ends, number
from passband.results.advice import Advice
from passband.results.pooling import cell_means, cell_sums
from passband.results.probes import FAINT, SIGNALS, Probe
from passband.results.profiles import FullProfile, Profile
from passband.results.repairs import Repair
from passband.results.result import SampledResult

_CELLS = 17
# SIMPLE_HEAD with a rule of hyphens. Rich's own fallback would put bars between the columns.
_ASCII_HEAD = box.Box(str(box.SIMPLE_HEAD).replace("─", "-"), ascii=True)


def show_profile(console: Console, profile: Profile) -> None:
    marks, plain, gaps = _Marks(console, profile), tables.of_profile(profile), profile.theory_gap
    table = _with_curves(console, plain, f"response, 0 to {profile.top:.3g}")
    for row, (name, *cells) in enumerate(plain.rows):
        response, theory = marks.pooled(profile.response[row]), marks.pooled(profile.theory[row])
        span = min(np.nanmin([response, theory]), 0), max(np.nanmax([response, theory]), 0)
        _add_row(console, table, [name, marks.curve(response, *span), *cells])
        if np.isfinite(gaps[row]):
            drawn = [marks.curve(theory, *span), *ends(profile.theory[row]), ""]
            _add_row(console, table, ["  theory", *drawn, f"rms gap {number(gaps[row])}"], "dim")
    marks.add_histograms(table, {"label energy": profile.label_energy})
    console.print(table)
    legend = "low, high: the response at the graph's lowest and highest frequency."
    console.print(_text(console, legend, "dim"))


def show_full_profile(console: Console, full: FullProfile) -> None:
    show_table(console, tables.of_full_profile(full))
    console.print(_text(console, tables.moved(full), "dim"))


def show_probe(console: Console, probe: Probe) -> None:
    told = [*probe.findings, *probe.notes]
    if found := probe.evidence:
        console.print(_text(console, told.pop(0), "bold"), soft_wrap=True)
        if found.headroom:
            console.print(_text(console, f"\n    {found.next_step}"), soft_wrap=True)
        console.print()
        show_table(console, tables.of_evidence(found))
        if found.layers:
            console.print()
            show_table(console, tables.of_layer_reliance(found))
        console.print(_text(console, tables.reading_evidence(found), "dim"), "")
    marks, plain = _Marks(console, probe), tables.of_gains(probe, probe.curves)
    table = _with_curves(console, plain, f"0 to {probe.top:.3g}")
    for curve, (name, *cells) in zip(probe.curves, plain.rows, strict=True):
        drawn = marks.curve(marks.pooled(curve.gain), 0, max(curve.peak, FAINT))
        _add_row(console, table, [name, drawn, *cells])
    marks.add_histograms(table, {label: getattr(probe, name) for name, label in SIGNALS.items()})
    console.print(table, _text(console, probe.note, "dim"), "")
    for text in told:
        console.print(_text(console, f"- {text}"), soft_wrap=True)


def show_repair(console: Console, repair: Repair) -> None:
    for text in repair.findings:
        console.print(_text(console, text), soft_wrap=True)
    console.print()
    show_table(console, tables.of_repair(repair))


def show_advice(console: Console, advice: Advice) -> None:
    scores = ["–" if np.isnan(score) else f"{max(score, 0):.2f}" for score in advice.band_score]
    filter_there = np.interp(advice.frequencies, np.linspace(0, 2, len(advice.curve)), advice.curve)
    rows = [["explained", *scores], ["best filter", *(f"{value:.2f}" for value in filter_there)]]
    headings = ["frequency", *(f"{x:g}" for x in advice.frequencies)]
    for table in (TextTable(headings, rows, range(1, len(headings))), tables.of_advice(advice)):
        show_table(console, table)
        console.print()
    console.print(_text(console, tables.READING_ADVICE, "dim"))
    for text in ("", *(f"- {told}" for told in advice.findings), "", advice.python, ""):
        console.print(_text(console, text), soft_wrap=True)
    console.print(_text(console, advice.command, "bold"), soft_wrap=True)


def show_table(console: Console, plain: TextTable, wrapping: Container[int] = (0,)) -> None:
    table = _table(console, plain.headings, plain.numeric, wrapping)
    for cells in plain.rows:
        _add_row(console, table, cells)
    console.print(table)


class _Marks:
    """Curves and histograms over a result's frequencies, as lines of characters."""

    def __init__(self, console: Console, result: SampledResult) -> None:
        self._levels = "_.:-=+*#" if console.options.ascii_only else "▁▂▃▄▅▆▇█"
        self._console, self._result = console, result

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
                _add_row(self._console, table, [label, self.curve(sums, 0, peak)])


def _with_curves(console: Console, plain: TextTable, heading: str) -> rich.table.Table:
    """A table without rows yet, with a column for curves inserted after the names."""
    numeric = range(plain.numeric.start + 1, plain.numeric.stop + 1)
    return _table(console, [plain.headings[0], heading, *plain.headings[1:]], numeric)


def _table(
    console: Console, headings: list[str], numeric: range, wrapping: Container[int] = (0,)
) -> rich.table.Table:
    """In a narrow terminal, only the columns at the places in ``wrapping`` wrap."""
    rules = _ASCII_HEAD if console.options.ascii_only else box.SIMPLE_HEAD
    table = rich.table.Table(box=rules, pad_edge=False, collapse_padding=True, show_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(
            _text(console, heading),
            justify="right" if index in numeric else "left",
            no_wrap=index not in wrapping,
            overflow="fold",
        )
    return table


def _add_row(console: Console, table: rich.table.Table, cells: list[str], style: str = "") -> None:
    table.add_row(*(_text(console, cell) for cell in cells), style=style)


def _text(console: Console, text: str, style: str = "") -> Text:
    """Text that rich does not read as markup.

    Characters that the stream lacks are replaced here, before rich measures the columns.
    """
    return Text(printable(text, console.encoding), style)
