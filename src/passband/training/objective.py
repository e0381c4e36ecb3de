"""The loss and the score of one split, on tensors."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from passband.base.arrays import Array
from passband.data.metrics import METRICS
from passband.data.splits import Split
from passband.data.targets import Targets


class Score(NamedTuple):
    score: float | None
    loss: float | None


class Objective:
    """Class weights and the values' scale come from the training items.

    Attributes:
        shift, scale: From the network's output to the user's units, or to the final logits.
    """

    def __init__(self, targets: Targets, split: Split, prior: str = "training") -> None:
        self._targets, y, train = targets, targets.y, split.train
        self._offset: Tensor | None = None
        self._weights: Tensor | None = None
        self.shift, self.scale = np.zeros(targets.outputs), np.ones(targets.outputs)
        if targets.classes is None:
            self.shift, spread = y[train].mean(axis=0), y[train].std(axis=0)
            self.scale = np.where(spread > 0, spread, 1)
            return
        counts = np.bincount(y[train], minlength=len(targets.classes))
        if targets.metric != "accuracy":
            self._weights = torch.tensor(1 / np.maximum(counts, 1), dtype=torch.float32)
        elif prior == "validation":
            # Bayes' rule, with half an item more in each class.
            wanted = np.bincount(y[split.validation], minlength=len(counts))
            odds = np.log(wanted + 0.5) - np.log(counts + 0.5)
            odds = np.where(counts > 0, odds, odds.min())
            self.shift = (odds - odds[0])[-targets.outputs :]
            self._offset = torch.tensor(self.shift, dtype=torch.float32)

    @cached_property
    def y(self) -> Tensor:
        y = self._targets.y
        return torch.tensor(y if y.ndim == 1 else ((y - self.shift) / self.scale).astype("f"))

    def loss(self, output: Tensor, y: Tensor) -> Tensor:
        y = y.to(output.device)
        if y.ndim == 2:
            return functional.mse_loss(output, y)
        weights = None if self._weights is None else self._weights.to(output.device)
        return functional.cross_entropy(all_logits(output), y, weights, ignore_index=-1)

    def undone(self, output: Tensor) -> Tensor:
        """From the user's units back to those of the loss."""
        return ((output - torch.tensor(self.shift)) / torch.tensor(self.scale)).float()

    def mass(self, items: Array) -> float:
        """What the loss of these items is a mean over."""
        return len(items) if self._weights is None else float(self._weights[self.y[items]].sum())

    def score(self, output: Tensor, items: Array) -> Score:
        y = self.y[items]
        output = output if self._offset is None else output + self._offset
        found = METRICS[self._targets.metric](
            (output if y.ndim == 2 else all_logits(output)).numpy(), y.numpy()
        )
        loss = float(self.loss(output, y))
        return Score(*(value if np.isfinite(value) else None for value in (found, loss)))


def merit(score: float | None, loss: float | None, items: int) -> float:
    """The score, less the loss as far as few items leave the score in doubt."""
    return (score or 0) - (loss or 0) / items**0.5


def all_logits(output: Tensor) -> Tensor:
    """A single logit is the second class's, against 0 for the first."""
    return functional.pad(output, (1, 0)) if output.shape[1] == 1 else output
