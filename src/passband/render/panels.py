"""Each result as titled panels, which figures and pages lay out in their own ways."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from passband.render import advice_plots, gain_plots, plots
from passband.results.advice import Advice
from passband.results.history import History
from passband.results.probes import DEPTH, Probe, ResponseMap, curve_title
from passband.results.profiles import FullProfile, Profile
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
            return _probe_panels(result)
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
    if not wholes:
        return []
    return [
        Panel("whole models", partial(gain_plots.gains, curves=wholes)),
        Panel("whole models, log scale", partial(gain_plots.gains, curves=wholes, log=True)),
    ]


def _probe_panels(probe: Probe) -> list[Panel]:
    layers = {name: (probe, curve) for name, curve in probe.layers.items()}
    depths = {name: (probe, curve) for name, curve in probe.depths.items()}
    draw = partial(gain_plots.gains, in_order=True)
    found = [Panel("each layer", partial(draw, curves=layers))] if layers else []
    if len(depths) > 1:
        found.append(Panel("the network up to each layer", partial(draw, curves=depths, log=True)))
    title = f"whole model: {probe.overall.verdict}" if probe.overall else "the signals"
    return [*found, Panel(title, partial(gain_plots.beside_signals, probe=probe))]
