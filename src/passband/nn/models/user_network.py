"""A user's own torch module, behind the call and the output of a ``Network``."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from passband.base.errors import PassbandError
from passband.base.settings import signature_of
from passband.graph.relations import Relations
from passband.nn.inputs.edges import read_edges
from passband.nn.inputs.features import dense
from passband.nn.inputs.relations import relation_edges
from passband.nn.models.network import EMBEDDING_WIDTH, node_embedding, pool
from passband.nn.models.settings import NetworkSettings
from passband.nn.ops.dropout import dropout


class UserNetwork(torch.nn.Module):
    """The module is called as ``module(x, edge_index)``, with dense x.

    It also gets ``edge_weight``, ``edge_type`` and ``batch`` if its ``forward`` names them. For
    labels of graphs it may pool by itself, or else return a row for each node.

    Args:
        is_binary: Two classes. The module then gives a logit for each, since a softmax over a
            single one would be constant, and this network returns their difference.
    """

    def __init__(
        self,
        make: Callable[[int, int], Any],
        in_channels: int,
        out_channels: int,
        settings: NetworkSettings,
        is_binary: bool,
        embed: bool = False,
        extra_channels: int = 0,
    ) -> None:
        super().__init__()
        self.embedding = node_embedding(in_channels) if embed else None
        self._outputs, self._is_binary = 2 if is_binary else out_channels, is_binary
        self._input_dropout, self._pooling = settings["input_dropout"], settings["pooling"]
        self._relations = Relations.from_settings(settings)
        self.module = make(
            EMBEDDING_WIDTH + extra_channels if embed else in_channels, self._outputs
        )
        if not isinstance(self.module, torch.nn.Module):
            raise PassbandError(
                f"a model's function must return a torch module, not {type(self.module).__name__}"
            )
        self.takes = set(signature_of(self.module.forward).parameters)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        batch: Tensor | None = None,
        lambda_max: Tensor | None = None,
        edge_type: Tensor | None = None,
        extra: Tensor | None = None,
    ) -> Tensor:
        x = dense(x) if self.embedding is None else self.embedding(x)
        x = dropout(x, self._input_dropout if self.training else 0.0)
        x = x if extra is None else torch.cat([x, extra], -1)
        if batch is None and self._pooling:
            batch = edge_index.new_zeros(len(x))
        if self._relations:
            edge_index, edge_weight, edge_type = self._edges(x, edge_index, edge_weight, edge_type)
        optional = {
            "edge_weight": edge_weight,
            "edge_type": edge_type,
            "batch": None if batch is None else batch.long(),
        }
        named = {name: value for name, value in optional.items() if name in self.takes}
        out = self.module(x, edge_index.long(), **named)
        if isinstance(out, Tensor) and out.ndim == 1 and self._outputs == 1:
            out = out[:, None]
        is_by_node = isinstance(out, Tensor) and out.shape == (len(x), self._outputs)
        if self._pooling and is_by_node:
            out = pool(out, batch, self._pooling)
        elif not is_by_node:
            self._check_pooled(out, len(x), batch)
        return out[:, 1:] - out[:, :1] if self._is_binary else out

    def _edges(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None, edge_type: Tensor | None
    ) -> tuple[Tensor, Tensor | None, Tensor]:
        """Without loops or repeats, and both ways unless they are directed."""
        each = relation_edges(read_edges(edge_index, edge_weight, x), edge_type, self._relations)
        # With both directions, every other relation is the reverse of the one before it.
        ends, weights = zip(*(each[:: len(self._relations.ways)]), strict=True)
        types = [own.new_full(own.shape[1:], code) for code, own in enumerate(ends)]
        return (
            torch.cat(ends, 1),
            None if edge_weight is None else torch.cat(weights),
            torch.cat(types),
        )

    def _check_pooled(self, out: Any, nodes: int, batch: Tensor | None) -> None:
        rows = int(batch.max()) + 1 if self._pooling and batch is not None else nodes
        if not isinstance(out, Tensor) or out.shape != (rows, self._outputs):
            found = f"shape {tuple(out.shape)}" if isinstance(out, Tensor) else type(out).__name__
            raise PassbandError(
                f"{type(self.module).__name__} must return a tensor of shape "
                f"({rows}, {self._outputs}), not {found}"
            )
