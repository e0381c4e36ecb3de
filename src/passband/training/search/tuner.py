"""A search on one split, in a way that can stop and go on after any trial."""

import time
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from passband.advisor.advising import advise_on
from passband.base.errors import PassbandError, UnavailableError
from passband.base.seeding import own_randomness
from passband.data.splits import Problem
from passband.designs.base.edge_use import EDGE_SETTINGS
from passband.training.config import SearchConfig, TrainConfig
from passband.training.defaults import make_config
from passband.training.fit import Fit, Tensors
from passband.training.objective import merit, objective_of
from passband.training.runtime import Runtime
from passband.training.search.space import SPACES
from passband.training.search.study import CHECKS, Study
from passband.training.trainer import Trainer

# The best of many trials owes part of its merit to luck: about this much, divided by the square
# root of the number of validation items.
_LUCK = 0.3


class Tuner:
    """It is run like a ``Trainer``. The test split is scored once, for the final ensemble.

    Attributes:
        best: The leading trials' weights, under their numbers; in the end, the ensemble's.
    """

    def __init__(self, search: SearchConfig, problem: Problem, seed: int, runtime: Runtime) -> None:
        self._search, self._problem, self._seed, self._runtime = search, problem, seed, runtime
        asked = {name: value for name, value in search.fixed.items() if name in EDGE_SETTINGS}
        advice = None if search.model else advise_on(problem, seed, runtime.device, None, asked)
        self._study = Study(SPACES[problem.task.item](problem.task, advice, search.model), seed)
        self.fit, self.steps = Fit(seed, 0), search.limits["trials"]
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
        asked, record = self._study.ask(), {"merit": None, "checks": list[float]()}
        try:
            with own_randomness(self._seed + self.done):
                self._try(self._config(*asked), deadline, record)
        except UnavailableError:
            raise
        except PassbandError as error:
            # The trial diverged, or the user's own settings rule its design out.
            self._error = self._error or error
        self._study.tell(record["merit"])
        self.fit.trials.append(record | {"seconds": time.monotonic() - start})
        kept = tuple(f"{number}." for number in self._leaders())
        self.best = {name: tensor for name, tensor in self.best.items() if name.startswith(kept)}

    def finish(self) -> None:
        """Average as many of the leaders as do not clearly spoil the validation result."""
        if not (leaders := self._leaders()):
            raise self._error or PassbandError("no trial of the search could be trained")
        outputs, sizes = zip(*map(self._reload, leaders), strict=True)
        means = [torch.stack(outputs[: k + 1]).mean(0) for k in range(len(outputs))]
        objective, (_, validation, test) = objective_of(self._problem), self._problem.split
        scores = [objective.score(objective.undone(m[validation]), validation) for m in means]
        merits = [merit(*score, len(validation)) for score in scores]
        least = merits[0] - _LUCK / len(validation) ** 0.5
        last = max(k for k, found in enumerate(merits) if found >= least)
        members = [self.fit.trials[number] for number in leaders[: last + 1]]
        self._outputs = means[last]
        self.best = {
            f"members.{place}.{name}": tensor
            for place, number in enumerate(leaders[: last + 1])
            for name, tensor in self._weights(number).items()
        }
        self.fit = fit = replace(
            self.fit,
            parameters=sum(sizes[: last + 1]),
            best_epoch=members[0]["best_epoch"],
            members=[member["settings"] for member in members],
        )
        fit.validation_score, fit.validation_loss = scores[last]
        if len(test):
            objective.record_test(fit, objective.undone(self._outputs[test]))

    def outputs(self) -> Tensor:
        return self._outputs

    def checkpoint(self) -> Tensors:
        return self.best

    def resume(self, tensors: Tensors, fit: Fit) -> None:
        """The sampler is led through the finished trials, and so goes on as it would have."""
        self.best, self.fit = tensors, fit
        for record in fit.trials:
            self._study.ask()
            for epoch, found in zip(CHECKS, record["checks"], strict=False):
                self._study.lags(epoch, found)
            self._study.tell(record["merit"])

    def _try(self, config: TrainConfig, deadline: float, record: dict[str, Any]) -> None:
        trainer = self._trainer(config)
        while not trainer.is_done:
            trainer.step()
            if trainer.done in CHECKS:
                record["checks"].append(trainer.merit)
                if self._study.lags(trainer.done, trainer.merit):
                    break
            if time.monotonic() > deadline:
                break
        fit = trainer.fit
        record |= {"merit": trainer.merit, "settings": config.to_dict()}
        record |= {"score": fit.validation_score, "loss": fit.validation_loss}
        record |= {"epochs": fit.epochs, "best_epoch": fit.best_epoch}
        self.best |= {f"{self.done}.{name}": tensor for name, tensor in trainer.best.items()}
        if all(trainer.merit > self.fit.trials[number]["merit"] for number in self._leaders()):
            self.fit.history = fit.history

    def _leaders(self) -> list[int]:
        merits = {n: t["merit"] for n, t in enumerate(self.fit.trials) if t["merit"] is not None}
        return sorted(merits, key=lambda number: -merits[number])[: self._search.limits["ensemble"]]

    def _weights(self, number: int) -> Tensors:
        own = f"{number}."
        return {n.removeprefix(own): t for n, t in self.best.items() if n.startswith(own)}

    def _reload(self, number: int) -> tuple[Tensor, int]:
        """A trial's outputs for all items, and its number of weights."""
        trainer = self._trainer(self._search.member(self.fit.trials[number]["settings"]))
        trainer.model.eval().load_state_dict(self._weights(number))
        return trainer.outputs(), trainer.fit.parameters

    def _trainer(self, config: TrainConfig) -> Trainer:
        return Trainer(config, self._problem, self._seed, self._runtime)

    def _seconds_left(self) -> float:
        return self._search.limits["budget"] - sum(
            trial["seconds"] for trial in self.fit.trials[1:]
        )

    def _config(self, model: Any, settings: dict[str, Any]) -> TrainConfig:
        rounded = {k: float(f"{v:.2g}") if isinstance(v, float) else v for k, v in settings.items()}
        return make_config(model, {**rounded, **self._search.fixed}, self._problem)
