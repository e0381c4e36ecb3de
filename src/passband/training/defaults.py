"""From what the user asks for to whole recipes, with the defaults that suit the task."""

import math
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import scipy.sparse as sp

from passband.base import spec
from passband.base.errors import PassbandError, unknown_name
from passband.data.task import Task
from passband.designs.registry import to_spec
from passband.filters.synthesis import DesignedFilter, design_filter
from passband.training.config import Search, TrainConfig

# The bases that were published as one curve after an MLP.
CURVE_MODES = dict.fromkeys(("monomial", "pagerank", "heat", "bernstein", "chebnetii"), "shared")
CURVE_MODES["jacobi"] = "channel"
_OF_SEARCH = ("budget", "trials", "ensemble")


def make_recipes(
    models: Any, task: Task, are_classes: bool, settings: dict[str, Any]
) -> dict[str, TrainConfig | Search]:
    """From a name, a list of names, or a dict from labels to names or to their own settings."""
    if not isinstance(models, Mapping):
        each = models if isinstance(models, list | tuple) else [models]
        models = {}
        for model in each:
            label = model.label if isinstance(model, DesignedFilter) else _name(model)
            is_another = isinstance(model, DesignedFilter) and label in models
            models[label + f" #{len(models) + 1}" * is_another] = model
    if not models:
        raise PassbandError("give at least one model")
    recipes: dict[str, TrainConfig | Search] = {}
    for label, own in models.items():
        own = {"model": label, **own} if isinstance(own, Mapping) else {"model": own}
        # NumPy's numbers are not JSON's.
        given = {k: v.tolist() if hasattr(v, "tolist") else v for k, v in (settings | own).items()}
        limits = {name: given.pop(name) for name in _OF_SEARCH if name in given}
        if isinstance(given["model"], str) and spec.name_of(given["model"]) == "auto":
            for name in given.keys() & {"curve", "precompute"}:
                raise PassbandError(f"auto does not go with {name}; name a design, as advise does")
            search = recipes[str(label)] = Search(_name(given.pop("model")), given, **limits)
            make_recipe({"model": search.design or "bernstein", **given}, task, are_classes)
        else:
            recipes[str(label)] = make_recipe(given, task, are_classes)
    if not any(isinstance(each, Search) for each in recipes.values()):
        for name in settings.keys() & _OF_SEARCH:
            raise PassbandError(f"{name} is for the model 'auto'")
    return recipes


def make_recipe(given: dict[str, Any], task: Task, are_classes: bool) -> TrainConfig:
    given, known = dict(given), [entry.name for entry in fields(TrainConfig)]
    for name in sorted(given.keys() - {*known, "curve"}):
        raise unknown_name("setting", name, [*known, "curve", *_OF_SEARCH])
    if (curve := given.pop("curve", None)) is not None:
        given["model"] = design_filter(curve, given["model"])
    if isinstance(designed := given["model"], DesignedFilter):
        mode = CURVE_MODES.get(designed.basis.name, "shared")
        given = {"mode": mode, **given, "model": designed.basis, "start": designed.coefficients}
    given["model"] = _name(given["model"])
    if given.get("precompute") and (task.per_graph or task.features is None):
        raise PassbandError("precompute is for nodes that have labels and features")
    recipe = TrainConfig(**_defaults(task, are_classes, given) | given)
    if task.per_graph != (recipe.pooling is not None):
        raise PassbandError("pooling is for labels of whole graphs, which need it")
    return recipe


def _defaults(task: Task, are_classes: bool, given: dict[str, Any]) -> dict[str, Any]:
    if task.per_graph:
        shape = {"hidden": (64, 64, 64), "pooling": "mean", "head": (64,), "dropout": 0.1}
        return shape | {"lr": 0.003, "weight_decay": 0.0, "epochs": 200, "patience": 40}
    dropout = given.get("dropout", 0.5 if are_classes else 0.0)
    # Of a few dense features, none can be spared.
    is_redundant = task.features is None or sp.issparse(task.features)
    found = {
        "mode": CURVE_MODES.get(spec.name_of(given["model"]), "full"),
        "dropout": dropout,
        "input_dropout": dropout if is_redundant else 0.0,
    }
    if not given.get("precompute"):
        return found
    size = int(np.clip(2 ** round(math.log2(task.graph.num_nodes / 256)), 512, 4096))
    return found | {"mode": "once", "batch_size": size, "lr": 0.003, "epochs": 200, "patience": 20}


def _name(model: Any) -> str:
    return model.strip().lower() if isinstance(model, str) else to_spec(model)
