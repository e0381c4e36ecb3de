"""A trained model's answers, by the names of the nodes or graphs."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from passband.base.arrays import Array
from passband.base.errors import PassbandError
from passband.data.features import degree_features, node_features
from passband.data.task import PARTS, Task
from passband.training.batches import Batches, all_outputs
from passband.training.model import Model
from passband.training.objective import all_logits
from passband.training.plan import RunPlan


def model_outputs(plan: RunPlan, members: list[Model], new: Task | None) -> Tensor:
    """The members' mean: for new data, or else for the run's own."""
    own, graph = plan.task, (new or plan.task).graph
    x = node_features(own) if new is None else _aligned(own, new)
    count = graph.num_graphs if own.per_graph else graph.num_nodes
    each = [all_outputs(m, Batches(graph, m.scaled(x), m.network.shape), count) for m in members]
    return torch.stack(each).mean(0)


def predictions(plan: RunPlan, output: Tensor, seed: int, new: Task | None) -> dict[str, Array]:
    """For new data; or else for the run's own, with each item's split and label."""
    own, classes = plan.task, plan.targets.classes
    task = new or own
    names = task.names
    if own.per_graph != task.per_graph:
        names = np.arange(task.graph.num_graphs) if own.per_graph else task.graph.names
    table = {own.item: names}
    if new is None:
        table["split"] = np.full(len(names), "", object)
        for part, items in zip(PARTS, plan.splits[seed], strict=True):
            table["split"][items] = part
        labels = own.labels.astype(object)
        labels[~plan.targets.known] = None
        table |= _columns("label", labels)
    if classes is None:
        return table | _columns("prediction", output.numpy())
    chances = all_logits(output).softmax(1).numpy()
    table["prediction"] = np.array(classes)[chances.argmax(axis=1)]
    return table | {f"p({name})": p for name, p in zip(classes, chances.T.round(6), strict=True)}


def _columns(name: str, values: Array) -> dict[str, Array]:
    each = values.reshape(len(values), -1).T
    return {name: each[0]} if len(each) == 1 else {f"{name} {i + 1}": c for i, c in enumerate(each)}


def _aligned(own: Task, new: Task) -> Any:
    """The new data's features, as the columns that the model was trained on."""
    if own.features is None:
        if own.per_graph:
            return degree_features(new.graph)
        rows = {str(name): row for row, name in enumerate(own.names.tolist())}
        found = np.array([rows.get(str(name), len(rows)) for name in new.graph.names.tolist()])
        if (found == len(rows)).all():
            raise PassbandError("the model knows nodes only by name, and knows none of these")
        return found
    x, width = new.features, own.features.shape[1]
    if x is None:
        raise PassbandError(f"the model needs {width} features for each node, and there are none")
    if own.feature_names and new.feature_names and own.feature_names != new.feature_names:
        columns = {name: column for column, name in enumerate(new.feature_names)}
        for name in own.feature_names:
            if name not in columns:
                raise PassbandError(f"the model needs the feature {name!r}, which the data lacks")
        if len(set(own.feature_names)) < width:
            raise PassbandError("features that share a name must come in their original order")
        return x[:, [columns[name] for name in own.feature_names]]
    if x.shape[1] != width:
        raise PassbandError(f"the model needs {width} features, and the data has {x.shape[1]}")
    return x
