"""All the settings of one model's training, or of a search."""

from dataclasses import asdict, dataclass, fields
from numbers import Real
from typing import Any

from passband.base.errors import PassbandError, check_between, check_count, unknown_name
from passband.nn.models.architecture import Architecture

_CHOICES = {
    "select": ("loss", "score", "both"),
    "prior": ("training", "validation"),
    "schedule": ("constant", "cosine"),
    "scaling": ("standard", "rows", "none"),
}
# Stored only where they are not the default, so that runs without them keep their names.
_OPTIONAL = ("start", "residual", "prior", "precompute")


@dataclass(frozen=True, kw_only=True)
class TrainConfig(Architecture):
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


def to_settings(recipe: TrainConfig | Search) -> dict[str, Any]:
    """Plain values, from which ``make_recipes`` makes it again."""
    found = asdict(recipe)
    if isinstance(recipe, Search):
        return found.pop("fixed") | found
    return {k: v for k, v in found.items() if k not in _OPTIONAL or v != getattr(TrainConfig, k)}
