"""All the settings of one model's training, and their defaults."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import scipy.sparse as sp

from passband.base import spec
from passband.base.errors import PassbandError, check_between, check_count, unknown_name
from passband.data.task import Task
from passband.filters.registry import named_designs
from passband.nn.models.architecture import Architecture

_CHOICES = {
    "select": ("loss", "score"),
    "schedule": ("constant", "cosine"),
    "scaling": ("standard", "rows", "none"),
}
# The bases that were published as one curve after an MLP.
_CURVES = dict.fromkeys(("monomial", "pagerank", "heat", "bernstein", "chebnetii"), "shared")
_CURVES["jacobi"] = "channel"


@dataclass(frozen=True, kw_only=True)
class Recipe(Architecture):
    """
    Attributes:
        lr, weight_decay: Adam's.
        filter_lr, filter_weight_decay: For curves' coefficients and CayleyNet's zoom. The rate is
            ``lr`` unless it is given.
        epochs, patience: The most epochs, and the most without a better validation result.
        select: Whether "better" goes by the validation "loss" or "score".
        schedule: "constant", or "cosine" to let the rates fall to zero by the last epoch.
        batch_size: In graphs. Nodes train all at once.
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
        if self.head_norm and self.pooling and self.batch_size == 1:
            raise PassbandError("head_norm needs a batch_size of at least 2")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise unknown_name(name, getattr(self, name), choices)

    @property
    def architecture(self) -> dict[str, Any]:
        return {entry.name: getattr(self, entry.name) for entry in fields(Architecture)}


def make_recipes(
    models: Any, task: Task, are_classes: bool, settings: dict[str, Any]
) -> dict[str, Recipe]:
    """From a name, a list of names, or a dict from labels to names or to their own settings."""
    if not isinstance(models, Mapping):
        names = [_name(m) for m in (models if isinstance(models, list | tuple) else [models])]
        models = dict(zip(names, names, strict=True))
    if not models:
        raise PassbandError("give at least one model")
    recipes, known = {}, [entry.name for entry in fields(Recipe)]
    for label, own in models.items():
        given = {
            "model": label,
            **settings,
            **(own if isinstance(own, Mapping) else {"model": own}),
        }
        # NumPy's numbers are not JSON's.
        given = {k: v.tolist() if hasattr(v, "tolist") else v for k, v in given.items()}
        given["model"] = _name(given["model"])
        for name in sorted(given.keys() - known):
            raise unknown_name("setting", name, known)
        recipe = Recipe(**_defaults(task, are_classes, given) | given)
        if task.per_graph != (recipe.pooling is not None):
            raise PassbandError("pooling is for labels of whole graphs, which need it")
        recipes[str(label)] = recipe
    return recipes


def _defaults(task: Task, are_classes: bool, given: dict[str, Any]) -> dict[str, Any]:
    if task.per_graph:
        shape = {"hidden": (64, 64, 64), "pooling": "mean", "head": (64,), "dropout": 0.1}
        return shape | {"lr": 0.003, "weight_decay": 0.0, "epochs": 200, "patience": 40}
    dropout = given.get("dropout", 0.5 if are_classes else 0.0)
    # Of a few dense features, none can be spared.
    is_redundant = task.features is None or sp.issparse(task.features)
    return {
        "mode": _CURVES.get(spec.name_of(given["model"]), "full"),
        "dropout": dropout,
        "input_dropout": dropout if is_redundant else 0.0,
    }


def _name(model: Any) -> str:
    """A design such as ``Chebyshev(3)``, as the text that a run can store."""
    if isinstance(model, str):
        return model.strip().lower()
    if type(model) not in named_designs().values():
        raise PassbandError(f"a model is a name such as 'chebnet:terms=3', not {model!r}")
    settings: list[str] = []
    for entry in fields(model):
        value = getattr(model, entry.name)
        if value is not entry.default and value != entry.default:
            settings += map(str, value) if isinstance(value, tuple) else [f"{entry.name}={value}"]
    return f"{model.name}:{','.join(settings)}".rstrip(":")
