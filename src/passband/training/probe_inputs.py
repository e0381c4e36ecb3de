"""What a probe of a run's model is given: part of the run's data, and none of its test labels."""

from typing import Any

import numpy as np

from passband.base.errors import PassbandError
from passband.data.splits import Problem
from passband.training.batches import GraphInputs
from passband.training.model import Model

_PROBED_NODES = 20_000


def probe_inputs(problem: Problem, model: Model, graphs: Any) -> dict[str, Any]:
    """Keywords for ``probe``, to go with the model's network."""
    inputs = GraphInputs(problem.task.graph, problem.task.inputs, model)
    return _BY_ITEM[problem.task.item](problem, model, inputs, graphs)


def _of_nodes(problem: Problem, model: Model, inputs: GraphInputs, graphs: Any) -> dict[str, Any]:
    if graphs is not None:
        raise PassbandError("graphs must be positions in a collection of labelled graphs")
    kind = problem.labels.kind
    labels = kind.in_network_units(
        problem.labels.y, model.output_shift.numpy(), model.output_scale.numpy()
    )
    labels[problem.split.test] = kind.missing
    return inputs.whole | {"labels": labels}


def _of_graphs(problem: Problem, model: Model, inputs: GraphInputs, graphs: Any) -> dict[str, Any]:
    collection = problem.task.graph
    if graphs is None:
        graphs = np.random.default_rng(0).permutation(problem.split.validation)
        sizes = np.cumsum(np.diff(collection.offsets)[graphs])
        graphs = graphs[: max(sizes.searchsorted(_PROBED_NODES), 1)]
    elif not (len(graphs) and np.isin(graphs, np.arange(collection.num_graphs)).all()):
        raise PassbandError("graphs must be positions in a collection of labelled graphs")
    return inputs.arguments(np.unique(graphs))


_BY_ITEM = {"node": _of_nodes, "graph": _of_graphs}
