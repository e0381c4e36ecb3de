"""Each result as titled panels, which figures and pages lay out in their own ways."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from passband.render import advice_plots, evidence_plots, gain_plots, plots
from passband.results.advice import Advice
from passband.results.bands import SOURCES
from passband.results.evidence import Evidence
from passband.results.history import History
from passband.results.probes import DEPTH, FAINT, Probe, ResponseMap, curve_title
from passband.results.profiles import FullProfile, Profile
from passband.results.repairs import Repair
from passband.results.result import Result


class Panel(NamedTuple):
    title: str
    draw: Callable[[Axes], Any]


def panels(result: Result) -> list[Panel]:
    match result:
        case Profile():
            shares = partial(plots.density, profile=result, with_legend=True)
            return [*design_panels(result), Panel("the graph's spectrum", shares)]
        case FullProfile():
            draw = partial(plots.heat_map, full=result)
            return [Panel(name, partial(draw, row=row)) for row, name in enumerate(result.names)]
        case Probe():
            judged = panels(result.evidence)[-1:] if result.evidence else []
            return [*judged, *gain_panels(result)]
        case Evidence():
            return _evidence_panels(result)
        case Repair():
            draw = partial(evidence_plots.added_curve, repair=result)
            each = enumerate(result.sources)
            return [Panel(f"added from {SOURCES[name]}", partial(draw, row=r)) for r, name in each]
        case History():
            curves = enumerate(zip(result.roles, result.names, strict=True))
            draw = partial(gain_plots.over_epochs, history=result)
            return [
                Panel(curve_title(*c), partial(draw, row=r)) for r, c in curves if c[0] != DEPTH
            ]
        case Advice():
            drawn = {
                "what each band predicts": advice_plots.bands,
                "the filter that predicts best": advice_plots.curve,
                "the designs; green ones are tied": advice_plots.ranking,
            }
            return [Panel(title, partial(draw, advice=result)) for title, draw in drawn.items()]
        case ResponseMap():
            return [Panel("responses over all graphs", partial(gain_plots.responses, found=result))]
    return [Panel("", partial(plots.energy, spectrum=result))]


def design_panels(profile: Profile) -> list[Panel]:
    found, verdicts = [], profile.verdict
    for design, rows in profile.by_design().items():
        parts = [profile.names[row].removeprefix(design).strip() for row in rows]
        title = f"{design}: {verdicts[rows[0]]}" if len(rows) == 1 else design
        found.append(Panel(title, partial(plots.curves, profile=profile, rows=rows, labels=parts)))
    return found


def comparison_panels(probes: Mapping[str, Probe]) -> list[Panel]:
    wholes = {name: (probe, probe.overall) for name, probe in probes.items() if probe.overall}
    draw = partial(gain_plots.gains, curves=wholes, log=True)
    return [Panel("the whole models' gains", draw)] if wholes else []


def _evidence_panels(found: Evidence) -> list[Panel]:
    """The main one is last."""
    drawn = (
        {"what each layer's input is needed for": evidence_plots.by_layer} if found.layers else {}
    )
    if found.source_headroom.any():
        drawn["where the gains would come from"] = evidence_plots.by_source
    drawn["what the model uses, and what the task offers"] = evidence_plots.uses_and_offers
    return [Panel(title, partial(draw, found=found)) for title, draw in drawn.items()]


def gain_panels(probe: Probe) -> list[Panel]:
    layers = {name: (probe, curve) for name, curve in probe.layers.items()}
    depths = {name: (probe, curve) for name, curve in probe.depths.items()}
    draw = partial(gain_plots.gains, in_order=True)
    found = [Panel("each layer", partial(draw, curves=layers))] if layers else []
    if len(depths) > 1:
        found.append(Panel("the network up to each layer", partial(draw, curves=depths, log=True)))
    title = "the signals"
    if whole := probe.overall:
        title = f"whole model: {whole.verdict if whole.peak >= FAINT else f'gain under {FAINT}'}"
    return [*found, Panel(title, partial(gain_plots.beside_signals, probe=probe))]
