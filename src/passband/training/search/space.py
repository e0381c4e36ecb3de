"""What a search may try, and what it tries first. It goes by the advice, never by a data set."""

from typing import Any

import scipy.sparse as sp
from optuna import Trial

from passband.base import spec
from passband.data.task import Task
from passband.filters.synthesis import design_filter
from passband.results.advice import Advice
from passband.training.defaults import CURVE_MODES

DESIGNED = "designed"
_ADVISED = 3

# Ways to train that differ widely. A design takes from each what applies to it.
_PLAIN: dict[str, Any] = {
    "lr": 0.01, "weight_decay": 5e-4, "dropout": 0.5, "input_dropout": 0.5, "scaling": "standard",
    "depth": 1, "residual": False, "terms": 5, "alpha": 0.1,
    "curve_depth": 1, "filter_dropout": 0.0, "filter_lr": 0.01,
}  # fmt: skip
_SMOOTH = _PLAIN | {"scaling": "rows", "lr": 0.03, "filter_dropout": 0.5, "terms": 2}
_LINEAR = _SMOOTH | {"curve_depth": 0, "lr": 0.1, "weight_decay": 1e-7}
_LINEAR |= {"filter_lr": 0.05, "filter_dropout": 0.3}
_LIGHT = _PLAIN | {"dropout": 0.2, "weight_decay": 1e-6}
_DEEP = _LIGHT | {"residual": True, "depth": 3, "terms": 3}
_DEEP_SPARSE = _SMOOTH | {"depth": 3, "weight_decay": 1e-6, "input_dropout": 0.2}
_POOLED = _LIGHT | {"lr": 0.003, "dropout": 0.1, "depth": 3, "pooling": "mean", "head_norm": False}


class Space:
    """
    Args:
        only: The one design to tune, if the choice is not left to the advice.
    """

    def __init__(self, task: Task, advice: Advice | None, only: str | None) -> None:
        self._task, self._advice = task, advice
        self._is_sparse = task.features is None or sp.issparse(task.features)
        self._designs = [only or ""]
        if only is None:
            assert advice is not None
            # The flexible designs always get a try, since a regression may underrate them.
            flexible = ["chebnet"] if task.per_graph else [DESIGNED, "jacobi", "chebnet"]
            # CayleyNet is slow, and the designed filter does what BernNet would.
            left_out = ["cayleynet", *["bernstein"] * (not task.per_graph)]
            advised = [name for name in advice.ranking if name not in left_out]
            first = DESIGNED if advice.pick in left_out[1:] else advice.pick
            self._designs = list(dict.fromkeys([first, *advised[:_ADVISED], *flexible]))

    def first(self) -> list[dict[str, Any]]:
        """The leading design in each way that suits it, and then the others."""
        ways = [[{"design": name, **way} for way in self._ways(name)] for name in self._designs]
        leading, *others = ways
        rounds = [own[turn] for turn in range(3) for own in others if turn < len(own)]
        return [*leading, *rounds]

    def settings(self, trial: Trial) -> dict[str, Any]:
        name = trial.suggest_categorical("design", self._designs)
        found: dict[str, Any] = {
            "model": name,
            "lr": trial.suggest_float("lr", 1e-3, 0.1, log=True),
            "weight_decay": trial.suggest_float("weight_decay", 1e-7, 1e-2, log=True),
            "dropout": trial.suggest_float("dropout", 0, 0.8, step=0.1),
            "residual": trial.suggest_categorical("residual", [False, True]),
            "select": "both",
        }
        if self._task.per_graph:
            found["pooling"] = trial.suggest_categorical("pooling", ["mean", "sum", "max"])
            found["head_norm"] = trial.suggest_categorical("head_norm", [False, True])
            return found | self._stack(trial, name)
        found["prior"] = "validation"
        if self._is_sparse:
            found["input_dropout"] = trial.suggest_float("input_dropout", 0, 0.9, step=0.1)
        if sp.issparse(self._task.features):
            found["scaling"] = trial.suggest_categorical("scaling", ["standard", "rows"])
        return found | (self._curve if _is_curve(name) else self._stack)(trial, name)

    def _ways(self, name: str) -> list[dict[str, Any]]:
        if self._task.per_graph:
            return [_POOLED, _POOLED | {"head_norm": True}, _POOLED | {"pooling": "sum"}]
        if not self._is_sparse:
            return [_PLAIN, _LIGHT if _is_curve(name) else _DEEP]
        if name in ("jacobi", DESIGNED):
            return [_PLAIN, _PLAIN | {"residual": True}, _LINEAR]
        return [_PLAIN, _SMOOTH] if _is_curve(name) else [_PLAIN, _SMOOTH, _DEEP_SPARSE]

    def _stack(self, trial: Trial, name: str) -> dict[str, Any]:
        found: dict[str, Any] = {"hidden": (64,) * trial.suggest_int("depth", 1, 5)}
        if name == "chebnet":
            found["model"] = f"chebnet:terms={trial.suggest_int('terms', 2, 6)}"
        return found

    def _curve(self, trial: Trial, name: str) -> dict[str, Any]:
        found: dict[str, Any] = {
            "hidden": (64,) * trial.suggest_int("curve_depth", 0, 1 if self._is_sparse else 2),
            "filter_dropout": trial.suggest_float("filter_dropout", 0, 0.8, step=0.1),
            "filter_lr": trial.suggest_float("filter_lr", 1e-3, 0.05, log=True),
        }
        if name == "pagerank":
            found["model"] = (
                f"pagerank:alpha={trial.suggest_float('alpha', 0.05, 0.5, step=0.05):g}"
            )
        if self._advice is None or name == "pagerank":
            return found
        if name == DESIGNED:
            return found | {"model": self._advice.filter}
        return found | {"model": design_filter(self._advice.curve, name)}


def _is_curve(name: str) -> bool:
    return name == DESIGNED or spec.name_of(name) in CURVE_MODES
