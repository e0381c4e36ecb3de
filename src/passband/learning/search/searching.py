"""A search on one split, in a way that can stop and go on after any trial."""

import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import optuna
from optuna.trial import TrialState

from passband.base.errors import PassbandError
from passband.data.task import Task
from passband.learning.advisor.advising import advise_split
from passband.learning.fitting import Fit, Fitting, Tensors
from passband.learning.recipe import Recipe, Search, make_recipe, to_settings
from passband.learning.search.space import Space
from passband.learning.splits import Split
from passband.learning.targets import Targets
from passband.learning.workplace import Workplace
from passband.probing.borrowing import own_randomness

# A trial ends at one of these epochs if it is worse than most were by then.
_CHECKS = (60, 120, 240, 480)


class Searching:
    """It stands in for a ``Fitting``. The test split is scored once, for the winner alone."""

    def __init__(
        self,
        search: Search,
        task: Task,
        targets: Targets,
        split: Split,
        seed: int,
        place: Workplace,
    ) -> None:
        self._place = place
        self._search, self._data, self._seed = search, (task, targets, split), seed
        advice = (
            None if search.design else advise_split(task, targets, split, seed, {}, place.device)
        )
        self._space = Space(task, advice, search.design)
        with _quiet():
            self._study = optuna.create_study(
                direction="maximize",
                sampler=optuna.samplers.TPESampler(
                    n_startup_trials=4, seed=seed % 2**32, multivariate=True, group=True
                ),
                pruner=optuna.pruners.PercentilePruner(40, n_startup_trials=2, n_min_trials=2),
            )
        for parameters in self._space.first():
            self._study.enqueue_trial(parameters)
        self.fit, self.steps = Fit(seed, 0), search.trials
        self.best: Tensors = {}
        self._error: PassbandError | None = None

    @property
    def done(self) -> int:
        return len(self.fit.trials)

    @property
    def is_done(self) -> bool:
        return self.done >= self.steps or self._seconds_left() <= 0

    def step(self) -> None:
        """One trial. The first always runs to its end, and the budget is for the others."""
        start = time.monotonic()
        deadline = start + self._seconds_left() if self.best else float("inf")
        trial, settings = self._ask()
        record: dict[str, Any] = {"merit": None, "checks": [], "pruned": False}
        try:
            recipe = self._recipe(settings)
            with own_randomness(self._seed + trial.number):
                fitting = Fitting(recipe, *self._data, self._seed, self._place)
                while not (fitting.is_done or record["pruned"]):
                    fitting.step()
                    if fitting.done in _CHECKS:
                        record["checks"].append(fitting.merit)
                        trial.report(fitting.merit, fitting.done)
                        record["pruned"] = bool(trial.should_prune())
                    if time.monotonic() > deadline:
                        break
        except PassbandError as error:
            # One that diverges, or that the user's own settings rule out.
            self._error = self._error or error
        else:
            fit = fitting.fit
            if all(fitting.merit > t["merit"] for t in self.fit.trials if t["merit"] is not None):
                self.best = fitting.best
                self.fit = replace(fit, settings=to_settings(recipe), trials=self.fit.trials)
            record |= {
                "merit": fitting.merit,
                "settings": to_settings(recipe),
                "epochs": fit.epochs,
            }
            record |= {"score": fit.validation_score, "loss": fit.validation_loss}
        self._tell(trial, record)
        self.fit.trials.append(record | {"seconds": time.monotonic() - start})

    def finish(self) -> None:
        if self.fit.settings is None:
            raise self._error or PassbandError("no trial of the search could be trained")
        fitting = Fitting(Recipe(**self.fit.settings), *self._data, self._seed, self._place)
        fitting.best, fitting.fit = self.best, self.fit
        self.model, self.batches = fitting.model, fitting.batches
        fitting.finish()

    def checkpoint(self) -> Tensors:
        return self.best

    def resume(self, tensors: Tensors, fit: Fit) -> None:
        """The sampler is led through the finished trials, and so goes on as it would have."""
        self.best, self.fit = tensors, fit
        for record in fit.trials:
            trial, _ = self._ask()
            for epoch, merit in zip(_CHECKS, record["checks"], strict=False):
                trial.report(merit, epoch)
            self._tell(trial, record)

    def _seconds_left(self) -> float:
        return self._search.budget - sum(trial["seconds"] for trial in self.fit.trials[1:])

    def _recipe(self, settings: dict[str, Any]) -> Recipe:
        task, targets, _ = self._data
        rounded = {k: float(f"{v:.2g}") if isinstance(v, float) else v for k, v in settings.items()}
        return make_recipe(rounded | self._search.fixed, task, targets.classes is not None)

    def _ask(self) -> tuple[optuna.Trial, dict[str, Any]]:
        with _quiet():
            trial = self._study.ask()
            return trial, self._space.settings(trial)

    def _tell(self, trial: optuna.Trial, record: dict[str, Any]) -> None:
        state = TrialState.FAIL if record["merit"] is None else TrialState.COMPLETE
        with _quiet():
            self._study.tell(trial, record["merit"], state)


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
