"""The one filter under which a regression predicts best."""

from collections.abc import Callable

import numpy as np

from passband.advisor.filtered import Filtered
from passband.analysis.ridge import Ridge
from passband.base.arrays import Array
from passband.graph import series

TERMS, _ROUNDS = 11, 2
# All-pass, low-pass, and both ends of the spectrum.
_STARTS = (np.ones_like, lambda x: ((1 - x) / 2) ** 3, np.square)
# The k-th coefficient is penalized by this times k² times the noise's variance, so few or noisy
# labels give a smooth curve.
_ROUGHNESS = 1.0


class LearnedCurve:
    """It alternates between fitting the weights under a curve and the curve for those weights.

    Attributes:
        shared, for_each_output: The predictions under that curve, and under one for each output.
    """

    def __init__(self, filtered: Filtered, targets: Array, fit: Callable[[Array], Ridge]) -> None:
        def regress(coefficients: Array) -> Ridge:
            return fit(filtered.by_series(coefficients))

        starts = (series.to_coefficients(start(series.points(TERMS))) for start in _STARTS)
        ridge, curve = min(((regress(s), s) for s in starts), key=lambda each: each[0].loss)
        loss, mean = np.inf, ridge.mean
        for turn in range(_ROUNDS):
            ridge = regress(curve) if turn else ridge
            # Each term's predictions are made without the item's own label, or the curve would be
            # fitted to what the regression has memorized.
            by_term = ridge.applied_to(filtered.terms[:TERMS]).transpose(1, 2, 0)
            curve, found, covariance = _combine(by_term, targets - mean, curve, ridge.loss)
            if (own := np.square(found + mean - targets).mean()) < loss:
                loss, best, self.shared = own, by_term, found + mean
                self._series, self._covariance = curve, covariance
        each = zip(best.swapaxes(0, 1)[:, :, None], (targets - mean).T[..., None], strict=True)
        found = np.hstack([_combine(x, y, self._series, loss)[1] for x, y in each])
        self.for_each_output = found + mean

    @property
    def unit_series(self) -> Array:
        """The curve's Chebyshev coefficients, scaled to a length of one."""
        return self._series / (np.linalg.norm(self._series) or 1)

    def at(self, x: Array) -> Array:
        """At even steps of ``λ - 1``.

        Few eigenvalues lie near 0 and 2, so a rise or fall there is kept only as far as it exceeds
        its own uncertainty.
        """
        terms, last = np.polynomial.chebyshev.chebvander(x, TERMS - 1), len(x) - 1
        values = terms @ self._series
        for inner, outer in ((2, 1), (1, 0), (last - 2, last - 1), (last - 1, last)):
            step = terms[outer] - terms[inner]
            rise, variance = step @ self._series, step @ self._covariance @ step
            values[outer] = values[inner] + rise**3 / (rise**2 + 4 * variance + 1e-300)
        return values


def _combine(by_term: Array, targets: Array, near: Array, noise: float) -> tuple[Array, ...]:
    """The curve that best sums ``(items, outputs, terms)``; predictions; its covariance."""
    x, y = by_term.reshape(-1, TERMS), targets.ravel()
    start = x @ near
    scale = max(start @ y / (start @ start + 1e-12 * len(y)), 0)
    size = scale**2 * (near @ near) + 1e-12
    prior = _ROUGHNESS * (noise + 1e-9) / size * (1 + np.arange(TERMS)) ** 2
    inverse = np.linalg.inv(x.T @ x + np.diag(prior))
    curve = scale * near + inverse @ (x.T @ (y - scale * start))
    # An item's outputs are left out together, to first order.
    residuals = (y - x @ curve).reshape(targets.shape)
    leverage = ((x @ inverse) * x).sum(axis=1).reshape(targets.shape)
    pull = np.einsum("ict,ic->it", by_term, residuals / (1 - np.minimum(leverage, 0.99))) @ inverse
    return curve, np.einsum("ict,it->ic", by_term, curve - pull), noise * inverse
