"""All the settings of one model's training, and their defaults."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp

from passband.base import spec
from passband.base.errors import PassbandError, check_between, check_count, unknown_name
from passband.data.task import Task
from passband.filters.registry import to_spec
from passband.filters.synthesis import DesignedFilter, design_filter
from passband.nn.models.architecture import Architecture

_CHOICES = {
    "select": ("loss", "score", "both"),
    "prior": ("training", "validation"),
    "schedule": ("constant", "cosine"),
    "scaling": ("standard", "rows", "none"),
}
# The bases that were published as one curve after an MLP.
CURVE_MODES = dict.fromkeys(("monomial", "pagerank", "heat", "bernstein", "chebnetii"), "shared")
CURVE_MODES["jacobi"] = "channel"
# Stored only where they are not the default, so that runs without them keep their names.
_OPTIONAL = ("start", "residual", "prior", "precompute")
_OF_SEARCH = ("budget", "trials", "ensemble")


@dataclass(frozen=True, kw_only=True)
class Recipe(Architecture):
    """
    Attributes:
        lr, weight_decay: Adam's.
        filter_lr, filter_weight_decay: For curves' coefficients and CayleyNet's zoom. The rate is
            ``lr`` unless it is given.
        epochs, patience: The most epochs, and the most without a better validation result.
        select: Whether "better" goes by the validation "loss", "score" or "both".
        prior: With "validation", accuracy's predictions go by the classes' shares there.
        schedule: "constant", or "cosine" to let the rates fall to zero by the last epoch.
        precompute: Filter the features once, into a file, and train on mini-batches of nodes.
        batch_size: In graphs, or with ``precompute`` in nodes. Otherwise nodes train all at once.
        scaling: Of the features: "standard", "rows" to make each sum to 1, or "none".
    """

    lr: float = 0.01
    weight_decay: float = 5e-4
    filter_lr: float | None = None
    filter_weight_decay: float = 0.0
    epochs: int = 1000
    patience: int = 100
    select: str = "loss"
    schedule: str = "constant"
    batch_size: int = 64
    scaling: str = "standard"
    prior: str = "training"
    precompute: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_between("lr", self.lr, 0, float("inf"))
        if self.filter_lr is not None:
            check_between("filter_lr", self.filter_lr, 0, float("inf"))
        for name in ("weight_decay", "filter_weight_decay"):
            value = getattr(self, name)
            if not (isinstance(value, Real) and 0 <= float(value) < float("inf")):
                raise PassbandError(f"{name} must be a number, at least 0; got {value!r}")
        for name in ("epochs", "patience", "batch_size"):
            check_count(name, getattr(self, name), 1)
        if self.precompute and self.mode != "once":
            raise PassbandError("precompute needs the mode 'once': one graph layer, then an MLP")
        if self.head_norm and (self.pooling or self.precompute) and self.batch_size == 1:
            raise PassbandError("head_norm needs a batch_size of at least 2")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise unknown_name(name, getattr(self, name), choices)

    @property
    def architecture(self) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in fields(Architecture)}


@dataclass(frozen=True)
class Search:
    """The model "auto", or as in "auto:gcn" a search for one design's settings.

    Attributes:
        fixed: The settings that the user gave, which no trial changes.
        budget, trials: The most seconds after the first trial, and the most trials, for each seed.
        ensemble: The most trials whose outputs are averaged in the end.
    """

    model: str
    fixed: dict[str, Any]
    budget: float = 30.0
    trials: int = 24
    ensemble: int = 6

    def __post_init__(self) -> None:
        check_between("budget", self.budget, 0, float("inf"))
        check_count("trials", self.trials, 1)
        check_count("ensemble", self.ensemble, 1)

    @property
    def design(self) -> str | None:
        return self.model.partition(":")[2].strip() or None


def to_settings(recipe: Recipe | Search) -> dict[str, Any]:
    """Plain values, from which ``make_recipes`` makes it again."""
    found = asdict(recipe)
    if isinstance(recipe, Search):
        return found.pop("fixed") | found
    return {k: v for k, v in found.items() if k not in _OPTIONAL or v != getattr(Recipe, k)}


def make_recipes(
    models: Any, task: Task, are_classes: bool, settings: dict[str, Any]
) -> dict[str, Recipe | Search]:
    """From a name, a list of names, or a dict from labels to names or to their own settings."""
    if not isinstance(models, Mapping):
        each = models if isinstance(models, list | tuple) else [models]
        models = {m.label if isinstance(m, DesignedFilter) else _name(m): m for m in each}
    if not models:
        raise PassbandError("give at least one model")
    recipes: dict[str, Recipe | Search] = {}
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


def make_recipe(given: dict[str, Any], task: Task, are_classes: bool) -> Recipe:
    given, known = dict(given), [entry.name for entry in fields(Recipe)]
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
    recipe = Recipe(**_defaults(task, are_classes, given) | given)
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
