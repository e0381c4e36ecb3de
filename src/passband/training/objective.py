"""The loss and the score of one split, on tensors."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from passband.base.arrays import Array
from passband.data.splits import Problem
from passband.training.fit import Fit


class Score(NamedTuple):
    score: float | None
    loss: float | None


class Objective(ABC):
    """Class weights and the values' scale come from the training items.

    Attributes:
        y: Every item's label, as the loss takes it.
        shift, scale: From the network's output to the user's units, or to the final logits.
    """

    y: Tensor

    def __init__(self, problem: Problem, prior: str) -> None:
        self._metric, self._test = problem.metric, problem.split.test
        outputs = problem.labels.kind.outputs
        self.shift, self.scale = np.zeros(outputs), np.ones(outputs)

    @abstractmethod
    def loss(self, output: Tensor, y: Tensor) -> Tensor: ...

    def mass(self, items: Array) -> float:
        """What the loss of these items is a mean over."""
        return len(items)

    def undone(self, output: Tensor) -> Tensor:
        """From the user's units back to those of the loss."""
        return ((output - torch.tensor(self.shift)) / torch.tensor(self.scale)).float()

    def score(self, output: Tensor, items: Array) -> Score:
        output, y = self._scored(output), self.y[items]
        found = self._metric.score(output.numpy(), y.numpy()), float(self.loss(output, y))
        return Score(*(value if np.isfinite(value) else None for value in found))

    def record_test(self, fit: Fit, output: Tensor) -> None:
        """From the outputs for the test items."""
        fit.test_score, fit.test_loss = self.score(output, self._test)
        if fit.test_score is not None:
            scored, y = self._scored(output).numpy(), self.y[self._test].numpy()
            fit.test_stderr = self._metric.variance(scored, y) ** 0.5

    def _scored(self, output: Tensor) -> Tensor:
        """The network's output as a metric takes it."""
        return output


class _CrossEntropy(Objective):
    def __init__(self, problem: Problem, prior: str) -> None:
        super().__init__(problem, prior)
        kind, y, split = problem.labels.kind, problem.labels.y, problem.split
        self.y = torch.tensor(y)
        self._offset: Tensor | None = None
        self._weights: Tensor | None = None
        self._odds: Tensor | None = None
        counts = np.bincount(y[split.train], minlength=len(kind.classes or ()))
        if problem.metric.balances_classes:
            self._weights = torch.tensor(1 / np.maximum(counts, 1), dtype=torch.float32)
        elif problem.metric.ranks_items:
            # Outputs are taken relative to the odds of the second class. If it is rare, a network
            # would otherwise spend a hundred epochs on learning those odds.
            self.shift = np.diff(np.log(counts))
            self._odds = torch.tensor([0, *self.shift], dtype=torch.float32)
        elif prior == "validation":
            # Bayes' rule. Half an item is added to each class, so that none becomes impossible.
            wanted = np.bincount(y[split.validation], minlength=len(counts))
            odds = np.log(wanted + 0.5) - np.log(counts + 0.5)
            odds = np.where(counts > 0, odds, odds.min())
            self.shift = (odds - odds[0])[-kind.outputs :]
            self._offset = torch.tensor(self.shift, dtype=torch.float32)

    def loss(self, output: Tensor, y: Tensor) -> Tensor:
        weights = None if self._weights is None else self._weights.to(output.device)
        logits, y = _all_logits(output), y.to(output.device)
        logits = logits if self._odds is None else logits + self._odds.to(output.device)
        return functional.cross_entropy(logits, y, weights, ignore_index=-1)

    def mass(self, items: Array) -> float:
        return len(items) if self._weights is None else float(self._weights[self.y[items]].sum())

    def _scored(self, output: Tensor) -> Tensor:
        return _all_logits(output if self._offset is None else output + self._offset)


class _SquaredError(Objective):
    def __init__(self, problem: Problem, prior: str) -> None:
        super().__init__(problem, prior)
        y, train = problem.labels.y, problem.split.train
        self.shift, spread = y[train].mean(axis=0), y[train].std(axis=0)
        self.scale = np.where(spread > 0, spread, 1)
        self.y = torch.tensor(((y - self.shift) / self.scale).astype("f"))

    def loss(self, output: Tensor, y: Tensor) -> Tensor:
        return functional.mse_loss(output, y.to(output.device))


_OBJECTIVES = {"classification": _CrossEntropy, "regression": _SquaredError}


def objective_of(problem: Problem, prior: str = "training") -> Objective:
    return _OBJECTIVES[problem.labels.kind.problem](problem, prior)


def merit(score: float | None, loss: float | None, items: int) -> float:
    """What ranks epochs and trials. With few items the score is coarse, so the loss counts more."""
    return (score or 0) - (loss or 0) / items**0.5


def _all_logits(output: Tensor) -> Tensor:
    """A single logit is the second class's, against 0 for the first."""
    return functional.pad(output, (1, 0)) if output.shape[1] == 1 else output
