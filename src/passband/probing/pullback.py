"""Backward passes from one output to some inputs."""

from collections import defaultdict
from itertools import islice
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import GradientEdge

from passband.probing.low_rank import LowRankGradient, Use
from passband.probing.tapping import Tap


class Pullback:
    """``Jᵀz`` for each tap, or None for one that the output does not depend on.

    Attributes:
        bases: For each tap, the orthonormal ``(in, k)`` basis that its gradient is given in, or
            None for the input's own channels.
    """

    def __init__(self, output: Tensor, taps: list[Tap]) -> None:
        self._output, users = output, _users(output)
        self._ways = [LowRankGradient(tap.edge.node, users, tap.shape) for tap in taps]
        self.bases = [way.basis for way in self._ways]
        self._edges: list[GradientEdge] = []
        for tap, way in zip(taps, self._ways, strict=True):
            narrow = [GradientEdge(node, 0) for node in way.products]
            self._edges += [tap.edge] if way.basis is None else narrow

    def __call__(self, cotangent: Tensor) -> list[Any]:
        if not self._output.requires_grad:
            return [None] * len(self._ways)
        options: dict[str, Any] = {"retain_graph": True, "allow_unused": True}
        found = iter(torch.autograd.grad(self._output, self._edges, cotangent, **options))
        return [
            next(found) if way.basis is None else way.gradient([*islice(found, len(way.products))])
            for way in self._ways
        ]


def _users(output: Tensor) -> dict[Any, list[Use]]:
    """For each node below the output: the nodes that take its result, and as which argument."""
    users = defaultdict(list)
    waiting = [output.grad_fn] if output.grad_fn else []
    while waiting:
        node = waiting.pop()
        for position, (source, _) in enumerate(node.next_functions):
            if source is not None:
                waiting += [source] * (source not in users)
                users[source].append((node, position))
    return dict(users)
