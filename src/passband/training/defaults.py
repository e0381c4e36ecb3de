"""From what the user asks for to whole configs, with the defaults that suit the task."""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp

from passband.base.errors import PassbandError
from passband.base.settings import checked, declared, defaults
from passband.data.splits import Problem
from passband.data.task import Task
from passband.designs.base.design import Design
from passband.designs.base.edge_use import EdgeUse
from passband.designs.registry import distinct_label, name_of
from passband.filters.synthesis import design_filter
from passband.graph.laplacians import as_laplacian
from passband.graph.relations import direction_remark
from passband.training.choices import ModelChoice, choose, function_name
from passband.training.config import Config, TrainConfig, search_config, without_auto
from passband.training.schema import Schema
from passband.training.settings import SearchLimits, Settings, TrainingSettings

_DROPOUT = {"classification": 0.5, "regression": 0.0}


def make_configs(models: Any, problem: Problem, settings: Mapping[str, Any]) -> dict[str, Config]:
    """From a model, a list of them, or a dict from labels to models or to their own settings."""
    shared, configs, searches = checked(Settings, settings), dict[str, Config](), False
    if models is None:
        models = design_filter(shared.pop("curve")) if "curve" in shared else "gcn"
    for label, entry in _labelled(models).items():
        own = dict(entry) if isinstance(entry, Mapping) else {"model": entry}
        model, is_search = without_auto(own.pop("model", label))
        given = shared | checked(Settings, own)
        if given.pop("search", False) or is_search:
            configs[str(label)], searches = _search(model, given, problem), True
        else:
            given = {name: given[name] for name in given if name not in declared(SearchLimits)}
            configs[str(label)] = make_config(model, given, problem)
        _warn_of_ignored([configs[str(label)]], own)
    if not configs:
        raise PassbandError("give at least one model")
    for name in () if searches else shared.keys() & declared(SearchLimits):
        raise PassbandError(f"{name} is for the model 'auto', or goes with search=True (--search)")
    _warn_of_ignored(list(configs.values()), shared)
    if shared.get("directed") and (
        remark := direction_remark(problem.task.graph.is_directed, True)
    ):
        warnings.warn(remark, stacklevel=4)
    return configs


def make_config(model: Any, settings: Mapping[str, Any], problem: Problem) -> TrainConfig:
    given = dict(settings)
    if (curve := given.pop("curve", None)) is not None:
        model = design_filter(curve, model)
    if isinstance(model, Design):
        model, start = model.trainable()
        if start is not None:
            # A filter that starts from a curve learns on as one curve, unless it has one by output.
            mode = "channel" if model.network.mode == "channel" else "shared"
            given = {"mode": mode, **given, "start": start}
    choice = _choose(model, given, problem)
    given = {name: value for name, value in given.items() if name not in choice.ignored_settings}
    usual = _DEFAULTS[problem.task.item](choice, given, problem)
    usual = {name: value for name, value in usual.items() if name not in choice.ignored_settings}
    if problem.periods and (given.get("precompute") or choice.design.is_tied_to_graph):
        what = "precompute" if given.get("precompute") else choice.title
        raise PassbandError(f"{what} is tied to one graph, and a split by time has three")
    given = checked(TrainingSettings, given)
    use = EdgeUse.choose(problem.task.graph, choice.design, given)
    complete = defaults(TrainingSettings) | usual | given | use.settings
    return TrainConfig(choice, complete)


def has_redundant_inputs(task: Task) -> bool:
    """Whether dropout can spare some: of words or an embedding, but not of a few dense features."""
    return task.features is None or sp.issparse(task.features)


def _labelled(models: Any) -> Mapping[Any, Any]:
    if isinstance(models, Mapping):
        return models
    labelled: dict[str, Any] = {}
    for model in models if isinstance(models, list | tuple) else [models]:
        if isinstance(model, str):
            labelled[model.strip().lower()] = model
        else:
            name = name_of(model) if isinstance(model, Design) else function_name(model)
            labelled[distinct_label(name, labelled)] = {"model": model}
    return labelled


def _search(model: Any, given: dict[str, Any], problem: Problem) -> Config:
    for name in ("curve", "precompute"):
        if given.pop(name, None) not in (None, False):
            raise PassbandError(f"auto does not go with {name}; name a design, as advise does")
    search = search_config(None if model is None else _choose(model, given, problem), given)
    # Settings that suit no trial are refused now. Bernstein's basis allows every mode.
    make_config(search.model or "bernstein", search.fixed, problem)
    return search


def _choose(model: Any, given: Mapping[str, Any], problem: Problem) -> ModelChoice:
    def largest() -> float:
        # Twice what this graph can reach, so that the model also serves somewhat denser graphs.
        bound = as_laplacian(given.get("laplacian", "normalized")).bound
        return bound or 4 * float(problem.task.graph.degrees.max()) or 2.0

    return choose(model, Schema.of(problem.task), problem.labels.kind, largest)


def _warn_of_ignored(configs: list[Config], given: Mapping[str, Any]) -> None:
    each = [config.model.ignored_settings if config.model else set() for config in configs]
    if names := sorted(set(given).intersection(*each)):
        message = f"your own module decides its {', '.join(names)}; the setting has no effect on it"
        warnings.warn(message, stacklevel=6)


def _for_nodes(choice: ModelChoice, given: Mapping[str, Any], problem: Problem) -> dict[str, Any]:
    task, usual = problem.task, _DROPOUT[problem.labels.kind.problem]
    if given.get("pooling"):
        raise PassbandError("pooling is for labels of whole graphs")
    dropout = given.get("dropout", 0.0 if choice.is_foreign else usual)
    found = {
        "mode": choice.design.network.mode,
        "dropout": dropout,
        "input_dropout": dropout if has_redundant_inputs(task) else 0.0,
    }
    if not given.get("precompute"):
        return found
    if task.features is None:
        raise PassbandError("precompute is for nodes that have labels and features")
    size = int(np.clip(2 ** round(math.log2(task.graph.num_nodes / 256)), 512, 4096))
    return found | {"mode": "once", "batch_size": size, "lr": 0.003, "epochs": 200, "patience": 20}


def _for_graphs(choice: ModelChoice, given: Mapping[str, Any], problem: Problem) -> dict[str, Any]:
    if given.get("precompute"):
        raise PassbandError("precompute is for nodes that have labels and features")
    if given.get("pooling", "mean") is None:
        raise PassbandError("labels of whole graphs need pooling")
    shape = {"hidden": (64, 64, 64), "pooling": "mean", "head": (64,), "dropout": 0.1}
    return shape | {"lr": 0.003, "weight_decay": 0.0, "epochs": 200, "patience": 40}


_DEFAULTS = {"node": _for_nodes, "graph": _for_graphs}
