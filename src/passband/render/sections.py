"""What a page says about each kind of result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from passband.base.text_table import TextTable
from passband.graph.columns import Columns
from passband.graph.graph import Graph
from passband.render import tables
from passband.render.panels import Panel, comparison_panels, design_panels, gain_panels, panels
from passband.results import findings
from passband.results.advice import Advice
from passband.results.evidence import Evidence
from passband.results.history import History
from passband.results.probes import Probe, Supports
from passband.results.profiles import FullProfile, Profile
from passband.results.repairs import Repair

_HUBS = 5
# A deeper model shows the supports of its first and last layer, and its table on request.
_FEW_LAYERS = 4
_READING_A_GAIN = (
    "Low frequencies vary slowly along edges, and high ones alternate between neighbours. The gain "
    "is how much of a small change at one frequency comes out. Bars are three standard errors."
)
_READING_A_REPAIR = (
    "Each curve says how much of each frequency of one signal is added to the model's outputs. Low "
    "frequencies vary slowly along edges, and high ones alternate between neighbours."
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
    diagnosis: Evidence | None = None
    """It is shown first, with the main panel beside it."""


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
    if isinstance(result, Probe):
        return _probe(result, with_supports)
    if isinstance(result, Evidence):
        return _diagnosis("Diagnosis", result)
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
        case Repair():
            section.findings, section.table = result.findings, tables.of_repair(result)
            section.caption = _READING_A_REPAIR
    return section


def _probe(probe: Probe, with_supports: bool) -> Section:
    summary = f"{probe.graph}; {probe.laplacian} Laplacian; {probe.note}"
    table = tables.of_gains(probe, probe.curves)
    gains = Section(probe.model, summary, panels=gain_panels(probe), caption=_READING_A_GAIN)
    if len(probe.layers) > _FEW_LAYERS:
        gains.details.append(Section("The gain of each layer", table=table))
    else:
        gains.table = table
    shown = list(probe.supports.items()) if with_supports else []
    shown = shown if len(shown) <= _FEW_LAYERS else [shown[0], shown[-1]]
    gains.details += [_supports(*each) for each in shown]
    if probe.evidence is None:
        return replace(gains, findings=probe.findings, notes=probe.notes)
    found, gains.findings = _diagnosis(probe.model, probe.evidence), findings.findings(probe)
    gains.heading = "How strongly each frequency passes, layer by layer"
    return replace(found, notes=probe.notes, details=[*found.details, gains])


def _diagnosis(heading: str, found: Evidence) -> Section:
    *others, main = panels(found)
    table, caption = tables.of_evidence(found), tables.reading_evidence(found)
    section = Section(heading, "", found.findings[1:], [main], table, caption, diagnosis=found)
    if others:
        by_layer = tables.of_layer_reliance(found) if found.layers else None
        heading = "The bands by source and by layer" if by_layer else "The bands by source"
        section.details.append(Section(heading, panels=others[::-1], table=by_layer))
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
    if judged := {name: probe.evidence for name, probe in probes.items() if probe.evidence}:
        table = tables.of_diagnoses(judged)
    differ = any((p.graph, p.laplacian) != (first.graph, first.laplacian) for p in others)
    notes = ["These models were probed on different graphs or Laplacians."] if differ else []
    drawn = comparison_panels(probes)
    if judged:
        # The curves are folded away, so that the first model's diagnosis is on the first screen.
        details = [Section("Their gains", panels=drawn, caption=_READING_A_GAIN)] if drawn else []
        return Section("Side by side", table=table, notes=notes, details=details)
    return Section("Side by side", panels=drawn, table=table, notes=notes)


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
