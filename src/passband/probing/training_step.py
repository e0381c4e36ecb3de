"""One trial step of training, on a copy of the weights, which tells an untrained model apart.

A model may be no better than a constant because nobody trained it, or because it cannot pass what
predicts the labels. Only in the first case does a step of training move it toward the labels.
"""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from passband.base.arrays import Array, to_array
from passband.nn.inputs.features import widened
from passband.probing.model_calls import ModelCall
from passband.probing.probed_model import ProbedModel
from passband.repairing.targets import Targets

# Each tensor of weights moves by this share of its own length.
_LENGTH = 0.02


class StepEffect(NamedTuple):
    """How much better the outputs' change correlates with the labels than the outputs do."""

    train: float = 0.0
    validation: float = 0.0


def step_effect(probed: ProbedModel, calls: list[ModelCall], targets: Targets) -> StepEffect:
    weights = [p for p in probed.model.parameters() if p.is_floating_point()]
    labels = _centred(targets.columns(targets.train_y))

    def outputs(values: list[Tensor]) -> Tensor:
        rows: list[Any] = []
        for call in calls:
            substitutes = dict(zip(map(id, weights), values, strict=True))
            with probed.called(call, (), lambda visit: None, weights=substitutes) as result:
                rows.append(call.by_node(result))
        return targets.form.linear(widened(torch.cat(rows)))

    with torch.inference_mode(False), torch.enable_grad():
        start = [p.detach().to(probed.device, copy=True).requires_grad_() for p in weights]
        before = outputs(start)
        if not (weights and before.requires_grad):
            return StepEffect()
        pull = torch.tensor(labels).to(before)
        gradients = torch.autograd.grad(before[targets.train], start, pull, materialize_grads=True)
    with torch.no_grad():
        moved = [
            p + g.to_dense() * (_LENGTH * p.norm() / g.to_dense().norm()).nan_to_num(0, 0, 0)
            for p, g in zip(start, gradients, strict=True)
        ]
        own, change = (to_array(t).astype(np.float64) for t in (before, outputs(moved) - before))

    def effect(nodes: Array, y: Array) -> float:
        columns = targets.columns(y)
        return _correlation(change[nodes], columns) - max(_correlation(own[nodes], columns), 0)

    return StepEffect(effect(targets.train, targets.train_y), effect(targets.validation, targets.y))


def _centred(columns: Array) -> Array:
    return columns - columns.mean(axis=0)


def _correlation(one: Array, other: Array) -> float:
    one, other = _centred(one), _centred(other)
    return float(np.vdot(one, other) / (np.linalg.norm(one) * np.linalg.norm(other) or 1))
