"""Checking that autograd sees everything that the model computes.

A ``detach``, a conversion to NumPy or a cache hides a path from autograd, and gives a plausible
but wrong curve. So each Jacobian is compared with a finite difference. The input is first moved by
a random offset, since the user's own may lie on a tie or a kink, where there is no derivative. A
random model fails the comparison too; running it under two seeds tells the two cases apart.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from passband.probing.model_calls import ModelCall
from passband.probing.probed_model import ProbedModel
from passband.probing.pullback import Pullback
from passband.probing.survey import Survey
from passband.probing.tapping import MODEL, Route, tapped

_RANK = 4
_OFFSET = 0.5
_HIDDEN_SHARE = 0.02
_NO_GRADIENT = "no gradient reaches the input: it is cached, detached, unused or under no_grad"
_HIDDEN_PATH = "autograd misses part of it, as it does after detach(), .data or NumPy"


@dataclass
class GradientCheck:
    faults: dict[Route, str] = field(default_factory=dict)
    """Why each of the routes that failed cannot be measured."""
    first_random: str | None = None
    """The label of the earliest output that changes with the seed."""
    same_as: dict[Route, Route] = field(default_factory=dict)
    """For a route with the same input and output tensors as an earlier route: that route."""


def check(
    probed: ProbedModel, call: ModelCall, survey: Survey, routes: list[Route]
) -> GradientCheck:
    found = GradientCheck()
    whole = [route for route in routes if route.start == MODEL]
    _Difference(probed, call, survey, MODEL).check(whole, routes, found)
    for route in routes:
        # If the route from the model's input through a layer passed, the layer needs no check.
        depth = Route(MODEL, route.end)
        if route.start != MODEL and (depth not in whole or depth in found.faults):
            _Difference(probed, call, survey, route.start).check([route], [], found)
    return found


class _Difference:
    """Runs the model with one input at ``x + offset + t·step``. Both have low rank, for speed."""

    def __init__(self, probed: ProbedModel, call: ModelCall, survey: Survey, start: str) -> None:
        self._model, self._start = (probed, call, survey), start
        self._step: tuple[Tensor, Tensor]

    def check(self, routes: list[Route], all_routes: list[Route], found: GradientCheck) -> None:
        if not routes:
            return
        moved = self._outputs(1, draw=1)
        doubted = self._doubted(routes, moved, {}, all_routes, found)
        if not doubted:
            return
        here, again, other = (self._outputs(0, draw) for draw in (0, 0, 1))
        changing = [end for end in here if _differ(here[end], other.get(end))]
        if changing and found.first_random is None:
            found.first_random = changing[0]
        # An output that changes even under the same seed has no finite difference to compare.
        doubted = [route for route in doubted if not _differ(here[route.end], again.get(route.end))]
        moved, further = self._outputs(1, 0), self._outputs(2, 0)
        smooth = {end: _is_linear(here[end], moved[end], further[end]) for _, end in doubted}
        for route in self._doubted(doubted, moved, smooth, [], found):
            found.faults[route] = _HIDDEN_PATH

    def _doubted(
        self,
        routes: list[Route],
        moved: dict[str, Tensor],
        trusted: dict[str, Tensor],
        all_routes: list[Route],
        found: GradientCheck,
    ) -> list[Route]:
        """The routes whose Jacobian J does not explain the change Δ in their output.

        If ``Δ = J step``, then ``⟨Δ, Δ⟩ = ⟨JᵀΔ, step⟩``. Only the ``trusted`` entries of Δ count.
        """
        doubted = []
        with tapped(*self._model, nudge=self._nudge(0)) as run:
            first: dict[Any, Route] = {}
            for route in all_routes:
                ends = id(run.taps.get(route.start, route)), id(run.outputs.get(route.end, route))
                if first.setdefault(ends, route) != route:
                    found.same_as[route] = first[ends]
            for route in routes:
                output, tap = run.outputs[route.end], run.taps.get(route.start)
                is_comparable = route.end in moved and moved[route.end].shape == output.shape
                change = (moved[route.end] - output if is_comparable else output * 0).detach()
                change = (change * trusted.get(route.end, 1)).nan_to_num(0, 0, 0)
                size = float(change.double().norm())
                try:
                    pullback = Pullback(output, [tap] if tap else [])
                    gradient = pullback(change / (size or 1))[0] if tap else None
                except RuntimeError as error:
                    found.faults[route] = f"autograd fails on it: {str(error).splitlines()[0]}"
                    continue
                if gradient is None:
                    found.faults[route] = _NO_GRADIENT
                    continue
                left, right = self._step
                right = right if (basis := pullback.basis(0)) is None else right @ basis
                predicted = float((gradient.reshape(len(left), -1) @ right.T * left).sum())
                allowed = _HIDDEN_SHARE * size + _rounding(output) ** 2 / (size or 1)
                if abs(predicted - size) > allowed or not is_comparable:
                    doubted.append(route)
        return doubted

    def _outputs(self, t: float, draw: int) -> dict[str, Tensor]:
        with tapped(*self._model, draw, self._nudge(t)) as run:
            return {end: output.detach() for end, output in run.outputs.items()}

    def _nudge(self, t: float) -> Any:
        def nudged(x: Tensor) -> Tensor:
            flat = x.reshape(-1, x.shape[-1] if x.ndim > 1 else 1)
            random = torch.Generator().manual_seed(0)
            left, right = (
                torch.rand(shape, generator=random).to(x)
                for shape in ((2, len(flat), _RANK), (2, _RANK, flat.shape[1]))
            )
            scale = float(torch.linalg.vector_norm(x.detach())) / math.sqrt(x.numel()) or 1.0
            length = scale * min(torch.finfo(x.dtype).eps ** 0.45, _OFFSET / 50)
            self._step = length * (2 * left[1] - 1), 2 * right[1] - 1
            # The offset is positive, so that a root or a logarithm of x stays defined.
            rows = torch.cat([_OFFSET * scale * left[0], t * self._step[0]], 1)
            return torch.addmm(flat, rows, torch.cat([right[0], self._step[1]])).view(x.shape)

        return self._start, nudged


def _rounding(output: Tensor) -> float:
    """A generous bound on the norm of an output's rounding errors."""
    finite = output.detach().double().nan_to_num(0, 0, 0)
    return 16 * torch.finfo(output.dtype).eps * float(finite.norm())


def _differ(one: Tensor, other: Tensor | None) -> bool:
    if other is None or one.shape != other.shape:
        return True
    return float((one - other).double().norm()) > _rounding(one)


def _is_linear(here: Tensor, moved: Tensor, further: Tensor) -> Tensor:
    """Which entries change equally over two equal steps. Others jump, as when a top-k changes."""
    if not here.shape == moved.shape == further.shape:
        return torch.zeros_like(here)
    first, second = moved - here, further - moved
    return (second - first).abs() <= _HIDDEN_SHARE / 2 * first.abs()
