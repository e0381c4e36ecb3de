"""A trained model's answers, by the names of the nodes or graphs."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data.levels import Level
from passband.data.splits import Problem
from passband.data.task import PARTS
from passband.graph.graph import Graph
from passband.graph.labels import named_columns
from passband.training.batches import all_outputs, make_batches, own_batches
from passband.training.model import Model


def mean_outputs(members: list[Model], level: Level, graph: Graph, x: Any) -> Tensor:
    count = len(level.names(graph))
    each = [all_outputs(model, make_batches(level, graph, x, model), count) for model in members]
    return torch.stack(each).mean(0)


def own_outputs(members: list[Model], problem: Problem) -> Tensor:
    count = len(problem.task.names)
    return torch.stack([all_outputs(m, own_batches(problem, m), count) for m in members]).mean(0)


def own_predictions(problem: Problem, output: Tensor) -> dict[str, Array]:
    """For the run's own data, with each item's split and label."""
    task, parts = problem.task, np.full(len(output), "", object)
    for part, items in zip(PARTS, problem.split, strict=True):
        parts[items] = part
    labels = task.labels.astype(object)
    labels[~problem.labels.known] = None
    known = {task.item: task.names, "split": parts, **named_columns("label", labels)}
    table = known | problem.labels.kind.predictions(output.numpy())
    return of_kind(table, task.graph, task.labelled_kind)


def of_kind(table: dict[str, Array], graph: Graph, kind: str | None) -> dict[str, Array]:
    """With several kinds of node: only the rows of the kind that has labels, by their own ids."""
    if kind is None or graph.kinds is None:
        return table
    if kind not in graph.kinds.names:
        raise PassbandError(
            f"the model predicts for nodes of the kind {kind!r}, and there are none"
        )
    rows = graph.kinds.codes == graph.kinds.names.index(kind)
    return {name: values[rows] for name, values in (table | {"node": graph.kinds.ids}).items()}
