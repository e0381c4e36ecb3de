"""A network between the user's own data and the user's own units."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from passband.base.arrays import Array, to_array
from passband.base.errors import PassbandError
from passband.data.features import column_scales
from passband.designs.base.edge_use import side_by_side
from passband.graph.edge_features import attribute_names
from passband.graph.graph import Graph
from passband.graph.labels import LabelKind
from passband.kernels.in_torch import csr_tensor
from passband.nn.inputs.checks import check_tensor
from passband.nn.inputs.edges import read_edges
from passband.nn.inputs.features import dense, is_sparse
from passband.nn.inputs.relations import listed_graph, type_positions
from passband.nn.inputs.undirected import as_undirected, undirected_graph
from passband.training.config import TrainConfig
from passband.training.schema import Schema


class Model(torch.nn.Module):
    """Takes ``x, edge_index, edge_weight, batch`` as PyG holds them, and gives logits or values.

    It reads the edges as training did: undirected, without loops or repeats, and with weights only
    if the training graph had them. x is None if that had no features. Two classes have a single
    logit, that of the second. A model that was trained with direction keeps it.

    Attributes:
        network: The module inside, which takes scaled features and the edges in that form.
        edge_types: The types that it tells apart. ``edge_type`` gives each edge's position among
            them, or its own number where the training data numbered its types.
        edge_columns: The names of the columns that it needs in ``edge_attr``.
    """

    shift: Tensor
    scale: Tensor
    output_shift: Tensor
    output_scale: Tensor
    summary_shift: Tensor
    summary_scale: Tensor

    def __init__(
        self, config: TrainConfig, schema: Schema, kind: LabelKind, graph: Callable[[], Graph]
    ) -> None:
        super().__init__()
        self.design, self.settings = config.model.design, config.settings
        self._schema, self._takes_sparse = schema, not config.model.is_foreign
        self.network = config.model.network(config.settings, schema, kind, graph)
        self.edge_use = use = config.edge_use
        self.edge_types, self.edge_columns = use.relations.types, attribute_names(use.features)
        sizes = {"": 0 if schema.is_embedded else schema.width, "output_": kind.outputs}
        for prefix, size in (sizes | ({"summary_": use.width} if use.features else {})).items():
            self.register_buffer(f"{prefix}shift", torch.zeros(size, dtype=torch.float64))
            self.register_buffer(f"{prefix}scale", torch.ones(size, dtype=torch.float64))

    def adapt(
        self, graph: Graph, x: Any, nodes: Array | None, output_shift: Array, output_scale: Array
    ) -> None:
        """Take the scales of these nodes, or with None of all."""
        x = x if nodes is None else x[nodes]
        if self.edge_use.features:
            seen = self.edge_use.summaries(graph)[slice(None) if nodes is None else nodes]
            self.summary_shift.numpy()[:], self.summary_scale.numpy()[:] = column_scales(seen)
        self.output_shift.numpy()[:], self.output_scale.numpy()[:] = output_shift, output_scale
        if self.settings["scaling"] == "standard" and x.ndim > 1:
            self.shift.numpy()[:], self.scale.numpy()[:] = column_scales(x)

    def node_inputs(self, graph: Graph, x: Any) -> dict[str, Any]:
        """The network's arguments that have a row for each node, as arrays."""
        if not self.edge_use.features:
            return {"x": self.scaled(x)}
        if x.ndim == 1:
            return {"x": x, "extra": self._summaries(graph)}
        return {"x": side_by_side(self.scaled(x), self._summaries(graph))}

    def _summaries(self, graph: Graph) -> Array:
        shift, scale = (to_array(t.float()) for t in (self.summary_shift, self.summary_scale))
        return (self.edge_use.summaries(graph) - shift) / scale

    def scaled(self, x: Any) -> Any:
        """Features as the network takes them, from a dense tensor or array, or a sparse array."""
        x = x.toarray() if sp.issparse(x) and not self._takes_sparse else x
        if x.ndim == 1 or self.settings["scaling"] == "none":
            return x
        shift: Any
        if self.settings["scaling"] == "rows":
            sums = abs(x).sum(1)
            shift, factor = 0, 1 / (sums + (sums == 0))[:, None]
        elif isinstance(x, Tensor):
            shift, factor = self.shift.to(x), 1 / self.scale.to(x)
        else:
            shift, factor = to_array(self.shift.float()), 1 / to_array(self.scale.float())
        if not sp.issparse(x):
            return (x - shift) * factor
        return (x.toarray() - shift) * factor if np.any(shift) else sp.csr_array(x * factor)

    def restored(self, output: Tensor) -> Tensor:
        return output * self.output_scale.to(output) + self.output_shift.to(output)

    def forward(
        self,
        x: Tensor | None,
        edge_index: Tensor | None = None,
        edge_weight: Tensor | None = None,
        batch: Tensor | None = None,
        lambda_max: Tensor | None = None,
        *,
        edge_type: Tensor | None = None,
        edge_attr: Tensor | None = None,
    ) -> Tensor:
        further: dict[str, Any] = {}
        if edge_index is not None:
            given = x, edge_index, edge_weight, batch, edge_type, edge_attr
            x, edge_index, edge_weight, further = self._as_trained(*given)
        assert x is not None
        if is_sparse(x):
            x = to_tensor(self.scaled(sp.csr_array(to_array(x))), str(x.device))
        else:
            x = self.scaled(x)
        if "extra" in further and x.ndim > 1:
            x = dense(x)
            x = torch.cat([x, further.pop("extra").to(x).expand(*x.shape[:-1], -1)], -1)
        return self.restored(self.network(x, edge_index, edge_weight, batch, lambda_max, **further))

    @torch.compiler.disable
    def _as_trained(
        self,
        x: Tensor | None,
        edge_index: Tensor,
        edge_weight: Tensor | None,
        batch: Tensor | None,
        edge_type: Tensor | None,
        edge_attr: Tensor | None,
    ) -> tuple[Tensor, Tensor, Tensor | None, dict[str, Any]]:
        schema, like = self._schema, next(self.network.parameters())
        check_tensor("edge_index", edge_index)
        if x is not None or schema.has_features:
            check_tensor("x", x)
        nodes = self._node_count(x, edge_index, batch)
        edges = read_edges(edge_index, edge_weight, like, (nodes, nodes))
        if not schema.is_weighted:
            edges = edges._replace(weights=None)
        elif edges.weights is None and self.design.uses_edge_weights:
            raise PassbandError("this model was trained with edge weights; pass edge_weight too")
        if x is None:
            x = to_tensor(schema.level.default_features(undirected_graph(edges)), str(like.device))
        use, further = self.edge_use, {}
        if use.relations.types:
            further["edge_type"] = edge_type = type_positions(edge_type, use.relations)
        if use.features:
            graph = listed_graph(edges, edge_type, use.relations, edge_attr, self.edge_columns)
            further["extra"] = torch.tensor(self._summaries(graph)).to(like)
        if not use.relations and (changed := as_undirected(edges)):
            return x, *changed, further
        if is_sparse(edge_index):
            edge_index = torch.stack([edges.graph.pattern.sources, edges.graph.pattern.targets])
        return x, edge_index, edges.weights, further

    def _node_count(self, x: Tensor | None, edge_index: Tensor, batch: Tensor | None) -> int:
        if x is not None:
            return x.shape[-min(x.ndim, 2)]
        if self._schema.is_embedded:
            return self._schema.width
        if batch is not None or is_sparse(edge_index):
            return len(edge_index if batch is None else batch)
        return int(edge_index.max()) + 1


class Ensemble(torch.nn.Module):
    """The mean of its members' outputs. It is called as they are."""

    def __init__(self, members: list[Model]) -> None:
        super().__init__()
        self.members: Any = torch.nn.ModuleList(members)

    def forward(
        self,
        x: Tensor | None,
        edge_index: Tensor | None = None,
        edge_weight: Tensor | None = None,
        batch: Tensor | None = None,
        lambda_max: Tensor | None = None,
        *,
        edge_type: Tensor | None = None,
        edge_attr: Tensor | None = None,
    ) -> Tensor:
        arguments = x, edge_index, edge_weight, batch, lambda_max
        named = {"edge_type": edge_type, "edge_attr": edge_attr}
        return torch.stack([member(*arguments, **named) for member in self.members]).mean(0)


def to_tensor(x: Any, device: str | None = None) -> Tensor:
    if sp.issparse(x):
        return csr_tensor(x.indptr, x.indices, x.data, x.shape, device)
    return torch.as_tensor(x if x.flags.writeable else x.copy(), device=device)
