"""Fitting some of the terms on the validation nodes, and the gain that can be promised from it.

Every figure is cross-validated: each node is scored under coefficients that were fitted without it.
"""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from passband.base.arrays import Array
from passband.repairing.stacking import Stack, losses, recentred, stack
from passband.repairing.targets import Targets
from passband.repairing.terms import SCALE, Candidates, RepairTerm

# A term is scaled to a size of one, and its coefficient is penalized toward zero: toward the model
# as it is. The penalty that cross-validates best is taken.
_PENALTIES = 100.0, 10.0, 1.0
_SCALE_PENALTY = 0.1
# Classes beyond the commonest few get no offset of their own.
_MOST_OFFSETS = 16
# In standard errors: how clearly the terms must lower the loss, and raise the score.
_CLEAR_LOSS, _CLEAR_GAIN = 2.0, 0.5
_NEGLIGIBLE = 0.001
# Logits, and values in their noise, are of order one and were worked out in float32.
_ROUNDING = 1e-5


class ScoreGain(NamedTuple):
    value: float = 0.0
    stderr: float = 0.0


class FittedTerms(NamedTuple):
    """The repaired outputs are ``outputs + Σ coefficient · term + bias``."""

    gain: ScoreGain
    """Zero, with no coefficients, if nothing is clearly to be gained."""
    coefficients: dict[RepairTerm, float]
    bias: Array


class Headroom:
    def __init__(self, candidates: Candidates, targets: Targets) -> None:
        self._candidates, self._targets = candidates, targets
        self._outputs, self._y = candidates.outputs, targets.y
        self._unit = np.ones(self._outputs.shape[1])
        if not targets.are_classes:
            # Values are measured in their noise: the model's error, or at most their own spread.
            spread = targets.y.std(axis=0)
            noise = np.minimum((targets.y - self._outputs).std(axis=0), spread)
            self._unit = np.maximum(noise, 1e-6 * spread)
            self._outputs, self._y = self._outputs / self._unit, targets.y / self._unit
        self._shift = np.zeros(len(self._unit))
        if targets.metric.balances_classes and not targets.metric.ranks_items:
            # The fit gives probabilities. This metric is best served by treating all classes as
            # equally common.
            self._shift = -targets.best_constant(targets.y)
        self._scaled = {term: self._standardized(v) for term, v in candidates.values.items()}

    @property
    def terms(self) -> list[RepairTerm]:
        return [term for term in self._scaled if term != SCALE]

    def fit(self, terms: Iterable[RepairTerm]) -> FittedTerms:
        terms = [SCALE, *terms]
        signals = np.concatenate([self._signals(terms), self._offsets], axis=2)
        best, start = None, None
        for penalty in _PENALTIES:
            penalties = np.r_[_SCALE_PENALTY, np.full(signals.shape[2] - 1, penalty)]
            found = stack(self._start, signals, self._y, penalties, start)
            if best is not None and found.losses.sum() >= best.losses.sum():
                break
            best, start = found, found.weights
        assert best is not None
        gain = self._promise(best, self._candidates.outputs)
        if not gain.value:
            return FittedTerms(gain, {}, np.zeros(len(self._unit)))
        weights, offsets = np.split(best.weights, [len(terms)])
        each = zip(terms, weights, strict=True)
        coefficients = {term: float(weight / self._scaled[term][1]) for term, weight in each}
        means = sum(c * self._candidates.values[t].mean(axis=0) for t, c in coefficients.items())
        shift = (self._start - self._outputs)[0] + self._offsets[0] @ offsets
        return FittedTerms(gain, coefficients, self._final(shift) - means)

    def added(self, terms: list[RepairTerm], beyond: list[RepairTerm] | None = None) -> ScoreGain:
        """What these terms add to the model, or to the model with the terms ``beyond``.

        What a mere change of scale and offsets would add is not credited to them.
        """
        base = self._rescaled if beyond is None else self._with(beyond)
        before = max(self._final(base.held_out), self._candidates.outputs, key=self._targets.score)
        return self._promise(self._with([*terms, *(beyond or [])]), before, base)

    def _with(self, terms: list[RepairTerm]) -> Stack:
        penalties = np.r_[_SCALE_PENALTY, np.full(len(terms), _PENALTIES[1])]
        signals = self._signals([SCALE, *terms])
        return stack(self._rescaled.held_out, signals, self._y, penalties)

    def _promise(self, found: Stack, before: Array, base: Stack | None = None) -> ScoreGain:
        """Zero unless the terms tell the nodes apart, and so zero for labels that are shuffled."""
        least = min((base or self._rescaled).losses, losses(self._outputs, self._y), key=np.sum)
        saved = least - found.losses
        is_real = saved.mean() > _CLEAR_LOSS * saved.std(ddof=1) / np.sqrt(len(saved))
        targets = self._targets
        gain, stderr = targets.metric.gain(self._final(found.held_out), before, targets.y)
        if not (is_real and gain > max(_CLEAR_GAIN * stderr, _NEGLIGIBLE)):
            return ScoreGain()
        # The promise is about other nodes, which are a sample too.
        return ScoreGain(gain, stderr * float(np.sqrt(1 + len(targets.y) / targets.others)))

    @cached_property
    def _rescaled(self) -> Stack:
        """The model with a new scale and new offsets, which say nothing new about any one node."""
        signals = np.concatenate([self._signals([SCALE]), self._offsets], axis=2)
        return stack(self._start, signals, self._y, np.full(signals.shape[2], _SCALE_PENALTY))

    @cached_property
    def _start(self) -> Array:
        """Where each fit starts from."""
        constant = self._targets.best_constant(self._targets.train_y) / self._unit
        return recentred(self._outputs, constant, self._y)

    def _final(self, fitted: Array) -> Array:
        return fitted * self._unit + self._shift

    @cached_property
    def _offsets(self) -> Array:
        nodes, width = self._outputs.shape
        sizes = np.abs(self._targets.columns(self._targets.train_y)).sum(axis=0)
        chosen = np.eye(width)[:, np.argsort(-sizes, kind="stable")[:_MOST_OFFSETS]]
        # Each has a size of one, as the terms have.
        return np.broadcast_to(chosen * np.sqrt(width), (nodes, *chosen.shape))

    def _signals(self, terms: list[RepairTerm]) -> Array:
        return np.stack([self._scaled[term][0] for term in terms], axis=2)

    def _standardized(self, values: Array) -> tuple[Array, float]:
        """Centred and of size one, and its former size. A term that is mere rounding becomes 0."""
        centred = (values - values.mean(axis=0)) / self._unit
        size = float(np.sqrt(np.square(centred).mean()))
        size = size if size > _ROUNDING else np.inf
        return centred / size, size
