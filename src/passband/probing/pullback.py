"""Backward passes from one output to some inputs."""

from collections import defaultdict
from itertools import islice
from typing import Any

import torch
from torch import Tensor
from torch.autograd.graph import GradientEdge

from passband.probing.low_rank import LowRankGradient, Use
from passband.probing.packing import Packing
from passband.probing.tapping import Tap


class Pullback:
    """``Jᵀz`` for each tap, or None for one that the output does not depend on."""

    def __init__(self, output: Tensor, taps: list[Tap]) -> None:
        self._output, self._taps, users = output, taps, _users(output)
        self._low_rank = [
            [LowRankGradient(part.edge.node, users, part.shape) for part in tap.parts]
            for tap in taps
        ]
        # Of a packed input, a part that the output does not use gets no columns.
        self._is_used = [[p.edge.node in users for p in tap.parts] for tap in taps]
        self._edges: list[GradientEdge] = []
        for tap, shorts in zip(taps, self._low_rank, strict=True):
            for part, short in zip(tap.parts, shorts, strict=True):
                narrow = [GradientEdge(node, 0) for node in short.products]
                self._edges += [part.edge] if short.basis is None else narrow

    def basis(self, index: int) -> Tensor | None:
        """The orthonormal ``(in, k)`` basis of a tap's gradient; None for its own channels."""
        tap, shorts = self._taps[index], self._low_rank[index]
        if tap.nodes is None:
            return shorts[0].basis
        blocks = []
        for part, short, is_used in zip(tap.parts, shorts, self._is_used[index], strict=True):
            width = part.shape[1:].numel()
            own = torch.eye(width, width if is_used else 0) if short.basis is None else short.basis
            blocks.append(own.to(self._output))
        return torch.block_diag(*blocks)

    def __call__(self, cotangent: Tensor) -> list[Any]:
        if not self._output.requires_grad:
            return [None] * len(self._taps)
        options: dict[str, Any] = {"retain_graph": True, "allow_unused": True}
        found = iter(torch.autograd.grad(self._output, self._edges, cotangent, **options))

        def gradient(short: LowRankGradient) -> Any:
            if short.basis is None:
                return next(found)
            return short.gradient([*islice(found, len(short.products))])

        pairs = zip(self._taps, self._low_rank, strict=True)
        return [_joined(tap, [*map(gradient, shorts)]) for tap, shorts in pairs]


def _joined(tap: Tap, gradients: list[Tensor | None]) -> Tensor | None:
    if tap.nodes is None:
        return gradients[0]
    pairs = zip(gradients, tap.parts, strict=True)
    parts = tuple((gradient, part.first_node) for gradient, part in pairs if gradient is not None)
    return Packing(parts, tap.nodes).packed().reshape(tap.nodes, -1) if parts else None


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
