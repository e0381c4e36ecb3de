"""Gathering what a diagnosis needs from a probed model."""

from typing import Any, NamedTuple

from passband.graph.graph import Graph
from passband.probing.diagnosis import Examination
from passband.probing.model_calls import ModelCall
from passband.probing.options import ProbeOptions
from passband.probing.outputs import labelled_outputs
from passband.probing.probed_model import ProbedModel
from passband.probing.reliance import Input, layer_input, measure_reliance, model_input
from passband.probing.survey import Survey
from passband.probing.training_step import step_effect
from passband.repairing.fitting import LabelledOutputs, RepairFit
from passband.results.evidence import Evidence

_REPAIR = "better = pb.repair(model, data)"


class WholeModel(NamedTuple):
    """What to diagnose, where the probed network is only a part of it, as in a run's ensemble."""

    outputs: LabelledOutputs
    features: Input | None
    next_step: str
    is_repaired: bool


def examine(
    probed: ProbedModel,
    surveyed: list[tuple[ModelCall, Survey]],
    graph: Graph,
    options: ProbeOptions,
    whole: WholeModel | None,
) -> Evidence:
    """Raises ``CannotJudgeError`` if the labels or the outputs do not allow a diagnosis."""
    calls = [call for call, _ in surveyed]
    rows = [call.by_node(s.output) if len(call.nodes.shape) == 1 else None for call, s in surveyed]
    own = RepairFit(labelled_outputs(calls, graph, rows, options.labels))
    fit = own if whole is None else RepairFit(whole.outputs)
    graphs = [graph] if len(calls) == 1 else [Graph(call.edges) for call in calls]
    each = [(probed, *pair, graph) for pair, graph in zip(surveyed, graphs, strict=True)]
    inputs = _all([model_input(*one) for one in each] if whole is None else [whole.features])
    layers = {}
    for label in surveyed[0][1].layers if options.layer_reliance else ():
        if found := _all([layer_input(*one, label) for one in each]):
            layers[label] = measure_reliance(found, own.outputs, own.targets)
    examination = Examination(fit, inputs, lambda: step_effect(probed, calls, own.targets))
    return examination.evidence(layers, whole.next_step if whole else _REPAIR)


def _all(inputs: list[Any]) -> list[Input] | None:
    return None if any(each is None for each in inputs) else inputs
