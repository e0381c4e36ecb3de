"""What a search may try, and what it tries first. It goes by the advice, never by a data set."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import scipy.sparse as sp
from optuna import Trial

from passband.data.task import Task
from passband.designs.base.design import Design
from passband.designs.registry import named_designs, resolve
from passband.filters.synthesis import design_filter
from passband.results.advice import Advice
from passband.training.choices import ModelChoice
from passband.training.defaults import has_redundant_inputs

_DESIGNED = "designed"
_ADVISED = 3

# Starting points that differ widely. A design takes from each the entries that apply to it.
_PLAIN: dict[str, Any] = {
    "lr": 0.01, "weight_decay": 5e-4, "dropout": 0.5, "input_dropout": 0.5, "scaling": "standard",
    "depth": 1, "residual": False, "curve_depth": 1, "filter_dropout": 0.0, "filter_lr": 0.01,
}  # fmt: skip
_SMOOTH = _PLAIN | {"scaling": "rows", "lr": 0.03, "filter_dropout": 0.5, "terms": 2}
_LINEAR = _SMOOTH | {"curve_depth": 0, "lr": 0.1, "weight_decay": 1e-7}
_LINEAR |= {"filter_lr": 0.05, "filter_dropout": 0.3}
_LIGHT = _PLAIN | {"dropout": 0.2, "weight_decay": 1e-6}
_DEEP = _LIGHT | {"residual": True, "depth": 3, "terms": 3}
_DEEP_SPARSE = _SMOOTH | {"depth": 3, "weight_decay": 1e-6, "input_dropout": 0.2}
_ONCE = _PLAIN | {"lr": 0.005, "weight_decay": 1e-4, "input_dropout": 0.0, "residual": True}
_POOLED = _LIGHT | {"lr": 0.003, "dropout": 0.1, "depth": 3, "pooling": "mean", "head_norm": False}


class Space(ABC):
    """It tunes the ``only`` model, or else the designs that the advice favours."""

    def __init__(self, task: Task, advice: Advice | None, only: ModelChoice | None) -> None:
        self._task, self._advice, self._only = task, advice, only
        self._designs: dict[str, Design]
        if only is not None:
            self._designs = {only.title: only.design}
            return
        assert advice is not None
        ranked = [self._standing_for(resolve(name)) for name in advice.ranking]
        advised = [each for each in ranked[1:] if task.item not in each[1].never_searched]
        advised = [each for each in advised if each[0] != _DESIGNED]
        # The flexible designs always get a try, since a regression may underrate them.
        flexible = [
            kind() for kind in named_designs().values() if task.item in kind.always_searched
        ]
        flexible.sort(key=lambda design: design.simplicity.get(task.item, 0))
        leaders = [ranked[0], *advised][: _ADVISED + self._is_extra(ranked[0])]
        self._designs = dict([*leaders, *self._extras(), *((d.name, d) for d in flexible)])

    def first(self) -> list[dict[str, Any]]:
        """The leading design from each starting point that suits it, and then the others."""
        leading, *others = (
            [{"design": key, **self._own_start(key), **start} for start in self._starts(key)]
            for key in self._designs
        )
        rounds = [own[turn] for turn in range(3) for own in others if turn < len(own)]
        return [*leading, *rounds]

    def settings(self, trial: Trial) -> tuple[Any, dict[str, Any]]:
        """The trial's model, and its settings."""
        key = trial.suggest_categorical("design", list(self._designs))
        found: dict[str, Any] = {
            "lr": trial.suggest_float("lr", 1e-3, 0.1, log=True),
            "weight_decay": trial.suggest_float("weight_decay", 1e-7, 1e-2, log=True),
            "dropout": trial.suggest_float("dropout", 0, 0.8, step=0.1),
            "residual": trial.suggest_categorical("residual", [False, True]),
            "select": "both",
        }
        found |= self._network(trial, key)
        if self._advice and self._designs[key].uses_graph:
            found |= self._advice.edge_settings
        return self._model(trial, key), found

    @abstractmethod
    def _starts(self, key: str) -> list[dict[str, Any]]: ...

    @abstractmethod
    def _network(self, trial: Trial, key: str) -> dict[str, Any]: ...

    def _standing_for(self, design: Design) -> tuple[str, Design]:
        """The key and the design that the search tries for one of the advisor's ranking."""
        return design.spec, design

    def _extras(self) -> list[tuple[str, Design]]:
        return []

    def _is_extra(self, entry: tuple[str, Design]) -> bool:
        """Whether the pick comes on top of the advised designs, as it is not usually tried."""
        return entry[0] == _DESIGNED or self._task.item in entry[1].never_searched

    def _ranges(self, key: str) -> Any:
        """A design's own settings vary only if the user has stated none of them."""
        design = self._designs[key]
        return design.search_ranges if key == design.name else {}

    def _own_start(self, key: str) -> dict[str, Any]:
        return {name: span.first for name, span in self._ranges(key).items()}

    def _model(self, trial: Trial, key: str) -> Any:
        own: dict[str, Any] = {}
        for name, (first, low, high, step) in self._ranges(key).items():
            if isinstance(first, int):
                own[name] = trial.suggest_int(name, int(low), int(high), step=int(step))
            else:
                own[name] = round(trial.suggest_float(name, low, high, step=step), 9)
        return replace(self._designs[key], **own) if own else self._only or self._designs[key]


class NodeSpace(Space):
    def _standing_for(self, design: Design) -> tuple[str, Design]:
        # The designed filter is one learned curve too, and starts from the advised one.
        is_one_curve = design.network.mode == "shared" and len(design.parts) > 1
        return self._extras()[0] if is_one_curve else super()._standing_for(design)

    def _extras(self) -> list[tuple[str, Design]]:
        return [(_DESIGNED, self._advice.filter)] if self._advice else []

    def _starts(self, key: str) -> list[dict[str, Any]]:
        has_curve = self._has_curve(key)
        if self._designs[key].network.mode == "once":
            return [_ONCE, _ONCE | {"lr": 0.001, "weight_decay": 1e-7}, _ONCE | {"depth": 2}]
        if not has_redundant_inputs(self._task):
            return [_PLAIN, _LIGHT if has_curve else _DEEP]
        if key == _DESIGNED or self._designs[key].network.mode == "channel":
            return [_PLAIN, _PLAIN | {"residual": True}, _LINEAR]
        return [_PLAIN, _SMOOTH] if has_curve else [_PLAIN, _SMOOTH, _DEEP_SPARSE]

    def _network(self, trial: Trial, key: str) -> dict[str, Any]:
        found: dict[str, Any] = {"prior": "validation"}
        if is_redundant := has_redundant_inputs(self._task):
            found["input_dropout"] = trial.suggest_float("input_dropout", 0, 0.9, step=0.1)
        if sp.issparse(self._task.features):
            found["scaling"] = trial.suggest_categorical("scaling", ["standard", "rows"])
        if not self._has_curve(key):
            # A single graph layer costs little, and all else must come from the MLP after it.
            return found | _stack(trial, 256 if self._designs[key].network.mode == "once" else 64)
        return found | {
            "hidden": (64,) * trial.suggest_int("curve_depth", 0, 1 if is_redundant else 2),
            "filter_dropout": trial.suggest_float("filter_dropout", 0, 0.8, step=0.1),
            "filter_lr": trial.suggest_float("filter_lr", 1e-3, 0.05, log=True),
        }

    def _model(self, trial: Trial, key: str) -> Any:
        model = super()._model(trial, key)
        if self._advice and self._has_curve(key) and len(model.parts) > 1:
            return design_filter(self._advice.curve, model)
        return model

    def _has_curve(self, key: str) -> bool:
        return key == _DESIGNED or self._designs[key].network.ends_in_curve


class GraphSpace(Space):
    def _starts(self, key: str) -> list[dict[str, Any]]:
        return [_POOLED, _POOLED | {"head_norm": True}, _POOLED | {"pooling": "sum"}]

    def _network(self, trial: Trial, key: str) -> dict[str, Any]:
        return {
            "pooling": trial.suggest_categorical("pooling", ["mean", "sum", "max"]),
            "head_norm": trial.suggest_categorical("head_norm", [False, True]),
            **_stack(trial),
        }


SPACES: dict[str, type[Space]] = {"node": NodeSpace, "graph": GraphSpace}


def _stack(trial: Trial, width: int = 64) -> dict[str, Any]:
    return {"hidden": (width,) * trial.suggest_int("depth", 1, 5)}
