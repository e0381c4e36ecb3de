"""Optuna's side of a search: which settings come next, and which trials to cut short."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import optuna
from optuna.trial import TrialState

from passband.training.search.space import Space

# A trial ends at one of these epochs if it is worse than most were by then.
CHECKS = (60, 120, 240, 480)


class Study:
    """One trial at a time: ``ask``, any number of ``lags``, then ``tell``."""

    def __init__(self, space: Space, seed: int) -> None:
        self._space = space
        with _quiet():
            self._study = optuna.create_study(
                direction="maximize",
                sampler=optuna.samplers.TPESampler(
                    n_startup_trials=4, seed=seed % 2**32, multivariate=True, group=True
                ),
                pruner=optuna.pruners.PercentilePruner(40, n_startup_trials=2, n_min_trials=2),
            )
        for parameters in space.first():
            self._study.enqueue_trial(parameters)

    def ask(self) -> tuple[Any, dict[str, Any]]:
        with _quiet():
            self._trial = self._study.ask()
            return self._space.settings(self._trial)

    def lags(self, epoch: int, merit: float) -> bool:
        self._trial.report(merit, epoch)
        return bool(self._trial.should_prune())

    def tell(self, merit: Any) -> None:
        """None for a trial that failed."""
        state = TrialState.FAIL if merit is None else TrialState.COMPLETE
        with _quiet():
            self._study.tell(self._trial, merit, state)


@contextmanager
def _quiet() -> Iterator[None]:
    """Optuna's settings are global, and the user may have studies of their own."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)
