"""Ridge regression whose every prediction is made without that item's own label."""

import numpy as np

from passband.base.arrays import Array

# As multiples of the mean eigenvalue of the inputs' Gram matrix.
_PENALTIES = np.array([1e-4, 1e-3, 1e-2, 0.1, 0.3, 1, 3, 10, 100])
# Dropout and early stopping keep a network from using the weak directions of sparse features. This
# least penalty does the same for the regression.
_LEAST_FOR_SPARSE = 0.1


class Ridge:
    """It is fitted on the first ``fitted`` rows, and predicts each of those from the others.

    Attributes:
        predicted: For all rows, under the penalty that does best on all of them.
        loss: Their mean squared error.
    """

    def __init__(self, inputs: Array, targets: Array, fitted: int, is_sparse: bool) -> None:
        self._fitted, self.mean = fitted, targets[:fitted].mean(axis=0)
        x, y = inputs - inputs[:fitted].mean(axis=0, dtype=np.float64), targets - self.mean
        powers, self._axes = _principal_axes(x[:fitted])
        self._rotated = rotated = x @ self._axes
        moments = rotated[:fitted].T @ y[:fitted]
        penalties = _PENALTIES[_PENALTIES >= _LEAST_FOR_SPARSE] if is_sparse else _PENALTIES
        shrinkages = 1 / (powers + penalties[:, None] * powers.sum() / max(len(powers), 1))
        leverages = shrinkages @ np.square(rotated[:fitted]).T + 1 / fitted
        self.loss = np.inf
        for shrinkage, leverage in zip(shrinkages, leverages, strict=True):
            weights = shrinkage[:, None] * moments
            found = rotated @ weights
            residuals = (y - found)[:fitted] / (1 - leverage[:, None])
            # Leaving an item out moves the mean away from its label. Undo that, or a regression
            # that knows nothing would score below chance.
            found[:fitted] = y[:fitted] * fitted / (fitted - 1) - residuals
            # A strong penalty shrinks all predictions alike. Rescale them, so that only their
            # pattern is judged.
            found *= max(np.vdot(found, y) / (np.vdot(found, found) + 1e-12 * y.size), 0)
            if (loss := float(np.square(found - y).mean())) < self.loss:
                self.loss, self.predicted = loss, found + self.mean
                self._solution = weights, shrinkage, residuals

    @property
    def weights(self) -> Array:
        """``(inputs, targets)``, for inputs less their mean."""
        return self._axes @ self._solution[0]

    def applied_to(self, others: Array) -> Array:
        """The same weights on a stack of other inputs, again without each row's own label."""
        (_, shrinkage, residuals), fitted = self._solution, self._fitted
        centres = others[:, :fitted].mean(axis=1, keepdims=True)
        direct = self.weights.astype(others.dtype)
        found = others @ direct - centres @ direct
        pulls = ((self._rotated[:fitted] * shrinkage) @ self._axes.T).astype(others.dtype)
        reach = np.einsum("knd,nd->kn", others[:, :fitted], pulls) - centres[:, 0] @ pulls.T
        found[:, :fitted] -= reach[..., None] * residuals
        return found.astype(np.float64)


def _principal_axes(x: Array) -> tuple[Array, Array]:
    """The eigenvalues of ``xᵀx`` that are more than rounding, and their eigenvectors."""
    is_wide = x.shape[0] < x.shape[1]
    powers, vectors = np.linalg.eigh(x @ x.T if is_wide else x.T @ x)
    # The inputs are of order one, and were worked out in float32.
    kept = powers > max(1e-9 * powers[-1], 1e-10 * len(x))
    powers, vectors = powers[kept], vectors[:, kept]
    return powers, x.T @ (vectors / np.sqrt(powers)) if is_wide else vectors
