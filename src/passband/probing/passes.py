"""Backward passes, shared among the routes that end at the same output."""

from collections.abc import Iterator

from torch import Tensor

from passband.nn.inputs.features import widened
from passband.probing.model_calls import Nodes
from passband.probing.pullback import Pullback
from passband.probing.tapping import Route, TappedRun


class Passes:
    def __init__(self, run: TappedRun, routes: list[Route], nodes: Nodes) -> None:
        self.routes, self.output, self._nodes = routes, run.outputs[routes[0].end], nodes
        self._taps = [run.taps[route.start] for route in routes]
        self._pullback = Pullback(self.output, self._taps)

    def __call__(self, cotangent: Tensor) -> list[Tensor]:
        """For each route, ``Jᵀz`` as ``(nodes, channels)``, up to a rotation of the channels."""
        gradients = self._pullback(cotangent.to(self.output).view(self.output.shape))
        whole = (
            self.output.new_zeros((tap.nodes, 1) if tap.nodes else tap.parts[0].shape)
            if gradient is None
            else gradient.detach()
            for gradient, tap in zip(gradients, self._taps, strict=True)
        )
        return [widened(self._nodes.rows(gradient)) for gradient in whole]  # type: ignore[arg-type]


def by_output(run: TappedRun, routes: list[Route], nodes: Nodes) -> Iterator[Passes]:
    groups: dict[int, list[Route]] = {}
    for route in routes:
        groups.setdefault(id(run.outputs[route.end]), []).append(route)
    return (Passes(run, group, nodes) for group in groups.values())
