"""A run's model beside its training and validation labels, to diagnose it and to repair it."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from passband.base.arrays import to_array
from passband.data.levels import NODES
from passband.data.splits import Problem
from passband.graph.graph import Graph
from passband.probing.examining import WholeModel
from passband.probing.reliance import Input
from passband.repairing.correction import Correction
from passband.repairing.fitting import LabelledOutputs
from passband.repairing.output_form import OutputForm
from passband.training.fit import Fit, Tensors
from passband.training.model import Model, to_tensor
from passband.training.objective import objective_of
from passband.training.predicting import mean_outputs

_PREFIX = "repair."


def split_weights(weights: Tensors) -> tuple[Tensors, Correction | None]:
    """The model's own weights, and the repair that is stored among them, if there is one."""
    own = {name: t for name, t in weights.items() if not name.startswith(_PREFIX)}
    if len(own) == len(weights):
        return own, None
    correction = Correction()
    correction.load_state_dict({n.removeprefix(_PREFIX): weights[n] for n in weights.keys() - own})
    return own, correction


def joined_weights(own: Tensors, correction: Correction | None) -> Tensors:
    return own | (correction.state_dict(prefix=_PREFIX) if correction else {})


@torch.no_grad()
def corrected(correction: Correction | None, outputs: Tensor, graph: Graph, x: Any) -> Tensor:
    if correction is None:
        return outputs
    projected = correction.projected(to_tensor(x) if x.ndim > 1 else None)
    return correction(outputs, projected, graph.listed_edge_list())


def whole_model(
    problem: Problem, members: list[Model], correction: Correction | None, next_step: str = ""
) -> WholeModel:
    """With a split by time, it is judged on the data as it stood before the test period."""
    x = problem.task.inputs[problem.periods[1].nodes] if problem.periods else problem.task.inputs
    earlier = problem.before_test()
    graph, kind = earlier.task.graph, earlier.labels.kind
    has_features = earlier.task.features is not None

    def outputs(x: Any) -> Tensor:
        return corrected(correction, mean_outputs(members, NODES, graph, x), graph, x).float()

    train, validation, test = earlier.split
    labelled = LabelledOutputs(
        graph,
        outputs(x),
        lambda: x if has_features else None,
        earlier.labels.y,
        {"train": train, "validation": validation, "test": test},
        problem.metric.name,
        OutputForm("values" if kind.classes is None else "logits", kind.outputs),
        # Later nodes lie further from the known labels than the validation nodes do.
        stays_on_graph=not problem.periods,
    )
    features = Input(graph, to_tensor(x), lambda h: outputs(to_array(h))) if has_features else None
    return WholeModel(labelled, features, next_step, correction is not None)


def rescored(fit: Fit, problem: Problem, outputs: Tensor, gain: float) -> Fit:
    """The validation score is the cross-validated one, since the repair was fitted there."""
    objective, (_, validation, test) = objective_of(problem), problem.split
    loss = objective.score(objective.undone(outputs[validation]), validation).loss
    found = replace(fit, validation_score=(fit.validation_score or 0) + gain, validation_loss=loss)
    if len(test):
        objective.record_test(found, objective.undone(outputs[test]))
    return found
