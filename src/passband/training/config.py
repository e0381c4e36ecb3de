"""All that one model's training depends on, or one search; and their stored form."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from passband.base import spec
from passband.base.errors import PassbandError
from passband.base.settings import checked, declared, defaults
from passband.designs.base.edge_use import EDGE_SETTINGS, EdgeUse
from passband.training.choices import Make, ModelChoice, stored_choice
from passband.training.settings import SearchLimits, TrainingSettings

AUTO = "auto"
# Stored only where they are not the default, so that runs without them keep their folders' names.
_OPTIONAL = ("start", "residual", "prior", "precompute", *EDGE_SETTINGS)


@dataclass(frozen=True)
class TrainConfig:
    """The settings are complete, and each has been checked by itself. This checks them together."""

    model: ModelChoice
    settings: TrainingSettings

    def __post_init__(self) -> None:
        settings = self.settings
        self.model.check(settings)
        if settings["precompute"] and settings["mode"] != "once":
            raise PassbandError("precompute needs the mode 'once': one graph layer, then an MLP")
        has_batches = settings["pooling"] or settings["precompute"]
        if settings["head_norm"] and has_batches and settings["batch_size"] == 1:
            raise PassbandError("head_norm needs a batch_size of at least 2")

    @property
    def edge_use(self) -> EdgeUse:
        return EdgeUse.of(self.settings)

    @property
    def may_use_listing(self) -> bool:
        """Whether it needs more of the edges than their undirected form."""
        return bool(self.edge_use)

    @property
    def edge_columns(self) -> tuple[str, ...]:
        return self.edge_use.features

    def to_dict(self) -> dict[str, Any]:
        """Plain values, which ``train`` takes as a model."""
        usual = defaults(TrainingSettings)
        unstated = {name for name in _OPTIONAL if self.settings.get(name) == usual[name]}
        unstated |= self.model.ignored_settings
        stated = {name: value for name, value in self.settings.items() if name not in unstated}
        return {"model": self.model.stored, **stated}

    def member(self, stored: Mapping[str, Any]) -> TrainConfig:
        """The config that ``to_dict`` gave these values for."""
        return _train_config(stored, getattr(self.model, "make", None))


@dataclass(frozen=True)
class SearchConfig:
    """
    Attributes:
        model: The one to tune, or None to leave the choice to the advisor.
        fixed: The settings that the user gave, which no trial changes.
    """

    model: ModelChoice | None
    fixed: TrainingSettings
    limits: SearchLimits

    may_use_listing = True

    @property
    def edge_columns(self) -> tuple[str, ...]:
        named = self.fixed.get("edge_features")
        return named if isinstance(named, tuple) else ()

    def to_dict(self) -> dict[str, Any]:
        stored = self.model.stored if self.model else ""
        named: dict[str, Any] = {"model": stored, "search": True}
        if isinstance(stored, str):
            named = {"model": f"{AUTO}:{stored}".rstrip(":")}
        return {**self.fixed, **named, **self.limits}

    def member(self, stored: Mapping[str, Any]) -> TrainConfig:
        """The config of one of its trials."""
        return _train_config(stored, getattr(self.model, "make", None))


type Config = TrainConfig | SearchConfig


def without_auto(model: Any) -> tuple[Any, bool]:
    """The model that "auto:gcn" or "auto" (None) asks to tune, and whether that was asked."""
    if isinstance(model, str) and spec.name_of(model) == AUTO:
        return model.partition(":")[2].strip() or None, True
    return model, False


def search_config(model: ModelChoice | None, settings: Mapping[str, Any]) -> SearchConfig:
    limits = {name: settings[name] for name in declared(SearchLimits) if name in settings}
    fixed = {name: value for name, value in settings.items() if name not in limits}
    return SearchConfig(
        model,
        checked(TrainingSettings, fixed),
        defaults(SearchLimits) | checked(SearchLimits, limits),
    )


def stored_config(stored: Mapping[str, Any], make: Make | None) -> Config:
    """The reverse of ``to_dict``. ``make`` is the user's function, if the model had one."""
    settings = dict(stored)
    model, is_search = without_auto(settings.pop("model"))
    if not (settings.pop("search", False) or is_search):
        return _train_config(stored, make)
    return search_config(None if model is None else stored_choice(model, make), settings)


def _train_config(stored: Mapping[str, Any], make: Make | None) -> TrainConfig:
    settings = dict(stored)
    model = stored_choice(settings.pop("model"), make)
    return TrainConfig(model, defaults(TrainingSettings) | checked(TrainingSettings, settings))
