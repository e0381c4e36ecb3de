from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from passband.base.arrays import Array, to_finite
from passband.base.errors import PassbandError, check_count
from passband.designs.base.design import (
    DefaultNetwork,
    Design,
    Draws,
    LayerFactory,
    PartFactory,
)
from passband.graph.graph import Graph
from passband.graph.laplacians import NORMALIZED, Laplacian
from passband.graph.matrices import EdgeRun, NormalizedAdjacency, edge_values, for_each_run
from passband.graph.relations import Relation
from passband.kernels.sparse import SparseMatrix

_NEGATIVE_SLOPE = 0.2
# Nodes plus edges beyond which the default number of draws halves.
_HALVING_SIZES = (100_000, 500_000, 2_000_000)


@dataclass(frozen=True, kw_only=True)
class GAT(Design):
    """Over v and its neighbours u, the softmax of ``LeakyReLU(a_dst·W h_v + a_src·W h_u)``.

    With weights there is one support a head. Without, there is one random support: the profile is
    the mean over ``draws`` sets of standard normal weights with ``channels`` outputs, with its
    deviation. As in PyG, edge weights play no part.

    Args:
        draws: By default 32, falling to 4 on graphs of millions of edges.
        weight: W, shape ``(heads * channels, features)``: a ``GATConv``'s ``lin.weight``.
        att_src, att_dst: Shape ``(channels,)`` or ``(..., heads, channels)``.
        features: h, one row a node. By default the graph's. If it has none: each node's
            ``log(1 + degree)`` and the mean of that around it, which ignore the nodes' numbering.
    """

    draws: int | None = None
    channels: int = 8
    weight: Any = field(default=None, repr=False)
    att_src: Any = field(default=None, repr=False)
    att_dst: Any = field(default=None, repr=False)
    features: Any = field(default=None, repr=False)

    name = "gat"
    self_loops = True
    uses_edge_weights = False
    network = DefaultNetwork(activation="elu", is_linear=False)
    simplicity = {"node": 40, "graph": 40}

    def __post_init__(self) -> None:
        check_count("channels", self.channels, 1, 4096)
        if self.draws is not None:
            check_count("draws", self.draws, 1, 1024)
        given = [value is not None for value in (self.weight, self.att_src, self.att_dst)]
        if any(given) and (not all(given) or self.draws is not None):
            raise PassbandError("GAT takes all of weight, att_src and att_dst, or else draws")

    @property
    def parts(self) -> list[str]:
        heads = 1 if self.weight is None else len(self._given_scorers())
        return [f"head{head}" for head in range(heads)] if heads > 1 else [""]

    def draw_count(self, graph: Graph) -> int:
        if self.weight is not None:
            return 1
        size = graph.num_edges + graph.num_nodes
        return self.draws or 32 >> sum(size > limit for limit in _HALVING_SIZES)

    def on(
        self, graph: Graph, dtype: DTypeLike, seed: int, laplacian: Laplacian = NORMALIZED
    ) -> list[Draws]:
        return self._attending(graph, graph, dtype, seed)

    def on_relation(self, relation: Relation, graph: Graph, dtype: DTypeLike, seed: int) -> Draws:
        if self.weight is not None:
            raise PassbandError("the weights of one GATConv do not tell directions or types apart")
        return self._attending(relation, graph, dtype, seed)[0]

    def _attending(
        self, edges: Graph | Relation, graph: Graph, dtype: DTypeLike, seed: int
    ) -> list[Draws]:
        features = self._features(graph)
        width = features.shape[1]
        if self.weight is None:
            scorers = self._random_scorers(width, self.draw_count(graph), seed)
        else:
            scorers = self._given_scorers()
        if scorers.shape[2] != width:
            raise PassbandError(f"GAT's weight takes {scorers.shape[2]} features, not {width}")
        flat = scorers.reshape(-1, width).T.astype(np.result_type(features.dtype, dtype))
        scores = (features @ flat).T.reshape(len(scorers), 2, -1)

        def matrix(index: int) -> SparseMatrix:
            return attention(edges, *scores[index].astype(dtype))

        if self.weight is None:
            return [Draws(matrix, len(scorers))]
        return [Draws.fixed(matrix(head)) for head in range(len(scorers))]

    @property
    def relation_adjacency(self) -> NormalizedAdjacency:
        """Attention starts out as the mean over a node and its neighbours."""
        return NormalizedAdjacency(-1, 0, self.self_loops, self.uses_edge_weights)

    def power_series(self) -> tuple[NormalizedAdjacency, Array]:
        return self.relation_adjacency, np.array([[0.0, 1.0]])

    def part(self, parts: PartFactory) -> Any:
        if self.weight is None:
            raise PassbandError("attention is learned by its own layer; use nn.GATConv")
        return parts.on_graph(self)

    def layer(self, layers: LayerFactory) -> Any:
        return layers.attention()

    def check_network(self, settings: Mapping[str, Any]) -> None:
        if self.spec != self.name:
            raise PassbandError("gat takes no settings in its name; set hidden and heads")
        if any(width % settings["heads"] for width in settings["hidden"]):
            raise PassbandError(
                f"gat's hidden widths must be multiples of its {settings['heads']} heads"
            )

    def _features(self, graph: Graph) -> Any:
        features = graph.features if self.features is None else self.features
        if features is None:
            neighbours = np.diff(graph.indptr)
            own = np.log1p(neighbours)
            total = own.copy()
            for_each_run(graph, lambda run: run.reduce_into(total, np.add, run.at_source(own)))
            return np.array([own, total / (neighbours + 1)]).T
        features = to_finite(features, "GAT's node features")
        if features.shape[:1] != (graph.num_nodes,):
            raise PassbandError(
                f"there are {graph.num_nodes} nodes, but GAT's features have shape {features.shape}"
            )
        return features.reshape(graph.num_nodes, -1)

    def _random_scorers(self, width: int, draws: int, seed: int) -> Array:
        """``Wᵀa_dst`` and ``Wᵀa_src`` for each draw: ``(draws, 2, features)``."""
        random = np.random.default_rng(seed)
        shapes = (2, self.channels), (self.channels, width)
        return np.array([np.matmul(*map(random.standard_normal, shapes)) for _ in range(draws)])

    def _given_scorers(self) -> Array:
        """The same for each head."""
        weight, source, target = (
            to_finite(values, "GAT's weights").astype(np.float64)
            for values in (self.weight, self.att_src, self.att_dst)
        )
        matching = weight.ndim == 2 and source.shape == target.shape and source.ndim > 0
        if not matching or len(weight) != source.size:
            raise PassbandError(
                f"GAT's weight {weight.shape} must have a row for each entry of att_src "
                f"{source.shape} and of att_dst {target.shape}"
            )
        channels = source.shape[-1]
        ends = np.stack([target.reshape(-1, channels), source.reshape(-1, channels)], axis=1)
        return ends @ weight.reshape(-1, channels, weight.shape[1])


def attention(graph: Graph | Relation, as_target: Array, as_source: Array) -> SparseMatrix:
    """The attention matrix, from each node's score as a target and as a source."""

    def leaky(score: Array) -> Array:
        return np.maximum(score, _NEGATIVE_SLOPE * score)

    own = leaky(as_target + as_source)
    peak, total = own.copy(), np.empty_like(own)

    def softmax(edges: EdgeRun) -> Array:
        logits = leaky(edges.at_target(as_target) + edges.at_source(as_source))
        edges.reduce_into(peak, np.maximum, logits)
        weights = _exp(logits - edges.at_target(peak))
        rows = edges.rows
        total[rows] = own[rows] = _exp(own[rows] - peak[rows])
        edges.reduce_into(total, np.add, weights)
        return weights / edges.at_target(total)

    values = edge_values(graph, softmax, own.dtype)
    return SparseMatrix(graph.indptr, graph.indices, values, own / total, symmetric=False)


def _exp(logits: Array) -> Array:
    # Weights this small change no sum, and smaller ones lead to slow subnormal arithmetic.
    return np.exp(np.maximum(logits, np.log(np.finfo(logits.dtype).eps) - 8))
