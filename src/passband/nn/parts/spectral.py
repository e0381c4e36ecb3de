"""Spectral designs: their own recurrence if they have one, else a Chebyshev series."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from passband.base.arrays import Array, to_array
from passband.base.errors import PassbandError
from passband.designs.base.basis import Basis
from passband.designs.cayley import Cayley
from passband.graph import series
from passband.graph.laplacians import Laplacian
from passband.graph.operators import Polynomial
from passband.nn.filtering import Series, apply_series
from passband.nn.inputs.lambda_max import true_lambda_max
from passband.nn.inputs.matrices import laplacian, scaled_laplacian
from passband.nn.inputs.undirected import require_undirected
from passband.nn.ops.sparse import Steps, as_steps
from passband.nn.parts.part import Call, Part

_TOLERANCES = {torch.float32: 1e-5, torch.float64: 1e-9}
_MOST_REMEMBERED = 64
_SAMPLE = np.linspace(0, 1, 64)


class Curves(Part):
    design: Basis

    def __init__(self, design: Basis, kind: Laplacian, tolerance: float | None) -> None:
        super().__init__(design)
        self.kind, self.tolerance = kind, tolerance
        self._is_fitted = design.recurrence() is None
        self._memo: dict[Any, Any] = {}

    def convolve(self, call: Call, x: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        return apply_series(self._series(call), x, weights, bias)

    def operators(self, call: Call) -> list[Any]:
        matrix, steps, mixing = self._series(call)
        return Polynomial.family(
            matrix.to_scipy(), steps, None if mixing is None else to_array(mixing)
        )

    def _series(self, call: Call) -> Series:
        edges, design, top = call.edges, self.design, self.kind.bound
        if self._is_fitted:
            require_undirected(edges, design.label)
        if design.relative:
            largest = self._lambda_max(call)
            matrix = scaled_laplacian(edges, self.kind.normalization, largest, call.batch)
            return Series(matrix, *self._expansion(1.0, call.x))
        if top is None and (self._is_fitted or design.highest_frequency < math.inf):
            with torch.no_grad():
                top = _rounded_up(1.001 * float(self._lambda_max(call).max()) or 1.0)
        if top is not None and top > design.highest_frequency:
            raise PassbandError(
                f"{design.label} was stored for frequencies up to {design.highest_frequency:.3g}, "
                f"and this graph's reach {top:.3g}"
            )
        return Series(laplacian(edges, self.kind), *self._expansion(top or 2.0, call.x))

    def _lambda_max(self, call: Call) -> Tensor:
        given = call.lambda_max
        return true_lambda_max(call.edges, self.kind, call.batch) if given is None else given

    def _expansion(self, top: float, like: Tensor) -> tuple[Steps, Tensor | None]:
        """The steps in the matrix, and how the supports mix the terms, for a spectrum up to top."""
        design = self.design

        def build() -> tuple[Steps, Tensor | None]:
            if recurrence := design.recurrence():
                steps, mixing = recurrence
            else:
                mixing = self._fit(design, top, like.dtype)
                steps = series.shifted_steps(mixing.shape[1], top)
            if design.relative:
                # The matrix is 2x - 1, for x = λ/λmax.
                steps = np.reshape(steps, (-1, 3)) @ [[0.5, 0.5, 0], [0, 1, 0], [0, 0, 1]]
            if mixing is None:
                return as_steps(steps), None
            return as_steps(steps), torch.tensor(mixing, dtype=like.dtype, device=like.device)

        sample = design.shapes(_SAMPLE * top).tobytes() if design.may_change else None
        return self._remember((top, like.dtype, like.device, sample), build)

    def _fit(self, design: Basis, top: float, dtype: torch.dtype) -> Array:
        fit = design.fit_up_to(top, self.tolerance or _TOLERANCES[dtype])
        limit = self.tolerance or _TOLERANCES[torch.float32]
        if fit.error > limit:
            raise PassbandError(series.too_sharp(self.design.label, fit.error, limit))
        return fit.coefficients

    def _remember(self, key: Any, build: Callable[[], Any]) -> Any:
        value = self._memo.get(key)
        if value is None:
            with torch.inference_mode(False):
                value = build()
            self._memo = {**(self._memo if len(self._memo) < _MOST_REMEMBERED else {}), key: value}
        return value

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_memo": {}}


class ZoomedCurves(Curves):
    """CayleyNet's curves, whose zoom h is learned as its logarithm, and so stays positive."""

    design: Cayley

    def __init__(self, design: Cayley, kind: Laplacian, tolerance: float | None) -> None:
        super().__init__(design, kind, tolerance)
        self.log_zoom = torch.nn.Parameter(torch.empty(()))

    def reset_parameters(self) -> None:
        torch.nn.init.constant_(self.log_zoom, math.log(self.design.h))

    def curves(self, frequencies: Tensor, lambda_max: float) -> Tensor:
        zoom = self.log_zoom.cpu().double().exp()
        return self.design.at_zoomed(zoom * frequencies, torch)

    def _expansion(self, top: float, like: Tensor) -> tuple[Steps, Tensor]:
        zoom = math.exp(self.log_zoom.detach())
        if not 0 < zoom < 1e9:
            raise PassbandError(f"the learned zoom has become {zoom}; lower the learning rate")
        # A larger zoom needs more terms. Counting them for a slightly larger zoom saves a new fit
        # after every step of training.
        bound = _rounded_up(zoom)

        def build() -> tuple[Steps, Tensor]:
            terms = self._fit(replace(self.design, h=bound), top, like.dtype).shape[1]
            points = torch.from_numpy((series.points(2 * terms) + 1) * top / 2)
            return as_steps(series.shifted_steps(terms, top)), points

        steps, points = self._remember((bound, top, like.dtype), build)
        mixing = series.to_coefficients(self.curves(points, top), torch)[:, : len(steps) + 1]
        return steps, mixing.to(like.dtype).to(like.device)


def _rounded_up(value: float) -> float:
    """To the next of eight steps in each doubling.

    The steps avoid round numbers, where rounding errors would flip between two of them.
    """
    return 2 ** ((math.ceil(8 * math.log2(value) - 0.5) + 0.5) / 8)
