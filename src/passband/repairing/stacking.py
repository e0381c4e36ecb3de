"""A weighted sum of signals, added to a model's outputs and fitted to some labels.

Each item is also predicted as if it had been left out of the fit, by one Newton step away from the
solution. For values that is exact, and for classes it is within a small part of the sampling error.
"""

from typing import NamedTuple

import numpy as np

from passband.base.arrays import Array

_MOST_STEPS = 30
# In nats, summed over the items.
_CONVERGED = 1e-3


class Stack(NamedTuple):
    weights: Array
    held_out: Array
    """Each item's outputs, under the weights that the other items give."""
    losses: Array
    """Of those outputs."""


def stack(
    outputs: Array, signals: Array, y: Array, penalties: Array, start: Array | None = None
) -> Stack:
    """Minimize the loss of ``outputs + signals @ w``, plus ``Σ penalties · w² / 2``.

    Args:
        outputs: ``(items, columns)``: logits, or values in units of their noise.
        signals: ``(items, columns, count)``.
        y: A class for each item, or a row of values.
    """
    flat = signals.reshape(-1, len(penalties))

    def at(weights: Array) -> tuple[float, Array]:
        found = outputs + (flat @ weights).reshape(outputs.shape)
        return float(losses(found, y).sum() + penalties @ weights**2 / 2), found

    weights = np.zeros(len(penalties)) if start is None else start
    loss, found = at(weights)
    for _ in range(_MOST_STEPS):
        errors, roots = _derivatives(found, signals, y)
        hessian = (tall := roots.reshape(flat.shape)).T @ tall + np.diag(penalties)
        gradient = errors.ravel() @ flat + penalties * weights
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < _CONVERGED:
            break
        while (tried := at(weights - step))[0] > loss + _CONVERGED:
            step /= 2
        weights, (loss, found) = weights - step, tried
    moves = np.linalg.solve(hessian - roots.mT @ roots, signals.mT @ errors[..., None])
    held_out = found + (signals @ moves)[..., 0]
    return Stack(weights, held_out, losses(held_out, y))


def losses(outputs: Array, y: Array) -> Array:
    """Each item's negative log-likelihood."""
    if y.ndim == 2:
        return np.square(outputs - y).sum(axis=1) / 2
    return -_log_softmax(outputs)[np.arange(len(y)), y]


def recentred(outputs: Array, constant: Array, y: Array) -> Array:
    """The outputs; or, if that lowers their loss, shifted so that their mean is the constant."""
    moved = outputs - outputs.mean(axis=0) + constant
    return min(outputs, moved, key=lambda each: losses(each, y).sum())


def _log_softmax(logits: Array) -> Array:
    # NumPy reduces over a short last axis slowly, so the classes come first here.
    by_class = np.ascontiguousarray(logits.T)
    by_class = by_class - by_class.max(axis=0)
    return (by_class - np.log(np.exp(by_class).sum(axis=0))).T


def _derivatives(outputs: Array, signals: Array, y: Array) -> tuple[Array, Array]:
    """The loss's gradient in the outputs; and for each item R, whose RᵀR is its Hessian in w."""
    if y.ndim == 2:
        return outputs - y, signals
    chances = np.exp(_log_softmax(outputs))
    roots = (signals - chances[:, None] @ signals) * np.sqrt(chances)[..., None]
    chances[np.arange(len(y)), y] -= 1
    return chances, roots
