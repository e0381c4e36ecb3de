"""What a page says about each kind of result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from passband.base.text_table import TextTable
from passband.graph.columns import Columns
from passband.graph.graph import Graph
from passband.render import tables
from passband.render.panels import Panel, comparison_panels, design_panels, panels
from passband.results import findings
from passband.results.advice import Advice
from passband.results.history import History
from passband.results.probes import Probe, Supports
from passband.results.profiles import FullProfile, Profile

_HUBS = 5
_READING_A_GAIN = (
    "Low frequencies vary slowly along edges, and high ones alternate between neighbours. The gain "
    "is how much of a small change at one frequency comes out. Bars are three standard errors."
)
_READING_A_PROFILE = (
    "The response is what stays at a frequency, with its sign. The gain is all that comes out of "
    "it, and the spread is how far frequencies are moved."
)


@dataclass
class Section:
    heading: str
    summary: str = ""
    findings: Sequence[str] = ()
    panels: Sequence[Panel] = ()
    table: TextTable | None = None
    caption: str = ""
    notes: Sequence[str] = ()
    code: Sequence[str] = ()
    details: list[Section] = field(default_factory=list)


def sections(results: Sequence[tuple[str, Any]], with_supports: bool) -> list[Section]:
    found = []
    probes: dict[str, Probe] = {}
    for heading, result in results:
        section = _section(result, with_supports)
        section.heading = heading or section.heading
        if isinstance(result, Probe):
            if section.heading in probes:
                section.heading += f" #{len(probes) + 1}"
            probes[section.heading] = result
        found.append(section)
        if isinstance(result, Graph) and result.columns:
            found.append(_columns(result.columns))
    return [_comparison(probes), *found] if len(probes) > 1 else found


def _section(result: Any, with_supports: bool) -> Section:
    if isinstance(result, Graph):
        return _graph(result)
    if isinstance(result, Columns):
        return _columns(result)
    summary = f"{result.graph}; {result.laplacian} Laplacian; {result.note}"
    section = Section(result.kind.replace("_", " ").capitalize(), summary, panels=panels(result))
    match result:
        case Profile():
            section.table, section.caption = tables.of_profile(result), _READING_A_PROFILE
        case FullProfile():
            section.table, section.caption = tables.of_full_profile(result), tables.moved(result)
        case Advice():
            section.findings, section.code = result.findings, (result.command, result.python)
            section.table, section.caption = tables.of_advice(result), tables.READING_ADVICE
        case History():
            section.heading = f"{result.model} in training"
        case Probe():
            section.heading, section.caption = result.model, _READING_A_GAIN
            section.findings, section.notes = result.findings, result.notes
            section.table = tables.of_gains(result, result.curves)
            if with_supports:
                section.details = [_supports(*each) for each in result.supports.items()]
    return section


def _supports(name: str, supports: Supports) -> Section:
    summary = f"They give the layer's real output to within {max(supports.mismatch, 1e-16):.0e}."
    if supports.attention_fixed:
        summary += " Attention is held fixed at the probed input."
    drawn = design_panels(supports.profile)
    drawn += panels(supports.heat_map) if supports.heat_map else []
    drawn += panels(supports.full_profile)
    table = tables.of_profile(supports.profile)
    return Section(f"The supports of {name}", summary, (), drawn, table, _READING_A_PROFILE)


def _comparison(probes: Mapping[str, Probe]) -> Section:
    first, *others = probes.values()
    wholes = [(name, p, p.overall) for name, p in probes.items() if p.overall]
    rows = [[name, *tables.of_gains(p, [whole]).rows[0][1:]] for name, p, whole in wholes]
    table = tables.of_gains(first, [])._replace(rows=rows)
    kept = {name: findings.kept_share(p, whole) for name, p, whole in wholes}
    kept = {name: share for name, share in kept.items() if np.isfinite(share)}
    told = []
    if len(kept) > 1:
        least, *_, most = sorted(kept, key=kept.__getitem__)
        told.append(
            f"Of its peak gain, {most} keeps {findings.percent(kept[most])} in the upper half of "
            f"the spectrum, and {least} keeps {findings.percent(kept[least])}."
        )
    differ = any((p.graph, p.laplacian) != (first.graph, first.laplacian) for p in others)
    notes = ["These models were probed on different graphs or Laplacians."] if differ else []
    return Section("Side by side", "", told, comparison_panels(probes), table, notes=notes)


def _graph(graph: Graph) -> Section:
    degrees = graph.degrees
    told = [
        f"Degrees run from {degrees.min():.6g} to {degrees.max():.6g}, with a mean of "
        f"{degrees.mean():.3g}. Nodes without an edge: {(degrees == 0).sum():,}."
    ]
    hubs = np.argsort(-degrees, kind="stable")[:_HUBS]
    rows = [[str(graph.names[hub]), f"{degrees[hub]:.6g}"] for hub in hubs]
    table = TextTable(["node of highest degree", "degree"], rows, range(1, 2))
    notes = [f"In its undirected form: {graph.changes}."] if graph.changes else []
    return Section("Graph", graph.describe(), told, table=table, notes=notes)


def _columns(columns: Columns) -> Section:
    return Section("Columns", "What each column was taken to mean", table=columns.table())
