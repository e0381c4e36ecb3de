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
        self._low_rank = [LowRankGradient(tap.edge.node, users, tap.shape) for tap in taps]
        self.bases = [short.basis for short in self._low_rank]
        self._edges: list[GradientEdge] = []
        for tap, short in zip(taps, self._low_rank, strict=True):
            narrow = [GradientEdge(node, 0) for node in short.products]
            self._edges += [tap.edge] if short.basis is None else narrow

    def __call__(self, cotangent: Tensor) -> list[Any]:
        if not self._output.requires_grad:
            return [None] * len(self._low_rank)
        options: dict[str, Any] = {"retain_graph": True, "allow_unused": True}
        found = iter(torch.autograd.grad(self._output, self._edges, cotangent, **options))
        return [
            next(found)
            if short.basis is None
            else short.gradient([*islice(found, len(short.products))])
            for short in self._low_rank
        ]


def _users(output: Tensor) -> dict[Any, list[Use]]:
    """For each autograd node that leads to the output: the nodes that use it, and where."""
    users = defaultdict(list)
    waiting = [output.grad_fn] if output.grad_fn else []
    while waiting:
        node = waiting.pop()
        for position, (source, _) in enumerate(node.next_functions):
            if source is not None:
                if source not in users:
                    waiting.append(source)
                users[source].append((node, position))
    return dict(users)
